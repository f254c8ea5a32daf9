import pytest

from tests.support.oidc import Provider
from tests.support.people import browser_of, person


@pytest.fixture
def admin(db):
    """The browser of ada, the only admin of acme."""
    return browser_of(person("ada"))


@pytest.fixture
def provider():
    running = Provider()
    yield running
    running.stop()
