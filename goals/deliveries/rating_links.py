"""The signed link that a reply carries, at which whoever holds it can rate the case and do nothing else."""

from django.conf import settings
from django.core import signing

from goals.kernel.case_state import Message
from goals.models import Case
from goals.models import Message as StoredMessage
from orchestrations.clock import now_ms
from orchestrations.spec.durations import DAY_MS

PREFIX = "rate/"
LIFE_MS = 90 * DAY_MS


def _signer() -> signing.Signer:
    return signing.Signer(salt="outlast.rating", sep=".")


def path_of(case_id: str, reply: Message) -> str:
    return f"/{PREFIX}{_signer().sign(f'{case_id}.{reply.seq}.{reply.created_at_ms}')}/"


def url_of(case_id: str, reply: Message) -> str | None:
    """Gives a reply's link, if it asks for a rating and Outlast knows its own address."""
    return settings.PUBLIC_URL + path_of(case_id, reply) if reply.asks_rating and settings.PUBLIC_URL else None


def invitation(case_id: str, reply: Message) -> str:
    """Writes what a mail says after the reply's text."""
    return f"\n\nHow did we do? Tell us here:\n{url}" if (url := url_of(case_id, reply)) else ""


def case_at(secret: str) -> Case | None:
    """Finds a link's case. The reply's time tells it from a later case that has the key of an erased one."""
    try:
        case_id, seq, at_ms = _signer().unsign(secret).split(".")
    except signing.BadSignature:
        return None
    replies = StoredMessage.objects.filter(case__case_id=case_id, seq=int(seq), created_at_ms=int(at_ms))
    reply = replies.select_related("case__orchestration").first()
    return reply.case if reply and now_ms() < reply.created_at_ms + LIFE_MS else None
