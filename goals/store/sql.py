"""Writes SQL that both databases run, and gathers a transaction's writes so that they travel together."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, cycle, islice
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec
from django.db import connection

from orchestrations.statements import Row, run

__all__ = ["Row", "Writes", "among", "insert", "locking", "placeholders", "run"]

Statement: TypeAlias = tuple[str, Sequence[Any]]

_ROWS_PER_INSERT = 500
_VALUES_PER_STATEMENT = 30_000  # PostgreSQL binds at most 65,535
_IN_NUMBERS = "= ANY(CAST(%s AS bigint[]))"


def placeholders(count: int) -> str:
    return ", ".join(["%s"] * count)


def among(values: Sequence[Any]) -> Statement:
    """Writes the list for an `IN`. It is padded to a power of two, so that there are few statements to prepare."""
    size = 1 << (len(values) - 1).bit_length()
    return f"({placeholders(size)})", list(islice(cycle(values), size))


def locking(clause: str = "") -> str:
    """Writes the clause that locks rows.

    SQLite has no row locks and needs none: a transaction there holds the one write lock from its start.
    """
    return f" FOR NO KEY UPDATE {clause}" if connection.vendor == "postgresql" else ""


def others_wait_to_write() -> bool:
    """Says whether another thread is waiting for SQLite's write lock."""
    database: Any = connection
    return bool(database.vendor == "sqlite" and database.has_waiting_writers())


def insert(table: str, rows: Sequence[Mapping[str, Any]], then: str = "") -> list[Row]:
    return [row for statement in _inserts(table, rows, then) for row in run(*statement)]


class Writes:
    """Writes of which none reads or touches another's rows. PostgreSQL gets them as one statement.

    There, rows of one kind travel as one JSON list, so the statement is the same for any number of them.
    """

    def __init__(self) -> None:
        self._statements: list[Statement] = []
        self._rows: dict[_Kind, list[Mapping[str, Any]]] = {}

    def add(self, statement: str, parameters: Sequence[Any]) -> None:
        self._statements.append((statement, parameters))

    def insert(self, table: str, rows: Sequence[Mapping[str, Any]], then: str = "") -> None:
        if rows:
            self._rows.setdefault(_Kind("insert", table, tuple(rows[0]), then), []).extend(rows)

    def update(self, table: str, pk: int, columns: Mapping[str, Any]) -> None:
        self._rows.setdefault(_Kind("update", table, (*columns, "id")), []).append({**columns, "id": pk})

    def delete(self, table: str, key: Mapping[str, Any]) -> None:
        """Deletes the row with this primary key, whose first column is a number."""
        self._rows.setdefault(_Kind("delete", table, tuple(key)), []).append(key)

    def send(self, asking: Statement | None = None) -> list[Row]:
        """Sends them with a query, if there is one, and returns its rows. The query does not see them."""
        is_postgresql = connection.vendor == "postgresql"
        write = _as_one if is_postgresql else _one_by_one
        statements = [statement for kind, rows in self._rows.items() for statement in write(kind, rows)]
        statements += [*self._statements, asking] if asking else self._statements
        self._statements, self._rows = [], {}
        values = list(chain.from_iterable(parameters for _, parameters in statements))
        if len(statements) > 1 and is_postgresql and len(values) <= _VALUES_PER_STATEMENT:
            return run(_joined(*(text for text, _ in statements)), values)
        return [[], *(run(*statement) for statement in statements)][-1]


class _Kind(NamedTuple):
    verb: Literal["insert", "update", "delete"]
    table: str
    columns: tuple[str, ...]
    then: str = ""


@lru_cache(maxsize=512)
def _joined(*texts: str) -> str:
    earlier = ", ".join(f"write_{place} AS ({text})" for place, text in enumerate(texts[:-1]))
    return f"WITH {earlier} {texts[-1]}"


def _one_by_one(kind: _Kind, rows: Sequence[Mapping[str, Any]]) -> Iterable[Statement]:
    if kind.verb == "insert":
        return _inserts(kind.table, rows, kind.then)
    return [(_for_one(kind), list(row.values())) for row in rows]


def _as_one(kind: _Kind, rows: Sequence[Mapping[str, Any]]) -> Iterable[Statement]:
    if len(rows) == 1:
        return _one_by_one(kind, rows)
    listed = msgspec.json.encode(rows).decode()
    if kind.verb == "insert":
        return [(_for_many(kind), [listed])]
    lead = kind.columns[-1 if kind.verb == "update" else 0]
    return [(_for_many(kind), [listed, f"{{{','.join([str(row[lead]) for row in rows])}}}"])]


@lru_cache(maxsize=512)
def _for_one(kind: _Kind) -> str:
    equal = [f'"{column}" = %s' for column in kind.columns]
    if kind.verb == "update":
        return f"UPDATE {kind.table} SET {', '.join(equal[:-1])} WHERE {equal[-1]}"
    return f"DELETE FROM {kind.table} WHERE {' AND '.join(equal)}"


@lru_cache(maxsize=512)
def _for_many(kind: _Kind) -> str:
    """Writes a statement that takes its rows as JSON. Naming their numbers too keeps the planner to the index."""
    table, names = kind.table, [f'"{column}"' for column in kind.columns]
    given = f"json_populate_recordset(CAST(NULL AS {table}), CAST(%s AS json)) given"
    if kind.verb == "insert":
        return f"INSERT INTO {table} ({', '.join(names)}) SELECT {', '.join(names)} FROM {given} {kind.then}"
    if kind.verb == "update":
        changes = ", ".join(f"{name} = given.{name}" for name in names[:-1])
        return f"UPDATE {table} SET {changes} FROM {given} WHERE {table}.id = given.id AND {table}.id {_IN_NUMBERS}"
    same = " AND ".join(f"{table}.{name} = given.{name}" for name in names)
    return f"DELETE FROM {table} USING {given} WHERE {same} AND {table}.{names[0]} {_IN_NUMBERS}"


def _inserts(table: str, rows: Sequence[Mapping[str, Any]], then: str) -> Iterator[Statement]:
    for start in range(0, len(rows), _ROWS_PER_INSERT):
        some = rows[start : start + _ROWS_PER_INSERT]
        values = list(chain.from_iterable(row.values() for row in some))
        yield _insert(table, tuple(some[0]), len(some), then), values


@lru_cache(maxsize=512)
def _insert(table: str, columns: tuple[str, ...], count: int, then: str) -> str:
    names, row = ", ".join(f'"{column}"' for column in columns), f"({placeholders(len(columns))})"
    return f"INSERT INTO {table} ({names}) VALUES {', '.join([row] * count)} {then}"
