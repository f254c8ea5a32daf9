"""Plain SQL, for the few statements that every request runs. The ORM costs several times what the database does."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import Any, TypeAlias

from django.db import DEFAULT_DB_ALIAS, connections

Row: TypeAlias = tuple[Any, ...]


def run(statement: str, parameters: Sequence[Any] = ()) -> list[Row]:
    """On PostgreSQL the values are bound by the server, which parses and plans a statement once per connection."""
    database: Any = connections[DEFAULT_DB_ALIAS]
    if database.vendor != "postgresql":
        with database.cursor() as cursor:
            cursor.execute(statement, parameters)
            return list(cursor.fetchall()) if cursor.description else []
    with database.wrap_database_errors:
        cursor = database.prepared_cursor().execute(_numbered(statement), parameters)
        return list(cursor.fetchall()) if cursor.rownumber is not None else []


@lru_cache(maxsize=512)
def _numbered(statement: str) -> str:
    numbers = count(1)
    return re.sub("%s", lambda _: f"${next(numbers)}", statement)
