"""Tagging cases, filtering the queue and keeping a tab."""

import re

from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.definitions import compute, desk
from tests.support.driving import Api, ok

WIDE, NARROW = {"width": 1366, "height": 800}, {"width": 390, "height": 800}
MARKUP = '<img src=x onerror="alert(1)">'


def assert_sound_wide_and_narrow(page):
    for size in (NARROW, WIDE):
        page.set_viewport_size(size)
        assert_accessible(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]


def test_cases_are_tagged_then_found_by_a_filter_that_becomes_a_tab(server, workspace, sign_in):
    api = Api(server.api(workspace=workspace))
    name = api.publish(desk(compute("nothing"), quiet_window_ms=0))
    parcel, invoice, other = (api.case(name, key) for key in ("parcel", "invoice", "other"))
    for case in (parcel, invoice, other):
        case.say(f"About my {case.address['key']}")
    ok(invoice.update("assign_team", team="Billing"))
    page, colleague = sign_in("operator", "maya", viewport=WIDE), sign_in("viewer")

    page.goto(f"/cases/{invoice.record()['case_id']}")
    page.keyboard.press("#")
    page.keyboard.type(f"VIP, wrong, {MARKUP}\n")
    page.get_by_role("button", name="Remove the tag wrong").click()
    expect(page.locator("#tags a")).to_have_text([MARKUP, "vip"])
    expect(page.get_by_label("Add tags")).to_be_empty()
    assert_sound_wide_and_narrow(page)

    page.goto("/cases")
    page.get_by_label("Select parcel").check()
    page.get_by_label("Add tags").fill("vip")
    assert_sound_wide_and_narrow(page)
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("[data-row] .tag", has_text="vip")).to_have_count(2)

    page.get_by_role("button", name="Filter").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Tags").fill("vip")
    dialog.get_by_label("Priority").select_option("Normal")
    assert_sound_wide_and_narrow(page)
    dialog.get_by_role("button", name="Show the cases").click()
    expect(page).to_have_url(re.compile(r"\?view=open&tag=vip&priority=normal$"))
    expect(page.locator("[data-row-link]")).to_have_text(["parcel", "invoice"])

    page.get_by_role("button", name="Save as a tab").click()
    dialog.get_by_label("Name").fill("VIPs")
    dialog.get_by_label("Show it to everyone").check()
    dialog.get_by_role("button", name="Save").click()
    expect(page.locator("#queue [aria-current=page]")).to_have_text("VIPs 2")
    assert_sound_wide_and_narrow(page)
    page.get_by_role("searchbox").fill("about invoice")
    page.keyboard.press("Enter")
    expect(page.locator("[data-row-link]")).to_have_text(["invoice"])
    expect(page).to_have_url(re.compile("tag=vip"))

    colleague.goto("/cases")
    colleague.get_by_role("link", name="VIPs").click()
    expect(colleague.locator("[data-row]")).to_have_count(2)
    ok(other.update("tag", add="vip"))
    expect(colleague.locator("#queue [aria-current=page]")).to_have_text("VIPs 3")
