import pytest

from console.examples import catalogue
from orchestrations import bundles
from orchestrations.tenancy import access
from orchestrations.tenancy.actor import Role


@pytest.fixture
def author(console_as):
    return console_as()


@pytest.fixture
def examples(db):
    caller = access.caller_for(access.ensure_member("acme", "admin", Role.ADMIN))
    for name in catalogue.graphs():
        bundles.add(caller, catalogue.read(name))
    return caller
