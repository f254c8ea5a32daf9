"""The engine's busiest calls, for requests: those of one caller that arrive together share a transaction.

Each does what its namesake in `engine` does, and falls back on it for whatever is unusual.
"""

from collections.abc import Callable, Hashable
from functools import partial
from typing import TypeVar

from goals import engine
from goals.batching import batches, lines
from goals.engine import Committed, Opening
from goals.kernel import commands as c
from goals.workers import claims
from orchestrations.tenancy.access import Caller

T = TypeVar("T")


def start(caller: Caller, orchestration_id: str, opening: Opening) -> Committed:
    together = partial(batches.start_goals, caller.actor, caller.workspace.pk, orchestration_id)
    return _join(opening, together, partial(engine.start, caller, orchestration_id, *opening))


def execute(caller: Caller, goal_id: str, command: c.Command) -> Committed:
    together = partial(batches.execute_on_free_goals, caller.actor, caller.workspace.pk)
    return _join(batches.Order(goal_id, command), together, partial(engine.execute, caller, goal_id, command))


def execute_on_case(caller: Caller, orchestration_id: str, key: str, command: c.Receive) -> Committed:
    together = partial(batches.execute_on_free_cases, caller.actor, caller.workspace.pk, orchestration_id)
    return _join((key, command), together, partial(engine.execute_on_case, caller, orchestration_id, key, command))


def claim_task(caller: Caller, queue: str, lease_ms: int) -> list[claims.Claimed]:
    def together(wanted: list[None]) -> list[list[claims.Claimed] | None]:
        claimed = claims.claim_tasks(caller, queue, lease_ms, len(wanted))
        return [claimed[place : place + 1] or (None if claimed else []) for place in range(len(wanted))]

    line = ("claim", caller.actor, caller.workspace.pk, caller.workspace.held_since_ms, queue, lease_ms)
    return lines.join(line, None, together, partial(claims.claim_tasks, caller, queue, lease_ms))


def _join(item: T, together: "partial[batches.Results]", alone: Callable[[], Committed]) -> Committed:
    line: Hashable = (together.func, together.args)
    return lines.join(line, item, together, alone).or_raise()
