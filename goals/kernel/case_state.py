"""What a case adds to a goal: positions in a conversation, never the conversation, and clocks."""

from typing import Any, Literal, TypeAlias

from msgspec import field

from goals.kernel.values import NULL, Frozen, Mutable, Value
from orchestrations.spec.case_policy import MESSAGE, REPLY, Priority
from orchestrations.spec.updates import Score

REDACTED = "[redacted]"  # stands where a redaction has taken text out

# What can come between a run and the messages that it was started for.
Interruption: TypeAlias = Literal["reply", "takeover", "customer"]


class Attachment(Frozen):
    id: str
    name: str
    content_type: str
    size: int
    charset: str = ""  # as its sender declared it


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
    automatic: bool = False  # a reply or a note from a step, or an event from a clock
    for_person: bool = False  # a customer's message that no workflow may take
    passed_dmarc: bool = False  # which only the sender of a mail can have
    answered_by: int | None = None
    dismissed_at_ms: int | None = None  # or, with `moved_to`, when it left
    moved_to: str | None = None  # the case that sees to it instead
    origin_case: str | None = None  # the duplicate that it came from, and its place there
    origin_seq: int | None = None
    withheld: bool = False  # it is another customer's, so its words stay in its origin

    @property
    def is_unanswered(self) -> bool:
        return self.type == MESSAGE and self.answered_by is None and self.dismissed_at_ms is None

    @property
    def origin(self) -> tuple[str, int] | None:
        return (self.origin_case, self.origin_seq or 0) if self.origin_case else None

    @property
    def asks_rating(self) -> bool:
        """Tells whether it carries the link at which the case is rated."""
        return "ask_rating" in self.flags

    @property
    def is_markdown(self) -> bool:
        return "markdown" in self.flags

    @property
    def flags(self) -> set[str]:
        """Reads what `reply_payload` wrote."""
        said = self.payload if self.type == REPLY and isinstance(self.payload, dict) else {}
        return {name for name, value in said.items() if value is True}


def reply_payload(*, ask_rating: bool, markdown: bool = False) -> dict[str, bool] | None:
    return {name: True for name, is_set in (("ask_rating", ask_rating), ("markdown", markdown)) if is_set} or None


class Memory(Frozen):
    """An entry of a model's journal, kept with the case so that later steps are shown what it called and found."""

    after_seq: int  # the end of the conversation as that model saw it
    generation: int
    cursor: int
    run: int
    job: int
    entry: Any
    withdrawn: bool = False  # its run was cancelled, so what the model only said is not shown again


class Envelope(Frozen):
    """As much of a message as batching needs."""

    seq: int
    at_ms: int
    size_bytes: int = 0
    wakes: bool = True  # whether an inbox may take it


class Rating(Frozen):
    """What the customer thought of the case. A later one replaces it."""

    score: Score
    at_ms: int
    comment: str = ""


class Imported(Frozen):
    """Marks a case that came from another system."""

    at_ms: int
    as_of_ms: int  # its last change there that is known here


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
    requester: str | None = None  # with one, replies are mailed
    cc: tuple[str, ...] = ()
    repliers: tuple[str, ...] = ()  # those in `cc` who have answered one of our replies, and so get automatic ones too
    forbids_automatic_replies: bool = False  # as the requester's latest mail does
    snoozed_until_ms: int | None = None
    tags: tuple[str, ...] = ()  # sorted, each as `tag_of` spells it
    team: str | None = None
    rating: Rating | None = None
    imported: Imported | None = None


class Outbox(Frozen):
    """The replies that are still to be mailed. They leave one at a time, so any number of them fit in this."""

    seq: int  # the one on its way
    since_ms: int
    due_at_ms: int  # of its next attempt; during one, the end of the worker's lease
    attempt: int = 0
    next_seq: int = 0  # this reply and all later ones wait behind it
    again: tuple[int, ...] = ()  # failed ones that a person has sent again, which go before those
    unconfirmed: int = 0  # attempts that may have got through, the one under way among them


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
    set_aside_seq: int = 0  # an unanswered message that is for a person, even if a run is coming for older ones
    summarized_seq: int = 0  # a model is shown the summary in place of the conversation up to here
    results_dropped_seq: int = 0  # and in place of the results of the tools that it called up to here
    withheld: int = 0  # those of the unanswered messages that are another customer's, which no reply here answers
    duplicates: int = 0  # how many cases have been merged into this one

    @property
    def is_only_machine_mail(self) -> bool:
        return 0 < self.automatic_mails == self.last_seq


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
    """What the case last left its inbox for, and what has happened since.

    After a timeout or a `close` that is its `type`, and its `seqs` stay those of the batch before.
    """

    node_id: str
    type: str
    seqs: tuple[int, ...]
    seen_seq: int  # the end of the conversation when it was taken, or as far as a decision covers it
    taken_from: Pending
    acted: bool = field(default=False, name="committed")  # an attempt at an acting step may have
    answered: bool = False
    answered_by_person: bool = False  # or dismissed
    taken_over_since: bool = False  # and no decision covers that
    spent: bool = False  # overtaken or dropped
    replied: bool = False  # a step has answered it
    decided: bool = False
    reply_covered: bool = False  # a decision covers the person's answer
    discarded: bool = False  # a person has thrown its draft away

    @property
    def is_live(self) -> bool:
        """Says whether a reply now would be its answer."""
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
    breached_at_ms: int | None = None  # where its deadline has moved since
    paused_at_ms: int | None = None
    paused_ms: int = 0  # of the time that counts, over all its pauses
    pauses: tuple[tuple[int, int], ...] = ()  # the latest few
    stopped_at_ms: int | None = None
    owed_at_ms: int | None = None  # a duplicate's deadline, which its own never passes
    owed_through_seq: int = 0  # and which holds until the messages up to here are answered

    @property
    def is_armed(self) -> bool:
        return self.state in ("running", "paused")

    @property
    def at_risk_at_ms(self) -> int | None:
        """Gives the time of its ladder's first warning, or at the latest when a quarter of its target is left."""
        if self.state != "running" or self.deadline_at_ms is None:
            return None
        return min([self.deadline_at_ms - self.target_ms // 4, *self.rungs_at_ms[:1]])


class Closure(Frozen):
    """A person has closed the case, and it is on its way along the inbox's `close` edge."""

    reason: str | None = None


class Owed(Frozen):
    """The deadline of a clock that was running when its case was merged."""

    clock_id: str
    stops: str
    at_ms: int


class Merge(Frozen):
    """A duplicate's link to its survivor."""

    into: str
    key: str  # of this merge alone
    by: str
    at_ms: int
    through_seq: int  # the survivor has what it needs of the conversation up to here
    untaken_seq: int  # the messages before this one are for a person there
    deadlines: tuple[Owed, ...] = ()
    is_apart: bool = False
    was_open: bool = True
    is_joined: bool = False  # the survivor has admitted it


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
    closing: Closure | None = None
    superseded: bool = False  # a later generation speaks for the case now
    merge: Merge | None = None

    @property
    def has_to_carry(self) -> bool:
        """Says whether it is a duplicate with something that its survivor has not had."""
        merge, tally = self.merge, self.tally
        return bool(merge and (not merge.is_joined or tally.unanswered or tally.last_seq > merge.through_seq))

    customer: Value = NULL  # their record, as expressions last read it

    @property
    def next_clock(self) -> Clock | None:
        """Finds the running clock with the earliest deadline."""
        running = [clock for clock in self.clocks.values() if clock.state == "running"]
        return min(running, key=lambda clock: clock.deadline_at_ms or 0, default=None)

    @property
    def at_risk_at_ms(self) -> int | None:
        return min(
            (at_ms for clock in self.clocks.values() if (at_ms := clock.at_risk_at_ms) is not None), default=None
        )
