import pytest

from tests.support.installations import running

PROBE = {"DJANGO_SETTINGS_MODULE": "tests.server.probe.settings"}


@pytest.fixture(scope="session")
def probe(installer):
    yield from running(installer.install("sqlite", PROBE))


@pytest.fixture
def make_probe(make_server):
    return lambda backend, env=None, **options: make_server(backend, PROBE | (env or {}), **options)


@pytest.fixture
def topic(workspace):
    return workspace
