"""Commands that share a transaction come to what they would alone."""

from unittest import mock

import pytest
import time_machine
from django.db import DatabaseError, OperationalError
from psycopg.errors import DeadlockDetected

from goals import engine, tasks
from goals.batching import batches, shared_commits
from goals.kernel.commands import Receive
from goals.models import Due, Goal
from goals.store import lanes, reading
from orchestrations.clock import now_ms
from orchestrations.tenancy import access
from tests.effects.helpers import output
from tests.support.definitions import MINUTE, compute, desk, one_run, step, task, timeout, timer
from tests.support.driving import GoalAt
from tests.support.webhooks import Hook

pytestmark = pytest.mark.usefixtures("each_database")

AWKWARD = {"text": 'it\'s "%s" \\u0000 \\ é 😀', "whole": 2, "real": 2.0, "large": 2**62}


def claimed(api, count):
    return api.do("/tasks/batch", claim={"queue": "words", "count": count})["tasks"]


def completion(held, value=None):
    return {"task_id": held["task_id"], "lease": held["lease"], "output": value}


@pytest.fixture
def goals(api):
    name = api.publish(one_run(task("call", "words")))
    return [api.start(name) for _ in range(3)]


def throwing_for(goal):
    judge = engine.judge

    def judging(stored, *more):
        if stored.state.goal_id == goal.id:
            raise KeyError("A bug")
        return judge(stored, *more)

    return mock.patch.object(engine, "judge", judging)


def test_tasks_are_claimed_oldest_first_and_completed_in_one_write(api, goals):
    held = claimed(api, 2)
    with mock.patch.object(engine, "write", wraps=engine.write) as write:
        answer = api.do("/tasks/batch", completed=[completion(one, AWKWARD) for one in held])

    assert [one["goal_id"] for one in held + claimed(api, 5)] == [goal.id for goal in goals]
    assert ([result["outcome"] for result in answer["results"]], write.call_count) == (["completed"] * 2, 1)
    assert repr(sorted(output(goals[1]).items())) == repr(sorted(AWKWARD.items()))


def test_items_of_one_goal_share_a_batch_and_a_repeat_changes_nothing(api):
    goal = api.start(one_run(task("call", "words", for_each="{{ [1, 2, 3] }}")))
    completed = [completion(one, number) for number, one in enumerate(claimed(api, 3))]

    first = api.do("/tasks/batch", completed=[*completed, completed[0]])["results"]
    events = goal.event_types()
    again = api.do("/tasks/batch", completed=completed)["results"]

    assert [result["outcome"] for result in first + again] == ["completed"] * 7
    assert (output(goal), goal.event_types()) == ([0, 1, 2], events)


def test_a_refused_completion_stops_no_other(api, goals):
    good, stale, large = claimed(api, 3)
    completed = [
        completion(stale | {"lease": "another"}),
        completion(large, "x" * 300_000),
        completion(good | {"task_id": "unknown"}),
        completion(good),
    ]

    results = api.do("/tasks/batch", completed=completed)["results"]

    assert [result.get("status") for result in results] == [409, 400, 404, None]
    assert [goal.status() == "completed" for goal in goals] == [True, False, False]


def test_another_workspace_completes_nothing(api, api_as, goals):
    completed = [completion(one) for one in claimed(api, 3)]

    results = api_as(workspace="other").do("/tasks/batch", completed=completed)["results"]

    assert [result["status"] for result in results] == [404] * 3


def test_a_goal_that_throws_fails_only_its_own_completion(api, goals):
    completed = [completion(one) for one in claimed(api, 3)]
    with throwing_for(goals[1]):
        results = api.do("/tasks/batch", completed=completed)["results"]

    assert [result.get("status") for result in results] == [None, 500, None]
    assert [goal.status() == "completed" for goal in goals] == [True, False, True]


def test_a_goal_that_throws_keeps_no_other_task_from_being_claimed(api, goals):
    with throwing_for(goals[0]):
        assert [one["goal_id"] for one in claimed(api, 3)] == [goal.id for goal in goals[1:]]

    assert Due.objects.get(goal__goal_id=goals[0].id, kind="task").failures == 1


@pytest.mark.parametrize("trouble", [OperationalError("The lock timed out"), [[]]], ids=["outage", "all locked"])
def test_claimed_tasks_reach_their_worker_whatever_meets_the_one_that_was_left(api, goals, trouble):
    lock_offers, later = reading.lock_offers, mock.Mock(side_effect=trouble)

    def locking(workspace_pk, queue, count, *, wait):
        assert not wait
        return lock_offers(workspace_pk, queue, count, wait=wait) if count > 1 else later()

    with throwing_for(goals[0]), mock.patch.object(reading, "lock_offers", locking):
        assert [one["goal_id"] for one in claimed(api, 3)] == [goal.id for goal in goals[1:]]


def test_a_claim_of_several_that_deadlocks_takes_one_alone(api, goals):
    deadlock = OperationalError()
    deadlock.__cause__ = DeadlockDetected()

    with mock.patch.object(batches, "apply_all", side_effect=deadlock):
        assert [one["goal_id"] for one in claimed(api, 3)] == [goals[0].id]


def test_a_batch_that_cannot_be_written_is_done_one_by_one(api, goals):
    completed, write = [completion(one) for one in claimed(api, 3)], engine.write

    def writing(decided):
        done = write(decided)
        if len(decided) > 1:
            raise DatabaseError
        return done

    with mock.patch.object(engine, "write", writing):
        api.do("/tasks/batch", completed=completed)

    assert [goal.status() for goal in goals] == ["completed"] * 3


@pytest.mark.parametrize("longest_s", [60, 0])
def test_deadlines_fire_together_and_leave_a_goal_that_throws(api, pass_time, monkeypatch, longest_s):
    monkeypatch.setattr(batches, "_is_time_up", lambda _: not longest_s)
    name = api.publish(one_run(step("sleep", wait=timer(MINUTE)), compute("then", "1", after=["sleep"])))
    goals = [api.start(name) for _ in range(4)]
    with mock.patch.object(engine, "now_ms", return_value=now_ms() + MINUTE), throwing_for(goals[0]):
        (rows,) = lanes.heads({"timer": 10}, now_ms() + MINUTE)[0].values()
        left = tasks.wake.together(sorted(rows, key=lambda row: row.goal_pk))

    waiting = Goal.objects.filter(status="waiting").values_list("pk", flat=True)
    assert {row.goal_pk for row in left} == set(waiting)
    assert [goal.status() for goal in goals[:3]] == ["waiting", "completed", "completed"]


def test_starts_share_a_write_and_leave_repeated_keys(api):
    name = api.publish(one_run(compute("echo", "{{ input }}")))
    caller = access.caller_for_token(api.client.headers["Authorization"].split()[1])
    engine.start(caller, name, "Go", "earlier")
    openings = [engine.Opening("Go", key, AWKWARD) for key in ("b", "earlier", "a", "b")]

    done = batches.start_goals(caller.actor, caller.workspace.pk, name, openings)

    assert [one and one.created for one in done] == [True, None, True, None]
    assert shared_commits.start(caller, name, openings[3]).view.state.goal_id == done[0].view.state.goal_id
    assert output(GoalAt(api, done[2].view.state.goal_id), "echo") == AWKWARD


def test_events_share_a_write_and_leave_new_cases_and_second_events(api):
    name = api.publish(desk(task("think")))
    caller = access.caller_for_token(api.client.headers["Authorization"].split()[1])
    one, other = api.case(name, "1"), api.case(name, "2")
    one.say("Hello", event_id="first")
    other.say("Hello")
    orders = [(key, Receive(f"event-{place}", text=f"Again {place}")) for place, key in enumerate("1231")]

    done = batches.execute_on_free_cases(caller.actor, caller.workspace.pk, name, orders)

    assert [result is not None for result in done] == [True, True, False, False]
    assert [case.messages()[-1]["text"] for case in (one, other)] == ["Again 0", "Again 1"]


def test_a_webhook_delivery_that_came_in_time_wakes_one_goal_of_a_batch(api):
    hook = Hook(api)
    name = api.publish(one_run(step("paid", wait=hook.wait(timeout=timeout(MINUTE)))))
    hook.send({}, "7")
    goals = [api.start(name, metadata={"id": 7}) for _ in range(2)]

    with time_machine.travel(now_ms() / 1000 + 120):
        (rows,) = lanes.heads({"timer": 10}, now_ms())[0].values()
        assert tasks.wake.together(rows) == []

    assert [goal.status() for goal in goals].count("completed") == 1
