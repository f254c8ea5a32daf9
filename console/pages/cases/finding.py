"""The case that a URL names."""

from django.http import Http404

from goals import case_queries, queries
from goals.kernel import ids
from goals.kernel.refusals import CaseNotFound, GoalNotFound
from goals.queries import GoalView
from orchestrations.spec.documents import storable
from orchestrations.tenancy.access import Caller


def find_case(caller: Caller, case_id: str, generation: int | None = None) -> GoalView:
    """Its newest generation, unless another is named."""
    try:
        if generation is None:
            return case_queries.case(caller, storable(case_id))
        return queries.goal(caller, ids.goal_of_case(storable(case_id), generation))
    except (CaseNotFound, GoalNotFound):
        raise Http404 from None
