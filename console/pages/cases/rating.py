"""The page at which a customer rates a case. Its link is all the proof that it asks for."""

import secrets

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from console.pages.forms import TextField, posted
from goals import engine
from goals.deliveries import rating_links
from goals.kernel import commands as c
from goals.models import Event
from orchestrations import limits
from orchestrations.spec import updates as u
from orchestrations.tenancy.actor import CUSTOMER

MOST_RATINGS = 20  # in one generation, since each is an event that is kept


class RatingForm(forms.Form):
    score = forms.ChoiceField(
        label="How was the help that you got?",
        choices=[(score, score.capitalize()) for score in u.SCORES],
        widget=forms.RadioSelect,
        error_messages={"required": "Choose Good or Bad."},
    )
    comment = TextField(label="Anything to add?", max_length=limits.LINE_CHARS, required=False)


@csrf_exempt  # no cookie is read, so a forged request gains nothing that its link does not give
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def rate(request: HttpRequest, secret: str) -> HttpResponse:
    """Asks for a rating and records it. The page shows nothing of the case, since the mail may have been passed on."""
    form = RatingForm(posted(request), label_suffix="")
    if (case := rating_links.case_at(secret)) is None:
        return render(request, "cases/rate.html", status=404)
    if form.is_valid() and Event.objects.filter(goal=case.goal_id, actor=CUSTOMER.name).count() >= MOST_RATINGS:
        form.add_error(None, f"This rating has been changed {MOST_RATINGS} times, and can be changed no more.")
    if not form.is_valid():
        return render(request, "cases/rate.html", {"form": form}, status=422 if form.errors else 200)
    command = c.Update(secrets.token_hex(16), u.Rate(**form.cleaned_data))
    engine.execute_on_case_as(CUSTOMER, case.workspace_id, case.orchestration.slug, case.key, command)
    return render(request, "cases/rate.html", {"rated": form.cleaned_data["score"]})
