"""Versions, ready for the kernel."""

from collections.abc import Callable
from functools import cache, lru_cache

from orchestrations import library, workflows
from orchestrations.errors import OrchestrationArchived, OrchestrationNotFound
from orchestrations.models import Orchestration, Version
from orchestrations.spec import pins
from orchestrations.spec.plan import Plan
from orchestrations.tenancy import connections
from orchestrations.tenancy.models import Workspace


@lru_cache(maxsize=512)
def published(orchestration_pk: str, number: int) -> Plan:
    """Loads a published version. A version never changes, so every process may keep it."""
    rows = Version.objects.select_related("orchestration").defer("orchestration__document")
    version = rows.filter(orchestration_id=orchestration_pk, number=number).first()
    if version is None:
        raise OrchestrationNotFound(f"There is no published version {number}.")
    return Plan(
        version.orchestration.slug,
        number,
        version.graph,
        version.used_workflows,
        version.published_at_ms,
        default_model=version.default_model,
        needs_prices=version.format > 1,  # format 1 could not tell a free model from one with no prices
        guards_tools=version.format > 1,
    )


def of(orchestration: Orchestration, version: int) -> Plan:
    """Loads a version. Version 0 is the draft."""
    if version == 0:
        return of_draft(orchestration)
    return published(orchestration.pk, library.version_of(orchestration, version).number)


def of_draft(orchestration: Orchestration) -> Plan:
    """Plans the draft with the workflows as they are now, pinned or not."""
    draft, workspace = orchestration.draft, orchestration.workspace
    graph = pins.pinned(draft, workflows.definitions(workspace, (node.automation_id for node in draft.workflow_nodes)))
    reviewed = library.review(workspace, graph)
    if reviewed.issues:
        raise library.OrchestrationInvalid(reviewed.issues)
    default_model = connections.has_default_model(workspace.pk)
    return Plan(orchestration.slug, 0, graph, reviewed.workflows, default_model=default_model)


def for_children(workspace: Workspace, parent: Plan) -> Callable[[str], Plan]:
    """Gives a rehearsal the version that each child would start on. A draft that starts itself gets that draft."""

    @cache
    def plan_for(orchestration_id: str) -> Plan:
        if parent.version == 0 and orchestration_id == parent.orchestration_id:
            return parent
        row = library.all_of(workspace).filter(slug=orchestration_id, latest_version__gt=0).first()
        if row is None:
            raise OrchestrationNotFound(f"There is no published orchestration `{orchestration_id}`.")
        if row.archived:
            raise OrchestrationArchived(f"`{orchestration_id}` is archived, so it starts no goal.")
        return published(row.pk, row.latest_version)

    return plan_for
