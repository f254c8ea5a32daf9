"""The records that the API answers with. A server may add fields, which are then in the dict but not named here."""

import threading
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict


class Artifact(TypedDict):
    artifact_type: str
    value: Any


class Goal(TypedDict):
    goal_id: str
    orchestration_id: str
    orchestration_version: int
    objective: str
    status: Literal["active", "waiting", "paused", "completed", "failed", "cancelled", "expired"]
    current_node_id: str
    total_tokens: int
    total_cost_usd: float
    created_at_ms: int
    updated_at_ms: int
    finished_at_ms: int | None
    final_artifact: Artifact | None
    metadata: Any


class Case(TypedDict):
    case_id: str
    orchestration_id: str
    key: str
    goal_id: str
    generation: int
    status: Literal["open", "closed"]
    subject: str | None
    requester: str | None
    priority: str
    assignee: str | None
    team: str | None
    tags: list[str]
    rating: dict[str, Any] | None
    taken_over: bool
    fields: dict[str, Any]
    summary: str
    last_seq: int
    unanswered: int


class Message(TypedDict):
    seq: int
    type: str
    author: str | None
    text: str
    payload: Any
    created_at_ms: int


@dataclass(frozen=True)
class Task:
    task_id: str
    goal_id: str
    node_id: str
    objective: str
    input: Any
    attempt: int
    effect_key: str  # the same for every attempt, so pass it on as an idempotency key
    traceparent: str | None = None  # of this attempt, if the server sends traces
    lost: threading.Event = field(default_factory=threading.Event)  # set once the task is no longer this worker's
