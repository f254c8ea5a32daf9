from allauth.account.utils import perform_login
from django.contrib.auth import logout
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from console.accounts.guard import WORKSPACE_SESSION_KEY
from orchestrations.tenancy import access
from orchestrations.tenancy.models import Membership


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def login_link(request: HttpRequest, secret: str) -> HttpResponse:
    """Mail scanners and chat previews open links, so only the button uses this one up."""
    if request.method == "POST":
        if membership := access.redeem_login_link(secret):
            return _sign_in(request, membership)
    elif link := access.find_login_link(secret):
        return render(request, "account/login_link.html", {"membership": link.membership})
    life_minutes = access.LOGIN_LINK_LIFE_MS // 60_000
    return render(request, "account/login_link_spent.html", {"life_minutes": life_minutes}, status=410)


def _sign_in(request: HttpRequest, membership: Membership) -> HttpResponse:
    logout(request)
    request.session[WORKSPACE_SESSION_KEY] = membership.workspace_id
    response: HttpResponse = perform_login(request, membership.user)
    return response
