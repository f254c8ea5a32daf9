"""The mail of blocked senders, which waits outside any case until a person lets it in or deletes it."""

from collections.abc import Collection
from dataclasses import replace

from django.db import transaction
from django.db.models import QuerySet

from goals.desk import customers
from goals.live import wakes
from goals.mail import receiving
from goals.mail.models import BlockedMail, ErasedMail
from goals.mail.reading.parse import read_mail
from orchestrations.errors import NotFound
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.models import Workspace


class BlockedMailNotFound(NotFound):
    code = "blocked_mail_not_found"


def all_of(workspace: Workspace) -> QuerySet[BlockedMail]:
    rows: QuerySet[BlockedMail] = BlockedMail.objects.of(workspace)
    return rows.select_related("customer").defer("original", "customer__fields", "customer__notes").order_by("-pk")


def get(workspace: Workspace, mail_id: str) -> BlockedMail:
    if (found := all_of(workspace).filter(mail_id=mail_id).first()) is None:
        raise BlockedMailNotFound("There is no such blocked mail. Someone may have let it in or deleted it.")
    return found


@transaction.atomic
def let_in(caller: Caller, mail_id: str) -> receiving.Received:
    """Takes one mail as if it had just come. Its sender stays blocked."""
    customers.require_operator(caller)
    kept = get(caller.workspace, mail_id)
    original = bytes(kept.original)
    mail = replace(read_mail(original), passed_dmarc=kept.passed_dmarc)
    got = receiving.receive(caller.actor, kept.orchestration, mail, original, despite_a_block=True)
    kept.delete()
    wakes.wake_pages(caller.workspace.pk)
    return got


@transaction.atomic
def delete(caller: Caller, mail_ids: Collection[str]) -> int:
    """Deletes those of these mails that are still there, and counts them."""
    customers.require_operator(caller)
    count = forget(BlockedMail.objects.of(caller.workspace).filter(mail_id__in=mail_ids))
    if count:
        audit.record(caller.workspace, caller.actor.name, f"Deleted blocked mail: {count:,}")
        wakes.wake_pages(caller.workspace.pk)
    return count


def forget(rows: QuerySet[BlockedMail]) -> int:
    """Deletes mails and keeps their digests, so that a second delivery does not bring one back."""
    traces = [ErasedMail(workspace_id=pk, digest=digest) for pk, digest in rows.values_list("workspace", "fingerprint")]
    ErasedMail.objects.bulk_create(traces, batch_size=400, ignore_conflicts=True)
    return rows.delete()[0]
