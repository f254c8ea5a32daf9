"""What a case adds to a goal: positions in a conversation, never the conversation, and clocks."""

from typing import Any, Literal

from goals.kernel.values import NULL, Frozen, Mutable, Value
from orchestrations.spec.case_policy import MESSAGE, Priority


class Attachment(Frozen):
    id: str
    name: str
    content_type: str
    size: int


class Message(Frozen):
    """A row of its own. Events name it by `seq`."""

    seq: int
    type: str
    created_at_ms: int
    author: str | None = None
    text: str = ""
    payload: Any = None
    attachments: tuple[Attachment, ...] = ()
    sent_at_ms: int | None = None
    automatic: bool = False  # a reply from a step, or an event from a clock
    answered_by: int | None = None
    dismissed_at_ms: int | None = None


class Envelope(Frozen):
    """As much of a message as batching needs."""

    seq: int
    at_ms: int
    size_bytes: int = 0


class Details(Frozen):
    case_id: str
    key: str
    created_at_ms: int
    generation: int = 1
    subject: str | None = None
    priority: Priority = "normal"
    assignee: str | None = None
    taken_over: bool = False
    escalated_to: str | None = None
    fields: Value = NULL
    summary: Value = NULL
    requester: str | None = None  # the one address that replies are mailed to, where the case came by mail


class Outbox(Frozen):
    """The replies that are still to be mailed. They leave one at a time, so any number of them fit in this."""

    seq: int  # the one on its way
    since_ms: int
    due_at_ms: int  # of its next attempt; during one, the end of the worker's lease
    attempt: int = 0
    next_seq: int = 0  # this reply and all later ones wait behind it
    again: tuple[int, ...] = ()  # failed ones that a person has sent again, which go before those


class Tally(Frozen):
    """Where the conversation stands. It passes whole from one generation to the next."""

    last_seq: int = 0
    last_message_seq: int = 0
    last_reply_seq: int = 0
    unanswered: int = 0
    oldest_unanswered: Envelope | None = None
    automatic_mails: int = 0
    reopened_for_seq: int = 0  # messages up to here have already had their one reopening
    outbox: Outbox | None = None


class Windows(Frozen):
    quiet_ms: int
    max_wait_ms: int
    idle_end_ms: int


class Pending(Frozen):
    """The untaken events of one type: all from `first_seq` on."""

    first_seq: int
    oldest_at_ms: int
    newest_at_ms: int


class Batch(Frozen):
    node_id: str
    type: str
    seqs: tuple[int, ...]
    seen_seq: int  # the end of the conversation when it was taken
    taken_from: Pending
    committed: bool = False  # an acting step has started or a reply has answered
    answered: bool = False
    answered_by_person: bool = False
    taken_over_since: bool = False
    spent: bool = False  # given back, or left behind by an inbox that timed out

    @property
    def is_live(self) -> bool:
        """Whether a reply now would be its answer."""
        return self.type == MESSAGE and not self.spent


class Clock(Frozen):
    clock_id: str
    version: int  # whose rules it follows: an upgrade leaves a running clock as it is
    state: Literal["idle", "running", "paused", "stopped"] = "idle"
    started_at_ms: int = 0
    started_by_seq: int = 0
    priority: Priority = "normal"
    target_ms: int = 0
    deadline_at_ms: int | None = None
    rungs_at_ms: tuple[int, ...] = ()
    rungs_fired: int = 0
    breached: bool = False
    paused_at_ms: int | None = None
    paused_ms: int = 0  # of the time that counts, over all its pauses
    pauses: tuple[tuple[int, int], ...] = ()  # the latest few
    stopped_at_ms: int | None = None

    @property
    def is_armed(self) -> bool:
        return self.state in ("running", "paused")

    @property
    def at_risk_at_ms(self) -> int | None:
        """From its ladder's first warning, or a quarter of its target before the deadline, whichever is sooner."""
        if self.state != "running" or self.deadline_at_ms is None:
            return None
        return min([self.deadline_at_ms - self.target_ms // 4, *self.rungs_at_ms[:1]])


class CaseState(Mutable):
    details: Details
    windows: Windows
    active_at_ms: int
    tally: Tally = Tally()
    pending: dict[str, Pending] = {}
    batch: Batch | None = None
    overtaken_in_a_row: int = 0
    answers: int = 0  # replies that answered, and dismissals, in this generation
    awaiting_customer: bool = False
    clocks: dict[str, Clock] = {}
    superseded: bool = False  # a later generation speaks for the case now

    @property
    def next_clock(self) -> Clock | None:
        """The running clock with the earliest deadline."""
        running = [clock for clock in self.clocks.values() if clock.state == "running"]
        return min(running, key=lambda clock: clock.deadline_at_ms or 0, default=None)

    @property
    def at_risk_at_ms(self) -> int | None:
        return min(
            (at_ms for clock in self.clocks.values() if (at_ms := clock.at_risk_at_ms) is not None), default=None
        )
