"""What the views of these pages share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django import forms
from django.http import HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from console.accounts.guard import PageRequest, signed_in
from console.pages.responses import refused
from goals import live, topics
from orchestrations.errors import NotFound, Refusal
from orchestrations.tenancy.actor import Role


def changing(role: Role = Role.ADMIN) -> Callable[[Callable[..., HttpResponse]], Callable[..., HttpResponseBase]]:
    """A refusal shows beside what was pressed. Open pages look again, which ends the stream of whoever was removed."""

    def decorate(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponseBase]:
        @wraps(view)
        def answering(request: PageRequest, /, **arguments: Any) -> HttpResponse:
            try:
                response = view(request, **arguments)
            except Refusal as refusal:
                return refused(refusal, 404 if isinstance(refusal, NotFound) else 409)
            if request.method == "POST":
                live.wake([topics.workspace(request.caller.workspace.pk)])
            return response

        return never_cache(signed_in(role)(answering))

    return decorate


def posted(request: PageRequest) -> QueryDict | None:
    """A form with nothing ticked is posted empty."""
    return request.POST if request.method == "POST" else None


def dialog(request: PageRequest, form: forms.Form, title: str, verb: str, lead: str = "") -> HttpResponse:
    context = {"form": form, "title": title, "verb": verb, "lead": lead}
    return render(request, "access/form_dialog.html", context, status=422 if form.errors else 200)
