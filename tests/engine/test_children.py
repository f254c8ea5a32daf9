"""Steps that start another goal."""

import pytest

from goals import tasks
from goals.changes.rehearsal import Scenario, rehearse
from goals.kernel.run_state import Run
from goals.models import Due, Goal
from tests.effects.helpers import output, trouble
from tests.support.definitions import compute, desk, end, graph, link, one_run, plan_of, step, task, timer, work
from tests.support.driving import GoalAt, ok


def carry_word():
    """Does each due row twice, as two workers might."""
    while due := Due.objects.filter(kind__in=["child", "parent"]).order_by("at_ms").first():
        assert due.failures == 0
        found = tasks.due.find(due.goal_pk, due.kind, due.number)
        for _ in range(2):
            tasks.KINDS[due.kind].work(found)


def doubler(api, doing=None, **fields):
    edge = link("work", "ok", "done", when="true", artifact={"twice": "{{ input.n * 2 }}"})
    return api.publish(graph([work("work", doing or compute("nothing", 0)), end()], [edge], **fields))


def child(name, n=1, detach=False, **fields):
    return step(
        "call", action={"kind": "goal", "orchestration_id": name, "input": {"n": n}, "detach": detach}, **fields
    )


def children(api, name):
    return [GoalAt(api, goal["goal_id"]) for goal in api.get("/goals", orchestration_id=name)["goals"]]


def test_each_child_starts_once_and_gives_its_value(api):
    name = doubler(api)
    goal = api.start(one_run(child(name, "{{ item }}", for_each="{{ [1, 2, 3] }}")))
    carry_word()
    assert [one["value"]["twice"] for one in output(goal)] == [2, 4, 6]
    assert {one["goal_id"] for one in output(goal)} == {one.id for one in children(api, name)}


def test_a_child_that_does_not_complete_fails_the_step_and_a_retry_starts_another(api):
    name = doubler(api, task("slow"))
    goal = api.start(one_run(child(name)))
    carry_word()
    assert goal.status() == "waiting"
    ok(children(api, name)[0].act("cancel"))
    carry_word()
    assert trouble(goal)[1].startswith("Its child is cancelled.")

    ok(goal.act("retry"))
    carry_word()
    children(api, name)[0].finish_task()
    carry_word()
    assert (len(children(api, name)), goal.status()) == (2, "completed")


@pytest.mark.parametrize("has_started", [True, False])
@pytest.mark.parametrize("detach", [True, False])
def test_only_a_detached_child_outlives_a_cancel(api, has_started, detach):
    name = doubler(api, task("slow"))
    goal = api.start(one_run(child(name, detach=detach), task("then", after=["call"])))
    if has_started:
        carry_word()
    ok(goal.act("cancel"))
    carry_word()
    (started,) = children(api, name)
    assert (started.status() == "cancelled", len(started.tasks())) == (not detach, detach)


def test_a_child_spends_its_parent_s_budget(api):
    name = doubler(api, task("slow"))
    goal = api.start(one_run(child(name), goal_policy={"max_total_tokens": 100}))
    carry_word()
    (started,) = children(api, name)
    assert started.get()["goal"]["policy"]["max_total_tokens"] == 100
    started.finish_task(usage={"total_tokens": 70})
    carry_word()
    assert goal.get()["goal"]["total_tokens"] == 70


def test_children_side_by_side_share_the_budget_and_give_back_what_they_leave(api):
    name = doubler(api, task("slow"))
    many = child(name, for_each="{{ [1, 2, 3] }}", max_parallel=2)
    beside, later = child(name) | {"node_id": "beside"}, child(name, after=["call"]) | {"node_id": "later"}
    api.start(one_run(many, beside, later, goal_policy={"max_total_tokens": 120}))

    def shares():
        carry_word()
        records = [one.get()["goal"] for one in children(api, name)]
        return {one["goal_id"]: one["policy"]["max_total_tokens"] for one in records if one["status"] != "completed"}

    first = shares()
    assert len(first) == 3
    assert sum(first.values()) <= 120
    assert min(first.values()) >= 30
    for goal_id in first:
        GoalAt(api, goal_id).finish_task(usage={"total_tokens": 10})
    assert 30 <= sum(shares().values()) <= 90


def test_a_child_that_cannot_start_says_why(api):
    goal = api.start(one_run(child("absent")))
    carry_word()
    assert trouble(goal) == ("failed", "Its child could not start. There is no published orchestration `absent`.")


def test_a_goal_that_starts_itself_stops_at_the_limit(api):
    api.start(api.publish(one_run(child("again")), "again"))
    carry_word()
    assert len(children(api, "again")) == 17
    assert "16 goals deep" in trouble(children(api, "again")[0])[1]


def test_erasing_a_case_erases_its_children(api):
    case = api.case(desk(child(doubler(api)), quiet_window_ms=0))
    case.say("Hello")
    carry_word()
    assert Goal.objects.count() == 2
    ok(api.client.delete(f"/cases/{case.record()['case_id']}"))
    assert Goal.objects.count() == 0


def test_a_backtest_replays_children_that_are_asked_the_same(api):
    name = doubler(api)
    parent = api.publish(one_run(child(name, "{{ item }}", for_each="{{ [1, 2] }}"), task("then", after=["call"])))
    goal = api.start(parent)
    carry_word()
    goal.finish_task()
    assert [one["verdict"] for one in api.do(f"/orchestrations/{parent}/backtest")["results"]] == ["same"]


def test_a_rehearsal_gives_each_item_its_step_s_stand_in_or_its_own():
    plan = plan_of(one_run(child("other", "{{ item }}", for_each="{{ [1, 2] }}")))
    (workflow,) = plan.workflows
    box = rehearse(plan, Scenario(0, 1, outputs={f"{workflow}.call": 5, f"{workflow}.item:1:call": {"value": 6}}))
    view = box.view()
    assert [one["value"] for one in view.read(view.record(Run, 1).steps["call"].output)] == [5, 6]


def test_a_rehearsal_plays_the_children_on_its_own_clock(api):
    name = doubler(api, step("nap", wait=timer(5_000)))
    edge = link("work", "ok", "done", when="true", artifact="{{ steps.call }}")
    calling = child(name, "{{ item }}", for_each="{{ [1, 2, 3] }}", max_parallel=2)
    parent = api.publish(graph([work("work", calling), end()], [edge]))

    def rehearsed(until_ms):
        return api.do(f"/orchestrations/{parent}/rehearse", start_at_ms=0, until_ms=until_ms)["goal"]

    assert rehearsed(9_999)["status"] == "waiting"
    assert [one["value"]["twice"] for one in rehearsed(10_000)["final_artifact"]["value"]] == [2, 4, 6]
    assert not Goal.objects.exists()


def test_a_rehearsal_answers_a_child_s_steps_and_cancels_it_with_its_parent():
    inner = plan_of(one_run(task("slow")))
    outer = plan_of(one_run(child("other"), goal_policy={"deadline_at_ms": 50}))
    name = f"{next(iter(inner.workflows))}.slow"
    for delay_ms, ends in [(10, ["completed", "completed"]), (60, ["expired", "cancelled"])]:
        box = rehearse(
            outer, Scenario(0, 100, outputs={name: {}}, delays_ms={name: delay_ms}), plan_for=lambda _: inner
        )
        assert [one.state.status for one in (box, *box.children.values())] == ends
