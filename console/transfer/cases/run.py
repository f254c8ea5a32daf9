"""One run of an import: where its cases go, and what has become of them."""

import sqlite3
from collections import Counter
from dataclasses import dataclass, field

from console.transfer.outcome import Progress, Shelf
from goals.desk.importing import Stored
from orchestrations.models import Orchestration


@dataclass
class Run:
    door: Orchestration
    scratch: sqlite3.Connection  # a temporary file, for whatever grows with the source
    progress: Progress
    shelf: Shelf
    counts: Counter[str] = field(default_factory=Counter)
    remarks: Counter[str] = field(default_factory=Counter)  # by sentence, with `{}` for its count

    def count(self, stored: Stored) -> None:
        if stored.was_erased:
            self.remarks["Left out, since they were deleted here before: {}."] += 1
            return
        self.counts["new" if stored.is_new else "changed" if stored.is_changed else "same"] += 1
        self.counts["messages"] += len(stored.added)
        if stored.as_notes:
            self.remarks["Messages added as notes, since their cases have gone on here: {}."] += len(stored.added)

    @property
    def totals(self) -> str:
        counts = self.counts
        return (
            f"new cases: {counts['new']:,}, updated: {counts['changed']:,}, already here: {counts['same']:,}, "
            f"messages added: {counts['messages']:,}"
        )
