"""From asking for a rating to finding it in a report."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.browser.test_finding import MARKUP, WIDE, assert_sound_wide_and_narrow
from tests.support.definitions import HOUR, compute, desk
from tests.support.driving import Api, ok

CLOCK = {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": HOUR}


def test_a_customer_rates_a_closed_case_and_a_report_leads_to_it(server, workspace, sign_in, new_page):
    case = Api(server.api(workspace=workspace)).case(desk(compute("nothing"), quiet_window_ms=0, clocks=[CLOCK]))
    case_id = case.say("Where is my parcel?", subject="Parcel")["case"]["case_id"]
    ok(case.update("tag", add=MARKUP))
    page, customer = sign_in("operator", "maya", viewport=WIDE), new_page(server)
    page.goto(f"/cases/{case_id}")
    page.get_by_label("Reply to the customer").fill("It ships tomorrow")
    page.get_by_label("Ask for a rating").check()
    page.get_by_role("button", name="Send reply").click()
    expect(page.get_by_text("Asks for a rating")).to_be_visible()
    expect(page.get_by_label("Ask for a rating")).not_to_be_checked()
    ok(case.update("close", seen_seq=2))

    customer.goto(urlsplit(case.messages()[-1]["rating_url"]).path)
    customer.get_by_label("Bad").check()
    customer.get_by_label("Anything to add?").fill(MARKUP)
    assert_sound_wide_and_narrow(customer)
    customer.get_by_role("button", name="Send the rating").click()
    expect(customer.get_by_role("heading")).to_have_text("Thank you")
    expect(page.locator("#rating")).to_contain_text(MARKUP)
    assert_sound_wide_and_narrow(page)

    page.goto("/reports")
    assert_sound_wide_and_narrow(page)
    page.get_by_role("link", name="By tag").click()
    row = page.get_by_role("row", name=MARKUP)
    expect(row).to_be_visible()
    assert_sound_wide_and_narrow(page)
    row.get_by_role("link", name="0%").click()
    expect(page.locator("[data-row]")).to_contain_text(["Parcel"])
    expect(page.locator("[data-row] .comment")).to_contain_text(MARKUP)
    assert_sound_wide_and_narrow(page)
