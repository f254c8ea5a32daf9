"""Gathers what an author should know of a definition, beside the issues that stop it."""

from collections.abc import Iterator, Mapping

from orchestrations import setup_checks, workflow_drafts, workflows
from orchestrations.editing.graphs import OTHERWISE
from orchestrations.models import Orchestration
from orchestrations.spec import references, step_reads
from orchestrations.spec.graph import Graph
from orchestrations.spec.issues import Issue, Notice
from orchestrations.spec.workflow import Workflow
from orchestrations.spec.workflow_checks import issues_in, warnings_for
from orchestrations.tenancy.models import Workspace


def of_graph(row: Orchestration, used: Mapping[str, Workflow]) -> list[Notice]:
    workspace, graph = row.workspace, row.draft
    # Publishing it is all that a step which starts its own orchestration needs.
    named = [it for it in references.in_graph(graph, used) if (it.kind, it.name) != ("child", row.slug) or graph.case]
    found = [*setup_checks.notices(workspace, named), *_never_tried(graph)]
    for automation_id in workflow_drafts.unfinished(workspace, used):
        message = f"The workflow `{used[automation_id].name or automation_id}` has edits that are not applied"
        found.append(Notice("edits_not_applied", f"{message}, so they are left out.", automation_id))
    for automation_id, workflow in used.items():
        if doubts := _doubts(workflow):
            more = f" It has {len(doubts) - 1} more." if len(doubts) > 1 else ""
            message = f"Workflow `{workflow.name or automation_id}`: {doubts[0]}{more}"
            found.append(Notice("workflow_warning", message, automation_id))
    return found


def of_draft(row: Orchestration) -> list[Notice]:
    draft = row.draft
    used = workflows.definitions(row.workspace, (node.automation_id for node in draft.workflow_nodes))
    return of_graph(row, used)


def of_workflow(workspace: Workspace, workflow: Workflow) -> list[Notice]:
    """Lists the notices of a workflow that may be a draft with issues."""
    named = [it for it in references.in_workflow(workflow) if it.name != workflow_drafts.STAND_IN]
    found = setup_checks.notices(workspace, named)
    return found if issues_in(workflow) else found + [Notice("workflow_warning", text) for text in _doubts(workflow)]


def as_warnings(workspace: Workspace, workflow: Workflow) -> list[str]:
    """Words all that is amiss in a saved workflow, beginning with what would stop it from being published."""
    found: list[Issue | Notice] = [*workflow_drafts.obstacles(workspace, workflow), *of_workflow(workspace, workflow)]
    return [it.message for it in found]


def _never_tried(graph: Graph) -> Iterator[Notice]:
    always: dict[str, str | None] = dict.fromkeys(node.node_id for node in graph.workflow_nodes)
    for edge in (edge for edge in graph.edges if edge.when is not None and edge.from_node_id in always):
        if (first := always[edge.from_node_id]) is not None:
            message = f"Transition `{edge.transition_key}` is never tried: `{first}` comes first and always applies."
            yield Notice("edge_never_tried", message, edge_id=edge.edge_id)
        elif edge.when == OTHERWISE:
            always[edge.from_node_id] = edge.transition_key


def _doubts(workflow: Workflow) -> list[str]:
    return [*step_reads.races_in(workflow), *warnings_for(workflow)]
