"""Data as each format stored it, which every later release must open. `make histories` writes the current format's."""

from pathlib import Path

FOLDER = Path(__file__).parent
EXPORT, DATABASE, EXPECTED = "workspace.jsonl.gz", "outlast.sqlite3.gz", "expected.json"
SECRET_KEY = "the-key-that-the-stored-histories-were-made-under"
WORKSPACE = "history"
BEGAN_AT_MS = 1_767_603_600_000  # Monday 5 January 2026, 09:00 UTC


def folder_of(format_number):
    return FOLDER / f"format-{format_number}"
