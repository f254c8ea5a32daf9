"""Cases from another system. Each event has its own time and author, and the goal never enters its graph."""

from msgspec.structs import replace

from goals.kernel import commands as c
from goals.kernel import customers, replies, updates
from goals.kernel import events as e
from goals.kernel.case_state import Imported, Message
from goals.kernel.commands import Outcome
from goals.kernel.commands.history import OPEN_ELSEWHERE, UNANSWERED
from goals.kernel.ledger import Settlement, Who
from goals.kernel.refusals import InvalidRequest
from goals.kernel.rules import lifecycle
from goals.kernel.turn import Turn
from orchestrations import limits
from orchestrations.spec import updates as u
from orchestrations.spec.case_policy import MESSAGE, NOTE, REPLY
from orchestrations.spec.documents import Json, oversize
from orchestrations.tenancy.actor import CUSTOMER, Actor, Role

AS_NOTES = "noted"


def open_closed(turn: Turn, command: c.Import) -> Outcome:
    given, now_ms = command.details, turn.now_ms
    details = replace(
        given,
        cc=replies.in_copy(given.requester, given.cc),
        rating=None,
        imported=Imported(now_ms, command.as_of_ms),
    )
    turn.now_ms = min(given.created_at_ms, now_ms)
    lifecycle.start_case(turn, c.OpenCase(details, fields=_checked(command.fields) or None))
    _converse(turn, command, now_ms, waits=command.is_waiting)
    _advance(turn, command.closed_at_ms, now_ms)
    turn.emit(e.Ended("completed", "imported", f"Imported from {command.source}, with its own dates"))
    _rate(turn, command)
    if command.customer_name:
        turn.ledger.introduction = Who(given.requester or "", customers.one_line(command.customer_name))
    turn.ledger.history = range(1, turn.state.cursor + 1)
    return Outcome("imported", 1)


def add(turn: Turn, command: c.Import) -> Outcome:
    """Adds what a later export holds.

    Once a case has gone on here, that comes as notes, which answer nothing and which no workflow or clock heeds.
    """
    first_cursor, now_ms, ending = turn.state.cursor + 1, turn.now_ms, turn.state.ending
    imported, first_seq = turn.case.details.imported, turn.last_seq + 1
    if is_as_imported := bool(imported and ending and ending.cause == "imported"):
        assert imported is not None
        is_older = command.as_of_ms < imported.as_of_ms
        turn.now_ms = turn.state.at_ms
        _converse(turn, command, now_ms, waits=bool(turn.case.tally.unanswered) if is_older else command.is_waiting)
        if command.as_of_ms > imported.as_of_ms:
            _advance(turn, command.as_of_ms, now_ms)
            _update(turn, command, replace(imported, as_of_ms=command.as_of_ms))
    else:
        for message in command.messages:
            kind = {REPLY: "A reply", NOTE: "A note"}.get(message.type, "A message")
            text = f"[{kind} imported from {command.source}]\n\n{message.text}"
            _say(turn, replace(message, type=NOTE, text=text, payload=None, automatic=False), now_ms)
    turn.now_ms, turn.ledger.history = now_ms, range(first_cursor, turn.state.cursor + 1)
    return Outcome("imported" if is_as_imported else AS_NOTES, first_seq)


def _advance(turn: Turn, to_ms: int, now_ms: int) -> None:
    """Moves the turn on. A goal's time never runs backwards, so a date in the future would hold up all later ones."""
    turn.now_ms = max(turn.now_ms, min(to_ms, now_ms))


def _converse(turn: Turn, command: c.Import, now_ms: int, *, waits: bool) -> None:
    for message in command.messages:
        _advance(turn, message.created_at_ms, now_ms)
        _say(turn, message, now_ms)
    if not waits:
        updates.dismiss_unanswered(turn, turn.last_seq)


def _say(turn: Turn, message: Message, now_ms: int) -> None:
    seq, importer, tally = turn.last_seq + 1, turn.actor, turn.case.tally
    message = replace(message, seq=seq, created_at_ms=min(message.created_at_ms, now_ms))
    requester = turn.case.details.requester
    is_anothers = requester is not None and requester.lower() != (message.author or "").lower()
    turn.ledger.messages.append(replace(message, for_person=message.type == MESSAGE and is_anothers))
    if message.type not in (REPLY, NOTE):
        turn.emit(e.MessageReceived(seq, message.type, message.author))
        return
    turn.actor = Actor("" if message.automatic else message.author or importer.name, Role.OPERATOR)
    if message.type == NOTE:
        turn.emit(e.Noted(seq))
    elif message.automatic:
        turn.emit(e.Replied(seq, "nothing"))
    else:
        if tally.oldest_unanswered:
            turn.ledger.settlements.append(Settlement(tally.oldest_unanswered.seq, seq, answered_by=seq))
        turn.emit(e.Replied(seq, "all", tally.unanswered))
    turn.actor = importer


def _update(turn: Turn, command: c.Import, imported: Imported) -> None:
    """Takes the details of a newer export. Tags are only added, since people can tag a closed case here too."""
    old, given = turn.case.details, command.details
    requester = old.requester or given.requester
    new = replace(
        old,
        subject=given.subject or old.subject,
        priority=given.priority,
        assignee=given.assignee,
        team=given.team,
        tags=tuple(sorted({*old.tags} - {OPEN_ELSEWHERE, UNANSWERED} | {*given.tags})),
        fields=turn.keep(_checked({**(turn.read(old.fields) or {}), **command.fields}) or None),
        requester=requester,
        cc=replies.in_copy(requester, given.cc),
        imported=imported,
    )
    named = ("subject", "priority", "assignee", "team", "tags", "fields", "requester", "cc")
    turn.emit(e.DetailsChanged("set", new, tuple(part for part in named if getattr(new, part) != getattr(old, part))))
    _rate(turn, command)


def _rate(turn: Turn, command: c.Import) -> None:
    if rating := command.details.rating:
        importer, turn.actor = turn.actor, CUSTOMER
        updates.rate(turn, u.Rate(score=rating.score, comment=rating.comment[: limits.LINE_CHARS]))
        turn.actor = importer


def _checked(fields: dict[str, Json]) -> dict[str, Json]:
    if too_large := oversize("`fields`", fields, limits.FIELDS_BYTES):
        raise InvalidRequest(too_large)
    return fields
