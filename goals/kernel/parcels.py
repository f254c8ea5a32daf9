"""What a duplicate has for its survivor. The survivor keeps a receipt for each message, so one may be given twice."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

from goals.kernel import commands as c
from goals.kernel.case_state import Merge, Message
from goals.kernel.commands import APPLIED, Outcome
from goals.kernel.merging import are_apart
from goals.kernel.turn import Turn
from orchestrations.spec import updates as u
from orchestrations.spec.case_policy import AUTOMATIC, MESSAGE, NOTE, REPLY
from orchestrations.tenancy.actor import ENGINE, Actor, Role

# Gives the survivor a command, and says how it went and whether it was a repeat.
Give: TypeAlias = Callable[[Actor, c.Command], tuple[Outcome, bool]]

MESSAGES_PER_PARCEL = 50
WITHHELD = "Another customer wrote this, in a merged case."

_DECLINED = {
    "merged": "The other case was itself merged at the same time.",
    "apart": "The other case had just become another customer's.",
}


@dataclass(frozen=True)
class Handed:
    """What is still to be told once the survivor's transaction has committed, in this order."""

    answer: c.AnsweredInDuplicate | None  # to each case down the chain, since the messages may have moved on
    report: c.ConfirmCarried | c.UndoMerge  # to the duplicate


def hand_over(duplicate: Turn, survivor: Turn, give: Give) -> Handed:
    """Gives the survivor the next parcel. All of it belongs in one transaction, under the survivor's lock."""
    merge, case_id = duplicate.case.merge, duplicate.case.details.case_id
    assert merge is not None
    is_apart, is_first = merge.is_apart or are_apart(duplicate, survivor), False
    merger = Actor(merge.by, Role.OPERATOR) if merge.by else ENGINE
    if not merge.is_joined:
        outcome, repeated = give(ENGINE, c.AdmitDuplicate(merge.key, is_apart and not merge.is_apart))
        if outcome != APPLIED:
            return Handed(None, c.UndoMerge(merge.key, _DECLINED[outcome.word]))
        is_first = not repeated
    if is_first and merge.was_open and survivor.state.ending:
        give(merger, c.Update(merge.key, u.Reopen()))
    confirmation, said = next_part(duplicate, is_apart=is_apart)
    for message in said:
        is_event = message.type not in (MESSAGE, REPLY, NOTE, AUTOMATIC)
        if message.seq in confirmation.seqs and message.withheld and message.origin_case == merge.into:
            give(ENGINE, _brought_home(survivor, merge, message))
        elif message.seq in confirmation.seqs or (is_event and not is_apart):
            give(ENGINE, _moved(duplicate, merge, message, is_apart=is_apart))
    if is_first:
        give(merger, c.AbsorbDuplicate(case_id, is_apart, merge.deadlines))
    reply_seq = max((one.seq for one in said if one.type == REPLY), default=0)
    return Handed(c.AnsweredInDuplicate(case_id, reply_seq) if reply_seq else None, confirmation)


def next_part(duplicate: Turn, *, is_apart: bool) -> tuple[c.ConfirmCarried, list[Message]]:
    """Loads the oldest of the unanswered messages and of all that has come since the merge, with their confirmation."""
    merge, tally = duplicate.case.merge, duplicate.case.tally
    assert merge is not None
    oldest, through_seq = tally.oldest_unanswered, min(tally.last_seq, merge.through_seq + MESSAGES_PER_PARCEL)
    waiting = duplicate.lookup.unanswered(oldest.seq, MESSAGES_PER_PARCEL) if oldest else []
    seqs = tuple(one.seq for one in waiting if one.seq <= through_seq)
    if len(seqs) == MESSAGES_PER_PARCEL:  # so that no event passes the messages that are left
        through_seq = max(merge.through_seq, seqs[-1])
    wanted = sorted({*seqs, *range(merge.through_seq + 1, through_seq + 1)})
    return c.ConfirmCarried(merge.key, seqs, through_seq, is_apart), duplicate.messages(wanted) if wanted else []


def _brought_home(survivor: Turn, merge: Merge, message: Message) -> c.Receive:
    """Gives the survivor its own message again, after the two were separated and then merged the other way."""
    (own,) = survivor.messages([message.origin_seq or 0])
    said = c.Receive(f"{merge.key}/{message.seq}", author=own.author, text=own.text, attachments=own.attachments)
    return replace(said, for_person=True, origin=message.origin)


def _moved(duplicate: Turn, merge: Merge, message: Message, *, is_apart: bool) -> c.Receive:
    """Writes a message for the survivor. Of another customer's it gives only the place, so nothing there can leak."""
    details, event_id = duplicate.case.details, f"{merge.key}/{message.seq}"
    origin = (details.case_id, message.seq)
    if is_apart or message.withheld:
        origin = (message.origin if message.withheld else None) or origin
        return c.Receive(event_id, text=WITHHELD, for_person=True, origin=origin, withheld=True)
    author = (message.author or "").lower()
    is_requester = message.type == MESSAGE and author == (details.requester or "-").lower()
    return c.Receive(
        event_id=event_id,
        type=message.type,
        author=message.author,
        text=message.text,
        payload=message.payload,
        sent_at_ms=message.sent_at_ms,
        attachments=message.attachments,
        requester=details.requester,
        cc=tuple(address for address in details.cc if address.lower() == author),  # so that the answer reaches them
        replier=message.author if author in details.repliers else None,
        for_person=message.for_person or message.seq < merge.untaken_seq,
        passed_dmarc=message.passed_dmarc,
        forbids_automatic_replies=details.forbids_automatic_replies if is_requester and merge.is_joined else None,
        origin=origin,
    )
