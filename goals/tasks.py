"""What Celery's workers run."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from celery import shared_task
from django.db import InterfaceError, OperationalError

from goals import dispatch, engine
from goals.kernel.agenda import DueKind
from goals.kernel.commands import Tick
from goals.store import due
from orchestrations.clock import now_ms
from orchestrations.tenancy.actor import ENGINE

# A countdown can end a moment early. A timer further off than this has moved, and will be sent again.
EARLY_MS = 50

logger = logging.getLogger(__name__)


@contextmanager
def isolated(goal_pk: int, kind: DueKind, number: int) -> Iterator[None]:
    """A goal that throws is put off and shown, and stops no other."""
    try:
        yield
    except (OperationalError, InterfaceError) as error:
        logger.warning("Due work will wait until the database is back: %s", error)
    except Exception as error:
        logger.exception("The goal in row %d could not go on", goal_pk)
        due.put_off(goal_pk, kind, number, f"{type(error).__name__}: {error}"[:500], now_ms())


@shared_task(name="goals.sweep")
def sweep() -> None:
    dispatch.sweep()


@shared_task(name="goals.wake")
def wake(goal_pk: int, number: int) -> None:
    with isolated(goal_pk, "timer", number):
        if (found := due.still_due(goal_pk, "timer", number)) is None:
            return
        workspace_pk, goal_id, at_ms = found
        if (early_ms := at_ms - now_ms()) > EARLY_MS:
            return
        time.sleep(max(early_ms, 0) / 1000)
        engine.execute_as(ENGINE, workspace_pk, goal_id, Tick())
