"""Starting and reading goals."""

from collections.abc import Iterator
from typing import Literal

import msgspec
from django.http import HttpResponse
from ninja import Router

from console.api.http import ApiRequest, Limit, Position, answer, caller_now, clamped
from console.api.watching import goal_is_idle
from console.api.wire import projection, results
from console.api.wire.records import Records, carried
from console.server.responses import EndOfStream, EventStream, ServerEvent
from goals import engine
from goals.batching import shared_commits
from goals.kernel import ids
from goals.kernel.refusals import GoalNotFound, InvalidRequest, WaitNotFound
from goals.kernel.run_state import Run
from goals.kernel.state import GoalStatus, Handoff, Wait
from goals.live import topics
from goals.queries import goal_list, goal_queries
from goals.queries.goal_queries import GoalView
from orchestrations.errors import NotFound
from orchestrations.spec.documents import Json
from orchestrations.spec.shapes import Count, Key, Shape

router = Router()

EVENTS_PER_POLL = 250


class GoalStart(Shape):
    orchestration_id: Key
    orchestration_version: Count | None = None
    objective: str
    idempotency_key: Key
    metadata: Json = None


class ValueNotFound(NotFound):
    code = "value_not_found"


def _goal(request: ApiRequest, goal_id: str) -> tuple[GoalView, Records]:
    view = goal_queries.goal(request.auth, goal_id)
    return view, Records(view, request.auth.workspace)


def _listing(goal_id: str, name: str, found: list[Json], **more: Json) -> HttpResponse:
    return answer({"goal_id": goal_id, name: found, "count": len(found), **more})


@router.post("")
def start_goal(request: ApiRequest, body: GoalStart) -> HttpResponse:
    """Answers 201, or 200 with `replayed` for a key that has been used. With no version, the latest published."""
    opening = engine.Opening(body.objective, body.idempotency_key, body.metadata, body.orchestration_version)
    done = shared_commits.start(request.auth, body.orchestration_id, opening)
    return answer(results.started(done, request.auth.workspace), 200 if done.repeated else 201)


@router.get("")
def list_goals(
    request: ApiRequest,
    status: GoalStatus | Literal["queued"] | None = None,
    orchestration_id: str | None = None,
    after: str | None = None,
    limit: Limit = 100,
) -> HttpResponse:
    """Answers `{goals, count}`, newest first. `after` is the last `goal_id` of the page before."""
    wanted = goal_list.Wanted((status,) if status else (), orchestration_id=orchestration_id)
    views = goal_list.older_than(request.auth, after, wanted, clamped(limit, 500))
    return answer({"goals": [Records(view, request.auth.workspace).goal() for view in views], "count": len(views)})


@router.get("/{goal_id}")
def get_goal(request: ApiRequest, goal_id: str) -> HttpResponse:
    """Answers `{goal, goal_id, status, budgets}`."""
    return answer(_goal(request, goal_id)[1].goal_envelope())


@router.get("/{goal_id}/projection")
def get_projection(
    request: ApiRequest, goal_id: str, cursor: Position | None = None, limit: Limit = 100
) -> HttpResponse:
    """Answers all that an operator sees: live, or with `cursor` exactly as it was then."""
    found = goal_queries.projection(request.auth, goal_id, cursor, clamped(limit, 250))
    return answer(projection.written(found, request.auth.workspace))


@router.get("/{goal_id}/graph")
def get_graph(request: ApiRequest, goal_id: str) -> HttpResponse:
    return answer(
        projection.tandem_graph(goal_queries.projection(request.auth, goal_id, limit=0), request.auth.workspace)
    )


@router.get("/{goal_id}/budgets")
def get_budgets(request: ApiRequest, goal_id: str) -> HttpResponse:
    view, records = _goal(request, goal_id)
    return answer({"goal_id": goal_id, "status": view.state.status, "budgets": records.budgets()})


@router.get("/{goal_id}/runs")
def list_runs(request: ApiRequest, goal_id: str) -> HttpResponse:
    """Answers the goal's lineage: `runs` holds `{link, run}`, oldest first."""
    view, records = _goal(request, goal_id)
    runs = [{"link": records.link(run), "run": records.run(run)} for run in view.all_of(Run)]
    return _listing(goal_id, "runs", runs, active_run_id=records.active_run_id())


@router.get("/{goal_id}/handoffs")
def list_handoffs(request: ApiRequest, goal_id: str) -> HttpResponse:
    view, records = _goal(request, goal_id)
    return _listing(goal_id, "handoffs", [records.handoff(handoff) for handoff in view.all_of(Handoff)])


@router.get("/{goal_id}/artifacts")
def list_artifacts(request: ApiRequest, goal_id: str) -> HttpResponse:
    view, records = _goal(request, goal_id)
    artifacts = [carried(records.handoff(handoff)) for handoff in view.all_of(Handoff)]
    return _listing(goal_id, "artifacts", artifacts, final_artifact=records.final_artifact())


@router.get("/{goal_id}/waits")
def list_waits(request: ApiRequest, goal_id: str) -> HttpResponse:
    view, records = _goal(request, goal_id)
    return _listing(goal_id, "waits", [records.wait(wait) for wait in view.all_of(Wait)])


@router.get("/{goal_id}/waits/{wait_id}")
def get_wait(request: ApiRequest, goal_id: str, wait_id: str) -> HttpResponse:
    view, records = _goal(request, goal_id)
    if (wait := view.record(Wait, ids.number_in("wait", goal_id, wait_id))) is None:
        raise WaitNotFound("This goal has no such wait.")
    return answer({"goal_id": goal_id, "wait": records.wait(wait)})


@router.get("/{goal_id}/values/{digest}")
def get_value(request: ApiRequest, goal_id: str, digest: str) -> HttpResponse:
    """Answers `{value}` for a large value, which an event shows as `{"$value": digest}`."""
    try:
        return answer({"value": goal_queries.goal(request.auth, goal_id).lookup.value(digest)})
    except KeyError:
        raise ValueNotFound("This goal has no such value.") from None


@router.get("/{goal_id}/events")
def list_events(request: ApiRequest, goal_id: str, cursor: Position = 0, limit: Limit = 250) -> HttpResponse:
    """Answers the events after `cursor`. Cursors are 1, 2, 3 … with no gaps."""
    view, records = _goal(request, goal_id)
    entries = view.entries(cursor, clamped(limit, 1_000))
    events = [records.event(entry) for entry in entries]
    last_cursor = entries[-1].cursor if entries else cursor or None
    return _listing(goal_id, "events", events, last_cursor=last_cursor, event_source="stateful_runtime")


@router.get("/{goal_id}/events/stream")
def stream_events(request: ApiRequest, goal_id: str, cursor: Position = 0) -> HttpResponse:
    """Streams server-sent events: `ready`, then each event after `Last-Event-ID`, or else after `cursor`."""
    goal_queries.goal(request.auth, goal_id)
    resumed_at = request.headers.get("Last-Event-ID", "").strip()
    if resumed_at and not (resumed_at.isascii() and resumed_at.isdigit() and len(resumed_at) < 16):
        raise InvalidRequest("`Last-Event-ID` must be a cursor.")
    sent = int(resumed_at) if resumed_at else cursor

    def poll() -> Iterator[ServerEvent]:
        nonlocal sent
        caller = caller_now(request)
        if caller is None:
            raise EndOfStream
        try:
            view = goal_queries.goal(caller, goal_id)
        except GoalNotFound:
            raise EndOfStream from None
        records = Records(view, caller.workspace)
        for entry in view.entries(sent, EVENTS_PER_POLL):
            sent, event = entry.cursor, records.event(entry)
            yield ServerEvent(event["event"]["event_type"], msgspec.json.encode(event).decode(), str(sent))

    ready = ServerEvent("ready", msgspec.json.encode({"goal_id": goal_id, "cursor": sent}).decode())
    return EventStream([topics.goal(goal_id)], poll, [ready], is_idle=goal_is_idle(request, goal_id, lambda: sent))
