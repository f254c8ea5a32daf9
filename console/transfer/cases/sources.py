"""The files of an import, in folders and archives too, each as a stream."""

import gzip
import re
import tarfile
import zipfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import Any

from console.transfer.outcome import SetAside, Shelf

DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, tarfile.TarError)

_HEAD_BYTES = 65_536
_JSON_SUFFIXES = (".json", ".ndjson", ".jsonl")
_OF_ZENDESK = re.compile(rb'"(tickets?|requester_id|submitter(_id)?|author_id)"\s*:|zendesk\.com\\?/api|"end-user"')
_OF_TANDEM = re.compile(rb'"(orchestration_id|automation_?id|root_node_id)"\s*:', re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    name: str
    stream: BufferedReader
    head: bytes

    @property
    def is_mbox(self) -> bool:
        return self.head.removeprefix(BOM_UTF8).lstrip().startswith(b"From ")


def hold_cases(paths: Sequence[Path]) -> bool:
    """Tells whether files hold tickets or mail, and not Tandem's definitions, which are JSON too."""
    if any(path.is_dir() or zipfile.is_zipfile(path) for path in paths):
        return True
    for source in each(paths, lambda _: None):
        head = source.head.replace(b"\0", b"")  # of UTF-16
        if source.is_mbox or (_OF_ZENDESK.search(head) and not _OF_TANDEM.search(head)):
            return True
    return False


def each(paths: Sequence[Path], shelf: Shelf) -> Iterator[Source]:
    """Opens one file after another. Of a folder or an archive it takes only the mboxes and the JSON."""
    for path in paths:
        try:
            if path.is_dir():
                inside = sorted(one for one in path.rglob("*") if one.is_file() and ".set-aside-" not in one.name)
                for one in inside:
                    yield from _in_file(one, is_named=False)
            else:
                yield from _in_file(path, is_named=True)
        except (*DAMAGE, RuntimeError) as error:  # which is how `zipfile` refuses a password or a compression
            shelf(damaged(path.name, error))


def damaged(name: str, error: Exception) -> SetAside:
    return SetAside(name, f"It cannot be read to its end: {error}.")


def _in_file(path: Path, *, is_named: bool) -> Iterator[Source]:
    with path.open("rb") as file:
        start = file.peek(2)[:2]
        if start == b"PK":
            with zipfile.ZipFile(file) as bundle:
                for member in bundle.infolist():
                    with bundle.open(member) as stream:
                        yield from _if_wanted(f"{path.name}/{member.filename}", stream)
        elif path.name.endswith((".tgz", ".tar.gz", ".tar")):
            with tarfile.open(fileobj=file) as tar:
                for entry in tar:
                    if entry.isfile():
                        yield from _if_wanted(f"{path.name}/{entry.name}", tar.extractfile(entry))
        else:
            yield from _if_wanted(path.name, gzip.GzipFile(fileobj=file) if start == b"\x1f\x8b" else file, is_named)


def _if_wanted(name: str, stream: Any, is_named: bool = False) -> Iterator[Source]:
    with BufferedReader(stream, _HEAD_BYTES) as buffered:
        source, file = Source(name, buffered, buffered.peek(_HEAD_BYTES)), PurePosixPath(name.removesuffix(".gz"))
        if is_named or source.is_mbox or (file.suffix.lower() in _JSON_SUFFIXES and not file.name.startswith("._")):
            yield source
