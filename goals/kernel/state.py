"""All that a goal needs to go on: open work, totals and positions. What is finished leaves it as a record."""

from typing import Literal, TypeAlias, get_args

from msgspec import field

from goals.kernel.case_state import CaseState, Interruption
from goals.kernel.run_state import Item, Run, StepState
from goals.kernel.values import NO_USAGE, NULL, Artifact, Frozen, Mutable, Usage, Value
from orchestrations.spec.graph import OnLimit
from orchestrations.spec.waits import OnTimeout, WaitKind

EndStatus: TypeAlias = Literal["completed", "failed", "cancelled", "expired"]
GoalStatus: TypeAlias = Literal["active", "waiting", "paused", "completed", "failed", "cancelled", "expired"]
END_STATUSES: tuple[EndStatus, ...] = get_args(EndStatus)
OPEN_STATUSES: tuple[GoalStatus, ...] = ("active", "waiting", "paused")
PauseCause: TypeAlias = Literal["person", "limit", "edge", "terminal"]
EndCause: TypeAlias = Literal[
    "terminal", "person", "timeout", "limit", "deadline", "idle", "closed", "merged", "imported"
]


class Policy(Frozen):
    max_hops: int
    on_limit: OnLimit = "pause_for_review"
    deadline_at_ms: int | None = None
    max_tokens: int | None = None
    max_cost_nano_usd: int | None = None


class Alarm(Frozen):
    """A wait's timeout."""

    at_ms: int
    action: OnTimeout
    next_at_ms: int | None  # moves on with each reminder
    escalate_to: str | None = None
    every_ms: int | None = None
    after_ms: int | None = None  # its length, once it no longer counts from the opening of its wait


class Hook(Frozen):
    """The webhook delivery that a wait is for. The value to match is the wait's `key`."""

    trigger_id: str
    field: str
    digest: str  # of all three, for finding the wait


class Wait(Frozen):
    number: int
    kind: WaitKind
    title: str
    node_id: str
    created_at_ms: int
    updated_at_ms: int
    run: int = 0  # 0 for a wait node
    step_id: str | None = None
    status: Literal["waiting", "escalated", "woken", "timed_out", "cancelled"] = "waiting"
    wake_at_ms: int | None = None
    alarm: Alarm | None = None
    decisions: tuple[str, ...] = ()
    approver_scope: str | None = None
    waived: bool = False  # an approval that is not needed, which the engine gives at once
    for_call: bool = False  # an approval of a model's call, which is then its `key`
    key: Value = NULL
    schema: Value = NULL
    hook: Hook | None = None
    types: tuple[str, ...] = ()  # that an inbox takes
    opened_at_seq: int = 0  # the end of a case's conversation when it opened
    result: Value = NULL
    wake_key: str | None = None
    closed_cursor: int | None = None


class Handoff(Frozen):
    number: int
    version: int
    edge_id: str
    transition_key: str
    source_node_id: str
    target_node_id: str
    artifact: Artifact
    status: Literal["pending_approval", "approved", "rejected", "consumed", "dead_lettered"]
    created_at_ms: int
    updated_at_ms: int
    source_run: int = 0
    source_automation_id: str = ""
    target_automation_id: str = ""
    consumed_by_run: int = 0
    idempotency_key: str | None = None  # a caller's, who must repeat it once approved; without one it commits itself
    approver_scope: str | None = None
    expires_at_ms: int | None = None
    opened_at_seq: int = 0
    known: tuple[Interruption, ...] = ()  # what people had done by the time it was asked for, and not done again since
    approved: bool | None = None
    decided_by: str | None = None
    reason: str | None = None

    @property
    def commits_itself(self) -> bool:
        return self.status == "approved" and self.idempotency_key is None


Record: TypeAlias = Run | Wait | Handoff | Item


class Visit(Mutable):
    """The goal's stay at its current node."""

    node_id: str
    input: Value = NULL
    run: int = 0
    wait: int = 0
    outcome: str | None = None  # of a wait node, once it has woken
    result: Value = NULL
    awaiting_since_ms: int | None = None  # no edge applies, so it waits for a caller
    declined: bool = False  # an edge was tried and turned back, so none is taken unasked
    fault: str | None = None  # why its edges could not be followed


class GoalPause(Frozen):
    cause: PauseCause
    reason: str | None
    by: str
    at_ms: int


class Exit(Frozen):
    """The terminal node that was reached."""

    node_id: str
    artifact: Artifact | None = None
    call: str | None = None  # the digest of the caller's request, by which a repeat is known


class Ending(Frozen):
    status: EndStatus
    cause: EndCause
    reason: str | None
    at_ms: int


class Parent(Frozen):
    """The goal whose step has started this one."""

    goal_id: str
    job: int
    depth: int
    is_waiting: bool = True  # until it has been told of the end; never for a detached child


class State(Mutable):
    goal_id: str
    orchestration_id: str
    version: int
    objective: str
    started_by: str
    policy: Policy
    created_at_ms: int
    visit: Visit
    metadata: Value = NULL
    cursor: int = 0
    at_ms: int = 0  # of the last event
    updated_at_ms: int = 0
    hop_count: int = 0
    hops_forgiven: int = 0  # made before a case's inbox last woke on an event
    usage: Usage = NO_USAGE
    visits: dict[str, int] = {}
    taken: dict[str, int] = {}  # edge → its latest handoff, or 0 for an edge to a terminal
    run_count: int = 0
    wait_count: int = 0
    handoff_count: int = 0
    job_count: int = 0
    item_count: int = 0
    parent: Parent | None = None
    runs: dict[int, Run] = {}  # the current one, and any earlier one whose effects are still out
    waits: dict[int, Wait] = {}
    handoff: Handoff | None = None
    pause: GoalPause | None = field(default=None, name="hold")
    exit: Exit | None = None
    ending: Ending | None = None
    yielded: bool = False  # there may be more to do at once, and a worker is to do it
    case: CaseState | None = None
    # Job → the expiry that heartbeats have pushed its lease to. A heartbeat is no event, so this alone is not folded.
    renewals: dict[int, int] = {}

    @property
    def run(self) -> Run | None:
        return self.runs.get(self.visit.run)

    @property
    def node_id(self) -> str:
        return self.exit.node_id if self.exit else self.visit.node_id

    @property
    def is_moving(self) -> bool:
        return self.ending is None and self.pause is None

    @property
    def has_finished_node(self) -> bool:
        """Says whether an edge can be taken: the node's run has completed, or its wait has woken."""
        return self.run.outcome == "completed" if self.run else self.visit.outcome is not None

    @property
    def hops_left(self) -> int:
        return max(0, self.policy.max_hops - self.hop_count + self.hops_forgiven)

    @property
    def status(self) -> GoalStatus:
        if self.ending:
            return self.ending.status
        if self.pause:
            return "paused"
        if self.yielded or (self.run and self.run.is_busy):
            return "active"
        if self.run and self.run.outcome is None:
            has_child_out = any(step.has_child_out for step in self.run.unsettled.values())
            return "active" if self.run.status() == "running" and not has_child_out else "waiting"
        return "waiting" if self.waits or self.handoff or self.visit.awaiting_since_ms is not None else "active"

    def open_records(self) -> list[Run | Wait | Handoff]:
        return [*self.runs.values(), *self.waits.values(), *filter(None, [self.handoff])]

    def open_jobs(self) -> list[tuple[Run, str, StepState]]:
        return [(run, *entry) for run in self.runs.values() for entry in run.steps_in("open").items()]
