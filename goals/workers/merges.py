"""Carries word from a duplicate to its survivor. Each half is a transaction of its own, and safe to repeat."""

from contextlib import suppress
from typing import NamedTuple

from django.db import transaction

from goals import engine, models
from goals.kernel import commands as c
from goals.kernel import merging, parcels
from goals.kernel.parcels import Handed
from goals.kernel.refusals import CaseNotFound
from goals.store import reading, sql
from orchestrations.tenancy.actor import ENGINE, Actor

_COPY_FILE = """
    INSERT INTO goals_attachment (case_id, attachment_id, name, content_type, content)
    SELECT %s, attachment_id, name, content_type, content FROM goals_attachment
    WHERE case_id = %s AND attachment_id = %s ON CONFLICT DO NOTHING
"""


class _Found(NamedTuple):
    orchestration_id: str
    key: str
    merged_into: str | None


def carry(workspace_pk: int, goal_id: str) -> None:
    if (handed := _deliver(workspace_pk, goal_id)) is None:
        return
    if handed.answer:
        _tell_down_the_chain(workspace_pk, handed.answer)
    engine.execute_as(ENGINE, workspace_pk, goal_id, handed.report)


@transaction.atomic
def _deliver(workspace_pk: int, goal_id: str) -> Handed | None:
    """Gives the survivor a parcel, if the duplicate has one.

    The words are read under the survivor's lock. Whoever erases them takes that lock too, and so misses no copy.
    """
    asked = reading.goal(workspace_pk, goal_id)
    if asked is None or (merge := asked.view().case.merge) is None:
        return None
    found = _find(workspace_pk, merge.into)
    survivor = found and reading.lock_case(workspace_pk, found.orchestration_id, found.key)
    duplicate = reading.goal(workspace_pk, goal_id)
    if duplicate is None or not duplicate.view().case.has_to_carry:
        return None
    if not (found and survivor) or survivor.view().case.details.case_id != merge.into:  # or its key is another's now
        return Handed(None, c.UndoMerge(merge.key, merging.GONE))

    def give(actor: Actor, command: c.Command) -> tuple[c.Outcome, bool]:
        done = engine.execute_on_case_as(actor, workspace_pk, found.orchestration_id, found.key, command)
        for file in command.attachments if isinstance(command, c.Receive) and not done.repeated else ():
            sql.run(_COPY_FILE, [survivor.keys.case_pk, duplicate.keys.case_pk, file.id])
        return done.outcome, done.repeated

    return parcels.hand_over(duplicate.view(), survivor.view(), give)


def _tell_down_the_chain(workspace_pk: int, answer: c.AnsweredInDuplicate) -> None:
    case_id, told = answer.case_id, {answer.case_id}  # merges that are not yet admitted may lead round
    while (found := _find(workspace_pk, case_id)) and found.merged_into and found.merged_into not in told:
        case_id = found.merged_into
        told.add(case_id)
        if onward := _find(workspace_pk, case_id):
            with suppress(CaseNotFound):
                engine.execute_on_case_as(ENGINE, workspace_pk, onward.orchestration_id, onward.key, answer)


def _find(workspace_pk: int, case_id: str) -> _Found | None:
    cases = models.Case.objects.filter(workspace=workspace_pk, case_id=case_id)
    row = cases.values_list("orchestration__slug", "key", "merged_into").first()
    return _Found(*row) if row else None
