from functools import partial

from django.http import HttpResponse
from ninja import Router

from console.api.http import ApiRequest, answer
from console.api.wire import definitions
from goals.schedules import of_workflows
from orchestrations import workflows
from orchestrations.spec.shapes import Instant, Reason, Shape
from orchestrations.spec.workflow import Workflow

router = Router()


class WorkflowPatch(Workflow):
    expected_updated_at_ms: Instant | None = None


class StatusChange(Shape):
    reason: Reason | None = None


@router.post("")
def create_workflow(request: ApiRequest, body: Workflow) -> HttpResponse:
    """Answers `{automation, definition_hash, warnings}`."""
    made = of_workflows.turning_on(request.auth, body.automation_id, partial(workflows.create, request.auth, body))
    return answer(definitions.workflow_envelope(made))


@router.get("")
def list_workflows(request: ApiRequest) -> HttpResponse:
    """Answers `{automations, count}`."""
    found = [definitions.workflow(row) for row in workflows.all_of(request.auth.workspace)]
    return answer({"automations": found, "count": len(found)})


@router.get("/{automation_id}")
def get_workflow(request: ApiRequest, automation_id: str) -> HttpResponse:
    return answer(definitions.workflow_envelope(workflows.get(request.auth.workspace, automation_id)))


@router.patch("/{automation_id}")
def change_workflow(request: ApiRequest, automation_id: str, body: WorkflowPatch) -> HttpResponse:
    """Replaces the top-level fields that are given. Published versions keep their own copy."""
    fields = {name: value for name, value in request.document.items() if name != "expected_updated_at_ms"}
    change = partial(workflows.update, request.auth, automation_id, fields, body.expected_updated_at_ms)
    changed = of_workflows.turning_on(request.auth, automation_id, change)
    return answer(definitions.workflow_envelope(changed))


@router.delete("/{automation_id}")
def delete_workflow(request: ApiRequest, automation_id: str) -> HttpResponse:
    """Deletes a workflow. Goals go on with the copy in their version."""
    workflows.delete(request.auth, automation_id)
    return answer({"ok": True, "deleted": True, "automation_id": automation_id})


@router.post("/{automation_id}/pause")
def pause_workflow(request: ApiRequest, automation_id: str, body: StatusChange) -> HttpResponse:
    """Stops the workflow's triggers and schedule from starting runs. Goals, open runs and `run_now` go on."""
    return answer(definitions.workflow_envelope(workflows.update(request.auth, automation_id, {"status": "paused"})))


@router.post("/{automation_id}/resume")
def resume_workflow(request: ApiRequest, automation_id: str, body: StatusChange) -> HttpResponse:
    return answer(definitions.workflow_envelope(workflows.update(request.auth, automation_id, {"status": "active"})))
