"""Stores a conversation from another system as a closed case, or adds to its case what that lacks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db import transaction
from msgspec import structs

from goals import engine
from goals.kernel import commands as c
from goals.kernel.case_state import Message
from goals.kernel.commands import IdempotencyKey, Outcome, Receipt
from goals.kernel.decide import begin
from goals.kernel.history import AS_NOTES
from goals.kernel.refusals import StateConflict
from goals.mail import erased, receiving, threads
from goals.mail.models import Mail
from goals.mail.reading.parse import ReadMail
from goals.models import Receipt as StoredReceipt
from goals.store import reading, sql, writing
from goals.store.reading import StoredGoal, StoredLookup
from goals.store.rows import GoalKeys
from goals.store.writing import Upload
from orchestrations import limits
from orchestrations.clock import now_ms
from orchestrations.models import Orchestration
from orchestrations.tenancy import audit
from orchestrations.tenancy.actor import Actor, Role

IMPORTER = Actor(audit.COMMAND_LINE, Role.ADMIN)

_ROUTE = "imports"


@dataclass(frozen=True)
class Original:
    mail: ReadMail
    content: bytes
    history: str  # what it quotes


@dataclass(frozen=True)
class Said:
    ids: tuple[str, ...]  # under any of which its case may have it already
    message: Message
    uploads: Sequence[Upload] = ()
    message_id: str = ""  # of the mail that it was, so that a later mail finds this case
    original: Original | None = None


@dataclass(frozen=True)
class Stored:
    added: Sequence[Said] = ()
    is_new: bool = False
    is_changed: bool = False
    as_notes: bool = False
    was_erased: bool = False
    unanswered: int = 0


@transaction.atomic
def store(door: Orchestration, command: c.Import, said: Sequence[Said], *, joins: bool = False) -> Stored:
    """Stores one conversation, whole or not at all.

    A case under its key must be an earlier import of it, unless the caller knows that it `joins` that case.
    """
    details = command.details
    goal = reading.lock_case(door.workspace_id, door.slug, details.key)
    if goal is None:
        if erased.holds_import(door, details.key):
            return Stored(was_erased=True)
        return _open(door, command, _unknown(said, set()))
    assert goal.state.case is not None
    here = goal.state.case.details
    if not joins and (here.imported is None or here.created_at_ms != details.created_at_ms):
        raise StateConflict(f"Another case has the key `{details.key}`. Import this into another orchestration.")
    known = set(StoredReceipt.objects.filter(owner=here.case_id, route=_ROUTE).values_list("key", flat=True))
    return _add(door, goal, command, _unknown(said, known))


def _unknown(said: Sequence[Said], known: set[str]) -> list[Said]:
    found = []
    for one in said:
        if known.isdisjoint(one.ids):
            known.update(one.ids)
            found.append(one)
    return found


def _open(door: Orchestration, command: c.Import, said: list[Said]) -> Stored:
    details = structs.replace(command.details, case_id=engine.new_case_id())
    keys = writing.add_case(GoalKeys(door.workspace_id, door.pk), details.case_id, details.key)
    if keys is None:
        raise StateConflict(f"A case with the key `{details.key}` was made meanwhile. Import it again.")
    command = replace(command, details=details, messages=tuple(one.message for one in said))
    decision = begin(command, IMPORTER, now_ms(), StoredLookup(keys))
    keys = writing.add_goal(keys, decision)
    assert keys is not None
    (done,) = engine.write([engine.Decided(keys, None, decision, command, IMPORTER)])
    _attach(door, keys, details.case_id, said, first_seq=1)
    return Stored(said, is_new=True, is_changed=True, unanswered=done.view.case.tally.unanswered)


def _add(door: Orchestration, goal: StoredGoal, command: c.Import, said: list[Said]) -> Stored:
    done = engine.apply(goal, replace(command, messages=tuple(one.message for one in said)), IMPORTER).or_raise()
    case = done.view.case
    _attach(door, done.keys, case.details.case_id, said, first_seq=done.outcome.number)
    as_notes = done.outcome.word == AS_NOTES
    is_changed = bool(said) if as_notes else bool(done.entries)
    return Stored(said, is_changed=is_changed, as_notes=as_notes, unanswered=0 if as_notes else case.tally.unanswered)


def _attach(door: Orchestration, keys: GoalKeys, case_id: str, said: list[Said], first_seq: int) -> None:
    """Stores each message's receipt, files and original, and its place in a thread of mail."""
    writes = sql.Writes()
    for seq, one in enumerate(said, first_seq):
        for key in one.ids:
            writing.add_receipt(writes, case_id, IdempotencyKey(_ROUTE, key, ""), Receipt("", Outcome("imported", seq)))
        writes.send()
        writing.add_uploads(keys, one.uploads)
        mail = one.original.mail if one.original else None
        if one.message_id:
            threads.record_received(
                keys,
                seq,
                sender=one.message.author or "",
                wrote_to=[person.address for person in (*mail.to, *mail.cc)] if mail else [],
                message_id=one.message_id,
                references=reversed(mail.thread) if mail else [],
            )
        if mail and one.original:
            Mail.objects.create(
                case_id=keys.case_pk or 0,
                seq=seq,
                orchestration=door,
                fingerprint=one.ids[0],
                sender=mail.sender.address.lower(),
                event_id=mail.message_id if 0 < len(mail.message_id) <= limits.KEY_CHARS else one.ids[0],
                has_html=bool(mail.pages),
                has_history=bool(one.original.history),
                history=one.original.history[: receiving.HISTORY_CHARS],
                original=one.original.content,
            )
