"""Keeps the tallies equal to the sum of what each goal has done.

A command only clears its goal's `is_counted`. Such a goal is counted again from its events, outside any lock, and the
difference from its last count is added to the tallies. A case's conversation and rating count with its newest
generation. Each generation counts under the assignee, team and tags that its own state has.
What was imported happened elsewhere, and counts for nothing.
"""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, TypeAlias

import msgspec
from django.db import transaction
from django.db.models import Min, Q, QuerySet

from goals.kernel import codec
from goals.kernel import events as e
from goals.kernel.state import State
from goals.models import CountedGoal, Event, Goal, Message, Tally
from goals.reports import counting, facts
from goals.reports.facts import QUARTER_MS, Fact, Group, Totals
from goals.store import goal_search, sql
from goals.store.rows import Columns
from orchestrations import plans
from orchestrations.spec.case_policy import MESSAGE, REPLY

BATCH = 200  # goals in a transaction
TURN_S = 10

_Changes: TypeAlias = dict[int, dict[str, Counter[int]]]  # by a tally's start and a fact's name

logger = logging.getLogger(__name__)


class _Changed(NamedTuple):
    """A goal's row, read before its events."""

    pk: int
    cursor: int
    retained_from_cursor: int
    updated_at_ms: int
    workspace_id: int
    title: str
    case_id: int | None
    case__goal: int | None  # the newest generation
    case__key: str | None
    case__subject: str | None
    case__imported_at_ms: int | None
    state: str

    @property
    def extent(self) -> tuple[int, int]:
        return self.cursor, self.retained_from_cursor


class _Count(NamedTuple):
    facts: list[Fact]
    groups: list[Group]


_read_facts, _read_groups = msgspec.json.Decoder(list[Fact]).decode, msgspec.json.Decoder(list[Group]).decode


def take_turn() -> None:
    """Counts for a while, a batch of each orchestration in turn, so that one's backlog keeps no other waiting."""
    ends_at_s = time.monotonic() + TURN_S
    places = dict.fromkeys(Goal.objects.filter(is_counted=False).values_list("orchestration", flat=True).distinct(), 0)
    while places and time.monotonic() < ends_at_s:
        places = {pk: last for pk, after in places.items() if (last := _count_batch(pk, after))}


def catch_up(orchestration_pk: str, within_s: float) -> bool:
    """Counts an orchestration's changed goals, and says whether it got through them in time."""
    ends_at_s, after = time.monotonic() + within_s, 0
    while after := _count_batch(orchestration_pk, after):
        if time.monotonic() >= ends_at_s:
            return False
    return True


def forget(goal_pks: Collection[int]) -> None:
    """Takes goals out of the tallies, in the transaction that deletes them."""
    owners = Goal.objects.filter(pk__in=goal_pks).order_by("orchestration").values_list("orchestration", "pk")
    for orchestration_pk, rows in groupby(list(owners), itemgetter(0)):
        _lock(orchestration_pk)
        counted = CountedGoal.objects.filter(pk__in=[pk for _, pk in rows])
        _change_tallies(orchestration_pk, [], counted)


def _count_batch(orchestration_pk: str, after: int) -> int:
    """Counts the next changed goals. Returns the key to go on from, or 0 after the last."""
    rows = Goal.objects.filter(orchestration=orchestration_pk, is_counted=False, pk__gt=after).order_by("pk")
    goals = [_Changed(*row) for row in rows.values_list(*_Changed._fields)[:BATCH]]
    if goals:
        logged = _facts_of(orchestration_pk, goals)
        found = {goal.pk: _with_details(goal, logged[goal.pk]) for goal in goals}
        terms = {it.pk: goal_search.terms_of(it.workspace_id, it.title, it.case__key, it.case__subject) for it in goals}
        _store(orchestration_pk, goals, found, terms)
    return goals[-1].pk if len(goals) == BATCH else 0


def _facts_of(orchestration_pk: str, goals: list[_Changed]) -> dict[int, list[Fact]]:
    found: dict[int, list[Fact]] = {goal.pk: [] for goal in goals}
    owners, plan_of = {goal.pk: goal.case_id or goal.pk for goal in goals}, partial(plans.published, orchestration_pk)
    imported = _imported_generations([goal.case_id for goal in goals if goal.case_id])
    events = _events_of(found.keys() - imported.values()).values_list("goal", "at_ms", "body")
    for pk, rows in groupby(events.iterator(), itemgetter(0)):
        counter, workflows = counting.GoalCounter(found[pk], plan_of), counting.WorkflowCounter(found[pk], owners[pk])
        try:
            for _, at_ms, body in rows:
                event = codec.decode_event(body)
                counter.take(at_ms, event)
                workflows.take(at_ms, event)
        except ValueError:  # a damaged log must not keep all others from being counted, and `verify` names it
            logger.exception("A goal's events cannot be counted")
        counter.finish()
    newest = {goal.case_id: goal.pk for goal in goals if goal.case__goal == goal.pk}
    messages = Message.objects.filter(case__in=newest, type__in=(MESSAGE, REPLY)).order_by("case", "seq")
    messages = messages.exclude(goal_pk__in=imported.values())
    columns = messages.values_list("case", "seq", "type", "created_at_ms", "answered_by", "automatic")
    for case_pk, said in groupby(columns.iterator(), itemgetter(0)):
        for fact in counting.conversation_facts(said):
            if not (case_pk in imported and facts.parts_of(fact.name)[0] == "first_reply"):
                found[newest[case_pk]].append(fact)
    return found


def _with_details(goal: _Changed, logged: list[Fact]) -> _Count:
    """Adds what a goal's state says of its case: its groups and its rating."""
    try:
        case = codec.decode(goal.state, State).case if goal.case_id else None
    except ValueError:
        logger.exception("A goal's state cannot be counted")
        case = None
    if case is None:
        return _Count(logged, [])
    rating = case.details.rating
    if rating and goal.case__goal == goal.pk and rating.at_ms > (goal.case__imported_at_ms or 0):
        logged = [*logged, counting.rating_fact(rating)]
    return _Count(logged, counting.groups_of(case.details))


def _imported_generations(case_pks: Collection[int]) -> dict[int, int]:
    """Finds, by case, the goal that holds what was said before the case came here."""
    generations = Goal.objects.filter(case__in=case_pks, case__imported_at_ms__gt=0)
    return dict(generations.values_list("case").annotate(Min("pk")))


def _events_of(goal_pks: Iterable[int]) -> QuerySet[Event]:
    wanted = Q(name__in=_names(counting.EVENTS))
    for word, kinds in counting.EVENTS_HOLDING.items():
        wanted |= Q(name__in=_names(kinds), body__contains=f'"{word}"')
    return Event.objects.filter(wanted, goal__in=goal_pks).order_by("goal", "cursor")


def _names(kinds: Iterable[type[e.Event]]) -> list[str]:
    return [str(kind.__struct_config__.tag) for kind in kinds]


@transaction.atomic
def _store(orchestration_pk: str, goals: list[_Changed], found: dict[int, _Count], terms: dict[int, str]) -> None:
    """Stores the counts, but for goals that have been deleted since, or counted further by another process."""
    _lock(orchestration_pk)
    rows = Goal.objects.filter(pk__in=found)
    present, last = set(rows.values_list("pk", flat=True)), CountedGoal.objects.in_bulk(found)
    further = {pk: (it.cursor, it.retained_from_cursor) for pk, it in last.items()}
    goals = [goal for goal in goals if goal.pk in present and goal.extent >= further.get(goal.pk, (0, 0))]
    earlier = [last[goal.pk] for goal in goals if goal.pk in last]
    _change_tallies(orchestration_pk, [found[goal.pk] for goal in goals], earlier)
    changing = ("cursor", "retained_from_cursor", "updated_at_ms", "first_quarter", "last_quarter", "groups", "facts")
    counted = [_counted_columns(orchestration_pk, goal, found[goal.pk]) for goal in goals]
    _upsert("goals_countedgoal", counted, "goal_id", changing)
    if_changed = "WHERE goals_goalterms.terms <> excluded.terms"
    _upsert(
        "goals_goalterms", [{"goal_id": it.pk, "terms": terms[it.pk]} for it in goals], "goal_id", ["terms"], if_changed
    )
    # A goal that is locked is about to change. Waiting for it could deadlock with its erasure.
    free = rows.select_for_update(skip_locked=True, no_key=True).values_list("pk", "cursor", "retained_from_cursor")
    unchanged = set(free) & {(goal.pk, *goal.extent) for goal in goals}
    Goal.objects.filter(pk__in=[pk for pk, *_ in unchanged]).update(is_counted=True)


def _counted_columns(orchestration_pk: str, goal: _Changed, count: _Count) -> Columns:
    quarters = [fact.quarter for fact in count.facts] or [0]
    return {
        "goal_id": goal.pk,
        "workspace_id": goal.workspace_id,
        "orchestration_id": orchestration_pk,
        "case_pk": goal.case_id or 0,
        "cursor": goal.cursor,
        "retained_from_cursor": goal.retained_from_cursor,
        "updated_at_ms": goal.updated_at_ms,
        "first_quarter": min(quarters),
        "last_quarter": max(quarters),
        "groups": _json(count.groups),
        "facts": _json(count.facts),
    }


def _lock(orchestration_pk: str) -> None:
    _write_tallies(orchestration_pk, "", 0, {0: "{}"})


def _change_tallies(orchestration_pk: str, added: Iterable[_Count], taken_out: Iterable[CountedGoal]) -> None:
    """Adds some counts, and takes out earlier ones."""
    net = Counter(fact for count in added for fact in facts.by_grouping(*count))
    for earlier in taken_out:
        net.subtract(facts.by_grouping(_read_facts(earlier.facts), _read_groups(earlier.groups)))
    spans = defaultdict[tuple[str, int], _Changes](lambda: defaultdict(lambda: defaultdict(Counter)))
    for (grouping, quarter, name, value), times in net.items():
        if times:
            for span_ms in (QUARTER_MS, facts.long_span_ms(grouping)):
                spans[grouping, span_ms][quarter * QUARTER_MS // span_ms * span_ms][name][value] += times
    for (grouping, span_ms), changes in spans.items():
        tallies = Tally.objects.filter(orchestration=orchestration_pk, grouping=grouping, span_ms=span_ms)
        stored_at, changed = dict(tallies.filter(start_ms__in=changes).values_list("start_ms", "figures")), {}
        for start_ms, named in changes.items():
            totals = msgspec.json.decode(stored_at.get(start_ms, "{}"), type=Totals)
            for name, values in named.items():
                facts.change(totals, name, values)
            changed[start_ms] = _json(totals)
        _write_tallies(orchestration_pk, grouping, span_ms, changed)
        tallies.filter(start_ms__in=[start_ms for start_ms, figures in changed.items() if figures == "{}"]).delete()


def _write_tallies(orchestration_pk: str, grouping: str, span_ms: int, figures_at: dict[int, str]) -> None:
    kind = {"orchestration_id": orchestration_pk, "grouping": grouping, "span_ms": span_ms}
    rows = [kind | {"start_ms": start_ms, "figures": figures} for start_ms, figures in figures_at.items()]
    _upsert("goals_tally", rows, 'orchestration_id, "grouping", span_ms, start_ms', ["figures"])


def _upsert(table: str, rows: Sequence[Columns], key: str, columns: Iterable[str], where: str = "") -> None:
    assignments = ", ".join(f'"{column}" = excluded."{column}"' for column in columns)
    sql.insert(table, rows, f"ON CONFLICT ({key}) DO UPDATE SET {assignments} {where}")


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
