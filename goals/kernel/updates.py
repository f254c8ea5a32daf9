"""What a person does to a case. Nothing that answers or ends it is done over a message that they have not seen."""

from collections.abc import Callable
from dataclasses import replace as replace_field
from typing import Any, TypeAlias

from msgspec.structs import asdict, replace

from goals.kernel import commands as c
from goals.kernel import drafts, interruptions, merging, moves, replies
from goals.kernel import events as e
from goals.kernel.case_state import Attachment, Details, Message, Rating, reply_payload
from goals.kernel.commands import APPLIED, REOPENS, Outcome
from goals.kernel.ledger import Settlement
from goals.kernel.refusals import InvalidRequest, StateConflict, UnseenMessages
from goals.kernel.state import State
from goals.kernel.turn import Turn
from orchestrations import limits
from orchestrations.spec import updates as u
from orchestrations.spec.case_policy import AUTOMATIC, CLOSE, MESSAGE, NOTE, REPLY
from orchestrations.spec.documents import oversize

Files: TypeAlias = tuple[Attachment, ...]

# As a `draft_id` in a rehearsal or a backtest, it stands for whichever draft the case has then.
CURRENT_DRAFT = "current"


def apply(turn: Turn, command: c.Update) -> Outcome:
    merging.guard(turn, command)
    if any(isinstance(one, u.Close) for one in command.then):
        _guard_closing(turn)
    match update := command.change:
        case u.Reply():
            return reply(turn, update, command.attachments)
        case u.Note():
            return note(turn, update, command.attachments)
    return _RULES[type(update)](turn, update)


def _guard_closing(turn: Turn) -> None:
    """Refuses a close that goes with another update if it would drop something, since nobody was asked about that."""
    if turn.case.tally.withheld:
        raise StateConflict("Another customer is still unanswered here, and closing would drop their message.")
    if step := interruptions.lost_by_closing(turn):
        raise StateConflict(f"“{step.title}” has not finished, and closing would call it off.")


def having_seen_all(command: c.Update, state: State) -> c.Update:
    """Makes an update as a person would who has the case before them, for rehearsals and backtests."""
    change = command.change.having_seen(state.case.tally.last_seq if state.case else 0)
    if getattr(change, "draft_id", None) == CURRENT_DRAFT:
        draft = drafts.current(state)
        change = change.model_copy(update={"draft_id": draft and draft.draft_id})
    return replace_field(command, change=change)


def behind(event: e.Event, before: Turn, message: Callable[[int], Message], key: str) -> c.Update | None:
    """Gives back the update that made a person's event, so that a backtest can make it again."""
    update: u.Update
    match event:
        case e.Replied(seq, "all"):
            said, draft_id = message(seq), CURRENT_DRAFT if event.from_draft else None
            update = u.Reply(text=said.text, draft_id=draft_id, ask_rating=said.asks_rating, markdown=said.is_markdown)
            return c.Update(key, update, said.attachments)
        case e.Noted(seq):
            return c.Update(key, u.Note(text=message(seq).text), message(seq).attachments)
        case e.Dismissed():
            update = u.Dismiss()
        case e.Ended(cause="closed", reason=reason) | e.Closing(reason):
            update = u.Close(reason=reason)
        case e.Merged(merge):
            update = u.Merge(into=merge.into, different_customers=merge.is_apart)
        case e.DraftDiscarded():
            update = u.DiscardDraft()
        case e.Superseded():
            update = u.Reopen()
        case e.DetailsChanged("snooze", details):
            update = u.Snooze(until_ms=details.snoozed_until_ms)
        case e.DetailsChanged("assign", details):
            update = u.Assign(assignee=details.assignee)
        case e.DetailsChanged("assign_team", details):
            update = u.AssignTeam(team=details.team)
        case e.DetailsChanged("tag", details, changed):
            added = [tag for tag in changed if tag in details.tags]
            update = u.Tag(add=added, remove=[tag for tag in changed if tag not in added])
        case e.DetailsChanged("rate", Details(rating=Rating(score, _, comment))):
            update = u.Rate(score=score, comment=comment)
        case e.DetailsChanged("escalate", details):
            update = u.Escalate(to=details.escalated_to or "")
        case e.DetailsChanged("set", details):
            update = _details_set(before, details)
        case e.DetailsChanged(change) if change in u.UPDATES:
            update = u.UPDATES[change]()
        case _:
            return None
    return c.Update(key, update)


def _details_set(before: Turn, new: Details) -> u.SetDetails:
    old = before.case.details
    fields = dict.fromkeys(before.read(old.fields) or {}) | (before.read(new.fields) or {})
    return u.SetDetails.model_construct(
        priority=None if new.priority == old.priority else new.priority,
        subject=None if new.subject == old.subject else new.subject,
        fields=None if new.fields == old.fields else fields,
        summary=None if new.summary == old.summary else before.read(new.summary),
        requester=None if new.requester == old.requester else new.requester or "",
        cc=None if new.cc == old.cc else list(new.cc),
    )


def _require_seen(turn: Turn, seen_seq: int) -> None:
    tally = turn.case.tally
    if tally.last_message_seq > seen_seq:
        raise UnseenMessages(f"The customer wrote message {tally.last_message_seq}, and `seen_seq` is {seen_seq}.")
    if tally.last_reply_seq > seen_seq:
        raise UnseenMessages(f"Reply {tally.last_reply_seq} has been sent, and `seen_seq` is {seen_seq}.")


def _require_text(kind: str, text: str) -> None:
    if not text.strip():
        raise InvalidRequest(f"A {kind} needs some `text`.")


def _write(turn: Turn, kind: str, text: str, files: Files, payload: Any = None) -> int:
    seq, workflow = turn.last_seq + 1, turn.workflow_at_work
    author = workflow or turn.actor.name
    turn.ledger.messages.append(Message(seq, kind, turn.now_ms, author, text, payload, files, automatic=bool(workflow)))
    return seq


def _change(turn: Turn, update: u.Update, parts: tuple[str, ...] = (), **details: Any) -> Outcome:
    turn.require_open()
    change: Any = update.name
    turn.emit(e.DetailsChanged(change, replace(turn.case.details, **details), parts, turn.workflow_at_work))
    return APPLIED


def reply(turn: Turn, update: u.Reply, files: Files) -> Outcome:
    """Answers every message so far. A closed case takes a reply only for a customer whom it left unanswered.

    Another customer's messages are not answered, since the reply does not go to them. Their duplicate takes replies.
    """
    tally, details = turn.case.tally, turn.case.details
    draft = drafts.require(turn.state, update.draft_id) if update.draft_id else None
    if not (update.reopen or tally.unanswered or turn.case.merge):
        turn.require_open()
    _require_seen(turn, update.seen_seq)
    _require_text(REPLY, update.text)
    if update.markdown and len(update.signed_text) > limits.MARKDOWN_CHARS:
        raise InvalidRequest(f"A reply in Markdown has at most {limits.MARKDOWN_CHARS:,} characters. Attach the rest.")
    if update.cc and details.requester is None:
        raise InvalidRequest("This case has no `requester`, so its replies are not mailed and nobody can be in `cc`.")
    if update.reopen and turn.state.ending and not turn.case.merge:
        return REOPENS
    asks_rating = draft and draft.draft.ask_rating if update.ask_rating is None else update.ask_rating
    payload = reply_payload(ask_rating=bool(asks_rating), markdown=bool(update.markdown))
    seq = _write(turn, REPLY, update.signed_text, files, payload)
    usual_cc = replies.automatic_cc(details) if draft else details.cc
    edited = draft is not None and _words(update.text) != _words(turn.read(draft.draft.text))
    if tally.oldest_unanswered:
        turn.ledger.settlements.append(Settlement(tally.oldest_unanswered.seq, seq, answered_by=seq))
    cc = replies.in_copy(details.requester, usual_cc if update.cc is None else update.cc)
    turn.emit(
        e.Replied(
            seq,
            "all",
            tally.unanswered - tally.withheld,
            replies.envelope_of_first(replies.withheld(turn)),
            by_mail=details.requester is not None,
            cc=cc if details.requester else (),
            from_draft=None if draft is None else "edited" if edited else "unedited",
            for_inbox=REPLY in turn.plan.inbox_types and turn.state.ending is None,
        )
    )
    if draft:  # the run's own reply is no news to it
        interruptions.cover(turn, "draft")
        drafts.end_sent(turn, draft, edited=edited)
    _after_answering(turn)
    return Outcome("replied", seq)


def _words(text: str) -> list[str]:
    """Gives what a text says. The backslashes that keep a draft's signs from being Markdown are no edit."""
    return text.replace("\\", "").split()


def _after_answering(turn: Turn) -> None:
    drafts.end_unsent(turn, drafts.open_drafts(turn.state))
    moves.restart_silence(turn)


def note(turn: Turn, update: u.Note, files: Files) -> Outcome:
    _require_text(NOTE, update.text)
    seq = _write(turn, NOTE, update.text, files)
    turn.emit(e.Noted(seq, turn.workflow_at_work))
    return Outcome("noted", seq)


def discard_draft(turn: Turn, update: u.DiscardDraft) -> Outcome:
    draft = drafts.require(turn.state, update.draft_id)
    turn.emit(e.DraftDiscarded())
    drafts.end_unsent(turn, [draft])
    return APPLIED


def dismiss_unanswered(turn: Turn, seen_seq: int) -> bool:
    _require_seen(turn, seen_seq)
    tally = turn.case.tally
    if tally.oldest_unanswered:
        settlement = Settlement(tally.oldest_unanswered.seq, tally.last_seq, dismissed_at_ms=turn.now_ms)
        turn.ledger.settlements.append(settlement)
        turn.emit(e.Dismissed(tally.unanswered))
    return tally.oldest_unanswered is not None


def dismiss(turn: Turn, update: u.Dismiss) -> Outcome:
    if dismiss_unanswered(turn, update.seen_seq):
        _after_answering(turn)
    return APPLIED


def close(turn: Turn, update: u.Close) -> Outcome:
    """Ends the goal, or takes the `close` edge of the inbox at which the case is at rest."""
    turn.require_open()
    dismiss_unanswered(turn, update.seen_seq)
    state = turn.state
    wait, edge = state.waits.get(state.visit.wait), turn.plan.edge_named(state.visit.node_id, CLOSE)
    if wait and wait.kind == "inbox" and state.is_moving and edge and not turn.plan.graph.returns_to_an_inbox(edge):
        turn.emit(e.Closing(update.reason))
        moves.leave_inbox(turn, wait, CLOSE)
        turn.emit(e.WaitWoken(wait.number, "inbox", CLOSE, turn.keep({"type": CLOSE, "seqs": []})))
    else:
        moves.end_goal(turn, "completed", "closed", update.reason)
    return APPLIED


def reopen(turn: Turn, _: u.Reopen) -> Outcome:
    if turn.state.ending is None:
        raise StateConflict("This case is open.")
    if turn.case.merge:
        turn.emit(e.Unmerged(turn.case.tally))
    return REOPENS


def from_person(turn: Turn, update: u.FromPerson) -> Outcome:
    """Adds what was taken for machine mail again, as a customer's message. A backtest replays it as that message.

    Only a person answers it, since whatever marked it as a machine's also forbids an automatic reply.
    """
    tally = turn.case.tally
    from_seq = max(update.seq or 0, tally.last_message_seq + 1)
    found = turn.envelopes(AUTOMATIC, from_seq, 1) if tally.automatic_mails else []
    if not found or update.seq not in (None, found[0].seq):
        raise StateConflict("This is not machine mail, or the case has had a customer's message since.")
    if turn.state.ending and not turn.case.merge:
        return REOPENS
    (mail,) = turn.messages([found[0].seq])
    message = replace(mail, seq=turn.last_seq + 1, type=MESSAGE, created_at_ms=turn.now_ms, for_person=True)
    replies.record_event(turn, message, mistaken_seq=mail.seq)
    if author := mail.author:
        forbids = (turn.case.details.requester or author).lower() == author.lower() or None
        replies.take_addresses(turn, c.Receive("", requester=author, cc=(author,), forbids_automatic_replies=forbids))
    return Outcome("received", message.seq)


def assign(turn: Turn, update: u.Assign) -> Outcome:
    return _change(turn, update, assignee=update.assignee or None)


def assign_team(turn: Turn, update: u.AssignTeam) -> Outcome:
    return _change(turn, update, team=(update.team or "").strip() or None)


def tag(turn: Turn, update: u.Tag) -> Outcome:
    """Adds and removes tags, also on a closed case."""
    details, added, removed = turn.case.details, set(update.add or ()), set(update.remove or ())
    if both := added & removed:
        raise InvalidRequest(f"The tag `{min(both)}` is in both `add` and `remove`.")
    tags = {*details.tags, *added} - removed
    if len(tags) > max(limits.TAGS, len(details.tags)):
        raise InvalidRequest(f"A case has at most {limits.TAGS} tags.")
    if changed := tuple(sorted(tags.symmetric_difference(details.tags))):
        turn.emit(e.DetailsChanged("tag", replace(details, tags=tuple(sorted(tags))), changed, turn.workflow_at_work))
    return APPLIED


def rate(turn: Turn, update: u.Rate) -> Outcome:
    """Gives the case its one rating, open or closed. It is no message, so it wakes nothing and waits for no answer."""
    details, rating = turn.case.details, Rating(update.score, turn.now_ms, (update.comment or "").strip())
    if details.rating is None or replace(details.rating, at_ms=turn.now_ms) != rating:
        turn.emit(e.DetailsChanged("rate", replace(details, rating=rating), (), turn.workflow_at_work))
    return APPLIED


def escalate(turn: Turn, update: u.Escalate) -> Outcome:
    turn.require_open()
    moves.escalate_case(turn, update.to, f"Escalated by {turn.workflow_at_work or turn.actor.name}")
    return APPLIED


def set_details(turn: Turn, update: u.SetDetails) -> Outcome:
    turn.require_open()
    details = turn.case.details
    details = replace(details, priority=update.priority or details.priority)
    if update.subject is not None:
        details = replace(details, subject=update.subject)
    if update.summary is not None:
        if too_large := oversize("`summary`", update.summary, limits.SUMMARY_BYTES):
            raise InvalidRequest(too_large)
        details = replace(details, summary=turn.keep(update.summary))
    if update.fields is not None:
        merged = {**(turn.read(details.fields) or {}), **update.fields}
        fields = {name: value for name, value in merged.items() if value is not None}
        if too_large := oversize("`fields`", fields, limits.FIELDS_BYTES):
            raise InvalidRequest(too_large)
        details = replace(details, fields=turn.keep(fields))
    if update.requester is not None:
        if not update.requester and turn.case.tally.outbox:
            raise StateConflict("A reply is still on its way to the requester.")
        if (update.requester or None) != details.requester:
            details = replace(details, requester=update.requester or None, forbids_automatic_replies=False)
    cc = replies.in_copy(details.requester, details.cc if update.cc is None else update.cc)
    repliers = tuple(address.lower() for address in cc if address.lower() in details.repliers)
    details = replace(details, cc=cc, repliers=repliers)
    parts = tuple(
        part for part in u.SetDetails.model_fields if getattr(details, part) != getattr(turn.case.details, part)
    )
    return _change(turn, update, parts, **asdict(details))


def take_over(turn: Turn, update: u.TakeOver) -> Outcome:
    return _change(turn, update, taken_over=True)


def hand_back(turn: Turn, update: u.HandBack) -> Outcome:
    was_held = turn.case.details.taken_over
    _change(turn, update, taken_over=False)
    if was_held:
        moves.restart_silence(turn)
    return APPLIED


def snooze(turn: Turn, update: u.Snooze) -> Outcome:
    turn.require_open()
    if update.seen_seq is not None:
        _require_seen(turn, update.seen_seq)
    if update.until_ms is not None and update.until_ms <= turn.now_ms:
        raise InvalidRequest("`until_ms` has already passed. It is a time in milliseconds since 1970.")
    is_ending = update.until_ms is None and turn.case.details.snoozed_until_ms is not None
    _change(turn, update, snoozed_until_ms=update.until_ms)
    if is_ending:
        moves.restart_silence(turn)
    return APPLIED


_RULES: dict[type[u.Update], Callable[[Turn, Any], Outcome]] = {
    u.Assign: assign,
    u.AssignTeam: assign_team,
    u.Tag: tag,
    u.Rate: rate,
    u.Escalate: escalate,
    u.SetDetails: set_details,
    u.TakeOver: take_over,
    u.HandBack: hand_back,
    u.Dismiss: dismiss,
    u.Close: close,
    u.Merge: merging.ask,
    u.DiscardDraft: discard_draft,
    u.Reopen: reopen,
    u.FromPerson: from_person,
    u.Snooze: snooze,
}
