import secrets

from django.db import models

from goals.mail.oauth.providers import PROVIDERS, Provider
from goals.models import Case, Customer
from orchestrations.clock import now_ms
from orchestrations.models import Orchestration
from orchestrations.tenancy.models import Workspace, WorkspaceQuerySet
from orchestrations.tenancy.vault import SealedField

IMAP = "imap"


class Counter(models.Model):
    """Numbers a workspace's cases that mail opens. Each mail holds its lock, so no two mails race to be stored."""

    workspace = models.OneToOneField(Workspace, models.CASCADE, primary_key=True, related_name="+")
    last_number = models.BigIntegerField(default=1000)


class Mail(models.Model):
    """A mail as it came, beside the message that it became."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="+", db_index=False)
    seq = models.IntegerField()
    orchestration = models.ForeignKey(Orchestration, models.CASCADE, related_name="+", db_index=False)  # of its door
    fingerprint = models.CharField(max_length=64)
    sender = models.TextField(blank=True)  # in lower case
    event_id = models.TextField()
    has_html = models.BooleanField()
    has_history = models.BooleanField()
    # Last, so that SQLite need not walk through them to reach another column.
    history = models.TextField(blank=True)
    original = models.BinaryField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["case", "seq"], name="one_original_per_message"),
            # A mail that is delivered twice is stored once.
            models.UniqueConstraint(fields=["fingerprint", "orchestration"], name="one_copy_of_a_mail"),
        ]
        indexes = [models.Index(fields=["event_id", "orchestration"], name="mails_by_event_id")]


class ErasedMail(models.Model):
    """The digest of a mail that was deleted with its case. It tells a copy of that mail, and nothing of its content."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+", db_index=False)
    digest = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "digest"], name="one_trace_of_an_erased_mail")]


def new_mail_id() -> str:
    return f"mail-{secrets.token_hex(10)}"


class BlockedMail(models.Model):
    """A mail of a blocked sender, which is in no case."""

    mail_id = models.CharField(max_length=32, unique=True, default=new_mail_id)
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    customer = models.ForeignKey(Customer, models.CASCADE, related_name="+")
    orchestration = models.ForeignKey(Orchestration, models.CASCADE, related_name="+", db_index=False)  # of its door
    fingerprint = models.CharField(max_length=64)
    received_at_ms = models.BigIntegerField(default=now_ms)
    passed_dmarc = models.BooleanField()  # as its mailbox judged that
    subject = models.TextField(blank=True)
    preview = models.TextField(blank=True)
    original = models.BinaryField()

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        constraints = [
            # A mail that is delivered twice waits once.
            models.UniqueConstraint(fields=["fingerprint", "orchestration"], name="one_copy_of_a_blocked_mail")
        ]


class Security(models.TextChoices):
    TLS = "tls", "TLS"
    STARTTLS = "starttls", "STARTTLS"
    NONE = "none", "None: the password travels in the clear"


def new_account_id() -> str:
    return f"account-{secrets.token_hex(10)}"


class MailAccount(models.Model):
    """An app at Microsoft or Google, and one person's sign-in to it. Mailboxes and the mail server share it."""

    account_id = models.CharField(max_length=32, unique=True, default=new_account_id)
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=16)  # one of `PROVIDERS`
    tenant = models.TextField(blank=True)
    client_id = models.TextField()
    sealed_client_secret = SealedField()

    username = models.TextField(blank=True)  # of whoever last signed in
    sealed_refresh_token = SealedField(default="")
    sealed_access_token = SealedField(default="")
    refresh_at_ms = models.BigIntegerField(default=0)
    answered_at_ms = models.BigIntegerField(default=0)  # when the provider last gave a token, or denied one
    leased_until_ms = models.BigIntegerField(default=0)  # to the process that refreshes
    version = models.BigIntegerField(default=0)  # the fence: a refresh writes only over the tokens that it read

    error = models.TextField(blank=True)
    failing_since_ms = models.BigIntegerField(null=True)

    objects = WorkspaceQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.provider.label}: {self.username}" if self.username else self.provider.label

    @property
    def provider(self) -> Provider:
        return PROVIDERS[self.kind]


def new_mailbox_id() -> str:
    return f"mailbox-{secrets.token_hex(10)}"


class Mailbox(models.Model):
    mailbox_id = models.CharField(max_length=32, unique=True, default=new_mailbox_id)
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    orchestration = models.ForeignKey(Orchestration, models.CASCADE, related_name="+")
    name = models.CharField(max_length=200)
    kind = models.CharField(max_length=16)  # IMAP, or one of `providers.PROVIDERS`
    enabled = models.BooleanField(default=True)
    sealed_password = SealedField(default="")  # the IMAP account's, or the one that a provider must present
    sealed_key = SealedField(default="")  # the provider's own
    checks_dmarc = models.BooleanField(db_default=False, default=False)  # as an admin says of its server or provider

    account = models.ForeignKey(MailAccount, models.RESTRICT, null=True, related_name="+")  # in place of a password
    host = models.CharField(max_length=253, blank=True)
    port = models.IntegerField(default=993)
    security = models.CharField(max_length=8, choices=Security, default=Security.TLS)
    username = models.CharField(max_length=320, blank=True)
    folder = models.CharField(max_length=500, default="INBOX")
    every_ms = models.BigIntegerField(default=30_000)

    attempt = models.BigIntegerField(default=0)  # the fence: only the newest poll may write here
    # Mail above this UID is taken even if someone has read it first. UIDs hold only for one `uid_validity`.
    through_uid = models.BigIntegerField(default=0)
    uid_validity = models.BigIntegerField(null=True)
    caught_up_at_ms = models.BigIntegerField(null=True)  # all that had arrived by then has been taken

    checked_at_ms = models.BigIntegerField(null=True)
    last_mail_at_ms = models.BigIntegerField(null=True)
    error = models.TextField(blank=True)
    failing_since_ms = models.BigIntegerField(null=True)

    objects = WorkspaceQuerySet.as_manager()

    @property
    def is_imap(self) -> bool:
        return self.kind == IMAP

    @property
    def is_known_to_check_dmarc(self) -> bool:
        """Says whether it puts its own `Authentication-Results` on every mail, above any that a sender wrote."""
        return self.account_id is not None or self.kind == "amazon_ses" or self.host == "imap.gmail.com"


class RefusedDelivery(models.Model):
    """A provider's delivery that was turned away, and has not been taken since."""

    mailbox = models.ForeignKey(Mailbox, models.CASCADE, related_name="refused", db_index=False)
    digest = models.CharField(max_length=64)
    reason = models.TextField()
    first_at_ms = models.BigIntegerField(default=now_ms)
    last_at_ms = models.BigIntegerField(default=now_ms)
    tries = models.IntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["mailbox", "digest"], name="one_refusal_per_delivery")]
