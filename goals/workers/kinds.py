"""Describes a kind of due row to the workers that run it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from goals.store import due
from goals.store.due import Found
from goals.store.lanes import Waiting
from goals.workers import dispatch
from orchestrations.clock import now_ms

# A wait can end a moment early. A row further off than this has moved, and will be found again.
EARLY_MS = 50


class Room(NamedTuple):
    """How many of a lane's rows may begin now, and when there is next room for more, if time alone makes it."""

    rows: int
    grows_at_ms: int | None = None


@dataclass(frozen=True)
class Kind:
    name: str
    work: Callable[[Found], object]
    room: Callable[[Waiting], Room | None] = lambda _: None  # in the lane of that row, or None for no limit
    most_per_lane: int | None = None  # at once, in one worker
    # Works on several rows of a lane in one go, and returns those that it leaves to `work`.
    together: Callable[[Sequence[Waiting]], Sequence[Waiting]] | None = None

    def may_run(self, is_held: bool) -> bool:
        """Lets only the quick kinds run in a held workspace, since only they stay inside the database.

        Schedules wait too, or a copy would start the goals that its original starts.
        """
        return not is_held or (self.name in dispatch.QUICK_KINDS and self.name != "schedule")

    def __call__(self, goal_pk: int, number: int) -> None:
        """Works on a row, if it is still there and due."""
        with dispatch.isolated(goal_pk, self.name, number):
            if (row := due.find(goal_pk, self.name, number)) and (early_ms := row.at_ms - now_ms()) <= EARLY_MS:
                time.sleep(max(early_ms, 0) / 1000)
                if self.may_run(row.is_held):
                    self.work(row)
