"""Erases a case, open or closed, with all else that holds its words."""

from collections.abc import Collection

from django.db import transaction

from goals.kernel.refusals import CaseNotFound, GoalForbidden, StateConflict
from goals.models import Case
from goals.queries import case_queries
from goals.retention import echoes, merged, removal, scrubbing, upgrade_copies
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role


def erase_case(caller: Caller, case_id: str, named: Collection[str] | None = None) -> bool:
    """Erases a case, and says whether that is all or SQLite's files are still to be scrubbed.

    `named` has the ids of the merged cases that the caller was told would go with it. Then no other may.
    """
    if not caller.actor.at_least(Role.ADMIN):
        raise GoalForbidden("Only an admin can erase a case.")
    cases = case_queries.all_of(caller.workspace)
    case: Case | None = cases.filter(case_id=case_id).first()
    if case is None:
        raise CaseNotFound(f"There is no case `{case_id}`.")
    erase(caller, case, named)
    return scrubbing.scrub_if_quick()


def erase(caller: Caller, case: Case, named: Collection[str] | None = None) -> None:
    """Erases a case for a caller who may, and leaves the scrubbing to them."""
    case_id, joined = case.case_id, _joined(case, named)
    found = [case, *joined]
    for each in found:  # an echo may have had notifications of its own
        found += [echo for echo in echoes.of(each) if echo not in found]
    # First, so that a crash in between leaves a case that can be erased again, and not a copy that nobody knows of.
    copies = upgrade_copies.delete_those_holding([each.case_id for each in found])
    with transaction.atomic():
        _lock([*found, *merged.left_by(found)])
        joined = _joined(case, named)  # again, now that no merge can copy its words
        locked = _lock([*found, *joined])
        merged.release(locked)
        for each in locked:
            why = "" if each == case else f", which a notification about “{case.key}” had opened"
            why = f", which was merged with “{case.key}”" if each in joined else why
            text = f"Erased the case “{each.key}” ({each.case_id}) of “{each.orchestration.name}”{why}"
            audit.record(caller.workspace, caller.actor.name, text)
        if copies:
            audit.record(
                caller.workspace, caller.actor.name, f"Deleted the copies from before upgrades that held {case_id}"
            )
        removal.remove_cases(caller.workspace.pk, [each.pk for each in locked])
        scrubbing.call_for()


def _joined(case: Case, named: Collection[str] | None) -> list[Case]:
    joined = merged.erased_with(case)
    if named is not None and (new := [each.key for each in joined if each.case_id not in named]):
        raise StateConflict(f"Nothing was erased. The case has since been merged with {', '.join(new)}.")
    return joined


def _lock(cases: list[Case]) -> list[Case]:
    return list(Case.objects.filter(pk__in=[each.pk for each in cases]).order_by("pk").select_for_update())
