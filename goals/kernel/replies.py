"""Adding to a conversation, and whom a reply reaches."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel.case_state import Batch, Details, Envelope, Message, Pending, Tally, reply_payload
from goals.kernel.ledger import Settlement
from goals.kernel.turn import Turn
from orchestrations import limits
from orchestrations.spec.case_policy import REPLY


def record_event(turn: Turn, message: Message, mistaken_seq: int = 0) -> None:
    """Adds an event from a sender or a clock. One that no inbox edge names is only recorded."""
    turn.ledger.messages.append(message)
    for_inbox = message.type in turn.plan.inbox_types and turn.state.ending is None and not message.for_person
    received = e.MessageReceived(message.seq, message.type, message.author, for_inbox, message.for_person, mistaken_seq)
    turn.emit(replace(received, withheld=message.withheld))


def untaken_from(turn: Turn, kind: str, from_seq: int) -> Pending | None:
    """Finds what stays untaken of a type, once all before `from_seq` is gone."""
    while found := turn.envelopes(kind, from_seq, limits.BATCH_EVENTS):
        if first := next((envelope for envelope in found if envelope.wakes), None):
            return Pending(first.seq, first.at_ms, turn.case.pending[kind].newest_at_ms)
        from_seq = found[-1].seq + 1
    return None


def unanswered(turn: Turn, from_seq: int = 1) -> Iterator[Message]:
    """Loads the unanswered messages, oldest first and a few at a time."""
    if (oldest := turn.case.tally.oldest_unanswered) is None:
        return
    from_seq = max(from_seq, oldest.seq)
    while stored := turn.lookup.unanswered(from_seq, limits.RECENT_MESSAGES):
        yield from (one for one in turn.messages([envelope.seq for envelope in stored]) if one.is_unanswered)
        from_seq = stored[-1].seq + 1
    if fresh := [new.seq for new in turn.ledger.messages if new.seq >= from_seq]:
        yield from (one for one in turn.messages(fresh) if one.is_unanswered)


def withheld(turn: Turn) -> Iterator[Message]:
    """Loads those of them that are another customer's."""
    return islice((one for one in unanswered(turn) if one.withheld), turn.case.tally.withheld)


def envelope_of_first(messages: Iterator[Message]) -> Envelope | None:
    return next((Envelope(one.seq, one.created_at_ms) for one in messages), None)


def settle_elsewhere(turn: Turn, messages: Sequence[Message], case_id: str) -> Tally:
    """Leaves unanswered messages to another case, and gives the tally as it then stands."""
    tally = turn.case.tally
    turn.ledger.settlements += [Settlement(one.seq, one.seq, None, turn.now_ms, case_id) for one in messages]
    if tally.set_aside_seq in (one.seq for one in messages):
        tally = replace(tally, set_aside_seq=next((one.seq for one in unanswered(turn) if one.for_person), 0))
    return replace(
        tally,
        unanswered=tally.unanswered - len(messages),
        withheld=tally.withheld - sum(one.withheld for one in messages),
        oldest_unanswered=envelope_of_first(unanswered(turn)),
    )


def in_copy(requester: str | None, addresses: Iterable[str]) -> tuple[str, ...]:
    """Keeps each address once, whatever its case, and leaves out the requester's."""
    by_key: dict[str, str] = {}
    for address in addresses:
        by_key.setdefault(address.lower(), address)
    by_key.pop((requester or "").lower(), None)
    return tuple(by_key.values())[: limits.IN_COPY]


def take_addresses(turn: Turn, event: c.Receive) -> None:
    """Gives the case the addresses that come with an event."""
    details = turn.case.details
    requester, repliers = details.requester or event.requester, [event.replier] if event.replier else []
    cc = in_copy(requester, [*details.cc, *repliers, *event.cc])
    known = {*details.repliers, *map(str.lower, repliers)}
    repliers = [address.lower() for address in cc if address.lower() in known]
    addressed = replace(details, requester=requester, cc=cc, repliers=tuple(repliers))
    if event.forbids_automatic_replies is not None:
        addressed = replace(addressed, forbids_automatic_replies=event.forbids_automatic_replies)
    if addressed != details:
        turn.emit(e.DetailsChanged("requester", addressed))


def automatic_cc(details: Details) -> tuple[str, ...]:
    """Lists who gets an automatic reply beside the requester. Anyone can forge a sender and put themselves in copy."""
    return tuple(address for address in details.cc if address.lower() in details.repliers)


def send_automatic(turn: Turn, text: str, *, interim: bool, ask_rating: bool) -> bool:
    """Sends a step's reply, and says whether it went out. It answers the batch that led to its run, and no other."""
    case = turn.case
    batch = case.batch if case.batch and case.batch.is_live and not interim else None
    if case.details.taken_over or case.details.forbids_automatic_replies or (batch and batch.answered_by_person):
        return False
    seq, by_mail = turn.last_seq + 1, case.details.requester is not None
    cc = automatic_cc(case.details) if by_mail else ()
    payload = reply_payload(ask_rating=ask_rating)
    turn.ledger.messages.append(Message(seq, REPLY, turn.now_ms, text=text, payload=payload, automatic=True))
    if batch is None or batch.answered:
        turn.emit(e.Replied(seq, "nothing", by_mail=by_mail, cc=cc))
    else:
        turn.ledger.settlements.append(Settlement(batch.seqs[0], batch.seqs[-1], answered_by=seq))
        turn.emit(e.Replied(seq, "batch", len(batch.seqs), _oldest_left(turn, batch), by_mail, cc))
    return True


def _oldest_left(turn: Turn, batch: Batch) -> Envelope | None:
    tally = turn.case.tally
    if tally.oldest_unanswered and tally.oldest_unanswered.seq < batch.seqs[0]:
        return tally.oldest_unanswered
    if tally.unanswered == len(batch.seqs):
        return None
    return envelope_of_first(unanswered(turn, batch.seqs[-1] + 1))
