import pytest

from tests.support.definitions import desk
from tests.support.dovecot import Dovecot
from tests.support.mails import Door


@pytest.fixture
def door(api):
    """An orchestration that answers each burst after a second."""
    return Door(api, api.publish(desk(quiet_window_ms=1_000)))


@pytest.fixture(scope="session")
def dovecot():
    program = Dovecot()
    program.start()
    yield program
    program.remove()
