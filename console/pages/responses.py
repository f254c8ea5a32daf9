"""Answers that the console's scripts understand."""

from urllib.parse import quote

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.cache import patch_vary_headers
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event


def is_refresh(request: HttpRequest) -> bool:
    """Tells whether a live region is asking, and not a person."""
    return "Live-Refresh" in request.headers


def unchanged(request: HttpRequest, version: int | str) -> HttpResponse | None:
    """Answers with nothing if the region that asks already has this `data-version`. Call it before costly reads."""
    if request.headers.get("Live-Version") != quote(str(version), safe="!*'()"):
        return None
    return HttpResponse(status=204, headers={"Cache-Control": "no-store"})


def page_or_partial(request: HttpRequest, template: str, partial: str, context: dict[str, object]) -> HttpResponse:
    """Renders the `partialdef` for htmx and live regions, and the whole page for a visit, a reload and Back."""
    response = render(request, f"{template}#{partial}" if "HX-Request" in request.headers else template, context)
    patch_vary_headers(response, ["HX-Request"])
    return response


def done(message: str = "", tone: str = "success") -> HttpResponse:
    """Reports success: the page shows the message, closes the form's dialog and refreshes its live regions."""
    response = HttpResponse(status=204)
    return trigger_client_event(response, "toast", {"message": message, "tone": tone}) if message else response


def back_to(request: HttpRequest, url_name: str, message: str, *ids: str) -> HttpResponse:
    """Reports success by going to another page, which shows the message."""
    messages.success(request, message)
    return HttpResponseClientRedirect(reverse(url_name, args=ids))


def refused(sentence: str, status: int = 409) -> HttpResponse:
    """Refuses with a sentence, which the page shows beside the form or button that asked, keeping what was typed."""
    return HttpResponse(sentence, status=status, content_type="text/plain; charset=utf-8")


def refused_form(form: BaseForm, status: int = 422) -> HttpResponse:
    """Refuses with a form's errors as a sentence, for a form that is not drawn again."""
    return refused(" ".join(str(error) for errors in form.errors.values() for error in errors), status)


def form_dialog(
    request: HttpRequest,
    form: BaseForm,
    title: str,
    verb: str,
    lead: str = "",
    *,
    wide: bool = False,
    danger: bool = False,
) -> HttpResponse:
    """Draws a form in a dialog, for `hx-target="#dialog"`. It is posted to the address that drew it."""
    context = {"form": form, "title": title, "verb": verb, "lead": lead, "wide": wide, "danger": danger}
    return render(request, "components/forms/dialog.html", context, status=422 if form.errors else 200)
