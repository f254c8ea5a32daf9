"""A real goal or case, read back as all that came to it from outside and when."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from goals.changes.backtest import inputs, work
from goals.changes.backtest.course import Course, Need, Stay
from goals.changes.backtest.inputs import Input
from goals.changes.backtest.work import Attempt, Work
from goals.kernel import agenda
from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel.case_state import Details, Message
from goals.kernel.events import Entry
from goals.kernel.fold import fold
from goals.kernel.ledger import Lookup
from goals.kernel.state import State
from goals.kernel.turn import Turn
from goals.kernel.values import to_nano_usd
from orchestrations import limits
from orchestrations.spec.documents import Json
from orchestrations.tenancy.actor import ENGINE


@dataclass(frozen=True)
class Cue:
    at_ms: int
    order: int
    actor: str
    input: Input


@dataclass
class Span:
    """How long a need is known to have gone unmet."""

    opened_at_ms: int
    closed_at_ms: int | None = None


class Recording:
    first: c.Start | c.OpenCase

    def __init__(self, logs: Sequence[tuple[Sequence[Entry], Lookup]], conversation: Sequence[Message], now_ms: int):
        """Reads `logs`, which has each generation's events, oldest first."""
        self.course = Course(conversation)
        self.cues: list[Cue] = []
        self.held_cues: defaultdict[Stay, list[Cue]] = defaultdict(list)
        self.work: list[Work] = []
        self.spans: dict[Need, Span] = {}
        self.versions: list[tuple[int, int]] = []  # from when, and which
        self.yields: list[tuple[int, float]] = []  # when a long chain stopped, and when it went on
        # A command first does what is overdue, and a tick before it comes to the same, except for these, by order:
        self.continuing: dict[int, int] = {}  # those that came right after a chain went on, and which time that was
        self.at_the_end: set[int] = set()  # those that may have found the goal open, ended it, and then met its end
        self.started_by, self.started_at_ms = logs[0][0][0].actor, logs[0][0][0].at_ms
        self.until_ms = max(now_ms, logs[-1][0][-1].at_ms)
        self._customers: list[tuple[int, dict[str, Json]]] = []  # the record as it was read, and when
        self._lookup = logs[-1][1]
        self._stalls: list[tuple[int, float]] = []
        self._conversation, self._order = conversation, 0
        self._last_input_ms, self._has_continued = -1, False
        self._needs: set[Need] = set()
        self._jobs: dict[int, Work] = {}
        for entries, lookup in logs:
            state = self._read(entries, lookup)
        self._note_stall(state, math.inf)

    def fired_at_ms(self, due_ms: int) -> float:
        """Workers take a moment, and servers go down. What fell due while the real goal was behind is as late."""
        place = bisect_left(self._stalls, float(due_ms), key=lambda stall: stall[1])
        return self._stalls[place][1] if place < len(self._stalls) and self._stalls[place][0] <= due_ms else due_ms

    def customer_at(self, address: str, at_ms: int) -> dict[str, Json] | None:
        """Gives a customer's record as the real case had last read it, or first did. If it never did, it is today's."""
        theirs = [(since_ms, read) for since_ms, read in self._customers if read["address"] == address]
        by_then = [read for since_ms, read in theirs if since_ms <= at_ms]
        return by_then[-1] if by_then else theirs[0][1] if theirs else self._lookup.customer(address)

    def _read(self, entries: Sequence[Entry], lookup: Lookup) -> State:
        state: State | None = None
        self._jobs = {}
        for place, entry in enumerate(entries):
            self._order += 1
            if state is not None:
                if entry.at_ms > state.at_ms:
                    self._note_stall(state, entry.at_ms)
                self._note_input(entries, place, Turn(state, ENGINE, entry.at_ms, lookup))
            state = fold(state, entry)
            self.course.follow(entry, lookup)
            self._note_outcome(entry, Turn(state, ENGINE, entry.at_ms, lookup))
            self._note_needs(state)
            if isinstance(entry.event, e.Superseded):
                break  # what a started effect came to afterwards changes nothing that is compared
        assert state is not None
        return state

    def _note_stall(self, state: State, until_ms: float) -> None:
        deadline = agenda.next_deadline(state)
        if deadline and deadline.at_ms <= min(until_ms, self.until_ms):
            self._stalls.append((deadline.at_ms, until_ms))

    def _note_input(self, entries: Sequence[Entry], place: int, before: Turn) -> None:
        entry, event, state = entries[place], entries[place].event, before.state
        if isinstance(event, e.MessageReceived):
            self._note_message(entries, place, self._conversation[event.seq - 1], before)
        elif isinstance(event, e.StepEvent) and (attempt := self._open_attempt(state, event)):
            work.note(attempt, event, before, self._order)
            if attempt.moves and attempt.moves[-1].order == self._order:
                self._note_turn(entry, meets_end=False)
        elif not (_is_part_of(event, entries[place - 1].event, state) or _begins_a_close(entries, place)):
            found = inputs.behind(entry, before, self.course, lambda seq: self._conversation[seq - 1], str(self._order))
            if found:
                self._note_turn(entry, meets_end=state.ending is not None)
                cue = Cue(entry.at_ms, self._order, entry.actor, found)
                (self.cues if found.stay is None else self.held_cues[found.stay]).append(cue)

    def _note_message(self, entries: Sequence[Entry], place: int, message: Message, before: Turn) -> None:
        if message.automatic:
            return  # a clock's
        entry, following = entries[place], (later.event for later in entries[place + 1 : place + 3])
        reopens = place == 2  # just after the start, and the inbox opening
        details = before.case.details if reopens else None
        for given in takewhile(inputs.is_given_by_a_message, following):
            details = given.details if isinstance(given, e.DetailsChanged) else details
        if message.seq == 1 and isinstance(self.first, c.OpenCase):
            self.first = replace(self.first, event=inputs.receive(message, details))
            return
        found = inputs.always(inputs.receive(message, details))
        self.cues.append(Cue(entry.at_ms, self._order, entry.actor, found))
        self._note_turn(entry, meets_end=reopens or before.state.ending is not None)

    def _note_turn(self, entry: Entry, *, meets_end: bool) -> None:
        if self._has_continued:
            self.continuing[self._order] = len(self.yields) - (self.yields[-1][1] == math.inf) - 1
        if meets_end and entry.at_ms > self._last_input_ms:
            self.at_the_end.add(self._order)
        self._last_input_ms, self._has_continued = entry.at_ms, False

    def _open_attempt(self, state: State, event: e.StepEvent) -> Attempt | None:
        step = state.runs[event.run].steps.get(event.step_id)
        return self._jobs[step.job.number].attempts[-1] if step and step.job and step.status == "open" else None

    def _note_outcome(self, entry: Entry, after: Turn) -> None:
        match event := entry.event:
            case e.Started():
                if not self.versions:
                    self.first = self._first_command(event, after)
                self.versions.append((entry.at_ms, event.version))
            case e.Upgraded():
                self.versions.append((entry.at_ms, event.version))
            case e.CustomerRead(customer):
                self._customers.append((entry.at_ms, after.read(customer)))
            case e.Yielded():
                self.yields.append((entry.at_ms, math.inf))
            case e.Continued():
                self.yields[-1], self._has_continued = (self.yields[-1][0], entry.at_ms), True
            case e.StepOffered(job=job):
                if job.number not in self._jobs:
                    step = after.step(after.state.runs[event.run], event.step_id)
                    request = work.request_of(after, step, job, self._conversation)
                    self._jobs[job.number] = Work(event.step_id, request, self.course.run_stays[event.run])
                    self.work.append(self._jobs[job.number])
                self._jobs[job.number].attempts.append(Attempt(entry.at_ms))
            case e.StepClaimed(run, step_id) if held := after.state.runs[run].steps[step_id].job:
                after.state.renewals[held.number] = limits.TIME_MS  # so that heartbeats are not taken for a stall
            case e.Ended():
                for done in self._jobs.values():
                    done.attempts[-1].over_at_ms = done.attempts[-1].over_at_ms or entry.at_ms

    def _first_command(self, event: e.Started, after: Turn) -> c.Start | c.OpenCase:
        metadata = after.read(event.metadata)
        if event.case is None:
            most = _share_of(event, after) if event.parent else (None, None)
            return c.Start(event.goal_id, event.version, event.objective, metadata, most=most)
        real = event.case.details
        details = Details(
            real.case_id, real.key, real.created_at_ms, subject=real.subject, requester=real.requester, cc=real.cc
        )
        return c.OpenCase(details, None, event.version, metadata)  # its first event is added when that is read

    def _note_needs(self, state: State) -> None:
        needs = set(self.course.needs(state))
        for need in needs - self._needs:
            self.spans.setdefault(need, Span(state.at_ms)).closed_at_ms = None
        for need in self._needs - needs:
            self.spans[need].closed_at_ms = state.at_ms
        self._needs = needs


def _is_part_of(event: e.Event, previous: e.Event, state: State) -> bool:
    """Says whether one command made both events."""
    lifts_limit = isinstance(previous, e.BudgetExtended) and state.pause is not None and state.pause.cause == "limit"
    return isinstance(previous, e.StepRepaired) or (lifts_limit and isinstance(event, e.Resumed))


def _begins_a_close(entries: Sequence[Entry], place: int) -> bool:
    """Says whether an event is the dismissal with which a `close` begins."""
    if not isinstance(entries[place].event, e.Dismissed):
        return False
    stopping = (e.StepCancelled, e.StepFailed, e.WaitCancelled, e.RunCancelled, e.HandoffDropped)
    following = next((entry for entry in entries[place + 1 :] if not isinstance(entry.event, stopping)), None)
    if following is None or following.at_ms != entries[place].at_ms:
        return False
    return isinstance(following.event, e.Closing) or getattr(following.event, "cause", None) == "closed"


def _share_of(event: e.Started, after: Turn) -> tuple[int | None, int | None]:
    """Finds the limits that a child had from its parent, which hold whatever version is replayed."""
    had, own = event.policy, after.plan.graph.policy
    own_cost = None if own.max_total_cost_usd is None else to_nano_usd(own.max_total_cost_usd)
    return (
        None if had.max_tokens == own.max_total_tokens else had.max_tokens,
        None if had.max_cost_nano_usd == own_cost else had.max_cost_nano_usd,
    )
