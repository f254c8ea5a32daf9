"""One goal at one instant: what rules read from, and write their events to."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Literal, TypeAlias

import msgspec

from goals.kernel.case_state import CaseState, Envelope, Message
from goals.kernel.events import Entry, Event
from goals.kernel.fold import fold
from goals.kernel.ledger import Ledger, Lookup, R, envelope_of
from goals.kernel.refusals import CaseNotFound, GoalEnded
from goals.kernel.run_state import Item, Run
from goals.kernel.state import State
from goals.kernel.values import NULL, Value, digest_of
from orchestrations.spec.case_policy import MESSAGE, REPLY
from orchestrations.spec.documents import Json
from orchestrations.spec.graph import Node
from orchestrations.spec.plan import Plan
from orchestrations.spec.workflow import UNDO_PREFIX, Step, Workflow, item_in
from orchestrations.tenancy.actor import ENGINE, Actor

INLINE_BYTES = 512

DeadlineKind: TypeAlias = Literal[
    "expiry", "idle", "timer", "timeout", "handoff", "lease", "retry", "inbox", "breach", "rung", "snooze"
]


class Turn:
    """Reads see what this turn has already written. A turn that emits nothing is just a view of the goal."""

    state: State

    def __init__(self, state: State | None, actor: Actor, now_ms: int, lookup: Lookup) -> None:
        if state is not None:
            self.state = state
        self._has_state = state is not None
        self.actor, self.lookup, self.ledger = actor, lookup, Ledger()
        self.workflow_at_work: str | None = None  # its name, while one of its steps makes an update
        # Another machine's clock may be behind, and a goal's time never runs backwards.
        self.now_ms = max(now_ms, state.at_ms) if state else now_ms

    def emit(self, event: Event) -> None:
        before = self.state if self._has_state else None
        entry = Entry((before.cursor if before else 0) + 1, self.now_ms, self.actor.name, event)
        self.state = fold(before, entry, lambda record: self.ledger.records.append((entry.cursor, record)))
        self._has_state = True
        self.ledger.entries.append(entry)

    @contextmanager
    def as_engine(self, workflow: str | None = None) -> Iterator[None]:
        """Credits what is emitted meanwhile to the engine or to a workflow, and not to whoever gave the command."""
        before, self.actor, self.workflow_at_work = (self.actor, self.workflow_at_work), ENGINE, workflow
        try:
            yield
        finally:
            self.actor, self.workflow_at_work = before

    def require_open(self) -> None:
        if ending := self.state.ending:
            raise GoalEnded("This case is closed." if self.state.case else f"This goal is {ending.status}.")

    # Definitions

    @property
    def plan(self) -> Plan:
        return self.lookup.plan(self.state.version)

    @property
    def node(self) -> Node:
        return self.plan.nodes[self.state.visit.node_id]

    def workflow(self, run: Run) -> Workflow:
        workflow = self.lookup.plan(run.version).workflows[run.automation_id]
        if not run.repairs:
            return workflow
        steps = [
            Step.stored(deepcopy(self.read(run.repairs[step.node_id])), run.repair_formats.get(step.node_id, 1))
            if step.node_id in run.repairs
            else step
            for step in workflow.flow.nodes
        ]
        return workflow.with_steps(steps)

    def step(self, run: Run, step_id: str) -> Step:
        if place := item_in(step_id):
            return self.step(run, place[0]).for_item(place[1])
        step = self.workflow(run).steps[step_id.removeprefix(UNDO_PREFIX)]
        return step.undoing if step.undoing and step_id.startswith(UNDO_PREFIX) else step

    # Values and records

    def keep(self, json: Json, inline_bytes: int = INLINE_BYTES) -> Value:
        encoded = msgspec.json.encode(json)
        if len(encoded) <= inline_bytes:
            return Value(json)
        digest = digest_of(encoded)
        self.ledger.values[digest] = encoded
        return Value(digest=digest)

    def read(self, value: Value) -> Json:
        if value.items:
            first, count = value.items
            fresh_items = (final for _, final in self.ledger.records if isinstance(final, Item))
            outputs = {item.number: item.output for item in (*self.lookup.items(first, count), *fresh_items)}
            return [self.read(outputs.get(number, NULL)) for number in range(first, first + count)]
        if value.digest is None:
            return value.inline
        fresh = self.ledger.values.get(value.digest)
        return self.lookup.value(value.digest) if fresh is None else msgspec.json.decode(fresh)

    def record(self, kind: type[R], number: int) -> R | None:
        """Finds a run, wait or handoff of this goal, open or finished."""
        for record in (*self.state.open_records(), *(final for _, final in self.ledger.records)):
            if isinstance(record, kind) and record.number == number:
                return record
        return self.lookup.record(kind, number) if number else None

    # The conversation

    @property
    def case(self) -> CaseState:
        if self.state.case is None:
            raise CaseNotFound("This goal is not a case.")
        return self.state.case

    @property
    def last_seq(self) -> int:
        return self.state.case.tally.last_seq if self.state.case else 0

    def envelopes(self, of_type: str, from_seq: int, limit: int) -> list[Envelope]:
        fresh = [envelope_of(new) for new in self.ledger.messages if new.type == of_type and new.seq >= from_seq]
        return [*self.lookup.envelopes(of_type, from_seq, limit), *fresh][:limit]

    def messages(self, seqs: Sequence[int]) -> list[Message]:
        return self._settled([*self.lookup.messages(seqs), *(new for new in self.ledger.messages if new.seq in seqs)])

    def recent(self, limit: int) -> list[Message]:
        fresh = [new for new in self.ledger.messages if new.type in (MESSAGE, REPLY)]
        return self._settled([*self.lookup.recent(limit), *fresh][-limit:])

    def _settled(self, messages: list[Message]) -> list[Message]:
        for settlement in self.ledger.settlements:
            messages = [settlement.applied_to(message) for message in messages]
        return messages


@dataclass(frozen=True)
class Deadline:
    """Something that happens by itself at a known time. Firing it must move it or remove it."""

    at_ms: int
    kind: DeadlineKind
    about: int | str  # the wait, handoff, step or clock
    fire: Callable[[Turn], None]
