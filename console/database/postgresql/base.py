"""PostgreSQL through a pool that never hands out a connection which the server has closed.

Django's own health check costs a round trip for each request, and the pool pauses for longer after each dead
connection that it finds, so requests would time out for a while after a restart of the database.
"""

import select
from typing import Any

from django.db.backends.postgresql import base
from psycopg import Connection, RawCursor
from psycopg.types.numeric import Int8Dumper
from psycopg_pool import ConnectionPool


class DatabaseWrapper(base.DatabaseWrapper):
    pool: ConnectionPool | None

    def get_new_connection(self, conn_params: dict[str, Any]) -> Connection[Any]:
        while True:
            connection: Connection[Any] = super().get_new_connection(conn_params)
            if not self.pool or not _hung_up(connection):
                return connection
            connection.close()
            self.pool.putconn(connection)  # which discards it and opens another

    def prepared_cursor(self) -> RawCursor[Any]:
        """For `orchestrations.statements`. It is made once for each connection, since that costs as much as a query."""
        self.ensure_connection()
        self.validate_no_broken_transaction()
        cursor: RawCursor[Any] | None = getattr(self.connection, "prepared_cursor", None)
        if cursor is None:
            cursor = self.connection.prepared_cursor = RawCursor(self.connection)
            # By default an int's size chooses its type, and each mix of types would be prepared anew.
            cursor.adapters.register_dumper(int, Int8Dumper)
        return cursor


def _hung_up(connection: Connection[Any]) -> bool:
    """An idle connection has nothing to read, unless it is the server's goodbye."""
    poller = select.poll()
    poller.register(connection.fileno(), select.POLLIN)
    return bool(poller.poll(0))
