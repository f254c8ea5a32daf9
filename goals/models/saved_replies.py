import json
from typing import Any

from django.db import models

from orchestrations.tenancy.models import Workspace, WorkspaceQuerySet


class SavedReply(models.Model):
    """Markdown with `{{ }}`, and the updates that go with it."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    reply_id = models.CharField(max_length=32)
    name = models.TextField()
    text = models.TextField()
    updates_json = models.TextField()
    revision = models.IntegerField()
    updated_at_ms = models.BigIntegerField()
    updated_by = models.TextField()

    objects = WorkspaceQuerySet.as_manager()

    @property
    def updates(self) -> list[dict[str, Any]]:
        return list(json.loads(self.updates_json))
