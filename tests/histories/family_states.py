"""Steps that fan out or start children, at each stage, and a goal that a schedule started."""

from goals import tasks
from goals.models import NO_GOAL, Due
from tests.histories import checking
from tests.support import definitions as d
from tests.support.definitions import SECOND
from tests.support.driving import GoalAt, ok


def fill(api, pass_time):
    """Lets a second pass."""
    quick = api.publish(d.one_run(d.compute("echo", "{{ input }}")), "quick-child")
    slow = api.publish(d.one_run(d.task("job", "children")), "slow-child")
    api.do("/schedules", name="started by a schedule", orchestration_id=quick, every_ms=SECOND)
    pass_time(SECOND)
    tasks.meet_schedule(NO_GOAL, Due.objects.get(kind="schedule").number)
    _items(api)
    _children(api, quick, slow)


def _start(api, objective, *steps, **fields):
    return api.start(api.publish(d.one_run(*steps, **fields), objective.replace(" ", "-")), objective)


def _items(api):
    each = {"for_each": "{{ [1, 2.0, 'drei', 4] }}", "max_parallel": 2}
    _start(api, "through its items", d.compute("echo", "{{ item }}", **each))
    goal = _start(api, "amid its items", d.task("pack", "items", on_failure="continue", **each))
    goal.finish_task({"packed": True})
    task = api.do("/tasks/claim", queue="items")["task"]
    api.do(f"/tasks/{task['task_id']}/fail", lease=task["lease"], error="No box", retryable=False)


def _children(api, quick, slow):
    def parent(objective, child, **action):
        call = {"kind": "goal", "orchestration_id": child, "objective": f"child of one {objective}", **action}
        return _start(api, objective, d.step("call", action=call), goal_policy={"max_total_tokens": 1_000})

    parent("whose child completed", quick, input={"n": 2.0})
    parent("that waits for its child", slow)
    parent("that detached its child", slow, detach=True)
    cancelled, stopping = parent("that was cancelled", slow), parent("that is stopping its child", slow)
    parent("that has not heard from its child", slow)
    checking.pass_word()
    ok(cancelled.act("cancel"))
    checking.pass_word()
    ok(stopping.act("cancel"))
    children = {goal["objective"]: goal["goal_id"] for goal in api.get("/goals", orchestration_id=slow)["goals"]}
    GoalAt(api, children["child of one that has not heard from its child"]).finish_task({})
    parent("whose child has not started", quick)
