"""What the queue's filters go by, and the filters that people have kept."""

from django.db import models
from django.db.models import Q

from goals.models.cases import Case
from orchestrations.tenancy.models import Membership, Workspace, WorkspaceQuerySet


class Label(models.Model):
    """One thing that a case is found by, such as a tag or its priority. `goals.store.labels` derives it from state.

    It repeats its case's place in the queue, so that an index gives the cases with a label in the queue's order.
    """

    pk = models.CompositePrimaryKey("case", "kind", "value")
    case = models.ForeignKey(Case, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    workspace = models.ForeignKey(Workspace, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)
    kind = models.CharField(max_length=16)
    value = models.TextField(blank=True)
    open_place = models.BigIntegerField(null=True)  # its deadline, while it is open or has an unanswered message
    closed_place = models.BigIntegerField(null=True)  # its last change, while it is closed

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(
                fields=["workspace", "kind", "value", "open_place", "case"],
                condition=Q(open_place__isnull=False),
                name="labels_open",
            ),
            models.Index(
                fields=["workspace", "kind", "value", "closed_place", "case"],
                condition=Q(closed_place__isnull=False),
                name="labels_closed",
            ),
        ]


class SavedTab(models.Model):
    """An address of the queue, under a name."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    owner = models.ForeignKey(Membership, models.CASCADE, null=True, related_name="+")  # none, if it is everyone's
    name = models.TextField()
    query = models.TextField()

    objects = WorkspaceQuerySet.as_manager()
