"""Finds which mails belong together, by the Message-IDs of what came in and of our replies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from goals.deliveries.models import MailedReply, ReceivedMail
from goals.kernel.case_state import Details
from goals.mail import addresses
from goals.mail.letters import ALIAS_PREFIX
from goals.store import reading
from goals.store.rows import GoalKeys
from orchestrations.models import Orchestration

# Longer ids cannot be indexed. Of a longer chain, the first and the latest are what mail programs thread by.
MESSAGE_ID_CHARS = 500
MOST_REFERENCES = 20
MOST_IDS_LOOKED_UP = 200
MOST_CASES_TRIED = 5


@dataclass(frozen=True)
class Place:
    """A message in a case, by the case's address for `engine.execute_on_case`."""

    orchestration_id: str
    key: str
    seq: int


def record_received(
    keys: GoalKeys, seq: int, *, sender: str, wrote_to: Iterable[str], message_id: str, references: Iterable[str]
) -> None:
    """Records a mail's thread in the transaction that stores its message, so that no reply can leave without it."""
    ReceivedMail.objects.create(
        workspace_id=keys.workspace_pk,
        case_id=keys.case_pk or 0,
        seq=seq,
        sender=sender.lower(),
        wrote_to="\n".join(address.lower() for address in wrote_to),
        message_id="".join(_bare([message_id])),
        references="\n".join(shortened(_bare(references), MOST_REFERENCES)),
    )


def our_reply(workspace_pk: int, message_ids: Iterable[str]) -> Place | None:
    """Finds the newest of our replies that these ids name."""
    ours = MailedReply.objects.filter(workspace=workspace_pk, message_id__in=_wanted(message_ids))
    found = ours.order_by("pk").values_list("case__orchestration__slug", "case__key", "seq").last()
    return Place(*found) if found else None


def first_of_our_replies(workspace_pk: int, message_ids: Iterable[str]) -> tuple[MailedReply, Place] | None:
    """Finds the reply that the earliest of these ids names."""
    wanted = _wanted(message_ids)
    ours = MailedReply.objects.filter(workspace=workspace_pk, message_id__in=wanted)
    named = ours.select_related("case__orchestration").defer("case__orchestration__document")
    reply = min(named, key=lambda one: wanted.index(one.message_id or ""), default=None)
    return (reply, Place(reply.case.orchestration.slug, reply.case.key, reply.seq)) if reply else None


def earlier_mail(orchestration: Orchestration, sender: str, message_ids: Iterable[str]) -> Place | None:
    """Finds the newest mail that these ids name, if this sender wrote it or its case is addressed to them."""
    named = ReceivedMail.objects.filter(workspace=orchestration.workspace_id, message_id__in=_wanted(message_ids))
    here = named.filter(case__orchestration=orchestration).order_by("-pk")
    place, theirs = ("case__orchestration__slug", "case__key", "seq"), addresses.spellings(sender)
    if found := here.filter(sender__in=theirs).values_list(*place).first():
        return Place(*found)
    states = (f"case__goal__{column}" for column in reading.GOAL_COLUMNS)
    for slug, key, seq, *goal in here.values_list(*place, *states)[:MOST_CASES_TRIED]:
        case = reading.StoredGoal.from_row(tuple(goal)).state.case
        if case and theirs & {address.lower() for address in (case.details.requester or "", *case.details.cc)}:
            return Place(slug, key, seq)
    return None


def any_mail(orchestration: Orchestration, message_ids: Iterable[str]) -> Place | None:
    """Finds the newest mail that these ids name, whoever wrote it."""
    named = ReceivedMail.objects.filter(workspace=orchestration.workspace_id, message_id__in=_wanted(message_ids))
    found = named.filter(case__orchestration=orchestration).order_by("pk").values_list("case__key", "seq").last()
    return Place(orchestration.slug, *found) if found else None


def details_at(workspace_pk: int, place: Place) -> Details | None:
    """Locks a case, and reads its details."""
    goal = reading.lock_case(workspace_pk, place.orchestration_id, place.key)
    return goal.state.case.details if goal and goal.state.case else None


def shortened(chain: Sequence[str], most: int) -> list[str]:
    return [*chain[:1], *chain[1:][1 - most :]]


def _wanted(message_ids: Iterable[str]) -> list[str]:
    return [one.removeprefix(ALIAS_PREFIX) for one in shortened(_bare(message_ids), MOST_IDS_LOOKED_UP)]


def _bare(message_ids: Iterable[str]) -> list[str]:
    stripped = (message_id.strip().strip("<>") for message_id in message_ids)
    return [one for one in stripped if 0 < len(one) <= MESSAGE_ID_CHARS and one.isprintable()]
