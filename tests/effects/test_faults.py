"""Real servers, with steps in flight."""

import pytest

from tests.effects.helpers import ask, call, connect_model, connect_tools, output, run_of, trouble
from tests.support.definitions import compute, one_run, step, timer
from tests.support.driving import Api, ok
from tests.support.installations import running
from tests.support.outside import calls
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def server(installer):
    """Fewer database connections than there will be stalled steps."""
    env = {"OUTLAST_ALLOWED_PRIVATE_HOSTS": "127.0.0.1", "OUTLAST_DATABASE_CONNECTIONS": "6"}
    yield from running(installer.install("postgres", env))


@pytest.fixture
def api(server, workspace):
    return Api(server.api(workspace=workspace))


def test_fifty_stalled_steps_delay_no_deadline_and_keep_their_leases(api, service):
    service.otherwise = service.stall
    stalled = api.publish(one_run(*(call(service.url, node_id=f"call-{n}", timeout_ms=100_000) for n in range(5))))
    goals = [api.start(stalled) for _ in range(10)]
    wait_until(lambda: len(service.asked) == 50)

    longer_than_a_lease = api.start(one_run(step("wait", wait=timer(8_000)), compute("on", after=["wait"])))
    longer_than_a_lease.await_status("completed")

    assert {run_of(goal)["status"] for goal in goals} == {"running"}
    service.released.set()
    for goal in goals:
        goal.await_status("completed")
    assert len(service.asked) == 50


def test_an_outcome_is_logged_after_a_cancel(api, service):
    service.script = [service.stall]
    goal = api.start(one_run(call(service.url), call(service.url, node_id="next", after=["call"])))
    wait_until(lambda: service.asked)
    ok(goal.act("cancel"))
    service.released.set()

    wait_until(lambda: goal.event_types()[-1] == "step.completed")
    assert (goal.status(), output(goal)["body"], len(service.asked)) == ("cancelled", {"late": True}, 1)


def test_a_model_calls_no_tool_after_a_cancel(api, model, tools):
    connect_model(api, model)
    connect_tools(api, tools)
    model.script = [lambda asked: model.stall(asked) and calls(("refund", {"order": 7}))]
    goal = api.start(one_run(ask({"tools": ["shop/refund"]})))
    wait_until(lambda: model.asked)
    ok(goal.act("cancel"))
    model.released.set()

    wait_until(lambda: goal.event_types()[-1] == "step.failed")
    assert (tools.called, goal.get()["goal"]["total_tokens"]) == ([], 120)


def test_a_cancel_after_a_models_call_was_answered_asks_nobody_whether_it_happened(api, model, tools):
    connect_model(api, model)
    connect_tools(api, tools)
    refund = calls(("refund", {"order": 7}))
    model.script = [refund, lambda asked: model.stall(asked) and refund]
    goal = api.start(one_run(ask({"tools": ["shop/refund"]})))
    wait_until(lambda: len(model.asked) == 2)
    ok(goal.act("cancel"))
    model.released.set()

    wait_until(lambda: goal.event_types()[-1] == "step.cancelled")
    assert (len(tools.called), [one for one in goal.projection()["actions"] if one["kind"] == "effect"]) == (1, [])


def test_a_kill_leaves_a_post_uncertain_and_a_get_goes_on(server, api, service):
    service.script = [service.stall] * 2
    post, get = (api.start(one_run(call(service.url, method))) for method in ("POST", "GET"))
    wait_until(lambda: len(service.asked) == 2)

    server.restart()

    get.await_status("completed")
    wait_until(lambda: run_of(post)["status"] == "blocked")
    assert trouble(post) == ("uncertain", "The worker was lost: its lease ran out.")
    assert sorted(asked.method for asked in service.asked) == ["GET", "GET", "POST"]


def test_a_report_outwaits_a_database_outage(server, api, service, postgres):
    service.script = [service.stall]
    goal = api.start(one_run(call(service.url)))
    wait_until(lambda: service.asked)
    postgres.stop()
    try:
        service.released.set()
        wait_until(lambda: "A worker is waiting for the database" in server.log(), timeout_s=60)
    finally:
        postgres.start()

    wait_until(lambda: api.client.get(goal.path).json().get("status") == "completed", timeout_s=60)
    assert (output(goal)["body"], len(service.asked)) == ({"late": True}, 1)
    server.manage("verify")
