"""Stores destinations, mail settings and what waits to go out.

Rows that the engine writes carry no foreign key constraint, so that no change of settings can fail a command.
"""

import secrets

from django.db import models
from django.db.models import Q

from goals.models import Case
from orchestrations.clock import now_ms
from orchestrations.tenancy.models import Membership, Workspace, WorkspaceQuerySet
from orchestrations.tenancy.vault import SealedField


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


class Report(models.TextChoices):
    """What is known of a mail to one address, beyond whether a server took it."""

    UNCONFIRMED = "unconfirmed"  # a server had all of it, and did not say whether it took it
    DELAYED = "delayed"
    DELIVERED = "delivered"
    COMPLAINED = "complained"


class MailedReply(OfCase):
    """What became of a reply: for the requester, and for each in copy. It is written under its case's lock."""

    address = models.TextField()  # the requester's, in lower case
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
    report = models.CharField(max_length=16, choices=Report, blank=True, db_default="")
    copies = models.TextField(blank=True, db_default="")  # JSON, as `goals.mail.copies` writes it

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


class Transport(models.TextChoices):
    """All but the first are the names of Anymail's backends."""

    SMTP = "smtp", "SMTP"
    MAILGUN = "mailgun", "Mailgun"
    POSTMARK = "postmark", "Postmark"
    RESEND = "resend", "Resend"
    SPARKPOST = "sparkpost", "SparkPost"


class Security(models.TextChoices):
    STARTTLS = "starttls", "STARTTLS"
    TLS = "tls", "TLS"
    NONE = "none", "None"


class MailServer(models.Model):
    workspace = models.OneToOneField(Workspace, models.CASCADE, primary_key=True, related_name="+")
    transport = models.CharField(max_length=16, choices=Transport)
    from_address = models.TextField()
    from_name = models.TextField(blank=True)
    other_addresses = models.JSONField(default=list)  # a customer who wrote to one of these is answered from it
    host = models.TextField(blank=True)
    port = models.IntegerField(default=0)
    security = models.CharField(max_length=8, choices=Security, default=Security.STARTTLS)
    username = models.TextField(blank=True)
    account = models.ForeignKey("mail.MailAccount", models.RESTRICT, null=True, related_name="+")  # signs in by OAuth
    api_url = models.TextField(blank=True)  # in place of the provider's usual one
    secret = SealedField(blank=True)

    objects = WorkspaceQuerySet.as_manager()


def new_hook_id() -> str:
    return f"hook-{secrets.token_hex(10)}"


class ReportHook(models.Model):
    """Where the provider that a workspace sends through reports deliveries, bounces and complaints."""

    workspace = models.OneToOneField(Workspace, models.CASCADE, primary_key=True, related_name="+")
    hook_id = models.CharField(max_length=32, default=new_hook_id, unique=True)
    password = SealedField()
    heard_at_ms = models.BigIntegerField(null=True)

    objects = WorkspaceQuerySet.as_manager()


class Contact(models.Model):
    """Where a member's notifications are mailed. It is the workspace's own, since an account may be in several."""

    membership = models.OneToOneField(Membership, models.CASCADE, primary_key=True, related_name="+")
    address = models.TextField(blank=True, null=True)  # noqa: DJ001 - none for the account's, and blank for no mail
    wants_personal_mail = models.BooleanField(db_default=False)  # for assignments, mentions and customers' messages


class Kind(models.TextChoices):
    SUBSCRIPTION = "subscription"
    CHAT = "chat"
    MAIL = "mail"  # notifications by mail, to whomever each is for


def new_public_id() -> str:
    return f"dest-{secrets.token_hex(10)}"


class Destination(models.Model):
    public_id = models.CharField(max_length=32, default=new_public_id, unique=True)
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, related_name="+")
    kind = models.CharField(max_length=16, choices=Kind)
    name = models.TextField(default="Notification mail")
    url = models.TextField(blank=True)  # of a chat room, only the host
    secret = SealedField(blank=True)  # a subscription's signing secret, or a chat room's URL
    events = models.JSONField(default=list)  # a subscription's groups of events
    audience = models.TextField(blank=True)  # a chat room gets the notifications for this team or user; or else all
    is_on = models.BooleanField(default=True)  # notification mail that is off keeps its dead letters
    created_at_ms = models.BigIntegerField(default=now_ms)

    delivered_at_ms = models.BigIntegerField(null=True)
    error = models.TextField(blank=True)
    failing_since_ms = models.BigIntegerField(null=True)
    times_down = models.IntegerField(default=0)  # in a row
    rests_until_ms = models.BigIntegerField(default=0)

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        constraints = [
            # Or each notification would be mailed twice.
            models.UniqueConstraint(fields=["workspace"], condition=Q(kind="mail"), name="one_notification_mail")
        ]
        indexes = [models.Index(fields=["workspace", "kind"], name="destinations_of_a_kind")]


class Delivery(models.Model):
    """An event or a notification that has not reached its destination. Once it has, the row is deleted."""

    destination = models.ForeignKey(Destination, models.CASCADE, db_index=False, db_constraint=False)
    lane = models.TextField()  # within which the order is kept
    event_id = models.TextField()
    event_type = models.TextField()
    goal_id = models.CharField(max_length=32)
    address = models.TextField(blank=True)  # of a mail
    body = models.TextField()
    since_ms = models.BigIntegerField()  # its day of tries runs from here
    due_at_ms = models.BigIntegerField(null=True)  # none for a dead letter
    attempts = models.IntegerField(db_default=0)
    error = models.TextField(blank=True, db_default="")

    class Meta:
        indexes = [
            models.Index(fields=["destination", "due_at_ms"], name="deliveries_due"),
            models.Index(
                fields=["destination", "lane", "id"], condition=Q(due_at_ms__isnull=False), name="deliveries_in_a_lane"
            ),
        ]
