"""Customers, and the mail of those who are blocked."""

from django.http import HttpResponse
from ninja import Router

from console.api.http import ApiRequest, Limit, Position, answer, clamped
from goals.desk import customers
from goals.kernel.scope import case_record
from goals.mail import blocked
from goals.models import Customer
from goals.queries import case_queries
from goals.retention import customer_erasure
from orchestrations.spec.documents import Json
from orchestrations.spec.shapes import Line, Shape
from orchestrations.spec.updates import Address
from orchestrations.tenancy.actor import Role

router = Router()


class CustomerChanges(Shape):
    name: Line | None = None
    fields: dict[str, Json] | None = None
    notes: str | None = None
    expected_notes: str | None = None
    blocked: bool | None = None

    def changes(self) -> customers.Changes:
        return customers.Changes(self.name, self.fields, self.notes, self.blocked, self.expected_notes)


class NewCustomer(CustomerChanges):
    address: Address


@router.get("/customers")
def list_customers(
    request: ApiRequest,
    q: str | None = None,
    address: str | None = None,
    case_id: str | None = None,
    blocked: bool | None = None,
    after: str | None = None,
    limit: Limit = 100,
) -> HttpResponse:
    """Answers `{customers, count}`, newest first. `after` is the last `customer_id` of the page before."""
    found = customers.matching(
        request.auth.workspace, q=q, address=address, case_id=case_id, blocked=blocked, after=after
    )
    records = [_record(request, one) for one in found[: clamped(limit, 500)]]
    return answer({"customers": records, "count": len(records)})


@router.post("/customers")
def save_customer(request: ApiRequest, body: NewCustomer) -> HttpResponse:
    """Changes the customer at an address, or makes one. Answers `{customer}`."""
    return answer({"customer": _record(request, customers.save(request.auth, body.address, body.changes()))})


@router.get("/customers/{customer_id}")
def get_customer(request: ApiRequest, customer_id: str) -> HttpResponse:
    return answer({"customer": _record(request, customers.get(request.auth.workspace, customer_id))})


@router.patch("/customers/{customer_id}")
def change_customer(request: ApiRequest, customer_id: str, body: CustomerChanges) -> HttpResponse:
    """Changes what is given. `fields` are merged, and a null removes one."""
    return answer({"customer": _record(request, customers.change(request.auth, customer_id, body.changes()))})


@router.delete("/customers/{customer_id}")
def erase_customer(request: ApiRequest, customer_id: str) -> HttpResponse:
    """Erases a customer and all their cases for good, for admins. Answers `{erased, cases, scrub_pending}`."""
    count, is_scrubbed = customer_erasure.erase_customer(request.auth, customer_id)
    return answer({"erased": True, "cases": count, "scrub_pending": not is_scrubbed})


@router.get("/customers/{customer_id}/cases")
def list_customers_cases(
    request: ApiRequest, customer_id: str, after: str | None = None, limit: Limit = 100
) -> HttpResponse:
    """Answers `{cases, count}`, newest first. `after` is the last `case_id` of the page before."""
    workspace = request.auth.workspace
    rows = customers.cases_of(workspace, customers.get(workspace, customer_id), after)
    views = case_queries.views(request.auth, rows[: clamped(limit, 500)])
    return answer({"cases": [case_record(view) for view in views], "count": len(views)})


@router.get("/blocked-mail")
def list_blocked_mail(request: ApiRequest, limit: Limit = 100, offset: Position = 0) -> HttpResponse:
    """Answers `{mails, total}`: what blocked senders have sent, newest first."""
    found, shown = blocked.all_of(request.auth.workspace), ("mail_id", "subject", "preview", "received_at_ms")
    mails = [
        {name: getattr(one, name) for name in shown}
        | {"customer_id": one.customer.customer_id, "address": one.customer.address}
        for one in found[offset : offset + clamped(limit, 500)]
    ]
    return answer({"mails": mails, "total": found.count()})


@router.post("/blocked-mail/{mail_id}/let-in")
def let_mail_in(request: ApiRequest, mail_id: str) -> HttpResponse:
    """Takes one mail as if it had just come, and leaves its sender blocked. Answers `{case, created, duplicate}`."""
    got = blocked.let_in(request.auth, mail_id)
    case = case_record(case_queries.case(request.auth, got.case_id)) if got.case_id else None
    return answer({"case": case, "created": got.created, "duplicate": got.duplicate})


@router.delete("/blocked-mail/{mail_id}")
def delete_blocked_mail(request: ApiRequest, mail_id: str) -> HttpResponse:
    blocked.delete(request.auth, [blocked.get(request.auth.workspace, mail_id).mail_id])
    return answer({"ok": True, "deleted": True, "mail_id": mail_id})


def _record(request: ApiRequest, customer: Customer) -> Json:
    """Writes a customer. Notes are for staff, and a service may relay whatever it reads."""
    return {
        **{name: getattr(customer, name) for name in ("customer_id", "address", "name", "created_at_ms")},
        "fields": customers.fields_of(customer),
        "notes": None if request.auth.actor.role == Role.SERVICE else customer.notes,
        "blocked": customer.blocked_at_ms is not None,
    }
