"""Backtests the last N goals or cases of an orchestration, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from django.db.models import QuerySet, Sum
from django.db.models.functions import Length

from goals import models
from goals.changes.backtest import live
from goals.changes.backtest.compare import Differences, compare
from goals.changes.backtest.recording import Recording
from goals.changes.backtest.replay import Replayed, replay, why_stuck
from goals.changes.models import LiveBacktest
from goals.changes.paging import Cursor, in_one_slice
from goals.kernel.case_state import Message
from goals.kernel.events import Entry, Redacted
from goals.kernel.ledger import Lookup
from goals.kernel.refusals import InvalidRequest
from goals.queries import case_queries, goal_queries
from goals.queries.goal_queries import GoalView
from goals.store import reading
from orchestrations import limits, plans
from orchestrations.clock import now_ms
from orchestrations.errors import DraftConflict
from orchestrations.models import Orchestration
from orchestrations.spec import diff
from orchestrations.spec.documents import digest
from orchestrations.spec.plan import Plan
from orchestrations.tenancy.access import Caller

PAGE = 20
DEFAULT_COUNT = 100

Verdict: TypeAlias = Literal["same", "differs", "unknown"]


@dataclass(frozen=True)
class Finding:
    view: GoalView  # of a case, its newest generation
    differences: Differences = Differences()  # noqa: RUF009 - frozen
    gap: str | None = None  # why it could not be followed to the end
    stuck: str | None = None
    against_version: int | None = None  # where it is compared with a replay on that version, and not with its log
    can_ask_model: bool = False  # it stops where a model would get another request
    was_asked: bool = False

    @property
    def verdict(self) -> Verdict:
        return "differs" if self.differences else "unknown" if self.gap else "same"


@dataclass(frozen=True)
class Page:
    findings: list[Finding]
    checked: int  # with the pages before it
    total: int
    next_cursor: str | None
    answers: list[live.Answer]
    cost: LiveBacktest | None  # of all pages so far, where the model is asked
    refused_nano_usd: int | None  # what the request that the limit stopped could have cost


class Unreadable(Exception):
    pass


def page(
    caller: Caller,
    orchestration: Orchestration,
    count: int = DEFAULT_COUNT,
    cursor: str | None = None,
    allowed: live.Live | None = None,
) -> Page:
    """Backtests as many as there is time for. With a cost `allowed`, a page asks the model about one turn at most."""
    draft = plans.of_draft(orchestration)
    purse = live.open_purse(caller, orchestration, draft, allowed) if allowed else None
    trial, rows = _Trial(orchestration, draft), subjects(caller, orchestration, is_case=draft.graph.case is not None)
    at = Cursor(trial.fingerprint, 0, 0, rows[:count].count()) if cursor is None else Cursor.read(cursor)
    if at.subject != trial.fingerprint:
        raise DraftConflict("The draft, a workflow or the live version has changed since this backtest began.")
    if at.total > limits.BACKTEST_GOALS:
        raise InvalidRequest(f"A backtest takes at most {limits.BACKTEST_GOALS:,} goals or cases.")
    rows = rows.filter(pk__lt=at.below_pk) if cursor else rows
    pks = list(rows.values_list("pk", flat=True)[: max(0, min(PAGE, at.total - at.done))])
    findings, answers = [], []
    for pk in in_one_slice(pks):
        started_ms = now_ms()
        if views := generations_of(caller, pk, is_case=draft.graph.case is not None):
            finding = trial.finding(views, started_ms)
            if purse and finding.can_ask_model:
                answer, part = live.next_answer(views, at.part, draft, purse)
                if answer or purse.refused_nano_usd is not None:
                    answers, at = [answer] if answer else [], replace(at, below_pk=pk + 1, part=part)
                    break
            findings.append(replace(finding, was_asked=at.part > 0))
        at = Cursor(at.subject, pk, at.done + 1, at.total)
    is_over, refused = not pks or at.done >= at.total, purse.refused_nano_usd if purse else None
    following = None if is_over or refused is not None else str(at)
    return Page(
        findings,
        at.done,
        at.done if is_over else at.total,
        following,
        answers,
        purse.balance() if purse else None,
        refused,
    )


def generations_of(caller: Caller, pk: int, *, is_case: bool) -> list[GoalView]:
    """Loads a goal, or a case's generations, oldest first."""
    newest_first = models.Goal.objects.of(caller.workspace).filter(**{"case" if is_case else "pk": pk}).order_by("-pk")
    # Each has at least three events, so a case with more generations than this is past the limit anyway.
    return goal_queries.views(caller, newest_first[: limits.BACKTEST_EVENTS // 2])[::-1]


def subjects(
    caller: Caller, orchestration: Orchestration, *, is_case: bool
) -> QuerySet[models.Case] | QuerySet[models.Goal]:
    """Lists an orchestration's cases or goals, newest first. No version ever ran on an imported case's history."""
    if is_case:
        return case_queries.all_of(caller.workspace).filter(orchestration=orchestration, imported_at_ms=0)
    return goal_queries.listed(caller.workspace).filter(orchestration=orchestration, case=None)


def recording_of(generations: list[GoalView], until_ms: int) -> Recording:
    return Recording(*history_of(generations), until_ms)


def history_of(generations: list[GoalView]) -> tuple[Sequence[tuple[Sequence[Entry], Lookup]], list[Message]]:
    """Reads each generation's log, and the conversation. Cursors bound every row, so no lock is needed."""
    first, last = generations[0], generations[-1]
    if sum(view.state.cursor for view in generations) > limits.BACKTEST_EVENTS:
        raise Unreadable(f"It has more than the limit of {limits.BACKTEST_EVENTS:,} events.")
    messages = case_queries.conversation(last).filter(seq__lte=last.last_seq)
    values = models.Value.objects.filter(goal__in=[view.stored.keys.goal_pk for view in generations])
    sizes = messages.aggregate(size=Sum("size_bytes")), values.aggregate(size=Sum(Length("json")))
    if sum(found["size"] or 0 for found in sizes) > limits.BACKTEST_BYTES:
        raise Unreadable(f"It holds more than the limit of {limits.BACKTEST_BYTES // limits.MIB} MiB.")
    conversation = case_queries.messages_in(messages)
    logs = [(reading.entries(view.stored.keys.goal_pk, 0, view.state.cursor), view.lookup) for view in generations]
    has_all_events = all(len(log) == view.state.cursor for (log, _), view in zip(logs, generations, strict=True))
    has_all_generations = first.state.case is None or last.case.details.generation == len(generations)
    if not (has_all_events and has_all_generations and len(conversation) == last.last_seq):
        raise Unreadable("Part of its history is no longer kept.")
    if any(isinstance(entry.event, Redacted) for log, _ in logs for entry in log):
        raise Unreadable("Part of it has been redacted.")
    return logs, conversation


class _Trial:
    """A draft is held against what really happened, or, where that was on an older version, against what the live
    version would have done. So what has been published already is never put down to the draft."""

    def __init__(self, orchestration: Orchestration, draft: Plan) -> None:
        self._pk, self._draft, latest = orchestration.pk, draft, orchestration.latest_version
        self._live = plans.published(self._pk, latest) if latest else None
        self._acts_as_live: dict[int, bool] = {}
        # Its pins cover the workflows. Dragging a node meanwhile is no reason to begin again.
        undrawn = draft.graph.model_dump(exclude={"nodes": {"__all__": {"position"}}})
        self.fingerprint = digest([orchestration.pk, latest, undrawn])[:16]

    def finding(self, generations: list[GoalView], until_ms: int) -> Finding:
        view = generations[-1]
        try:
            return self._compared(view, recording_of(generations, until_ms))
        except Unreadable as why:
            return Finding(view, gap=str(why))

    def _compared(self, view: GoalView, recording: Recording) -> Finding:
        live, before, against = self._live, Replayed(recording.course, stuck=why_stuck(view)), None
        assert live is not None
        is_same_kind = (live.graph.case is None) == (self._draft.graph.case is None)
        if is_same_kind and not all(self._is_like_live(version) for _, version in recording.versions):
            if self._is_like_live(0):
                return Finding(view, against_version=live.version)
            before, against = replay(recording, live), live.version
        after = replay(recording, self._draft)
        differences = compare(before.course, after.course, before_is_whole=not before.gap, after_is_whole=not after.gap)
        gap = after.gap or (before.gap and f"It cannot be replayed on version {against}. {before.gap}")
        stuck = after.stuck if differences and after.stuck != before.stuck else None
        return Finding(view, differences, gap, stuck, against, after.can_ask_model)

    def _is_like_live(self, version: int) -> bool:
        if version not in self._acts_as_live:
            assert self._live is not None
            plan = plans.published(self._pk, version) if version else self._draft
            self._acts_as_live[version] = not diff.between(
                plan.graph, self._live.graph, plan.workflows, self._live.workflows
            )
        return self._acts_as_live[version]
