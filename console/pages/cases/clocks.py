"""A clock as it is shown, with the sum that leads from its start to its deadline."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Literal
from zoneinfo import ZoneInfo

from console.pages import times
from goals.kernel.case_state import Clock
from goals.kernel.rules.clocks import rules_of
from goals.kernel.turn import Turn
from orchestrations.spec.calendar import WEEKDAYS, AllHours, Calendar, ms_of
from orchestrations.spec.case_policy import ASSIGNEE, ClockSpec, Rung

LINES_SHOWN = 40


@dataclass(frozen=True)
class Face:
    clock: Clock
    state: str  # for the `status` tag
    tone: str
    has_new_deadline: bool = False  # it has run out, and a change of priority has moved its deadline since


@dataclass(frozen=True)
class Line:
    kind: Literal["counted", "paused", "holiday", "more", "earlier_pauses"]
    from_ms: int
    to_ms: int = 0
    counted_ms: int = 0
    holiday: str = ""
    day: date | None = None

    @property
    def starts(self) -> datetime:
        return times.local(self.from_ms)

    @property
    def ends(self) -> datetime:
        return times.local(self.to_ms)


@dataclass(frozen=True)
class Step:
    at_ms: int
    does: str
    has_fired: bool


@dataclass(frozen=True)
class Arithmetic:
    face: Face
    spec: ClockSpec
    zone: str  # of its calendar; empty where every hour counts
    used_ms: int
    lines: list[Line]  # to its deadline, or to where it stands still
    ladder: list[Step]

    @property
    def total_ms(self) -> int:
        return sum(line.counted_ms for line in self.lines)

    @property
    def reaches_deadline(self) -> bool:
        clock = self.face.clock
        stands_at_ms = clock.paused_at_ms or clock.stopped_at_ms
        return stands_at_ms is None or (clock.deadline_at_ms or 0) <= stands_at_ms

    @property
    def left_ms(self) -> int:
        return max(0, self.face.clock.target_ms - self.used_ms)


def face_of(clock: Clock, now_ms: int) -> Face:
    if clock.breached:
        has_moved = clock.breached_at_ms not in (None, clock.deadline_at_ms) or (clock.deadline_at_ms or 0) > now_ms
        return Face(clock, "breached", "danger", has_moved)
    if clock.at_risk_at_ms is not None and clock.at_risk_at_ms <= now_ms:
        return Face(clock, "at_risk", "warning")
    return Face(clock, "met" if clock.state == "stopped" else clock.state, "neutral")


def arithmetic_of(view: Turn, clock: Clock, *, stopped_by_the_end: bool) -> Arithmetic:
    """Works out the sum from a clock's start to its deadline. The clock must have started."""
    assert clock.deadline_at_ms is not None
    spec, calendar = rules_of(view, clock)
    stands_at = [at_ms for at_ms in (clock.paused_at_ms, clock.stopped_at_ms) if at_ms is not None]
    used_ms = calendar.open_ms(clock.started_at_ms, min([view.now_ms, *stands_at])) - clock.paused_ms
    ladder = [
        Step(at_ms, _does(rung), place < clock.rungs_fired)
        for place, (rung, at_ms) in enumerate(zip(spec.rungs, clock.rungs_at_ms, strict=True))
    ]
    lines = _lines(clock, calendar, min([clock.deadline_at_ms, *stands_at]))
    zone = calendar.timezone if isinstance(calendar, Calendar) else ""
    face = face_of(clock, view.now_ms)
    is_unmet = spec.stops == "reply" or view.case.merge  # which Reports count as neither, too
    if face.state == "met" and stopped_by_the_end and is_unmet:
        face = Face(clock, "stopped", "neutral")
    return Arithmetic(face, spec, zone, max(0, used_ms), lines, ladder)


def _lines(clock: Clock, calendar: Calendar | AllHours, until_ms: int) -> list[Line]:
    pauses = [pause for pause in clock.pauses if pause[0] < until_ms]
    lines = [Line("paused", *pause) for pause in pauses]
    starts, ends = [clock.started_at_ms, *(end for _, end in pauses)], [*(start for start, _ in pauses), until_ms]
    for from_ms, to_ms in zip(starts, ends, strict=True):
        lines += _running(calendar, from_ms, to_ms) if from_ms < to_ms else []
    lines.sort(key=lambda line: (line.from_ms, line.to_ms))
    if rest := lines[LINES_SHOWN:]:
        lines[LINES_SHOWN:] = [Line("more", rest[0].from_ms, until_ms, sum(line.counted_ms for line in rest))]
    # A clock remembers when its latest pauses were, and of the others only their sum.
    if earlier_ms := clock.paused_ms - sum(calendar.open_ms(*pause) for pause in clock.pauses):
        lines.append(Line("earlier_pauses", clock.started_at_ms, counted_ms=-earlier_ms))
    return lines


def _running(calendar: Calendar | AllHours, from_ms: int, to_ms: int) -> Iterator[Line]:
    if isinstance(calendar, AllHours):
        yield Line("counted", from_ms, to_ms, to_ms - from_ms)
        return
    yield from (Line("counted", start, end, end - start) for start, end in calendar.open_periods(from_ms, to_ms))
    for day, name in calendar.holidays_between(from_ms, to_ms).items():
        if calendar.hours.get(WEEKDAYS[day.weekday()]):
            midnight_ms = ms_of(datetime.combine(day, time(), ZoneInfo(calendar.timezone)))
            yield Line("holiday", max(from_ms, midnight_ms), holiday=name, day=day)


def _does(rung: Rung) -> str:
    def named(name: str | None) -> str:
        return "the assignee" if name == ASSIGNEE else name or ""

    effects = {"notify": named(rung.notify), "escalate to": named(rung.escalate_to), "raise": rung.raises}
    said = ", ".join(f"{verb} {whom}" for verb, whom in effects.items() if whom)
    return said[:1].upper() + said[1:]
