"""The dialog that merges a case into another: finding that one, and then saying what will happen."""

import secrets
from dataclasses import dataclass

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from console.accounts.guard import PageRequest, signed_in
from console.pages.responses import back_to, refused, refused_form
from goals import engine
from goals.kernel import commands as c
from goals.kernel import customers, interruptions, merging
from goals.kernel.ledger import Who
from goals.kernel.refusals import DifferentCustomers
from goals.queries import case_queries, merges
from goals.queries.goal_queries import GoalView
from goals.workers.merges import carry
from orchestrations import limits
from orchestrations.spec import updates as u

UNDONE = "Not merged: the other case changed at the same moment. This case is as it was, and waits for a person."


class MergeForm(forms.Form):
    q = forms.CharField(max_length=limits.KEY_CHARS, required=False)
    into = forms.CharField(max_length=limits.KEY_CHARS, required=False)
    different_customers = forms.BooleanField(required=False)


@dataclass(frozen=True)
class Side:
    view: GoalView
    who: Who

    @staticmethod
    def of(view: GoalView) -> "Side":
        return Side(view, customers.who(view))


@require_http_methods(["GET", "POST"])
@signed_in()
def merge(request: PageRequest, case_id: str) -> HttpResponse:
    view = case_queries.case(request.caller, case_id)
    form = MergeForm(request.POST if request.method == "POST" else request.GET)
    if not form.is_valid():
        return refused_form(form)
    q, into = form.cleaned_data["q"], form.cleaned_data["into"]
    if request.method != "POST" and not into:
        found = [Side.of(one) for one in merges.candidates(request.caller, view, q)]
        template = "cases/merge.html#found" if "q" in request.GET else "cases/merge.html"
        return render(request, template, {"q": q, "found": found})
    survivor = case_queries.case(request.caller, into)
    if request.method != "POST":
        return _confirmation(request, view, survivor)
    try:
        return _merge(request, view, u.Merge(into=into, different_customers=form.cleaned_data["different_customers"]))
    except DifferentCustomers:  # they were the same when the dialog was drawn, or the box was not ticked
        return _confirmation(request, view, survivor, status=422)


def _confirmation(request: PageRequest, view: GoalView, survivor: GoalView, status: int = 200) -> HttpResponse:
    context = {
        "duplicate": Side.of(view),
        "survivor": Side.of(survivor),
        "is_apart": merging.are_apart(view, survivor),
        "owed": interruptions.lost_by_closing(view),
    }
    return render(request, "cases/merge.html", context, status=status)


def _merge(request: PageRequest, view: GoalView, update: u.Merge) -> HttpResponse:
    """Merges the case and carries its first parcel, so that the page can say what came of the merge."""
    caller, details = request.caller, view.case.details
    command = c.Update(secrets.token_hex(16), update)  # a second press changes nothing, whatever its key
    done = engine.execute_on_case(caller, view.state.orchestration_id, details.key, command)
    carry(caller.workspace.pk, done.view.state.goal_id)
    if case_queries.case(caller, details.case_id).case.merge is None:
        return refused(UNDONE)
    return back_to(request, "case", f"Merged {details.key[:80]} into this case", update.into)
