"""Takes one message or file out of a case, with its copies, and leaves the case as it otherwise is."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from django.db import transaction
from django.db.models import Q
from msgspec.structs import replace

from goals import engine, models
from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel.case_state import REDACTED, Attachment, Message
from goals.kernel.permissions import authorize
from goals.kernel.refusals import CaseNotFound, CursorNotRetained, InvalidRequest, StateConflict
from goals.kernel.turn import Turn
from goals.queries import case_queries
from goals.queries.case_queries import AttachmentNotFound
from goals.queries.goal_queries import GoalView
from goals.reports import keeping
from goals.retention import echoes, merged, rewriting, scrubbing, upgrade_copies
from goals.retention.masking import Mask, texts_in
from goals.steps import files
from goals.store import memories, reading, rows
from goals.store.rows import GoalKeys
from orchestrations.errors import NotFound
from orchestrations.models import Version
from orchestrations.spec import documents
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import ENGINE

RECOUNT_S = 2.0  # a worker counts whatever is left


class MessageNotFound(NotFound):
    code = "message_not_found"


@dataclass(frozen=True)
class Redaction:
    also_changed: list[int]  # the case's other messages that quoted it
    is_scrubbed: bool  # or SQLite's files are still to be


def message_in(view: GoalView, seq: int) -> Message:
    if not (found := case_queries.messages_in(case_queries.conversation(view).filter(seq=seq))):
        raise MessageNotFound(f"This case has no message {seq}.")
    if found[0].withheld:
        raise InvalidRequest(f"This is message {found[0].origin_seq} of `{found[0].origin_case}`. Redact it there.")
    return found[0]


def redact(
    caller: Caller, case_id: str, seq: int, attachment_id: str | None = None, also: Sequence[str] = ()
) -> Redaction:
    """Redacts a message, or one of its files. `also` is texts to take out with it, wherever the case holds them."""
    authorize(caller.actor, c.Redact)
    view = case_queries.case(caller, case_id)
    message = message_in(view, seq)
    going = [file for file in message.attachments if attachment_id in (None, file.id)]
    if attachment_id is not None and not going:
        raise AttachmentNotFound(f"Message {seq} has no such attachment.")
    is_whole = attachment_id is None
    if is_whole and message == rewriting.emptied(message) and not also:
        return Redaction([], scrubbing.scrub_if_quick())

    cases = _cases_with_copies(view)
    if not (copies := _copies_of(message, view, cases)):
        raise StateConflict("Someone else has just redacted part of this message. Look at it again.")
    mask = _mask_for(view, cases, next(iter(copies.values())), going, is_whole=is_whole)
    for text in also:
        mask.add(text, least_chars=1)
    with transaction.atomic():
        list(models.Case.objects.filter(pk__in=[case.pk for case in cases]).order_by("pk").select_for_update())
        if any(other not in cases for other in merged.erased_with(cases[0])):
            raise StateConflict("This case has just been merged. Try again.")
        # First, since whatever is overdue may copy the text once more.
        for row in copies.values():
            _log(caller, row, is_file=not is_whole)
        goals = _lock_goals(caller.workspace.pk, cases)
        target = rewriting.Target(set(copies), {file.id for file in going}, is_whole)
        changed = {case.pk: rewriting.rewrite_case(case, target, mask) for case in cases}
        for keys in goals:
            rewriting.rewrite_goal(keys, mask)
        rewriting.derive_again(cases, goals)
        for scenario_id in rewriting.delete_scenarios(cases, mask):
            text = f"Deleted the scenario {scenario_id}, which held what was redacted"
            audit.record(caller.workspace, caller.actor.name, text)
        what = f"message {seq}" if is_whole else f"a file of message {seq}"
        audit.record(caller.workspace, caller.actor.name, f"Redacted {what} in the case {case_id}")
        if upgrade_copies.delete_those_holding([case.case_id for case in cases]):
            text = f"Deleted the copies from before upgrades that held {case_id}"
            audit.record(caller.workspace, caller.actor.name, text)
        scrubbing.call_for()
    for orchestration_pk in {keys.orchestration_pk for keys in goals}:
        keeping.catch_up(orchestration_pk, RECOUNT_S)
    others = [other for other in changed[view.stored.keys.case_pk or 0] if other != seq]
    return Redaction(others, scrubbing.scrub_if_quick())


def _log(caller: Caller, row: models.Message, *, is_file: bool) -> None:
    place = models.Case.objects.filter(pk=row.case_id).values_list("orchestration__slug", "key").first()
    if place is None:
        raise CaseNotFound("This case has been erased.")
    engine.execute_on_case_as(caller.actor, caller.workspace.pk, *place, c.Redact(row.seq, is_file))


def _cases_with_copies(view: GoalView) -> list[models.Case]:
    """Lists the case, those that merges have made one conversation with it, and those that notification mail opened."""
    found = list(models.Case.objects.filter(pk=view.stored.keys.case_pk or 0))
    found += [other for case in found for other in merged.erased_with(case)]
    for each in found:
        found += [other for other in echoes.of(each) if other not in found]
    return found


def _copies_of(message: Message, view: GoalView, cases: list[models.Case]) -> dict[tuple[int, int], models.Message]:
    """Finds the message's row, and any that was copied from it whole: by a merge, or from machine mail."""
    columns, own = rows.message_columns(message), (view.stored.keys.case_pk, message.type)
    same = {name: columns[name] for name in ("author", "text", "payload", "attachments", "sent_at_ms")}
    found = models.Message.objects.filter(case__in=cases, **same).order_by("created_at_ms", "seq")
    return {(row.case_id, row.seq): row for row in found if (row.case_id, row.type) != own or row.seq == message.seq}


def _mask_for(
    view: GoalView, cases: list[models.Case], first: models.Message, going: list[Attachment], *, is_whole: bool
) -> Mask:
    """Makes the mask for a message, from the row in which it first stood."""
    mask, said = Mask(), models.Message.objects.filter(case__in=cases)
    is_earlier = Q(created_at_ms__lt=first.created_at_ms) | Q(case=first.case_id, seq__lt=first.seq)
    before = case_queries.messages_in(said.filter(is_earlier))
    message = rows.message_from(tuple(getattr(first, column) for column in rows.MESSAGE_COLUMNS))
    for file in going:
        mask.add(file.name)
        if (shown := files.in_words(file, partial(memories.file_content, first.case_id))) != files.not_shown(file):
            mask.add(shown.partition("\n")[2])
    if is_whole:
        mask.add(message.text)
        mask.add_data(None if rewriting.headers_of(message) else message.payload)
        for subject in _subjects_given_by(first, message):
            mask.add_odd_words(subject)
    else:
        before.append(replace(message, attachments=tuple(one for one in message.attachments if one not in going)))
    mask.spare([REDACTED, message.author or "", *_known_without(view, first)])
    mask.spare(
        text for one in before for text in (one.text, *texts_in(one.payload), *(f.name for f in one.attachments))
    )
    return mask


def _subjects_given_by(row: models.Message, message: Message) -> Iterator[str]:
    yield str(rewriting.headers_of(message).get("subject") or "")
    for entry in reading.entries(row.goal_pk, row.cursor, row.cursor + 2):
        if isinstance(entry.event, e.DetailsChanged) and entry.event.change == "subject":
            yield entry.event.details.subject or ""
    for entry in reading.entries(row.goal_pk, 0, 1) if row.seq == 1 else ():
        if isinstance(entry.event, e.Started) and entry.event.case:
            yield entry.event.case.details.subject or ""


def _known_without(view: GoalView, row: models.Message) -> Iterator[str]:
    """Lists what is no copy of a message: whom the case is with, its definitions, and its details before it."""
    details, keys = view.case.details, view.stored.keys
    yield from (details.key, details.requester or "", *details.cc)
    versions = models.Goal.objects.filter(case=keys.case_pk).values("version")
    for version in Version.objects.filter(orchestration=keys.orchestration_pk, number__in=versions):
        yield from texts_in([documents.parse(version.document), documents.parse(version.workflows)])
    if row.seq == 1:
        return
    with suppress(CursorNotRetained):
        lookup = reading.StoredLookup(GoalKeys(keys.workspace_pk, keys.orchestration_pk, row.case_id, row.goal_pk))
        then = Turn(reading.state_at(row.goal_pk, row.cursor), ENGINE, 0, lookup)
        yield from texts_in([then.case.details.subject, then.read(then.case.details.fields)])


def _lock_goals(workspace_pk: int, cases: list[models.Case]) -> list[GoalKeys]:
    """Locks the cases' generations and their descendants, whose input came from them. None may have a step out."""
    found: list[GoalKeys] = []
    goals = models.Goal.objects.filter(workspace=workspace_pk).order_by("pk").select_for_update()
    level = goals.filter(case__in=cases)
    while some := [reading.StoredGoal.from_row(row) for row in level.values_list(*reading.GOAL_COLUMNS)]:
        if any(step.lease for goal in some for _, _, step in goal.state.open_jobs()):
            raise StateConflict("A step is running, and could write the text back. Try again once it has finished.")
        found += [goal.keys for goal in some]
        level = goals.filter(parent_id__in=[goal.state.goal_id for goal in some])
    return found
