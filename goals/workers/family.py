"""Carries word between a parent and its child. Each half is a transaction of its own, and safe to repeat."""

from contextlib import suppress

from django.db import transaction

from goals import engine, models
from goals.kernel import children
from goals.kernel import commands as c
from goals.kernel.refusals import GoalNotFound
from goals.store import reading
from goals.store.due import Found
from orchestrations.errors import Refusal
from orchestrations.tenancy.actor import ENGINE, Actor, Role


def reach_child(row: Found) -> None:
    """Starts or cancels a child. One that is cancelled before it is there is made as ended, so none can start late."""
    parent = reading.goal(row.workspace_pk, row.goal_id)
    if parent is None or (found := children.waiting_for(parent.state, row.number)) is None:
        return
    _, _, step, child = found
    assert step.job is not None
    report: c.Command = c.ChildReached(row.number, child.stage)
    orchestration_id, start = children.start_of(parent.view(), step.job, child)
    try:
        with transaction.atomic():
            if not _is_still_wanted(row):
                return
            engine.start_child(Actor(parent.state.started_by, Role.ADMIN), row.workspace_pk, orchestration_id, start)
    except Refusal as refusal:
        report = children.could_not_start(row.number, refusal.detail)
    else:
        if child.stage == "stopping":
            engine.execute_as(ENGINE, row.workspace_pk, child.goal_id, c.Cancel(children.PARENT_CANCELLED))
    if child.stage in ("starting", "stopping"):
        engine.execute_as(ENGINE, row.workspace_pk, row.goal_id, report)


def _is_still_wanted(row: Found) -> bool:
    """Holds the due row, so that erasing the parent either comes first or finds the child."""
    rows = models.Due.objects.filter(goal=row.goal_pk, kind="child", number=row.number)
    return bool(rows.select_for_update().values_list("number"))


def tell_parent(row: Found) -> None:
    child = reading.goal(row.workspace_pk, row.goal_id)
    if child is None or (parent := child.state.parent) is None or child.state.ending is None:
        return
    with suppress(GoalNotFound):
        engine.execute_as(ENGINE, row.workspace_pk, parent.goal_id, children.report_of(child.view()))
    engine.execute_as(ENGINE, row.workspace_pk, row.goal_id, c.ParentTold())
