import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.definitions import approval, compute, desk, end, graph, link, one_run, step, task, two_nodes, work
from tests.support.driving import Api, ok

MARKUP = '<img src=x onerror="alert(1)"><b>bold</b>'


@pytest.fixture
def service(server, workspace):
    return Api(server.api("admin", workspace, f"service-{workspace}"))


@pytest.fixture
def goal(service):
    nodes = [work("prepare", task("pack")), work("review", step("refund", wait=approval())), end()]
    edges = [link("prepare", "packed", "review", when="true"), link("review", "decided", "done", when="true")]
    return service.start(graph(nodes, edges), "Refund order 7")


def why(page):
    return page.locator("#goal-why")


def tab_to(page, target):
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {target}")


def test_watch_approve_replay_and_return_by_mouse(page, goal):
    page.goto("/goals")
    page.get_by_role("link", name="Refund order 7").click()
    expect(why(page)).to_contain_text("Waiting for the task Pack")
    goal.finish_task({"parcels": 2})
    expect(page.locator(".graph [aria-current]")).to_contain_text("Review")
    page.get_by_role("button", name="Approve").click()
    page.get_by_label("Reason").fill("Within policy")
    assert_accessible(page)
    page.get_by_role("dialog").get_by_role("button", name="Approve").dblclick()
    expect(why(page)).to_contain_text("Completed at Done")
    assert goal.event_types().count("wait.approval_woken") == 1

    page.locator("#lineage-1 summary").click()
    page.locator("#step-1-0 summary").first.click()
    expect(page.locator("#step-1-0")).to_contain_text("Parcels")

    page.locator("#history").get_by_role("link", name="Asked for approval").click()
    expect(why(page)).to_contain_text("Waiting for approval of Refund")
    expect(page.locator("#goal-changes")).to_contain_text("Needs approval")
    expect(page.get_by_role("button", name="Approve")).to_be_disabled()
    assert_accessible(page)

    page.locator(".stop", has_text="completed “Pack”").locator("circle").hover(force=True)
    page.mouse.down()
    expect(page.locator("#goal-changes")).to_contain_text("completed “Pack”")
    page.locator(".stop", has_text="went into").locator("circle").hover(force=True)
    expect(why(page)).to_contain_text("Waiting for the task Pack")
    page.mouse.up()
    page.get_by_role("link", name="Back to live").click()
    expect(why(page)).to_contain_text("Completed at Done")
    for moment in ("Waiting for the task Pack", "Waiting for approval of Refund", "Completed at Done"):
        page.go_back()
        expect(why(page)).to_contain_text(moment)


def test_approve_replay_and_return_by_keyboard(page, goal):
    goal.finish_task()
    page.goto("/goals")
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_role("button", name="Approve"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_visible()
    tab_to(page, page.get_by_role("dialog").get_by_role("button", name="Approve"))
    page.keyboard.press("Enter")
    expect(why(page)).to_contain_text("Completed at Done")
    for _ in range(3):
        page.keyboard.press("ArrowLeft")
    expect(why(page)).to_contain_text("Waiting for approval of Refund")
    asked_at = int(page.url.rpartition("=")[2])
    page.keyboard.press("Shift+ArrowRight")
    expect(page.get_by_role("slider")).to_have_attribute("aria-valuenow", str(asked_at + 1))
    tab_to(page, page.get_by_role("slider"))
    page.keyboard.press("Home")
    expect(page.locator("#goal-changes")).to_contain_text("started the goal")
    page.keyboard.press("l")
    expect(why(page)).to_contain_text("Completed at Done")
    expect(page).to_have_url(re.compile(f"{goal.id}$"))


def test_a_stale_click_keeps_the_text_and_asks_again(page, service, browser_problems):
    browser_problems.allow("status of 409")
    goal = service.start(one_run(step("refund", wait=approval()), task("pack")))
    page.goto(goal.path)
    page.get_by_role("button", name="Deny").click()
    page.get_by_label("Reason").fill("Too late")
    goal.finish_task()
    expect(page.locator("#history")).to_contain_text("completed “Pack”")
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button", name="Deny").click()
    expect(dialog).to_contain_text("The goal has changed since you looked")
    expect(page.get_by_label("Reason")).to_have_value("Too late")
    assert goal.status() == "waiting"
    dialog.get_by_role("button", name="Deny").click()
    expect(page.locator("#history")).to_contain_text("denied “Refund”Too late")


def test_any_event_of_a_long_history_can_be_reached(page, service):
    goal = service.start(two_nodes({"when": "true"}, goal_policy={"max_hops": 1000}))
    for _ in range(80):
        ok(goal.transition("back"))
    page.goto(goal.path)
    page.get_by_label("Place in the whole history").fill("3")
    expect(page.locator("#goal-changes")).to_contain_text("“Echo” is done")
    page.locator("#timeline-number").fill("650")
    page.keyboard.press("Enter")
    expect(page.locator("#timeline-track")).to_have_attribute("aria-valuenow", "650")
    expect(page.get_by_label("Place in the whole history")).to_have_value("650")
    page.get_by_role("link", name="Back to live").click()
    expect(page.locator("#timeline-number")).to_have_value(str(goal.projection()["cursor"]))


def test_markup_stays_text_and_a_viewer_can_do_nothing_on_a_dark_phone(sign_in, service):
    steps = compute("look", {MARKUP: MARKUP}), task("pay", objective=MARKUP, retry_policy={"max_attempts": 1})
    nodes = [work("work", *steps, step("ask", ["look"], objective=MARKUP, wait=approval()), name=MARKUP), end()]
    goal = service.start(
        graph(nodes, [link("work", MARKUP, "done", edge_id="e")], name=MARKUP), MARKUP, metadata={"a": MARKUP}
    )
    service.do(f"/tasks/{goal.tasks()[0]['task_id']}/fail", error=MARKUP)
    page = sign_in("viewer", color_scheme="dark", viewport={"width": 390, "height": 800})
    for path in ("/goals", f"{goal.path}?cursor={goal.projection()['cursor']}", goal.path):
        page.goto(path)
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("main :is(img, b)")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert_accessible(page)
    expect(page.get_by_role("button", name="Retry")).to_be_disabled()
    expect(page.locator("main [aria-haspopup=dialog]")).to_have_count(0)


def test_the_list_filters_as_one_types_and_back_undoes_it(page, service, goal):
    service.start(one_run(compute("sum")), "Count the stock")
    page.goto("/goals")
    page.get_by_role("searchbox").fill("stock")
    expect(page.locator("[data-row]")).to_have_count(1)
    page.go_back()
    expect(page.locator("[data-row]")).to_have_count(2)
    page.get_by_label("Status").select_option("open")
    expect(page.locator("[data-row]")).to_have_count(1)
    goal.finish_task()
    expect(page.locator("[data-row]")).to_contain_text("Approval: Refund")


def test_what_is_new_is_on_the_screen_when_a_dialog_opens_and_when_it_refuses(page, service, browser_problems):
    browser_problems.allow("status of 409")
    case = service.case(
        desk(step("refund", wait=approval()), task("pay", after=["refund"], acts=True), quiet_window_ms=0)
    )
    case.say("Refund me")
    case.say("Cancel that")
    case.say("Thanks!\n" * 80)
    dialog = page.get_by_role("dialog")
    page.goto(case.goal().path)

    page.get_by_role("button", name="Approve").click()
    expect(dialog.get_by_text("Cancel that")).to_be_in_viewport()
    assert_accessible(page)
    ok(case.update("take_over"))
    dialog.get_by_role("button", name="Approve").click()
    expect(dialog.get_by_text("took over")).to_be_in_viewport()
    assert case.goal().tasks() == []
    dialog.get_by_role("button", name="Approve").click()

    expect(page.locator(".toast")).to_contain_text("You approved “Refund”.")
    assert len(case.goal().tasks()) == 1


def test_from_a_failed_item_to_its_child_and_its_siblings_on_a_phone(sign_in, service):
    call = {"kind": "goal", "orchestration_id": service.publish(one_run(task("pack"))), "objective": "Ship {{ item }}"}
    lines = task("reserve", for_each="{{ [1, 2, 3, 4, 5] }}")
    goal = service.start(one_run(step("ship", action=call, for_each="{{ ['A', 'B'] }}"), lines), "Order 7")
    page = sign_in(viewport={"width": 390, "height": 800})
    page.goto(goal.path)
    page.get_by_role("link", name="2 child goals").click()
    page.get_by_role("link", name="Ship B").click()
    expect(page.locator("#goal-about")).to_contain_text("Order 7")
    service.do(f"/goals/{page.url.rpartition('/')[2]}/cancel")
    page.get_by_role("link", name="Order 7").click()
    expect(page.locator("#goal-decisions").get_by_role("link", name="Open its child goal")).to_be_visible()
    expect(page.locator("#goal-decisions")).to_contain_text("And 2 more items like this.")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert_accessible(page)
    page.set_viewport_size({"width": 1280, "height": 800})
    page.get_by_role("link", name="Show more").click()
    expect(page.get_by_role("button", name="Complete")).to_have_count(5)
