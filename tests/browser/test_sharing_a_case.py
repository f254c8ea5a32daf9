"""Several people and tabs on one case, and what must never show or be possible on any page."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.definitions import HOUR, approval, compute, desk, step, task
from tests.support.driving import Api, ok
from tests.support.waiting import wait_until

SILENT = desk(compute("nothing"), quiet_window_ms=0)
MARKUP = '<img src=x onerror="alert(1)"><b id="made">{{ 1 }}</b>'


def opened(server, workspace):
    case = Api(server.api(workspace=workspace)).case(SILENT)
    return case, f"/cases/{case.say('Where is my parcel?')['case']['case_id']}"


def said(page):
    return page.get_by_role("region", name="Conversation")


def box(page):
    return page.get_by_label("Reply to the customer")


def send(page):
    return page.get_by_role("button", name="Send reply")


def test_two_people_on_one_case(server, workspace, sign_in, browser_problems):
    browser_problems.allow("status of 409")
    case, path = opened(server, workspace)
    maya, omar = sign_in("operator", "maya"), sign_in("operator", "omar")
    for page in (maya, omar):
        page.goto(path)
    box(maya).press_sequentially("It ships tom")

    for text in ("One", "Two", "Three"):
        box(omar).fill(text)
        send(omar).click()
        expect(said(maya)).to_contain_text(text)
        expect(box(omar)).to_be_empty()

    expect(maya.locator("#new-notice")).to_contain_text("3 new messages")
    maya.keyboard.type("orrow")
    send(maya).click()
    expect(maya.locator(".unseen")).to_contain_text("Three")
    expect(box(maya)).to_have_value("It ships tomorrow")
    assert case.replies() == ["One", "Two", "Three"]

    send(maya).dblclick()
    expect(said(omar)).to_contain_text("It ships tomorrow")
    expect(box(maya)).to_be_empty()
    expect(maya.locator(".unseen")).to_have_count(0)
    assert case.replies()[3:] == ["It ships tomorrow"]

    maya.get_by_role("button", name="Close case").click()
    case.say("One more thing")
    maya.get_by_role("button", name="Close the case").click()
    expect(maya.get_by_role("dialog")).to_contain_text("One more thing")
    maya.get_by_role("button", name="Close the case").click()
    expect(omar.locator(".why")).to_contain_text("Closed")


def test_a_reply_is_pushed_to_a_page_where_nothing_polls(make_server, workspace, sign_in):
    server = make_server(env={"DJANGO_SETTINGS_MODULE": "tests.browser.unpolled.settings"}).start()
    case, path = opened(server, workspace)
    page = sign_in(server=server)
    # No timer of the page ever fires. It stands in the past, or it would take news from while it loaded for old.
    now_s = page.evaluate("Date.now()") / 1000
    page.clock.install(time=now_s - 120)
    page.clock.pause_at(now_s - 60)
    page.goto(path)

    for text in ("One", "Two", "Three"):  # the first could be found by the look that follows the stream's opening
        ok(case.update("reply", text=text, seen_seq=case.record()["last_seq"]))
        expect(said(page)).to_contain_text(text)


def test_the_composer_keeps_drafts_apart_and_sends_files(server, workspace, page):
    case, path = opened(server, workspace)
    page.goto(path)
    box(page).fill("For the customer")
    page.get_by_role("radio", name="Note").check()
    page.get_by_label("Note for your team").fill("For the team")
    page.reload()
    page.get_by_role("radio", name="Note").check()
    page.get_by_label("Attach files to the note").set_input_files(
        {"name": "log.txt", "mimeType": "text/plain", "buffer": b"502"}
    )
    case.say("Hello?")
    expect(said(page)).to_contain_text("Hello?")
    page.get_by_role("button", name="Add note").dblclick()
    expect(said(page).get_by_role("link", name="log.txt")).to_be_visible()

    page.get_by_role("button", name="I have read it").click()
    send(page).click()
    expect(said(page)).to_contain_text("For the customer")
    sent = [(message["type"], message["text"], len(message["attachments"])) for message in case.messages()[2:]]
    assert sent == [("note", "For the team", 1), ("reply", "For the customer", 0)]


def test_bulk_changes_menus_and_the_bell(server, workspace, page):
    case, path = opened(server, workspace)
    page.goto("/cases")
    page.keyboard.type("/parcel\n")
    page.wait_for_url("/cases?q=parcel")
    page.keyboard.type("jx")
    page.get_by_label("Assign to").select_option("admin")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("[data-row]")).to_contain_text("admin")
    expect(page.locator("#bulk-bar")).to_be_hidden()

    page.goto(path)
    page.locator("#priority").click()
    page.get_by_role("button", name="Urgent").click()
    expect(page.locator("#priority")).to_have_text("Urgent")
    page.get_by_role("button", name="More").click()
    page.get_by_role("button", name="Edit subject").click()
    page.get_by_label("Subject").fill("Lost parcel")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Lost parcel")
    page.get_by_role("button", name="More").click()
    page.get_by_role("button", name="Escalate").click()
    page.get_by_role("dialog").get_by_role("button", name="Escalate").click()
    expect(page.locator("#count-notifications")).to_have_text("1")

    page.goto("/attention")
    page.get_by_role("button", name="No reply needed").click()
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    page.get_by_role("link", name="Notifications").click()
    page.get_by_role("button", name="Lost parcel").click()
    page.wait_for_url(path)
    expect(page.locator("#count-notifications")).to_be_hidden()
    assert case.record()["unanswered"] == 0


@pytest.mark.long
def test_eight_tabs_stay_live_and_recover_when_the_server_restarts(make_server, workspace, sign_in, browser_problems):
    browser_problems.allow("net::ERR_")
    server = make_server().start()
    case, path = opened(server, workspace)
    first = sign_in(server=server)
    tabs = [first, *(first.context.new_page() for _ in range(7))]
    for tab in tabs:
        tab.goto(path)
    box(first).fill("Half a thought")

    case.say("Before the restart")
    for tab in tabs:
        expect(said(tab)).to_contain_text("Before the restart")
    server.kill()
    expect(first.get_by_text("The connection is down")).to_be_visible()
    server.start()
    case.say("After the restart")

    for tab in tabs:
        expect(said(tab)).to_contain_text("After the restart")
    expect(first.get_by_text("The connection is down")).to_be_hidden()
    expect(box(first)).to_have_value("Half a thought")


def test_markup_is_text_a_viewer_can_do_nothing_and_a_stranger_sees_nothing(server, workspace, sign_in):
    api = Api(server.api(workspace=workspace))
    clock = {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": HOUR}
    steps = [compute("ask", "{{ case.batch[0].text }}"), step("refund", ["ask"], wait=approval()), task("pay")]
    case = api.case(desk(*steps, quiet_window_ms=0, clocks=[clock]), MARKUP)
    record = case.say(MARKUP, subject=MARKUP, author=MARKUP, payload={MARKUP: MARKUP})["case"]
    api.do(f"/tasks/{wait_until(case.goal().tasks)[0]['task_id']}/fail", error=MARKUP, retryable=False)
    event = json.dumps(case.address | {"event_id": "file"})
    ok(api.client.post("/cases/events", data={"event": event}, files={"files": ("<b id=made>.txt", b"x")}))
    case.say(MARKUP, type=MARKUP)
    ok(case.update("set", fields={MARKUP: MARKUP}, summary=MARKUP))
    ok(case.update("assign", assignee=MARKUP))
    ok(case.update("escalate", to=MARKUP))
    own = [f"/cases/{record['case_id']}", f"/cases/{record['case_id']}?cursor=9", f"/goals/{record['goal_id']}"]
    paths = ["/cases", "/cases?q=<img", "/attention", "/goals", *own]

    admin = sign_in()
    viewer = sign_in("viewer", color_scheme="dark", viewport={"width": 390, "height": 800})
    for page, path in [*((page, path) for page in (admin, viewer) for path in paths), (admin, "/notifications")]:
        page.goto(path)
        expect(page.locator("main")).to_contain_text('<img src=x onerror="alert(1)">')
        expect(page.locator("main img, #made")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
        assert_accessible(page)
        acting = page.locator(
            "main :is([hx-post], [hx-post] :is(button, textarea), [aria-haspopup], [data-dialog]):enabled"
            ":not(#filter, #save-tab)"
        )
        if page is viewer:
            expect(acting).to_have_count(0)
        elif path in ("/cases", "/attention", own[0]):
            assert acting.count() > 0

    stranger = sign_in(workspace=f"not-{workspace}")
    assert [stranger.request.get(path).status for path in own] == [404] * 3
