"""Which workers take which due rows, and what becomes of a row whose work throws."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from goals.kernel.refusals import CaseNotFound, GoalNotFound
from goals.live import topics
from goals.store import due
from goals.workers.pool import in_an_outage
from orchestrations.clock import now_ms

DEADLINES_QUEUE, STEPS_QUEUE = "celery", "steps"

# All other kinds may be slow, so they have a queue and workers of their own, and never delay a deadline.
QUICK_KINDS = {"timer", "task", "webhook", "lease", "schedule", "child", "parent", "merge"}

logger = logging.getLogger(__name__)


def queue_of(kind: str) -> str:
    return DEADLINES_QUEUE if kind in QUICK_KINDS else STEPS_QUEUE


def topic_of(kind: str) -> str:
    """Names the wake that has workers look for such rows now. If it is lost, each looks within a second anyway."""
    return topics.crew(queue_of(kind))


@contextmanager
def isolated(goal_pk: int, kind: str, number: int) -> Iterator[None]:
    """Puts off a row whose work throws, so that it stops no other."""
    try:
        with in_an_outage("Due work"):
            yield
    except (GoalNotFound, CaseNotFound):  # whose text holds the case's key
        logger.info("The goal in row %d was erased while work on it was under way", goal_pk)
    except Exception as error:  # noqa: BLE001
        put_off(goal_pk, kind, number, error)


def put_off(goal_pk: int, kind: str, number: int, error: Exception) -> None:
    logger.error("Due work of the kind `%s` could not go on", kind, exc_info=error)
    due.put_off(goal_pk, kind, number, f"{type(error).__name__}: {error}"[:500], now_ms())
