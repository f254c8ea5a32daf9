"""Lists the files of a folder, a zip or an upload. None is read until it is wanted, and none past its limit."""

import os
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from goals.articles.keeping import InvalidArticle
from orchestrations.limits import MIB
from orchestrations.spec.documents import storable

FILE_BYTES = 2 * MIB
IMPORT_BYTES = 50 * MIB
IMPORT_FILES = 10_000

MARKDOWN, HTML, TEXT = (".md", ".markdown", ".mdx"), (".html", ".htm"), (".txt", ".text")
SUFFIXES = (*MARKDOWN, *HTML, *TEXT)
_LEFT_BY_SYSTEMS = ("__MACOSX", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True, slots=True)
class File:
    path: PurePosixPath
    size_bytes: int
    open: Callable[[], IO[bytes]]

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def content(self) -> bytes:
        if self.suffix not in SUFFIXES:
            raise InvalidArticle("It is not Markdown (.md), HTML (.html) or text (.txt).")
        if self.size_bytes > FILE_BYTES:
            raise InvalidArticle(f"It is larger than the limit of {FILE_BYTES // MIB} MiB.")
        try:
            with self.open() as stream:
                return stream.read(self.size_bytes + 1)
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError):
            raise InvalidArticle("It is damaged in the zip.") from None
        except OSError as error:
            raise InvalidArticle(f"It cannot be read: {error.strerror}.") from None


def path_of(name: str) -> PurePosixPath:
    """Spells a path in one way, whichever system wrote it. It names an article, and is never opened."""
    return PurePosixPath(unicodedata.normalize("NFC", storable(name)).replace("\\", "/").lstrip("/"))


def at(path: Path) -> list[File]:
    """Lists what is in a folder or a zip on this machine, or else the one file. A folder's name is in each path."""
    if path.suffix.lower() == ".zip" and path.is_file():
        return in_zip(path, path.name)
    top = Path(os.path.abspath(path))  # noqa: PTH100 - `resolve` would take the name of a link's target
    top.stat()
    found = sorted(each for each in top.rglob("*") if each.is_file()) if top.is_dir() else [top]
    return [
        File(
            path_of(str(each.relative_to(top.parent)).lstrip(".")),
            each.stat().st_size,
            partial(_open_inside, top, each),
        )
        for each in found
    ]


def in_zip(source: Path | IO[bytes], name: str) -> list[File]:
    try:
        archive = zipfile.ZipFile(source, metadata_encoding="utf-8")  # which macOS writes without saying so
    except UnicodeDecodeError:
        raise InvalidArticle(f"A file's name in {name} is not UTF-8. Rename it, or import the folder.") from None
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        raise InvalidArticle(f"{name} is not a zip, or is damaged.") from None
    entries = (entry for entry in archive.infolist() if not entry.filename.endswith(("/", "\\")))
    return [File(path_of(entry.filename), entry.file_size, partial(_unpack, archive, entry)) for entry in entries]


def within_limits(found: Iterable[File]) -> list[File]:
    """Leaves out hidden files, and refuses too many or too much before any is read."""
    shown = [file for file in found if not any(map(_is_hidden, file.path.parts))]
    if not shown:
        raise InvalidArticle("There are no files to import.")
    if len(shown) > IMPORT_FILES:
        raise InvalidArticle(f"There are {len(shown):,} files, and one import takes {IMPORT_FILES:,}.")
    if (
        sum(file.size_bytes for file in shown if file.suffix in SUFFIXES and file.size_bytes <= FILE_BYTES)
        > IMPORT_BYTES
    ):
        raise InvalidArticle(f"The articles come to more than {IMPORT_BYTES // MIB} MiB. Import them in parts.")
    return sorted(shown, key=lambda file: file.path)


def _is_hidden(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name in _LEFT_BY_SYSTEMS


def _open_inside(folder: Path, path: Path) -> IO[bytes]:
    if not path.resolve().is_relative_to(folder.resolve()):
        raise InvalidArticle("It is a link to a file outside the folder.")
    return path.open("rb")


def _unpack(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if entry.flag_bits & 1:
        raise InvalidArticle("It is protected by a password.")
    # `zipfile` unpacks only these a bounded piece at a time.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InvalidArticle("It is packed by an unusual method. Make the zip with Deflate, which is the usual one.")
    return archive.open(entry)
