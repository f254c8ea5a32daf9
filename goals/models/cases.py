from django.db import models
from django.db.models import Q

from orchestrations.models import Orchestration
from orchestrations.tenancy.models import Workspace, WorkspaceQuerySet

NEVER_MS = 2**62  # sorts after every deadline, on any database

_OPEN = Q(status="open")


class Case(models.Model):
    """The lock, and the owner of the conversation and of event ids. All else is its newest goal's state."""

    case_id = models.CharField(max_length=32)
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    orchestration = models.ForeignKey(Orchestration, models.CASCADE, db_index=False)
    key = models.TextField()
    # Null only inside the transaction that makes the case.
    goal = models.ForeignKey(
        "goals.Goal", models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )

    customer_address = models.TextField(blank=True, db_default="")  # a `Customer`'s
    customer_name = models.TextField(blank=True, db_default="")  # of one who has no address

    # Copied from that state, for lists.
    status = models.CharField(max_length=8, db_default="open")
    subject = models.TextField(blank=True, db_default="")
    requester = models.TextField(blank=True, db_default="")
    priority = models.CharField(max_length=8, db_default="normal")
    assignee = models.TextField(blank=True, db_default="")
    escalated_to = models.TextField(blank=True, db_default="")
    is_escalated = models.BooleanField(db_default=False)  # and still open
    has_draft = models.BooleanField(db_default=False)
    is_machine_mail = models.BooleanField(db_default=False)  # it holds nothing else, and is still open
    snoozed_until_ms = models.BigIntegerField(null=True)
    merged_into = models.CharField(max_length=32, null=True)  # noqa: DJ001 - a case's id
    unanswered = models.IntegerField(db_default=0)
    last_seq = models.IntegerField(db_default=0)
    due_at_ms = models.BigIntegerField(db_default=NEVER_MS)  # the earliest deadline of its running clocks
    at_risk_at_ms = models.BigIntegerField(null=True)
    created_at_ms = models.BigIntegerField(db_default=0)  # an imported case's is older than its row
    updated_at_ms = models.BigIntegerField(db_default=0)
    imported_at_ms = models.BigIntegerField(db_default=0)  # 0 for a case that began here

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["case_id"], name="one_case_per_id"),
            # However many first events race, they make one case.
            models.UniqueConstraint(fields=["orchestration", "key"], name="one_case_per_key"),
        ]
        indexes = [
            models.Index(fields=["workspace", "id"], name="cases_newest_first"),
            models.Index(fields=["workspace", "customer_address", "created_at_ms", "id"], name="cases_of_a_customer"),
            # One for each view of the queue, so that a page of it costs the same whatever the number of cases.
            models.Index(fields=["workspace", "due_at_ms", "id"], condition=_OPEN, name="cases_open"),
            models.Index(fields=["workspace", "assignee", "due_at_ms", "id"], condition=_OPEN, name="cases_of_someone"),
            models.Index(
                fields=["workspace", "due_at_ms", "id"], condition=Q(unanswered__gt=0), name="cases_unanswered"
            ),
            models.Index(
                fields=["workspace", "due_at_ms", "id"], condition=Q(is_escalated=True), name="cases_escalated"
            ),
            models.Index(fields=["workspace", "due_at_ms", "id"], condition=Q(has_draft=True), name="cases_drafted"),
            models.Index(
                fields=["workspace", "updated_at_ms", "id"], condition=Q(is_machine_mail=True), name="cases_of_machines"
            ),
            models.Index(
                fields=["workspace", "at_risk_at_ms"], condition=Q(at_risk_at_ms__isnull=False), name="cases_at_risk"
            ),
            models.Index(
                fields=["workspace", "snoozed_until_ms", "id"],
                condition=Q(snoozed_until_ms__isnull=False),
                name="cases_snoozed",
            ),
            models.Index(
                fields=["workspace", "updated_at_ms", "id"], condition=Q(status="closed"), name="cases_closed"
            ),
            models.Index(fields=["merged_into"], condition=Q(merged_into__isnull=False), name="cases_merged"),
        ]


class Message(models.Model):
    pk = models.CompositePrimaryKey("case", "seq")
    case = models.ForeignKey(Case, models.CASCADE, related_name="messages", db_index=False, db_constraint=False)
    seq = models.IntegerField()
    type = models.TextField()
    created_at_ms = models.BigIntegerField()
    author = models.TextField(null=True)  # noqa: DJ001 - returned as it was sent
    text = models.TextField(blank=True)
    payload = models.TextField(blank=True)  # JSON, or empty
    attachments = models.TextField(blank=True)  # JSON, or empty
    sent_at_ms = models.BigIntegerField(null=True)
    automatic = models.BooleanField()
    for_person = models.BooleanField(db_default=False)
    passed_dmarc = models.BooleanField(db_default=False)
    size_bytes = models.IntegerField()
    answered_by = models.IntegerField(null=True)
    dismissed_at_ms = models.BigIntegerField(null=True)
    moved_to = models.CharField(max_length=32, null=True)  # noqa: DJ001 - a case's id
    origin_case = models.CharField(max_length=32, null=True)  # noqa: DJ001
    origin_seq = models.IntegerField(null=True)
    withheld = models.BooleanField(db_default=False)
    # The event that added it, by which a page finds what the engine did between two messages.
    goal_pk = models.BigIntegerField()
    cursor = models.BigIntegerField()

    class Meta:
        indexes = [
            models.Index(fields=["case", "type", "seq"], name="messages_of_a_type"),
            models.Index(
                fields=["case", "answered_by"], condition=Q(answered_by__isnull=False), name="messages_answered"
            ),
            models.Index(
                fields=["origin_case", "origin_seq"], condition=Q(origin_case__isnull=False), name="messages_carried"
            ),
        ]


class Memory(models.Model):
    """What a model called and found in a step with `conversation`. It outlives the events that it is copied from."""

    pk = models.CompositePrimaryKey("case", "after_seq", "generation", "cursor")
    case = models.ForeignKey(Case, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    after_seq = models.IntegerField()
    generation = models.IntegerField()
    cursor = models.BigIntegerField()
    run = models.IntegerField()
    job = models.IntegerField()
    entry = models.TextField()  # JSON
    withdrawn = models.BooleanField()


class Attachment(models.Model):
    pk = models.CompositePrimaryKey("case", "attachment_id")
    case = models.ForeignKey(Case, models.CASCADE, related_name="attachments", db_index=False, db_constraint=False)
    attachment_id = models.CharField(max_length=32)
    name = models.TextField()
    content_type = models.TextField()
    content = models.BinaryField()


class SearchText(models.Model):
    """The terms of one message, or of a case's key and subject. Deleting a row takes it out of the full-text index."""

    id = models.BigAutoField(primary_key=True)  # always given: see `goals.store.search`
    case = models.ForeignKey(Case, models.CASCADE, related_name="+", db_constraint=False)
    terms = models.TextField(blank=True)
