"""The dialog that edits a case's subject, summary and fields."""

import secrets
from typing import Any

from django import forms
from django.http import HttpResponse
from django.views.decorators.http import require_http_methods

from console.accounts.guard import PageRequest, signed_in
from console.pages.edits import changed_fields, changed_text
from console.pages.forms import TextField, posted
from console.pages.pairs import PairsField
from console.pages.responses import done, form_dialog
from goals import engine
from goals.kernel import commands as c
from goals.queries import case_queries
from goals.queries.goal_queries import GoalView
from orchestrations import limits
from orchestrations.spec import updates as u


class DetailsForm(forms.Form):
    generation = forms.IntegerField(widget=forms.HiddenInput)
    cursor = forms.IntegerField(widget=forms.HiddenInput)
    subject = forms.CharField(max_length=limits.LINE_CHARS, required=False)
    summary = TextField(required=False)
    values = PairsField(label="Fields", required=False)


@require_http_methods(["GET", "POST"])
@signed_in()
def details(request: PageRequest, case_id: str) -> HttpResponse:
    view = case_queries.case(request.caller, case_id)
    form = DetailsForm(posted(request), initial=_details_of(view))
    if not form.is_valid():
        return form_dialog(request, form, "Edit the case", "Save", wide=True)
    typed = form.cleaned_data
    opened_on = case_queries.case(request.caller, case_id, typed["generation"])
    if command := _changes(_details_of(opened_on.at(typed["cursor"])), form):
        engine.execute_on_case(request.caller, view.state.orchestration_id, view.case.details.key, command)
    return done("Saved")


def _details_of(view: GoalView) -> dict[str, Any]:
    details = view.case.details
    return {
        "generation": details.generation,
        "cursor": view.state.cursor,
        "subject": details.subject or "",
        "summary": view.read(details.summary) or "",
        "values": view.read(details.fields) or {},
    }


def _changes(before: dict[str, Any], form: DetailsForm) -> c.Update | None:
    change = u.SetDetails(
        subject=changed_text(form, "subject", before["subject"]),
        summary=changed_text(form, "summary", before["summary"]),
        fields=changed_fields(before["values"], form.cleaned_data["values"]),
    )
    return c.Update(secrets.token_hex(16), change) if change.model_dump(exclude_none=True) else None
