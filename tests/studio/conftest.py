import pytest
from django.test import Client

from console.examples import catalogue
from orchestrations import bundles
from orchestrations.tenancy import access
from orchestrations.tenancy.actor import Role


@pytest.fixture
def visitor(db):
    def sign_in(role="admin", workspace="acme"):
        client = Client()
        client.force_login(access.ensure_member(workspace, f"{role}-{workspace}", Role(role)).user)
        return client

    return sign_in


@pytest.fixture
def author(visitor):
    return visitor()


@pytest.fixture
def examples(db):
    caller = access.caller_for(access.ensure_member("acme", "admin", Role.ADMIN))
    for name in catalogue.graphs():
        bundles.add(caller, catalogue.read(name))
    return caller
