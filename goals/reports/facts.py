"""The single things that a report counts, and their totals over a span of time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from goals.reports.figures import Counted, Grouping, OfWorkflow, Rated
from orchestrations.spec.durations import DAY_MS, HOUR_MS, MINUTE_MS

QUARTER_MS = 15 * MINUTE_MS  # in every time zone, a day begins with one
BLOCK_MS = 2 * HOUR_MS  # spares a long report most of its rows

Figure: TypeAlias = (
    Counted | Rated | OfWorkflow | Literal["first_reply", "reply", "resolution", "stay", "case", "tokens", "cost"]
)
Subject: TypeAlias = Literal["all", "clock", "node", "workflow"]
# By a fact's name: each value if it is one of `_LISTED`, and otherwise their sum alone.
Totals: TypeAlias = dict[str, list[int]]
# A grouping, and the key of a person's or a team's name or a tag. That is empty for the cases that have none.
Group: TypeAlias = tuple[Grouping, str]

# The figures that are also kept for each group.
GROUPED: tuple[Figure, ...] = (
    *("started", "completed", "failed", "cancelled", "expired", "first_reply", "resolution"),
    *("clocks_breached", "rated_good", "rated_bad"),
)
_LISTED = ("first_reply", "reply", "resolution", "stay", "case")  # percentiles and distinct cases cannot be added up


class Fact(NamedTuple):
    quarter: int  # since 1970
    name: str
    value: int

    @staticmethod
    def of(at_ms: int, figure: Figure, value: int = 1, subject: Subject = "all", subject_id: str = "") -> "Fact":
        return Fact(at_ms // QUARTER_MS, f"{figure} {subject} {subject_id}", value)


def parts_of(name: str) -> list[str]:
    """Splits a fact's name into its figure, its subject and the subject's id."""
    return name.split(" ", 2)


def long_span_ms(grouping: str) -> int:
    """Gives the span of the tallies that spare a long report its quarters. Groups are not shown day by day."""
    return DAY_MS if grouping else BLOCK_MS


def by_grouping(facts: Iterable[Fact], groups: Sequence[Group]) -> Iterator[tuple[str, int, str, int]]:
    """Yields a goal's facts under no grouping, and those that are `GROUPED` once more for each of its groups."""
    for quarter, name, value in facts:
        yield "", quarter, name, value
        if (figure := parts_of(name)[0]) in GROUPED:
            for grouping, key in groups:
                yield grouping, quarter, f"{figure} {grouping} {key}", value


def change(totals: Totals, name: str, times: Counter[int]) -> None:
    """Adds each value so many times, or takes it out where that is negative. Nothing stays of what is all taken out."""
    values = totals.pop(name, [])
    if parts_of(name)[0] not in _LISTED:
        total = sum(values) + sum(value * count for value, count in times.items())
        values = [total] if total else []
    elif taken_out := -times:
        values = list((Counter(values) - taken_out + +times).elements())
    else:
        values += times.elements()
    if values:
        totals[name] = values
