"""Single sign-on by OpenID Connect.

An identity reaches an account in two ways only: its owner links it while signed in, or it accepts an invitation and
gets a new one. Addresses are never matched, since nobody has verified the ones that accounts here carry.
"""

import hashlib
import logging
from typing import Any

import requests
from allauth.account.adapter import get_adapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount, SocialLogin
from allauth.socialaccount.providers.openid_connect import views as oidc
from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from console.accounts import rules
from console.accounts.links import INVITATION_PREFIX
from orchestrations.errors import Refusal
from orchestrations.tenancy import audit, invitations
from orchestrations.tenancy.models import Invitation, User

SIGN_ON_FIRST = "One of your workspaces requires single sign-on. Sign in with the identity that is linked first."

logger = logging.getLogger(__name__)


def name() -> str:
    """Returns what people call the provider, or an empty string where there is none."""
    return next((app["name"] for app in _apps()), "")


def is_linked(user: User) -> bool:
    return bool(SocialAccount.objects.filter(user=user).exists())


@transaction.atomic
def unlink(user: User) -> None:
    if SocialAccount.objects.filter(user=user).delete()[0]:
        audit.record_for(user, "Unlinked single sign-on from their account")


@never_cache
@require_POST
def start(request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        response: HttpResponse = oidc.login(request, provider_id)
    except (requests.RequestException, KeyError) as error:
        logger.error("The provider at OUTLAST_OIDC_ISSUER did not describe itself: %r", error)
        return _failed(request, "It did not answer. The server’s log has the cause.", 502)
    return leaving(request, url, name()) if (url := response.get("Location")) else response


def leaving(request: HttpRequest, url: str, provider: str) -> HttpResponse:
    """Sends the visitor to a provider through a page, since `form-action` forbids a redirect to another site."""
    response = render(request, "account/sso_leaving.html", {"url": url, "sso": provider})
    response["Refresh"] = f"0; url={url}"
    return response


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def populate_user(self, request: HttpRequest, sociallogin: SocialLogin, data: dict[str, Any]) -> User:
        """Ties the account to its issuer, so that after a change of provider the same subject finds nobody."""
        issuer = _apps()[0]["settings"]["server_url"]
        sociallogin.account.uid = hashlib.sha256(f"{issuer} {sociallogin.account.uid}".encode()).hexdigest()
        user: User = super().populate_user(request, sociallogin, data)
        return user

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        if sociallogin.is_existing:
            return
        if sociallogin.state.get("process") == "connect":
            user = request.user
            if isinstance(user, User) and is_linked(user) and not rules.may_change_identity(request, user):
                raise ImmediateHttpResponse(_failed(request, SIGN_ON_FIRST, 403))
            return
        invitation = invitations.find(sociallogin.state.get("next", "").removeprefix(f"/{INVITATION_PREFIX}"))
        if invitation is None:
            raise ImmediateHttpResponse(render(request, "account/sso_unknown.html", {"sso": name()}, status=403))
        try:
            _join(request, sociallogin, invitation)
        except Refusal as refusal:
            raise ImmediateHttpResponse(_failed(request, refusal.detail, 409)) from None

    def on_authentication_error(self, request: HttpRequest, *_: Any, exception: Any = None, **__: Any) -> None:
        if exception:
            logger.warning("Single sign-on failed: %s", exception)
        raise ImmediateHttpResponse(_failed(request, "It was cancelled, refused or took too long.", 401))

    def get_connect_redirect_url(self, request: HttpRequest, socialaccount: Any) -> str:
        return reverse("settings_account")


@transaction.atomic
def _join(request: HttpRequest, sociallogin: SocialLogin, invitation: Invitation) -> None:
    email = next((one.email for one in sociallogin.email_addresses if one.verified), invitation.email)
    username = get_adapter().generate_unique_username([sociallogin.user.username, email, "user"])
    member = invitations.accept_as_new(invitation, username, email, None)
    sociallogin.connect(request, member.user)
    sociallogin.state["next"] = "/"


def _apps() -> list[dict[str, Any]]:
    return settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"]


def _failed(request: HttpRequest, cause: str, status: int) -> HttpResponse:
    return render(request, "account/sso_failed.html", {"sso": name(), "cause": cause}, status=status)
