from typing import Literal

from django.http import HttpResponse
from ninja import Router

from console.api.http import ApiRequest, Limit, answer, clamped
from console.api.wire import definitions
from goals.changes import publishing
from orchestrations import library
from orchestrations.authoring import require_author
from orchestrations.errors import InvalidDefinition
from orchestrations.spec.documents import Json
from orchestrations.spec.dry_run import dry_run
from orchestrations.spec.graph import Graph
from orchestrations.spec.shapes import Count, Id, Instant, Reason, Shape, Word

router = Router()


class Draft(Graph):
    """Holds a graph.

    A draft that was read can be sent back as it is: the fields that are ours to set are passed over.
    """

    orchestration_id: Id | None = None
    expected_updated_at_ms: Instant | None = None
    schema_version: Literal[1] | None = None
    status: Literal["draft", "published", "archived"] | None = None
    version: Count | None = None
    tenant_context: Json = None
    created_at_ms: Instant | None = None
    updated_at_ms: Instant | None = None
    published_at_ms: Instant | None = None

    def graph(self) -> Graph:
        return Graph.read({name: value for name, value in self.written().items() if name in Graph.model_fields})


class Unchanged(Shape):
    expected_updated_at_ms: Instant | None = None


class Publication(Unchanged):
    note: Reason = ""
    override_reason: Reason | None = None


class TransitionPreview(Shape):
    from_node_id: Word
    transition_key: Word
    artifact_type: Word | None = None
    version: Count | None = None


@router.post("")
def create_draft(request: ApiRequest, body: Draft) -> HttpResponse:
    """Answers 201. A draft may be incomplete: `/validate` says what it lacks."""
    created = library.create(request.auth, body.orchestration_id, body.graph())
    return answer(definitions.envelope(definitions.draft(request.auth.workspace, created)), 201)


@router.get("")
def list_orchestrations(
    request: ApiRequest, status: Literal["draft", "published", "archived"] | None = None, limit: Limit = 100
) -> HttpResponse:
    """Answers `{orchestrations, count}`, the latest changed first."""
    rows = library.all_of(request.auth.workspace).defer("document")
    if status is not None:
        rows = (
            rows.filter(latest_version__gt=0) if status == "published" else rows.filter(archived=status == "archived")
        )
    found = definitions.summaries(list(rows[: clamped(limit, 500)]))
    return answer({"orchestrations": found, "count": len(found)})


@router.get("/{orchestration_id}")
def get_orchestration(request: ApiRequest, orchestration_id: str) -> HttpResponse:
    """Answers `{orchestration_id, draft, latest_published}`."""
    workspace = request.auth.workspace
    row = library.get(workspace, orchestration_id)
    latest = library.version_of(row, row.latest_version) if row.latest_version else None
    return answer(
        {
            "orchestration_id": row.slug,
            "draft": definitions.draft(workspace, row),
            "latest_published": latest and definitions.version(workspace, latest),
        }
    )


@router.put("/{orchestration_id}")
def replace_draft(request: ApiRequest, orchestration_id: str, body: Draft) -> HttpResponse:
    """Replaces the draft, given its `updated_at_ms` as `expected_updated_at_ms`."""
    require_author(request.auth)
    if body.expected_updated_at_ms is None:
        raise InvalidDefinition("`expected_updated_at_ms` is required, so that no edit is overwritten unseen.")
    if body.orchestration_id not in (None, orchestration_id):
        raise InvalidDefinition("`orchestration_id` differs from the one in the path.")
    saved = library.replace(request.auth, orchestration_id, body.graph(), body.expected_updated_at_ms)
    return answer(definitions.envelope(definitions.draft(request.auth.workspace, saved)))


@router.post("/{orchestration_id}/refresh-references")
def refresh_references(request: ApiRequest, orchestration_id: str, body: Unchanged) -> HttpResponse:
    """Pins each workflow node to its workflow as that is now."""
    saved, changed = library.refresh_pins(request.auth, orchestration_id, body.expected_updated_at_ms)
    return answer({"orchestration": definitions.draft(request.auth.workspace, saved), "refreshed_node_ids": changed})


@router.get("/{orchestration_id}/stale-references")
def stale_references(request: ApiRequest, orchestration_id: str) -> HttpResponse:
    """Says whether each workflow node's pin is `fresh`, `stale`, `unpinned` or `missing`."""
    workspace = request.auth.workspace
    reviewed = library.review(workspace, library.get(workspace, orchestration_id).draft)
    references = [definitions.reference(reference) for reference in reviewed.references]
    return answer({"orchestration_id": orchestration_id, "references": references, "stale_count": len(reviewed.stale)})


@router.post("/{orchestration_id}/validate")
def validate_draft(request: ApiRequest, orchestration_id: str, body: Unchanged) -> HttpResponse:
    """Answers all of the draft's issues at once, in `report`."""
    row = library.get(request.auth.workspace, orchestration_id)
    reviewed = library.review(request.auth.workspace, row.draft)
    return answer(definitions.validation(orchestration_id, reviewed) | definitions.warnings_if_readable(row))


@router.get("/{orchestration_id}/warnings")
def list_warnings(request: ApiRequest, orchestration_id: str) -> HttpResponse:
    """Answers `{warnings}`: what is amiss in the draft but does not stop publishing, such as a missing connection."""
    return answer(definitions.warnings(library.get(request.auth.workspace, orchestration_id)))


@router.post("/{orchestration_id}/dry-run")
def dry_run_transition(request: ApiRequest, orchestration_id: str, body: TransitionPreview) -> HttpResponse:
    """Says whether the draft, or a version, would allow a transition."""
    row = library.get(request.auth.workspace, orchestration_id)
    graph = library.version_of(row, body.version).graph if body.version else row.draft
    return answer(definitions.preview(dry_run(graph, body.from_node_id, body.transition_key, body.artifact_type)))


@router.post("/{orchestration_id}/publish")
def publish_draft(request: ApiRequest, orchestration_id: str, body: Publication) -> HttpResponse:
    """Answers 201 with the next immutable version, or 422 with a `report`. A scenario that fails is a 422 too,
    unless an `override_reason` is given."""
    asked = (request.auth, orchestration_id, body.expected_updated_at_ms, body.note, body.override_reason)
    published = publishing.guarded(lambda guard: guard.publish(*asked))
    envelope = definitions.envelope(definitions.version(request.auth.workspace, published))
    return answer(envelope | definitions.warnings_if_readable(published.orchestration), 201)


@router.post("/{orchestration_id}/archive")
def archive_orchestration(request: ApiRequest, orchestration_id: str, body: Unchanged) -> HttpResponse:
    """Ends edits, publishing, new goals and new cases. Those that are open go on."""
    archived = library.archive(request.auth, orchestration_id, body.expected_updated_at_ms)
    return answer(definitions.envelope(definitions.draft(request.auth.workspace, archived)))


@router.get("/{orchestration_id}/versions")
def list_versions(request: ApiRequest, orchestration_id: str) -> HttpResponse:
    versions = library.get(request.auth.workspace, orchestration_id).versions.defer("workflows").order_by("number")
    found = [definitions.version_summary(version) for version in versions]
    return answer({"orchestration_id": orchestration_id, "versions": found, "count": len(found)})


@router.get("/{orchestration_id}/versions/{number}")
def get_version(request: ApiRequest, orchestration_id: str, number: int) -> HttpResponse:
    """Answers one version. Version 0 is the draft."""
    workspace = request.auth.workspace
    row = library.get(workspace, orchestration_id)
    spec = (
        definitions.version(workspace, library.version_of(row, number)) if number else definitions.draft(workspace, row)
    )
    return answer(definitions.envelope(spec))
