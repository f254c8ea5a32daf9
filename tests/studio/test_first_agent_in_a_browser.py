"""From an empty workspace to a reviewed draft, with no JSON, as the how-to tells it."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.installations import running
from tests.support.outside import calls, says
from tests.support.studio import Studio


@pytest.fixture(scope="module")
def server(installer):
    yield from running(installer.install("sqlite", {"OUTLAST_ALLOWED_PRIVATE_HOSTS": "127.0.0.1"}))


def connect(page, kind, **fields):
    page.goto("/settings/connections")
    page.get_by_role("button", name="Add", exact=True).click()
    page.get_by_role("button", name=kind, exact=True).click()
    for name, value in fields.items():
        page.locator(f"[name=connection-{name}]").fill(value)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Connection saved")).to_be_visible()


def read_the_first(asked):
    return calls(("read_article", {"id": json.loads(asked.json["messages"][-1]["content"])[0]["id"]}))


def test_an_admin_gets_a_first_draft(page, model, tools, tmp_path):
    connect(page, "Model", name="local", url=f"{model.url}/v1", model="tiny")
    connect(page, "MCP server", name="shop", url=f"{tools.url}/mcp")
    (tmp_path / "delivery.md").write_text("# Delivery\n\nParcels take two days.")
    page.goto("/articles")
    page.get_by_role("button", name="Import", exact=True).click()
    page.get_by_label("A folder").set_input_files(tmp_path)
    page.get_by_role("button", name="Import the files").click()
    expect(page.locator("#imported")).to_contain_text("1")

    page.goto("/orchestrations")
    page.get_by_role("button", name="New orchestration").click()
    page.get_by_role("button", name="Use Support desk with a model", exact=True).click()
    page.wait_for_url(re.compile("/orchestrations/assisted"))
    studio = Studio(page).open("/workflows/assisted-answer")
    studio.select("Think")
    studio.choose("A tool", "shop/refund (acts)")
    studio.press("Add")
    studio.choose("What it may do", "Acts, and asks a person if…")
    studio.type("Ask if", "arguments.order > 5")
    studio.choose("Another tool", "An HTTP request…")
    studio.press("Add")
    page.get_by_text("Fixed arguments").first.click()
    assert_accessible(page)
    studio.press("Remove tool")
    page.get_by_role("button", name="Apply").click()
    studio.settle()
    page.goto("/orchestrations/assisted/publish")
    page.get_by_role("button", name="Pin the workflows").click()
    page.get_by_role("button", name="Publish version 1").click()

    model.script = [calls(("search_articles", {"query": "parcels"})), read_the_first, calls(("refund", {"order": 7}))]
    model.otherwise = says("Refunded. Parcels take two days.")
    page.goto("/orchestrations/assisted/start")
    page.get_by_label("First message").fill("My parcel is late. Refund order 7.")
    page.get_by_role("button", name="Send the first message").click()
    expect(page.get_by_text("Refund: order 7").first).to_be_visible(timeout=30_000)
    assert tools.called == []
    page.get_by_role("button", name="Approve").first.click()
    page.get_by_role("dialog").get_by_role("button", name="Approve").click()
    expect(page.get_by_role("textbox").first).to_have_value("Refunded. Parcels take two days.", timeout=30_000)
    assert tools.called == [("refund", {"order": 7})]
    for told in ("searched the articles for “parcels”", "read the article “Delivery”", "did “Refund: order 7”"):
        expect(page.get_by_role("region", name="Conversation").get_by_text(told)).to_be_visible()
    expect(page.locator("#draft").get_by_role("link", name="Delivery")).to_be_visible()

    page.get_by_role("button", name="Discard draft").click()
    expect(page.locator("#draft")).to_be_hidden()
    model.otherwise = says("We are sorry.")
    page.get_by_role("button", name="Suggest").click()
    expect(page.get_by_role("button", name="Put it in my reply")).to_be_visible()
    page.get_by_role("button", name="Put it in my reply").click()
    expect(page.locator("#reply-text")).to_have_value("We are sorry.")
    expect(page.locator("#spent")).to_have_text("600 tokens")
    assert [tool["function"]["name"] for tool in model.asked[-1].json["tools"]] == ["search_articles", "read_article"]
