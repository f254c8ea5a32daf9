"""Finds and changes a mailbox of either kind, takes its mail, and records how it stands."""

from dataclasses import replace
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet, Value
from django.db.models.functions import Coalesce

from goals.live import wakes
from goals.mail import receiving
from goals.mail.models import IMAP, MailAccount, Mailbox
from goals.mail.reading.parse import ReadMail
from goals.store import due
from orchestrations import plans
from orchestrations.clock import now_ms
from orchestrations.errors import Forbidden, NotFound
from orchestrations.models import Orchestration
from orchestrations.spec.documents import storable
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Actor, Role
from orchestrations.tenancy.models import Workspace

ERROR_CHARS = 500
POLL = "mailbox"  # the kind of its due row
POLLED = Mailbox.objects.filter(kind=IMAP, enabled=True).select_related("orchestration")


class MailboxNotFound(NotFound):
    code = "mailbox_not_found"


class MailboxForbidden(Forbidden):
    code = "mailbox_forbidden"


def all_of(workspace: Workspace) -> QuerySet[Mailbox]:
    rows: QuerySet[Mailbox] = Mailbox.objects.of(workspace)
    return rows.select_related("orchestration", "account").defer("orchestration__document").order_by("name", "pk")


def get(workspace: Workspace, mailbox_id: str) -> Mailbox:
    found = all_of(workspace).filter(mailbox_id=mailbox_id).first()
    if found is None:
        raise MailboxNotFound("There is no such mailbox.")
    return found


def new_in(account: MailAccount) -> Mailbox:
    """Returns an unsaved mailbox of an account, on the provider's own server.

    Where it may be a shared one, its address is left open, or one press would make cases of a person's own mail.
    """
    (host, port), address = account.provider.imap, "" if account.provider.has_shared_mailboxes else account.username
    return Mailbox(workspace=account.workspace, kind=IMAP, account=account, host=host, port=port, username=address)


@transaction.atomic
def add(caller: Caller, box: Mailbox) -> None:
    box.save()
    _poll_now(box)
    audit.record(caller.workspace, caller.actor.name, f"Added the mailbox “{box.name}”")
    wakes.wake_pages(box.workspace_id)


@transaction.atomic
def change(caller: Caller, box: Mailbox, columns: dict[str, Any]) -> None:
    """Changes a mailbox. A poll under way keeps its lease, but stops at its next mail and reports nothing."""
    Mailbox.objects.filter(pk=box.pk).update(**columns, **_afresh())
    _poll_now(box)
    audit.record(caller.workspace, caller.actor.name, f"Changed the mailbox “{box.name}”")
    wakes.wake_pages(box.workspace_id)


@transaction.atomic
def remove(caller: Caller, box: Mailbox) -> None:
    box.delete()
    audit.record(caller.workspace, caller.actor.name, f"Removed the mailbox “{box.name}”")
    wakes.wake_pages(box.workspace_id)


def makes_cases(orchestration: Orchestration) -> bool:
    latest = orchestration.latest_version
    return latest > 0 and not orchestration.archived and plans.of(orchestration, latest).graph.case is not None


def take(box: Mailbox, mail: ReadMail, original: bytes) -> None:
    if not (box.checks_dmarc or box.is_known_to_check_dmarc):
        mail = replace(mail, passed_dmarc=False)
    got = receiving.receive(Actor(f"mailbox: {box.name}", Role.SERVICE), box.orchestration, mail, original)
    if not got.duplicate:
        Mailbox.objects.filter(pk=box.pk).update(last_mail_at_ms=now_ms())


def report(box: Mailbox, error: str = "") -> None:
    """Says how a poll or a delivery ended. It changes nothing if a later poll has begun, or the settings changed."""
    since_ms = Coalesce("failing_since_ms", Value(now_ms())) if error else None
    error = storable(error)[:ERROR_CHARS]
    current = Mailbox.objects.filter(pk=box.pk, attempt=box.attempt)
    current.update(error=error, failing_since_ms=since_ms, checked_at_ms=now_ms())
    if error != box.error or box.checked_at_ms is None:
        wakes.wake_pages(box.workspace_id)


def poll_soon(caller: Caller, mailbox_id: str) -> None:
    if not caller.actor.at_least(Role.OPERATOR):
        raise MailboxForbidden("This needs the role of operator.")
    _poll_now(get(caller.workspace, mailbox_id))


def poll_all_of(account: MailAccount) -> None:
    """Polls the mailboxes of an account that works again, and forgets what they said of it meanwhile."""
    for box in POLLED.filter(account=account):
        Mailbox.objects.filter(pk=box.pk).update(**_afresh())
        _poll_now(box)
        wakes.wake_pages(box.workspace_id)


def _afresh() -> dict[str, Any]:
    return {"attempt": F("attempt") + 1, "error": "", "failing_since_ms": None, "checked_at_ms": None}


def _poll_now(box: Mailbox) -> None:
    if POLLED.filter(pk=box.pk).exists():
        due.schedule(POLL, box.pk, box.workspace_id, now_ms())
