"""Business time: which hours count, and arithmetic on them."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import cache, cached_property, lru_cache
from typing import Annotated, Literal, TypeAlias, get_args
from zoneinfo import ZoneInfo, available_timezones

import holidays
import workclock
from pydantic import Field

from orchestrations.spec.shapes import Definition, Word

Weekday: TypeAlias = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)

# Public holidays are loaded this far ahead, and validation keeps every deadline well inside it.
HORIZON_YEARS = 12

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_DAY_MINUTES = 24 * 60
_CLOCK_TIME = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])|24:00")
zone_names = cache(available_timezones)


class Holidays(Definition):
    country: Word | None = None
    subdivision: Word | None = None
    dates: Annotated[list[Word], Field(max_length=2_000)] = []

    def named(self, years: range) -> dict[date, str]:
        public = _public_holidays(self.country, self.subdivision, years) if self.country else {}
        return {**dict.fromkeys(map(date.fromisoformat, self.dates), "Closed"), **public}

    def problems(self) -> Iterator[str]:
        for day in self.dates:
            try:
                date.fromisoformat(day)
            except ValueError:
                yield f"`{day}` is not a date such as 2027-01-04"
        if self.country is None:
            if self.subdivision:
                yield "a `subdivision` needs its `country`"
        elif self.country not in holidays.list_supported_countries():
            yield f"`{self.country}` is not a country code, such as DE, whose holidays are known"
        elif self.subdivision:
            try:
                holidays.country_holidays(self.country, subdiv=self.subdivision)
            except NotImplementedError:
                yield f"`{self.subdivision}` is not a subdivision of {self.country}"


@lru_cache(maxsize=64)
def _public_holidays(country: str, subdivision: str | None, years: range) -> dict[date, str]:
    return dict(holidays.country_holidays(country, subdiv=subdivision, years=years, language="en_US"))


class Calendar(Definition):
    """A range belongs to the day that it starts on. A holiday is off from midnight to midnight."""

    timezone: Word = "UTC"
    hours: dict[Weekday, Annotated[list[list[Word]], Field(max_length=24)]] = {}
    holidays: Holidays | None = None

    def problems(self) -> Iterator[str]:
        if self.timezone not in zone_names():
            yield f"`{self.timezone}` is not a time zone such as Europe/Berlin"
        if not any(self.hours.values()):
            yield "the calendar has no open hours"
        for day, ranges in self.hours.items():
            for ends in ranges:
                if len(ends) != 2 or not all(map(_CLOCK_TIME.fullmatch, ends)) or ends[0] == "24:00":
                    yield f"{day}: {' to '.join(ends)} is not a range such as 09:00 to 17:00"
                elif _minutes(ends[0]) == _minutes(ends[1]):
                    yield f"{day}: {ends[0]} to {ends[1]} is empty; a whole day is 00:00 to 24:00"
        if self.holidays:
            yield from self.holidays.problems()

    @property
    def open_ms_per_week(self) -> int:
        minutes: set[int] = set()
        for day, start, end in self._ranges():
            opens = day * _DAY_MINUTES + start
            length = (end - start) % _DAY_MINUTES or _DAY_MINUTES
            minutes.update(minute % (7 * _DAY_MINUTES) for minute in range(opens, opens + length))
        return len(minutes) * 60_000

    def shift(self, from_ms: int, by_ms: int) -> int:
        """Gives the time that lies so much open time later, or earlier."""
        if by_ms == 0:
            return from_ms
        schedule, start, amount = self._schedule(from_ms), moment_at(from_ms), timedelta(milliseconds=abs(by_ms))
        return ms_of(schedule.add(start, amount) if by_ms > 0 else schedule.sub(start, amount))

    def open_ms(self, from_ms: int, to_ms: int) -> int:
        return self._schedule(from_ms).between(moment_at(from_ms), moment_at(to_ms)) // _MILLISECOND

    def open_periods(self, from_ms: int, to_ms: int) -> Iterator[tuple[int, int]]:
        """Lists the stretches that count between two times."""
        schedule = self._schedule(from_ms)
        while True:
            opens, closes = map(ms_of, schedule.next_period(moment_at(from_ms)))
            if opens >= to_ms:
                return
            yield opens, min(closes, to_ms)
            from_ms = closes

    def holidays_between(self, from_ms: int, to_ms: int) -> dict[date, str]:
        first, last = (moment_at(at_ms).astimezone(ZoneInfo(self.timezone)).date() for at_ms in (from_ms, to_ms))
        known = self.holidays.named(range(first.year, last.year + 1)) if self.holidays else {}
        return {day: known[day] for day in sorted(known) if first <= day <= last}

    def _ranges(self) -> Iterator[tuple[int, int, int]]:
        for day, ranges in self.hours.items():
            yield from ((WEEKDAYS.index(day), _minutes(start), _minutes(end) % _DAY_MINUTES) for start, end in ranges)

    @cached_property
    def _schedules(self) -> dict[int, workclock.Schedule]:
        return {}

    def _schedule(self, near_ms: int) -> workclock.Schedule:
        year = moment_at(near_ms).year
        if year not in self._schedules:
            closed = self.holidays.named(range(year - HORIZON_YEARS, year + HORIZON_YEARS)) if self.holidays else {}
            days = [
                workclock.WorkDay(time(*divmod(start, 60)), time(*divmod(end, 60)), days=[day])
                for day, start, end in self._ranges()
            ]
            self._schedules[year] = workclock.Schedule([*days, workclock.Holidays(closed)], time_zone=self.timezone)
        return self._schedules[year]


class AllHours:
    """The calendar of a clock that ignores business hours."""

    def shift(self, from_ms: int, by_ms: int) -> int:
        return from_ms + by_ms

    def open_ms(self, from_ms: int, to_ms: int) -> int:
        return to_ms - from_ms


def _minutes(clock_time: str) -> int:
    hours, minutes = clock_time.split(":")
    return int(hours) * 60 + int(minutes)


def moment_at(at_ms: int) -> datetime:
    return _EPOCH + at_ms * _MILLISECOND


def ms_of(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND
