"""Finds the cases behind a figure of a report, from the same facts that the tallies add up."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import groupby, islice
from operator import or_
from typing import Any, Literal, NamedTuple, TypeAlias, cast, get_args

import msgspec
from django.db.models import Q, QuerySet

from goals.models import CountedGoal
from goals.reports import reading
from goals.reports.facts import QUARTER_MS, Figure, parts_of
from goals.reports.figures import Grouping, Period
from orchestrations.models import Orchestration
from orchestrations.tenancy.actor import name_key

Part: TypeAlias = Grouping | Literal["clock", "node", "workflow"]

_GOALS_PER_READ = 200
_read_facts = msgspec.json.Decoder(list[tuple[int, str, int]]).decode


@dataclass(frozen=True)
class Asked:
    figures: tuple[Figure, ...]
    part: Part | None = None  # to which they are narrowed
    name: str = ""  # of that part

    def takes(self, fact_name: str) -> bool:
        figure, subject, subject_id = parts_of(fact_name)
        if self.part in ("clock", "node", "workflow"):
            return figure in self.figures and (subject, subject_id) == (self.part, self.name)
        return figure in self.figures and subject in ("all", "clock")  # a node's and a workflow's cost are in the total


class Owner(NamedTuple):
    """A case, or a goal that has none. The other key is 0."""

    case_pk: int
    goal_pk: int


def behind(
    orchestration: Orchestration, period: Period, asked: Asked, after: Owner | None, limit: int
) -> list[tuple[Owner, list[int]]]:
    """Lists the newest cases that add to a figure, each once, with the values that it adds."""
    reading.count_what_has_changed(orchestration)
    quarters = range(period.start_ms // QUARTER_MS, period.end_ms // QUARTER_MS)
    added = (
        (Owner(case_pk, 0 if case_pk else goal_pk), value)
        for case_pk, goal_pk, facts in _in_order(_candidates(orchestration, quarters, asked), after)
        for quarter, name, value in _read_facts(facts)
        if quarter in quarters and asked.takes(name)
    )
    by_owner = islice(groupby(added, lambda it: it[0]), limit)
    return [(owner, [value for _, value in values]) for owner, values in by_owner]


def _candidates(orchestration: Orchestration, quarters: range, asked: Asked) -> QuerySet[CountedGoal]:
    """Leaves it to the database to pass over most goals that add nothing, by the text of their JSON."""
    rows = CountedGoal.objects.filter(
        orchestration=orchestration, first_quarter__lt=quarters.stop, last_quarter__gte=quarters.start
    )
    if asked.part in ("clock", "node", "workflow"):
        beginnings = [_json(f"{figure} {asked.part} {asked.name}") for figure in asked.figures]
    else:
        beginnings = [f'"{figure} ' for figure in asked.figures]
    if asked.part in get_args(Grouping):
        names = reading.names_in(orchestration.workspace, cast("Grouping", asked.part))
        keys = [key for key, name in names.items() if name_key(name) == name_key(asked.name)] or [asked.name]
        rows = rows.filter(reduce(or_, (Q(groups__contains=_json([asked.part, key])) for key in keys)))
    return rows.filter(reduce(or_, (Q(facts__contains=beginning) for beginning in beginnings)))


def _in_order(rows: QuerySet[CountedGoal], after: tuple[int, int] | None) -> Iterator[tuple[int, int, str]]:
    rows = rows.order_by("-case_pk", "-goal")
    while True:
        rest = rows.filter(Q(case_pk__lt=after[0]) | Q(goal__lt=after[1]), case_pk__lte=after[0]) if after else rows
        some: list[Any] = list(rest.values_list("case_pk", "goal_id", "facts")[:_GOALS_PER_READ])
        yield from some
        if len(some) < _GOALS_PER_READ:
            return
        after = some[-1][:2]


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
