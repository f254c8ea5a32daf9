"""Driving goals."""

from typing import Annotated, Literal

from django.http import HttpResponse
from ninja import Router
from pydantic import Field

from console.api.http import ApiRequest, answer
from console.api.wire import projection, results
from console.api.wire.records import Records
from goals import engine
from goals.kernel import commands as c
from goals.kernel import ids
from goals.queries import goal_queries
from orchestrations import limits
from orchestrations.spec.documents import Json
from orchestrations.spec.shapes import Count, Instant, Key, Reason, Shape, Word

router = Router()

Reference = Annotated[str, Field(max_length=limits.REFERENCE_CHARS)]


class WithReason(Shape):
    reason: Reason | None = None


class ArtifactRef(Shape):
    artifact_type: Key
    value: Json = None
    content_path: Reference | None = None
    content_digest: Reference | None = None

    def offering(self) -> c.Offering:
        return c.Offering(self.artifact_type, self.value, self.content_path, self.content_digest)


class Transition(Shape):
    transition_key: Word
    artifact: ArtifactRef
    idempotency_key: Key


class HandoffDecision(WithReason):
    decision: Literal["approve", "reject"]


class Completion(Shape):
    transition_key: Word | None = None
    final_artifact: ArtifactRef | None = None


class Resolution(Shape):
    idempotency_key: Key
    payload: Json = None


class Upgrade(Shape):
    orchestration_version: Count
    idempotency_key: Key


class ActionCall(WithReason):
    expected_updated_at_ms: Instant
    idempotency_key: Key
    decision: Word | None = None
    payload: Json = None


@router.post("/{goal_id}/transitions")
def emit_transition(request: ApiRequest, goal_id: str, body: Transition) -> HttpResponse:
    """Answers 200 `committed`, or 202 `pending_approval`: once it is approved, send the same call again."""
    command = c.Transition(body.transition_key, body.artifact.offering(), body.idempotency_key)
    result = results.transitioned(engine.execute(request.auth, goal_id, command), request.auth.workspace)
    return answer(result, 200 if result["outcome"] == "committed" else 202)


@router.post("/{goal_id}/handoffs/{handoff_id}/decision")
def decide_handoff(request: ApiRequest, goal_id: str, handoff_id: str, body: HandoffDecision) -> HttpResponse:
    command = c.DecideHandoff(ids.number_in("handoff", goal_id, handoff_id), body.decision == "approve", body.reason)
    return answer(results.decided(engine.execute(request.auth, goal_id, command), request.auth.workspace))


@router.post("/{goal_id}/completion")
def complete_goal(request: ApiRequest, goal_id: str, body: Completion) -> HttpResponse:
    """Takes an edge to a terminal node. With no key it answers `awaiting_transition`."""
    artifact = body.final_artifact.offering() if body.final_artifact else None
    return _with_outcome(request, goal_id, c.Complete(body.transition_key, artifact))


@router.post("/{goal_id}/waits/{wait_id}/resolve")
def resolve_wait(request: ApiRequest, goal_id: str, wait_id: str, body: Resolution) -> HttpResponse:
    """Wakes a wait of kind `external_condition`."""
    command = c.ResolveWait(ids.number_in("wait", goal_id, wait_id), body.payload, body.idempotency_key)
    return answer(results.resolved(engine.execute(request.auth, goal_id, command), request.auth.workspace))


@router.post("/{goal_id}/pause")
def pause_goal(request: ApiRequest, goal_id: str, body: WithReason) -> HttpResponse:
    """Pauses the goal, which then starts nothing new. What comes in is kept, and deadlines keep running."""
    return _with_outcome(request, goal_id, c.Pause(body.reason))


@router.post("/{goal_id}/resume")
def resume_goal(request: ApiRequest, goal_id: str, body: WithReason) -> HttpResponse:
    return _with_outcome(request, goal_id, c.Resume(body.reason))


@router.post("/{goal_id}/cancel")
def cancel_goal(request: ApiRequest, goal_id: str, body: WithReason) -> HttpResponse:
    """Cancels the goal, and settles its run, tasks, waits and handoff."""
    return answer(
        results.cancelled(engine.execute(request.auth, goal_id, c.Cancel(body.reason)), request.auth.workspace)
    )


@router.post("/{goal_id}/upgrade")
def upgrade_goal(request: ApiRequest, goal_id: str, body: Upgrade) -> HttpResponse:
    """Moves the goal to another version while no run is in progress. Open deadlines keep their times."""
    done = engine.execute(request.auth, goal_id, c.Upgrade(body.orchestration_version, body.idempotency_key))
    return answer({"goal": Records(done.view, request.auth.workspace).goal()})


@router.post("/{goal_id}/actions/{action_id}")
def dispatch_action(request: ApiRequest, goal_id: str, action_id: str, body: ActionCall) -> HttpResponse:
    """Does one of the projection's `actions`, and answers with the projection afterwards."""
    act = c.Act(action_id, body.expected_updated_at_ms, body.idempotency_key, body.reason, body.decision, body.payload)
    done = engine.execute(request.auth, goal_id, act)
    after = projection.written(goal_queries.projection(request.auth, goal_id), request.auth.workspace)
    action = {"id": action_id, "result": {"outcome": done.outcome.word}}
    return answer({"goal": after["goal"], "action": action, "projection_cursor": after["cursor"], "projection": after})


def _with_outcome(request: ApiRequest, goal_id: str, command: c.Command) -> HttpResponse:
    done = engine.execute(request.auth, goal_id, command)
    return answer({"goal": Records(done.view, request.auth.workspace).goal(), "outcome": done.outcome.word})
