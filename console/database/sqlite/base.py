"""SQLite, with the threads of one process queueing for the write lock.

SQLite makes a waiting writer sleep and try again, for longer each time, so under load the longest waiter is the
least likely to win. A lock in the process hands over at once. Other processes still meet SQLite's own lock.

Each connection has its own parsed schema, statements and pages, about 400 KB. So workers share a few.
"""

import fcntl
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base

from console.database import fence

# The first release never looks for later migrations. It cannot prepare a statement whose trigger names this function.
_KNOWN_SINCE_THE_FIRST_RELEASE = "a_newer_outlast_has_upgraded_this_database"
_WRITES = ("BEGIN", "INSERT", "UPDATE", "DELETE", "WITH")
_MOST_SPARE = 16

_writer = threading.Lock()
_waiting: set[int] = set()  # the threads that want it
_spare = defaultdict[str, list[sqlite3.Connection]](list)  # by the database's path
_taking = threading.Lock()  # while one thread opens a connection, another may come free for the next


class DatabaseWrapper(base.DatabaseWrapper):
    _is_writer = False
    _last_migration: int | None = None

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.execute_wrappers.append(self._check_before_writing)

    def get_new_connection(self, conn_params: dict[str, Any]) -> sqlite3.Connection:
        with _taking:
            if spare := _spare[str(self.settings_dict["NAME"])]:
                return spare.pop()
            connection: sqlite3.Connection = super().get_new_connection(conn_params)
        connection.create_function(_KNOWN_SINCE_THE_FIRST_RELEASE, 0, lambda: None)
        return connection

    def hand_back(self) -> None:
        """Leaves this thread's connection to whichever thread needs one next. The main thread keeps its own."""
        if self.connection is None or threading.current_thread() is threading.main_thread():
            return
        spare = _spare[str(self.settings_dict["NAME"])]
        if self.connection.in_transaction or len(spare) >= _MOST_SPARE:
            self.close()
        else:
            spare.append(self.connection)
            self.connection = None

    def write_only_at(self, last_migration: int | None) -> None:
        DatabaseWrapper._last_migration = last_migration

    @property
    def last_migration(self) -> int | None:
        return self._last_migration

    @contextmanager
    def writers_held_off(self) -> Iterator[None]:
        """Takes the upgrade lock. A transaction under way holds SQLite's write lock, so it ends before a migration."""
        with self._upgrade_lock() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def fence_tables(self, tables: Sequence[str], *, of_first_release: bool) -> None:
        """Adds triggers that never fire, and only to a database that the first release has used."""
        with self.cursor() as cursor:
            cursor.execute("SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'fence_*'")
            present = {name for (name,) in cursor.fetchall()}
            missing = [
                f'CREATE TRIGGER "{name}" BEFORE {write} ON "{table}" WHEN 0 '
                f"BEGIN SELECT {_KNOWN_SINCE_THE_FIRST_RELEASE}(); END;"
                for table in tables
                for write in ("insert", "update", "delete")
                if (name := f"fence_{write}_{table}") not in present
            ]
            if missing and (present or of_first_release):
                cursor.executescript(f"BEGIN IMMEDIATE; {' '.join(missing)} COMMIT;")

    def _upgrade_lock(self) -> IO[bytes]:
        return Path(f"{self.settings_dict['NAME']}.upgrade-lock").open("ab", buffering=0)

    def _check_before_writing(self, execute: Callable[..., Any], statement: str, *rest: Any) -> Any:
        """Refuses a transaction, or a write outside one, during an upgrade and after it."""
        is_exempt = self._last_migration is None or self.connection.in_transaction
        if is_exempt or not statement.lstrip().upper().startswith(_WRITES):
            return execute(statement, *rest)
        with self._upgrade_lock() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                raise fence.Fenced(fence.UPGRADING) from None
            with self.wrap_database_errors:
                [(last,)] = self.connection.execute(fence.LAST_MIGRATION)
            if last > self._last_migration:
                raise fence.Fenced(fence.OUTDATED)
            return execute(statement, *rest)

    @contextmanager
    def write_turn(self) -> Iterator[None]:
        """Takes a turn among this process's writers, for work that cannot be in a transaction."""
        self._start_writing()
        try:
            yield
        finally:
            self._stop_writing()

    def has_waiting_writers(self) -> bool:
        return bool(_waiting)

    def _start_writing(self) -> None:
        _waiting.add(threading.get_ident())
        has_turn = _writer.acquire(timeout=self.settings_dict["OPTIONS"]["timeout"])
        _waiting.discard(threading.get_ident())
        if not has_turn:
            raise OperationalError("database is locked")
        self._is_writer = True

    def _start_transaction_under_autocommit(self) -> None:
        self._start_writing()
        try:
            super()._start_transaction_under_autocommit()  # type: ignore[misc]
        except BaseException:
            self._stop_writing()
            raise

    def _commit(self) -> None:
        super()._commit()  # type: ignore[misc]  # a commit that fails is rolled back next
        self._stop_writing()

    def _rollback(self) -> None:
        try:
            super()._rollback()  # type: ignore[misc]
        finally:
            self._stop_writing()

    def _close(self) -> None:
        try:
            super()._close()  # type: ignore[misc]
        finally:
            self._stop_writing()

    def _stop_writing(self) -> None:
        if self._is_writer:
            self._is_writer = False
            _writer.release()
