"""What the buttons of these pages share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from console.accounts.guard import PageRequest, signed_in
from console.pages.responses import refused
from goals.deliveries.failures import Undelivered
from orchestrations.errors import NotFound, Refusal
from orchestrations.tenancy.actor import Role


def button(role: Role = Role.ADMIN) -> Callable[[Callable[..., HttpResponse]], Callable[..., HttpResponseBase]]:
    """For a view that is posted to. A refusal or a failed test is shown beside whatever was pressed."""

    def decorate(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponseBase]:
        @wraps(view)
        def answering(request: PageRequest, /, **arguments: Any) -> HttpResponse:
            try:
                return view(request, **arguments)
            except (Refusal, Undelivered) as error:
                return refused(str(error), 404 if isinstance(error, NotFound) else 409)

        return require_POST(signed_in(role)(answering))

    return decorate


def back_to(request: PageRequest, url_name: str, message: str) -> HttpResponse:
    messages.success(request, message)
    return HttpResponseClientRedirect(reverse(url_name))
