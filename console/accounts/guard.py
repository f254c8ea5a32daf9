"""What a page needs to know about its visitor."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, cast
from urllib.parse import urlsplit

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.cache import patch_cache_control
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from orchestrations.tenancy.access import Caller, caller_for
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Membership

WORKSPACE_SESSION_KEY = "workspace_id"

_Params = ParamSpec("_Params")


class PageRequest(HttpRequest):
    """The request as a view behind `signed_in` gets it."""

    caller: Caller
    htmx: HtmxDetails


def signed_in(
    role: Role = Role.VIEWER,
) -> Callable[
    [Callable[Concatenate[PageRequest, _Params], HttpResponseBase]],
    Callable[Concatenate[HttpRequest, _Params], HttpResponseBase],
]:
    """Lets in members who have at least this role, and sets `request.caller`."""

    def decorate(
        view: Callable[Concatenate[PageRequest, _Params], HttpResponseBase],
    ) -> Callable[Concatenate[HttpRequest, _Params], HttpResponseBase]:
        @wraps(view)
        def guarded(request: HttpRequest, /, *args: _Params.args, **kwargs: _Params.kwargs) -> HttpResponseBase:
            page_request = cast(PageRequest, request)
            if not request.user.is_authenticated:
                return _to_sign_in(page_request)
            caller = session_caller(request)
            if caller is None:
                return render(request, "account/no_workspace.html", status=403)
            page_request.caller = caller
            if not caller.actor.at_least(role):
                return render(request, "403.html", {"needed_role": role}, status=403)
            response = view(page_request, *args, **kwargs)
            if not response.has_header("Cache-Control"):
                patch_cache_control(response, private=True, no_cache=True)
            return response

        return guarded

    return decorate


def session_caller(request: HttpRequest) -> Caller | None:
    """The visitor in the workspace that they signed in to, or else in the first that they joined.

    It is read anew for each request, so a changed role or a removal takes effect at once.
    """
    if not request.user.is_authenticated:
        return None
    memberships = list(Membership.objects.filter(user=request.user).select_related("workspace", "user").order_by("pk"))
    chosen_id = request.session.get(WORKSPACE_SESSION_KEY)
    candidates = [membership for membership in memberships if membership.workspace_id == chosen_id] or memberships
    return caller_for(candidates[0]) if candidates else None


def caller_context(request: HttpRequest) -> dict[str, Caller | None]:
    """Gives templates `caller`, also on error pages, which no guard has seen."""
    if hasattr(request, "caller"):
        return {"caller": request.caller}
    return {"caller": session_caller(request) if hasattr(request, "user") else None}


def _to_sign_in(request: PageRequest) -> HttpResponse:
    if not request.htmx:
        return redirect_to_login(request.get_full_path())
    # htmx would follow a redirect and swap the sign-in page into a fragment. Come back to the page, not the fragment.
    page = urlsplit(request.htmx.current_url_abs_path or "/")._replace(fragment="").geturl()
    return HttpResponseClientRedirect(redirect_to_login(page).url, status=401)
