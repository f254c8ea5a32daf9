"""Asks the server, over a connection of its own, what time it is and whether it is at work for those who wait.

A serving process keeps that connection and asks every second. A command opens one only during a long statement.
"""

import logging
import threading
import time
from typing import Any

import psycopg

from console.database.postgresql import deadlines
from console.database.postgresql.deadlines import SESSION, Connection, watchdog
from orchestrations import clock

EVERY_S = 1.0
PATIENCE_S = 3.0  # short enough to ask again, over a new connection, before the others' patience ends

_TIME = "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint * 1000"
_AT_WORK = f"SELECT {SESSION} FROM pg_stat_activity WHERE wait_event IS DISTINCT FROM 'ClientRead'"  # noqa: S608
_END = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {SESSION} = ANY(%s)"  # noqa: S608

logger = logging.getLogger(__name__)


def set_clock(connection: Connection) -> None:
    asked_ns = time.monotonic_ns()
    [(told_ns,)] = connection.execute(_TIME)
    clock.follow(told_ns, asked_ns, time.monotonic_ns())


def is_full(error: Exception) -> bool:
    """Tells whether a server refused a connection only for lack of room. Such an error has no SQLSTATE."""
    return any(words in str(error) for words in ("too many clients", "too many connections", "connection slots"))


class Witness:
    def __init__(self) -> None:
        self.is_serving = False
        self.finds_silence = False  # a new connection was neither accepted nor refused
        self._parameters: dict[str, Any] = {}
        self._connection: Connection | None = None
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="database-witness", daemon=True)

    def attend(self, parameters: dict[str, Any]) -> None:
        self._parameters = parameters
        with self._lock:
            if self._thread.ident is None:
                self._thread.start()

    def begin_serving(self) -> None:
        self.is_serving, watchdog.patience_s = True, deadlines.SERVING_PATIENCE_S

    def _run(self) -> None:
        while True:
            time.sleep(EVERY_S)
            had_connection = self._connection is not None
            if not self._ask() and had_connection:
                self._ask()

    def _ask(self) -> bool:
        """Asks the server for the time and for the sessions at work, and returns whether it answered."""
        slow = [connection for connection, quiet_s in watchdog.waiting().items() if quiet_s >= EVERY_S / 2]
        if not (slow or self.is_serving):
            self._hang_up()
            return True
        try:
            if self._connection is None:
                self._connection = Connection.connect(**self._parameters, autocommit=True, patience_s=PATIENCE_S)
            self.finds_silence = False
            if self.is_serving:
                set_clock(self._connection)
            if slow:
                at_work = {session for (session,) in self._connection.execute(_AT_WORK)}
                _vouch_for([connection for connection in slow if connection.session in at_work])
            if abandoned := watchdog.abandoned.copy():
                watchdog.abandoned -= abandoned
                self._connection.execute(_END, [list(abandoned)])
        except (psycopg.Error, OSError) as error:
            logger.debug("The database could not be asked how it is: %s", error)
            self.finds_silence = self.is_serving and isinstance(error, psycopg.errors.ConnectionTimeout)
            if is_full(error) and not self.is_serving:  # a migration must not end because nobody could be asked
                _vouch_for(slow)
            self._hang_up()
            return False
        return True

    def _hang_up(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None


def _vouch_for(connections: list[Connection]) -> None:
    for connection in connections:
        connection.vouched_at_s = watchdog.now_s


witness = Witness()
