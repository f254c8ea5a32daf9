"""Turns a case's reply into a mail: says whether it may leave, what it holds and what became of it."""

from collections.abc import Iterable

from django.db.models import Q, QuerySet

from goals import models
from goals.answering import markdown
from goals.deliveries import rating_links
from goals.deliveries.failures import DeliveryForbidden, DeliveryNotFound, Rejected
from goals.deliveries.models import MailedReply, MailServer, ReceivedMail, ReplyState, Report, Transport
from goals.kernel.case_state import REDACTED, Details, Message
from goals.live import topics, wakes
from goals.mail import addresses, copies, threads
from goals.mail.copies import Copy
from goals.mail.letters import HEADER_CHARS, File, Letter, new_message_id, plain_address
from goals.mail.servers import NO_SERVER, own_addresses
from goals.store.rows import GoalKeys
from orchestrations.clock import now_ms
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Workspace

AUTOMATIC_PER_HOUR = 10
HOUR_MS = 3_600_000
# What is still being tried needs attention after this long. A shorter outage mends itself.
PATIENCE_MS = 300_000

_REPLACE_IDS = (Transport.RESEND, Transport.SPARKPOST)
_HOSTS_THAT_REPLACE_IDS = (".amazonaws.com", ".resend.com", ".sparkpostmail.com", ".postmarkapp.com")


def admit(keys: GoalKeys, seq: int, requester: str) -> tuple[MailServer, MailedReply]:
    """Returns the server and the reply's row for an attempt, in the transaction that claims the reply.

    The lock on the workspace's mail server makes racing cases count one after the other.
    """
    reply = MailedReply.objects.get(case=keys.case_pk or 0, seq=seq)
    server = MailServer.objects.select_for_update(no_key=True).filter(workspace=keys.workspace_pk).first()
    if server is None:
        raise Rejected(NO_SERVER)
    if models.Message.objects.filter(case=reply.case_id, seq=seq, text=REDACTED).exists():
        raise Rejected("It has been redacted, so there is nothing left to send.")
    ours = own_addresses(keys.workspace_pk)
    if problem := why_unmailable(requester, ours):
        raise Rejected(f"{problem} Make the customer's address the requester, and send it again.")
    if reply.unattended:
        _count_automatic(reply)
    others = (one for one in copies.stored(reply) if not addresses.is_same(one.to, requester))
    reply.copies = copies.encoded(_admitted(one, ours) for one in others)
    reply.message_id = reply.message_id or new_message_id(server.from_address)
    reply.save(update_fields=["message_id", "counted_at_ms", "copies"])
    return server, reply


def why_unmailable(address: str, ours: list[str]) -> str | None:
    if plain_address(address) is None:
        return f"“{address[:HEADER_CHARS]}” is not a plain mail address."
    if addresses.is_among(address, ours):
        return f"{address} is this desk's own address."
    return f"Nobody reads mail to {address}." if addresses.takes_no_replies(address) else None


def _admitted(copy: Copy, ours: list[str]) -> Copy:
    """Returns a copy as it stands for an attempt, in which nobody who has the reply gets it again."""
    if copy.state == ReplyState.SENT:
        return copy
    problem = why_unmailable(copy.to, ours)
    return Copy(copy.to, ReplyState.FAILED, error=problem) if problem else Copy(addresses.canonical(copy.to))


def _count_automatic(reply: MailedReply) -> None:
    by_hand = "This one leaves only if a person sends it."
    reply.counted_at_ms = now_ms()
    to_them = MailedReply.objects.filter(workspace=reply.workspace_id, address=reply.address).exclude(pk=reply.pk)
    if to_them.filter(report=Report.COMPLAINED).exists():
        raise Rejected(f"They have reported an earlier reply as spam. {by_hand}")
    if to_them.filter(counted_at_ms__gt=reply.counted_at_ms - HOUR_MS).count() >= AUTOMATIC_PER_HOUR:
        raise Rejected(
            f"This address has had {AUTOMATIC_PER_HOUR} automatic replies within an hour, and may be a machine. "
            + by_hand
        )


def letter_for(keys: GoalKeys, details: Details, reply: Message, server: MailServer, row: MailedReply) -> Letter:
    assert details.requester is not None
    assert row.message_id is not None
    answered = _mail_answered(row)
    # The customer chose these, so only one that an admin has listed can be our sender.
    wrote_to = answered.wrote_to.splitlines()
    ours = (address for address in (server.from_address, *server.other_addresses) if address.lower() in wrote_to)
    chain = [*answered.references.splitlines(), answered.message_id] if answered.pk else _our_earlier_ids(row)
    subject = (details.subject or "").strip() or "Your message"
    is_first = not (answered.pk or chain)
    invitation = rating_links.invitation(details.case_id, reply)
    return Letter(
        to=details.requester,
        cc=tuple(copies.unsent(row)),
        subject=subject if is_first or subject.lower().startswith("re:") else f"Re: {subject}",
        text=(markdown.text_of(reply.text) if reply.is_markdown else reply.text) + invitation,
        html=markdown.html_of(reply.text) + markdown.html_of(invitation) if reply.is_markdown else "",
        message_id=row.message_id,
        from_address=next(ours, server.from_address),
        from_name=server.from_name,
        references=tuple(threads.shortened(list(dict.fromkeys(filter(None, chain))), threads.MOST_REFERENCES)),
        auto_submitted="auto-replied" if reply.automatic else None,
        files=_files(keys, reply),
        is_id_replaced=server.transport in _REPLACE_IDS or server.host.endswith(_HOSTS_THAT_REPLACE_IDS),
    )


def _mail_answered(reply: MailedReply) -> ReceivedMail:
    """Finds the latest mail before a reply from anyone whom it goes to, or else returns an empty one."""
    people = (reply.address, *(copy.to for copy in copies.stored(reply)))
    senders = {spelling for address in people for spelling in addresses.spellings(address)}
    theirs = ReceivedMail.objects.filter(case=reply.case_id, sender__in=senders, seq__lt=reply.seq)
    return theirs.order_by("seq").last() or ReceivedMail()


def _our_earlier_ids(reply: MailedReply) -> list[str]:
    earlier = MailedReply.objects.filter(case=reply.case_id, seq__lt=reply.seq, address=reply.address)
    ids = earlier.filter(state=ReplyState.SENT).order_by("-seq").values_list("message_id", flat=True)
    return [one for one in reversed(list(ids[: threads.MOST_REFERENCES])) if one]


def _files(keys: GoalKeys, reply: Message) -> tuple[File, ...]:
    stored = models.Attachment.objects.filter(
        case=keys.case_pk or 0, attachment_id__in=[one.id for one in reply.attachments]
    )
    contents = dict(stored.values_list("attachment_id", "content"))
    return tuple(File(one.name, one.content_type, bytes(contents[one.id])) for one in reply.attachments)


def by_seq(keys: GoalKeys, messages: Iterable[Message]) -> dict[int, MailedReply]:
    """Loads the rows of those messages that are mailed replies."""
    seqs = [message.seq for message in messages]
    if not seqs:
        return {}
    rows = MailedReply.objects.filter(case=keys.case_pk or 0, seq__range=(min(seqs), max(seqs)))
    return {row.seq: row for row in rows if row.seq in seqs}


def in_trouble(workspace: Workspace) -> QuerySet[MailedReply]:
    """Lists the replies that failed unseen or have long been tried, oldest first."""
    rows: QuerySet[MailedReply] = MailedReply.objects.of(workspace).filter(Q(seen_to=False) & ~Q(error=""))
    return rows.filter(Q(state=ReplyState.FAILED) | Q(since_ms__lt=now_ms() - PATIENCE_MS)).order_by("since_ms")


def find(caller: Caller, case_id: str, seq: int) -> MailedReply:
    """Finds a mailed reply for an operator to act on."""
    caller.actor.require(Role.OPERATOR, DeliveryForbidden)
    rows = MailedReply.objects.of(caller.workspace).select_related("case__orchestration")
    found: MailedReply | None = rows.filter(case__case_id=case_id, seq=seq).first()
    if found is None:
        raise DeliveryNotFound("There is no such mailed reply.")
    return found


def let_go(caller: Caller, case_id: str, seq: int) -> None:
    """Takes a failed reply out of Needs attention. Whatever it left unanswered stays there."""
    MailedReply.objects.filter(pk=find(caller, case_id, seq).pk, state=ReplyState.FAILED).update(seen_to=True)
    wakes.wake([topics.workspace(caller.workspace.pk)])
