"""The queue: a workspace's cases by next deadline. Each view walks one index, and pages from where the last ended."""

from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, TypeAlias

from django.db.models import Count, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Substr
from django.db.models.lookups import IsNull

from goals import models
from goals.kernel.case_state import CaseState
from goals.queries import case_queries
from goals.queries.filters import FEW_CASES, Filter
from goals.queries.goal_queries import GoalView
from goals.store import search
from goals.store.labels import Section
from orchestrations import library, plans
from orchestrations.clock import now_ms
from orchestrations.models import Orchestration
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import name_key

View: TypeAlias = Literal[
    "open", "mine", "unassigned", "needs_reply", "drafts", "at_risk", "escalated", "snoozed", "machines", "closed"
]
Place: TypeAlias = tuple[int, int]  # a row's value in the column that orders its view, and its key

PAGE_CASES = 50
PREVIEW_CHARS = 300

# What orders a view, where that is not its cases' deadline as their index has it.
_PLACES: dict[View, Any] = {
    "closed": F("updated_at_ms"),
    "machines": F("updated_at_ms"),
    "snoozed": F("snoozed_until_ms"),
    # Few are at risk, so they are found by their own index, then sorted. The zero keeps the planner to that.
    "at_risk": F("due_at_ms") + 0,
}


@dataclass(frozen=True)
class Preview:
    type: str
    text: str
    is_cut: bool


@dataclass(frozen=True)
class Page:
    cases: list[GoalView]
    next_after: Place | None


@dataclass(frozen=True)
class Selection:
    """Names the cases of a view, or those that a search finds among all, as far as they pass a filter."""

    view: View = "open"
    typed: str = ""
    having: Filter | None = None


def count(caller: Caller, selection: Selection, up_to: int) -> int:
    return min(up_to, sum(_count(walk, selection.view, up_to) for walk in _walks(caller, selection)))


def _count(walk: QuerySet[Any], view: View, up_to: int) -> int:
    """Counts in the order of the walk's index, or SQLite might read all of the workspace's cases by another."""
    return walk.order_by(*() if view == "at_risk" else ["place"]).values("row")[:up_to].count()


def counts_by_assignee(people: set[tuple[int, str]]) -> dict[tuple[int, str], int]:
    """Counts the view "mine" of many people in one query. Each is a workspace's row and the key of a name."""
    workspaces, names = {pk for pk, _ in people}, {name for _, name in people}
    rows = models.Case.objects.filter(
        workspace__in=workspaces, assignee__in=names, status="open", snoozed_until_ms=None
    )
    counted = rows.values_list("workspace", "assignee").annotate(count=Count("*")).order_by()
    return {(workspace_pk, name): count for workspace_pk, name, count in counted}


def page(caller: Caller, selection: Selection, after: Place | None = None) -> Page:
    """Loads one page of the queue. Closed cases and machine mail come latest first."""
    if selection.typed:
        return _found(caller, selection, after)
    descending = selection.view in ("closed", "machines")
    return _page(caller, _places(_walks(caller, selection), after, PAGE_CASES + 1, descending=descending))


def place_of(view: GoalView) -> Place:
    """Finds where a case stands among those that are sorted by deadline."""
    return models.Case.objects.values_list("due_at_ms", "pk").get(pk=view.stored.keys.case_pk or 0)


def following(caller: Caller, selection: Selection, place: Place) -> str | None:
    """Finds the id of the next case after that place, which its own case may have left since."""
    later = [pk for _, pk in _places(_walks(caller, selection), place, 2, descending=False) if pk != place[1]]
    return case_queries.all_of(caller.workspace).filter(pk__in=later[:1]).values_list("case_id", flat=True).first()


def desks(caller: Caller) -> dict[str, str]:
    """Lists the names of the orchestrations that can open a case, by their ids."""
    published = library.all_of(caller.workspace).filter(archived=False, latest_version__gt=0).order_by("name")
    return {row.slug: row.name or row.slug for row in published if plans.of(row, row.latest_version).graph.case}


def _found(caller: Caller, selection: Selection, after: Place | None) -> Page:
    """Searches open and closed cases. They come newest first, after any whose key is just what was typed."""
    rows, key, having = case_queries.all_of(caller.workspace), selection.typed, selection.having
    rows, are_few = having.narrowed(rows) if having else (rows, False)
    others = (rows.filter(pk__lt=after[1]) if after else rows).exclude(key=key)
    matches = search.newest_matching(others, caller.workspace.pk, key, PAGE_CASES + 1, are_few=are_few)
    rest = _page(caller, [(pk, pk) for pk in matches])
    exact = models.Case.objects.filter(orchestration__in=Orchestration.objects.of(caller.workspace), key=key)
    first = [] if after else case_queries.views(caller, having.passing(exact) if having else exact)
    return Page([*first, *rest.cases], rest.next_after)


def previews(cases: list[GoalView], *, of_customer: bool = False) -> dict[int, Preview]:
    """Returns the start of the last thing said in each case, by its row.

    While a customer waits, that is their message.
    """
    places = [(view.stored.keys.case_pk, _last_said(view.case, of_customer)) for view in cases]
    rows = models.Message.objects.filter(pk__in=places).values_list(
        "case", "type", Substr("text", 1, PREVIEW_CHARS + 1)
    )
    return {case_pk: Preview(kind, text[:PREVIEW_CHARS], len(text) > PREVIEW_CHARS) for case_pk, kind, text in rows}


def _last_said(case: CaseState, of_customer: bool) -> int:
    tally = case.tally
    return max(tally.last_message_seq, 0 if of_customer or tally.unanswered else tally.last_reply_seq) or tally.last_seq


def _rows(caller: Caller, view: View) -> QuerySet[models.Case]:
    """Selects the cases of a view.

    A customer whom a cancel left unanswered needs a reply, though the case is closed.
    """
    conditions = {
        "open": Q(status="open", is_machine_mail=False),
        "mine": Q(status="open", assignee=name_key(caller.actor.name)),
        "unassigned": Q(status="open", assignee="", is_machine_mail=False),
        "needs_reply": Q(unanswered__gt=0),
        "drafts": Q(has_draft=True),
        "at_risk": Q(at_risk_at_ms__lte=now_ms()),
        "escalated": Q(is_escalated=True),
        "snoozed": Q(snoozed_until_ms__isnull=False),
        "machines": Q(is_machine_mail=True),
        "closed": Q(status="closed"),
    }
    rows = case_queries.all_of(caller.workspace).filter(conditions[view])
    return rows if view == "snoozed" else rows.filter(snoozed_until_ms=None)


def _walks(caller: Caller, selection: Selection) -> list[QuerySet[Any]]:
    """Selects rows that each have a case's `place` and its key, `row`, from the index that holds the fewest.

    That is the view's own, or that of the filter's rarest label, which is walked once for each of its values.
    """
    view, having = selection.view, selection.having
    rows = _rows(caller, view).annotate(place=_PLACES.get(view, F("due_at_ms")), row=F("pk"))
    if having is None:
        return [rows]
    section: Section = "closed_place" if view == "closed" else "open_place"
    (start, labelled), in_view = having.rarest(section), _count(rows, view, FEW_CASES)
    is_in_same_order = view == "closed" or view not in _PLACES
    if in_view < labelled or (in_view == labelled and not is_in_same_order):
        return [having.passing(rows)]
    place_in_view = Subquery(rows.filter(pk=OuterRef("case")).order_by().values("place")[:1])
    place = F(section) if is_in_same_order else place_in_view
    walks = [walk.filter(IsNull(place_in_view, False)) for walk in having.walks(start, section)]
    return [walk.annotate(place=place, row=F("case")) for walk in walks]


def _places(walks: list[QuerySet[Any]], after: Place | None, limit: int, *, descending: bool) -> list[Place]:
    past, sign = ("lt", "-") if descending else ("gt", "")
    if after:
        further = Q(**{f"place__{past}": after[0]}) | Q(**{f"row__{past}": after[1]})
        walks = [walk.filter(further, **{f"place__{past}e": after[0]}) for walk in walks]
    firsts = [walk.order_by(f"{sign}place", f"{sign}row").values_list("place", "row")[:limit] for walk in walks]
    return sorted(chain(*firsts), reverse=descending)[:limit]


def _page(caller: Caller, places: list[Place]) -> Page:
    """Loads the cases at these places. One more than a page of them tells that another page follows."""
    pks = [pk for _, pk in places[:PAGE_CASES]]
    views = case_queries.views(caller, case_queries.all_of(caller.workspace).filter(pk__in=pks))
    views.sort(key=lambda view: pks.index(view.stored.keys.case_pk or 0))
    return Page(views, places[PAGE_CASES - 1] if len(places) > PAGE_CASES else None)
