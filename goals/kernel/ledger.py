"""What lies outside the state: read through a `Lookup`, and written by handing a `Ledger` back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from msgspec.structs import replace

from goals.kernel.case_state import Envelope, Memory, Message
from goals.kernel.events import Entry
from goals.kernel.run_state import Item, Run
from goals.kernel.state import Handoff, Record, State, Wait
from orchestrations.spec.case_policy import REPLY
from orchestrations.spec.documents import Json, size_bytes
from orchestrations.spec.plan import Plan

R = TypeVar("R", Run, Wait, Handoff, Item)


@dataclass(frozen=True)
class Delivered:
    """A webhook's delivery that is kept for a wait."""

    delivery_id: str
    payload: Json


@dataclass(frozen=True)
class Who:
    """A case's customer, as far as its events tell. Either part may be empty."""

    address: str = ""
    name: str = ""


class Lookup(Protocol):
    """Read-only, and about one goal and its case."""

    def plan(self, version: int) -> Plan: ...

    def latest_version(self) -> int: ...

    def is_out_of_time(self) -> bool:
        """Says whether this command has held its lock for long enough, and should leave the rest to a worker."""

    def value(self, digest: str) -> Json: ...

    def record(self, kind: type[R], number: int) -> R | None: ...

    def items(self, first: int, count: int) -> list[Item]:
        """Loads those of these items that have finished."""

    def delivered(self, wait: Wait, by_ms: int, taken: set[str]) -> Delivered | None:
        """Finds the oldest delivery for this wait that had come by then, bar those whose ids are taken."""

    def customer(self, address: str) -> dict[str, Json] | None:
        """Loads the `name`, `fields` and `notes` that people keep about the customer at an address."""

    def envelopes(self, of_type: str, from_seq: int, limit: int) -> list[Envelope]: ...

    def messages(self, seqs: Sequence[int]) -> list[Message]: ...

    def recent(self, limit: int) -> list[Message]:
        """Loads the last customer messages and replies, oldest first."""

    def answered_by(self, reply_seq: int) -> list[Envelope]: ...

    def unanswered(self, from_seq: int, limit: int) -> list[Envelope]: ...

    def other_case(self, name: str) -> "tuple[State, Lookup] | None":
        """Reads a case of the workspace without a lock: by its id, or by its key in this orchestration."""

    def knows_other_cases(self) -> bool:
        """Says whether there are any to read, which in a rehearsal or a backtest there are not."""


@dataclass(frozen=True)
class Settlement:
    """What became of the unanswered customer messages from `first_seq` to `last_seq`."""

    first_seq: int
    last_seq: int
    answered_by: int | None = None
    dismissed_at_ms: int | None = None
    moved_to: str | None = None

    def applied_to(self, message: Message) -> Message:
        is_reached = message.is_unanswered and not (message.withheld and self.answered_by)
        if is_reached and self.first_seq <= message.seq <= self.last_seq:
            return replace(
                message, answered_by=self.answered_by, dismissed_at_ms=self.dismissed_at_ms, moved_to=self.moved_to
            )
        return message


@dataclass
class Ledger:
    """All that one command adds."""

    entries: list[Entry] = field(default_factory=list)
    values: dict[str, bytes] = field(default_factory=dict)
    records: list[tuple[int, Record]] = field(default_factory=list)  # with the cursor at which each became final
    messages: list[Message] = field(default_factory=list)
    memories: list[Memory] = field(default_factory=list)
    settlements: list[Settlement] = field(default_factory=list)
    failed_replies: list[int] = field(default_factory=list)  # what these answered is unanswered again
    returned: list[int] = field(default_factory=list)  # messages that had moved, and are unanswered here again
    history: range = range(0)  # the cursors of imported events, which are news to nobody
    introduction: Who | None = None  # where this command is the first to tell of the customer
    customer: dict[str, Json] | None = None  # as this command's expressions have read them


def envelope_of(message: Message) -> Envelope:
    payload_bytes = 0 if message.payload is None else size_bytes(message.payload)
    wakes = not (message.for_person or (message.type == REPLY and message.automatic))
    return Envelope(message.seq, message.created_at_ms, len(message.text.encode()) + payload_bytes, wakes)
