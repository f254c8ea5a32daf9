"""Making a published version the draft again. No workflow is overwritten, and no edit is dropped unasked."""

from dataclasses import dataclass
from itertools import count

from django.db import transaction

from orchestrations import library, plans, workflows
from orchestrations.models import Orchestration
from orchestrations.spec import diff, pins
from orchestrations.spec.graph import Graph, WorkflowNode
from orchestrations.spec.plan import Plan
from orchestrations.spec.workflow import Workflow
from orchestrations.tenancy.access import Caller

_STEM_CHARS = 200  # leaves room for a suffix in an id or a name


@dataclass(frozen=True)
class Preview:
    plan: Plan
    changed: dict[str, Workflow]  # the version's copies of workflows that have been edited since
    deleted: dict[str, Workflow]
    draft_is_unpublished: bool


def preview(row: Orchestration, number: int) -> Preview:
    plan = plans.published(row.pk, library.version_of(row, number).number)
    now = workflows.definitions(row.workspace, plan.workflows)
    kept = {name: then for name, then in plan.workflows.items() if name in now}
    draft = row.draft
    return Preview(
        plan,
        changed={name: then for name, then in kept.items() if then.definition_hash != now[name].definition_hash},
        deleted={name: then for name, then in plan.workflows.items() if name not in now},
        draft_is_unpublished=all(
            diff.between(plans.published(row.pk, other).graph, draft, {}, {})
            for other in range(row.latest_version, 0, -1)
        ),
    )


@transaction.atomic
def restore(
    caller: Caller,
    orchestration_id: str,
    number: int,
    expected_updated_at_ms: int,
    *,
    workflows_as_then: bool = True,
    keep_draft: bool = True,
) -> Orchestration | None:
    """Returns the orchestration in which the old draft is kept, if it had unpublished edits."""
    row = library.get(caller.workspace, orchestration_id, lock=True)
    found = preview(row, number)
    for workflow in found.deleted.values():
        workflows.create(caller, workflow)
    copies = {name: _copy(caller, then, number) for name, then in found.changed.items() if workflows_as_then}
    graph = _using(found.plan.graph, copies)
    used = workflows.definitions(caller.workspace, (node.automation_id for node in graph.workflow_nodes))
    library.replace(caller, orchestration_id, pins.pinned(graph, used), expected_updated_at_ms)
    if not (keep_draft and found.draft_is_unpublished):
        return None
    name = f"{(row.name or row.slug)[:_STEM_CHARS]} (draft before restoring version {number})"
    return library.create(caller, None, row.draft.model_copy(update={"name": name}))


def _copy(caller: Caller, workflow: Workflow, number: int) -> str:
    """Restoring the same version again finds the copy that it made before."""
    stem = f"{(workflow.automation_id or '')[:_STEM_CHARS]}-v{number}"
    for attempt in count(1):
        automation_id = stem if attempt == 1 else f"{stem}-{attempt}"
        there = workflows.definitions(caller.workspace, [automation_id]).get(automation_id)
        if there is None:
            name = f"{workflow.name[:_STEM_CHARS]} (as in version {number})"
            workflows.create(
                caller, Workflow.read({**workflow.written(), "automation_id": automation_id, "name": name})
            )
        if there is None or there.definition_hash == workflow.definition_hash:
            break
    return automation_id


def _using(graph: Graph, renamed: dict[str, str]) -> Graph:
    nodes = [
        node.model_copy(update={"automation_id": renamed[node.automation_id]})
        if isinstance(node, WorkflowNode) and node.automation_id in renamed
        else node
        for node in graph.nodes
    ]
    return graph.model_copy(update={"nodes": nodes})
