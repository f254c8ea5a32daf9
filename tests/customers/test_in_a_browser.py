from playwright.sync_api import expect

from tests.support import definitions as d
from tests.support.browser import assert_accessible
from tests.support.driving import Api
from tests.support.mails import Door, mail


def check(page):
    """Runs axe wide and narrow, where nothing may scroll sideways."""
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert_accessible(page)


def test_an_engineer_looks_a_customer_up_redacts_blocks_and_erases(page, server, workspace, browser_problems):
    browser_problems.allow("status of 404")  # the page may refresh itself once more before it leaves
    api = Api(server.api(workspace=workspace))
    door = Door(api, desk := api.publish(d.desk(quiet_window_ms=0)))
    door.send(mail("Where is my parcel?", subject="Late parcel"))
    door.send(mail("Please charge 4111111111111111 instead", subject="New card"))

    page.goto("/cases")
    expect(page.get_by_text("Anna Berg")).to_have_count(2)
    check(page)
    page.get_by_role("link", name="New card").click()
    expect(page.get_by_role("list", name="Their other cases")).to_contain_text("Late parcel")
    page.get_by_role("button", name="Redact message 1").click()
    expect(page.get_by_label("What goes")).to_be_visible()
    check(page)
    page.get_by_role("button", name="Redact", exact=True).click()
    expect(page.locator("#conversation")).to_contain_text("admin redacted message 1")
    expect(page.locator("#case")).not_to_contain_text("4111")
    check(page)

    page.get_by_role("link", name="Anna Berg").click()
    page.get_by_role("button", name="Edit").click()
    page.get_by_role("dialog").get_by_label("Notes").fill("Prefers a call")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#notes")).to_contain_text("Prefers a call")
    page.get_by_role("button", name="Block", exact=True).click()
    page.get_by_role("button", name="Block their mail").click()
    expect(page.get_by_text("Their mail reaches no case")).to_be_visible()
    for subject in ("Buy now", "Sorry, it is me"):
        api.client.post("/cases/mail", params={"orchestration_id": desk}, content=mail(subject=subject))
    expect(page.get_by_role("link", name="Some of their mail is waiting")).to_be_visible()
    check(page)

    page.get_by_role("link", name="Some of their mail is waiting").click()
    page.get_by_label("Select Buy now").check()
    check(page)
    page.get_by_role("button", name="Delete for good").click()
    expect(page.get_by_text("Buy now")).to_have_count(0)
    page.get_by_role("button", name="Let in").click()
    expect(page.get_by_text("No blocked mail")).to_be_visible()

    page.get_by_role("link", name="Blocked", exact=True).click()
    page.wait_for_url("**/customers?blocked")
    check(page)
    page.get_by_role("link", name="Anna Berg").click()
    page.get_by_role("button", name="Erase", exact=True).click()
    page.get_by_role("button", name="Erase the customer").click()
    expect(page.get_by_text("The customer has been erased, with 3 cases.")).to_be_visible()
    assert api.get("/cases")["cases"] == []
