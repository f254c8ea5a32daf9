"""Definitions as they are stored. Documents are kept as JSON text, which every database returns as it was given."""

import json
import secrets
from functools import lru_cache

from django.db import models

from orchestrations.spec.graph import Graph
from orchestrations.spec.workflow import Workflow
from orchestrations.tenancy.models import Workspace, WorkspaceQuerySet


def _new_key() -> str:
    return secrets.token_hex(8)


@lru_cache(maxsize=256)
def _workflow(document: str) -> Workflow:
    return Workflow.stored(json.loads(document))


class StoredWorkflow(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    automation_id = models.CharField(max_length=256)
    document = models.TextField()
    created_at_ms = models.BigIntegerField()
    updated_at_ms = models.BigIntegerField()
    applied_digest = models.TextField(default="", db_default="")  # of what a file last made of it

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["workspace", "automation_id"], name="one_workflow_per_id"),)

    def __str__(self) -> str:
        return self.automation_id

    @property
    def definition(self) -> Workflow:
        return _workflow(self.document)


class WorkflowDraft(models.Model):
    """Edits to a workflow that are not applied yet. Only the Studio reads them."""

    workflow = models.OneToOneField(StoredWorkflow, models.CASCADE, primary_key=True, related_name="draft")
    document = models.TextField()
    base = models.TextField()  # the workflow that they were made to, which a caller may have changed since
    updated_at_ms = models.BigIntegerField()


class PastWorkflow(models.Model):
    """What a workflow was when a draft pinned it, so that a stale pin can show what changed."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    definition_hash = models.CharField(max_length=80)
    document = models.TextField()

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["workspace", "definition_hash"], name="one_workflow_per_hash"),)


class Orchestration(models.Model):
    """The draft, and what its versions hang from."""

    # Random, so that a cached plan can never be taken for that of another database or a deleted orchestration.
    id = models.CharField(primary_key=True, max_length=16, default=_new_key)
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    slug = models.CharField(max_length=300)  # the `orchestration_id` that callers know
    name = models.CharField(max_length=256)
    document = models.TextField()
    archived = models.BooleanField(default=False)
    standalone = models.BooleanField(default=False)  # made to run one workflow alone, and shown nowhere
    latest_version = models.IntegerField(default=0)
    created_at_ms = models.BigIntegerField()
    updated_at_ms = models.BigIntegerField()
    applied_digest = models.TextField(default="", db_default="")  # of what a file last made of it

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["workspace", "slug"], name="one_orchestration_per_id"),)

    def __str__(self) -> str:
        return self.slug

    @property
    def draft(self) -> Graph:
        return Graph.stored(json.loads(self.document))


class StudioRecord(models.Model):
    """Holds what the Studio keeps beside a draft or a workflow to merge edits. Without it, items go by their names."""

    orchestration = models.OneToOneField(Orchestration, models.CASCADE, null=True, related_name="+")
    workflow = models.OneToOneField(StoredWorkflow, models.CASCADE, null=True, related_name="+")
    document = models.TextField()  # as the Studio last saved it, with its items' identities
    edit_ids = models.JSONField(default=list)  # the latest, so that an edit that is sent again acts once


class Version(models.Model):
    """A published graph, which never changes. It has its own copy of each workflow, so no edit can strand a goal."""

    orchestration = models.ForeignKey(Orchestration, models.CASCADE, related_name="versions", db_index=False)
    number = models.IntegerField()
    format = models.IntegerField(db_default=1)  # of its documents
    document = models.TextField()
    workflows = models.TextField()
    default_model = models.BooleanField(db_default=False)  # whether its workspace had one when it was published
    note = models.TextField(blank=True)
    failed_scenarios = models.TextField(default="", db_default="")  # their ids, one on each line
    override_reason = models.TextField(default="", db_default="")  # why it was published although they failed
    published_by = models.TextField()
    published_at_ms = models.BigIntegerField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["orchestration", "number"], name="one_version_per_number"),)

    def __str__(self) -> str:
        return f"{self.orchestration_id} v{self.number}"

    @property
    def graph(self) -> Graph:
        return Graph.stored(json.loads(self.document), self.format)

    @property
    def used_workflows(self) -> dict[str, Workflow]:
        return {name: Workflow.stored(document, self.format) for name, document in json.loads(self.workflows).items()}
