"""Rows that the engine writes carry no foreign key constraint, so that no change of settings can fail a command."""

from django.db import models
from django.db.models import Q

from goals.models import Case
from orchestrations.tenancy.models import Workspace, WorkspaceQuerySet


class OfCase(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, db_constraint=False, related_name="+")
    case = models.ForeignKey(Case, models.CASCADE, db_index=False, db_constraint=False, related_name="+")
    seq = models.IntegerField()  # of its message

    class Meta:
        abstract = True


class ReceivedMail(OfCase):
    """As much of a mail that came in as threading needs. Message ids are kept without their angle brackets."""

    sender = models.TextField()  # in lower case
    wrote_to = models.TextField(blank=True)  # addresses, in lower case and one to a line
    message_id = models.TextField(blank=True)
    references = models.TextField(blank=True)  # one to a line

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "seq"], name="one_mail_per_message")]
        indexes = [models.Index(fields=["workspace", "message_id"], name="received_mail_by_id")]


class ReplyState(models.TextChoices):
    SENDING = "sending"
    SENT = "sent"
    FAILED = "failed"


class MailedReply(OfCase):
    """What became of a reply. It is written under its case's lock, and all but its Message-ID follows from events."""

    address = models.TextField()  # in lower case
    state = models.CharField(max_length=8, choices=ReplyState)
    since_ms = models.BigIntegerField()  # when it came into that state
    error = models.TextField(blank=True, db_default="")
    retry_at_ms = models.BigIntegerField(null=True)
    unattended = models.BooleanField()  # automatic, and not sent again by a person
    seen_to = models.BooleanField(db_default=False)  # it failed, and a person has since answered or let it go
    first_answered_seq = models.IntegerField(null=True)
    last_answered_seq = models.IntegerField(null=True)
    message_id = models.TextField(null=True)  # noqa: DJ001 - none until its first attempt
    counted_at_ms = models.BigIntegerField(null=True)  # against the hourly limit for its address

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["case", "seq"], name="one_delivery_per_reply"),
            models.UniqueConstraint(fields=["message_id"], name="one_reply_per_message_id"),
        ]
        indexes = [
            models.Index(fields=["workspace", "address", "counted_at_ms"], name="replies_to_an_address"),
            models.Index(
                fields=["workspace", "since_ms"], condition=Q(seen_to=False) & ~Q(error=""), name="replies_in_trouble"
            ),
        ]
