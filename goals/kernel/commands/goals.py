"""Commands about a goal as a whole, its edges and its waits."""

from dataclasses import dataclass

from goals.kernel.commands.base import Command, ForOperators, FromAnyService, IdempotencyKey
from goals.kernel.refusals import ActionKeyReused, WaitConflict
from goals.kernel.state import Parent
from goals.kernel.values import NO_USAGE, Usage
from orchestrations.spec.documents import Json, digest
from orchestrations.tenancy.actor import Role

# Its life


@dataclass(frozen=True)
class Start(FromAnyService):
    goal_id: str
    version: int
    objective: str
    metadata: Json = None
    parent: Parent | None = None
    most: tuple[int | None, int | None] = (None, None)  # its share of its parent's tokens and cost
    cancelled: str | None = None  # why it ends before it does anything


@dataclass(frozen=True)
class ChildReached(Command):
    role = Role.ADMIN
    job: int
    stage: str


@dataclass(frozen=True)
class ChildEnded(Command):
    role = Role.ADMIN
    job: int
    error: str | None  # unless it has completed
    value: Json = None
    usage: Usage = NO_USAGE


@dataclass(frozen=True)
class ParentTold(Command):
    role = Role.ADMIN


@dataclass(frozen=True)
class Tick(Command):
    """Asks for nothing. Whatever is overdue is applied before any command."""


@dataclass(frozen=True)
class Pause(Command):
    vital = True
    reason: str | None = None
    run: int = 0  # where one is named, the goal must be in that run


@dataclass(frozen=True)
class Resume(Command):
    reason: str | None = None
    run: int = 0


@dataclass(frozen=True)
class Cancel(Command):
    vital = True
    reason: str | None = None
    run: int = 0
    key: str | None = None

    def idempotency_key(self) -> IdempotencyKey | None:
        return IdempotencyKey("cancel", self.key, digest(self.reason)) if self.key else None


@dataclass(frozen=True)
class Upgrade(ForOperators):
    version: int
    key: str

    def idempotency_key(self) -> IdempotencyKey:
        return IdempotencyKey("upgrade", self.key, digest(self.version))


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

    def is_vital(self) -> bool:
        return self.action_id in ("pause", "cancel")

    def idempotency_key(self) -> IdempotencyKey:
        return IdempotencyKey("actions", self.key, digest([self.action_id, self.reason, self.decision, self.payload]))


@dataclass(frozen=True)
class Intervene(Act):
    """One of `interventions.offered`, with the same protection from stale and repeated clicks."""


# Edges


@dataclass(frozen=True)
class Offering:
    """An artifact as a caller sends it."""

    artifact_type: str
    value: Json = None
    content_path: str | None = None
    content_digest: str | None = None

    def as_asked(self) -> Json:
        """Gives it as idempotency digests cover it. A new field belongs here only where it is given."""
        return {name: getattr(self, name) for name in ("artifact_type", "value", "content_path", "content_digest")}


@dataclass(frozen=True)
class Transition(Command):
    transition_key: str
    artifact: Offering
    key: str

    def idempotency_key(self) -> IdempotencyKey:
        return IdempotencyKey("transitions", self.key, digest([self.transition_key, self.artifact.as_asked()]))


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
    informed: bool = False  # made as an action, so by someone who had the whole goal before them

    def idempotency_key(self) -> IdempotencyKey | None:
        return (
            IdempotencyKey("decisions", self.key, digest([self.handoff, self.approve, self.reason]))
            if self.key
            else None
        )


# Waits


@dataclass(frozen=True)
class ResolveWait(Command):
    key_reused = WaitConflict
    wait: int
    payload: Json
    key: str

    def idempotency_key(self) -> IdempotencyKey:
        return IdempotencyKey(f"waits/{self.wait}", self.key, digest(self.payload))


@dataclass(frozen=True)
class DecideApproval(ForOperators):
    wait: int
    decision: str
    reason: str | None = None


@dataclass(frozen=True)
class DeliverWebhook(ForOperators):
    wait: int
    payload: Json
    delivery_id: str | None  # none where a person answers in its place
