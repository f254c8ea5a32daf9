"""Brings what is derived from a goal's state up to date with a new format: its index columns and its due rows."""

import logging

from django.db import transaction
from django.db.models import QuerySet

from goals import models
from goals.kernel import codec
from goals.kernel.agenda import Due, agenda
from goals.store import customers, due, labels, reading, rows, sql
from orchestrations.clock import now_ms
from orchestrations.spec.formats import FORMAT

GOALS_PER_TRANSACTION = 200

logger = logging.getLogger(__name__)


def refresh_once() -> None:
    """Refreshes every goal at the first start of a release with a new format. One that is cut short goes on."""
    if not models.RefreshedFormat.objects.filter(number=FORMAT).exists():
        refresh(models.Goal.objects.exclude(state__startswith=codec.CURRENT))
        models.RefreshedFormat.objects.create(number=FORMAT)


def refresh(goals: QuerySet[models.Goal]) -> None:
    """Writes each goal's state in today's format, and derives its index columns and due rows from it."""
    goals, last_pk = goals.order_by("pk"), 0
    while some := list(goals.filter(pk__gt=last_pk).values_list("pk", "workspace", "goal_id")[:GOALS_PER_TRANSACTION]):
        with transaction.atomic():
            for _, workspace_pk, goal_id in some:
                try:
                    with transaction.atomic():
                        _refresh(workspace_pk, goal_id)
                except ValueError:  # a damaged state must not keep all others from starting, and `verify` names it
                    logger.exception("A goal's state cannot be read", extra={"goal_id": goal_id})
        last_pk = some[-1][0]


def _refresh(workspace_pk: int, goal_id: str) -> None:
    if (goal := reading.lock_goal(workspace_pk, goal_id)) is None:
        return
    keys, state, writes = goal.keys, goal.state, sql.Writes()
    were_due = models.Due.objects.filter(goal=keys.goal_pk).values_list(*Due.__struct_fields__)
    due.reconcile(writes, keys, [Due(*row) for row in were_due], agenda(state), now_ms())
    columns = {"state": codec.encode(state), "is_counted": False, **rows.goal_columns(state)}
    if goal.fault:
        del columns["attention_since_ms"]
    writes.update("goals_goal", keys.goal_pk, columns)
    writes.add("UPDATE goals_record SET workspace_id = %s WHERE goal_id = %s", [workspace_pk, keys.goal_pk])
    if state.case and not state.case.superseded and keys.case_pk is not None:
        writes.update("goals_case", keys.case_pk, rows.case_columns(state, state.case))
        customers.fill_in(keys, state)
        labels.rebuild(writes, keys, state, state.case)
    writes.send()
