"""Whose a case is, for the side of its page."""

from dataclasses import dataclass

from goals.desk import customers
from goals.models import Customer
from goals.queries.goal_queries import GoalView
from orchestrations.spec.documents import Json
from orchestrations.tenancy.models import Workspace

OTHERS_SHOWN = 3


@dataclass(frozen=True)
class OtherCase:
    case_id: str
    title: str
    status: str


@dataclass(frozen=True)
class Whose:
    """Holds values alone, so that its `repr` tells whether the page has changed."""

    name: str
    address: str = ""
    customer_id: str = ""
    is_blocked: bool = False
    notes: str = ""
    fields: Json = None
    others: tuple[OtherCase, ...] = ()
    has_more: bool = False


def whose(workspace: Workspace, view: GoalView) -> Whose | None:
    found: Customer | None = customers.matching(workspace, case_id=view.case.details.case_id).first()
    if found is None:
        return next((Whose(str(one)) for one in customers.of_cases(workspace, [view]).values()), None)
    rows = customers.cases_of(workspace, found).exclude(pk=view.stored.keys.case_pk or 0)
    others = [
        OtherCase(case_id, subject or key, status)
        for case_id, subject, key, status in rows.values_list("case_id", "subject", "key", "status")[: OTHERS_SHOWN + 1]
    ]
    return Whose(
        name=str(found),
        address=found.address if found.name else "",
        customer_id=found.customer_id,
        is_blocked=found.blocked_at_ms is not None,
        notes=found.notes,
        fields=customers.fields_of(found),
        others=tuple(others[:OTHERS_SHOWN]),
        has_more=len(others) > OTHERS_SHOWN,
    )
