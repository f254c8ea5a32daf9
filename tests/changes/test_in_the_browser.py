from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.definitions import HOUR, approval, desk, reply, step, task
from tests.support.driving import Api, ok


def support(target_ms=4 * HOUR):
    """It answers at once, in the same transaction, unless the message is for a person."""
    answer = {**reply("Here you are"), "when": "case.batch[0].text != 'For a person'"}
    clock = {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": target_ms}
    clock["ladder"] = [{"offset_ms": 0, "escalate_to": "tier-2"}]
    return desk(answer, quiet_window_ms=0, clocks=[clock])


def test_a_backtest_of_a_shorter_clock_shows_progress_and_lists_the_breaches(page, server, workspace):
    api = Api(server.api(workspace=workspace))
    name = api.publish(support())
    slow = [api.case(name, f"slow-{number}") for number in range(3)]
    for case in slow:
        case.say("For a person")
    for number in range(20):
        api.case(name, f"quick-{number}").say("Help")
    for case in slow:
        ok(case.update("reply", text="Sorry", seen_seq=1))
    api.draft(support(target_ms=1), name)
    before = api.get("/cases"), api.get("/goals")

    held = []
    page.route("**/backtest/next?*cursor*", lambda route: held.append(route), times=1)  # noqa: PLW0108 - Playwright marks its handlers
    page.goto(f"/orchestrations/{name}/backtest")
    with page.expect_request("**/backtest/next?*cursor*"):
        page.get_by_role("button", name="Run the backtest").click()
    expect(page.locator("#progress")).to_contain_text("of 23 cases…")
    assert 0 < int(page.locator("progress").get_attribute("value")) < 23
    held[0].continue_()

    expect(page.locator("#progress")).to_contain_text("3 of 23 cases would differ.")
    expect(page.locator("#differing .row-title")).to_have_text(["slow-2", "slow-1", "slow-0"])
    expect(page.locator("#differing li").first).to_contain_text("Would breach Reply")
    expect(page.get_by_role("heading", name="Cannot tell")).to_be_hidden()
    assert (api.get("/cases"), api.get("/goals")) == before
    assert_accessible(page)


def test_three_weeks_are_rehearsed_and_the_script_survives_a_reload(page, server, workspace, browser_problems):
    browser_problems.allow("status of 422")
    api = Api(server.api(workspace=workspace))
    steps = [task("look"), step("check", ["look"], wait=approval()), reply("Parcel {{ steps.look }}", after=["check"])]
    clock = {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": 4 * HOUR}
    name = api.draft(desk(*steps, clocks=[clock]))
    page.goto(f"/orchestrations/{name}/rehearse")
    expect(page.get_by_role("button", name="Plays 21 d")).to_be_visible()
    expect(page.locator("#conversation")).to_contain_text("Parcel")
    expect(page.locator("#clocks")).not_to_contain_text("Breached")

    page.get_by_role("button", name="Check at Answer").click()
    page.get_by_role("textbox", name="After").fill("5")
    page.get_by_role("button", name="Save and rehearse").click()
    expect(page.get_by_role("dialog")).to_contain_text("needs a unit")
    page.get_by_role("textbox", name="After").fill("5 h")
    page.get_by_role("button", name="Save and rehearse").click()
    expect(page.locator("#clocks")).to_contain_text("Breached")

    page.get_by_role("button", name="Add to the script").click()
    page.get_by_role("button", name="“solved” arrives").click()
    page.get_by_role("textbox", name="After").fill("20 d")
    page.keyboard.press("Enter")
    expect(page.locator("#played .why")).to_contain_text("Done")
    page.reload()
    expect(page.get_by_role("button", name="After 20 d").first).to_be_visible()
    assert_accessible(page)

    page.get_by_role("slider", name="Moment shown").press("Home")
    expect(page.locator("#conversation li")).to_have_count(0)
    page.get_by_role("link", name="Back to the end").click()
    expect(page.locator("#conversation")).to_contain_text("refund")
    assert api.get("/cases")["cases"] == []


def test_a_change_is_published_and_the_open_cases_are_upgraded(page, server, workspace):
    api = Api(server.api(workspace=workspace))
    name = api.publish(desk({**task("look"), "when": "case.key == 'busy'"}, quiet_window_ms=0))
    for key in ("busy", "idle-1", "idle-2"):
        api.case(name, key).say("Help")
    api.draft(support(), name)

    page.goto(f"/orchestrations/{name}/publish")
    expect(page.get_by_role("list", name="Changes")).to_contain_text("Added clock reply")
    expect(page.locator(".graph")).to_contain_text("Steps changed")
    assert_accessible(page)
    page.get_by_label("Note").fill("Answer by itself")
    page.get_by_role("button", name="Publish version 2").click()
    expect(page.locator("#version-2")).to_contain_text("Answer by itself")

    page.get_by_role("link", name="See which can be upgraded").click()
    expect(page.locator("#progress")).to_contain_text("2 of 3 open cases can move to version 2.")
    expect(page.locator("#staying")).to_contain_text("A run is in progress.")
    assert_accessible(page)
    page.get_by_role("button", name="Upgrade 2 cases").click()
    expect(page.locator("#progress")).to_contain_text("2 of 3 open cases moved to version 2.")
    versions = {case["key"]: case["orchestration_version"] for case in api.get("/cases")["cases"]}
    assert versions == {"busy": 1, "idle-1": 2, "idle-2": 2}


def test_a_case_becomes_a_scenario_that_stops_a_publish_until_a_reason_is_given(page, server, workspace):
    api = Api(server.api(workspace=workspace))
    case = api.case(name := api.publish(support()))
    case.say("Help")
    page.goto(f"/cases/{case.record()['case_id']}")
    page.get_by_role("button", name="More").click()
    page.get_by_role("button", name="Make it a scenario").click()
    expect(page.locator("#scenario")).to_contain_text("Passes")
    assert_accessible(page)

    api.draft(desk(reply("Go away"), quiet_window_ms=0), name)
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"/orchestrations/{name}/publish")
    expect(page.locator("#scenarios")).to_contain_text("to say “Here you are”, but it said “Go away”")
    assert_accessible(page)
    page.get_by_label("Why publish although").fill("The old answer was wrong")
    page.get_by_role("button", name="Publish version 2 anyway").click()
    expect(page.locator("#version-2")).to_contain_text("The old answer was wrong")
