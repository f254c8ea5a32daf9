"""Reads what is due, a few rows from each lane, at a cost that does not grow with how many wait."""

import random
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from goals.store import sql

ROWS_AT_A_GLANCE = 200
LANES_PER_WORKSPACE = 16  # in one look. A later look draws others.

_ROWS = """
    SELECT goal_id, kind, number, workspace_id, lane, queue, at_ms, sweep_at_ms,
        (SELECT held_since_ms FROM tenancy_workspace WHERE id = workspace_id)
    FROM goals_due
"""
GLANCE = f"{_ROWS} WHERE sweep_at_ms <= %s ORDER BY sweep_at_ms LIMIT %s"
HEAD_OF_A_LANE = f"{_ROWS} WHERE lane = %s AND sweep_at_ms <= %s ORDER BY sweep_at_ms LIMIT %s"
# It skips through the index from one lane to the next, where DISTINCT would read every row.
DUE_LANES = """
    WITH RECURSIVE lanes (name) AS (
        SELECT (SELECT lane FROM goals_due WHERE sweep_at_ms IS NOT NULL ORDER BY lane LIMIT 1)
        UNION ALL
        SELECT (SELECT lane FROM goals_due WHERE sweep_at_ms IS NOT NULL AND lane > name ORDER BY lane LIMIT 1)
        FROM lanes WHERE name IS NOT NULL
    )
    SELECT name FROM lanes WHERE (
        SELECT sweep_at_ms FROM goals_due WHERE sweep_at_ms IS NOT NULL AND lane = name ORDER BY sweep_at_ms LIMIT 1
    ) <= %s
"""


class Waiting(NamedTuple):
    """A due row as it stands in its lane."""

    goal_pk: int
    kind: str
    number: int
    workspace_pk: int
    lane: str
    queue: str
    at_ms: int
    sweep_at_ms: int
    held_since_ms: int | None  # of its workspace

    @property
    def key(self) -> tuple[int, str, int]:
        return self.goal_pk, self.kind, self.number


def heads(kinds: Mapping[str, int], by_ms: int) -> tuple[dict[str, list[Waiting]], bool]:
    """Returns the oldest rows of each lane of these kinds that are due by a time, and whether there may be more.

    `kinds` says how many to read of a lane. One query does, unless there is a backlog.
    """
    rows = [Waiting(*row) for row in sql.run(GLANCE, [by_ms, ROWS_AT_A_GLANCE])]
    if is_backlog := len(rows) == ROWS_AT_A_GLANCE:
        asked = [[lane, by_ms, kinds[lane.partition(" ")[0]]] for lane in _due_lanes(kinds, by_ms)]
        rows = [Waiting(*row) for parameters in asked for row in sql.run(HEAD_OF_A_LANE, parameters)]
    found = defaultdict(list)
    for row in rows:
        if row.kind in kinds:
            found[row.lane].append(row)
    return found, is_backlog and bool(found)


def _due_lanes(kinds: Collection[str], by_ms: int) -> list[str]:
    by_workspace = defaultdict(list)
    for (lane,) in sql.run(DUE_LANES, [by_ms]):
        kind, _, rest = lane.partition(" ")
        if kind in kinds:
            by_workspace[rest.partition(" ")[0]].append(lane)
    return [lane for its in by_workspace.values() for lane in random.sample(its, min(len(its), LANES_PER_WORKSPACE))]
