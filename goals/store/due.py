"""Keeps the due rows: a goal's equal to its agenda, and all of them ready for workers and for claims."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db import transaction

from goals.kernel.agenda import Due
from goals.kernel.backoff import backoff_ms
from goals.models import NO_GOAL
from goals.store import logs, sql
from goals.store.rows import Columns, GoalKeys

# Workers look once a second, and a little further ahead than that, so that they know of a timer before its time.
LOOKAHEAD_MS = 1_200
FIRST_BACKOFF_MS = 4_000
LONGEST_BACKOFF_MS = 600_000

# Other programs claim a task, and a retry's row only says that it waits: its goal's timer ends the wait.
_NOT_FOR_WORKERS = ("task", "retry")
_SHARED_BY_QUEUE = ("timer", "effect", "retry")

# The oldest tasks of a queue that can be claimed, each with its goal.
ON_OFFER = """(
    SELECT goal_id AS goal_pk, number, at_ms AS offered_at_ms FROM goals_due
    WHERE workspace_id = %s AND queue = %s AND NOT (queue = '') AND ready = %s AND kind = 'task' AND sweep_at_ms IS NULL
    ORDER BY at_ms LIMIT %s
) offer JOIN goals_goal ON id = goal_pk"""
_REPLACING = """
    ON CONFLICT (goal_id, kind, number) DO UPDATE
    SET at_ms = excluded.at_ms, ready = excluded.ready, sweep_at_ms = excluded.sweep_at_ms, failures = 0,
        queue = excluded.queue, lane = excluded.lane
"""


class Found(NamedTuple):
    """A due row as a worker finds it."""

    goal_pk: int
    number: int
    workspace_pk: int
    goal_id: str  # empty for a routine
    at_ms: int
    is_held: bool  # whether its workspace is
    queue: str


def lane_of(kind: str, workspace_pk: int, queue: str = "") -> str:
    """Names the line in which a row waits. Workers take from each lane in turn."""
    return f"{kind} {workspace_pk} {queue if kind in _SHARED_BY_QUEUE else ''}"


def reconcile(writes: sql.Writes, keys: GoalKeys, before: list[Due], after: list[Due], now_ms: int) -> set[str]:
    """Writes the change in a goal's agenda, and returns the kinds that are due sooner than workers would look."""
    kept = {(due.kind, due.number) for due in after}
    for gone in before:
        if (gone.kind, gone.number) not in kept:
            writes.delete("goals_due", {"goal_id": keys.goal_pk, "kind": gone.kind, "number": gone.number})
    unchanged = set(before)
    changed = [due for due in after if due not in unchanged]
    rows = [
        _columns(keys.goal_pk, due.kind, due.number, keys.workspace_pk, due.at_ms, due.queue)
        | {"ready": due.ready, "lease": due.lease}
        for due in changed
    ]
    writes.insert("goals_due", rows, _REPLACING)
    return {due.kind for due in changed if due.kind not in _NOT_FOR_WORKERS and due.at_ms <= now_ms + LOOKAHEAD_MS}


def schedule(kind: str, number: int, workspace_pk: int, at_ms: int) -> None:
    """Makes or moves a routine's row. A worker that holds it keeps its lease, so that two runs do not overlap."""
    sql.insert("goals_due", [_columns(NO_GOAL, kind, number, workspace_pk, at_ms) | {"ready": True}], _REPLACING)


def _columns(goal_pk: int, kind: str, number: int, workspace_pk: int, at_ms: int, queue: str = "") -> Columns:
    return {
        "goal_id": goal_pk,
        "kind": kind,
        "number": number,
        "workspace_id": workspace_pk,
        "failures": 0,
        "at_ms": at_ms,
        "queue": queue,
        "lane": lane_of(kind, workspace_pk, queue),
        "sweep_at_ms": None if kind in _NOT_FOR_WORKERS else at_ms,
    }


def find(goal_pk: int, kind: str, number: int) -> Found | None:
    """Returns a row if it is still there, and names its goal in what is logged from here on."""
    statement = """
        SELECT due.workspace_id, COALESCE(goal.goal_id, ''), due.at_ms, workspace.held_since_ms, due.queue
        FROM goals_due due LEFT JOIN goals_goal goal ON goal.id = due.goal_id
        LEFT JOIN tenancy_workspace workspace ON workspace.id = due.workspace_id
        WHERE due.goal_id = %s AND due.kind = %s AND due.number = %s
    """
    for workspace_pk, goal_id, at_ms, held_since_ms, queue in sql.run(statement, [goal_pk, kind, number]):
        logs.current_goal.set(goal_id)
        return Found(goal_pk, number, workspace_pk, goal_id, at_ms, held_since_ms is not None, queue)
    return None


@transaction.atomic
def put_off(goal_pk: int, kind: str, number: int, fault: str, now_ms: int) -> None:
    """Backs off a row whose work has thrown, and shows its goal as needing attention."""
    statement = "UPDATE goals_goal SET fault = %s, attention_since_ms = COALESCE(attention_since_ms, %s) WHERE id = %s"
    sql.run(statement, [fault, now_ms, goal_pk])
    row = "goal_id = %s AND kind = %s AND number = %s"
    for (failures,) in sql.run(f"SELECT failures FROM goals_due WHERE {row}", [goal_pk, kind, number]):
        again_at_ms = now_ms + backoff_ms(FIRST_BACKOFF_MS, failures + 1, LONGEST_BACKOFF_MS)
        statement = f"UPDATE goals_due SET failures = failures + 1, sweep_at_ms = %s WHERE {row}"
        sql.run(statement, [again_at_ms, goal_pk, kind, number])


@transaction.atomic
def extend_leases(leases: Sequence[tuple[int, str]], until_ms: int) -> None:
    """Puts off the rows that still have these goals and leases. One that is locked is left for the next heartbeat."""
    among, goal_pks = sql.among([goal_pk for goal_pk, _ in leases])
    _, marks = sql.among([mark for _, mark in leases])
    statement = f"""
        UPDATE goals_due SET leased_until_ms = %s, sweep_at_ms = %s WHERE (goal_id, kind, number) IN (
            SELECT goal_id, kind, number FROM goals_due
            WHERE goal_id IN {among} AND lease IN {among}
            {sql.locking("SKIP LOCKED")}
        )
    """
    sql.run(statement, [until_ms, until_ms, *goal_pks, *marks])


def offer_again(goal_pk: int, number: int) -> None:
    """Lets a task that was put off be claimed. It keeps its count of failures, so the next wait is longer."""
    statement = "UPDATE goals_due SET sweep_at_ms = NULL WHERE goal_id = %s AND kind = 'task' AND number = %s"
    sql.run(statement, [goal_pk, number])


def has_offer(workspace_pk: int, queue: str) -> bool:
    """Says, without taking a lock, whether a queue has a task that can be claimed."""
    return bool(sql.run(f"SELECT 1 FROM {ON_OFFER}", [workspace_pk, queue, True, 1]))
