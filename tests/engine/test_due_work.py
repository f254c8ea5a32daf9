from contextlib import contextmanager
from unittest import mock

import pytest
from django.db import connection

from goals import engine, tasks
from goals.live import wakes
from goals.models import Due, Goal, Record
from goals.store import due, lanes, reading, sql, verify
from goals.workers import claims, dispatch
from orchestrations.clock import now_ms
from orchestrations.tenancy import access
from tests.support.definitions import DAY, MINUTE, SECOND, desk, one_run, signal, step, task, timer, two_nodes
from tests.support.driving import Api, ok

pytestmark = pytest.mark.usefixtures("each_database")


def plan_of(statement, parameters):
    """Gives the query's plan. PostgreSQL would rightly read tables as small as these whole, so it is told not to."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off")
        cursor.execute(f"EXPLAIN {'QUERY PLAN' if connection.vendor == 'sqlite' else ''} {statement}", parameters)
        return str(cursor.fetchall())


@pytest.fixture
def one_query(django_assert_num_queries):
    """Insists on one query in all, and yields a list that gets it. On PostgreSQL plain SQL passes Django's count by."""

    @contextmanager
    def watch():
        statement = []
        with (
            mock.patch.object(sql, "run", wraps=sql.run) as run,
            django_assert_num_queries(1 if connection.vendor == "sqlite" else 0),
        ):
            yield statement
        run.assert_called_once()
        statement += run.call_args.args

    return watch


def sleeper(delay_ms):
    return one_run(step("sleep", wait=timer(delay_ms)))


@pytest.fixture
def sent():
    calls = []
    with wakes.subscribed(map(dispatch.topic_of, tasks.KINDS), lambda: calls.append("look")):
        yield calls


def test_parked_goals_send_nothing_and_cost_a_look_one_indexed_query(
    api, sent, one_query, django_capture_on_commit_callbacks
):
    name = api.publish(one_run(step("sleep", wait=timer(DAY)), step("hear", wait=signal()), task("work")))
    with django_capture_on_commit_callbacks(execute=True):
        for _ in range(20):
            api.start(name)

    with one_query() as statement:
        lanes.heads(dict.fromkeys(tasks.KINDS, 1), now_ms())

    assert sent == []
    assert "due_for_the_sweep" in plan_of(*statement)


def test_a_claim_walks_its_queues_index(api):
    api.start(one_run(task("work")))
    with mock.patch.object(sql, "run", wraps=sql.run) as run:
        reading.lock_offers(1, "default", 1, wait=False)

    plan = plan_of(*run.call_args_list[0].args)
    assert "due_in_a_queue" in plan
    assert plan.count("TEMP B-TREE") <= 1  # which sorts the few that the index gave


def test_a_backlog_hides_no_other_lane_and_is_read_through_indexes(api, pass_time, monkeypatch):
    monkeypatch.setattr(lanes, "ROWS_AT_A_GLANCE", 5)
    name = api.publish(sleeper(SECOND))
    for _ in range(8):
        api.start(name)
    clock = {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": MINUTE}
    api.case(api.publish(desk(clocks=[clock]))).say("Help")

    found, has_more = lanes.heads({"timer": 3}, now_ms() + MINUTE)

    assert ({rows[0].queue: len(rows) for rows in found.values()}, has_more) == ({"": 3, "clocks": 1}, True)
    for plan in (plan_of(lanes.DUE_LANES, [0]), plan_of(lanes.HEAD_OF_A_LANE, ["", 0, 3])):
        assert "due_in_a_lane" in plan
        assert "TEMP B-TREE" not in plan


def test_a_repeated_or_early_message_changes_nothing(api, pass_time):
    goal = api.start(sleeper(DAY))
    goal_pk = Goal.objects.get().pk
    tasks.wake(goal_pk, 0)
    assert goal.status() == "waiting"

    pass_time(DAY)
    tasks.wake(goal_pk, 0)

    assert goal.event_types().count("wait.timer_woken") == 1


def test_a_goal_that_throws_is_put_off_and_shown_and_stops_no_other(api, pass_time, monkeypatch):
    name = api.publish(sleeper(SECOND))
    broken, sound = api.start(name), api.start(name)
    real = engine.decide
    monkeypatch.setattr(
        engine, "decide", lambda state, *rest: 1 / 0 if state.goal_id == broken.id else real(state, *rest)
    )

    pass_time(SECOND)

    row = Goal.objects.get(goal_id=broken.id)
    assert (sound.status(), row.fault[:17], row.attention_since_ms) == ("completed", "ZeroDivisionError", now_ms())
    assert Due.objects.get().sweep_at_ms >= now_ms() + due.FIRST_BACKOFF_MS
    monkeypatch.undo()
    tasks.wake(row.pk, 0)
    assert (broken.status(), Goal.objects.get(pk=row.pk).fault) == ("completed", "")


@pytest.mark.parametrize("after_completing", [False, True])
def test_a_goal_that_throws_on_a_claim_does_not_block_its_queue(api, pass_time, sent, monkeypatch, after_completing):
    name = api.publish(one_run(task("work")))
    first, broken, sound = [pass_time(1) or api.start(name) for _ in range(3)]
    held = api.do("/tasks/claim")["task"]
    with monkeypatch.context() as patch:
        real = engine.decide
        patch.setattr(
            engine, "decide", lambda state, *rest: 1 / 0 if state.goal_id == broken.id else real(state, *rest)
        )
        completing = {"path": f"/tasks/{held['task_id']}/complete", "lease": held["lease"], "claim": {}}
        claimed = api.do(**completing) if after_completing else api.do("/tasks/claim")

    row = Goal.objects.get(goal_id=broken.id)
    assert (held["goal_id"], claimed["task"]["goal_id"], row.fault[:17]) == (first.id, sound.id, "ZeroDivisionError")
    assert api.do("/tasks/claim")["task"] is None
    pass_time(due.FIRST_BACKOFF_MS)
    ((call,),) = lanes.heads({"task": 1}, now_ms())[0].values()
    tasks.offer_again(call.goal_pk, call.number)
    assert (api.do("/tasks/claim")["task"]["goal_id"], Goal.objects.get(pk=row.pk).fault) == (broken.id, "")


@pytest.mark.parametrize(
    ("damage", "finding"),
    [
        (lambda: Goal.objects.update(status="failed"), "`status`"),
        (lambda: sql.run("UPDATE goals_goal SET state = replace(state, 'Get it done', 'Other')"), "stored state"),
        (lambda: Due.objects.all().delete(), "due rows"),
        (lambda: Record.objects.filter(kind="run").delete(), "finished runs"),
        (lambda: sql.run("DELETE FROM goals_event WHERE cursor = 2"), "cannot follow"),
    ],
)
def test_verify_finds_what_differs_from_the_log(api, damage, finding):
    goal = api.start(two_nodes(goal_policy={"deadline_at_ms": 10**13}))
    ok(goal.transition("on"))

    damage()

    assert finding in " ".join(verify.differences(Goal.objects.get().workspace_id, goal.id))
    Goal.objects.all().delete()


def test_timers_leases_and_streams_outlive_a_kill(make_server, each_database):
    server = make_server(each_database).start()
    api = Api(server.api())
    goal = api.start(one_run(step("sleep", wait=timer(1500)), task("work", after=["sleep"])))
    seen = goal.projection()["cursor"]

    server.restart()

    claimed = api.do("/tasks/claim", wait_ms=30_000)["task"]
    api.do(f"/tasks/{claimed['task_id']}/complete", lease=claimed["lease"])
    with api.client.stream("GET", f"{goal.path}/events/stream", headers={"Last-Event-ID": str(seen)}) as stream:
        cursors = []
        for line in stream.iter_lines():
            cursors += [int(line[3:])] if line.startswith("id:") else []
            if line == "event: stateful_runtime.goal.terminal":
                break
    assert cursors == list(range(seen + 1, goal.projection()["cursor"] + 1))
    assert "agree with their logs" in server.manage("verify")
    assert server.logged_errors() == []


def test_a_task_whose_row_disagrees_with_its_goal_is_put_off_and_not_looped_on(api):
    api.start(one_run(task("work")))
    api.do("/tasks/claim")
    Due.objects.filter(kind="task").update(ready=True)

    assert api.do("/tasks/claim")["task"] is None
    assert Goal.objects.get().fault.startswith("TaskConflict")
    Goal.objects.all().delete()


def test_a_claim_on_an_empty_queue_is_one_read(api, one_query):
    caller = access.caller_for(access.find_member("acme", "admin"))
    with one_query():
        assert claims.claim_tasks(caller, "default", SECOND) == []
