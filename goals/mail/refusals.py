"""Lists the deliveries that a mailbox has turned away, since a provider does not try again for ever."""

from django.db import transaction
from django.db.models import F, QuerySet

from goals.live import wakes
from goals.mail import mailboxes
from goals.mail.models import Mailbox, RefusedDelivery
from orchestrations.clock import now_ms
from orchestrations.spec.documents import storable
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller

MOST_KEPT = 100


def of(box: Mailbox) -> QuerySet[RefusedDelivery]:
    return RefusedDelivery.objects.filter(mailbox=box).order_by("-last_at_ms", "-pk")


def record(box: Mailbox, digest: str, reason: str) -> None:
    """Lists a delivery, or counts one more try of it."""
    RefusedDelivery.objects.get_or_create(mailbox=box, digest=digest)
    reason = storable(reason)[: mailboxes.ERROR_CHARS]
    of(box).filter(digest=digest).update(reason=reason, last_at_ms=now_ms(), tries=F("tries") + 1)
    of(box).filter(pk__in=list(of(box).values_list("pk", flat=True)[MOST_KEPT:])).delete()
    wakes.wake_pages(box.workspace_id)


def forget(box: Mailbox, digest: str) -> None:
    """Takes a delivery off the list, now that it is stored."""
    if of(box).filter(digest=digest).delete()[0]:
        wakes.wake_pages(box.workspace_id)


@transaction.atomic
def clear(caller: Caller, box: Mailbox, seen_digests: list[str]) -> None:
    """Takes those that the caller has seen off the list. One that came since may be the only trace of a mail."""
    of(box).filter(digest__in=seen_digests).delete()
    if not of(box).exists():
        Mailbox.objects.filter(pk=box.pk).update(error="", failing_since_ms=None)
    audit.record(caller.workspace, caller.actor.name, f"Cleared the refused deliveries of the mailbox “{box.name}”")
    wakes.wake_pages(box.workspace_id)
