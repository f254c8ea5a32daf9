"""Mailing a case's replies: one at a time and in order, under a lease, whether or not the case is still open."""

from msgspec.structs import replace

from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel import moves, replies
from goals.kernel.backoff import backoff_ms
from goals.kernel.case_state import Envelope, Outbox
from goals.kernel.commands import APPLIED, Outcome
from goals.kernel.ledger import Settlement
from goals.kernel.refusals import StateConflict
from goals.kernel.turn import Turn
from orchestrations.spec.case_policy import REPLY

LEASE_MS = 120_000
FIRST_RETRY_MS = 1_000
LONGEST_RETRY_MS = 600_000
GIVE_UP_MS = 86_400_000
MOST_RESENT_AT_ONCE = 20
ERROR_CHARS = 500
MOST_UNCONFIRMED = 2  # so a customer gets one extra copy at most

STALE = Outcome("stale")


def claim(turn: Turn, _: c.ClaimReply) -> Outcome:
    """Leases the next reply to a worker.

    A lease that has run out leaves the reply due again, so a lost worker needs no deadline of its own. An attempt
    counts as unconfirmed from here on, unless its worker reports that nothing left.
    """
    outbox = turn.case.tally.outbox
    if outbox is None or turn.case.superseded or outbox.due_at_ms > turn.now_ms:
        return STALE
    if outbox.unconfirmed >= MOST_UNCONFIRMED:
        return _fail(turn, outbox.seq, "The worker that was sending it stopped.", may_have_left=True)
    leased = replace(
        outbox, attempt=outbox.attempt + 1, due_at_ms=turn.now_ms + LEASE_MS, unconfirmed=outbox.unconfirmed + 1
    )
    turn.emit(e.ReplyAttempted(outbox.seq, leased))
    return Outcome("claimed", outbox.seq)


def confirm(turn: Turn, command: c.ConfirmReply) -> Outcome:
    """Records that a reply has left, whichever attempt got it through.

    To disbelieve a late worker would only mail the customer once more.
    """
    outbox = turn.case.tally.outbox
    if outbox is None or outbox.seq != command.seq:
        return STALE
    turn.emit(e.ReplySent(command.seq, _without(turn, command.seq)))
    return APPLIED


def defer(turn: Turn, command: c.DeferReply) -> Outcome:
    if (outbox := _held(turn, command.seq, command.attempt)) is None:
        return STALE
    if not command.may_have_left:
        outbox = replace(outbox, unconfirmed=max(0, outbox.unconfirmed - 1))
    if outbox.unconfirmed >= MOST_UNCONFIRMED:
        return _fail(turn, command.seq, command.error, may_have_left=True)
    if turn.now_ms >= outbox.since_ms + GIVE_UP_MS:
        return _fail(turn, command.seq, f"It was tried for a day. {command.error}", outbox.unconfirmed > 0)
    retry_at_ms = turn.now_ms + backoff_ms(FIRST_RETRY_MS, outbox.attempt, LONGEST_RETRY_MS)
    turn.emit(e.ReplyDeferred(command.seq, replace(outbox, due_at_ms=retry_at_ms), command.error[:ERROR_CHARS]))
    return APPLIED


def fail(turn: Turn, command: c.FailReply) -> Outcome:
    if command.attempt is None:
        return _fail(turn, command.seq, command.error, may_have_left=False)
    if (outbox := _held(turn, command.seq, command.attempt)) is None:
        return STALE
    return _fail(turn, command.seq, command.error, may_have_left=outbox.unconfirmed > 1)


def _fail(turn: Turn, seq: int, error: str, may_have_left: bool) -> Outcome:
    """Fails a reply for good.

    What it answered is unanswered again. Those messages stay taken, so it is for a person to answer them.
    """
    again, oldest = turn.lookup.answered_by(seq), turn.case.tally.oldest_unanswered
    if again and (oldest is None or again[0].seq < oldest.seq):
        oldest = Envelope(again[0].seq, again[0].at_ms)
    span = (again[0].seq, again[-1].seq) if again else None
    turn.ledger.failed_replies.append(seq)
    error = f"It may have arrived, but that was never confirmed. {error}" if may_have_left else error
    turn.emit(e.ReplyFailed(seq, _without(turn, seq), error[:ERROR_CHARS], len(again), oldest, span, may_have_left))
    return APPLIED


def resend(turn: Turn, command: c.ResendReply) -> Outcome:
    """Queues a failed reply again.

    It answers again what it had answered, unless that has been settled since, and nothing that came later.
    """
    outbox, seq = turn.case.tally.outbox, command.seq
    if outbox is None:
        outbox = Outbox(seq, turn.now_ms, turn.now_ms)
    elif seq in (outbox.seq, *outbox.again):
        raise StateConflict("This reply is already on its way.")
    elif len(outbox.again) >= MOST_RESENT_AT_ONCE:
        raise StateConflict("Many replies of this case are waiting to be sent again. Let those go first.")
    else:
        outbox = replace(outbox, again=tuple(sorted((*outbox.again, seq))))
    answered, oldest = 0, turn.case.tally.oldest_unanswered
    if command.span and oldest and not turn.case.merge:  # a duplicate's messages are the survivor's to answer
        first, last = command.span
        waiting = turn.lookup.unanswered(first, last - first + 2)
        withheld = {message.seq for message in replies.withheld(turn)}
        left = [message for message in waiting if message.seq > last or message.seq in withheld]
        answered = len(waiting) - len(left)
        if oldest.seq >= first:
            oldest = next(iter(left), None)
        turn.ledger.settlements.append(Settlement(first, last, answered_by=seq))
    turn.emit(e.ReplyResent(seq, outbox, answered, oldest and Envelope(oldest.seq, oldest.at_ms)))
    moves.restart_silence(turn)
    return APPLIED


def _held(turn: Turn, seq: int, attempt: int) -> Outbox | None:
    """Finds the outbox if this attempt is the one under way, since no other can report a failure."""
    outbox = turn.case.tally.outbox
    return outbox if outbox and (outbox.seq, outbox.attempt) == (seq, attempt) else None


def _without(turn: Turn, seq: int) -> Outbox | None:
    outbox, now_ms = turn.case.tally.outbox, turn.now_ms
    if outbox is None or outbox.seq != seq:
        return outbox and replace(outbox, again=tuple(other for other in outbox.again if other != seq))
    if outbox.again:
        return Outbox(outbox.again[0], now_ms, now_ms, next_seq=outbox.next_seq, again=outbox.again[1:])
    if not outbox.next_seq:
        return None
    following, *later = turn.envelopes(REPLY, outbox.next_seq, 2)
    return Outbox(following.seq, following.at_ms, now_ms, next_seq=later[0].seq if later else 0)
