"""Runs due rows on a worker's threads. A row stays in the database until there is a thread for it."""

import logging
import random
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import takewhile

from django.db import connection

from goals.live import topics, wakes
from goals.store import due, lanes
from goals.store.lanes import Waiting
from goals.workers.kinds import Kind
from goals.workers.pool import in_an_outage, release_connection
from goals.workers.seating import Seating
from orchestrations.clock import now_ms

LOOK_EVERY_MS = 1_000
ROWS_PER_LANE = 48
ROWS_TOGETHER = 50
# After a look it rests for several times as long as that took, so that looking leaves time for working.
REST_FACTOR, LONGEST_REST_MS = 3, 200
# A longer silence than this may have been the database's, which has then kept every worker from its heartbeat.
OUT_OF_TOUCH_MS = 3_000

logger = logging.getLogger(__name__)


class Crew:
    """Looks for due rows when it is rung, and once a second anyway. Looking writes nothing.

    Two workers may pick the same row. Whichever is second finds it gone or claimed.
    """

    def __init__(self, name: str, kinds: Mapping[str, Kind], threads: int) -> None:
        self._name, self._kinds, self._seating = name, kinds, Seating(threads)
        self._pool = ThreadPoolExecutor(self._seating.seats, name)
        self._foreman = threading.Thread(target=self._run, name=f"{name}-foreman", daemon=True)
        self._changed = threading.Condition()  # guards all that follows
        self._lanes: dict[str, list[Waiting]] = {}  # what the last look found, each in the order of taking
        self._running: dict[tuple[int, str, int], Waiting] = {}
        self._tried_at_ms: dict[Waiting, int] = {}  # a row that its work has left as it was must not be spun on
        self._look_at_ms = self._rests_until_ms = self._looked_at_ms = self._in_touch_since_ms = 0
        self._has_left_rows = self._is_stopping = False

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def start(self) -> None:
        self._foreman.start()

    def stop(self) -> None:
        """Takes no more rows, and waits for the work under way."""
        with self._changed:
            self._is_stopping = True
            self._changed.notify()
        self._pool.shutdown()

    def ring(self) -> None:
        with self._changed:
            self._look_at_ms = 0
            self._changed.notify()

    def _run(self) -> None:
        with wakes.subscribed([topics.crew(self._name)], self.ring):
            while self._hand_out_until_the_next_look():
                with _surviving("A worker could not look for due work"):  # or no deadline would fire again
                    self._look()
        connection.close()

    def _hand_out_until_the_next_look(self) -> bool:
        with self._changed:
            while not self._is_stopping:
                at_ms = now_ms()
                while row := self._seating.next_of(rows[0] for rows in self._lanes.values() if self._can(rows, at_ms)):
                    self._seating.sit(row)
                    self._pool.submit(self._work_on, self._take(row, at_ms))
                    self._look_again_if_drained(row.lane)
                look_at_ms = max(self._look_at_ms, self._rests_until_ms)
                if not at_ms < look_at_ms <= at_ms + LOOK_EVERY_MS:  # or the clock has been set back
                    self._look_at_ms = at_ms + LOOK_EVERY_MS
                    return True
                coming_ms = (rows[0].sweep_at_ms for rows in self._lanes.values() if rows)
                self._changed.wait(min([look_at_ms, *(ms for ms in coming_ms if ms > at_ms)]) / 1000 - at_ms / 1000)
        return False

    def _take(self, first: Waiting, at_ms: int) -> list[Waiting]:
        """Takes a lane's first row or, of a kind that is worked on together, its first few that are due."""
        lane = self._lanes[first.lane]
        most = ROWS_TOGETHER if self._kinds[first.kind].together else 1
        rows = list(takewhile(lambda row: row.sweep_at_ms <= at_ms, lane[:most]))
        del lane[: len(rows)]
        self._running |= {row.key: row for row in rows}
        return rows

    def _look_again_if_drained(self, lane: str) -> None:
        if self._has_left_rows and not self._lanes.get(lane):
            self._look_at_ms = 0

    def _can(self, rows: list[Waiting], at_ms: int) -> bool:
        if not rows or rows[0].sweep_at_ms > at_ms:
            return False
        most = self._kinds[rows[0].kind].most_per_lane
        return most is None or self._seating.held_by(rows[0].lane) < most

    def _look(self) -> None:
        began_ms = now_ms()
        wanted = {name: 4 * ROWS_TOGETHER if kind.together else ROWS_PER_LANE for name, kind in self._kinds.items()}
        per_lane = {name: rows + len(self._running) for name, rows in wanted.items()}
        found, has_left_rows = lanes.heads(per_lane, began_ms + due.LOOKAHEAD_MS)
        if abs(now_ms() - self._looked_at_ms) > OUT_OF_TOUCH_MS:
            self._in_touch_since_ms = now_ms()
        self._looked_at_ms, again_at_ms = now_ms(), began_ms + LOOK_EVERY_MS
        with self._changed:
            self._has_left_rows = True  # until that is known, work that ends asks for another look
            self._tried_at_ms = {row: ms for row, ms in self._tried_at_ms.items() if 0 <= began_ms - ms < LOOK_EVERY_MS}
            busy, tried = set(self._running), set(self._tried_at_ms)
        for lane, rows in found.items():
            fresh = [row for row in rows if row.key not in busy and row not in tried] if self._is_open(rows[0]) else []
            if fresh and (room := self._kinds[fresh[0].kind].room(fresh[0])):
                del fresh[max(0, room.rows - sum(row.key in busy for row in rows)) :]
                again_at_ms = min(again_at_ms, room.grows_at_ms or again_at_ms)
            found[lane] = _apart_from_other_workers(fresh, wanted[rows[0].kind])
            has_left_rows |= len(fresh) < len(rows)
        with self._changed:
            if not (found or self._running):
                self._seating.forget_turns()
            self._lanes, self._has_left_rows = found, has_left_rows
            self._look_at_ms = min(self._look_at_ms, again_at_ms)
            if busy - self._running.keys() and has_left_rows:
                self._look_at_ms = 0
            self._rests_until_ms = now_ms() + min(REST_FACTOR * (now_ms() - began_ms), LONGEST_REST_MS)

    def _is_open(self, row: Waiting) -> bool:
        if row.kind == "lease" and now_ms() - self._in_touch_since_ms < OUT_OF_TOUCH_MS:
            return False
        return self._kinds[row.kind].may_run(row.held_since_ms is not None)

    def _work_on(self, rows: list[Waiting]) -> None:
        first, kind = rows[0], self._kinds[rows[0].kind]
        with _surviving(f"Due work of the kind `{first.kind}` could not be put off"):  # the pool would hide it
            for row in kind.together(rows) if kind.together and len(rows) > 1 else rows:
                kind(row.goal_pk, row.number)
        with self._changed:
            for row in rows:
                del self._running[row.key]
            self._tried_at_ms |= dict.fromkeys(rows, now_ms())
            self._seating.leave(first)
            self._look_again_if_drained(first.lane)
            self._changed.notify()


@contextmanager
def _surviving(complaint: str) -> Iterator[None]:
    try:
        with in_an_outage("Due work"):
            try:
                yield
            finally:
                release_connection()
    except Exception:
        logger.exception(complaint)


def _apart_from_other_workers(rows: list[Waiting], count: int) -> list[Waiting]:
    """Shuffles the oldest rows of a backlog, so that two workers seldom pick the same one."""
    at_ms, oldest = now_ms(), rows[:count]
    if len(oldest) < count or oldest[-1].sweep_at_ms > at_ms:
        return rows
    return random.sample(oldest, len(oldest)) + rows[count:]
