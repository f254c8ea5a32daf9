"""One execution of a workflow."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, TypeAlias

from goals.kernel.values import NO_USAGE, NULL, Frozen, Mutable, Usage, Value
from orchestrations.spec.actions import JobKind
from orchestrations.spec.workflow import UNDO_PREFIX, item_in

StepStatus: TypeAlias = Literal[
    "pending",  # has been tried, and starts again at the next chance
    "open",  # its job is on offer, or held by a worker
    "backoff",
    "waiting",
    "drafted",  # its reply waits for a person to send it
    "held",  # it would act over something that no decision covers
    "each",  # its items are under way, each as a step of its own
    "done",
    "skipped",
    "failed",
    "uncertain",  # it may or may not have changed the world
    "cancelled",
]
RunStatus: TypeAlias = Literal["running", "paused", "awaiting_approval", "blocked", "failed", "completed", "cancelled"]

BUSY: tuple[StepStatus, ...] = ("pending", "open", "backoff")
SETTLED: tuple[StepStatus, ...] = ("done", "skipped")


class Job(Frozen):
    """Work for a worker. It stays the same for every attempt, and its number makes the effect key."""

    number: int
    kind: JobKind
    request: Value = NULL
    queue: str = ""
    acts: bool = False
    # A model that is shown the conversation gets the customer's messages up to the first, and replies up to the second.
    shown: tuple[int, int] | None = None
    services: tuple[str, ...] = ()  # that it calls

    @property
    def acts_at_once(self) -> bool:
        """Says whether it may act as soon as a worker has it. A model asks the kernel before each call."""
        return self.acts and self.kind != "agent"


class Lease(Frozen):
    holder: str
    digest: str  # of the secret that the holder was given
    length_ms: int
    expires_at_ms: int
    timeout_at_ms: int | None = None
    has_heartbeat: bool = False  # so it outlasts `expires_at_ms`, until `LoseJob` says that its worker has gone


class Failure(Frozen):
    attempt: int
    error: str
    at_ms: int


class Draft(Frozen):
    number: int  # the cursor of its event
    text: Value
    summary: Value = NULL
    ask_rating: bool = False


class Fan(Frozen):
    """The items of a step with `for_each`. Only those under way are in the state: a finished one is an `Item`."""

    first: int  # the number of the item at index 0
    count: int
    pages: Value  # the digests of the list's parts, so that reading one item costs the same in any list
    begun: int = 0
    finished: int = 0


class Item(Frozen):
    number: int
    output: Value = NULL
    acted: bool = False


class Child(Frozen):
    """A goal that a step starts. `starting` and `stopping` are for a worker to do."""

    goal_id: str
    stage: Literal["starting", "started", "stopping", "stopped"] = "starting"
    is_detached: bool = False
    is_recursive: bool = False  # it is of its parent's own orchestration
    share: tuple[int | None, int | None] = (None, None)  # of its parent's tokens and cost, set aside until it ends


class StepState(Mutable):
    status: StepStatus
    started_at_ms: int
    changed_at_ms: int
    attempt: int = 0
    attempts_forgiven: int = 0  # made before a person granted fresh ones
    job: Job | None = None
    lease: Lease | None = None
    lapsed_lease: str | None = None  # the digest of the one that was held when its effect became uncertain
    retry_at_ms: int | None = None
    outage_since_ms: int | None = None  # while its service turns its attempts away
    wait: int = 0
    output: Value = NULL
    decision: str | None = None
    failures: tuple[Failure, ...] = ()  # the latest few
    journal: tuple[Value, ...] = ()  # what a worker has recorded on its way, such as a model's tool calls
    is_calling: bool = False  # a model's acting call is under way
    parked_call: Value = NULL  # the last one that a model had to stop before
    acted: bool = False
    finished_cursor: int = 0
    by_person: bool = False  # its output is what somebody typed
    draft: Draft | None = None
    fan: Fan | None = None
    child: Child | None = None
    is_held: bool = False  # a job that was already on offer stays `open`, and cannot be claimed

    @property
    def is_in_doubt(self) -> bool:
        """Says whether it has stopped, and only a person can say what it did."""
        return self.status == "uncertain" or (self.status == "failed" and self.acted)

    @property
    def has_child_out(self) -> bool:
        return self.child is not None and self.status == "waiting"

    @property
    def may_have_acted(self) -> bool:
        """Says whether an attempt may have changed the world, or may be changing it now. A reply is no such change."""
        under_way = self.status == "uncertain" or (self.job is not None and self.job.acts_at_once and bool(self.lease))
        under_way |= self.is_calling or self.has_child_out
        return under_way or (self.acted and (self.job is not None or self.status != "done"))


class RunOutline(Frozen):
    """As much of a finished run as the graph shows. It is read from the run's own row."""

    number: int
    node_id: str
    hop_index: int
    outcome: RunStatus


class Run(Mutable, dict=True, gc=True):  # its `__dict__` holds what is derived and never stored
    number: int
    node_id: str
    version: int
    automation_id: str
    hop_index: int
    created_at_ms: int
    updated_at_ms: int
    input: Value = NULL
    parent: int = 0
    handoff: int = 0
    steps: dict[str, StepState] = {}  # those that have begun
    usage: Usage = NO_USAGE
    outcome: Literal["completed", "cancelled"] | None = None
    finished_at_ms: int | None = None
    open_approvals: int = 0
    repairs: dict[str, Value] = {}
    repair_formats: dict[str, int] = {}  # of those definitions, where that is not 1
    undo_order: tuple[str, ...] = ()  # set when compensation starts

    @cached_property
    def unsettled(self) -> dict[str, StepState]:
        """Lists the steps that have begun and are neither done nor skipped, so that no rule need read all the rest."""
        return {step_id: step for step_id, step in self.steps.items() if step.status not in SETTLED}

    def note_change(self, step_id: str | None = None) -> None:
        """Keeps `unsettled` true, in the order of `steps`, after a change to one step or to any."""
        if step_id is None or not (step_id in self.unsettled or step_id == next(reversed(self.steps))):
            self.__dict__.clear()
        elif self.steps[step_id].status in SETTLED:
            self.unsettled.pop(step_id, None)
        else:
            self.unsettled[step_id] = self.steps[step_id]

    def may_begin(self, levels: Sequence[Sequence[str]]) -> Iterator[str]:
        """Walks the steps that have not begun, from the first level that has one to the first with none settled."""
        first = bisect_left(levels, True, key=lambda level: not any(map(self.is_settled, level)))
        begun: int = self.__dict__.get("begun_levels", 0)
        while begun < first and all(step_id in self.steps for step_id in levels[begun]):
            begun += 1
        self.__dict__["begun_levels"] = begun
        return (step_id for level in levels[begun : first + 1] for step_id in level if step_id not in self.steps)

    def is_settled(self, step_id: str) -> bool:
        return step_id in self.steps and step_id not in self.unsettled

    def steps_in(self, *statuses: StepStatus) -> dict[str, StepState]:
        among = self.steps if "done" in statuses or "skipped" in statuses else self.unsettled
        return {step_id: step for step_id, step in among.items() if step.status in statuses}

    @property
    def is_halted(self) -> bool:
        """Steps under way finish, and no other starts."""
        return any(step.status in ("failed", "uncertain") or step.is_held for step in self.unsettled.values())

    @property
    def held_steps(self) -> dict[str, StepState]:
        return {step_id: step for step_id, step in self.unsettled.items() if step.is_held}

    @property
    def steps_in_doubt(self) -> list[str]:
        return [step_id for step_id, step in self.unsettled.items() if step.is_in_doubt]

    @property
    def is_busy(self) -> bool:
        return any(step.status in BUSY and not step.is_held for step in self.unsettled.values())

    @property
    def next_undo(self) -> str | None:
        undone = self.steps_in("done")
        return next((UNDO_PREFIX + step_id for step_id in self.undo_order if UNDO_PREFIX + step_id not in undone), None)

    def items_of(self, step_id: str) -> dict[str, StepState]:
        """Lists a step's items that have begun and not finished."""
        return {other: step for other, step in self.unsettled.items() if (item_in(other) or [""])[0] == step_id}

    def has_abandoned(self, step_id: str) -> bool:
        """Says whether the run has given this step up.

        A cancelled run wants nothing more of its steps, except that they be undone.
        """
        return self.outcome == "cancelled" and not step_id.startswith(UNDO_PREFIX)

    def status(self, *, goal_paused: bool = False) -> RunStatus:
        if self.outcome:
            return self.outcome
        if self.held_steps:
            return "blocked"
        present = {step.status for step_id, step in self.unsettled.items() if not step_id.startswith(UNDO_PREFIX)}
        if present.isdisjoint(BUSY):
            if "uncertain" in present:
                return "blocked"
            if "failed" in present:
                return "failed"
            if "drafted" in present:
                return "awaiting_approval"
            if any(step.has_child_out for step in self.unsettled.values()):
                return "paused" if goal_paused else "running"
            if "waiting" in present:
                return "awaiting_approval" if self.open_approvals else "paused"
        return "paused" if goal_paused else "running"
