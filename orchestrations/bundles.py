"""The file that is imported and exported: `{"orchestration": …, "workflows": […]}`, or workflows alone.

It holds no pins. Its workflows are those that the draft would use now, and importing it pins them.
"""

import json
from dataclasses import dataclass
from typing import Annotated, Any

from django.db import transaction
from pydantic import Field

from orchestrations import library, limits, workflows
from orchestrations.editing import names
from orchestrations.errors import InvalidDefinition
from orchestrations.models import Orchestration, StoredWorkflow
from orchestrations.spec import documents, pins
from orchestrations.spec.graph import Graph
from orchestrations.spec.shapes import Definition, Id
from orchestrations.spec.workflow import Workflow
from orchestrations.spec.workflow_checks import issues_in
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.models import Workspace

FILE_BYTES = 20 * limits.MIB


class NamedGraph(Graph):
    orchestration_id: Id | None = None


class Bundle(Definition):
    always = ("workflows",)
    orchestration: NamedGraph | None = None
    workflows: Annotated[list[Workflow], Field(max_length=limits.NODES)] = []


@dataclass(frozen=True)
class Imported:
    orchestration: Orchestration | None
    workflow_ids: list[str]
    renamed: dict[str, str]  # the workflows whose ids already meant something else here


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
    return bundle


def of_orchestration(row: Orchestration) -> str:
    draft = row.draft
    document = {"orchestration_id": row.slug, **draft.written()}
    for node in document["nodes"]:
        node.pop("pinned_definition_hash", None)
    ids = dict.fromkeys(node.automation_id for node in draft.workflow_nodes)
    used = workflows.definitions(row.workspace, ids)
    return _text({"orchestration": document, "workflows": [used[name].written() for name in ids if name in used]})


def of_workflow(row: StoredWorkflow) -> str:
    return _text({"workflows": [row.definition.written()]})


def _text(document: dict[str, Any]) -> str:
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


@transaction.atomic
def add(caller: Caller, bundle: Bundle) -> Imported:
    """Changes nothing that is there. The same workflow is shared; another under its id comes in under a new one."""
    present = {row.automation_id: row.definition for row in workflows.all_of(caller.workspace)}
    reserved = {*workflows.ROUTE_WORDS, *(workflow.automation_id or "" for workflow in bundle.workflows)}
    ids = {}
    for workflow in bundle.workflows:
        written = workflow.written()
        wanted = new_id = written["automation_id"]
        if wanted in present and documents.canonical(present[wanted].written()) != documents.canonical(written):
            new_id = names.unused(wanted, {*present, *reserved}, "-")
            written["name"] = f"{workflow.name[:240]} (imported)"
        present[new_id] = workflows.create(caller, Workflow.read(written | {"automation_id": new_id})).definition
        ids[wanted] = new_id
    row = None
    if bundle.orchestration:
        document = bundle.orchestration.written()
        for node in document["nodes"]:
            if node.get("automation_id") in ids:
                node["automation_id"] = ids[node["automation_id"]]
        wanted = document.pop("orchestration_id", None) or names.slug(document["name"], "orchestration", "-")
        slug = unused_orchestration_id(caller.workspace, wanted)
        if slug != wanted:
            document["name"] = f"{document['name'][:240]} ({slug.rpartition('-')[2]})"
        row = library.create(caller, slug, pins.pinned(Graph.read(document), present))
    return Imported(row, list(ids.values()), {old: new for old, new in ids.items() if old != new})


def unused_orchestration_id(workspace: Workspace, wanted: str) -> str:
    return names.unused(wanted, set(Orchestration.objects.of(workspace).values_list("slug", flat=True)), "-")


def unused_workflow_id(workspace: Workspace, wanted: str) -> str:
    taken = StoredWorkflow.objects.of(workspace).values_list("automation_id", flat=True)
    return names.unused(wanted, {*taken, *workflows.ROUTE_WORDS}, "-")
