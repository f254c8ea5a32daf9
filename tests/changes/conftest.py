import pytest
from django.test import Client

from orchestrations.tenancy import access
from orchestrations.tenancy.actor import Role


@pytest.fixture
def all_pages(api):
    """Follows the cursor of a backtest or a bulk upgrade, and gives all its results."""

    def follow(name, route, client=api, **body):
        results = []
        while True:
            page = client.do(f"/orchestrations/{name}/{route}", **body)
            results += page["results"]
            assert len(results) == page["checked"] <= page["total"]
            if page["next_cursor"] is None:
                assert page["checked"] == page["total"]
                return results
            body["cursor"] = page["next_cursor"]

    return follow


@pytest.fixture
def visitor(api):
    """Django's client, signed in beside the `api` fixture."""

    def signed_in(role="admin", workspace="acme"):
        client = Client()
        client.force_login(access.ensure_member(workspace, f"{role}-of-{workspace}", Role(role)).user)
        return client

    return signed_in
