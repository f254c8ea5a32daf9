"""What erasing a case means for the cases that it is merged with."""

from collections.abc import Collection

from django.db.models import Q

from goals import engine
from goals.kernel import codec, merging
from goals.kernel import commands as c
from goals.kernel.state import State
from goals.models import Case, Message
from goals.queries.goal_queries import GoalView
from orchestrations.tenancy.actor import ENGINE


def erased_with(case: Case) -> list[Case]:
    """Lists the other cases that go with this one: those that merges have made one conversation with it."""
    cases, found = Case.objects.filter(workspace=case.workspace_id), [case]
    for each in found:
        found += [one for one in cases.filter(case_id__in=_joined_to(each)).order_by("pk") if one not in found]
    return found[1:]


def keys_erased_with(view: GoalView) -> dict[str, str]:
    """Gives their keys by id, for the question before an erasure. A case never merged or reopened costs no query."""
    case = view.case
    if not (case.merge or case.tally.duplicates or case.details.generation > 1):
        return {}
    rows = Case.objects.filter(case_id=case.details.case_id)
    return {other.case_id: other.key for row in rows for other in erased_with(row)}


def _joined_to(case: Case) -> set[str]:
    """Finds the cases of the same customer that are linked to this one, and those that share a message with it."""
    cases = Case.objects.filter(workspace=case.workspace_id)
    linked = cases.filter(Q(pk=case.pk) | Q(merged_into=case.case_id), merged_into__isnull=False)
    ids: set[str] = set()
    for case_id, state in linked.values_list("case_id", "goal__state"):
        if (held := codec.decode(state, State).case) and held.merge and not held.merge.is_apart:
            ids |= {case_id, held.merge.into}
    copies = Message.objects.filter(case__workspace=case.workspace_id, origin_case__isnull=False, withheld=False)
    ids.update(filter(None, copies.filter(case=case).values_list("origin_case", flat=True).distinct()))
    return ids | set(copies.filter(origin_case=case.case_id).values_list("case__case_id", flat=True).distinct())


def left_by(erased: Collection[Case]) -> dict[Case, tuple[int, ...]]:
    """Finds other customers' cases that are merged into these, each with those of its messages that wait here."""
    waiting = Message.objects.filter(case__in=erased, withheld=True, dismissed_at_ms=None)
    seqs: dict[str, list[int]] = {}
    for case_id, seq in waiting.values_list("origin_case", "origin_seq"):
        seqs.setdefault(case_id or "", []).append(seq or 0)
    cases = Case.objects.filter(workspace__in={one.workspace_id for one in erased})
    left = cases.filter(Q(merged_into__in=[one.case_id for one in erased]) | Q(case_id__in=seqs))
    return {one: tuple(seqs.get(one.case_id, ())) for one in left.order_by("pk") if one not in erased}


def release(erased: Collection[Case]) -> None:
    """Lets those cases stand alone again, so that no message of theirs is lost with the erased ones."""
    for case, returned in left_by(erased).items():
        undo = c.UndoMerge(None, merging.GONE, returned)
        engine.execute_on_case_as(ENGINE, case.workspace_id, case.orchestration.slug, case.key, undo)
