"""Works out the times of a schedule, from a cron expression in a time zone or from an interval."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count, islice, takewhile
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from orchestrations import limits
from orchestrations.spec.calendar import zone_names
from orchestrations.spec.documents import Json
from orchestrations.spec.durations import SECOND_MS, format_duration

MOST_COUNTED = 1_000  # of the times of a cron expression that an outage has passed

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Passed(NamedTuple):
    """The latest time that has come, and how many came before it. That is None if they are too many to count."""

    latest_ms: int
    earlier: int | None


@dataclass(frozen=True)
class Recurrence:
    cron: str = ""
    every_ms: int | None = None
    timezone: str = "UTC"

    def problem(self) -> str | None:
        """Says, in a sentence, why this gives no times."""
        if bool(self.cron) == (self.every_ms is not None):
            return "Give either `cron` or `every_ms`."
        if self.timezone not in zone_names():
            return f"`{self.timezone[:80]}` is not a time zone such as Europe/Berlin."
        if self.every_ms is not None:
            fits = SECOND_MS <= self.every_ms <= limits.DURATION_MS
            return None if fits else "An interval is at least 1 s, and at most 100 years."
        if len(self.cron) > limits.KEY_CHARS:
            return f"A cron expression has at most {limits.KEY_CHARS} characters."
        try:
            return None if self.next_after(0) else f"The time `{self.cron}` never comes."
        except CronSimError as error:
            fields = "minute, hour, day of the month, month and day of the week"
            return f"`{self.cron}` is not a cron expression: {str(error).lower()}. Its fields are {fields}."

    def in_words(self) -> str:
        if self.every_ms is not None:
            return f"Every {format_duration(self.every_ms)}"
        return f"{self._cron_from(0).explain()} ({self.timezone})"

    def times_after(self, after_ms: int, since_ms: int = 0) -> Iterator[int]:
        """Yields the later times in order. An interval is counted from `since_ms`."""
        if self.every_ms is not None:
            passed = max(0, (after_ms - since_ms) // self.every_ms)
            yield from count(since_ms + (passed + 1) * self.every_ms, self.every_ms)
            return
        with suppress(OverflowError):  # the calendar ends with the year 9999
            for moment in self._cron_from(after_ms):
                # In the hour that a clock repeats, cronsim gives a time of day as it first came, which may be past.
                if (at_ms := int(moment.timestamp()) * SECOND_MS) > after_ms:
                    yield (after_ms := at_ms)

    def next_after(self, after_ms: int, since_ms: int = 0) -> int | None:
        return next(self.times_after(after_ms, since_ms), None)

    def passed(self, first_ms: int, now_ms: int) -> Passed:
        """Sums up the times from `first_ms`, which is one, until now. Its cost is bounded however many they are."""
        if self.every_ms is not None:
            earlier = (now_ms - first_ms) // self.every_ms
            return Passed(first_ms + earlier * self.every_ms, earlier)
        later = takewhile(lambda at_ms: at_ms <= now_ms, self.times_after(first_ms))
        times = [first_ms, *islice(later, MOST_COUNTED + 1)]
        if len(times) <= MOST_COUNTED + 1:
            return Passed(times[-1], len(times) - 1)
        seconds = range(times[-1], now_ms + 1, SECOND_MS)
        last = bisect_left(seconds, True, key=lambda at_ms: (self.next_after(at_ms) or now_ms + 1) > now_ms)
        return Passed(seconds[last], None)

    def _cron_from(self, at_ms: int) -> CronSim:
        moment = datetime.fromtimestamp(at_ms // SECOND_MS, ZoneInfo(self.timezone))
        return CronSim(_NICKNAMES.get(self.cron.lower(), self.cron), moment)


def of_tandem(schedule: Json) -> Recurrence | str | None:
    """Reads a workflow's `schedule`. It gives None for a manual one, and a sentence for one that cannot be followed."""
    if not schedule or (isinstance(schedule, dict) and schedule.get("type") == "manual"):
        return None
    match schedule:
        case {"type": "cron", "cron_expression": str(cron)} if cron.strip():
            found = Recurrence(" ".join(cron.split()), None, str(schedule.get("timezone") or "UTC"))
        case {"type": "interval", "interval_seconds": int(seconds)} if not isinstance(seconds, bool):
            found = Recurrence(every_ms=seconds * SECOND_MS)
        case _:
            return "Give it the `type` `cron` with a `cron_expression`, or `interval` with whole `interval_seconds`."
    return found.problem() or found
