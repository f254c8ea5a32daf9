"""A workspace's orchestrations: drafts, pins, validation and publishing."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from orchestrations import budget_checks, setup_checks, workflows
from orchestrations.authoring import as_document, next_stamp_ms, require_author, require_unchanged
from orchestrations.clock import now_ms
from orchestrations.errors import DraftConflict, OrchestrationArchived, OrchestrationNotFound, Unprocessable
from orchestrations.models import Orchestration, Version
from orchestrations.spec import formats, pins, references, step_reads
from orchestrations.spec.graph import Graph
from orchestrations.spec.issues import Issue
from orchestrations.spec.validate import validate
from orchestrations.spec.workflow import Workflow
from orchestrations.tenancy import audit, connections, members
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.models import Workspace


@dataclass(frozen=True)
class Review:
    """A graph held against the workspace as it is now."""

    issues: list[Issue]
    references: list[pins.Reference]
    workflows: dict[str, Workflow]

    @property
    def stale(self) -> list[pins.Reference]:
        return [reference for reference in self.references if reference.state == "stale"]

    @property
    def obstacles(self) -> list[Issue]:
        """Lists all that stops it from being published."""
        message = "The workflow `{}` has changed since it was pinned. Refresh the pin to publish the change."
        return self.issues + [
            Issue("stale_workflow", message.format(pin.automation_id), node_id=pin.node_id, field="automation_id")
            for pin in self.stale
        ]


@dataclass(frozen=True)
class Override:
    """Why an admin publishes although these scenarios fail."""

    scenario_ids: list[str]
    reason: str


class OrchestrationInvalid(Unprocessable):
    code = "orchestration_invalid"

    def __init__(self, issues: list[Issue]) -> None:
        more = f" There are {len(issues) - 1} more issues in the report." if len(issues) > 1 else ""
        super().__init__(issues[0].message + more)
        self.issues = issues


def all_of(workspace: Workspace) -> QuerySet[Orchestration]:
    rows: QuerySet[Orchestration] = Orchestration.objects.of(workspace).filter(standalone=False)
    return rows.order_by("-updated_at_ms", "slug")


def get(workspace: Workspace, orchestration_id: str, *, lock: bool = False) -> Orchestration:
    rows = all_of(workspace).filter(slug=orchestration_id)
    found = (rows.select_for_update(no_key=True) if lock else rows).first()
    if found is None:
        raise OrchestrationNotFound(f"There is no orchestration `{orchestration_id}`.")
    return found


def version_of(orchestration: Orchestration, number: int) -> Version:
    if not 1 <= number <= orchestration.latest_version:
        raise OrchestrationNotFound(f"`{orchestration.slug}` has no published version {number}.")
    return orchestration.versions.get(number=number)


def review(workspace: Workspace, graph: Graph) -> Review:
    return reviews(workspace, [graph])[0]


def reviews(workspace: Workspace, graphs: Sequence[Graph]) -> list[Review]:
    """Reviews many graphs, reading their workflows and the teams once."""
    named = [{node.automation_id for node in graph.workflow_nodes} for graph in graphs]
    known = workflows.definitions(workspace, set[str]().union(*named))
    teams, found = members.names_of_teams(workspace), []
    for graph, ids in zip(graphs, named, strict=True):
        used = {automation_id: workflow for automation_id, workflow in known.items() if automation_id in ids}
        issues = [
            *validate(graph, used, teams),
            *step_reads.in_graph(graph, used),
            *setup_checks.issues(workspace, references.in_graph(graph, used)),
            *budget_checks.unpriced_models(workspace, graph, used),
        ]
        found.append(Review(issues, pins.references(graph, used), used))
    return found


def create(caller: Caller, orchestration_id: str | None, graph: Graph) -> Orchestration:
    require_author(caller)
    slug, stamp_ms = orchestration_id or f"orchestration-{secrets.token_hex(6)}", now_ms()
    row = Orchestration(workspace=caller.workspace, slug=slug, created_at_ms=stamp_ms, updated_at_ms=stamp_ms)
    row.name, row.document = graph.name, as_document(graph.written())
    try:
        with transaction.atomic():
            row.save(force_insert=True)
    except IntegrityError:
        raise DraftConflict(f"There is already an orchestration `{slug}`.") from None
    return row


@transaction.atomic
def replace(caller: Caller, orchestration_id: str, graph: Graph, expected_updated_at_ms: int) -> Orchestration:
    return _saved(_editable(caller, orchestration_id, expected_updated_at_ms), graph)


@transaction.atomic
def refresh_pins(
    caller: Caller, orchestration_id: str, expected_updated_at_ms: int | None = None, *, keep_stale: bool = False
) -> tuple[Orchestration, list[str]]:
    """Pins each node whose workflow exists, and says which nodes that changed."""
    row = _editable(caller, orchestration_id, expected_updated_at_ms)
    before = row.draft
    used = workflows.definitions(caller.workspace, (node.automation_id for node in before.workflow_nodes))
    after = pins.pinned(before, used, keep_stale=keep_stale)
    changed = [new.node_id for old, new in zip(before.nodes, after.nodes, strict=True) if old != new]
    return (_saved(row, after) if changed else row), changed


def publishable(caller: Caller, orchestration_id: str, expected_ms: int | None) -> tuple[Orchestration, Review]:
    """Locks a draft, and refuses one that cannot be published."""
    row = _editable(caller, orchestration_id, expected_ms)
    reviewed = review(caller.workspace, row.draft)
    if reviewed.obstacles:
        raise OrchestrationInvalid(reviewed.obstacles)
    return row, reviewed


@transaction.atomic
def publish(
    caller: Caller,
    orchestration_id: str,
    expected_updated_at_ms: int | None = None,
    note: str = "",
    override: Override | None = None,
) -> Version:
    """Publishes without a look at the scenarios. Whatever a person asks for goes through `goals.changes.publishing`."""
    row, reviewed = publishable(caller, orchestration_id, expected_updated_at_ms)
    version = add_version(row, reviewed.workflows, caller.actor.name, note, override)
    text = f"Published version {version.number} of “{row.name or row.slug}”"
    despite = f", although scenarios failed: {override.reason}" if override else ""
    audit.record(caller.workspace, caller.actor.name, text + despite)
    return version


def bare_steps_become(row: Orchestration, used: dict[str, Workflow]) -> str | None:
    """Says what publishing would make of steps with only an objective, if not what the latest version made of them."""
    has_model = connections.has_default_model(row.workspace_id)
    if not row.versions.filter(number=row.latest_version, default_model=not has_model).exists():
        return None
    has_any = any(step.is_bare for workflow in used.values() for step in workflow.flow.nodes)
    return ("agent" if has_model else "task") if has_any else None


def add_version(
    row: Orchestration, used: dict[str, Workflow], published_by: str, note: str = "", override: Override | None = None
) -> Version:
    """Freezes the draft of a locked row."""
    row.latest_version += 1
    row.save(update_fields=["latest_version"])
    return row.versions.create(
        number=row.latest_version,
        format=formats.FORMAT,
        document=row.document,
        workflows=as_document({automation_id: workflow.written() for automation_id, workflow in used.items()}),
        default_model=connections.has_default_model(row.workspace_id),
        note=note,
        failed_scenarios="\n".join(override.scenario_ids) if override else "",
        override_reason=override.reason if override else "",
        published_by=published_by,
        published_at_ms=now_ms(),
    )


@transaction.atomic
def archive(caller: Caller, orchestration_id: str, expected_updated_at_ms: int | None = None) -> Orchestration:
    require_author(caller)
    row = get(caller.workspace, orchestration_id, lock=True)
    if row.archived:
        return row
    require_unchanged(row.updated_at_ms, expected_updated_at_ms)
    row.archived = True
    audit.record(caller.workspace, caller.actor.name, f"Archived “{row.name or row.slug}”")
    return _saved(row, row.draft)


def _editable(caller: Caller, orchestration_id: str, expected_updated_at_ms: int | None) -> Orchestration:
    require_author(caller)
    row = get(caller.workspace, orchestration_id, lock=True)
    if row.archived:
        raise OrchestrationArchived(f"`{orchestration_id}` is archived, so it can no longer be changed or published.")
    require_unchanged(row.updated_at_ms, expected_updated_at_ms)
    return row


def _saved(row: Orchestration, graph: Graph) -> Orchestration:
    row.name, row.document = graph.name, as_document(graph.written())
    row.updated_at_ms = next_stamp_ms(row.updated_at_ms)
    row.save()
    return row
