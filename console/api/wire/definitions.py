"""Workflows and orchestrations."""

from collections import defaultdict
from dataclasses import asdict

from goals.schedules import of_workflows
from orchestrations import notices
from orchestrations.library import Review
from orchestrations.models import Orchestration, StoredWorkflow, Version
from orchestrations.spec.documents import Json
from orchestrations.spec.dry_run import DryRun
from orchestrations.spec.graph import Graph
from orchestrations.spec.issues import Issue
from orchestrations.spec.pins import Reference
from orchestrations.spec.plan import Plan
from orchestrations.tenancy.models import Workspace


def tenant_context(workspace: Workspace) -> Json:
    return {"org_id": workspace.slug, "workspace_id": workspace.slug}


def workflow(row: StoredWorkflow) -> Json:
    return {"created_at_ms": row.created_at_ms, **row.definition.written(), "updated_at_ms": row.updated_at_ms}


def workflow_envelope(row: StoredWorkflow) -> Json:
    definition = row.definition
    return {
        "automation": workflow(row),
        "definition_hash": definition.definition_hash,
        "warnings": notices.as_warnings(row.workspace, definition) + of_workflows.warnings(row),
    }


def _spec(workspace: Workspace, orchestration_id: str, graph: Graph, **stamps: Json) -> Json:
    return {
        "schema_version": 1,
        "orchestration_id": orchestration_id,
        **graph.written(),
        "goal_policy": graph.policy.written(),
        "tenant_context": tenant_context(workspace),
        **stamps,
    }


def draft(workspace: Workspace, row: Orchestration) -> Json:
    times = {"created_at_ms": row.created_at_ms, "updated_at_ms": row.updated_at_ms}
    return _spec(workspace, row.slug, row.draft, status=_draft_status(row), version=0, **times)


def _draft_status(row: Orchestration) -> str:
    return "archived" if row.archived else "draft"


def version(workspace: Workspace, row: Version) -> Json:
    return published(workspace, Plan(row.orchestration.slug, row.number, row.graph, {}, row.published_at_ms))


def published(workspace: Workspace, plan: Plan) -> Json:
    times = dict.fromkeys(("created_at_ms", "updated_at_ms", "published_at_ms"), plan.published_at_ms)
    return _spec(workspace, plan.orchestration_id, plan.graph, status="published", version=plan.version, **times)


def envelope(spec: Json) -> Json:
    repeated = {name: spec[name] for name in ("orchestration_id", "version", "status", "updated_at_ms")}
    return {"orchestration": spec, **repeated}


def summaries(rows: list[Orchestration]) -> list[Json]:
    versions = defaultdict(list)
    stamps = Version.objects.filter(orchestration__in=rows).values_list("orchestration", "number", "published_at_ms")
    for owner, number, published_at_ms in stamps.order_by("number"):
        versions[owner].append({"version": number, "published_at_ms": published_at_ms})
    return [
        {
            "orchestration_id": row.slug,
            "name": row.name,
            "draft": {"status": _draft_status(row), "updated_at_ms": row.updated_at_ms},
            "latest_published_version": row.latest_version or None,
            "published_versions": versions[row.pk],
        }
        for row in rows
    ]


def version_summary(row: Version) -> Json:
    graph = row.graph
    return {
        "version": row.number,
        "name": graph.name,
        "published_at_ms": row.published_at_ms,
        "metadata": graph.metadata,
        **override(row),
    }


def override(row: Version) -> Json:
    found = {"reason": row.override_reason, "failed_scenarios": row.failed_scenarios.split("\n")}
    return {"override": found} if row.override_reason else {}


def report(issues: list[Issue]) -> Json:
    found = [
        {"code": issue.code, "message": issue.message, "node_id": issue.node_id, "edge_id": issue.edge_id}
        for issue in issues
    ]
    return {"valid": not issues, "issues": found}


def reference(pin: Reference) -> Json:
    return {**asdict(pin), "state": pin.state}


def validation(orchestration_id: str, reviewed: Review) -> Json:
    return {
        "orchestration_id": orchestration_id,
        "version": 0,
        "report": report(reviewed.issues),
        "stale_references": [reference(pin) for pin in reviewed.stale],
    }


def warnings(row: Orchestration) -> Json:
    return {"warnings": [notice.message for notice in notices.of_draft(row)]}


def warnings_if_readable(row: Orchestration) -> Json:
    """Writes a draft's warnings, unless it is in Tandem's own terms: that client rejects an unknown field."""
    draft = row.draft
    is_ours = draft.case is not None or any(edge.when is not None or edge.artifact is not None for edge in draft.edges)
    found = warnings(row) if is_ours else {}
    return found if found.get("warnings") else {}


def preview(result: DryRun) -> Json:
    found: Json = {"allowed": not result.objections, "issues": [asdict(objection) for objection in result.objections]}
    if (edge := result.edge) and (target := result.target):
        found["edge"] = {
            "edge_id": edge.edge_id,
            "transition_key": edge.transition_key,
            "artifact_contract": edge.artifact_contract and edge.artifact_contract.written(),
            "approval_required": edge.needs_approval,
        }
        kind = {name: value for name, value in target.written().items() if name not in ("node_id", "name", "position")}
        found["target"] = {"node_id": target.node_id, "name": target.name, "kind": kind}
    return found
