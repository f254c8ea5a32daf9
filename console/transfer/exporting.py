"""Writing a workspace as it stood at one moment, while others go on writing to it."""

import gzip
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import BufferedIOBase
from pathlib import Path

import msgspec
from django.db import connection, models, transaction

from console.database.files import new_file
from console.transfer import archive
from console.transfer.outcome import CannotTransfer, Progress
from console.transfer.tables import EXPORTED, USER, Table
from orchestrations.clock import now_ms
from orchestrations.spec.formats import FORMAT
from orchestrations.tenancy import audit, vault
from orchestrations.tenancy.models import Workspace

ROWS_PER_READ = 200


def export(slug: str, path: Path, progress: Progress) -> int:
    """Writes a workspace to a new file, and returns the number of rows."""
    workspace = Workspace.objects.filter(slug=slug).first()
    if workspace is None:
        raise CannotTransfer(f"There is no workspace `{slug}`.")
    with new_file(path) as draft, draft.open("wb") as file, _one_moment():
        packing = gzip.GzipFile("", "wb", 6, file) if path.suffix == ".gz" else nullcontext(file)
        with packing as packed:
            total = _write(workspace, packed, progress)
    audit.record(workspace, audit.COMMAND_LINE, "Exported the workspace")
    return total


@contextmanager
def _one_moment() -> Iterator[None]:
    """Reads the database as of one moment.

    Our `atomic` would take SQLite's write lock. A deferred transaction reads one snapshot and stops nobody.
    """
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
    else:
        with connection.cursor() as cursor:
            cursor.execute("BEGIN DEFERRED")
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")


def _write(workspace: Workspace, file: BufferedIOBase, progress: Progress) -> int:
    counts = {table.label: table.rows_of(workspace).count() for table in EXPORTED}
    columns = {table.label: list(table.columns) for table in EXPORTED}
    header = archive.Header(
        FORMAT, secrets.token_hex(16), now_ms(), workspace.slug, vault.seal(workspace.slug), columns, counts
    )
    file.write(archive.line(header))
    written, total = 0, sum(counts.values())
    for table in EXPORTED:
        for row in _rows(table, workspace):
            file.write(archive.line(row))
            written += 1
            if written % ROWS_PER_READ == 0:
                progress(f"Wrote {written:,} of {total:,} rows")
    file.write(archive.LAST_LINE + b"\n")
    return total


def _rows(table: Table, workspace: Workspace) -> Iterator[archive.Row]:
    """Reads a table's rows in the order of their keys, which lists and lanes follow and an import keeps."""
    holds_files = any(isinstance(column, models.BinaryField) for column in table.columns.values())
    rows = table.rows_of(workspace).order_by("pk").values(*table.columns)
    for row in rows.iterator(chunk_size=1 if holds_files else ROWS_PER_READ):
        if table.label == USER and row["home_id"] != workspace.pk:
            row["home_id"] = None  # another workspace's service account is an ordinary member of this one
        sealed = {name: vault.seal(msgspec.json.encode(row[name]).decode()) for name in table.private}
        yield archive.Row(table.label, row | sealed)
