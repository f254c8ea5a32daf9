"""All that an operator sees of a goal, live or at any past cursor. The API and the pages both draw from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from goals.kernel import actions
from goals.kernel.actions import Action
from goals.kernel.events import Entry
from goals.kernel.run_state import Run
from goals.kernel.state import Handoff, Record, State, Wait
from goals.kernel.turn import Turn
from orchestrations.spec.graph import Edge, Node

NodeState: TypeAlias = Literal[
    "not_started", "running", "timer_wait", "external_wait", "approval", "completed", "failed", "paused"
]
EdgeState: TypeAlias = Literal["not_started", "eligible", "claiming", "taken"]

RECORDS_SHOWN = 100


@dataclass(frozen=True)
class Offer:
    action: Action
    disabled_reason: str | None


@dataclass(frozen=True)
class Projection:
    view: Turn  # the goal as of the cursor, for this caller
    is_replay: bool
    live_cursor: int
    retained_from_cursor: int
    records: list[Record]  # the latest of each kind that were final by the cursor
    timeline: list[Entry]
    timeline_limit: int

    @property
    def state(self) -> State:
        return self.view.state

    @cached_property
    def runs(self) -> list[Run]:
        finished = [record for record in self.records if isinstance(record, Run)]
        return sorted([*finished, *self.state.runs.values()], key=lambda run: run.number)

    @cached_property
    def waits(self) -> list[Wait]:
        finished = [record for record in self.records if isinstance(record, Wait)]
        return sorted([*finished, *self.state.waits.values()], key=lambda wait: wait.number)

    @cached_property
    def handoffs(self) -> list[Handoff]:
        finished = [record for record in self.records if isinstance(record, Handoff)]
        return sorted([*finished, *filter(None, [self.state.handoff])], key=lambda handoff: handoff.number)

    @cached_property
    def offers(self) -> list[Offer]:
        if self.is_replay:
            return [Offer(action, "A replay is read-only.") for action in actions.advertised(self.view)]
        refusals = [(action, action.refusal(self.view)) for action in actions.advertised(self.view)]
        return [Offer(action, refusal.detail if refusal else None) for action, refusal in refusals]


def node_state(state: State, node: Node) -> NodeState:
    if node.node_id != state.node_id:
        return "completed" if node.node_id in state.visits else "not_started"
    if state.ending:
        return "completed" if state.ending.status == "completed" else "failed"
    if state.hold:
        return "paused"
    if state.handoff and state.handoff.status == "pending_approval":
        return "approval"
    if state.has_finished_node:
        return "completed"
    status = state.run.status() if state.run else "paused"
    if status in ("failed", "blocked", "cancelled"):
        return "failed"
    kinds = {wait.kind for wait in state.waits.values()}
    if status == "running" or not kinds:
        return "running"
    return "approval" if "approval" in kinds else "timer_wait" if kinds == {"timer"} else "external_wait"


def edge_state(state: State, edge: Edge) -> tuple[EdgeState, int]:
    """With its open or latest handoff, or 0."""
    if state.handoff and state.handoff.edge_id == edge.edge_id:
        return "claiming", state.handoff.number
    if edge.edge_id in state.taken:
        return "taken", state.taken[edge.edge_id]
    return ("eligible" if state.ending is None and edge.from_node_id == state.node_id else "not_started"), 0
