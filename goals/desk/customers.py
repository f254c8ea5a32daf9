"""Finds customers, and changes what people keep about them."""

from dataclasses import dataclass

import msgspec
from django.db import transaction
from django.db.models import Q, QuerySet

from goals.kernel.customers import one_line
from goals.kernel.refusals import GoalForbidden, InvalidRequest, StateConflict
from goals.live import wakes
from goals.mail.addresses import key_of
from goals.models import Case, Customer
from goals.queries import case_queries
from goals.queries.goal_queries import GoalView
from goals.store.customers import find_or_make
from orchestrations import limits
from orchestrations.clock import now_ms
from orchestrations.errors import NotFound
from orchestrations.spec.documents import Json, oversize
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Workspace

SEARCH_WORDS = 8


class CustomerNotFound(NotFound):
    code = "customer_not_found"


@dataclass(frozen=True)
class Changes:
    """An edit of a customer. Whatever is None stays as it is. Fields are merged, and a null removes one."""

    name: str | None = None
    fields: dict[str, Json] | None = None
    notes: str | None = None
    blocked: bool | None = None
    expected_notes: str | None = None  # those that the new ones were written over


def all_of(workspace: Workspace) -> QuerySet[Customer]:
    rows: QuerySet[Customer] = Customer.objects.of(workspace)
    return rows.order_by("-pk")


def get(workspace: Workspace, customer_id: str, *, locked: bool = False) -> Customer:
    rows = all_of(workspace).filter(customer_id=customer_id)
    if (found := (rows.select_for_update(no_key=True) if locked else rows).first()) is None:
        raise CustomerNotFound(f"There is no customer `{customer_id}`.")
    return found


def matching(
    workspace: Workspace,
    *,
    q: str | None = None,
    address: str | None = None,
    case_id: str | None = None,
    blocked: bool | None = None,
    after: str | None = None,
) -> QuerySet[Customer]:
    """Lists customers, newest first. `q` is words of a name or an address, and `after` a customer's id."""
    rows = all_of(workspace)
    for word in (q or "")[: limits.LINE_CHARS].split()[:SEARCH_WORDS]:
        rows = rows.filter(Q(name__icontains=word) | Q(address__contains=word.lower()) | Q(address=key_of(word)))
    if address is not None:
        rows = rows.filter(address=key_of(address))
    if case_id is not None:
        rows = rows.filter(address__in=Case.objects.of(workspace).filter(case_id=case_id).values("customer_address"))
    if blocked is not None:
        rows = rows.filter(blocked_at_ms__isnull=not blocked)
    return rows.filter(pk__lt=get(workspace, after).pk) if after else rows


def cases_of(workspace: Workspace, customer: Customer, after: str | None = None) -> QuerySet[Case]:
    """Lists a customer's cases, newest first, from one index. `after` is a case's id."""
    cases = case_queries.all_of(workspace)
    rows = cases.filter(customer_address=customer.address).order_by("-created_at_ms", "-pk")
    if not after:
        return rows
    if (last := cases.filter(case_id=after).values_list("created_at_ms", "pk").first()) is None:
        raise InvalidRequest("`after` is not the id of a case.")
    return rows.filter(Q(created_at_ms__lt=last[0]) | Q(pk__lt=last[1]), created_at_ms__lte=last[0])


def of_cases(workspace: Workspace, views: list[GoalView]) -> dict[int, Customer]:
    """Loads whose these cases are, by their rows, in two queries. One who is known only by name is unsaved."""
    cases = Case.objects.filter(pk__in=[view.stored.keys.case_pk for view in views])
    rows = list(cases.values_list("pk", "customer_address", "customer_name"))
    stored = Customer.objects.of(workspace).filter(address__in={address for _, address, _ in rows})
    by_address = {one.address: one for one in stored.defer("fields", "notes")}
    return {
        pk: by_address.get(address) or Customer(address=address, name=name)
        for pk, address, name in rows
        if address or name
    }


def fields_of(customer: Customer) -> dict[str, Json]:
    return msgspec.json.decode(customer.fields, type=dict[str, Json])


def require_operator(caller: Caller) -> None:
    caller.actor.require(Role.OPERATOR, GoalForbidden)


@transaction.atomic
def save(caller: Caller, address: str, changes: Changes) -> Customer:
    """Changes the customer at an address, and makes them first if there is none."""
    require_operator(caller)
    return change(caller, find_or_make(caller.workspace.pk, address).customer_id, changes)


@transaction.atomic
def change(caller: Caller, customer_id: str, changes: Changes) -> Customer:
    require_operator(caller)
    customer = get(caller.workspace, customer_id, locked=True)
    if changes.name is not None:
        customer.name = one_line(changes.name)
    if changes.fields is not None:
        fields = {name: value for name, value in (fields_of(customer) | changes.fields).items() if value is not None}
        if too_large := oversize("`fields`", fields, limits.CUSTOMER_BYTES):
            raise InvalidRequest(too_large)
        customer.fields = msgspec.json.encode(fields).decode()
    if changes.notes not in (None, customer.notes):
        if changes.expected_notes not in (None, customer.notes):
            raise StateConflict("Someone else has changed the notes meanwhile. Copy yours, and open them again.")
        if too_large := oversize("`notes`", changes.notes, limits.CUSTOMER_BYTES):
            raise InvalidRequest(too_large)
        customer.notes = changes.notes or ""
    if changes.blocked not in (None, customer.blocked_at_ms is not None):
        customer.blocked_at_ms = now_ms() if changes.blocked else None
        verb = "Blocked" if changes.blocked else "Unblocked"
        audit.record(caller.workspace, caller.actor.name, f"{verb} mail from {customer.customer_id}")
    customer.edited_at_ms = now_ms()
    customer.save()
    wakes.wake_pages(caller.workspace.pk)
    return customer
