"""The file that is imported and exported: `{"orchestration": …, "workflows": […]}`, or workflows alone.

It holds no pins. Its workflows are those that the draft would use now, and importing it pins them. Their edits
that are not applied yet are in `workflow_drafts`, and come in as drafts again. `scenarios` has the
orchestration's, by id, which `goals.changes.scenarios.keeping` adds.
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from django.db import transaction
from pydantic import Field

from orchestrations import library, limits, workflow_drafts, workflows
from orchestrations.editing import names
from orchestrations.editing.names import Document
from orchestrations.errors import InvalidDefinition
from orchestrations.models import Orchestration, StoredWorkflow
from orchestrations.spec import diff, documents, pins
from orchestrations.spec.filed import NamedGraph
from orchestrations.spec.graph import Graph
from orchestrations.spec.scenario import MAX_SCENARIOS, Scenario
from orchestrations.spec.shapes import Definition, Id
from orchestrations.spec.workflow import Workflow
from orchestrations.spec.workflow_checks import issues_in
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.models import Workspace

FILE_BYTES = 20 * limits.MIB


class Bundle(Definition):
    always = ("workflows",)
    orchestration: NamedGraph | None = None
    workflows: Annotated[list[Workflow], Field(max_length=limits.NODES)] = []
    workflow_drafts: dict[str, dict[str, Any]] = {}
    scenarios: Annotated[dict[Id, Scenario], Field(max_length=MAX_SCENARIOS)] = {}


@dataclass(frozen=True)
class Imported:
    orchestration: Orchestration | None
    workflow_ids: list[str]
    renamed: dict[str, str]  # the workflows whose ids already meant something else here
    is_new: bool  # whether anything was added


def read(source: bytes) -> Bundle:
    if len(source) > FILE_BYTES:
        raise InvalidDefinition(f"The file is larger than the limit of {FILE_BYTES // limits.MIB} MiB.")
    try:
        document = documents.parse(source)
    except documents.NotJson as error:
        raise InvalidDefinition(str(error)) from None
    if not isinstance(document, dict) or not (document.get("orchestration") or document.get("workflows")):
        raise InvalidDefinition("This is not an export: it holds no `orchestration` and no `workflows`.")
    bundle = Bundle.read(document)
    parts: list[Graph | Workflow] = [*bundle.workflows, *filter(None, [bundle.orchestration])]
    for part in parts:
        if problem := documents.oversize(f"`{part.name}`", part.written(), limits.BODY_BYTES):
            raise InvalidDefinition(problem)
    seen = set()
    for workflow in bundle.workflows:
        if workflow.automation_id is None or workflow.automation_id in seen:
            raise InvalidDefinition(f"The workflow `{workflow.name}` needs an `automation_id` of its own.")
        if found := issues_in(workflow):
            raise InvalidDefinition(f"Workflow `{workflow.automation_id}`: {found[0].message}")
        seen.add(workflow.automation_id)
    for automation_id, draft in bundle.workflow_drafts.items():
        if problem := documents.oversize(f"The draft of `{automation_id[:80]}`", draft, limits.BODY_BYTES):
            raise InvalidDefinition(problem)
        if automation_id not in seen or workflow_drafts.read(draft).workflow.automation_id != automation_id:
            raise InvalidDefinition(f"The draft of `{automation_id[:80]}` is not that of a workflow in this file.")
    return bundle


def of_orchestration(row: Orchestration, scenarios: Mapping[str, Scenario]) -> str:
    draft = row.draft
    document = {"orchestration_id": row.slug, **draft.written()}
    for node in document["nodes"]:
        node.pop("pinned_definition_hash", None)
    ids = dict.fromkeys(node.automation_id for node in draft.workflow_nodes)
    used = {it.automation_id: it for it in workflows.all_of(row.workspace)}
    written = {"scenarios": {name: scenario.written() for name, scenario in scenarios.items()}} if scenarios else {}
    return _text({"orchestration": document, **written}, [used[name] for name in ids if name in used])


def of_workflow(row: StoredWorkflow) -> str:
    return _text({}, [row])


def _text(document: Document, rows: list[StoredWorkflow]) -> str:
    document["workflows"] = [row.definition.written() for row in rows]
    if drafts := {row.automation_id: draft for row in rows if (draft := draft_of(row))}:
        document["workflow_drafts"] = drafts
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


def draft_of(row: StoredWorkflow) -> Document | None:
    draft = workflow_drafts.draft_of(row)
    return json.loads(draft.document) if draft else None


@transaction.atomic
def add(caller: Caller, bundle: Bundle, *, only_once: bool = False) -> Imported:
    """Adds a bundle, and changes nothing that is there.

    The same workflow is shared, and another under its id comes in under a new one. With `only_once`, so it is with the
    orchestration.
    """
    present = {row.automation_id: row for row in workflows.all_of(caller.workspace)}
    reserved = {*workflows.ROUTE_WORDS, *(workflow.automation_id or "" for workflow in bundle.workflows)}
    ids, known = {}, len(present)
    for workflow in bundle.workflows:
        wanted = workflow.automation_id or ""
        draft = bundle.workflow_drafts.get(wanted)
        same = next((it for it in _numbered(wanted, present) if _holds(present[it], workflow, draft)), None)
        ids[wanted] = same or (names.unused(wanted, {*present, *reserved}, "-") if wanted in present else wanted)
        if same is None:
            label = {"name": f"{workflow.name[:240]} (imported)"} if wanted in present else {}
            present[ids[wanted]] = add_workflow(caller, workflow, draft, label | {"automation_id": ids[wanted]})
    renamed, is_new = {old: new for old, new in ids.items() if old != new}, len(present) > known
    if bundle.orchestration is None:
        return Imported(None, list(ids.values()), renamed, is_new)
    document = bundle.orchestration.written()
    for node in document["nodes"]:
        if node.get("automation_id") in ids:
            node["automation_id"] = ids[node["automation_id"]]
    wanted = document.pop("orchestration_id", None) or names.slug(document["name"], "orchestration", "-")
    if only_once and (row := _same_orchestration(caller.workspace, wanted, Graph.read(document))):
        return Imported(row, list(ids.values()), renamed, is_new)
    slug = unused_orchestration_id(caller.workspace, wanted)
    if slug != wanted:
        document["name"] = f"{document['name'][:240]} ({slug.rpartition('-')[2]})"
    graph = pins.pinned(Graph.read(document), {name: it.definition for name, it in present.items()})
    return Imported(library.create(caller, slug, graph), list(ids.values()), renamed, is_new=True)


@transaction.atomic
def add_workflow(caller: Caller, workflow: Workflow, draft: Document | None, labels: Document) -> StoredWorkflow:
    """Adds a workflow with its edits that are not applied yet, under the id and any name in `labels`."""
    row = workflows.create(caller, Workflow.read(workflow.written() | labels))
    if draft:
        workflow_drafts.save(caller, row, draft | labels, {})
    return row


def _numbered(wanted: str, taken: Iterable[str]) -> list[str]:
    """Lists the ids under which an earlier import may have added something: its own, then those with a number."""
    return sorted(name for name in taken if re.fullmatch(rf"{re.escape(wanted)}(-\d+)?", name))


def _holds(row: StoredWorkflow, workflow: Workflow, draft: Document | None) -> bool:
    is_same = _content(row.definition.written()) == _content(workflow.written())
    return is_same and (draft is None or _content(draft_of(row) or {}) == _content(workflow_drafts.read(draft).written))


def _content(workflow: Document) -> bytes:
    """Sums up a workflow, apart from what it is called and how it is drawn."""
    steps = [step | {"position": None} for step in workflow.get("flow", {}).get("nodes", [])]
    return documents.canonical(workflow | {"automation_id": None, "name": None, "flow": steps})


def _same_orchestration(workspace: Workspace, wanted: str, graph: Graph) -> Orchestration | None:
    rows = {row.slug: row for row in library.all_of(workspace).filter(archived=False, slug__startswith=wanted)}
    alike = (rows[slug] for slug in _numbered(wanted, rows))
    return next(
        (it for it in alike if not diff.between(it.draft, graph.model_copy(update={"name": it.name}), {}, {})), None
    )


def unused_orchestration_id(workspace: Workspace, wanted: str) -> str:
    return names.unused(wanted, set(Orchestration.objects.of(workspace).values_list("slug", flat=True)), "-")


def unused_workflow_id(workspace: Workspace, wanted: str) -> str:
    taken = StoredWorkflow.objects.of(workspace).values_list("automation_id", flat=True)
    return names.unused(wanted, {*taken, *workflows.ROUTE_WORDS}, "-")
