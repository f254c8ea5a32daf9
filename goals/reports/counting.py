"""What events and messages add to a report. Each thing counts at the time at which its outcome became known."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from goals.kernel import events as e
from goals.kernel.case_state import Clock, Details, Rating
from goals.kernel.journal import HANDED_OVER_TOO_EARLY
from goals.kernel.run_state import Child
from goals.kernel.values import NO_USAGE, Usage
from goals.reports.facts import Fact, Figure, Group, Subject
from orchestrations.spec.case_policy import MESSAGE
from orchestrations.spec.plan import Plan
from orchestrations.tenancy.actor import name_key

# The only events that the counters need, and those that they need only when their JSON holds one of some words.
EVENTS = (
    *(e.Started, e.Ended, e.Closing, e.RunStarted, e.WaitOpened, e.StepFailed, e.ChildCalled),
    *(e.ClockStarted, e.ClockStopped, e.ClockBreached, e.ClockResumed),
    *(e.StepDrafted, e.StepCancelled, e.DraftDiscarded, e.Replied, e.Dismissed, e.Overtaken),
)
EVENTS_HOLDING = {
    "usage": (e.StepCompleted, e.StepProgressed),  # a step that cost nothing is stored without it
    "sent": (e.StepCompleted,),
    "take_over": (e.DetailsChanged,),
}


@dataclass(slots=True)
class _Round:
    """Follows a clock from its start to its stop. A reply that never arrived takes the stop back."""

    clock: Clock
    stopped_at_ms: int | None = None
    breached: bool = False


class _Spending:
    """Tells what a goal's own steps spent from what its children did, which are counted as goals themselves."""

    def __init__(self) -> None:
        self._children: dict[tuple[int, str], Child] = {}

    def take(self, event: e.StepEvent) -> tuple[Usage, Usage]:
        """Gives what an event adds to its orchestration's total, and what to its node and its workflow."""
        if isinstance(event, e.ChildCalled):
            self._children[event.run, event.step_id] = event.child
        if not isinstance(event, e.StepCompleted | e.StepFailed | e.StepProgressed | e.StepCancelled):
            return NO_USAGE, NO_USAGE
        if (child := self._children.pop((event.run, event.step_id), None)) is None:
            return event.usage, event.usage
        return NO_USAGE, NO_USAGE if child.is_recursive else event.usage


class GoalCounter:
    """Takes one goal's events in order. Where retention has removed the early ones, what they began is left out."""

    def __init__(self, facts: list[Fact], plan_of: Callable[[int], Plan]) -> None:
        self._facts, self._plan_of = facts, plan_of
        self._started_at_ms: int | None = None
        self._stay: tuple[str, int] | None = None
        self._node_of_run: dict[int, str] = {}
        self._rounds: dict[str, _Round] = {}
        self._spending = _Spending()

    def take(self, at_ms: int, event: e.Event) -> None:
        match event:
            case e.WaitOpened() if not event.wait.run:
                self._move(event.wait.node_id, at_ms)
            case e.RunStarted():
                self._node_of_run[event.run] = event.node_id
                self._move(event.node_id, at_ms)
            case e.ClockStarted() | e.ClockResumed():
                self._run_clock(event.clock)
            case e.ClockStopped() if event.clock_id in self._rounds:
                self._rounds[event.clock_id].stopped_at_ms = at_ms
            case e.ClockBreached():
                self._breach(event)
            case e.Started():
                self._started_at_ms = at_ms
                is_again = event.case and event.case.details.generation > 1
                self._facts.append(Fact.of(at_ms, "reopened" if is_again else "started"))
            case e.Closing():
                self._close_clocks(at_ms)
            case e.Ended():
                self._end(event, at_ms)
            case e.StepEvent():
                own, with_children = self._spending.take(event)
                self._facts += _spent(at_ms, own)
                if event.run in self._node_of_run:
                    self._facts += _spent(at_ms, with_children, "node", self._node_of_run[event.run])

    def finish(self) -> None:
        for last in self._rounds.values():
            self._count_if_met(last)

    def _move(self, node_id: str | None, at_ms: int) -> None:
        if self._stay:
            left, since_ms = self._stay
            self._facts.append(Fact.of(at_ms, "stay", _elapsed_ms(since_ms, at_ms), "node", left))
        self._stay = None if node_id is None else (node_id, at_ms)

    def _close_clocks(self, at_ms: int) -> None:
        for clock_id, last in self._rounds.items():
            # The end stops every clock, but one that waited for a reply has not had it.
            rules = self._plan_of(last.clock.version).case_policy.clock(clock_id)
            if last.stopped_at_ms is None and rules.stops == "close":
                last.stopped_at_ms = at_ms

    def _end(self, event: e.Ended, at_ms: int) -> None:
        self._move(None, at_ms)
        if event.cause != "merged":  # its deadlines are then the survivor's to meet
            self._close_clocks(at_ms)
        self._facts.append(Fact.of(at_ms, event.status))
        if event.status == "completed" and event.cause not in ("idle", "merged") and self._started_at_ms is not None:
            self._facts.append(Fact.of(at_ms, "resolution", _elapsed_ms(self._started_at_ms, at_ms)))

    def _run_clock(self, clock: Clock) -> None:
        last = self._rounds.get(clock.clock_id)
        if last and (last.clock.started_at_ms, last.clock.started_by_seq) == (
            clock.started_at_ms,
            clock.started_by_seq,
        ):
            last.stopped_at_ms = None
            return
        if last:
            self._count_if_met(last)
        self._rounds[clock.clock_id] = _Round(clock, breached=clock.breached)

    def _breach(self, event: e.ClockBreached) -> None:
        if last := self._rounds.get(event.clock_id):
            if last.breached:
                return
            last.breached = True
        self._facts.append(Fact.of(event.deadline_at_ms, "clocks_breached", 1, "clock", event.clock_id))

    def _count_if_met(self, last: _Round) -> None:
        if last.stopped_at_ms is not None and not last.breached:
            self._facts.append(Fact.of(last.stopped_at_ms, "clocks_met", 1, "clock", last.clock.clock_id))


class WorkflowCounter:
    """Takes one goal's events in order, and counts what became of its workflows' drafts, their hand-overs and cost."""

    def __init__(self, facts: list[Fact], owner_pk: int) -> None:
        self._facts, self._owner_pk = facts, owner_pk  # the case, or a goal that has none
        self._workflows: dict[int, str] = {}  # by run
        self._run = 0  # the one at hand
        self._drafted: set[str] = set()  # its steps whose drafts wait
        self._has_handed_over = False
        self._spending = _Spending()

    def take(self, at_ms: int, event: e.Event) -> None:
        match event:
            case e.RunStarted():
                self._workflows[event.run] = event.automation_id
                self._run, self._drafted, self._has_handed_over = event.run, set(), False
                self._count(at_ms, "runs")
            case e.StepDrafted():
                self._drafted.add(event.step_id)
            case e.DraftDiscarded():
                self._count(at_ms, "drafts_discarded")
            case e.Replied(answers="all", from_draft=sent) if sent:
                self._count(at_ms, "drafts_edited" if sent == "edited" else "drafts_unedited")
                self._pass_over(at_ms, len(self._drafted) - 1)
            case e.Replied(answers="all") | e.Dismissed():
                self._pass_over(at_ms, len(self._drafted))
            case e.DetailsChanged("take_over", by_workflow=str()) | e.Overtaken("handover"):
                self._hand_over(at_ms)
            case e.StepFailed() if event.error == HANDED_OVER_TOO_EARLY:
                self._hand_over(at_ms)
        if isinstance(event, e.StepCompleted | e.StepCancelled | e.StepFailed) and event.run == self._run:
            self._drafted.discard(event.step_id)
        if isinstance(event, e.StepEvent) and event.run in self._workflows:
            _, with_children = self._spending.take(event)
            self._add(at_ms, event.run, _spent(at_ms, with_children, "workflow", self._workflows[event.run]))

    def _pass_over(self, at_ms: int, drafts: int) -> None:
        if drafts > 0:
            self._count(at_ms, "drafts_discarded", drafts)
        self._drafted.clear()

    def _hand_over(self, at_ms: int) -> None:
        """Counts a run's hand-over once: a model's also takes the case over, unless a person had it already."""
        if not self._has_handed_over:
            self._count(at_ms, "hand_overs")
        self._has_handed_over = True

    def _count(self, at_ms: int, figure: Figure, count: int = 1) -> None:
        if self._run:
            self._add(at_ms, self._run, [Fact.of(at_ms, figure, count, "workflow", self._workflows[self._run])])

    def _add(self, at_ms: int, run: int, facts: list[Fact]) -> None:
        if facts:
            self._facts += [*facts, Fact.of(at_ms, "case", self._owner_pk, "workflow", self._workflows[run])]


def _spent(at_ms: int, usage: Usage, subject: Subject = "all", subject_id: str = "") -> list[Fact]:
    amounts: dict[Figure, int] = {"tokens": usage.tokens, "cost": usage.cost_nano_usd}
    return [Fact.of(at_ms, figure, amount, subject, subject_id) for figure, amount in amounts.items() if amount]


def _elapsed_ms(since_ms: int, at_ms: int) -> int:
    return max(at_ms - since_ms, 0)  # the clocks of two machines can disagree


def groups_of(details: Details) -> list[Group]:
    groups: list[Group] = [("assignee", name_key(details.assignee or "")), ("team", name_key(details.team or ""))]
    return groups + [("tag", tag) for tag in details.tags or [""]]


def rating_fact(rating: Rating) -> Fact:
    return Fact.of(rating.at_ms, "rated_good" if rating.score == "good" else "rated_bad")


def conversation_facts(rows: Iterable[tuple[object, int, str, int, int | None, bool]]) -> Iterator[Fact]:
    """Counts one case's customer messages and replies, which are given in order."""
    waiting_since_ms: dict[int, int] = {}  # by the reply that will end the wait
    has_answer = False
    for _, seq, kind, at_ms, answered_by, automatic in rows:
        if kind == MESSAGE:
            if answered_by is not None:
                waiting_since_ms.setdefault(answered_by, at_ms)
            yield Fact.of(at_ms, "messages")
            continue
        yield Fact.of(at_ms, "replies")
        if automatic:
            yield Fact.of(at_ms, "automatic_replies")
        if (since_ms := waiting_since_ms.pop(seq, None)) is not None:
            yield Fact.of(at_ms, "reply", _elapsed_ms(since_ms, at_ms))
            if not has_answer:
                yield Fact.of(at_ms, "first_reply", _elapsed_ms(since_ms, at_ms))
            has_answer = True
