from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrations.spec.calendar import WEEKDAYS, Calendar

SLOT = timedelta(minutes=15)
SLOT_MS = 15 * 60_000
# Each with a day on which its clocks change: at midnight, by half an hour, or from an odd offset.
CHANGES = [
    ("Europe/Berlin", date(2027, 3, 28)),
    ("Europe/Berlin", date(2027, 10, 31)),
    ("America/New_York", date(2027, 3, 14)),
    ("America/New_York", date(2027, 11, 7)),
    ("America/Santiago", date(2027, 4, 4)),
    ("America/Santiago", date(2027, 9, 5)),
    ("Australia/Lord_Howe", date(2027, 10, 3)),
    ("Pacific/Chatham", date(2027, 4, 4)),
    ("Asia/Kathmandu", date(2027, 12, 31)),
]

half_hours = st.integers(0, 48).map(lambda count: f"{count // 2:02}:{count % 2 * 30:02}")
ranges = st.lists(half_hours, min_size=2, max_size=2, unique=True).filter(lambda ends: ends[0] != "24:00")
weeks = st.dictionaries(st.sampled_from(WEEKDAYS), st.lists(ranges, min_size=1, max_size=2), min_size=1)


def instant(day, clock_time, zone):
    hours, minutes = map(int, clock_time.split(":"))
    return (datetime(day.year, day.month, day.day, tzinfo=zone) + timedelta(hours=hours, minutes=minutes)).astimezone(
        UTC
    )


def is_open(moment, zone, hours, closed):
    """By looking at the shifts of that day and the day before, with nothing but the standard library."""
    today = moment.astimezone(zone).date()
    return today not in closed and any(
        instant(day, opens, zone) <= moment < instant(day + timedelta(days=closes < opens), closes, zone)
        for day in (today, today - timedelta(days=1))
        for opens, closes in hours.get(WEEKDAYS[day.weekday()], [])
    )


@settings(max_examples=250)
@given(st.sampled_from(CHANGES), weeks, st.sets(st.integers(-3, 3), max_size=2), st.integers(-400, 100), st.data())
def test_business_time_agrees_with_counting_every_quarter_of_an_hour(change, hours, days_off, start_slot, data):
    (name, day), zone = change, ZoneInfo(change[0])
    closed = {day + timedelta(days=offset) for offset in days_off}
    calendar = Calendar.read({"timezone": name, "hours": hours, "holidays": {"dates": sorted(map(str, closed))}})
    start = instant(day, "00:00", UTC) + start_slot * SLOT
    start_ms, slots = int(start.timestamp() * 1000), 9 * 96
    counted = [start_ms + n * SLOT_MS for n in range(slots) if is_open(start + n * SLOT, zone, hours, closed)]
    end_ms = start_ms + slots * SLOT_MS

    assert list(calendar.problems()) == []
    assert calendar.open_ms(start_ms, end_ms) == len(counted) * SLOT_MS
    assert [
        at for opens, closes in calendar.open_periods(start_ms, end_ms) for at in range(opens, closes, SLOT_MS)
    ] == counted
    if counted:
        many = data.draw(st.integers(1, len(counted)))
        assert calendar.shift(start_ms, many * SLOT_MS) == counted[many - 1] + SLOT_MS
        assert calendar.shift(end_ms, -many * SLOT_MS) == counted[-many]


def test_public_holidays_are_skipped_across_the_new_year_and_named():
    hours = {day: [["09:00", "17:00"]] for day in WEEKDAYS[:5]}
    calendar = Calendar.read({"timezone": "UTC", "hours": hours, "holidays": {"country": "DE"}})
    start_ms = int(datetime(2026, 12, 31, 16, tzinfo=UTC).timestamp() * 1000)

    due_ms = calendar.shift(start_ms, 2 * 3_600_000)

    assert datetime.fromtimestamp(due_ms / 1000, UTC) == datetime(2027, 1, 4, 10, tzinfo=UTC)
    assert calendar.holidays_between(start_ms, due_ms) == {date(2027, 1, 1): "New Year's Day"}
