"""Publishing what was shown, and nothing else."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from console.accounts.guard import PageRequest, signed_in
from console.pages.changes import difference
from console.pages.changes.shared import issue_links
from console.pages.forms import TextField
from console.pages.notices import linked
from console.pages.phrases import plain
from goals.changes import upgrades
from orchestrations import library, limits, notices
from orchestrations.errors import DraftConflict, Refusal
from orchestrations.models import Orchestration, Version
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role

_PIN_CODES = ("stale_workflow", "unpinned_workflow")
_CHANGED_MEANWHILE = "The draft or the live version changed while you were reading. Look again at what is shown now."


class PublishForm(forms.Form):
    note = TextField(required=False, max_length=limits.REASON_CHARS, help_text="What changed and why, for the history.")
    seen_at_ms = forms.IntegerField(widget=forms.HiddenInput)
    seen_version = forms.IntegerField(widget=forms.HiddenInput)


@signed_in(Role.ADMIN)
def publish(request: PageRequest, orchestration_id: str) -> HttpResponse:
    row = library.get(request.caller.workspace, orchestration_id)
    if request.method != "POST":
        return _page(request, row)
    form = PublishForm(request.POST)
    if not form.is_valid():
        return _page(request, row, " ".join(map(str, form.errors.get("note", [_CHANGED_MEANWHILE]))))
    try:
        version = _publish(request.caller, orchestration_id, form.cleaned_data)
    except Refusal as refusal:
        why = _CHANGED_MEANWHILE if isinstance(refusal, DraftConflict) else plain(refusal.detail)
        return _page(request, library.get(request.caller.workspace, orchestration_id), why)
    messages.success(request, f"Version {version.number} is published.")
    return redirect("versions", orchestration_id)


@transaction.atomic
def _publish(caller: Caller, orchestration_id: str, asked: dict[str, Any]) -> Version:
    """Publishes the draft, unless it or the version shown beside it has changed since.

    The token covers the draft and, through its pins, the workflows.
    """
    if library.get(caller.workspace, orchestration_id, lock=True).latest_version != asked["seen_version"]:
        raise DraftConflict(_CHANGED_MEANWHILE)
    return library.publish(caller, orchestration_id, asked["seen_at_ms"], asked["note"])


@signed_in(Role.ADMIN)
@require_POST
def pin(request: PageRequest, orchestration_id: str) -> HttpResponse:
    """Pins the current workflows, so that the page shows what they bring before anything is published."""
    row = library.get(request.caller.workspace, orchestration_id)
    try:
        library.refresh_pins(request.caller, orchestration_id)
    except Refusal as refusal:
        return _page(request, row, plain(refusal.detail))
    return redirect("publish", orchestration_id)


def _page(request: PageRequest, row: Orchestration, refusal: str = "") -> HttpResponse:
    review = library.review(row.workspace, row.draft)
    obstacles, found = review.obstacles, notices.of_graph(row, review.workflows)
    seen = {"note": request.POST.get("note", ""), "seen_at_ms": row.updated_at_ms, "seen_version": row.latest_version}
    form = PublishForm(initial=seen)
    form.fields["note"].widget.attrs["data-draft"] = f"publish-{row.pk}-{row.latest_version}"
    case = row.draft.case and row.latest_version and library.version_of(row, row.latest_version).graph.case
    context = {
        "orchestration": row,
        "difference": difference.between(row, row.latest_version or None, 0),
        "bare_steps_become": library.bare_steps_become(row, review.workflows),
        "obstacles": issue_links(row, obstacles),
        "warnings": linked(found, request.caller.actor, row.slug),
        "can_pin": any(issue.code in _PIN_CODES for issue in obstacles),
        "open_count": upgrades.open_goals(request.caller, row).count(),
        "adopts": bool(case and case.adopt == "at_rest"),
        "noun": "case" if row.draft.case else "goal",
        "form": form,
        "refusal": refusal,
    }
    return render(request, "changes/publish.html", context, status=409 if refusal else 200)
