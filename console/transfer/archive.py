"""The file: JSON Lines, gzipped if its name ends in `.gz`. A header, a line for each row, and a last line.

A row of an older format is upgraded as it is read. A new table, or a new column with a default, needs no upgrade.
"""

import gzip
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Annotated, Any

import msgspec

from console.transfer.outcome import CannotTransfer
from console.transfer.tables import BY_LABEL
from orchestrations.spec.formats import FORMAT

_GZIP = b"\x1f\x8b"
_HEADER_BYTES = 65_536


class Header(msgspec.Struct):
    outlast_export: Annotated[int, msgspec.Meta(ge=1)]  # its format
    export_id: str
    exported_at_ms: int
    workspace: str
    key_check: str  # sealed, so that an import can tell whether it holds the key to the secrets
    columns: dict[str, list[str]]
    counts: dict[str, int]


class Row(msgspec.Struct, forbid_unknown_fields=True):
    table: str
    row: dict[str, Any]


LAST_LINE = b'{"end":true}'


def line(content: Header | Row) -> bytes:
    return msgspec.json.encode(content) + b"\n"


@contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(len(_GZIP)).startswith(_GZIP) else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CannotTransfer(f"{path} is damaged or cut short: {error}. Nothing was imported.") from None


def is_export(path: Path) -> bool:
    with opened(path) as file:
        return b'"outlast_export"' in file.read(_HEADER_BYTES)


def header_of(file: BufferedIOBase) -> Header:
    try:
        document = msgspec.json.decode(file.readline().removeprefix(BOM_UTF8), type=dict[str, Any])
        if isinstance(written_in := document.get("outlast_export"), int) and written_in > FORMAT:
            raise CannotTransfer(f"This export is in format {written_in}, and this release reads {FORMAT}. Upgrade it.")
        header = msgspec.convert(document, Header)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise CannotTransfer(f"The export's first line is not its whole header: {error}.") from None
    for label, columns in header.columns.items() if header.outlast_export == FORMAT else ():
        known = BY_LABEL[label].columns if label in BY_LABEL else {}
        if header.counts.get(label) and (unknown := [name for name in columns if name not in known]):
            raise CannotTransfer(f"A later release made this export: it has `{label}.{unknown[0]}`. Upgrade this one.")
    return header


def rows(file: BufferedIOBase) -> Iterator[tuple[int, bytes]]:
    """Reads the lines after the header, with their numbers."""
    for number, padded in enumerate(file, 2):
        text = padded.strip()
        if len(text) < 2 * len(LAST_LINE) and b"".join(text.split()) == LAST_LINE:
            if any(rest.strip() for rest in file):  # reading to the end also makes gzip check its sum
                raise CannotTransfer(f"The export goes on after its last line, {number:,}. Nothing was imported.")
            return
        if text:
            yield number, text
    raise CannotTransfer("The export is cut short: its last line is missing. Nothing was imported.")
