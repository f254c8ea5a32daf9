"""What has happened. An event records an outcome, never a question. Its tag is its stored name and never changes."""

from typing import Literal

from goals.kernel.case_state import (
    Batch,
    Clock,
    Details,
    Envelope,
    Interruption,
    Merge,
    Outbox,
    Owed,
    Pending,
    Tally,
    Windows,
)
from goals.kernel.run_state import Child, Draft, Fan, Job, Lease
from goals.kernel.state import Alarm, EndCause, EndStatus, Exit, Handoff, Parent, PauseCause, Policy, Wait
from goals.kernel.values import NO_USAGE, NULL, Frozen, Usage, Value
from orchestrations.spec.waits import WaitKind


class Event(Frozen, tag_field="event"):
    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)


class Entry(Frozen):
    """An event in its place in the log."""

    cursor: int
    at_ms: int
    actor: str  # empty for the engine
    event: Event


# The goal


class CaseOpening(Frozen):
    details: Details
    windows: Windows
    clock_ids: tuple[str, ...] = ()
    tally: Tally = Tally()
    pending: Pending | None = None  # customer messages that an earlier generation left untaken


class Started(Event, tag="goal.started"):
    goal_id: str
    orchestration_id: str
    version: int
    objective: str
    node_id: str
    policy: Policy
    metadata: Value = NULL
    case: CaseOpening | None = None
    parent: Parent | None = None


class Paused(Event, tag="goal.paused"):
    cause: PauseCause
    reason: str | None = None


class Resumed(Event, tag="goal.resumed"):
    reason: str | None = None


class Ended(Event, tag="goal.ended"):
    status: EndStatus
    cause: EndCause
    reason: str | None = None


class Upgraded(Event, tag="goal.upgraded"):
    version: int
    from_version: int
    windows: Windows | None = None
    clock_ids: tuple[str, ...] = ()
    inbox_types: tuple[str, ...] = ()


class BudgetExtended(Event, tag="goal.budget_extended"):
    policy: Policy
    reason: str | None = None


class Yielded(Event, tag="goal.yielded"):
    pass


class Continued(Event, tag="goal.continued"):
    pass


class ParentTold(Event, tag="goal.parent_told"):
    pass


class Notified(Event, tag="goal.notified"):
    to: str  # a user or a team; empty where there is nobody in particular
    text: str
    escalation: bool = False


# Edges


class AwaitingTransition(Event, tag="goal.awaiting_transition"):
    node_id: str


class EdgeFailed(Event, tag="goal.edge_failed"):
    edge_id: str
    error: str


class HandoffProposed(Event, tag="goal.handoff_pending_approval"):
    handoff: Handoff


class HandoffDecided(Event, tag="goal.handoff_decided"):
    handoff: int
    approved: bool
    reason: str | None = None
    informed: bool = False  # by someone who had the whole goal before them


class HandoffDropped(Event, tag="goal.handoff_dead_lettered"):
    handoff: int
    reason: str


class Transitioned(Event, tag="goal.transitioned"):
    handoff: Handoff
    hop: bool = False


class TerminalReached(Event, tag="goal.terminal_node_reached"):
    edge_id: str | None  # none where the root is itself a terminal
    exit: Exit


# Runs and steps


class RunStarted(Event, tag="run.started"):
    run: int
    node_id: str
    automation_id: str
    handoff: int = 0


class RunCompleted(Event, tag="run.completed"):
    run: int


class RunCancelled(Event, tag="run.cancelled"):
    run: int


class CompensationStarted(Event, tag="run.compensation_started"):
    run: int
    step_ids: tuple[str, ...]
    reason: str | None = None


class StepEvent(Event):
    run: int
    step_id: str


class StepOffered(StepEvent, tag="step.offered"):
    attempt: int
    job: Job
    commits: bool = False  # in format 1, a batch had acted as soon as an acting step was offered


class StepFannedOut(StepEvent, tag="step.fanned_out"):
    fan: Fan


class ChildCalled(StepEvent, tag="step.child_called"):
    job: Job
    child: Child


class ChildMoved(StepEvent, tag="step.child_moved"):
    child: Child  # as it stands afterwards


class StepHeld(StepEvent, tag="step.held"):
    by: tuple[Interruption, ...]


class StepReleased(StepEvent, tag="step.released"):
    pass


class StepDrafted(StepEvent, tag="step.drafted"):
    draft: Draft


class StepClaimed(StepEvent, tag="step.claimed"):
    lease: Lease


class StepProgressed(StepEvent, tag="step.progressed"):
    entry: Value
    usage: Usage = NO_USAGE
    acts: bool = False
    begins_acting: bool = False  # a call, which has acted only once it is answered or cut off


class StepParked(StepEvent, tag="step.parked"):
    """A model's worker lets go of the step between two calls. That costs no attempt."""

    call: Value


class StepCompleted(StepEvent, tag="step.completed"):
    output: Value = NULL
    usage: Usage = NO_USAGE
    decision: str | None = None
    acted: bool = False
    by_hand: Literal["passed", "it_happened"] | None = None
    by_person: bool = False
    continued: bool = False  # it has failed, and counts as done
    decides: bool = False  # a task that was finished on the page
    reason: str | None = None


class StepCorrected(StepEvent, tag="step.corrected"):
    output: Value
    reason: str | None = None


class EffectRuledOut(StepEvent, tag="step.effect_ruled_out"):
    """A person has found that no attempt of a failed step changed anything."""

    reason: str | None = None


class StepSkipped(StepEvent, tag="step.skipped"):
    reason: str


class StepFailed(StepEvent, tag="step.failed"):
    attempt: int
    error: str
    then: Literal["backoff", "failed", "uncertain", "continued"] = "failed"
    retry_at_ms: int | None = None
    usage: Usage = NO_USAGE
    may_have_acted: bool = False  # and is safe to repeat only under the same effect key
    http_status: int | None = None
    outage_ms: int | None = None  # if its service was down: for how long that had kept this attempt waiting
    waited_out: bool = False  # so it uses up no attempt


class StepCancelled(StepEvent, tag="step.cancelled"):
    reason: str | None = None
    usage: Usage = NO_USAGE  # of its child


class StepRetried(StepEvent, tag="step.retried"):
    fresh_attempts: bool = False  # granted by a person, rather than the end of a back-off
    reason: str | None = None


class StepRepaired(StepEvent, tag="step.repaired"):
    definition: Value
    reason: str | None = None
    format: int = 1  # of the definition
    same_request: bool = False  # so it keeps its job, and with that its effect key


class StepsRequeued(Event, tag="run.steps_requeued"):
    run: int
    step_ids: tuple[str, ...]
    reason: str | None = None


# Waits


class WaitOpened(Event, tag="wait.opened"):
    wait: Wait


class WaitEvent(Event):
    wait: int
    kind: WaitKind


class WaitWoken(WaitEvent, tag="wait.woken"):
    outcome: str
    result: Value = NULL
    wake_key: str | None = None


class WaitTimedOut(WaitEvent, tag="wait.timed_out"):
    action: Literal["cancel", "resume"]


class WaitAlarmed(WaitEvent, tag="wait.alarmed"):
    action: Literal["remind", "escalate"]
    next_at_ms: int | None = None


class WaitRestarted(WaitEvent, tag="wait.restarted"):
    alarm: Alarm


class WaitCancelled(WaitEvent, tag="wait.cancelled"):
    pass


# Cases


class MessageReceived(Event, tag="case.event_received"):
    seq: int
    type: str
    author: str | None = None
    for_inbox: bool = False  # an inbox edge names its type; otherwise it is only recorded
    for_person: bool = False
    mistaken_seq: int = 0  # it repeats that one, which was taken for machine mail
    withheld: bool = False


class BatchTaken(Event, tag="case.batch_taken"):
    batch: Batch
    rest: Pending | None = None


class InboxLeft(Event, tag="case.inbox_left"):
    """The inbox has timed out, or a `close` takes its edge."""

    batch: Batch


class Overtaken(Event, tag="case.overtaken"):
    by: Literal["customer", "reply", "takeover", "drop", "handover"]
    step_id: str
    node_id: str  # the inbox that the goal returns to
    untaken: Pending | None = None
    reason: str | None = None


class Decided(Event, tag="case.decided"):
    """A person's decision, and what it covers."""

    how: Literal["approval", "handoff", "go_ahead", "refusal", "task", "draft"]
    seq: int
    covers: tuple[Interruption, ...] = ()
    set_aside_seq: int = 0  # the first of the untaken messages that now wait for a person
    untaken: Pending | None = None  # those that are left
    reason: str | None = None


class DraftDiscarded(Event, tag="case.draft_discarded"):
    pass


class Replied(Event, tag="case.replied"):
    seq: int
    answers: Literal["batch", "all", "nothing"]
    answered: int = 0
    oldest_unanswered: Envelope | None = None
    by_mail: bool = False
    cc: tuple[str, ...] = ()
    from_draft: Literal["unedited", "edited"] | None = None
    for_inbox: bool = False  # an inbox has an edge named `reply`
    commits: bool = False  # in format 1, a batch had acted as soon as a step had answered it


class DeliveryEvent(Event):
    seq: int  # of the reply
    outbox: Outbox | None  # as it stands afterwards


class ReplyAttempted(DeliveryEvent, tag="case.reply_attempted"):
    pass


class ReplyDeferred(DeliveryEvent, tag="case.reply_deferred"):
    error: str


class ReplySent(DeliveryEvent, tag="case.reply_sent"):
    pass


class ReplyFailed(DeliveryEvent, tag="case.reply_failed"):
    error: str
    unanswered_again: int = 0
    oldest_unanswered: Envelope | None = None
    span: tuple[int, int] | None = None  # the first and last of the messages that it had answered
    may_have_left: bool = False


class ReplyResent(DeliveryEvent, tag="case.reply_resent"):
    answered: int = 0
    oldest_unanswered: Envelope | None = None


class Dismissed(Event, tag="case.dismissed"):
    dismissed: int


class Noted(Event, tag="case.noted"):
    seq: int
    by_workflow: str | None = None  # its name


class Redacted(Event, tag="case.redacted"):
    """A message or one of its files has been taken out. That rewrites what earlier events hold, and is no fold."""

    seq: int
    is_file: bool = False


class DetailsChanged(Event, tag="case.changed"):
    change: Literal[
        "assign",
        "escalate",
        "set",
        "take_over",
        "hand_back",
        "snooze",
        "summary",
        "subject",
        "requester",
        "assign_team",
        "tag",
        "rate",
    ]
    details: Details
    parts: tuple[str, ...] = ()  # which of them a `set` changed; of a `tag`, those that it added or removed
    by_workflow: str | None = None


class DraftAsked(Event, tag="case.draft_asked"):
    """A person has had a model suggest a reply, outside any run."""

    usage: Usage = NO_USAGE


class CustomerRead(Event, tag="case.customer_read"):
    """Expressions have read the customer's record, and this is what it held."""

    customer: Value


class Summarized(Event, tag="case.summarized"):
    summary: Value
    through_seq: int
    results_through_seq: int


class Closing(Event, tag="case.closing"):
    reason: str | None = None


class Superseded(Event, tag="case.reopened"):
    """A newer generation has taken over the case. The actor is the person who reopened it, if one did."""

    goal_id: str
    after_merge: bool = False  # which has come undone


class Merged(Event, tag="case.merged"):
    merge: Merge
    by_workflow: str | None = None


class Carried(Event, tag="case.carried"):
    """The survivor has taken what the duplicate had for it. The merge and the tally are as they stand afterwards."""

    merge: Merge
    moved: int
    tally: Tally


class Unmerged(Event, tag="case.unmerged"):
    tally: Tally
    why: str | None = None  # unless a person has reopened the case


class Absorbed(Event, tag="case.absorbed"):
    case_id: str  # the duplicate's
    is_apart: bool = False
    deadlines: tuple[Owed, ...] = ()  # by this case's own clocks


class AnsweredElsewhere(Event, tag="case.answered_elsewhere"):
    case_id: str  # the duplicate in which the other customer got the reply `seq`
    seq: int
    tally: Tally


class ClockEvent(Event):
    clock: Clock  # as it stands afterwards


class ClockStarted(ClockEvent, tag="clock.started"):
    pass


class ClockPaused(ClockEvent, tag="clock.paused"):
    pass


class ClockResumed(ClockEvent, tag="clock.resumed"):
    pass


class ClockRecounted(ClockEvent, tag="clock.recounted"):
    pass


class ClockStopped(Event, tag="clock.stopped"):
    clock_id: str


class ClockBreached(Event, tag="clock.breached"):
    clock_id: str
    deadline_at_ms: int


class RungFired(Event, tag="clock.rung_fired"):
    clock_id: str
    rung: int  # counted from 1
    due_at_ms: int


def _concrete(kind: type[Event]) -> list[type[Event]]:
    return [leaf for branch in kind.__subclasses__() for leaf in _concrete(branch)] or [kind]


KINDS = tuple(_concrete(Event))
