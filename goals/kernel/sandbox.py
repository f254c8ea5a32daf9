"""A goal or a case that lives in memory on a virtual clock. Rehearsals, backtests and the simulation drive one."""

import dataclasses
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

import msgspec
from msgspec.structs import replace

from goals.kernel import commands as c
from goals.kernel import parcels
from goals.kernel.agenda import agenda
from goals.kernel.case_state import Details, Envelope, Memory, Message
from goals.kernel.commands import Command, Receipt
from goals.kernel.decide import Decision, begin, decide
from goals.kernel.events import Entry
from goals.kernel.ledger import Delivered, Lookup, R, envelope_of
from goals.kernel.run_state import Item
from goals.kernel.state import Record, State, Wait
from goals.kernel.turn import Turn
from orchestrations.errors import OrchestrationNotFound
from orchestrations.spec.case_policy import MESSAGE, REPLY
from orchestrations.spec.documents import Json
from orchestrations.spec.plan import Plan
from orchestrations.tenancy.actor import ENGINE, Actor

GOAL_ID, CASE_ID = f"goal-{'0' * 20}", f"case-{'0' * 20}"


@dataclass
class Generation:
    state: State
    entries: list[Entry] = field(default_factory=list)
    records: dict[tuple[type[Record], int], Record] = field(default_factory=dict)


class Sandbox:
    """Runs a goal in memory, as its own `Lookup`. It does with each decision what the engine does in the database."""

    def __init__(self, plan: Plan, now_ms: int) -> None:
        self.plans, self.now_ms = {plan.version: plan}, now_ms
        self.generations: list[Generation] = []
        self.conversation: list[Message] = []
        self.memories: list[Memory] = []
        self.children: dict[str, Sandbox] = {}  # by goal id, where a `Family` has started them
        self.neighbours: dict[str, Sandbox] | None = None  # by case id, where merges are carried between them
        self.event_count = self.stored_bytes = 0
        self._seqs: defaultdict[str, list[int]] = defaultdict(list)
        self._values: dict[str, bytes] = {}
        self._receipts: dict[tuple[str, str, str], Receipt] = {}

    @property
    def state(self) -> State:
        return self.generations[-1].state

    @property
    def entries(self) -> list[Entry]:
        return self.generations[-1].entries

    def view(self, actor: Actor = ENGINE) -> Turn:
        return Turn(self.state, actor, self.now_ms, self)

    def start(self, actor: Actor, objective: str, metadata: Json = None) -> Decision:
        return self._begin(c.Start(GOAL_ID, self.latest_version(), objective, metadata), actor)

    def start_child(self, actor: Actor, command: c.Start) -> Decision:
        return self._begin(dataclasses.replace(command, version=self.latest_version()), actor)

    def open_case(self, actor: Actor, key: str, first: c.Receive | c.Update, metadata: Json = None) -> Decision:
        event, update = (first, None) if isinstance(first, c.Receive) else (None, first)
        opening = c.OpenCase(Details(CASE_ID, key, self.now_ms), event, metadata=metadata, update=update)
        return self._begin(opening, actor)

    def execute(self, actor: Actor, command: Command) -> Decision:
        """Decides a command and keeps what comes of it. A refusal is in the decision, and is not raised."""
        earlier = self._receipts.get(self._receipt_key(command))
        return self._keep(decide(self.state, command, actor, self.now_ms, self, earlier), command, actor)

    def next_due_ms(self) -> int | None:
        return (
            next((due.at_ms for due in agenda(self.state) if due.kind == "timer"), None) if self.generations else None
        )

    def tick_by(self, until_ms: int) -> bool:
        """Moves the clock to the next deadline and fires it, if one is due by then."""
        due_ms = self.next_due_ms()
        if due_ms is None or due_ms > until_ms:
            return False
        self.now_ms = max(self.now_ms, due_ms)
        self.execute(ENGINE, c.Tick())
        return True

    def _begin(self, command: c.Start | c.OpenCase, actor: Actor) -> Decision:
        decision = begin(command, actor, self.now_ms, self)
        self.generations.append(Generation(decision.state))
        return self._keep(decision, command, actor)

    def _keep(self, decision: Decision, command: Command, actor: Actor) -> Decision:
        generation, ledger = self.generations[-1], decision.ledger
        generation.state = decision.state
        generation.entries += ledger.entries
        generation.records |= {(type(record), record.number): record for _, record in ledger.records}
        self.event_count += len(ledger.entries)
        self.stored_bytes += sum(len(value) for digest, value in ledger.values.items() if digest not in self._values)
        self.stored_bytes += sum(len(message.text) for message in ledger.messages)
        self._values |= ledger.values
        self.memories += ledger.memories
        if decision.receipt:
            self._receipts[self._receipt_key(command)] = decision.receipt
        self._add_messages(ledger.messages)
        for settlement in ledger.settlements:
            span = slice(settlement.first_seq - 1, settlement.last_seq)
            self.conversation[span] = map(settlement.applied_to, self.conversation[span])
        for seq in ledger.failed_replies:
            for envelope in self.answered_by(seq):
                self.conversation[envelope.seq - 1] = replace(self.conversation[envelope.seq - 1], answered_by=None)
        for seq in ledger.returned:
            self.conversation[seq - 1] = replace(self.conversation[seq - 1], dismissed_at_ms=None, moved_to=None)
        if decision.then:
            self._begin(decision.then, actor if decision.then.cause else ENGINE)
        elif self.neighbours is None and decision.state.case and decision.state.case.has_to_carry:  # to nowhere
            self.execute(ENGINE, parcels.next_part(self.view(), is_apart=False)[0])
        return decision

    def _add_messages(self, messages: Sequence[Message]) -> None:
        for message in messages:
            self.conversation.append(message)
            self._seqs[message.type].append(message.seq)

    def _receipt_key(self, command: Command) -> tuple[str, str, str]:
        idempotency = command.idempotency_key()
        return (c.key_owner(self.state, command), idempotency.route, idempotency.key) if idempotency else ("", "", "")

    # The lookup

    def plan(self, version: int) -> Plan:
        if version not in self.plans:
            raise OrchestrationNotFound(f"There is no published version {version}.")
        return self.plans[version]

    def latest_version(self) -> int:
        return max(self.plans)

    def is_out_of_time(self) -> bool:
        return False

    def value(self, digest: str) -> Json:
        return msgspec.json.decode(self._values[digest])

    def record(self, kind: type[R], number: int) -> R | None:
        found = self.generations[-1].records.get((kind, number))
        return found if isinstance(found, kind) else None

    def items(self, first: int, count: int) -> list[Item]:
        return [item for number in range(first, first + count) if (item := self.record(Item, number))]

    def delivered(self, wait: Wait, by_ms: int, taken: set[str]) -> Delivered | None:
        return None

    def customer(self, address: str) -> dict[str, Json] | None:
        return None

    def envelopes(self, of_type: str, from_seq: int, limit: int) -> list[Envelope]:
        first = bisect_left(self._seqs[of_type], from_seq)
        return [envelope_of(message) for message in self.messages(self._seqs[of_type][first : first + limit])]

    def messages(self, seqs: Sequence[int]) -> list[Message]:
        return [self.conversation[seq - 1] for seq in seqs if seq <= len(self.conversation)]

    def recent(self, limit: int) -> list[Message]:
        return self.messages(sorted(self._seqs[MESSAGE][-limit:] + self._seqs[REPLY][-limit:])[-limit:])

    def answered_by(self, reply_seq: int) -> list[Envelope]:
        earlier = islice(self.conversation, reply_seq)
        return [envelope_of(message) for message in earlier if message.answered_by == reply_seq]

    def unanswered(self, from_seq: int, limit: int) -> list[Envelope]:
        theirs = self.messages(self._seqs[MESSAGE][bisect_left(self._seqs[MESSAGE], from_seq) :])
        return [envelope_of(one) for one in theirs if one.is_unanswered][:limit]

    def other_case(self, name: str) -> tuple[State, Lookup] | None:
        return (other.state, other) if (other := (self.neighbours or {}).get(name)) else None

    def knows_other_cases(self) -> bool:
        return self.neighbours is not None
