import pytest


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
