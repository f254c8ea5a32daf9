"""The tools. Each takes its route's body with the ids beside it, and answers what that route answers."""

import copy
import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from django.db import transaction
from django.http import HttpResponse

from console.api import cases, goal_controls, goals, orchestrations
from console.api.http import ApiRequest, Limit, Position, answer, answer_exception, read
from console.api.wire import results
from goals import engine
from goals.changes import publishing
from goals.kernel import commands as c
from goals.kernel import ids
from goals.kernel.permissions import authorize
from goals.kernel.refusals import CaseNotFound, InvalidRequest, StateConflict
from goals.kernel.scope import case_record
from goals.queries import case_queries
from goals.store import workspace_keys
from orchestrations import library
from orchestrations.authoring import require_author
from orchestrations.errors import DraftConflict
from orchestrations.spec import documents
from orchestrations.spec.documents import Json
from orchestrations.spec.shapes import Key, Shape, Word, as_asked

Handler: TypeAlias = Callable[[ApiRequest, Any], HttpResponse]
H = TypeVar("H", bound=Handler)


@dataclass(frozen=True)
class Tool:
    handler: Handler
    arguments: type[Shape]
    route: str  # decides the code that malformed arguments get
    read_only: bool
    destructive: bool

    @property
    def description(self) -> str:
        return " ".join((inspect.getdoc(self.handler) or "").split())

    def answer(self, request: ApiRequest, arguments: Json) -> HttpResponse:
        routed = copy.copy(request)
        routed.path_info = self.route
        try:
            return self.handler(routed, read(self.arguments, documents.cleaned(arguments)))
        except Exception as raised:  # noqa: BLE001 - the API's own handler, which the SDK would keep it from
            return answer_exception(routed, raised)


TOOLS: dict[str, Tool] = {}


def tool(arguments: type[Shape], route: str, *, read_only: bool = False, destructive: bool = False) -> Callable[[H], H]:
    def register(handler: H) -> H:
        TOOLS[handler.__name__] = Tool(handler, arguments, route, read_only, destructive)
        return handler

    return register


class Keyed(Shape):
    idempotency_key: Key

    def content(self) -> Json:
        return {name: value for name, value in as_asked(self).items() if name != "idempotency_key"}


class OfOrchestration(Shape):
    orchestration_id: Key


class OfGoal(Shape):
    goal_id: Word


# Authoring


class NewDraft(orchestrations.Draft, Keyed):
    pass


class Publication(orchestrations.Publication, OfOrchestration, Keyed):
    pass


class Validation(orchestrations.Unchanged, OfOrchestration):
    pass


@tool(NewDraft, "/api/orchestrations")
def orchestration_create_draft(request: ApiRequest, given: NewDraft) -> HttpResponse:
    """Creates the draft of an orchestration, which may be incomplete. To replace a draft, give its `orchestration_id`
    and its `updated_at_ms` as `expected_updated_at_ms`. Needs the admin role."""

    def save() -> str:
        if given.orchestration_id and given.expected_updated_at_ms is not None:
            saved = orchestrations.replace_draft(request, given.orchestration_id, given)
        else:
            saved = orchestrations.create_draft(request, given)
        return str(json.loads(saved.content)["orchestration_id"])

    require_author(request.auth)
    slug = workspace_keys.act_once(
        request.auth.workspace, "draft", given.idempotency_key, given.content(), DraftConflict, save
    )
    return orchestrations.get_version(request, slug, 0)


@tool(Validation, "/api/orchestrations", read_only=True)
def orchestration_validate(request: ApiRequest, given: Validation) -> HttpResponse:
    """Lists all that stops a draft from being published. `unpinned_workflow` needs no fix: publishing pins it.
    `warnings` do not stop it, and say what is still to be set up."""
    return _with_warnings(request, given, orchestrations.validate_draft(request, given.orchestration_id, given))


def _with_warnings(request: ApiRequest, given: OfOrchestration, response: HttpResponse) -> HttpResponse:
    warnings = orchestrations.list_warnings(request, given.orchestration_id)
    return answer(json.loads(response.content) | json.loads(warnings.content))


@tool(Publication, "/api/orchestrations")
def orchestration_publish(request: ApiRequest, given: Publication) -> HttpResponse:
    """Pins the draft's unpinned workflows, then publishes it as the next immutable version. Needs the admin role.
    A scenario that fails stops it, unless the admin gives an `override_reason`."""
    caller, slug = request.auth, given.orchestration_id

    def publish(guard: publishing.Guard) -> int:
        library.refresh_pins(caller, slug, given.expected_updated_at_ms, keep_stale=True)
        return guard.publish(caller, slug, None, given.note, given.override_reason).number

    require_author(caller)
    once = (caller.workspace, "publish", given.idempotency_key, given.content(), DraftConflict)
    number = publishing.guarded(lambda guard: workspace_keys.act_once(*once, lambda: publish(guard)))
    return _with_warnings(request, given, orchestrations.get_version(request, slug, number))


# Goals


class GoalQuery(OfGoal):
    cursor: Position | None = None
    limit: Limit = 100


class Cancellation(goal_controls.WithReason, OfGoal, Keyed):
    pass


class Emission(goal_controls.Transition, OfGoal):
    pass


class Approval(goal_controls.HandoffDecision, OfGoal, Keyed):
    handoff_id: Word


class WaitQuery(OfGoal):
    wait_id: Word | None = None


class WaitAnswer(OfGoal, Keyed):
    wait_id: Word
    resolution: Json = None


class ActionCall(goal_controls.ActionCall, OfGoal):
    action_id: str


@tool(goals.GoalStart, "/api/goals")
def goal_start(request: ApiRequest, given: goals.GoalStart) -> HttpResponse:
    """Starts a goal on a published orchestration: its latest version, unless one is named. `metadata` is the first
    node's input."""
    return goals.start_goal(request, given)


@tool(GoalQuery, "/api/goals", read_only=True)
def goal_get(request: ApiRequest, given: GoalQuery) -> HttpResponse:
    """Reads a goal's status, graph, current run, waits, handoffs and last `limit` events. With `cursor`, it reads them
    as they were at that event.
    """
    return goals.get_projection(request, given.goal_id, given.cursor, given.limit)


@tool(Cancellation, "/api/goals", destructive=True)
def goal_cancel(request: ApiRequest, given: Cancellation) -> HttpResponse:
    """Ends a goal for good, with its run, tasks, waits and handoff."""
    done = engine.execute(request.auth, given.goal_id, c.Cancel(given.reason, key=given.idempotency_key))
    return answer(results.cancelled(done, request.auth.workspace))


@tool(ActionCall, "/api/goals", destructive=True)
def goal_act(request: ApiRequest, given: ActionCall) -> HttpResponse:
    """Does one of the `actions` that `goal_get` lists, such as an approval, `go_ahead` or `drop`. Give the goal's
    `updated_at_ms` as `expected_updated_at_ms`. A decision covers all that was said on a case, so read it first."""
    return goal_controls.dispatch_action(request, given.goal_id, given.action_id, given)


@tool(Emission, "/api/goals")
def handoff_emit(request: ApiRequest, given: Emission) -> HttpResponse:
    """Moves a goal whose run has completed along the edge named by `transition_key`. If the `outcome` is
    `pending_approval`, repeat the call with the same key once the handoff is approved."""
    return goal_controls.emit_transition(request, given.goal_id, given)


@tool(Approval, "/api/goals")
def handoff_approve(request: ApiRequest, given: Approval) -> HttpResponse:
    """Approves or rejects a pending handoff. Needs the operator role."""
    number = ids.number_in("handoff", given.goal_id, given.handoff_id)
    command = c.DecideHandoff(number, given.decision == "approve", given.reason, given.idempotency_key)
    return answer(results.decided(engine.execute(request.auth, given.goal_id, command), request.auth.workspace))


@tool(WaitQuery, "/api/goals", read_only=True)
def wait_inspect(request: ApiRequest, given: WaitQuery) -> HttpResponse:
    """Reads one of a goal's waits, or with no `wait_id` all of them."""
    if given.wait_id is None:
        return goals.list_waits(request, given.goal_id)
    return goals.get_wait(request, given.goal_id, given.wait_id)


@tool(WaitAnswer, "/api/goals")
def wait_resolve(request: ApiRequest, given: WaitAnswer) -> HttpResponse:
    """Wakes a wait of kind `external_condition`, with `resolution` as its payload."""
    body = goal_controls.Resolution(idempotency_key=given.idempotency_key, payload=given.resolution)
    return goal_controls.resolve_wait(request, given.goal_id, given.wait_id, body)


# Cases


class CaseEvent(cases.Said, OfOrchestration):
    key: cases.KeyOrNumber
    event_id: cases.KeyOrNumber | None = None
    idempotency_key: Key | None = None


class MessagesQuery(Shape):
    case_id: Word
    after: Position = 0
    limit: Limit = 250


class CaseQuery(Shape):
    case_id: Word | None = None
    orchestration_id: Key | None = None
    key: cases.KeyOrNumber | None = None


@tool(CaseEvent, "/api/cases")
def case_event(request: ApiRequest, given: CaseEvent) -> HttpResponse:
    """Sends a message or another event to the case with this `key`, which the first event creates. Give
    `idempotency_key`, `event_id` or both."""
    if (event_id := given.event_id or given.idempotency_key) is None:
        raise InvalidRequest("`idempotency_key` or `event_id` is required.")
    caller, command = request.auth, given.command(event_id)
    authorize(caller.actor, c.Receive)
    with transaction.atomic():
        if given.idempotency_key:  # the event id keeps it from acting twice, so the key need only stand for that id
            scoped_key = [given.orchestration_id, given.key, given.idempotency_key]
            workspace_keys.act_once(caller.workspace, "case_event", scoped_key, event_id, StateConflict, lambda: None)
        return cases.accepted(engine.execute_on_case(caller, given.orchestration_id, given.key, command))


@tool(cases.CaseUpdate, "/api/cases", destructive=True)
def case_update(request: ApiRequest, given: cases.CaseUpdate) -> HttpResponse:
    """Replies to a case, sends or discards its draft, or changes it in another way, by `type`. `reply`, `dismiss` and
    `close` need the `last_seq` that you have read up to as `seen_seq`. Needs the operator role."""
    return cases.update_case(request, given)


@tool(cases.NewCase, "/api/cases")
def case_open(request: ApiRequest, given: cases.NewCase) -> HttpResponse:
    """Opens a case with a first reply, which is mailed to the `requester`. Needs the operator role."""
    return cases.open_case(request, given)


@tool(MessagesQuery, "/api/cases", read_only=True)
def case_messages(request: ApiRequest, given: MessagesQuery) -> HttpResponse:
    """Reads a case's conversation, oldest first, from after the `seq` given as `after`."""
    return cases.list_messages(request, given.case_id, given.after, given.limit)


@tool(CaseQuery, "/api/cases", read_only=True)
def case_get(request: ApiRequest, given: CaseQuery) -> HttpResponse:
    """Reads a case, by its `case_id` or by its `orchestration_id` and `key`."""
    if given.case_id is not None:
        return cases.get_case(request, given.case_id)
    if given.orchestration_id is None or given.key is None:
        raise InvalidRequest("Give `case_id`, or `orchestration_id` and `key`.")
    for view in case_queries.cases(request.auth, 1, orchestration_id=given.orchestration_id, key=given.key):
        return answer({"case": case_record(view)})
    raise CaseNotFound(f"There is no case with the key `{given.key}`.")
