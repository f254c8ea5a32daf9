"""What became of a goal or a case, read from its events: the same reading for the real log and for a replay."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from goals.kernel import events as e
from goals.kernel.case_state import Message
from goals.kernel.events import Entry
from goals.kernel.ledger import Lookup
from goals.kernel.state import State, Wait
from orchestrations.spec.documents import canonical

Mark: TypeAlias = tuple[str, int, str]


def mark_of(message: Message) -> Mark:
    """Names a message in any replay, where its `seq` shifts with every reply that is added or dropped."""
    return message.type, 0 if message.automatic else message.created_at_ms, message.text


class Stay(NamedTuple):
    """A visit to a node, with the messages that it is about. What people decided there holds for no other."""

    node_id: str = ""
    batch: tuple[Mark, ...] = ()
    nth: int = 0


class Need(NamedTuple):
    """Something that only a person or a caller can give."""

    stay: Stay
    kind: str
    name: str = ""
    key: bytes = b""


@dataclass(frozen=True)
class Stop:
    """A node that was entered or, with no `node_id`, an end."""

    node_id: str | None
    ending: str | None = None
    title: str = field(default="", compare=False)
    at_ms: int = field(default=0, compare=False)


class Said(NamedTuple):
    text: str
    automatic: bool
    nth: int


@dataclass(frozen=True)
class Breach:
    clock_id: str
    arming: Mark | int  # the message that started the clock, or else the generation
    deadline_at_ms: int = field(compare=False)


class Course:
    def __init__(self, conversation: Sequence[Message]) -> None:
        self.path: list[Stop] = []
        self.replies: dict[int, Said] = {}  # by `seq`
        self.breaches: list[Breach] = []
        self.hops = 0
        self.stay = Stay()
        self.run_stays: dict[int, Stay] = {}
        self._conversation = conversation
        self._batch: tuple[Mark, ...] = ()
        self._armings: dict[str, Mark | int] = {}
        self._generation = self._version = 0
        self._counts = Counter[object]()

    def follow(self, entry: Entry, lookup: Lookup) -> None:
        match event := entry.event:
            case e.Started():
                self._generation, self._version = self._generation + 1, event.version
                self._batch, self.run_stays = (), {}
                self._enter(event.node_id, entry, lookup)
            case e.Upgraded():
                self._version = event.version
            case e.Overtaken():
                self._enter(event.node_id, entry, lookup)
            case e.Transitioned(handoff):
                self.hops += event.hop
                self._enter(handoff.target_node_id, entry, lookup)
            case e.TerminalReached(edge_id, reached) if edge_id is not None:
                self.path.append(self._stop(reached.node_id, entry, lookup))
            case e.Ended():
                self.path.append(Stop(None, event.status, _ended(event), entry.at_ms))
            case e.RunStarted():
                self.run_stays[event.run] = self.stay
            case e.BatchTaken(batch):
                self._batch = tuple(mark_of(self._conversation[seq - 1]) for seq in batch.seqs)
            case e.Replied(seq):
                said = self._conversation[seq - 1].text, self._conversation[seq - 1].automatic
                self.replies[seq] = Said(*said, self._count(said))
            case e.ClockStarted(clock):
                seq = clock.started_by_seq
                self._armings[clock.clock_id] = mark_of(self._conversation[seq - 1]) if seq else self._generation
            case e.ClockBreached(clock_id):
                self.breaches.append(Breach(clock_id, self._armings[clock_id], event.deadline_at_ms))

    def need_of(self, wait: Wait) -> Need:
        return Need(self.stay, wait.kind, wait.step_id or "", canonical(wait.key))

    def needs(self, state: State) -> dict[Need, str]:
        """Lists what the goal is waiting for from a person or a caller, each with its name in words."""
        if state.ending:
            return {}
        needs = {
            self.need_of(wait): f"{'a decision on' if wait.kind == 'approval' else 'an answer to'} “{wait.title}”"
            for wait in state.waits.values()
            if wait.kind not in ("timer", "inbox") and not wait.waived
        }
        for step_id, step in state.run.steps.items() if state.run else ():
            if step.is_held or step.draft:
                kind, words = ("held", "a go-ahead for") if step.is_held else ("draft", "a review of")
                needs[Need(self.stay, kind, step_id)] = f"{words} “{step_id}”"
            elif step.has_child_out and step.job:
                needs[Need(self.stay, "child", step_id, canonical(step.job.request))] = f"a child goal for “{step_id}”"
        handoff = state.handoff
        if handoff and handoff.status == "pending_approval":
            needs[Need(self.stay, "handoff", handoff.transition_key)] = f"a decision on “{handoff.transition_key}”"
        elif state.visit.awaiting_since_ms is not None or (handoff and handoff.idempotency_key is not None):
            needs[Need(self.stay, "caller")] = "a caller’s transition"
        return needs

    def _enter(self, node_id: str, entry: Entry, lookup: Lookup) -> None:
        self.stay = Stay(node_id, self._batch, self._count((node_id, self._batch)))
        self.path.append(self._stop(node_id, entry, lookup))

    def _stop(self, node_id: str, entry: Entry, lookup: Lookup) -> Stop:
        return Stop(node_id, None, lookup.plan(self._version).nodes[node_id].title, entry.at_ms)

    def _count(self, thing: object) -> int:
        self._counts[thing] += 1
        return self._counts[thing]


def _ended(event: e.Ended) -> str:
    return {"closed": "Closed", "idle": "Closed as idle", "merged": "Merged"}.get(
        event.cause, event.status.capitalize()
    )
