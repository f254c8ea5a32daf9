"""PostgreSQL through a pool, made to outlive restarts of the database and processes that freeze.

Django's own health check costs a round trip for each request, and the pool pauses for longer after each dead
connection that it finds, so requests would time out for a while after a restart of the database.
"""

import select
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import psycopg
from django.db import OperationalError
from django.db.backends.postgresql import base
from django.db.backends.utils import CursorWrapper
from django.db.utils import DatabaseErrorWrapper
from psycopg import errors
from psycopg_pool import ConnectionPool, PoolTimeout

from console.database import fence
from console.database.postgresql import triggers
from console.database.postgresql.deadlines import Connection
from console.database.postgresql.prepared import Prepared
from console.database.postgresql.witness import is_full, witness
from orchestrations.statements import Row

BUSY_POOL_S = 10

# A frozen or unreachable process would keep its locks for hours, so the server ends its transaction, whether that
# waits for a statement or for an answer to be read. The last is for locks that others hold, such as a person in psql.
SERVING_LIMITS = """
    SET idle_in_transaction_session_timeout = '10s'; SET tcp_user_timeout = '10s'; SET lock_timeout = '20s'
"""
COMMAND_LIMITS = "SET tcp_user_timeout = '2min'"  # a server that is writing to nobody would count as being at work


class _Errors(DatabaseErrorWrapper):
    """Raises OperationalError, which callers take to mean "try again later", where psycopg raises another."""

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if kind is None:
            return
        if getattr(error, "sqlstate", None) == triggers.REFUSED:
            raise fence.Fenced(error.diag.message_primary) from error
        if isinstance(error, errors.IdleInTransactionSessionTimeout | errors.ReadOnlySqlTransaction):
            self.wrapper.errors_occurred = True  # type: ignore[attr-defined]
            raise OperationalError(*error.args) from error
        super().__exit__(kind, error, traceback)


class _Knock:
    """Tells a database that is away from a pool that is busy. Threads that wait together share one attempt."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._answered_at_s = 0.0
        self._refusal = ""

    def require_answer(self, parameters: dict[str, Any], since_s: float) -> None:
        with self._lock:
            if self._answered_at_s < since_s:
                try:
                    psycopg.connect(**parameters).close()
                    self._refusal = ""
                except psycopg.OperationalError as error:
                    self._refusal = "" if is_full(error) else str(error)
                self._answered_at_s = time.monotonic()
            if self._refusal:
                raise psycopg.OperationalError(self._refusal)


_knock = _Knock()


class DatabaseWrapper(base.DatabaseWrapper):
    pool: ConnectionPool | None
    _last_migration: int | None = None

    def __init__(self, settings_dict: dict[str, Any], *args: Any, **options: Any) -> None:
        if pool_options := settings_dict["OPTIONS"].get("pool"):
            pool_options["connection_class"] = Connection
        super().__init__(settings_dict, *args, **options)

    def write_only_at(self, last_migration: int | None) -> None:
        if DatabaseWrapper._last_migration != last_migration:
            DatabaseWrapper._last_migration = last_migration
            self.close()
            self.close_pool()  # type: ignore[attr-defined]

    @property
    def last_migration(self) -> int | None:
        return self._last_migration

    @contextmanager
    def writers_held_off(self) -> Iterator[None]:
        with self.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [triggers.UPGRADE_LOCK_ID])
            try:
                yield
            finally:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [triggers.UPGRADE_LOCK_ID])

    def fence_tables(self, tables: Sequence[str], *, of_first_release: bool) -> None:
        with self.cursor() as cursor:
            triggers.install(cursor, tables)

    def begin_serving(self) -> None:
        """Holds this process to `SERVING_LIMITS` from now on. Migrations and commands may take their time."""
        witness.begin_serving()
        self.close_pool()  # type: ignore[attr-defined]

    def _configure_connection(self, connection: Connection) -> Any:
        if self._last_migration is not None:
            connection.execute(f"SET {triggers.SETTING} = {self._last_migration}", prepare=False)
        connection.execute(SERVING_LIMITS if witness.is_serving else COMMAND_LIMITS, prepare=False)
        return super()._configure_connection(connection)  # type: ignore[misc]

    @cached_property
    def wrap_database_errors(self) -> DatabaseErrorWrapper:
        return _Errors(self)

    def chunked_cursor(self) -> CursorWrapper:
        """Closing an iterator's cursor asks the server, and Django would let psycopg's own error through."""
        cursor = super().chunked_cursor()
        cursor.close = self.wrap_database_errors(cursor.close)  # type: ignore[attr-defined, operator]
        return cursor

    def get_new_connection(self, conn_params: dict[str, Any]) -> Connection:
        witness.attend(conn_params)
        while True:
            connection = self._from_the_pool(conn_params)
            if not self.pool or not (connection.is_suspect or _hung_up(connection)):
                return connection
            connection.close()
            self.pool.putconn(connection)  # which discards it and opens another

    def _from_the_pool(self, conn_params: dict[str, Any]) -> Connection:
        """Takes a connection, waiting only briefly at first, so that an outage is reported at once and ties up no
        thread.
        """
        since_s = time.monotonic()
        _require_no_silence()
        with suppress(PoolTimeout):
            return super().get_new_connection(conn_params)  # type: ignore[no-any-return]
        _knock.require_answer(conn_params, since_s)
        assert self.pool is not None
        while True:
            with suppress(PoolTimeout):
                return super().get_new_connection(conn_params)  # type: ignore[no-any-return]
            _require_no_silence()
            if time.monotonic() > since_s + BUSY_POOL_S:
                raise PoolTimeout(f"No connection came free in {BUSY_POOL_S} s.")

    def run_prepared(self, statement: str, parameters: Sequence[Any]) -> list[Row]:
        if self.connection is None or self.needs_rollback:
            self.ensure_connection()
            self.validate_no_broken_transaction()
        if not hasattr(self.connection, "outlast_statements"):
            self.connection.outlast_statements = Prepared(self.connection)
        statements: Prepared = self.connection.outlast_statements
        with self.wrap_database_errors:
            return statements.run(statement, parameters)


def _require_no_silence() -> None:
    """Fails at once during a partition, or each request in the queue for a thread would wait its own five seconds."""
    if witness.finds_silence:
        raise psycopg.OperationalError("The database does not answer new connections.")


def _hung_up(connection: Connection) -> bool:
    """Tells whether the server has closed an idle connection, which otherwise has nothing to read."""
    poller = select.poll()
    poller.register(connection.fileno(), select.POLLIN)
    return bool(poller.poll(0))
