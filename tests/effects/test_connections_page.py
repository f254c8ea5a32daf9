import pytest
from playwright.sync_api import expect

from tests.effects.helpers import SECRET
from tests.support.browser import assert_accessible
from tests.support.driving import Api
from tests.support.installations import running
from tests.support.outside import Answer


@pytest.fixture(scope="module")
def server(installer):
    yield from running(installer.install("sqlite", {"OUTLAST_ALLOWED_PRIVATE_HOSTS": "127.0.0.1"}))


def test_an_admin_adds_tests_changes_and_deletes_a_model(page, server, workspace, model, browser_problems):
    browser_problems.allow("status of 422")
    browser_problems.allow("Status Error Code 422")
    name, dialog = "<b>Local #1?", page.get_by_role("dialog")
    page.goto("/settings/connections")
    page.get_by_role("button", name="Connect a model").click()
    typed = {"Name": name, "Address": "nowhere", "Model": "tiny", "Secret": SECRET, "$ per million tokens in": "0.15"}
    for label, text in typed.items():
        dialog.get_by_label(label, exact=True).fill(text)
    dialog.get_by_role("button", name="Save").click()
    expect(dialog).to_contain_text("Address: Give an address like")
    assert_accessible(page)
    dialog.get_by_label("Address").fill(f"{model.url}/v1")
    dialog.get_by_label("Dialect").select_option("openai")
    dialog.get_by_label("Extra body fields").fill("reasoning_effort: none")
    dialog.get_by_role("button", name="Save").click()
    expect(dialog).to_contain_text("Extra body fields: This is not JSON")
    dialog.get_by_label("Extra body fields").fill('{"reasoning_effort": "none"}')
    dialog.get_by_role("button", name="Save").click()
    expect(page.locator("#connections")).to_contain_text("Prices not stated")
    page.get_by_role("button", name=f"Edit {name}").click()
    dialog.get_by_label("$ per million tokens out").fill("0")
    dialog.get_by_role("button", name="Save").click()
    expect(page.locator("#connections")).to_contain_text("$0.15 in, $0 out per million tokens · Secret saved")

    model.script = [Answer(401, {"error": f"Wrong key {SECRET}"})]
    for verdict in (f'“{name}” answered 401: {{"error":"Wrong key [secret]"}}', "did not call the tool"):
        page.get_by_role("button", name=f"Test {name}").click()
        expect(dialog).to_contain_text(verdict)
        page.wait_for_timeout(400)
        dialog.get_by_role("button", name="Done").click()

    page.get_by_role("button", name=f"Edit {name}").click()
    dialog.get_by_label("Address").fill("https://models.example.com/v1")
    dialog.get_by_role("button", name="Save").click()
    expect(dialog).to_contain_text("enter the secret again")
    assert "sk-live" not in page.content()
    dialog.get_by_label("Address").fill(f"{model.url}/v2")
    dialog.get_by_role("button", name="Save").click()
    expect(page.locator("#connections")).to_contain_text("/v2")
    (saved,) = Api(server.api(workspace=workspace)).get("/connections")["connections"]
    assert (saved["has_secret"], saved["is_default"], saved["input_micro_usd_per_million"]) == (True, True, 150_000)
    assert (saved["has_prices"], saved["dialect"], saved["extra_body"]) == (
        True,
        "openai",
        {"reasoning_effort": "none"},
    )
    assert_accessible(page)

    page.get_by_role("button", name=f"Delete {name}").click()
    dialog.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No connections yet")).to_be_visible()
