"""Starting a goal, or a case with its first message, on the live version."""

import secrets

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render

from console.accounts.guard import PageRequest, signed_in
from console.pages.changes.shared import link_to
from console.pages.forms import TextField, posted
from console.pages.pairs import PairsField
from console.pages.phrases import plain
from goals import engine
from goals.kernel import commands as c
from goals.kernel.refusals import InvalidRequest, StateConflict
from goals.queries import case_queries, conversation
from orchestrations import library, limits, plans
from orchestrations.errors import Refusal
from orchestrations.models import Orchestration
from orchestrations.spec.documents import oversize
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role


class StartForm(forms.Form):
    once = forms.CharField(widget=forms.HiddenInput, max_length=limits.KEY_CHARS)


class GoalForm(StartForm):
    objective = TextField(max_length=limits.REASON_CHARS, help_text="What this goal is to achieve.")
    metadata = PairsField(label="Input", required=False, help_text="The first node gets these as its input.")

    def start(self, caller: Caller, row: Orchestration) -> engine.Committed:
        asked = self.cleaned_data
        if problem := oversize("The input", asked["metadata"]):
            raise InvalidRequest(problem)
        return engine.start(caller, row.slug, asked["objective"], asked["once"], asked["metadata"] or None)


class CaseForm(StartForm):
    key = forms.CharField(max_length=limits.KEY_CHARS, help_text="What the case is known by, such as a ticket number.")
    author = forms.CharField(label="Customer", required=False, max_length=limits.LINE_CHARS)
    subject = forms.CharField(required=False, max_length=limits.LINE_CHARS)
    text = TextField(label="First message", max_length=limits.VALUE_BYTES)

    def start(self, caller: Caller, row: Orchestration) -> engine.Committed:
        asked = self.cleaned_data
        existing = case_queries.cases(caller, 1, orchestration_id=row.slug, key=asked["key"])
        if existing and not conversation.outcome_under(existing[0], asked["once"], "events"):  # else a second press
            raise StateConflict("A case has this key already, and the message would join it. Choose another key.")
        event = c.Receive(
            asked["once"], author=asked["author"] or None, text=asked["text"], subject=asked["subject"] or None
        )
        return engine.execute_on_case(caller, row.slug, asked["key"], event)


@signed_in(Role.SERVICE)
def start(request: PageRequest, orchestration_id: str) -> HttpResponse:
    row = library.get(request.caller.workspace, orchestration_id)
    is_case = bool(row.latest_version and plans.of(row, row.latest_version).graph.case)
    initial = {"once": secrets.token_hex(12), "key": f"test-{secrets.randbelow(10**6):06}"}
    form = (CaseForm if is_case else GoalForm)(posted(request), initial=initial)
    if form.is_valid():
        try:
            return redirect(link_to(form.start(request.caller, row).view.state).url)
        except Refusal as refusal:
            form.add_error(None, plain(refusal.detail))
    context = {"orchestration": row, "form": form, "is_case": is_case}
    return render(request, "changes/start.html", context, status=422 if form.errors else 200)
