"""What a report holds."""

from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Literal, TypeAlias

from goals.kernel.values import NO_USAGE, Usage
from orchestrations.spec.durations import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS

MOST_DAYS = 366
YEARS = range(2000, 3000)
_RUN = 200  # durations; a shorter run takes in the next


Counted: TypeAlias = Literal[
    "started",
    "reopened",
    "completed",
    "failed",
    "cancelled",
    "expired",
    "messages",
    "replies",
    "automatic_replies",
    "clocks_met",
    "clocks_breached",
]
Rated: TypeAlias = Literal["rated_good", "rated_bad"]
Grouping: TypeAlias = Literal["assignee", "team", "tag"]
OfWorkflow: TypeAlias = Literal["runs", "drafts_unedited", "drafts_edited", "drafts_discarded", "hand_overs"]
DRAFT_ENDS: tuple[OfWorkflow, ...] = ("drafts_unedited", "drafts_edited", "drafts_discarded")


def problem_with(first: date, last: date) -> str | None:
    """Says why there can be no report on these days."""
    if first.year not in YEARS or last.year not in YEARS:
        return f"Choose a year from {YEARS[0]} to {YEARS[-1]}."
    if first > last:
        return "The period ends before it begins."
    return f"A report covers at most {MOST_DAYS} days." if (last - first).days >= MOST_DAYS else None


def percent(part: int, whole: int) -> float | None:
    """Gives a share to one decimal, rounded down so that 100 means all."""
    return part * 1000 // whole / 10 if whole else None


class Period:
    """Covers whole days in a zone, the first and the last included. A day need not have 24 hours."""

    def __init__(self, first: date, last: date, zone: tzinfo) -> None:
        self.first, self.last = first, last
        *self.dates, after = (first + timedelta(days) for days in range((last - first).days + 2))
        self.edges_ms = [int(datetime.combine(day, time(), zone).timestamp()) * 1000 for day in (*self.dates, after)]
        self.start_ms, self.end_ms = self.edges_ms[0], self.edges_ms[-1]

    def place_of(self, at_ms: int) -> int | None:
        return bisect_right(self.edges_ms, at_ms) - 1 if self.start_ms <= at_ms < self.end_ms else None


class Durations:
    """Keeps times in short sorted runs, since sorting a year of them as one list would double a report's cost."""

    def __init__(self) -> None:
        self._runs: list[array[int]] = []
        self.count = self.total_ms = 0

    def extend(self, more_ms: list[int]) -> None:
        self.count += len(more_ms)
        self.total_ms += sum(more_ms)
        short = self._runs.pop() if self._runs and len(self._runs[-1]) < _RUN else ()
        if run := sorted([*short, *more_ms]):
            self._runs.append(array("q", run))

    @classmethod
    def of_all(cls, parts: Iterable["Durations"]) -> "Durations":
        whole = cls()
        for part in parts:
            whole._runs += part._runs
            whole.count += part.count
            whole.total_ms += part.total_ms
        return whole

    @property
    def median_ms(self) -> int | None:
        return self._percentile_ms(50)

    @property
    def ninetieth_ms(self) -> int | None:
        return self._percentile_ms(90)

    @property
    def mean_ms(self) -> int | None:
        return self.total_ms // self.count if self.count else None

    @property
    def longest_ms(self) -> int | None:
        return max((run[-1] for run in self._runs), default=None)

    def _percentile_ms(self, share: int) -> int | None:
        """Finds the shortest time within which that share of the durations lie, in the two units that a page shows."""
        if not self.count:
            return None
        ms = self._at((self.count * share - 1) // 100)
        unit_ms = HOUR_MS if ms >= DAY_MS else MINUTE_MS if ms >= HOUR_MS else SECOND_MS if ms >= SECOND_MS else 1
        return ms - ms % unit_ms

    def _at(self, place: int) -> int:
        """Finds the time that would stand at that place if all were in order."""
        runs = self._runs
        if len(runs) == 1:
            return runs[0][place]
        times_ms = range(min(run[0] for run in runs), max(run[-1] for run in runs) + 1)
        return times_ms[bisect_right(times_ms, place, key=lambda ms: sum(bisect_right(run, ms) for run in runs))]


@dataclass
class Sums:
    """Holds the totals of one day, of one group, or of all."""

    counts: Counter[Counted | Rated] = field(default_factory=Counter)
    first_reply: Durations = field(default_factory=Durations)
    reply: Durations = field(default_factory=Durations)
    resolution: Durations = field(default_factory=Durations)
    usage: Usage = NO_USAGE

    @property
    def good_percent(self) -> float | None:
        return percent(self.counts["rated_good"], self.counts["rated_good"] + self.counts["rated_bad"])

    @classmethod
    def of_all(cls, days: list["Sums"]) -> "Sums":
        return cls(
            sum((day.counts for day in days), Counter()),
            Durations.of_all(day.first_reply for day in days),
            Durations.of_all(day.reply for day in days),
            Durations.of_all(day.resolution for day in days),
            sum((day.usage for day in days), NO_USAGE),
        )


@dataclass
class ClockSums:
    met: int = 0
    breached: int = 0

    @property
    def met_percent(self) -> float | None:
        return percent(self.met, self.met + self.breached)


@dataclass
class NodeSums:
    title: str = ""
    stays: Durations = field(default_factory=Durations)
    usage: Usage = NO_USAGE


@dataclass
class WorkflowSums:
    title: str = ""
    counts: Counter[OfWorkflow] = field(default_factory=Counter)
    case_pks: set[int] = field(default_factory=set)  # in which it did anything that counts; without cases, goals
    usage: Usage = NO_USAGE

    @property
    def drafts(self) -> int:
        return sum(self.counts[end] for end in DRAFT_ENDS)

    @property
    def cases(self) -> int:
        return len(self.case_pks)

    @property
    def nano_usd_per_case(self) -> int | None:
        return self.usage.cost_nano_usd // self.cases if self.cases else None


class Report:
    def __init__(self, period: Period, made_at_ms: int) -> None:
        self.period, self.made_at_ms = period, made_at_ms
        self.of_cases = False
        self.days = [Sums() for _ in period.dates]
        self.clocks: defaultdict[str, ClockSums] = defaultdict(ClockSums)
        self.nodes: defaultdict[str, NodeSums] = defaultdict(NodeSums)
        self.workflows: defaultdict[str, WorkflowSums] = defaultdict(WorkflowSums)

    def total(self) -> Sums:
        return Sums.of_all(self.days)
