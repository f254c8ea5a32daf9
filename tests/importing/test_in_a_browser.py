from playwright.sync_api import expect

from tests.support.archives import ANSWERED, ASKED, NOTED, ndjson, ticket
from tests.support.browser import assert_accessible
from tests.support.definitions import desk
from tests.support.driving import Api


def test_an_engineer_finds_an_imported_ticket_and_reads_it(page, server, workspace, tmp_path):
    Api(server.api(workspace=workspace)).publish(desk())
    marked = ANSWERED | {"body": "A <b>new</b> one is on its way"}
    (tmp_path / "tickets.json").write_bytes(ndjson(ticket(comments=[ASKED, NOTED, marked])))
    server.manage("import", "--workspace", workspace, tmp_path / "tickets.json")

    page.goto("/cases?q=kettle")
    page.get_by_role("link", name="Leaking kettle").click()

    for width in (1440, 390):
        page.set_viewport_size({"width": width, "height": 900})
        expect(page.locator("#message-2")).to_contain_text("Sam Okafor")
        expect(page.locator("#message-3")).to_contain_text(marked["body"])
        expect(page.locator("#message-3 time")).to_contain_text("2021")
        expect(page.get_by_text("Imported from Zendesk").first).to_be_visible()
        assert_accessible(page)
