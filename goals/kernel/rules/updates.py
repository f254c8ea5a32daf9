"""What a person does to a case. Nothing that answers or ends it is done over a message that they have not seen."""

from msgspec.structs import replace

from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel import moves
from goals.kernel.case_state import Message
from goals.kernel.commands import APPLIED, Outcome
from goals.kernel.ledger import Settlement
from goals.kernel.refusals import InvalidRequest, UnseenMessages
from goals.kernel.turn import Turn
from orchestrations import limits
from orchestrations.spec.case_policy import NOTE, REPLY
from orchestrations.spec.documents import oversize


def _require_seen(turn: Turn, seen_seq: int) -> None:
    tally = turn.case.tally
    if tally.last_message_seq > seen_seq:
        raise UnseenMessages(f"The customer wrote message {tally.last_message_seq}, and `seen_seq` is {seen_seq}.")
    if tally.last_reply_seq > seen_seq:
        raise UnseenMessages(f"Reply {tally.last_reply_seq} has been sent, and `seen_seq` is {seen_seq}.")


def _write(turn: Turn, kind: str, command: c.Reply | c.Note) -> int:
    if not command.text.strip():
        raise InvalidRequest(f"A {kind} needs some `text`.")
    seq = turn.last_seq + 1
    turn.ledger.messages.append(
        Message(seq, kind, turn.now_ms, turn.actor.name, command.text, None, command.attachments)
    )
    return seq


def reply(turn: Turn, command: c.Reply) -> Outcome:
    turn.require_open()
    _require_seen(turn, command.seen_seq)
    tally, seq = turn.case.tally, _write(turn, REPLY, command)
    if tally.oldest_unanswered:
        turn.ledger.settlements.append(Settlement(tally.oldest_unanswered.seq, seq, answered_by=seq))
    turn.emit(e.Replied(seq, "all", tally.unanswered, by_mail=turn.case.details.requester is not None))
    return Outcome("replied", seq)


def note(turn: Turn, command: c.Note) -> Outcome:
    turn.require_open()
    seq = _write(turn, NOTE, command)
    turn.emit(e.Noted(seq))
    return Outcome("noted", seq)


def dismiss(turn: Turn, command: c.Dismiss | c.Close) -> Outcome:
    _require_seen(turn, command.seen_seq)
    tally = turn.case.tally
    if tally.oldest_unanswered:
        settlement = Settlement(tally.oldest_unanswered.seq, tally.last_seq, dismissed_at_ms=turn.now_ms)
        turn.ledger.settlements.append(settlement)
        turn.emit(e.Dismissed(tally.unanswered))
    return APPLIED


def close(turn: Turn, command: c.Close) -> Outcome:
    turn.require_open()
    dismiss(turn, command)
    moves.end_goal(turn, "completed", "closed", command.reason)
    return APPLIED


def assign(turn: Turn, command: c.Assign) -> Outcome:
    turn.require_open()
    turn.emit(e.DetailsChanged("assign", replace(turn.case.details, assignee=command.assignee or None)))
    return APPLIED


def escalate(turn: Turn, command: c.Escalate) -> Outcome:
    turn.require_open()
    moves.escalate_case(turn, command.to, f"Escalated by {turn.actor.name}")
    return APPLIED


def set_details(turn: Turn, command: c.SetDetails) -> Outcome:
    turn.require_open()
    details = turn.case.details
    details = replace(details, priority=command.priority or details.priority)
    if command.subject is not None:
        details = replace(details, subject=command.subject)
    if command.summary is not None:
        if too_large := oversize("`summary`", command.summary, limits.SUMMARY_BYTES):
            raise InvalidRequest(too_large)
        details = replace(details, summary=turn.keep(command.summary))
    if command.fields is not None:
        merged = {**(turn.read(details.fields) or {}), **command.fields}
        fields = {name: value for name, value in merged.items() if value is not None}
        if too_large := oversize("`fields`", fields, limits.FIELDS_BYTES):
            raise InvalidRequest(too_large)
        details = replace(details, fields=turn.keep(fields))
    settable = ("priority", "subject", "fields", "summary")
    parts = tuple(part for part in settable if getattr(details, part) != getattr(turn.case.details, part))
    turn.emit(e.DetailsChanged("set", details, parts))
    return APPLIED


def take_over(turn: Turn, _: c.TakeOver) -> Outcome:
    turn.require_open()
    turn.emit(e.DetailsChanged("take_over", replace(turn.case.details, taken_over=True)))
    return APPLIED


def hand_back(turn: Turn, _: c.HandBack) -> Outcome:
    turn.require_open()
    turn.emit(e.DetailsChanged("hand_back", replace(turn.case.details, taken_over=False)))
    return APPLIED
