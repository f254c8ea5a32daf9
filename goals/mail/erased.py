"""Remembers which mails and imported cases were deleted, by digests alone, so that none of them comes back."""

from collections.abc import Collection

from goals.deliveries.models import MailedReply
from goals.mail.models import ErasedMail, Mail
from goals.mail.reading.parse import ReadMail, read_mail
from goals.models import Case
from orchestrations.models import Orchestration
from orchestrations.spec.documents import digest


def remember(workspace_pk: int, case_pks: Collection[int]) -> None:
    """Records the mails and replies of cases, in the transaction that deletes them."""
    replies = MailedReply.objects.filter(case__in=case_pks).exclude(message_id="").exclude(message_id=None)
    digests = {digest(message_id) for message_id in replies.values_list("message_id", flat=True)}
    mails = Mail.objects.filter(case__in=case_pks).values_list("fingerprint", "original")
    for fingerprint, original in mails.iterator(chunk_size=1):
        digests |= {fingerprint, read_mail(bytes(original)).fingerprint}  # which differ if an older reader stored it
    imported = Case.objects.filter(pk__in=case_pks, imported_at_ms__gt=0).values_list("orchestration__slug", "key")
    digests |= {digest(list(place)) for place in imported}
    rows = [ErasedMail(workspace_id=workspace_pk, digest=one) for one in digests]
    ErasedMail.objects.bulk_create(rows, batch_size=400, ignore_conflicts=True)


def holds_import(orchestration: Orchestration, key: str) -> bool:
    return ErasedMail.objects.filter(
        workspace=orchestration.workspace_id, digest=digest([orchestration.slug, key])
    ).exists()


def holds(workspace_pk: int, mail: ReadMail, fingerprint: str) -> bool:
    """Says whether this is an erased mail, an erased reply that comes back, or a server's report on one."""
    about = mail.report.about if mail.report and mail.report.is_certain else ()
    digests = [fingerprint, *map(digest, (mail.message_id.strip("<>"), *about))]
    return ErasedMail.objects.filter(workspace=workspace_pk, digest__in=digests).exists()
