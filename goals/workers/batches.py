"""Gives commands to several goals of a workspace in one transaction, with one flush to disk.

A batch takes only goals that are free, so it never waits for a lock. Whatever it cannot do, it leaves for its caller to
do alone: a goal that is locked, missing or throws, and all of them if the transaction fails.
"""

import logging
import time
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from django.db import DatabaseError, InterfaceError, transaction

from goals import engine
from goals.engine import Committed
from goals.kernel.commands import Command
from goals.store import reading, sql
from goals.store.reading import GoalRow, StoredGoal
from orchestrations.tenancy.actor import Actor

# All its goals stay locked until it commits, so it takes up no more after this long, and one chain runs no longer.
LONGEST_BATCH_S = 0.25

Results: TypeAlias = list[Committed | None]

logger = logging.getLogger(__name__)


class Order(NamedTuple):
    goal: int | str  # its row's number or its id; the same for all of a batch
    command: Command


def execute_on_free_goals(actor: Actor, workspace_pk: int, orders: Sequence[Order]) -> Results:
    """Returns what came of each order, or None for one that is left. A refusal is in the result, and not raised."""
    results: Results = [None] * len(orders)
    places = list(range(len(orders)))
    try:
        while len(places) > 1:
            with transaction.atomic():
                is_by_pk = isinstance(orders[0].goal, int)
                wanted = list({orders[place].goal for place in places})
                rows = reading.lock_free_goals(workspace_pk, "id" if is_by_pk else "goal_id", wanted)
                locked: dict[int | str, GoalRow] = {row.goal_pk if is_by_pk else row.goal_id: row for row in rows}
                places = [place for place in places if orders[place].goal in locked]
                done = apply_all(actor, [(locked[orders[place].goal], orders[place].command) for place in places])
            for place, result in zip(places, done, strict=False):
                results[place] = result
            del places[: len(done)]
    except Exception as error:  # noqa: BLE001 - alone, the goal that is the cause meets it again
        logger.warning("A batch has failed, so its commands are given one by one: %s", type(error).__name__)
    return results


def apply_all(actor: Actor, work: Sequence[tuple[GoalRow, Command]]) -> Results:
    """Applies commands in order, in the transaction that has locked their goals, until its time is up.

    So there may be fewer results than commands. A command reads what the last to its goal has written.
    """
    began_s, goals = time.monotonic(), dict[int, StoredGoal]()
    results: Results = []
    unwritten: dict[int, tuple[int, engine.Decided]] = {}  # by goal, with its place in the results

    def write() -> None:
        done = engine.write([decided for _, decided in unwritten.values()])
        for (goal_pk, (place, decided)), committed in zip(unwritten.items(), done, strict=True):
            results[place] = committed
            goals[goal_pk] = StoredGoal(decided.keys, decided.decision.state, goals[goal_pk].retained_from_cursor)
        unwritten.clear()

    for row, command in work:
        if results and _is_time_up(began_s):
            break
        if row.goal_pk in unwritten:
            write()
        try:
            goal = goals[row.goal_pk] = goals.get(row.goal_pk) or StoredGoal.from_row(row.columns)
            unwritten[row.goal_pk] = len(results), engine.judge(goal, command, actor, LONGEST_BATCH_S)
        except (DatabaseError, InterfaceError):
            raise
        except Exception:  # noqa: BLE001, S110 - alone, it throws again for a caller who knows what to do
            pass
        results.append(None)
    if unwritten:
        write()
    return results


def _is_time_up(began_s: float) -> bool:
    taken_s = time.monotonic() - began_s
    return taken_s > LONGEST_BATCH_S or (taken_s > reading.CONTENDED_CHAIN_S and sql.others_wait_to_write())
