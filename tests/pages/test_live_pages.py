import re

from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.waiting import wait_until

ROWS = ["one", "two", "three"]


def arrives(page, control, *rows):
    control(row=rows)
    expect(page.locator("[data-row-link]")).to_have_text(list(rows))


def test_a_refresh_keeps_what_the_person_was_doing(sample, control, browser_problems):
    sample.get_by_text("Raw JSON").click()
    sample.get_by_label("Select two").check()
    sample.get_by_label("To", exact=True).select_option("two")
    sample.get_by_role("button", name="Add a field").click()
    expect(sample.get_by_label("Field name")).to_be_focused()
    sample.keyboard.type("plan")
    sample.get_by_label("Wait", exact=True).fill("2 h")
    reply = sample.get_by_label("Reply")
    reply.fill("Half a thought")
    reply.press("ArrowLeft")
    top = reply.bounding_box()["y"]

    arrives(sample, control, "new", "three", "two", "one")
    assert abs(reply.bounding_box()["y"] - top) < 1

    sample.keyboard.type("!")
    expect(reply).to_have_value("Half a though!t")
    expect(sample.get_by_label("Wait", exact=True)).to_have_value("2 h")
    expect(sample.get_by_label("To", exact=True)).to_have_value("two")
    expect(sample.locator("[data-row] :checked")).to_have_value("two")
    expect(sample.locator("details[open]")).to_have_count(1)
    expect(sample.get_by_label("Field name")).to_have_value("plan")
    expect(sample.locator("#count-sample")).to_have_text("4")

    sample.get_by_role("button", name="Decide two").click()
    reason, seen = sample.get_by_label("Reason for two"), sample.locator("#about-two [name=seen]")
    sample.keyboard.type("forbidden")
    arrives(sample, control, "two", "one", "three")
    expect(seen).to_have_value("new three two one")
    browser_problems.allow("status of 409")
    sample.keyboard.press("Enter")
    expect(seen).to_have_value("two one three")
    expect(sample.get_by_role("dialog").get_by_role("alert")).to_be_visible()

    reason.fill("Because")
    arrives(sample, control, "three", "one")
    sample.keyboard.press("Enter")
    expect(sample.get_by_role("status").filter(has_text="Saved")).to_be_visible()
    expect(sample.locator("#item-two")).to_have_count(0)
    assert control()["saved"] == ["Because"]


def test_the_refresh_after_ones_own_action_overtakes_one_that_waits(sample, control):
    held = []
    sample.route("**/sample", lambda route, _: held.append(route), times=1)
    control(row=["new"])
    wait_until(lambda: sample.evaluate("true") and held)

    sample.get_by_label("Reply").fill("Hello")
    with sample.expect_request(lambda request: request.headers.get("live-refresh") == "asked"):
        sample.get_by_role("button", name="Send").click()
    expect(sample.locator("[data-row-link]")).to_have_text(["new"])
    with sample.expect_response("**/sample"):
        held[0].fulfill(body='<div id="board">Stale</div>')
    arrives(sample, control, "newer")


def test_tabs_share_one_stream_that_outlives_the_first_tab_and_a_restart(
    sample, control, sample_server, browser_problems
):
    browser_problems.allow("net::ERR_")
    browser_problems.allow("htmx:")
    tabs = [sample.context.new_page() for _ in range(2)]
    for tab in tabs:
        tab.goto("/sample")
    wait_until(lambda: control()["streams"] == 1)
    sample.close()
    control(row=["after"])
    for tab in tabs:
        expect(tab.locator("#row-after")).to_be_visible()
    assert control()["streams"] == 1

    sample_server.kill()
    try:
        tab.get_by_label("Reply").fill("Keep me")
        tab.get_by_role("button", name="Send").click()
        expect(tab.locator("#composer").get_by_role("alert")).to_contain_text("The server did not answer")
    finally:
        sample_server.start()
    for tab in tabs:
        expect(tab.locator("[data-row-link]")).to_have_text(ROWS)
        expect(tab.get_by_text("The connection is down")).to_be_hidden()
    expect(tab.get_by_label("Reply")).to_have_value("Keep me")


def test_a_browser_without_shared_workers_is_live_and_says_when_it_is_not(open_sample, control, browser_problems):
    page = open_sample("delete window.SharedWorker")
    arrives(page, control, "new")
    browser_problems.allow("net::ERR_")
    page.context.set_offline(True)
    expect(page.get_by_text("The connection is down")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_text("The connection is down")).to_be_hidden()


def test_refusals_stay_beside_their_cause_and_keep_the_input(sample, control, browser_problems):
    browser_problems.allow("status of 4")
    sample.get_by_label("Reply").fill("forbidden")
    sample.keyboard.press("Control+Enter")
    expect(sample.locator("#composer").get_by_role("alert")).to_have_text("<b>Not</b> as things stand.")
    wait = sample.get_by_label("Wait", exact=True)
    wait.fill("90")
    sample.get_by_role("button", name="Add a field").click()
    sample.get_by_label("Field name").fill("plan")
    sample.get_by_label("Value").fill("Pro")
    sample.get_by_role("button", name="Keep").click()
    expect(wait).to_be_focused()

    arrives(sample, control, "new")
    expect(sample.get_by_label("Reply")).to_have_value("forbidden")
    expect(sample.locator("#composer").get_by_role("alert")).to_be_visible()
    expect(wait).to_have_accessible_description(re.compile("needs a unit"))

    wait.fill("90 min")
    wait.press("Enter")
    expect(wait).to_have_value("")
    expect(sample.get_by_label("Field name")).to_have_count(0)
    assert control()["saved"] == [{"wait": 5_400_000, "extras": {"plan": "Pro"}}]

    sample.context.clear_cookies(name="outlast_session")
    sample.get_by_role("button", name="Send").click()
    expect(sample.locator("#composer").get_by_role("alert")).to_contain_text("You are signed out")
    expect(sample.get_by_label("Reply")).to_have_value("forbidden")


def test_a_draft_survives_a_reload_and_is_sent_once(sample, control, workspace):
    reply, send = sample.get_by_label("Reply"), sample.get_by_role("button", name="Send")
    reply.fill("Hello")
    sample.reload()
    expect(reply).to_have_value("Hello")

    held = []
    sample.route("**/save", lambda route, _: held.append(route), times=1)
    send.dblclick()
    expect(send).to_be_disabled()
    reply.press("Control+Enter")
    wait_until(lambda: sample.evaluate("true") and held)[0].continue_()
    expect(reply).to_have_value("")
    expect(send).to_be_enabled()
    assert sample.evaluate("localStorage.length") == 0
    assert control()["saved"] == ["Hello"]

    reply.fill("Private")
    sample.request.get(f"/enter/{workspace}/other-of-{workspace}")
    other = sample.context.new_page()
    other.goto("/sample")
    expect(other.get_by_label("Reply")).to_have_value("")
    expect(sample.get_by_text("Another tab changed the account")).to_be_visible()


def test_the_keyboard_moves_through_rows_searches_and_goes_back(sample, control):
    for key in "jjjkx":
        sample.keyboard.press(key)
    expect(sample.locator("[data-selected-count]")).to_have_text("1")
    arrives(sample, control, "two", "three", "one")
    expect(sample.get_by_role("link", name="two")).to_be_focused()

    sample.keyboard.press("?")
    expect(sample.get_by_role("dialog")).to_contain_text(re.compile("Next row.*Search.*Reply"))
    sample.keyboard.press("Escape")
    sample.keyboard.type("/thr\n")
    expect(sample.locator("[data-row-link]")).to_have_text(["three"])
    expect(sample).to_have_url("/sample?q=thr")
    sample.go_back()
    expect(sample.locator("[data-row-link]")).to_have_count(3)
    expect(sample.get_by_role("heading", name="Sample")).to_be_visible()
    sample.wait_for_load_state()
    sample.keyboard.type("j\n")
    expect(sample).to_have_url("/sample?q=two")


def test_times_tick_by_the_servers_clock_and_are_worded_in_the_browsers_zone(open_sample):
    page = open_sample(
        "const now = Date.now; Date.now = () => now() + 9e6 + (window.laterMs ?? 0)", timezone_id="Europe/Berlin"
    )
    expect(page.locator("#ticking")).to_have_text("1 min left")
    page.evaluate("window.laterMs = 700_000")
    expect(page.locator("#ticking")).to_have_text("10 min overdue")
    expect(page.locator("#frozen")).to_have_text("1 h left")
    exact = "Thu 1 Jan 1970, 02:00:00 (Europe/Berlin)"
    expect(page.locator("#frozen time")).to_have_attribute("title", exact)
    assert ">1 Jan 1970 02:00</time>" in page.request.get("/sample").text()

    saturday_noon_ms, hour_s = 1_806_145_200_000, 3_600  # the clocks go forward that night
    words_by_style_and_seconds = {
        ("relative", 1): "just now",
        ("relative", -59): "just now",
        ("relative", -60): "1 min ago",
        ("relative", 2): "in 2 s",
        ("relative", 3_599): "in 59 min",
        ("relative", -1.5 * hour_s): "1 h ago",
        ("relative", 1.5 * hour_s): "in 1 h 30 min",
        ("relative", -719 * hour_s): "29 d ago",
        ("relative", -720 * hour_s): "25 Feb 2027",
        ("calendar", 24 * hour_s): "Sun 13:00",
        ("calendar", -24 * hour_s): "Fri 12:00",
        ("calendar", -48 * hour_s): "25 Mar 12:00",
        ("calendar", 130 * hour_s): "Thu 23:00",
        ("calendar", 131 * hour_s): "2 Apr 00:00",
        ("calendar", -2_400 * hour_s): "17 Dec 2026 12:00",
        ("countdown", 0.999): "due now",
        ("countdown", 959): "15 min left",
        ("countdown", -26 * hour_s): "1 d 2 h overdue",
    }
    cases = [[saturday_noon_ms + s * 1_000, style, saturday_noon_ms] for style, s in words_by_style_and_seconds]
    script = "cases => import('/static/js/time-words.js').then(words => cases.map(it => words.inWords(...it)))"
    assert page.evaluate(script, cases) == list(words_by_style_and_seconds.values())


def test_a_refresh_leaves_a_worded_time_untouched(sample, control):
    watch = """time => new MutationObserver(() => window.touched = true)
        .observe(time, {attributes: true, characterData: true, childList: true, subtree: true})"""
    sample.locator("#frozen time").evaluate(watch)
    arrives(sample, control, "two")
    expect(sample.locator("[data-live] #frozen")).to_have_text("1 h left")
    assert not sample.evaluate("window.touched")


def test_components_are_accessible_wide_and_light_and_narrow_and_dark(sample):
    assert_accessible(sample)
    sample.set_viewport_size({"width": 390, "height": 800})
    sample.get_by_label("Navigation").click()
    sample.locator(".account").click()
    sample.get_by_label("Dark").check()
    sample.reload()
    expect(sample.locator("html")).to_have_css("color-scheme", "dark")
    assert sample.evaluate("document.documentElement.scrollWidth") <= 390
    assert_accessible(sample)
