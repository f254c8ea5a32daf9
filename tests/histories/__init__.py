"""Data as each format stored it, which every later release must open. `make histories` writes the current format's."""

from pathlib import Path

FOLDER = Path(__file__).parent
EXPORT, DATABASE, POSTGRES_BACKUP = "workspace.jsonl.gz", "outlast.sqlite3.gz", "postgresql.dump"
EXPECTED, ANSWERS = "expected.json", "answers.json.gz"
SECRET_KEY = "the-key-that-the-stored-histories-were-made-under"
WORKSPACE = "history"
BEGAN_AT_MS = 1_767_603_600_000  # Monday 5 January 2026, 09:00 UTC

# Each released format, and how many kinds of event it has. Add a format here when it is released.
RELEASED = {1: 55, 2: 79}


def folder_of(format_number):
    return FOLDER / f"format-{format_number}"


def folders(format_number="*"):
    return sorted({*FOLDER.glob(f"format-{format_number}"), *FOLDER.glob(f"format-{format_number}-*")})
