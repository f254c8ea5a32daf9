"""Answers that the console's scripts understand."""

from urllib.parse import quote

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import patch_vary_headers
from django_htmx.http import trigger_client_event

from orchestrations.errors import Refusal


def is_refresh(request: HttpRequest) -> bool:
    """Whether a live region is asking, and not a person."""
    return "Live-Refresh" in request.headers


def unchanged(request: HttpRequest, version: int | str) -> HttpResponse | None:
    """An empty answer, if the region that asks already has this `data-version`. Call it before the costly reads."""
    if request.headers.get("Live-Version") != quote(str(version), safe="!*'()"):
        return None
    return HttpResponse(status=204, headers={"Cache-Control": "no-store"})


def page_or_partial(request: HttpRequest, template: str, partial: str, context: dict[str, object]) -> HttpResponse:
    """Only the template's `partialdef` for htmx and live regions; the whole page for a visit, a reload and Back."""
    response = render(request, f"{template}#{partial}" if "HX-Request" in request.headers else template, context)
    patch_vary_headers(response, ["HX-Request"])
    return response


def done(message: str = "") -> HttpResponse:
    """It worked. The page shows the message, closes the form's dialog and refreshes its live regions."""
    response = HttpResponse(status=204)
    return with_toast(response, message) if message else response


def refused(reason: Refusal | str, status: int = 409) -> HttpResponse:
    """The page shows the sentence beside the form or button that asked, and keeps what was typed."""
    return HttpResponse(str(reason), status=status, content_type="text/plain; charset=utf-8")


def with_toast(response: HttpResponse, message: str, tone: str = "success") -> HttpResponse:
    """For an answer to htmx. Before a redirect, use `django.contrib.messages`."""
    return trigger_client_event(response, "toast", {"message": message, "tone": tone})
