"""Bad input gets a JSON error that names the cause, and changes nothing."""

import json

import pytest

from goals.models import Event
from tests.support.definitions import desk, one_run, task, two_nodes
from tests.support.driving import Api, refusal

BODIES = {
    "cut short": b'{"reason": ',
    "null": b"null",
    "a list": b"[]",
    "NaN": b'{"reason": NaN}',
    "past a double": b'{"metadata": 1e999}',
    "endless digits": b'{"metadata": ' + b"9" * 5000 + b"}",
    "deep": b'{"metadata": ' + b"[" * 64 + b"]" * 64 + b"}",
    "very deep": b"[" * 100_000,
    "not text": b'{"reason": "\xff"}',
    "unknown field": b'{"reasn": "x"}',
}


@pytest.mark.parametrize("name", BODIES)
def test_every_route_that_takes_a_body(api, name):
    goal = api.start(one_run(task("work")))
    orchestration, task_id = goal.get()["goal"]["orchestration_id"], goal.tasks()[0]["task_id"]
    on_goals = ["/goals", "/tasks/claim", f"/tasks/{task_id}/complete", "/cases/events", "/cases/updates"]
    on_goals += [f"{goal.path}/{route}" for route in ("pause", "cancel", "transitions", "completion", "actions/pause")]
    authoring = ["/automations/v2", "/orchestrations"]
    authoring += [f"/orchestrations/{orchestration}/{route}" for route in ("publish", "archive", "dry-run", "rehearse")]
    events = Event.objects.count()

    for path in on_goals + authoring:
        code = "invalid_goal_request" if path in on_goals else "invalid_orchestration_request"
        assert refusal(api.client.post(path, content=BODIES[name])) == (400, code), path
    assert Event.objects.count() == events


@pytest.mark.parametrize("query", ["limit=many", "limit=-1", "status=asleep", "after=nothing"])
def test_a_bad_parameter_is_named(api, query):
    answer = api.client.get(f"/goals?{query}")

    assert refusal(answer) == (400, "invalid_goal_request")
    assert query.partition("=")[0] in answer.json()["detail"]


def test_unknown_routes_and_methods_answer_json(api):
    assert refusal(api.client.get("/nothing/here")) == refusal(api.client.get("/")) == (404, "route_not_found")
    assert refusal(api.client.delete("/goals")) == (405, "method_not_allowed")
    assert refusal(api.client.get("/goals", headers={"Authorization": "Basic x"})) == (401, "unauthorized")


def test_a_definition_past_a_limit_names_it(api):
    answer = api.post("/orchestrations", nodes=[{"kind": "terminal"}] * 501)

    assert (answer.status_code, answer.json()["detail"]) == (400, "`nodes` has more than the limit of 500 entries.")


def test_any_text_is_stored_alike_on_both_databases(each_server, workspace):
    api, sent = Api(each_server.api(workspace=workspace)), "é 你 👩‍🔧 '\"%_\\ \x00 \ud83d"
    stored = sent.replace("\x00", "\ufffd").replace("\ud83d", "\ufffd")
    event = {"orchestration_id": api.publish(desk()), "key": sent, "event_id": sent, "text": sent, "subject": sent}
    start = {"orchestration_id": api.publish(two_nodes()), "objective": sent, "idempotency_key": sent}
    numbers = {stored: [2, 2.0, 10**30, 1e300]}

    case = api.client.post("/cases/events", content=json.dumps(event | {"payload": numbers})).json()["case"]
    goal = api.client.post("/goals", content=json.dumps(start | {"metadata": numbers})).json()["goal"]

    (message,) = api.get(f"/cases/{case['case_id']}/messages")["messages"]
    assert (case["key"], message["text"], goal["objective"]) == (stored,) * 3
    assert repr(message["payload"]) == repr(api.get(f"/goals/{goal['goal_id']}")["goal"]["metadata"]) == repr(numbers)
    assert api.get("/cases", key=stored.replace("\ufffd", "\x00"))["count"] == 1
    for path in (
        "/goals/%00",
        "/orchestrations/%00",
        "/cases/%00",
        f"/orchestrations/{goal['orchestration_id']}/versions/{10**30}",
    ):
        assert api.client.get(path).status_code == 404
    assert api.get(f"/cases/{case['case_id']}/messages", after=2**53 - 1)["count"] == 0
    assert (
        api.post(f"/goals/{goal['goal_id']}/upgrade", orchestration_version=2**53 - 1, idempotency_key="k").status_code
        == 404
    )


def test_the_reference_is_served_with_nothing_from_elsewhere(page):
    page.goto("/api/docs")

    page.get_by_text("Emit Transition").wait_for()
    assert page.evaluate("performance.getEntriesByType('resource').every(r => r.name.startsWith(location.origin))")
