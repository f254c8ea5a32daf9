"""Publishing, restoring, starting and rehearsing, through Django's client."""

import html
import re

import pytest

from console.examples import catalogue
from orchestrations.tenancy import access
from orchestrations.tenancy.actor import Role
from tests.support.definitions import approval, compute, desk, one_run, reply, step, task, two_nodes
from tests.support.driving import ok


def text_of(response, status=200):
    assert response.status_code == status
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.content.decode())).split())


def hidden_in(response):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', response.content.decode()))


def latest(api, name):
    return len(api.get(f"/orchestrations/{name}/versions")["versions"])


def test_only_what_was_shown_is_published_and_only_once(api, console_as):
    name, admin = api.publish(desk()), console_as()
    url = f"/orchestrations/{name}/publish"
    api.draft(desk(quiet_window_ms=9_000), name)
    shown = admin.get(url)
    assert "Quiet window 4 s → 9 s" in text_of(shown)

    api.draft(desk(reply("Go away"), quiet_window_ms=9_000), name)
    again = admin.post(url, {**hidden_in(shown), "note": "Calmer <b>"})
    assert all(part in text_of(again, 409) for part in ("Nothing was published", "Go away", "Calmer <b>"))
    assert latest(api, name) == 1

    sent = {**hidden_in(again), "note": "Calmer <b>"}
    assert "Calmer <b>" in text_of(admin.post(url, sent, follow=True))
    assert (admin.post(url, sent).status_code, latest(api, name)) == (409, 2)


def test_a_workflow_edited_after_the_page_was_shown_is_not_published_unseen(api, console_as):
    name, admin = api.draft(one_run(compute("a", 1))), console_as()
    url = f"/orchestrations/{name}/publish"
    shown = admin.get(url)
    ok(api.client.patch(f"/automations/v2/{name}-work", json={"flow": {"nodes": [compute("a", 2)]}}))
    refused = admin.post(url, hidden_in(shown))
    assert "has changed since it was pinned" in text_of(refused, 409)
    assert f"/orchestrations/{name}?node=work&amp;field=automation_id" in refused.content.decode()
    pinned = admin.post(f"{url}/pins", follow=True)
    assert admin.post(url, hidden_in(pinned)).status_code == 302


@pytest.mark.parametrize(("choice", "says"), [("then", "First"), ("now", "Second")])
def test_restoring_loses_neither_the_draft_nor_a_workflows_edits(api, console_as, pass_time, choice, says):
    name, admin = api.publish(desk(reply("First"))), console_as()
    api.draft(desk(reply("Second"), quiet_window_ms=9_000), name)
    url = f"/orchestrations/{name}/versions/1/restore"
    shown = admin.get(url)
    assert all(part in text_of(shown) for part in ("Edited since: Answer", "unpublished edits"))
    assert admin.post(url, {**hidden_in(shown), "workflows": choice}).status_code == 302

    api.do(f"/orchestrations/{name}/publish")
    case = api.case(name)
    case.say("Hi")
    pass_time(4_000)
    assert case.replies() == [says]
    assert "Second" in api.client.get(f"/automations/v2/{name}-answer").text
    (kept,) = [each for each in api.get("/orchestrations")["orchestrations"] if each["orchestration_id"] != name]
    assert api.get(f"/orchestrations/{kept['orchestration_id']}")["draft"]["case"] == {"quiet_window_ms": 9_000}


def test_discarding_goes_back_to_the_live_version_and_keeps_no_copy(api, console_as):
    name, admin = api.publish(desk()), console_as()
    api.draft(desk(quiet_window_ms=9_000), name)
    url = f"/orchestrations/{name}/versions/1/restore?discard"
    for page in ("/orchestrations", f"/orchestrations/{name}/versions", f"/orchestrations/{name}/publish"):
        assert url in admin.get(page).text
    shown = admin.get(url)
    assert shown.context["form"]["draft"].value() == "discard"

    admin.post(url, {**hidden_in(shown), "draft": "discard"})

    assert api.get(f"/orchestrations/{name}")["draft"]["case"] == {}
    assert len(api.get("/orchestrations")["orchestrations"]) == 1


def test_restoring_brings_back_a_deleted_workflow_and_a_stale_page_changes_nothing(api, console_as):
    name, admin = api.publish(one_run(compute("a"))), console_as()
    url = f"/orchestrations/{name}/versions/1/restore"
    ok(api.client.delete(f"/automations/v2/{name}-work"))
    assert "Nothing was restored" in text_of(admin.post(url, {"seen_at_ms": 1}), 409)
    assert api.get("/automations/v2")["count"] == 0
    admin.post(url, hidden_in(admin.get(url)))
    api.do(f"/orchestrations/{name}/publish")
    assert len(api.get("/orchestrations")["orchestrations"]) == 1


def test_the_history_counts_open_goals_and_compares_any_two(api, console_as):
    name, viewer = api.publish(one_run(task("a"))), console_as("viewer")
    api.start(name)
    api.publish(two_nodes(), name)
    assert "1 open goal is on an earlier version" in text_of(viewer.get(f"/orchestrations/{name}/versions"))
    compared = text_of(viewer.get(f"/orchestrations/{name}/versions/compare?before=2&after=1"))
    assert all(part in compared for part in ("Added node Work", "Removed node Second"))
    assert viewer.get(f"/orchestrations/{name}/versions/compare?before=3&after=1").status_code == 404


def test_the_form_starts_one_goal_and_never_writes_into_an_existing_case(api, console_as):
    admin, url = console_as(), f"/orchestrations/{api.publish(one_run(task('a')))}/start"
    sent = {**hidden_in(admin.get(url)), "objective": "Ship", "metadata": '{"n": ""}', "metadata.0": "2"}
    first, second = (admin.post(url, {**sent, "metadata.0.$kind": "number"}) for _ in range(2))
    (goal,) = api.get("/goals")["goals"]
    assert first.url == second.url == f"/goals/{goal['goal_id']}"
    assert api.get("/tasks")["tasks"][0]["input"] == {"n": 2}

    case = api.case(desk(), "ticket-1")
    url = f"/orchestrations/{case.address['orchestration_id']}/start"
    first, second = (admin.post(url, {"once": "a", "key": "ticket-1", "text": "Hi"}) for _ in range(2))
    assert first.url == second.url == f"/cases/{case.record()['case_id']}"
    assert "has this key already" in text_of(admin.post(url, {"once": "b", "key": "ticket-1", "text": "Oops"}), 422)
    assert len(case.messages()) == 1


@pytest.mark.parametrize(
    ("page", "least"),
    [
        *((page, "viewer") for page in ("rehearse", "backtest", "backtest/next", "versions", "versions/compare")),
        ("start", "service"),
        *((page, "operator") for page in ("upgrade", "upgrade/next")),
        *((page, "admin") for page in ("publish", "versions/1/restore")),
    ],
)
def test_each_page_needs_its_role_and_its_workspace(api, console_as, page, least):
    url, roles = f"/orchestrations/{api.publish(desk())}/{page}", list(Role)
    assert console_as(least).get(url).status_code == 200
    assert console_as(workspace="other").get(url).status_code == 404
    if least != "viewer":
        assert console_as(roles[roles.index(least) - 1]).post(url).status_code == 403


def test_every_page_opens_on_an_empty_draft(api, console_as):
    api.do("/orchestrations", orchestration_id="blank", name="Blank")
    admin = console_as()
    for page in ("rehearse", "backtest", "versions", "start", "upgrade", "publish"):
        assert admin.get(f"/orchestrations/blank/{page}").status_code == 200
    assert "The draft cannot run yet" in text_of(admin.get("/orchestrations/blank/rehearse"))


@pytest.mark.parametrize(("example", "outcome"), [("support", "Your refund is on its way"), ("delivery", "Completed")])
def test_the_default_script_plays_each_example_through(api, console_as, example, outcome):
    catalogue.publish(access.caller_for(access.ensure_member("acme", "admin", Role.ADMIN)), example)
    assert outcome in text_of(console_as("viewer").get(f"/orchestrations/{example}/rehearse"))
    assert api.get("/goals")["goals"] == []


def test_a_script_survives_edits_to_the_draft_and_is_each_persons_own(api, console_as):
    steps = [step("check", wait=approval()), reply("{{ steps.check.decision }}!", after=["check"])]
    steps[1]["on_decision"] = ["approve", "deny"]
    name, admin = api.draft(desk(*steps)), console_as()
    url = f"/orchestrations/{name}/rehearse"
    denial = {"choice": "deny", "after_ms": "3 h"}
    assert admin.post(f"{url}/stand-in?name={name}-answer.check", denial).status_code == 204
    assert "needs a unit" in text_of(admin.post(f"{url}/cue?kind=close", {"after_ms": "2"}), 422)
    assert admin.post(f"{url}/cue?kind=close", {"after_ms": "1 d"}).status_code == 204
    assert admin.post(f"{url}/cue?kind=assign", {"after_ms": "25 h", "text": "Late"}).status_code == 204

    api.draft(desk(), name)
    assert "Late Not played. This case is closed." in text_of(admin.get(url))
    api.draft(desk(*steps), name)
    first = text_of(admin.get(f"{url}?generation=1"))
    assert all(part in first for part in ("Deny after 3 h", "deny!", "Opening 2"))
    assert "deny!" not in text_of(admin.get(f"{url}?generation=1&cursor=3"))
    assert "approve!" in text_of(console_as("viewer").get(url))


def test_a_rehearsal_stands_in_for_callers_up_to_the_hop_limit(api, console_as):
    name = api.draft(two_nodes(goal_policy={"max_hops": 5}))
    assert "limit of 5 hops" in text_of(console_as().get(f"/orchestrations/{name}/rehearse"))
