import pytest

from tests.support.installations import running


@pytest.fixture(scope="session")
def sample_server(installer):
    yield from running(installer.install("sqlite", {"DJANGO_SETTINGS_MODULE": "tests.pages.sample.settings"}))


@pytest.fixture
def open_sample(new_page, sample_server, workspace):
    def open_page(script="", **options):
        page = new_page(sample_server, **options)
        page.context.add_init_script(script)
        page.request.get(f"/enter/{workspace}/admin-of-{workspace}")
        page.goto("/sample")
        return page

    return open_page


@pytest.fixture
def sample(open_sample):
    return open_sample()


@pytest.fixture
def control(sample_server, workspace):
    """With data it changes the sample and wakes its workspace. It returns what the server has seen."""
    client = sample_server.client()
    return lambda **data: client.request("POST" if data else "GET", f"/control/{workspace}", data=data).json()
