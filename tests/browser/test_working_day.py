"""One day at the demo's support desk: once by mouse, and once by keyboard alone."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.driving import Api
from tests.support.long import first


class Mouse:
    def __init__(self, page):
        self.page = page

    def press(self, control, _shortcut=None):
        control.click()

    def open_row(self, row):
        row.locator("[data-row-link]").click()
        self.page.wait_for_url("/cases/*")

    def write(self, kind, text):
        self.page.get_by_role("radio", name=kind).check()
        self.page.locator("#composer textarea:visible").fill(text)
        self.page.locator("#composer .primary:visible").click()

    def replay_to_just_before(self, words):
        stops = self.page.locator("#timeline [data-stop]")
        place = next(place for place, text in enumerate(stops.all_text_contents()) if words in text)
        stops.nth(place - 1).locator("circle").click(force=True)


class Keyboard:
    def __init__(self, page):
        self.page, self.keys = page, page.keyboard

    def reach(self, control, key):
        expect(control).to_be_visible()
        for _ in range(150):
            if control.evaluate("control => control === document.activeElement"):
                return
            self.keys.press(key)
        pytest.fail(f"{key} never reaches {control}")

    def press(self, control, shortcut=None):
        expect(control).to_be_enabled()
        if shortcut is None:
            self.reach(control, "Tab")
        self.keys.press(shortcut or "Enter")

    def open_row(self, row):
        self.reach(row.locator("[data-row-link]"), "j")
        self.keys.press("Enter")
        self.page.wait_for_url("/cases/*")

    def write(self, kind, text):
        self.keys.press(kind[0].lower())
        self.keys.type(text)
        self.keys.press("Control+Enter")
        self.keys.press("Escape")

    def replay_to_just_before(self, words):
        texts = self.page.locator("#timeline [data-stop]").all_text_contents()
        for _ in texts[next(place for place, text in enumerate(texts) if words in text) :]:
            self.keys.press("ArrowLeft")


@pytest.mark.parametrize("hands", first(1, [Keyboard, Mouse]))
def test_a_working_day(hands, make_server, sign_in):
    server = make_server(options=["--demo"]).start()
    page = sign_in("operator", "maya", "demo", server)
    you, rows, why = hands(page), page.locator("[data-row]"), page.locator(".why")
    conversation, dialog = page.get_by_role("region", name="Conversation"), page.get_by_role("dialog")

    def button(name, within=page):
        return within.get_by_role("button", name=name, exact=True)

    def go(name, path):
        you.press(page.get_by_role("navigation", name="Main").get_by_role("link", name=name))
        page.wait_for_url(path)

    page.goto("/")
    expect(rows.first).to_contain_text("overdue")
    you.open_row(rows.first)
    expect(conversation).to_contain_text("checkout ends in error 502")
    you.press(button("Assign to me"), "m")
    expect(conversation).to_contain_text("maya took the case")
    you.write("Note", "Payments know.")
    expect(conversation.locator(".note")).to_contain_text("Payments know.")
    you.write("Reply", "It works again.")
    expect(conversation).to_contain_text("maya answered 2 messages together")
    expect(why).to_contain_text("Waiting for the customer")

    go("Needs attention", "/attention")
    refund = rows.filter(has_text="ticket-1002")
    you.press(button("Approve", refund))
    expect(dialog).to_contain_text("I was charged twice")
    you.press(button("Approve", dialog))
    expect(refund).to_contain_text("Task: Pay out the refund")

    go("Queue", "/cases")
    you.open_row(rows.filter(has_text="Failed"))
    expect(why).to_contain_text("down for maintenance")
    you.press(button("Retry"))
    you.press(button("Retry", dialog))
    expect(conversation).to_contain_text("maya retried")

    you.replay_to_just_before("failed on attempt 1")
    expect(page).to_have_url(re.compile(r"\?cursor=\d+&generation=1$"))
    expect(page.locator("#timeline")).to_have_attribute("data-position", re.search(r"cursor=(\d+)", page.url)[1])
    expect(conversation).to_contain_text("approved")
    expect(conversation).not_to_contain_text("failed")
    expect(button("Close case")).to_be_disabled()
    you.press(page.get_by_role("link", name="Back to live"), "l")
    expect(conversation).to_contain_text("maya retried")

    you.press(button("Close case"), "c")
    you.press(button("Close the case", dialog))
    expect(why).to_contain_text("Closed")

    api = Api(server.api("viewer", "demo"))
    assert api.case("support", "ticket-1004").replies()[-1] == "It works again."
    assert api.case("support", "ticket-1005").record()["status"] == "closed"
    assert server.logged_errors() == []
