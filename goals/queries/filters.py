"""Filters on cases, and how each is answered from an index.

The cases that have the rarest of a filter's labels are walked in the queue's order, and each is tested for the rest.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.lookups import IsNull

from goals import models
from goals.kernel.refusals import InvalidRequest
from goals.store import labels
from goals.store.labels import SECTIONS, Section
from orchestrations.spec.documents import storable
from orchestrations.spec.tags import tag_of
from orchestrations.tenancy import members
from orchestrations.tenancy.models import Workspace

NAMES = ("tag", "priority", "assignee", "team", "orchestration", "rating")  # and any that begins with `labels.FIELD`
NOBODY = "(nobody)"  # as an assignee; no user can have this name
MOST_CONDITIONS = 20
FEW_CASES = 1_000  # a label's cases are counted no further


class Condition(NamedTuple):
    name: str
    value: str


def conditions_in(query: Iterable[tuple[str, Iterable[str]]]) -> tuple[Condition, ...]:
    """Reads the conditions among an address's parameters, in one order however they were given."""
    given = {(storable(name), storable(value).strip()) for name, values in query for value in values}
    conditions = {
        Condition(name, tag_of(value) if name == "tag" else value)
        for name, value in given
        if value and (name in NAMES or name.startswith(labels.FIELD))
    }
    return tuple(sorted(conditions, key=lambda it: (NAMES.index(it.name) if it.name in NAMES else len(NAMES), it)))


class Wanted(NamedTuple):
    """A case must have a label of this kind with one of these values."""

    kind: str
    values: tuple[str, ...]


@dataclass(frozen=True)
class Filter:
    """A case must have every tag. Of several values under another name, it must have one."""

    workspace_pk: int
    wanted: tuple[Wanted, ...]

    @classmethod
    def of(cls, workspace: Workspace, conditions: Iterable[Condition]) -> "Filter | None":
        conditions, values = set(conditions), defaultdict[tuple[str, object], set[str]](set)
        if len(conditions) > MOST_CONDITIONS:
            raise InvalidRequest(f"A filter has at most {MOST_CONDITIONS} conditions.")
        for condition in sorted(conditions):
            name, value = ("assignee", "") if condition == ("assignee", NOBODY) else condition
            teams = members.teams_called(workspace.pk, value) if name == "team" else []
            for spelling in {value, *(former for team in teams for former in team.names)}:
                label = labels.label(name, spelling)
                values[label.kind, condition if name == "tag" else name].add(label.value)
        wanted = tuple(Wanted(kind, tuple(sorted(some))) for (kind, _), some in values.items())
        return cls(workspace.pk, wanted) if wanted else None

    def passing(self, rows: QuerySet[Any], case: str = "pk", but: Wanted | None = None) -> QuerySet[Any]:
        """Keeps the rows whose case passes. Each test is a look-up by key, which no planner can turn into a scan."""
        for wanted in self.wanted:
            if wanted != but:
                held = models.Label.objects.filter(case=OuterRef(case), kind=wanted.kind, value__in=wanted.values)
                rows = rows.filter(IsNull(Subquery(held.values("kind")[:1]), False))
        return rows

    def rarest(self, *sections: Section) -> tuple[Wanted, int]:
        """Finds what the fewest cases have, and how many they are. It counts to `FEW_CASES` in each section."""
        sought = [labels.Label(one.kind, value) for one in self.wanted for value in one.values]
        held = dict(zip(sought, labels.counts(self.workspace_pk, sought, sections, FEW_CASES), strict=True))
        counts = [sum(held[labels.Label(one.kind, value)] for value in one.values) for one in self.wanted]
        # Where the counts cannot tell, a tag or a field is likelier to be rare than a priority is.
        return min(
            zip(self.wanted, counts, strict=True), key=lambda it: (it[1], it[0].kind in ("orchestration", "priority"))
        )

    def walks(self, start: Wanted, section: Section) -> list[QuerySet[models.Label]]:
        """Selects the labels of the cases that pass, once for each value to start from."""
        of_kind = models.Label.objects.filter(workspace=self.workspace_pk, kind=start.kind)
        rows = self.passing(of_kind.filter(**{f"{section}__isnull": False}), "case", but=start)
        return [rows.filter(value=value) for value in start.values]

    def narrowed(self, cases: QuerySet[models.Case]) -> tuple[QuerySet[models.Case], bool]:
        """Keeps the open and closed cases that pass, and says whether they are known to be few."""
        start, count = self.rarest(*SECTIONS)
        if count >= FEW_CASES:
            return self.passing(cases), False
        walks = [walk for section in SECTIONS for walk in self.walks(start, section)]
        return cases.filter(pk__in=[pk for walk in walks for pk in walk.values_list("case", flat=True)]), True
