"""An engineer merges a customer's duplicate, and then another customer's."""

from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.definitions import HOUR, compute, desk
from tests.support.driving import Api

WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 390, "height": 800}


def look(page):
    for window in (NARROW, WIDE):
        page.set_viewport_size(window)
        assert_accessible(page)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def begin_to_merge(page, case):
    page.goto(f"/cases/{case.record()['case_id']}")
    page.get_by_role("button", name="More").click()
    page.get_by_role("button", name="Merge into another case").click()


def test_merging_cases_of_one_customer_and_of_two(server, workspace, sign_in):
    api, page = Api(server.api(workspace=workspace)), sign_in("operator", "maya", viewport=WIDE)
    clock = {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": 4 * HOUR}
    name = api.publish(desk(compute("nothing"), clocks=[clock]))
    first, main, bobs = (api.case(name, key) for key in ("T-1", "T-2", "T-3"))
    first.say("Where is my parcel?", subject="Parcel <b>late</b>", author="anna@example.com")
    main.say("Still no parcel", subject="Order 7 is missing", author="anna@example.com")
    bobs.say("I got somebody's parcel", subject="Wrong delivery", author="bob@example.com")
    conversation = page.get_by_role("region", name="Conversation")

    begin_to_merge(page, first)
    choice = page.get_by_role("button", name="Order 7 is missing")
    expect(choice).to_be_visible()
    look(page)
    choice.click()
    page.get_by_role("button", name="Merge the cases").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Order 7 is missing")
    expect(page.locator("#duplicates")).to_contain_text("Parcel <b>late</b>")
    expect(page.locator("#clocks")).to_contain_text("the earlier deadline of a merged case")

    begin_to_merge(page, bobs)
    page.get_by_label("Find the case that goes on").fill("T-2")
    choice.click()
    expect(page.get_by_role("dialog")).to_contain_text("not known to be the same customer")
    look(page)
    page.get_by_label("Merge them all the same").check()
    page.get_by_role("button", name="Merge the cases").click()
    expect(page.locator("#withheld-notice")).to_be_visible()
    first.say("Any news?", author="anna@example.com")
    expect(conversation).to_contain_text("Any news?")
    look(page)

    conversation.get_by_role("link", name="In T-3").click()
    expect(page.locator("#survivor")).to_have_text("T-2")
    page.get_by_label("Reply to the customer").fill("We will fetch it")
    look(page)
    page.locator("#reply-send").click()
    expect(conversation).to_contain_text("We will fetch it")
    page.locator("#survivor").click()
    expect(conversation).to_contain_text("Answered there")
    expect(conversation).to_contain_text("We will fetch it")
    assert (main.record()["unanswered"], main.replies()) == (3, [])
