"""Two people on one case: who is there, who is typing, and mentions."""

from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.definitions import compute, desk
from tests.support.driving import Api

SLEEP = """
    Object.defineProperty(document, "hidden", {value: true, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
"""


def test_two_people_see_and_mention_each_other(server, workspace, sign_in):
    case = Api(server.api(workspace=workspace)).case(desk(compute("nothing"), quiet_window_ms=0))
    path = f"/cases/{case.say('Where is my parcel?', subject='A late parcel')['case']['case_id']}"
    maya, omar = sign_in("operator", "maya"), sign_in("operator", "omar", viewport={"width": 390, "height": 800})
    omar.goto(path)
    maya.goto(path)
    expect(maya.locator("#presence")).to_have_text("omar also has this case open")

    note, offers = maya.get_by_label("Note for your team"), maya.get_by_role("listbox")
    maya.keyboard.press("n")
    maya.keyboard.type("@nobody and @om")
    expect(offers.get_by_role("option")).to_have_text(["omar"])
    expect(omar.locator("#presence")).to_have_text("maya is typing a note")
    for page in (maya, omar):
        assert_accessible(page)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    maya.keyboard.press("Escape")
    expect(offers).to_be_hidden()
    maya.keyboard.type("a")
    maya.keyboard.press("Enter")
    expect(note).to_have_value("@nobody and @omar ")

    omar.evaluate(SLEEP)
    expect(maya.locator("#presence")).to_be_empty()
    omar.goto("/notifications")
    maya.keyboard.press("Control+Enter")
    expect(maya.locator(".toast")).to_contain_text("Nobody in this workspace is called @nobody.")
    expect(omar.locator(".notification.unread")).to_contain_text("maya mentioned you in a note")
    omar.get_by_label("Mail me when").check()
    expect(omar.locator(".toast")).to_contain_text("Saved")
    omar.reload()
    expect(omar.get_by_label("Mail me when")).to_be_checked()
    assert_accessible(omar)

    omar.goto(path)
    expect(omar.locator("#presence")).to_have_text("maya also has this case open")
    maya.goto("about:blank")
    expect(omar.locator("#presence")).to_be_empty()
    omar.goto("/notifications")
    expect(omar.locator(".notification:not(.unread)")).to_have_count(1)
