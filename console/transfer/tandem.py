"""Workflows and orchestrations as Tandem's API returns them. Nothing that is here already is overwritten."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from django.db import transaction
from pydantic import Field

from console.transfer import archive
from console.transfer.outcome import CannotTransfer, Progress, SetAside, Shelf, workspace_named
from goals.schedules import of_workflows
from orchestrations import bundles, library, limits, notices, workflows
from orchestrations.errors import InvalidDefinition, Refusal, WorkflowExists
from orchestrations.models import Orchestration, StoredWorkflow
from orchestrations.spec import documents, pins
from orchestrations.spec.documents import Json
from orchestrations.spec.graph import Graph
from orchestrations.spec.shapes import Id
from orchestrations.spec.workflow import Workflow
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Actor, Role

_ENVELOPES = ("automations", "automation", "workflows", "orchestrations", "orchestration", "latest_published", "draft")
_SUMMARIES = ("published_versions", "latest_published_version", "versions")
_ID_SPELLINGS = ("automationID", "automationId", "id")
# They say where and when Tandem kept it, so they would make the same definition look changed at each download.
_STAMPS = {"tenant_context", "created_at_ms", "updated_at_ms", "published_at_ms", "next_fire_at_ms", "last_fired_at_ms"}
_NOTE = "Version {} in Tandem"


class _Spec(Graph):
    schema_version: Literal[1] = 1
    orchestration_id: Id
    status: Literal["draft", "published", "archived"] = "draft"
    version: Annotated[int, Field(ge=0)] = 0

    @property
    def graph(self) -> Graph:
        return _unpinned({name: value for name, value in self.written().items() if name in Graph.model_fields})


@dataclass(frozen=True)
class _Record:
    place: str
    document: Json


def import_definitions(paths: Sequence[Path], slug: str, progress: Progress, shelf: Shelf) -> str:
    """Adds Tandem's definitions and says what came of it. The caller's transaction makes it all or nothing."""
    records = [record for path in paths for record in _records(_parsed(path), f"{path.name}: $")]
    workspace = workspace_named(slug)
    importer = _Importer(Caller(workspace, Actor(audit.COMMAND_LINE, Role.ADMIN)), shelf)
    for done, record in enumerate(records, 1):
        importer.take(record)
        progress(f"Read {done:,} of {len(records):,} records")
    importer.add_orchestrations()
    added = ", ".join(f"{kind}: {count:,}" for kind, count in importer.added.items())
    if added:
        audit.record(workspace, audit.COMMAND_LINE, f"Imported definitions ({added})")
    return "\n".join([*importer.warnings, f"Added to `{slug}`: {added}." if added else "Nothing was added."])


def _parsed(path: Path) -> Json:
    with archive.opened(path) as file:
        source = file.read(bundles.FILE_BYTES + 1)
    if len(source) > bundles.FILE_BYTES:
        raise CannotTransfer(f"{path} is larger than the limit of {bundles.FILE_BYTES // limits.MIB} MiB.")
    try:
        return documents.parse(source)
    except documents.NotJson as error:
        raise CannotTransfer(f"{path}: {error} Nothing was imported.") from None


def _records(document: Json, place: str) -> Iterator[_Record]:
    if isinstance(document, list):
        for number, item in enumerate(document):
            yield from _records(item, f"{place}[{number}]")
    elif isinstance(document, dict) and document.keys() & _ENVELOPES and not document.keys() & _SUMMARIES:
        for name in _ENVELOPES:
            if document.get(name) is not None:
                yield from _records(document[name], f"{place}.{name}")
    else:
        yield _Record(place, document)


def _unpinned(document: Json) -> Graph:
    """Reads a graph without its pins. Tandem hashes a workflow its own way, so its pins mean nothing here."""
    for node in document["nodes"]:
        node.pop("pinned_definition_hash", None)
    return Graph.read(document)


class _Importer:
    def __init__(self, caller: Caller, shelf: Shelf) -> None:
        self._caller, self._shelf = caller, shelf
        self._specs: defaultdict[str, list[tuple[_Spec, _Record]]] = defaultdict(list)
        self.added: Counter[str] = Counter()
        self.warnings: list[str] = []

    @contextmanager
    def _or_set_aside(self, *records: _Record) -> Iterator[None]:
        try:
            with transaction.atomic():
                yield
        except Refusal as refusal:
            for record in records:
                self._shelf(SetAside(record.place, refusal.detail, record.document))

    def take(self, record: _Record) -> None:
        """Adds a workflow, or keeps an orchestration until every workflow is in."""
        with self._or_set_aside(record):
            given = record.document if isinstance(record.document, dict) else {}
            if too_large := documents.oversize("It", given, limits.BODY_BYTES):
                raise InvalidDefinition(too_large)
            document = {name: value for name, value in given.items() if name not in _STAMPS}
            if "flow" in document:
                self._add_workflow(document)
            elif "nodes" in document:
                spec = _Spec.read(document)
                self._specs[spec.orchestration_id].append((spec, record))
            elif document.keys() & _SUMMARIES:
                raise InvalidDefinition("This is a summary, with no nodes. Download /orchestrations/{id} as well.")
            else:
                raise InvalidDefinition(
                    "This is neither a workflow, with a `flow`, nor an orchestration, with `nodes`."
                )

    def _add_workflow(self, document: dict[str, Json]) -> None:
        for spelling in document.keys() & _ID_SPELLINGS:
            document.setdefault("automation_id", document.pop(spelling))
        workflow = Workflow.read(document)
        if workflow.automation_id is None:
            raise InvalidDefinition("`automation_id` is required.")
        is_new = not StoredWorkflow.objects.of(self._caller.workspace).filter(automation_id=workflow.automation_id)
        try:
            row = workflows.create(self._caller, workflow)
        except WorkflowExists:
            raise WorkflowExists(f"A different workflow `{workflow.automation_id}` is here already.") from None
        if is_new:
            self.added["workflows"] += 1
            found = notices.as_warnings(self._caller.workspace, workflow) + of_workflows.warnings(row)
            self.warnings += [f"Workflow `{workflow.automation_id}`: {text}" for text in found]

    def add_orchestrations(self) -> None:
        for slug, given in self._specs.items():
            given.sort(key=lambda pair: (pair[0].version == 0, pair[0].version))  # the draft last
            with self._or_set_aside(*(record for _, record in given)):
                self._add_orchestration(slug, given)

    def _add_orchestration(self, slug: str, given: list[tuple[_Spec, _Record]]) -> None:
        last, row = given[-1][0], library.all_of(self._caller.workspace).filter(slug=slug).first()
        if row is None:
            row = library.create(self._caller, slug, last.graph)
            self.added["orchestrations"] += 1
            found = notices.of_graph(row, {})  # its workflows have had their say
            self.warnings += [f"Orchestration `{slug}`: {notice.message}" for notice in found]
        elif all(_unpinned(row.draft.written()).written() != spec.graph.written() for spec, _ in given):
            raise InvalidDefinition(f"A different orchestration `{slug}` is here already.")
        if row.archived:
            return
        for spec, record in given:
            # Never an older one after a newer, since the last to be published is the one that goals start on.
            if spec.version > _newest_from_tandem(row):
                with self._or_set_aside(record):
                    self._set_draft(slug, spec.graph)
                    library.publish(self._caller, slug, note=_NOTE.format(spec.version))
                    self.added["versions"] += 1
        self._set_draft(slug, last.graph)
        if last.status == "archived":
            library.archive(self._caller, slug)

    def _set_draft(self, slug: str, graph: Graph) -> None:
        row = library.get(self._caller.workspace, slug)
        used = workflows.definitions(row.workspace, (node.automation_id for node in graph.workflow_nodes))
        if (pinned := pins.pinned(graph, used)).written() != row.draft.written():
            library.replace(self._caller, slug, pinned, row.updated_at_ms)


def _newest_from_tandem(row: Orchestration) -> int:
    notes = (re.fullmatch(_NOTE.format(r"(\d+)"), note) for note in row.versions.values_list("note", flat=True))
    return max((int(note[1]) for note in notes if note), default=0)
