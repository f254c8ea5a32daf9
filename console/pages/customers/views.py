"""The list of customers, and a customer's page."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect

from console.accounts.guard import PageRequest, signed_in
from console.pages.cases.recipients import AddressField
from console.pages.cases.standing import standing_of
from console.pages.edits import changed_fields, changed_text
from console.pages.forms import TextField, posted
from console.pages.paging import PAGE_ROWS
from console.pages.pairs import PairsField
from console.pages.phrases import counted
from console.pages.responses import back_to, done, form_dialog, page_or_partial
from goals.desk import customers
from goals.mail import blocked
from goals.queries import case_queries
from goals.queries import queue as cases
from goals.retention.customer_erasure import erase_customer
from orchestrations import limits
from orchestrations.tenancy.actor import Role

COUNTED = 1_000


class NewCustomerForm(forms.Form):
    address = AddressField("Address")
    name = forms.CharField(max_length=limits.LINE_CHARS, required=False)


class CustomerForm(forms.Form):
    before = forms.JSONField(widget=forms.HiddenInput)
    name = forms.CharField(max_length=limits.LINE_CHARS, required=False)
    notes = TextField(
        required=False, help_text="For your team. The customer never sees them, unless a workflow sends them."
    )
    values = PairsField(label="Fields", required=False)

    def clean_before(self) -> dict[str, Any]:
        match before := self.cleaned_data["before"]:
            case {"name": str(), "notes": str(), "values": dict()}:
                return dict(before)
        raise forms.ValidationError("Open the form again.")

    def changes(self) -> customers.Changes:
        before = self.cleaned_data["before"]
        name, notes = (changed_text(self, part, before[part]) for part in ("name", "notes"))
        fields = changed_fields(before["values"], self.cleaned_data["values"])
        return customers.Changes(name, fields, notes, expected_notes=before["notes"])


@require_safe
@signed_in()
def index(request: PageRequest) -> HttpResponse:
    q, after = (request.GET.get(name, "").strip() for name in ("q", "after"))
    only_blocked = "blocked" in request.GET
    found = customers.matching(request.caller.workspace, q=q, blocked=only_blocked or None, after=after)
    rows = list(found.defer("fields", "notes")[: PAGE_ROWS + 1])
    context: dict[str, object] = {
        "q": q,
        "view": "blocked" if only_blocked else "all",
        "rows": rows[:PAGE_ROWS],
        "after": after,
        "next_after": rows[-2].customer_id if len(rows) > PAGE_ROWS else "",
        "can_change": request.caller.actor.at_least(Role.OPERATOR),
    }
    return page_or_partial(request, "customers/list.html", "list", context)


@require_safe
@signed_in()
def customer(request: PageRequest, customer_id: str) -> HttpResponse:
    caller, after = request.caller, request.GET.get("after", "")
    found = customers.get(caller.workspace, customer_id)
    views = case_queries.views(caller, customers.cases_of(caller.workspace, found, after)[: PAGE_ROWS + 1])
    previews = cases.previews(shown := views[:PAGE_ROWS])
    count = customers.cases_of(caller.workspace, found).order_by()[: COUNTED + 1].count()
    context = {
        "customer": found,
        "fields": customers.fields_of(found),
        "rows": [(view, standing_of(view.state), previews.get(view.stored.keys.case_pk or 0)) for view in shown],
        "cases": f"more than {counted(COUNTED, 'case')}" if count > COUNTED else counted(count, "case"),
        "after": after,
        "next_after": shown[-1].case.details.case_id if len(views) > PAGE_ROWS else "",
        "has_blocked_mail": blocked.all_of(caller.workspace).filter(customer=found).exists(),
        "can_change": caller.actor.at_least(Role.OPERATOR),
    }
    return page_or_partial(request, "customers/customer.html", "customer", context)


@require_http_methods(["GET", "POST"])
@signed_in(Role.OPERATOR)
def add(request: PageRequest) -> HttpResponse:
    form = NewCustomerForm(posted(request))
    if not form.is_valid():
        return form_dialog(request, form, "Add a customer", "Add", "Whoever writes in is added without this.")
    address, name = form.cleaned_data["address"], form.cleaned_data["name"]
    known = customers.matching(request.caller.workspace, address=address).first()
    if known and known.name not in ("", name):
        return back_to(request, "customer", "This address has a customer already. Nothing changed.", known.customer_id)
    saved = customers.save(request.caller, address, customers.Changes(name=name or None))
    return HttpResponseClientRedirect(reverse("customer", args=[saved.customer_id]))


@require_http_methods(["GET", "POST"])
@signed_in(Role.OPERATOR)
def edit(request: PageRequest, customer_id: str) -> HttpResponse:
    found = customers.get(request.caller.workspace, customer_id)
    now = {"name": found.name, "notes": found.notes, "values": customers.fields_of(found)}
    form = CustomerForm(posted(request), initial={**now, "before": now})
    if not form.is_valid():
        return form_dialog(request, form, "Edit the customer", "Save", wide=True)
    customers.change(request.caller, customer_id, form.changes())
    return done("Saved")


@require_POST
@signed_in(Role.OPERATOR)
def block(request: PageRequest, customer_id: str) -> HttpResponse:
    blocks = "unblock" not in request.POST
    customers.change(request.caller, customer_id, customers.Changes(blocked=blocks))
    return done("Their mail is blocked from now on" if blocks else "Their new mail comes in again")


@require_POST
@signed_in(Role.ADMIN)
def erase(request: PageRequest, customer_id: str) -> HttpResponse:
    count, _ = erase_customer(request.caller, customer_id)
    return back_to(request, "customers", f"The customer has been erased, with {counted(count, 'case')}.")
