"""A string that nothing else holds, and the search for it in every column of every table."""

from django.db import connection

MARKER = "qzxwvkjyhgfmarker"
SOUGHT = MARKER[3:]  # an index may store a term's beginning only once, with its neighbour
# SQLite's indexes drop deleted terms in transactions of their own, which a test inside a transaction never has.
MERGED_LATER = {"goals_search_data", "goals_goalsearch_data"}


def holding_the_marker(tables, rows_of):
    def holds(cell):
        return SOUGHT.encode() in (bytes(cell) if isinstance(cell, bytes | memoryview) else str(cell).encode()).lower()

    return {table for table in tables if any(holds(cell) for row in rows_of(table) for cell in row)}


def marked_tables():
    def rows_of(table):
        cursor.execute(f'SELECT * FROM "{table}"')
        return cursor.fetchall()

    with connection.cursor() as cursor:
        return holding_the_marker(connection.introspection.table_names(), rows_of)


def files_holding_the_marker(folder):
    return [path.name for path in folder.rglob("*") if path.is_file() and SOUGHT.encode() in path.read_bytes().lower()]
