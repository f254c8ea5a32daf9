"""Handing the oldest task of a queue to a worker."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from goals import engine
from goals.kernel.commands import ClaimJob
from goals.kernel.permissions import authorize
from goals.kernel.refusals import TaskConflict
from goals.store import due
from orchestrations.tenancy.access import Caller

CANDIDATES = 16

# The goal's lock decides who gets a task. This only keeps one process's threads from all queueing for the same one.
_being_claimed: set[tuple[str, int]] = set()
_guard = threading.Lock()


def claim_task(caller: Caller, queue: str, lease_ms: int) -> tuple[engine.Done, str] | None:
    """The claim, and its lease."""
    authorize(caller.actor, ClaimJob)
    lease, passed = secrets.token_urlsafe(18), set[tuple[str, int]]()
    while True:
        with _guard:
            passed |= _being_claimed  # before the read, which may still show what they are about to commit
        candidates = due.claimable(caller.workspace.pk, queue, CANDIDATES + len(passed))
        with _first_free([task for task in candidates if task not in passed]) as task:
            if task is None:
                return None
            passed.add(task)
            try:
                return engine.execute(caller, task[0], ClaimJob(task[1], lease, lease_ms)), lease
            except TaskConflict:
                continue


@contextmanager
def _first_free(candidates: list[tuple[str, int]]) -> Iterator[tuple[str, int] | None]:
    with _guard:
        task = next((task for task in candidates if task not in _being_claimed), None)
        mine = {task} if task else set()
        _being_claimed.update(mine)
    try:
        yield task
    finally:
        with _guard:
            _being_claimed.difference_update(mine)
