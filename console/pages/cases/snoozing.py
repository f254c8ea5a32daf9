"""The times that the snooze dialog offers."""

from datetime import datetime, time, timedelta

from console.pages import times
from orchestrations.spec.calendar import ms_of
from orchestrations.spec.durations import HOUR_MS, MINUTE_MS

MORNING = time(9)


def choices(now_ms: int) -> dict[str, int]:
    """Lists the times on offer by their labels, in the viewer's zone."""
    now = times.local(now_ms)

    def morning_in(days: int) -> int:
        return ms_of(datetime.combine(now.date() + timedelta(days), MORNING, now.tzinfo))

    return {
        "Tomorrow morning": morning_in(1),
        "In three hours": now_ms - now_ms % MINUTE_MS + 3 * HOUR_MS,
        "Next Monday": morning_in(7 - now.weekday()),
        "In a week": morning_in(7),
    }
