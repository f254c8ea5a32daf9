"""Files that hold a copy of the data."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrations.errors import Conflict


class FileInTheWay(Conflict):
    code = "file_exists"


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Gives a draft to fill. It appears under its name whole or not at all, and only its owner can read it."""
    if path.exists():
        raise FileInTheWay(f"{path} exists, and is never overwritten. Name a new file.")
    path.parent.stat()  # so that a missing folder is named, and not the draft in it
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", suffix=".partial", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        draft.touch(mode=0o600)
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.rename(path)
