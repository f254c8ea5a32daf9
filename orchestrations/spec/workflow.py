"""A workflow: a DAG of steps."""

from functools import cached_property
from graphlib import TopologicalSorter
from typing import Annotated, Any, Literal

from pydantic import Field

from orchestrations import limits
from orchestrations.spec import documents
from orchestrations.spec.actions import Action, AgentAction, HttpAction, McpAction, UndoAction
from orchestrations.spec.documents import Json
from orchestrations.spec.shapes import Definition, Id, Instant, Position, Word
from orchestrations.spec.waits import EitherCase, Gate, WaitSpec

UNDO_PREFIX = "undo:"  # no author's id holds a colon

# Tandem's fields that are kept as given and do not change what a step does.
INERT_STEP_FIELDS = frozenset(
    {"agent_id", "knowledge", "input_refs", "tool_policy", "mcp_policy", "stage_kind", "metadata"}
)


class RetryPolicy(Definition):
    max_attempts: Annotated[int, Field(ge=1, le=1_000)] = 3
    initial_delay_ms: Annotated[int, Field(ge=0, le=limits.DURATION_MS)] = 1_000


class Step(EitherCase):
    always = ("objective", "depends_on")
    node_id: Id
    objective: str = ""
    depends_on: list[Word] = []
    position: Position | None = None
    action: Action | None = None
    wait: WaitSpec | None = None
    gate: Gate | None = None
    when: str | None = None
    join: Literal["all", "any"] = "all"
    on_decision: list[Word] = ["approve"]
    retry_policy: RetryPolicy | None = None
    timeout_ms: Annotated[int, Field(ge=1, le=limits.DURATION_MS)] | None = None
    output_schema: Json = None
    output_contract: dict[str, Any] | None = None
    acts: bool | None = None
    idempotent: bool = False
    undo: UndoAction | None = None
    max_tool_calls: Annotated[int, Field(ge=0, le=1_000)] | None = None
    agent_id: str | None = None
    knowledge: Json = None
    input_refs: Json = None
    tool_policy: Json = None
    mcp_policy: Json = None
    stage_kind: Json = None
    metadata: Json = None

    @property
    def title(self) -> str:
        """What pages call it."""
        line = self.objective.strip().split("\n")[0]
        return (line if len(line) <= 80 else f"{line[:79]}…") or self.node_id

    @cached_property
    def waits_for(self) -> WaitSpec | None:
        return self.gate.as_wait() if self.gate else self.wait

    @property
    def is_approval(self) -> bool:
        return self.waits_for is not None and self.waits_for.kind == "approval"

    @property
    def retries(self) -> RetryPolicy:
        return self.retry_policy or RetryPolicy()

    @property
    def result_schema(self) -> Json:
        return self.output_schema if self.output_schema is not None else (self.output_contract or {}).get("schema")

    @property
    def is_acting(self) -> bool:
        """Whether it changes the world."""
        if self.acts is not None:
            return self.acts
        match self.action:
            case HttpAction(method=method):
                return method != "GET"
            case AgentAction(tools=tools):
                return bool(tools)
        return isinstance(self.action, McpAction)

    @cached_property
    def undoing(self) -> "Step | None":
        """The step that compensation runs for this one. Undoing changes the world, as doing did."""
        if self.undo is None:
            return None
        return Step.model_construct(
            node_id=UNDO_PREFIX + self.node_id,
            objective=f"Undo: {self.title}",
            action=self.undo,
            retry_policy=self.retry_policy,
            timeout_ms=self.timeout_ms,
            acts=True,
            idempotent=self.idempotent,
        )


class Flow(Definition):
    always = ("nodes",)
    nodes: Annotated[list[Step], Field(max_length=limits.NODES)] = []


class Workflow(Definition):
    always = ("name", "flow", "status")
    automation_id: Id | None = None
    name: Word = ""
    description: str | None = None
    status: Literal["active", "paused", "draft"] = "active"
    flow: Flow = Field(default_factory=Flow)
    schedule: Json = None
    knowledge: Json = None
    agents: list[dict[str, Any]] | None = None
    execution: dict[str, Any] | None = None
    output_targets: Json = None
    creator_id: str | None = None
    workspace_root: str | None = None
    metadata: Json = None
    scope_policy: Json = None
    watch_conditions: Json = None
    handoff_config: Json = None
    created_at_ms: Instant | None = None
    updated_at_ms: Instant | None = None
    next_fire_at_ms: Instant | None = None
    last_fired_at_ms: Instant | None = None

    @cached_property
    def steps(self) -> dict[str, Step]:
        """By id, each after those that it depends on, and otherwise in the order written."""
        written = {step.node_id: step for step in self.flow.nodes}
        sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(written, ()))
        for step in self.flow.nodes:
            sorter.add(step.node_id, *step.depends_on)
        return {step_id: written[step_id] for step_id in sorter.static_order()}

    @cached_property
    def definition_hash(self) -> str:
        """Covers what the workflow does, not what it is called or how it is drawn."""
        idle = {"position", *INERT_STEP_FIELDS}
        steps = [step.model_dump(exclude=idle, exclude_defaults=True, by_alias=True) for step in self.flow.nodes]
        return f"sha256:{documents.digest(steps)}"
