"""Hands the oldest tasks of a queue to a worker."""

import secrets
from typing import NamedTuple

from django.db import transaction

from goals import engine
from goals.batching import batches
from goals.kernel.commands import ClaimJob
from goals.kernel.permissions import authorize
from goals.queries.goal_queries import OpenJob
from goals.store import due, reading
from goals.store.reading import StoredLookup
from goals.workers import dispatch
from goals.workers.pool import OUTAGE, in_an_outage
from orchestrations.tenancy.access import Caller


class Claimed(NamedTuple):
    job: OpenJob
    lease: str


def claim_tasks(caller: Caller, queue: str, lease_ms: int, count: int = 1) -> list[Claimed]:
    """Claims the oldest tasks whose goals are not locked, and waits for a lock only when all of them are.

    It looks before it locks, so that an idle worker costs one read.
    """
    authorize(caller.actor, ClaimJob)
    if caller.workspace.held_since_ms is not None or not due.has_offer(caller.workspace.pk, queue):
        return []
    claimed, is_at_fault = _several(caller, queue, lease_ms, count) if count > 1 else ([], False)
    if not claimed:
        return _one(caller, queue, lease_ms, may_wait=True)
    if is_at_fault:  # those in hand are committed and their leases run, so nothing may delay or lose them
        with in_an_outage("A task that could not be claimed"):
            claimed += _one(caller, queue, lease_ms, may_wait=False)
    return claimed


def _several(caller: Caller, queue: str, lease_ms: int, count: int) -> tuple[list[Claimed], bool]:
    """Claims in one transaction, and says whether a task could not be. `_one` then meets it, and puts it off."""
    with batches.or_one_by_one():
        with transaction.atomic():
            offers = reading.lock_offers(caller.workspace.pk, queue, count, wait=False)
            work = [(row, ClaimJob(number, _new_lease(), lease_ms)) for row, number in offers]
            results = list(zip(batches.apply_all(caller.actor, work), work, strict=False))
            claimed = [one for done, (_, command) in results for one in _claimed(done, command)]
            inputs = [(job.view.lookup, job.step.job.request) for job, _ in claimed if job.step.job]
            StoredLookup.prefetch_for_each([(it, value) for it, value in inputs if isinstance(it, StoredLookup)])
        return claimed, len(claimed) < len(results)
    return [], True


def _one(caller: Caller, queue: str, lease_ms: int, *, may_wait: bool) -> list[Claimed]:
    all_locked, refused = False, set[tuple[int, int, int]]()
    while True:
        offers = []
        try:
            with transaction.atomic():
                offers = reading.lock_offers(caller.workspace.pk, queue, 1, wait=all_locked)
                for row, number in offers:
                    goal, command = reading.StoredGoal.from_row(row.columns), ClaimJob(number, _new_lease(), lease_ms)
                    done = engine.apply(goal, command, caller.actor)
            all_locked = not offers
            if offers and done.refusal is None:
                return _claimed(done, command)
            # Losing a race is usual. To be refused twice by a goal that has not changed means that its row is wrong.
            if offers and done.refusal:
                if (refusal := (row.goal_pk, number, goal.state.cursor)) in refused:
                    raise done.refusal
                refused.add(refusal)
        except Exception as error:
            if not offers or isinstance(error, OUTAGE):
                raise
            dispatch.put_off(row.goal_pk, "task", number, error)  # or it would head its queue for ever
        if (all_locked and not may_wait) or not due.has_offer(caller.workspace.pk, queue):
            return []


def _claimed(done: engine.Committed | None, command: ClaimJob) -> list[Claimed]:
    job = OpenJob.find(done.view, command.job) if done and done.refusal is None else None
    return [Claimed(job, command.lease or "")] if job else []


def _new_lease() -> str:
    return secrets.token_urlsafe(18)
