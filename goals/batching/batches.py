"""Gives commands to several goals of a workspace in one transaction, with one flush to disk.

A batch takes only goals that are free, so it never waits for a lock. Whatever it cannot do, it leaves for its caller to
do alone: a goal that is locked, missing or throws, and all of them if the transaction fails. It raises only an outage.
"""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from django.db import DatabaseError, InterfaceError, transaction

from goals import engine
from goals.engine import Committed, Opening
from goals.kernel.commands import Command, Start
from goals.kernel.decide import begin
from goals.store import reading, sql, writing
from goals.store.reading import GoalRow, StoredGoal, StoredLookup
from goals.store.rows import GoalKeys
from goals.workers.pool import OUTAGE
from orchestrations.clock import now_ms
from orchestrations.tenancy.actor import Actor

# All its goals stay locked until it commits, so it takes up no more after this long, and one chain runs no longer.
LONGEST_BATCH_S = 0.25
DEADLOCK = "40P01"  # which rows other than goals can still bring about

Results: TypeAlias = list[Committed | None]

logger = logging.getLogger(__name__)


class Order(NamedTuple):
    goal: int | str  # its row's number or its id; the same for all of a batch
    command: Command


def execute_on_free_goals(actor: Actor, workspace_pk: int, orders: Sequence[Order]) -> Results:
    """Returns what came of each order, or None for one that is left. A refusal is in the result, and not raised."""

    def lock(wanted: list[Any]) -> Mapping[Any, GoalRow]:
        is_by_pk = isinstance(wanted[0], int)
        rows = reading.lock_free_goals(workspace_pk, "id" if is_by_pk else "goal_id", wanted)
        return {row.goal_pk if is_by_pk else row.goal_id: row for row in rows}

    return _execute(actor, dict(enumerate(orders)), len(orders), lock)


def execute_on_free_cases(
    actor: Actor, workspace_pk: int, orchestration_id: str, orders: Sequence[tuple[str, Command]]
) -> Results:
    """Gives orders to cases, by key. It leaves a case's later orders, since its first may begin a new generation."""
    firsts = {key: place for place, (key, _) in reversed(list(enumerate(orders)))}
    chosen = {place: Order(*orders[place]) for place in sorted(firsts.values())}
    return _execute(actor, chosen, len(orders), partial(reading.lock_free_cases, workspace_pk, orchestration_id))


def start_goals(actor: Actor, workspace_pk: int, orchestration_id: str, openings: Sequence[Opening]) -> Results:
    """Starts goals on the latest version. It leaves a start that is refused, repeats a key or is otherwise unusual."""
    results: Results = [None] * len(openings)
    with or_one_by_one():
        with transaction.atomic():
            found, began_s = reading.orchestration(workspace_pk, orchestration_id), time.monotonic()
            if found is None or found[1] == 0 or found[2]:
                return results
            keys, begun = GoalKeys(workspace_pk, found[0]), {}
            for place, opening in enumerate(openings):
                if opening.version is None and not _is_time_up(began_s):
                    command = Start(engine.new_goal_id(), found[1], opening.objective, opening.metadata)
                    with _left_alone():
                        decision = begin(command, actor, now_ms(), StoredLookup(keys, LONGEST_BATCH_S))
                        if not writing.woken_by_webhooks(decision.ledger):
                            begun[place] = decision, command
            new = [(decision, openings[place].idempotency_key()) for place, (decision, _) in begun.items()]
            made = {place: own for place, own in zip(begun, writing.add_goals(keys, new), strict=True) if own}
            done = engine.write([engine.Decided(own, None, *begun[place], actor) for place, own in made.items()])
        for place, committed in zip(made, done, strict=True):
            results[place] = committed
    return results


def _execute(
    actor: Actor, orders: dict[int, Order], count: int, lock: Callable[[list[Any]], Mapping[Any, GoalRow]]
) -> Results:
    """Applies orders, by their places among `count` results, in as many transactions as their time needs."""
    results: Results = [None] * count
    places = list(orders)
    with or_one_by_one():
        while len(places) > 1:
            with transaction.atomic():
                locked = lock(list({orders[place].goal for place in places}))
                places = [place for place in places if orders[place].goal in locked]
                done = apply_all(actor, [(locked[orders[place].goal], orders[place].command) for place in places])
            for place, result in zip(places, done, strict=False):
                results[place] = result
            del places[: len(done)]
    return results


@contextmanager
def or_one_by_one() -> Iterator[None]:
    """Gives up a batch that fails or deadlocks, and raises only an outage."""
    try:
        yield
    except Exception as error:  # alone, the goal that is the cause meets it again
        if isinstance(error, OUTAGE) and getattr(error.__cause__, "sqlstate", None) != DEADLOCK:
            raise
        logger.warning("A batch has failed, so its commands are given one by one: %s", type(error).__name__)


@contextmanager
def _left_alone() -> Iterator[None]:
    """Passes over a goal that throws. Alone, it throws again for a caller who knows what to do."""
    try:
        yield
    except Exception as error:
        if isinstance(error, DatabaseError | InterfaceError):
            raise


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
        with _left_alone():
            goal = goals[row.goal_pk] = goals.get(row.goal_pk) or StoredGoal.from_row(row.columns)
            unwritten[row.goal_pk] = len(results), engine.judge(goal, command, actor, LONGEST_BATCH_S)
        results.append(None)
        if row.goal_pk in unwritten and writing.woken_by_webhooks(unwritten[row.goal_pk][1].decision.ledger):
            write()
    if unwritten:
        write()
    return results


def _is_time_up(began_s: float) -> bool:
    taken_s = time.monotonic() - began_s
    return taken_s > LONGEST_BATCH_S or (taken_s > reading.CONTENDED_CHAIN_S and sql.others_wait_to_write())
