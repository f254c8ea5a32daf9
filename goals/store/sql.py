"""Running statements."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, TypeAlias

from django.db import connection

Row: TypeAlias = tuple[Any, ...]

_ROWS_PER_INSERT = 500


def run(statement: str, parameters: Sequence[Any] = ()) -> list[Row]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        rows: list[Row] = cursor.fetchall() if cursor.description else []
        return rows


def marks(count: int) -> str:
    return ", ".join(["%s"] * count)


def locking(clause: str = "") -> str:
    """SQLite has no row locks and needs none: a transaction there holds the one write lock from its start."""
    return f" FOR NO KEY UPDATE {clause}" if connection.vendor == "postgresql" else ""


def insert(table: str, rows: Sequence[Mapping[str, Any]], then: str = "") -> list[Row]:
    returned = []
    for start in range(0, len(rows), _ROWS_PER_INSERT):
        some = rows[start : start + _ROWS_PER_INSERT]
        columns = ", ".join(f'"{column}"' for column in some[0])
        values = ", ".join([f"({marks(len(some[0]))})"] * len(some))
        parameters = list(chain.from_iterable(row.values() for row in some))
        returned += run(f"INSERT INTO {table} ({columns}) VALUES {values} {then}", parameters)
    return returned


def update(table: str, pk: int, columns: Mapping[str, Any], then: str = "") -> list[Row]:
    assignments = ", ".join(f'"{column}" = %s' for column in columns)
    return run(f"UPDATE {table} SET {assignments} WHERE id = %s {then}", [*columns.values(), pk])
