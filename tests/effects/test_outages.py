"""Services that are down or limited. Each turn of `work` stands for one look of the workers, on a stopped clock."""

import time
from types import SimpleNamespace

import pytest

from console.pages.attention.views import SOURCES
from console.pages.connections.attention import SOURCE
from goals import tasks
from goals.kernel.rules.jobs import OUTAGE_MS
from goals.models import Due, Gate
from goals.queries import outages
from goals.workers import effects, gates
from orchestrations.clock import now_ms
from orchestrations.tenancy.models import Workspace
from tests.effects.helpers import ask, call, connect_model, connect_tools, output, trouble
from tests.support.definitions import MINUTE, SECOND, desk, one_run, reply
from tests.support.driving import ok, refusal
from tests.support.outside import Answer, calls, says

pytestmark = pytest.mark.usefixtures("each_database")


@pytest.fixture
def work(pass_time, settings):
    settings.ALLOWED_PRIVATE_HOSTS = ["127.0.0.1"]

    def run(for_ms=0, every_ms=SECOND):
        for turn in range(for_ms // every_ms + 1):
            pass_time(every_ms if turn else 0)
            for row in Due.objects.filter(kind="effect").order_by("at_ms", "goal"):
                tasks.run_job(row.goal_pk, row.number)

    return run


def start(api, count, step):
    name = api.publish(one_run(step))
    return [api.start(name) for _ in range(count)]


def waiting():
    return {outage.gate.service: outage.waiting for outage in outages.in_workspace(Workspace.objects.get())}


def test_one_call_probes_a_failing_model_and_the_rest_are_let_in_gradually(api, model, work):
    connect_model(api, model)
    model.otherwise = Answer(429)
    goals = start(api, 12, ask(retry_policy=None))
    work()
    assert (len(model.asked), waiting()) == (gates.FAILURES_TO_CLOSE, {"local": 12})

    work(MINUTE, 5 * SECOND)
    probes, model.otherwise = len(model.asked), says("Hello.")
    assert probes <= 12
    assert {goal.status() for goal in goals} == {"active"}
    while len(model.asked) == probes:
        work(SECOND)
    assert (len(model.asked) - probes <= 2, waiting()) == (True, {})

    work(25 * SECOND)
    assert {goal.status() for goal in goals} == {"completed"}
    assert len(model.asked) == probes + 12


def test_a_step_fails_after_an_hour_of_it_and_a_retry_has_another_hour(api, service, work):
    service.otherwise = Answer(503)
    tried, _, _, never_tried = start(api, 4, call(service.url, retry_policy=None))
    work(OUTAGE_MS - 10 * MINUTE, 25 * MINUTE)
    assert waiting() == {f"://127.0.0.1:{service.port}": 4}

    work(90 * MINUTE, 30 * MINUTE)
    assert (trouble(tried)[0], trouble(never_tried)[0], waiting()) == ("failed", "failed", {})
    ok(tried.act("retry"))
    work(50 * MINUTE, 10 * MINUTE)
    assert tried.status() == "active"


def test_an_outage_uses_up_none_of_the_default_attempts(api, service, work):
    service.script = [Answer(503)] * 5 + [Answer(500)] * 2
    (goal,) = start(api, 1, call(service.url, "GET", retry_policy=None))
    work(5 * MINUTE, 20 * SECOND)
    assert (goal.status(), len(service.asked)) == ("completed", 8)


@pytest.mark.parametrize(
    ("answer", "policy", "attempts"),
    [
        (Answer(429), {"max_attempts": 4}, 4),
        (Answer(500), None, 3),
        (Answer(429, {"error": {"code": "insufficient_quota"}}), None, 1),
    ],
)
def test_a_stated_policy_and_other_failures_keep_their_count(api, model, work, answer, policy, attempts):
    connect_model(api, model)
    model.otherwise = answer
    (goal,) = start(api, 1, ask(retry_policy=policy))
    work(2 * MINUTE, 20 * SECOND)
    assert (trouble(goal)[0], len(model.asked)) == ("failed", attempts)


def test_a_payment_that_waited_is_not_made_over_a_withdrawal(api, service, work):
    service.otherwise = Answer(503)
    start(api, 3, call(service.url, "GET", retry_policy=None))
    work()
    pays = call(service.url, retry_policy=None, when="case.batch.size() == 1")
    case = api.case(api.publish(desk(pays, reply("Noted"), quiet_window_ms=0)))
    case.say("Refund me")
    work()
    assert sum(waiting().values()) == 4

    case.say("No, cancel that")
    service.otherwise = Answer()
    work(30 * SECOND, 2 * SECOND)
    assert {asked.method for asked in service.asked} == {"GET"}


def test_a_tool_server_that_is_down_is_not_taken_for_the_model(api, model, tools, work):
    connect_model(api, model)
    connect_tools(api, tools)
    tools.otherwise = Answer(503)
    start(api, 4, ask({"tools": ["refund"]}, retry_policy=None))
    work()
    assert waiting() == {"shop": 4}


def test_a_bulk_retry_is_let_in_gradually(api, service, work):
    service.otherwise = Answer(401)
    goals = start(api, 8, call(service.url))
    work()
    service.otherwise = Answer()
    for goal in goals:
        ok(goal.act("retry"))

    work()
    assert len(service.asked) == 8 + 1
    work(8 * SECOND)
    assert {goal.status() for goal in goals} == {"completed"}


def test_a_retry_does_not_slow_the_services_other_steps(api, service, work):
    service.script = [Answer(401)]
    (goal,) = start(api, 1, call(service.url))
    work()
    ok(goal.act("retry"))
    start(api, 5, call(service.url))
    work()
    assert len(service.asked) == 7


def test_the_pages_say_what_waits_for_what(api, model, work, console_as):
    connect_model(api, model)
    model.otherwise = Answer(529)
    name = api.publish(desk(ask(retry_policy=None), quiet_window_ms=0))
    for _ in range(5):
        (case := api.case(name)).say("Help")
    work()
    client = console_as()

    listed = client.get("/attention").text
    assert (listed.count("“local” is not taking calls</"), "5 steps waiting" in listed) == (1, True)
    assert "is waiting for “local” to take calls again" in client.get(f"/cases/{case.record()['case_id']}").text
    client.post("/attention/retry", {"only": f"{SOURCES.index(SOURCE)} local"})
    work()
    assert len(model.asked) == gates.FAILURES_TO_CLOSE + 1


def test_calls_a_minute_are_spaced(api, service, work):
    api.do("/connections", name="billing", kind="http", url=service.url, max_calls_per_minute=4)
    start(api, 6, call("/refunds", action={"connection": "billing"}))
    work(MINUTE - 3 * SECOND, 3 * SECOND)
    assert len(service.asked) == 4

    ok(api.client.patch("/connections/billing", json={"max_calls_per_minute": None}))
    work()
    assert len(service.asked) == 6


def test_each_turn_of_a_model_counts_as_a_call(api, model, tools, work, monkeypatch):
    monkeypatch.setattr(effects, "time", SimpleNamespace(sleep=(slept := []).append, monotonic=time.monotonic))
    connect_model(api, model, max_calls_per_minute=2)
    connect_tools(api, tools)
    model.script = [calls(("refund", {"order": 7}))]
    (goal,) = start(api, 1, ask({"tools": ["shop/refund"]}))
    work()
    assert (output(goal), round(max(slept))) == ({"text": "Hello."}, 30)
    assert Gate.objects.get().next_at_ms == now_ms() + MINUTE


def test_calls_at_once_count_what_any_worker_holds(api, service, work, monkeypatch):
    api.do("/connections", name="billing", kind="http", url=service.url, max_calls_at_once=2)
    start(api, 3, call("/refunds", action={"connection": "billing"}))
    perform, running = effects._perform, []

    def with_another_worker(*given):
        running.append(Due.objects.filter(kind="lease").count())
        work()
        return perform(*given)

    monkeypatch.setattr(effects, "_perform", with_another_worker)
    work()
    assert (max(running), len(service.asked)) == (2, 3)


def test_limits_are_set_shown_and_taken_back(api):
    api.do("/connections", name="billing", kind="http", url="https://example.com", max_calls_at_once=2)
    changed = ok(api.client.patch("/connections/billing", json={"max_calls_at_once": None, "max_calls_per_minute": 9}))
    assert (changed["connection"]["max_calls_at_once"], changed["connection"]["max_calls_per_minute"]) == (None, 9)
    assert refusal(api.client.patch("/connections/billing", json={"max_calls_at_once": 0}))[0] in (400, 422)
