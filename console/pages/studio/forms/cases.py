"""The form for the `case` block: the inbox, the calendar, clocks and their ladders."""

import calendar
import re
from dataclasses import dataclass
from functools import cache, partial
from statistics import mode

import holidays
from django.utils import timezone

from console.pages.studio.forms import inputs
from console.pages.studio.forms.offers import Offers
from console.pages.studio.forms.parts import Control, Group, Part, Slot, row
from orchestrations.editing import names
from orchestrations.spec.calendar import WEEKDAYS, Calendar, zone_names
from orchestrations.spec.case_policy import ASSIGNEE, PRIORITIES, CasePolicy
from orchestrations.spec.durations import DAY_MS, HOUR_MS, format_duration, parse_duration

_RANGE = re.compile(r"(\d{1,2})(?:[:.](\d\d))?\s*(?:-|–|—|to)\s*(\d{1,2})(?:[:.](\d\d))?")
_AT_DEADLINE = "at the deadline"
_ADOPT = {"pinned": "Stay on their version", "at_rest": "Move when their inbox next wakes"}


def case(slot: Slot, offers: Offers) -> list[Part]:
    switch = inputs.toggle(slot, "Runs cases", {}, help="A case has a key, an inbox and clocks.")
    if slot.get() is None:
        return [Group("Cases", [switch], name=slot.name)]
    usual = CasePolicy()
    inbox: list[Part] = [
        switch,
        row(
            inputs.duration(slot["quiet_window_ms"], "Quiet window", usual.quiet_window_ms),
            inputs.duration(slot["max_wait_ms"], "Longest wait", usual.max_wait_ms),
        ),
        inputs.duration(slot["idle_end_ms"], "Close an idle case after", usual.idle_end_ms),
        inputs.choice(slot["adopt"], "After publishing, open cases", _ADOPT, usual.adopt),
    ]
    clocks = slot["clocks"]
    clock_id = names.unused("reply", [clock.get("clock_id") for clock in clocks.get([])])
    fresh = {"clock_id": clock_id, "starts": "message", "stops": "reply", "target_ms": 4 * HOUR_MS}
    boxes: list[Part] = [_clock(clock, _Time.of(clock, slot["calendar"]), offers) for clock in clocks.entries()]
    burst = "A burst of messages is answered once it has gone quiet, or has waited the longest wait."
    return [
        Group("Cases", inbox, name=slot.name, help=burst),
        Group("Clocks", [*boxes, inputs.adder(clocks, "Add a clock", fresh)], name=clocks.name),
        Group("Calendar", _calendar(slot["calendar"]), name=slot["calendar"].name),
    ]


@cache
def _zones() -> dict[str, str]:
    return {name: name.replace("_", " ") for name in sorted(zone_names())}


@cache
def _countries() -> dict[str, list[str]]:
    return holidays.list_supported_countries(include_aliases=False)


@cache
def _country_names() -> dict[str, str]:
    entries = holidays.registry.COUNTRIES.values()
    return {code: re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name) for name, code, *_ in entries}


def _calendar(slot: Slot) -> list[Part]:
    hours = {day: [["09:00", "17:00"]] for day in WEEKDAYS[:5]}
    switch = inputs.toggle(
        slot, "Has business hours", {"timezone": timezone.get_current_timezone_name(), "hours": hours}
    )
    if slot.get() is None:
        return [switch]
    off = slot.optional("holidays")

    def choose_country(code: str) -> None:
        off["subdivision"].clear()
        off["country"].put(code or None)

    country = off["country"].get("")
    regions = {code: code for code in _countries().get(country, [])}
    days: list[Part] = [_hours(slot["hours"][day], name) for day, name in zip(WEEKDAYS, calendar.day_name, strict=True)]
    parts: list[Part] = [
        switch,
        inputs.choice(slot["timezone"], "Time zone", _zones(), "UTC"),
        Group("", days, "plain", slot["hours"].name, "Open hours, such as 09:00–12:00, 13:00–17:00"),
        inputs.chooser(
            off["country"].name, "Public holidays", country, {"": "None"} | _country_names(), choose_country
        ),
    ]
    if regions or off["subdivision"].get():
        parts.append(inputs.choice(off["subdivision"], "Region", {"": "The whole country"} | regions))
    return [*parts, inputs.words(off["dates"], "Other closed days", placeholder="2027-01-04, 2027-12-24")]


def _hours(slot: Slot, day: str) -> Control:
    def read(typed: str) -> list[list[str]]:
        found = [_RANGE.fullmatch(part) for part in inputs.split(typed)]
        ends = [[f"{int(it[1]):02}:{it[2] or '00'}", f"{int(it[3]):02}:{it[4] or '00'}"] for it in found if it]
        if len(ends) < len(found):
            raise ValueError("Write hours like 09:00–17:00, on a 24-hour clock.")
        for it, (opens, closes) in zip(filter(None, found), ends, strict=True):
            if closes < opens <= "12:59" and len(it[3]) == 1:
                raise ValueError(f"“{it[0]}” could end in the afternoon or the next morning. Write 17:00 or 05:00.")
        return ends

    return inputs.parsed(slot, day, ", ".join("–".join(ends) for ends in slot.get([])), read, placeholder="Closed")


@dataclass(frozen=True)
class _Time:
    """Reads and writes a clock's durations. Where it counts business hours, a day that is typed is a working day."""

    day_ms: int = DAY_MS
    week_ms: int = 7 * DAY_MS

    @classmethod
    def of(cls, clock: Slot, calendar: Slot) -> "_Time":
        if not clock["business_hours"].get() or calendar.get() is None or any(Calendar.read(calendar.get()).problems()):
            return cls()
        hours = calendar["hours"].get({})
        days = [Calendar.read({"hours": {day: spans}}).open_ms_per_week for day, spans in hours.items() if spans]
        return cls(mode(days), sum(days))

    def read(self, typed: str) -> int:
        return parse_duration(typed, day_ms=self.day_ms, week_ms=self.week_ms)

    def shown(self, ms: int) -> str:
        if self == _Time() or ms < DAY_MS:
            return format_duration(ms)
        return f"{ms // HOUR_MS} h {format_duration(ms % HOUR_MS) if ms % HOUR_MS else ''}".strip()

    def control(self, slot: Slot, label: str, placeholder: str) -> Control:
        ms = slot.get()
        control = inputs.parsed(slot, label, "" if ms is None else self.shown(ms), self.read, placeholder=placeholder)
        if ms and self.day_ms < min(ms, DAY_MS):
            control.help = f"That is {ms / self.day_ms:.3g} working days."
        return control


def _clock(slot: Slot, time: _Time, offers: Offers) -> Group:
    by_priority, ladder = slot.optional("by_priority"), slot["ladder"]
    targets: list[Part] = [time.control(by_priority[level], level.capitalize(), "The same") for level in PRIORITIES]
    rungs: list[Part] = [_rung(rung, time, offers) for rung in ladder.entries()]
    rungs.append(inputs.adder(ladder, "Add a rung", {"offset_ms": 0, "notify": ASSIGNEE}))
    parts: list[Part] = [
        row(inputs.text(slot["clock_id"], "Clock name", lazy=True), inputs.remover(slot, "Remove this clock")),
        time.control(slot["target_ms"], "Target", "e.g. 4 h"),
        row(
            inputs.choice(slot["starts"], "Starts at", {"open": "Opening", "message": "A message"}, "open"),
            inputs.choice(slot["stops"], "Stops at", {"reply": "Our reply", "close": "Closing"}, "close"),
        ),
        inputs.flag(slot["business_hours"], "Count business hours only"),
        inputs.flag(slot["pause_for_customer"], "Pause while we wait for the customer"),
        Group("Targets by priority", [row(*targets[:2]), row(*targets[2:])], "folded", f"{slot.name}.by_priority"),
        Group("Ladder", rungs, "plain", ladder.name),
    ]
    return Group("", parts, "box", slot.name)


def _read_offset(time: _Time, typed: str) -> int:
    *amount, last = typed.lower().split()
    if typed.strip().lower() == _AT_DEADLINE:
        return 0
    if last in ("before", "after"):
        return abs(time.read(" ".join(amount))) * (-1 if last == "before" else 1)
    offset_ms = time.read(typed)
    if offset_ms > 0 and not typed.strip().startswith("+"):
        raise ValueError(f"Before or after the deadline? Write “{time.shown(offset_ms)} before”, for one.")
    return offset_ms


def _rung(slot: Slot, time: _Time, offers: Offers) -> Group:
    offset_ms = slot["offset_ms"].get(0)
    shown = f"{time.shown(abs(offset_ms))} {'before' if offset_ms < 0 else 'after'}" if offset_ms else _AT_DEADLINE
    when = inputs.parsed(
        slot["offset_ms"], "Fires", shown, partial(_read_offset, time), placeholder="e.g. 15 min before"
    )
    parts: list[Part] = [
        row(when, inputs.remover(slot, "Remove this rung")),
        row(
            inputs.text(slot["notify"], "Notify", suggestions=[ASSIGNEE, *offers.addressees]),
            inputs.text(slot["escalate_to"], "Escalate to", suggestions=offers.addressees),
        ),
        inputs.text(slot["raise"], "Raise an event in the inbox", placeholder="e.g. overdue"),
    ]
    return Group("", parts, "box", slot.name)
