import pytest
from django.test import Client

from orchestrations.tenancy import access
from orchestrations.tenancy.actor import Role
from tests.support.definitions import desk
from tests.support.dovecot import Dovecot
from tests.support.mails import Door


@pytest.fixture
def door(api):
    """An orchestration that answers each burst after a second."""
    return Door(api, api.publish(desk(quiet_window_ms=1_000)))


@pytest.fixture
def console_as(db):
    def sign_in(role="admin", workspace="acme"):
        client = Client(headers={"Host": "localhost"})
        client.force_login(access.ensure_member(workspace, f"{role}-of-{workspace}", Role(role)).user)
        return client

    return sign_in


@pytest.fixture(scope="session")
def dovecot():
    program = Dovecot()
    program.start()
    yield program
    program.remove()
