"""Publishing what was shown, and nothing else."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from console.accounts.guard import PageRequest, signed_in
from console.pages.changes import difference
from console.pages.changes.shared import issue_links
from console.pages.forms import TextField
from console.pages.notices import linked
from console.pages.phrases import plain
from goals.changes import publishing, upgrades
from orchestrations import library, limits, notices
from orchestrations.errors import DraftConflict, Refusal, Unprocessable
from orchestrations.models import Orchestration, Version
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role

_PIN_CODES = ("stale_workflow", "unpinned_workflow")
_CHANGED_MEANWHILE = "The draft or the live version changed while you were reading. Look again at what is shown now."
_NEWLY_FAILING = "A scenario has begun to fail while you were reading. Look again at what is shown now."
_NEEDS_A_REASON = "A scenario fails. Mend the draft or the scenario, or say why this should go live anyway."


class PublishForm(forms.Form):
    note = TextField(required=False, max_length=limits.REASON_CHARS, help_text="What changed and why, for the history.")
    override_reason = TextField(
        label="Why publish although a scenario fails?", required=False, max_length=limits.REASON_CHARS
    )
    seen_failing = forms.CharField(required=False, strip=False, widget=forms.HiddenInput)  # ids, between slashes
    seen_at_ms = forms.IntegerField(widget=forms.HiddenInput)
    seen_version = forms.IntegerField(widget=forms.HiddenInput)


@signed_in(Role.ADMIN)
def publish(request: PageRequest, orchestration_id: str) -> HttpResponse:
    row = library.get(request.caller.workspace, orchestration_id)
    if request.method != "POST":
        return _page(request, row)
    form = PublishForm(request.POST)
    if not form.is_valid():
        errors = form.errors.get("note") or form.errors.get("override_reason") or [_CHANGED_MEANWHILE]
        return _page(request, row, " ".join(map(str, errors)))
    try:
        version = publishing.guarded(lambda guard: _publish(guard, request.caller, orchestration_id, form.cleaned_data))
    except Refusal as refusal:
        said = {DraftConflict: _CHANGED_MEANWHILE, publishing.ScenariosFailed: _NEEDS_A_REASON}
        why = said.get(type(refusal)) or plain(refusal.detail)
        return _page(request, library.get(request.caller.workspace, orchestration_id), why)
    messages.success(request, f"Version {version.number} is published.")
    return redirect("versions", orchestration_id)


def _publish(guard: publishing.Guard, caller: Caller, orchestration_id: str, asked: dict[str, Any]) -> Version:
    """Publishes the draft, unless it or the version shown beside it has changed since.

    The token covers the draft and, through its pins, the workflows. A reason covers only the failures that were shown.
    """
    if library.get(caller.workspace, orchestration_id, lock=True).latest_version != asked["seen_version"]:
        raise DraftConflict(_CHANGED_MEANWHILE)
    version = guard.publish(caller, orchestration_id, asked["seen_at_ms"], asked["note"], asked["override_reason"])
    if not set(version.failed_scenarios.splitlines()) <= set(asked["seen_failing"].split("/")):
        raise Unprocessable(_NEWLY_FAILING)
    return version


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
    suite = None if obstacles or row.archived else publishing.suite_of(row)
    verdicts = suite.play() if suite else []
    failed = [verdict for verdict in verdicts if verdict.failures]
    typed = {name: request.POST.get(name, "") for name in ("note", "override_reason")}
    seen = {"seen_at_ms": row.updated_at_ms, "seen_version": row.latest_version}
    form = PublishForm(initial=typed | seen | {"seen_failing": "/".join(verdict.scenario_id for verdict in failed)})
    if failed:
        form.fields["override_reason"].required = True
    else:
        del form.fields["override_reason"]
    form.fields["note"].widget.attrs["data-draft"] = f"publish-{row.pk}-{row.latest_version}"
    case = row.draft.case and row.latest_version and library.version_of(row, row.latest_version).graph.case
    context = {
        "orchestration": row,
        "difference": difference.between(row, row.latest_version or None, 0),
        "bare_steps_become": library.bare_steps_become(row, review.workflows),
        "obstacles": issue_links(row, obstacles),
        "warnings": linked(found, request.caller.actor, row.slug),
        "verdicts": verdicts,
        "failed": [(verdict, [plain(failure.sentence) for failure in verdict.failures]) for verdict in failed],
        "passed": [verdict for verdict in verdicts if not verdict.failures],
        "can_pin": any(issue.code in _PIN_CODES for issue in obstacles),
        "open_count": upgrades.open_goals(request.caller, row).count(),
        "adopts": bool(case and case.adopt == "at_rest"),
        "noun": "case" if row.draft.case else "goal",
        "form": form,
        "refusal": refusal,
    }
    return render(request, "changes/publish.html", context, status=409 if refusal else 200)
