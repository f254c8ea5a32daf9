"""The two things that the Studio edits, behind one face."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, TypeAlias

from django.urls import reverse

from console.pages.notices import LinkedNotice, linked
from console.pages.phrases import counted
from console.pages.studio import wording
from console.pages.studio.forms.graphs import GraphForms
from console.pages.studio.forms.offers import Offers
from console.pages.studio.forms.steps import StepForms
from orchestrations import library, notices, workflow_drafts, workflows
from orchestrations.authoring import as_document
from orchestrations.editing import identities
from orchestrations.editing.clashes import Side
from orchestrations.editing.graphs import GraphEditor
from orchestrations.editing.names import Document
from orchestrations.editing.steps import StepEditor
from orchestrations.models import Orchestration, StoredWorkflow, StudioRecord
from orchestrations.spec.graph import Graph
from orchestrations.spec.issues import Issue
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role

Editor: TypeAlias = GraphEditor | StepEditor


@dataclass(frozen=True)
class Findings:
    issues: list[Issue]
    warnings: list[LinkedNotice]


REMEMBERED_EDITS = 200


class _Tracked:
    """Knows the identities of a sheet's items, and the edits that it has taken."""

    kind: ClassVar[str]
    row: Orchestration | StoredWorkflow
    text: str

    @cached_property
    def record(self) -> StudioRecord:
        owner = {self.kind: self.row}
        return StudioRecord.objects.filter(**owner).first() or StudioRecord(**owner, document="{}")

    @cached_property
    def tree(self) -> identities.Tree:
        """Gives the document with its identities. A caller may have changed it since the Studio saved it."""
        return identities.tracked(json.loads(self.text), identities.loaded(json.loads(self.record.document)))

    def remember(self, tree: identities.Tree, edit_id: str) -> None:
        self.record.document = as_document(identities.dumped(tree))
        self.record.edit_ids = [*self.record.edit_ids, edit_id][-REMEMBERED_EDITS:]
        self.record.save()


class OrchestrationSheet(_Tracked):
    kind: ClassVar[str] = "orchestration"
    palette: ClassVar[tuple[str, ...]] = wording.NODE_KINDS
    name_field: ClassVar[str] = "name"
    row: Orchestration

    def __init__(self, caller: Caller, name: str, *, lock: bool = False) -> None:
        self.caller, self.name, self.offers = caller, name, Offers(caller.workspace)
        self.row = library.get(caller.workspace, name, lock=lock)
        self.identity, self.token, self.text = self.row.pk, str(self.row.updated_at_ms), self.row.document
        self.is_editable = caller.actor.at_least(Role.ADMIN) and not self.row.archived
        self.url = reverse("studio", kwargs={"orchestration_id": name})

    @cached_property
    def editor(self) -> GraphEditor:
        return GraphEditor(json.loads(self.text))

    def open(self, document: Document) -> GraphEditor:
        """Opens a document for editing. It refuses what is no draft, and fills in what a draft always has."""
        return GraphEditor(Graph.read(document).written())

    def forms(self, editor: Editor) -> GraphForms:
        assert isinstance(editor, GraphEditor)
        return GraphForms(editor, self.offers, self.name)

    def save(self, document: Document, choices: dict[str, Side]) -> None:
        library.replace(self.caller, self.name, Graph.read(document), self.row.updated_at_ms)

    @cached_property
    def review(self) -> library.Review:
        return library.review(self.caller.workspace, self.row.draft)

    def findings(self) -> Findings:
        found = notices.of_graph(self.row, self.review.workflows)
        return Findings(self.review.obstacles, linked(found, self.caller.actor, self.name))

    def names_in_scope(self, subject: Document) -> list[str]:
        edges = self.editor.document["edges"]
        sources = [edge["from_node_id"] for edge in edges if edge["to_node_id"] == subject.get("node_id")]
        sources = [subject["from_node_id"]] if "from_node_id" in subject else sources
        steps = {name: step for it in sources for name, step in self.forms(self.editor).steps_of(it).items()}
        return wording.names_in_scope(steps, in_case="case" in self.editor.document)

    def summary(self, node: Document) -> str:
        if node["kind"] != "workflow":
            return wording.summary(node)
        workflow = self.review.workflows.get(node["automation_id"])
        if workflow is None:
            return "No workflow yet"
        return f"Workflow · {counted(len(workflow.flow.nodes), 'step')}"


class WorkflowSheet(_Tracked):
    kind: ClassVar[str] = "workflow"
    palette: ClassVar[tuple[str, ...]] = wording.STEP_KINDS
    name_field: ClassVar[str] = "objective"
    row: StoredWorkflow

    def __init__(self, caller: Caller, name: str, *, lock: bool = False) -> None:
        self.caller, self.name, self.offers = caller, name, Offers(caller.workspace)
        self.row = workflows.get(caller.workspace, name, lock=lock)
        self.draft = workflow_drafts.draft_of(self.row)
        self.identity = f"{self.row.pk}-{self.row.created_at_ms}"
        self.token = f"{self.row.updated_at_ms}-{self.draft.updated_at_ms if self.draft else 0}"
        self.text = (self.draft or self.row).document
        self.is_editable = caller.actor.at_least(Role.ADMIN)
        self.url = reverse("workflow_studio", kwargs={"automation_id": name})

    @cached_property
    def editor(self) -> StepEditor:
        return StepEditor(json.loads(self.text))

    def open(self, document: Document) -> StepEditor:
        return StepEditor(workflow_drafts.read(document).written)

    def forms(self, editor: Editor) -> StepForms:
        assert isinstance(editor, StepEditor)
        return StepForms(editor, self.offers)

    def save(self, document: Document, choices: dict[str, Side]) -> None:
        workflow_drafts.save(self.caller, self.row, document, choices)

    def findings(self) -> Findings:
        reading = workflow_drafts.read(self.editor.document)
        found = notices.of_workflow(self.caller.workspace, reading.workflow)
        return Findings(reading.issues(self.caller.workspace), linked(found, self.caller.actor))

    def names_in_scope(self, subject: Document) -> list[str]:
        before = self.editor.before(subject) if "depends_on" in subject else set()
        steps = {step["node_id"]: step for step in self.editor.steps if step["node_id"] in before}
        return wording.names_in_scope(steps, in_case=True)

    def summary(self, node: Document) -> str:
        return wording.summary(node)


Sheet: TypeAlias = OrchestrationSheet | WorkflowSheet
SHEETS: dict[str, type[Sheet]] = {"orchestration": OrchestrationSheet, "workflow": WorkflowSheet}
