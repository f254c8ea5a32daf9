"""Finds one page of the goals list. Each filter has an index that gives its goals newest first."""

from dataclasses import dataclass
from typing import TypeAlias, get_args

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery

from goals.kernel.refusals import InvalidRequest
from goals.kernel.state import OPEN_STATUSES, GoalStatus
from goals.models import Goal
from goals.models.goals import NEEDS_MORE_THAN_A_REPLY
from goals.queries import goal_queries, needs
from goals.queries.goal_queries import GoalView
from goals.queries.spellings import pattern_for
from goals.store import goal_search
from orchestrations import library
from orchestrations.models import Orchestration
from orchestrations.tenancy.access import Caller

Goals: TypeAlias = QuerySet[Goal]

RECENT_GOALS = 500  # a search tries these first, which is enough for a word that most goals have
STUCK = (needs.FAULT, "uncertain", "failed", "held", "budget", "edge")


@dataclass(frozen=True)
class Wanted:
    """Describes the goals that have one of the statuses or one of the needs. With neither, any goal will do."""

    statuses: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    orchestration_id: str | None = None
    text: str = ""
    parent_id: str = ""

    @staticmethod
    def as_shown(status: str, orchestration_id: str, text: str) -> "Wanted":
        """Reads the page's filters, to which a goal with a failed step has failed."""
        statuses = {"": (), "open": tuple(OPEN_STATUSES), "stuck": ()}.get(status, (status,))
        return Wanted(statuses, {"stuck": STUCK, "failed": ("failed",)}.get(status, ()), orchestration_id or None, text)


def place_of(caller: Caller, goal_id: str) -> int | None:
    found: int | None = (
        goal_queries.listed(caller.workspace).filter(goal_id=goal_id).values_list("pk", flat=True).first()
    )
    return found


def page(caller: Caller, wanted: Wanted, limit: int, edge: int | None = None, *, newer: bool = False) -> list[GoalView]:
    """Loads the goals that are next older than a place in the list, or next newer, the nearest first."""
    order, every = "pk" if newer else "-pk", Goal.objects.filter(standalone=False)
    rows = every.filter(workspace=caller.workspace)
    if wanted.orchestration_id is not None:
        owner = library.all_of(caller.workspace).filter(slug=wanted.orchestration_id).values_list("pk", flat=True)
        if (orchestration_pk := owner.first()) is None:
            return []
        rows = every.filter(orchestration=orchestration_pk)
    if wanted.parent_id:
        rows = rows.filter(parent_id=wanted.parent_id)
    if edge is not None:
        rows = rows.filter(pk__gt=edge) if newer else rows.filter(pk__lt=edge)
    parts = _parts(caller, rows, wanted)
    if wanted.text.split():
        pks = _holding(caller, parts, wanted.text.split(), limit, order)
    else:
        pks = _first(parts, limit, order)
    return goal_queries.views(caller, Goal.objects.filter(pk__in=pks).order_by(order))


def older_than(caller: Caller, goal_id: str | None, wanted: Wanted, limit: int) -> list[GoalView]:
    edge = None if goal_id is None else place_of(caller, goal_id)
    if goal_id is not None and edge is None:
        raise InvalidRequest("`after` is not the id of a goal.")
    return page(caller, wanted, limit, edge)


def _parts(caller: Caller, rows: Goals, wanted: Wanted) -> list[Goals]:
    """Splits the wanted goals into sets that each lie together in an index."""
    if not (wanted.statuses or wanted.needs):
        return [rows.filter(status=status) for status in get_args(GoalStatus)] if wanted.orchestration_id else [rows]
    parts = [rows.filter(status=status) for status in wanted.statuses]
    if wanted.needs:
        needy = rows.filter(NEEDS_MORE_THAN_A_REPLY, workspace=caller.workspace, attention_since_ms__gte=0)
        needy = needy.filter(needs.any_of(*wanted.needs))
        parts.append(Goal.objects.filter(pk__in=needy.values("pk")))  # apart, or the order would choose the index
    return parts


def _first(parts: list[Goals], limit: int, order: str) -> list[int]:
    found = {pk for part in parts for pk in part.order_by(order).values_list("pk", flat=True)[:limit]}
    return sorted(found, reverse=order == "-pk")[:limit]


def _holding(caller: Caller, parts: list[Goals], words: list[str], limit: int, order: str) -> list[int]:
    """Finds the goals that hold each word in their title or subject, or have it as their id or key."""
    holds = Q()
    for word in words:
        spelt = pattern_for(word)
        holds &= Q(title__regex=spelt) | Q(goal_id=word) | Q(case__key=word) | Q(case__subject__regex=spelt)
    recent = _first(parts, RECENT_GOALS, order)
    found = _first([Goal.objects.filter(holds, pk__in=recent)], limit, order)
    if len(found) == limit or len(recent) < RECENT_GOALS:
        return found
    if beginnings := goal_search.beginnings_of(caller.workspace.pk, words):
        owners = library.all_of(caller.workspace).values("pk")
        changed = Goal.objects.filter(orchestration__in=owners, is_counted=False).values("pk")
        named = list(Goal.objects.filter(goal_id__in=words).values_list("pk", flat=True))
        # The changed are read before the index, so that one which is counted meanwhile is in either.
        narrowings = [Q(pk__in=changed), Q(goal_search.HasTerms(beginnings)), Q(pk__in=named)]
        parts = [part.filter(narrowing) for narrowing in narrowings for part in parts]
    return _first([part.filter(holds) for part in parts], limit, order)


def open_by_version(orchestration_pks: list[str], up_to: int) -> dict[str, list[tuple[int, int]] | None]:
    """Counts each orchestration's open goals by version, newest first. One that has more than `up_to` gets None."""
    goals = Goal.objects.filter(standalone=False, status__in=OPEN_STATUSES)
    one_more = goals.filter(orchestration=OuterRef("pk")).values("pk")[up_to : up_to + 1]
    owners = Orchestration.objects.filter(pk__in=orchestration_pks).annotate(one_more=Subquery(one_more))
    few: dict[str, list[tuple[int, int]]] = {pk: [] for pk, more in owners.values_list("pk", "one_more") if not more}
    counts = goals.filter(orchestration__in=few).values_list("orchestration", "version").annotate(Count("pk"))
    for pk, version, count in counts.order_by("-version"):
        few[pk].append((version, count))
    return {pk: few.get(pk) for pk in orchestration_pks}
