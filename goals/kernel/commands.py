"""What can be asked of a goal, and by whom."""

from dataclasses import dataclass
from typing import ClassVar

from goals.kernel.case_state import Attachment, Details, Pending, Tally
from goals.kernel.refusals import ActionKeyReused, StateConflict, TaskConflict, WaitConflict
from goals.kernel.state import State
from goals.kernel.values import NO_USAGE, Frozen, Usage
from orchestrations.errors import Conflict
from orchestrations.spec.case_policy import MESSAGE, Priority
from orchestrations.spec.documents import Json, digest
from orchestrations.tenancy.actor import Role


class Outcome(Frozen):
    """How a command went, in a word, with the number of the handoff, wait or job that it was about."""

    word: str = "applied"
    number: int = 0


APPLIED = Outcome()


@dataclass(frozen=True)
class Once:
    """An idempotency key on its route, and the digest of what was asked under it."""

    route: str
    key: str
    content: str


class Receipt(Frozen):
    content: str
    outcome: Outcome


@dataclass(frozen=True)
class Command:
    role: ClassVar[Role] = Role.SERVICE
    drives: ClassVar[bool] = True  # a service may ask it only of a goal that it started
    addresses_case: ClassVar[bool] = False  # rather than one generation of it
    key_reused: ClassVar[type[Conflict]] = StateConflict

    def once(self) -> Once | None:
        return None

    def uses_up_key(self, outcome: Outcome) -> bool:
        return True


def key_owner(state: State, command: Command) -> str:
    """Event ids and the keys of updates belong to the case, and so outlast a generation."""
    return state.case.details.case_id if state.case and command.addresses_case else state.goal_id


@dataclass(frozen=True)
class ForOperators(Command):
    role = Role.OPERATOR


@dataclass(frozen=True)
class FromAnyService(Command):
    drives = False


@dataclass(frozen=True)
class Offering:
    """An artifact as a caller sends it."""

    artifact_type: str
    value: Json = None
    content_path: str | None = None
    content_digest: str | None = None


# The goal


@dataclass(frozen=True)
class Start(FromAnyService):
    goal_id: str
    version: int
    objective: str
    metadata: Json = None


@dataclass(frozen=True)
class Tick(Command):
    """Asks for nothing. Whatever is overdue is applied before any command."""


@dataclass(frozen=True)
class Pause(Command):
    reason: str | None = None
    run: int = 0  # where one is named, the goal must be in that run


@dataclass(frozen=True)
class Resume(Command):
    reason: str | None = None
    run: int = 0


@dataclass(frozen=True)
class Cancel(Command):
    reason: str | None = None
    run: int = 0
    key: str | None = None

    def once(self) -> Once | None:
        return Once("cancel", self.key, digest(self.reason)) if self.key else None


@dataclass(frozen=True)
class Upgrade(ForOperators):
    version: int
    key: str

    def once(self) -> Once:
        return Once("upgrade", self.key, digest(self.version))


@dataclass(frozen=True)
class ExtendBudget(ForOperators):
    numbers: Json
    reason: str | None = None


@dataclass(frozen=True)
class Act(Command):
    """One of the actions that a projection advertises. That action's own command says who may ask it."""

    key_reused = ActionKeyReused
    action_id: str
    expected_updated_at_ms: int
    key: str
    reason: str | None = None
    decision: str | None = None
    payload: Json = None

    def once(self) -> Once:
        return Once("actions", self.key, digest([self.action_id, self.reason, self.decision, self.payload]))


@dataclass(frozen=True)
class Intervene(Act):
    """One of `interventions.offered`, with the same protection from stale and repeated clicks."""


# Edges


@dataclass(frozen=True)
class Transition(Command):
    transition_key: str
    artifact: Offering
    key: str

    def once(self) -> Once:
        return Once("transitions", self.key, digest([self.transition_key, self.artifact]))


@dataclass(frozen=True)
class TakeEdge(Command):
    """A person's transition or completion. If it needs approval it then commits by itself."""

    edge_id: str
    value: Json = None


@dataclass(frozen=True)
class Complete(Command):
    transition_key: str | None = None
    artifact: Offering | None = None


@dataclass(frozen=True)
class DecideHandoff(ForOperators):
    handoff: int
    approve: bool
    reason: str | None = None
    key: str | None = None

    def once(self) -> Once | None:
        return Once("decisions", self.key, digest([self.handoff, self.approve, self.reason])) if self.key else None


# Waits


@dataclass(frozen=True)
class ResolveWait(Command):
    key_reused = WaitConflict
    wait: int
    payload: Json
    key: str

    def once(self) -> Once:
        return Once(f"waits/{self.wait}", self.key, digest(self.payload))


@dataclass(frozen=True)
class DecideApproval(ForOperators):
    wait: int
    decision: str
    reason: str | None = None


@dataclass(frozen=True)
class DeliverWebhook(ForOperators):
    wait: int
    payload: Json
    delivery_id: str


# Jobs: tasks for outside workers, and effects for our own


@dataclass(frozen=True)
class JobCommand(FromAnyService):
    key_reused = TaskConflict
    job: int
    lease: str | None


@dataclass(frozen=True)
class ClaimJob(JobCommand):
    lease_ms: int
    grace_ms: int = 0  # past the step's time-out, for a worker that keeps to it and then reports


@dataclass(frozen=True)
class RenewLease(JobCommand):
    pass


@dataclass(frozen=True)
class RecordProgress(JobCommand):
    """Keeps an entry in the job's journal for later attempts. Its outcome says whether the worker should go on."""

    entry: Json
    usage: Usage = NO_USAGE
    acts: bool = False  # the worker is about to call a tool


@dataclass(frozen=True)
class CompleteJob(JobCommand):
    output: Json
    usage: Usage = NO_USAGE

    def once(self) -> Once:
        return Once(f"jobs/{self.job}/complete", digest([self.lease, self.output]), "")

    def uses_up_key(self, outcome: Outcome) -> bool:
        """Without a lease, the same wrong answer to a later attempt is a new answer."""
        return self.lease is not None or outcome.word == "completed"


@dataclass(frozen=True)
class FailJob(JobCommand):
    error: str
    retryable: bool = True
    did_nothing: bool = True  # plainly so; otherwise an acting step's effect is uncertain
    retry_after_ms: int = 0
    usage: Usage = NO_USAGE
    postponed: bool = False  # it was told to stop, so it goes on even if this was its last attempt

    def once(self) -> Once | None:
        return Once(f"jobs/{self.job}/fail", digest([self.lease, self.error]), "") if self.lease else None


# Recovery


@dataclass(frozen=True)
class RetrySteps(Command):
    run: int
    step_id: str | None = None  # every failed step, where there is none
    reason: str | None = None


@dataclass(frozen=True)
class PassStep(Command):
    run: int
    step_id: str
    output: Json = None
    reason: str | None = None


@dataclass(frozen=True)
class RequeueStep(Command):
    run: int
    step_id: str
    reason: str | None = None


@dataclass(frozen=True)
class RepairStep(Command):
    role = Role.ADMIN
    run: int
    step_id: str
    definition: Json
    reason: str | None = None


@dataclass(frozen=True)
class DecideEffect(ForOperators):
    run: int
    step_id: str
    decision: str
    output: Json = None
    reason: str | None = None


@dataclass(frozen=True)
class Compensate(ForOperators):
    run: int
    reason: str | None = None


# Cases


@dataclass(frozen=True)
class Receive(FromAnyService):
    addresses_case = True
    event_id: str
    type: str = MESSAGE
    author: str | None = None
    text: str = ""
    subject: str | None = None
    payload: Json = None
    sent_at_ms: int | None = None
    attachments: tuple[Attachment, ...] = ()
    requester: str | None = None  # a mail's sender. The first one that a case is given is the one that it keeps.

    def once(self) -> Once:
        """A sender's clock is no part of what was said, so a redelivery may carry another `sent_at_ms`."""
        said = [self.type, self.author, self.text, self.subject, self.payload, self.attachments]
        return Once("events", self.event_id, digest(said))


@dataclass(frozen=True)
class OpenCase(FromAnyService):
    """Starts a generation: the first, or the next with what it inherits."""

    addresses_case = True
    details: Details
    event: Receive | None = None
    version: int | None = None  # the latest, where there is none
    metadata: Json = None
    fields: Json = None
    summary: Json = None
    tally: Tally = Tally()  # noqa: RUF009 - frozen
    pending: Pending | None = None

    def once(self) -> Once | None:
        return self.event.once() if self.event else None


@dataclass(frozen=True)
class Update(ForOperators):
    addresses_case = True
    key: str

    def once(self) -> Once:
        return Once("updates", self.key, digest([type(self).__name__, self]))


@dataclass(frozen=True)
class Reply(Update):
    text: str
    seen_seq: int = 0
    attachments: tuple[Attachment, ...] = ()


@dataclass(frozen=True)
class Note(Update):
    text: str
    attachments: tuple[Attachment, ...] = ()


@dataclass(frozen=True)
class Assign(Update):
    assignee: str | None


@dataclass(frozen=True)
class Escalate(Update):
    to: str


@dataclass(frozen=True)
class SetDetails(Update):
    priority: Priority | None = None
    subject: str | None = None
    fields: dict[str, Json] | None = None  # merged into those that are there; null removes one
    summary: str | None = None


@dataclass(frozen=True)
class TakeOver(Update):
    pass


@dataclass(frozen=True)
class HandBack(Update):
    pass


@dataclass(frozen=True)
class Dismiss(Update):
    seen_seq: int = 0


@dataclass(frozen=True)
class Close(Update):
    seen_seq: int = 0
    reason: str | None = None


# Mailing replies


@dataclass(frozen=True)
class ClaimReply(ForOperators):
    """Takes the lease on the reply that is due."""


@dataclass(frozen=True)
class AboutReply(ForOperators):
    addresses_case = True
    seq: int


@dataclass(frozen=True)
class ConfirmReply(AboutReply):
    """The mail server has taken it."""


@dataclass(frozen=True)
class DeferReply(AboutReply):
    """It did not leave, and might if it is tried again."""

    error: str
    attempt: int


@dataclass(frozen=True)
class FailReply(AboutReply):
    """A reply could not be delivered, or bounced."""

    error: str
    attempt: int | None = None  # a worker's; a bounce has none


@dataclass(frozen=True)
class ResendReply(AboutReply):
    span: tuple[int, int] | None  # from its `ReplyFailed`
