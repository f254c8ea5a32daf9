"""Shares the database's few connections among workers, and rides out its outages."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.db import InterfaceError, OperationalError, close_old_connections, connection

OUTAGE = (OperationalError, InterfaceError)
OUTAGE_PATIENCE_S = 3_600
OUTAGE_PAUSE_S = 0.5

T = TypeVar("T")

logger = logging.getLogger(__name__)
_turn = threading.Semaphore(2)  # one writes, and the next is ready to


def release_connection() -> None:
    """Hands this thread's connection back before slow work. The next query takes another."""
    if not connection.in_atomic_block:
        close_old_connections()
        if connection.vendor == "sqlite":
            connection.hand_back()  # type: ignore[attr-defined]


@contextmanager
def in_turn() -> Iterator[None]:
    """Has a crowd of threads wait for SQLite's one write lock without a connection each."""
    if connection.vendor != "sqlite":
        yield
        return
    release_connection()
    if not _turn.acquire(timeout=connection.settings_dict["OPTIONS"]["timeout"]):
        raise OperationalError("database is locked")
    try:
        yield
    finally:
        release_connection()
        _turn.release()


@contextmanager
def in_an_outage(what: str) -> Iterator[None]:
    """Gives up work that a later sweep or beat will ask for again."""
    try:
        yield
    except OUTAGE as error:
        logger.warning("%s will wait until the database is back: %s", what, error)


def patiently(use_database: Callable[[], T]) -> T:
    """Tries until the database is back, since only this thread knows what has happened outside."""
    give_up_at_s = time.monotonic() + OUTAGE_PATIENCE_S
    while True:
        try:
            return use_database()
        except OUTAGE as error:
            if time.monotonic() > give_up_at_s:
                raise
            logger.warning("A worker is waiting for the database: %s", error)
        finally:
            release_connection()
        time.sleep(OUTAGE_PAUSE_S)
