"""Settings: retention. And the button that erases a case."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from console.accounts.guard import PageRequest, signed_in
from console.pages.forms import DurationField, EditForm, posted
from console.pages.responses import back_to
from goals.queries import case_queries
from goals.retention import erasure, expiry, removal
from goals.retention.models import Residue
from goals.workers import routines
from orchestrations.clock import now_ms
from orchestrations.tenancy.actor import Role

COUNTED = 10_000


def _span(label: str, help_text: str) -> DurationField:
    widget = forms.TextInput(attrs={"placeholder": "For ever"})
    return DurationField(label=label, help_text=help_text, min_ms=expiry.SHORTEST_MS, required=False, widget=widget)


class RetentionForm(EditForm):
    ended_for_ms = _span(
        "Keep ended goals and closed cases for",
        "Such as 365 d, counted from the last change. Then they are deleted whole, and reports no longer count them. "
        "One with an unanswered customer, an uncertain effect or something still to send is kept.",
    )
    events_for_ms = _span(
        "Keep the events of long goals and cases for",
        "Such as 90 d. Older events leave the timeline, and can no longer be replayed or backtested. "
        "The goal goes on, and its messages and results stay.",
    )


@signed_in(Role.ADMIN)
def settings_page(request: PageRequest) -> HttpResponse:
    policy = expiry.policy_of(request.caller.workspace)
    initial = {"ended_for_ms": policy.ended_for_ms, "events_for_ms": policy.events_for_ms}
    form = RetentionForm(posted(request), initial=initial)
    if form.is_valid():
        expiry.configure(request.caller, **form.cleaned_data)
        return back_to(request, "settings_retention", "Saved")
    if form.is_bound:
        return render(request, "data/retention.html#form", {"form": form}, status=422)
    context = {"form": form, "policy": policy, "counted": COUNTED, "is_scrub_pending": Residue.objects.exists()}
    context["next_pass_at_ms"] = next_at_ms = max(routines.next_at_ms(expiry.PASS, policy.pk) or 0, now_ms())
    if policy.ended_for_ms:
        before_ms = next_at_ms - policy.ended_for_ms
        context["goals"] = expiry.expired_goals(policy.pk, before_ms)[:COUNTED].count()
        context["cases"] = expiry.expired_cases(policy.pk, before_ms)[:COUNTED].count()
    return render(request, "data/retention.html", context)


@require_POST
@signed_in(Role.ADMIN)
def erase_case(request: PageRequest, case_id: str) -> HttpResponse:
    kept = removal.scenarios_of(case_queries.all_of(request.caller.workspace).filter(case_id=case_id), untied=True)
    erasure.erase_case(request.caller, case_id, request.POST.getlist("named"))
    still = "".join(
        f" The scenario {name} of “{owner}” was made from it and untied, so it is kept." for owner, name in kept
    )
    return back_to(request, "queue", f"The case has been erased.{still}")
