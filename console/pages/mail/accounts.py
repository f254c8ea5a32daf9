"""The settings of accounts at Microsoft 365 and Gmail, and the way to the provider and back."""

from dataclasses import asdict
from typing import Any

from django import forms
from django.contrib import messages
from django.core.validators import RegexValidator
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from console.accounts import links, sso
from console.accounts.guard import PageRequest, signed_in
from console.pages.deliveries.forms import SettingsForm
from console.pages.forms import posted
from console.pages.responses import back_to
from goals.mail import mailboxes, servers
from goals.mail.models import MailAccount
from goals.mail.oauth import accounts
from goals.mail.oauth.accounts import App, SignIn
from goals.mail.oauth.failures import NoAccess, quoted
from goals.mail.oauth.providers import PROVIDERS
from orchestrations.clock import now_ms
from orchestrations.tenancy.actor import Role

SIGN_INS, FAILURE = "mail_sign_ins", "mail_account_failure"  # keys of the session
MOST_SIGN_INS = 5  # under way at once, in several tabs
STALE = "That sign-in was already used, took too long or began in another browser. If need be, connect again."

_ONE_WORD = RegexValidator(r"\A[!-~]+\Z", "Paste it as it is shown, without spaces.")
_PLAIN = {"autocomplete": "off", "spellcheck": "false"}


class AppForm(SettingsForm):
    client_id = forms.CharField(
        label="Client ID", max_length=256, validators=[_ONE_WORD], widget=forms.TextInput(_PLAIN)
    )
    tenant = forms.RegexField(
        r"\A[A-Za-z0-9][A-Za-z0-9.-]*\Z",
        label="Tenant ID",
        max_length=253,
        strip=True,
        widget=forms.TextInput(_PLAIN),
        error_messages={"invalid": "Enter only the ID, or a domain such as example.onmicrosoft.com."},
    )
    client_secret = forms.CharField(
        max_length=1_000,
        validators=[_ONE_WORD],
        widget=forms.PasswordInput({"autocomplete": "new-password"}, render_value=True),
        help_text="Its value, and not its ID. It is stored encrypted, and never shown again.",
    )

    def __init__(self, account: MailAccount, data: Any) -> None:
        super().__init__(data, initial={"client_id": account.client_id, "tenant": account.tenant})
        if not account.provider.has_tenants:
            del self.fields["tenant"]
        if account.pk:
            self.fields["client_secret"].required = False
            self.fields["client_secret"].help_text = "Leave it empty to keep the one that is saved."


@signed_in(Role.ADMIN)
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: PageRequest, account_id: str = "", kind: str = "") -> HttpResponse:
    caller = request.caller
    if not account_id and kind not in PROVIDERS:
        raise Http404
    account = accounts.get(caller.workspace, account_id) if account_id else accounts.unconnected(caller.workspace, kind)
    form = AppForm(account, posted(request))
    if saved := form.attempt(lambda: accounts.register(caller, account, App(**form.cleaned_data))):
        return _check(request, saved) if "check" in request.POST else _leave(request, saved)
    server = servers.server_of(caller.workspace.pk)
    context = {
        "account": account,
        "form": form,
        "redirect_uri": _redirect_uri(request),
        "failed": request.session.pop(FAILURE, ""),
        "mailboxes": mailboxes.all_of(caller.workspace).filter(account=account.pk or 0),
        "sends": account.pk and server and server.account_id == account.pk,
    }
    return render(request, "mail/account.html", context)


def _check(request: PageRequest, account: MailAccount) -> HttpResponse:
    try:
        accounts.check(request.caller, account)
    except NoAccess as failure:
        return _failed(request, account, str(failure))
    mailboxes.poll_all_of(account)
    messages.success(request, f"Saved. {account.provider.label} accepts the app and the sign-in.")
    return redirect("mail_account", account.account_id)


def _leave(request: PageRequest, account: MailAccount) -> HttpResponse:
    try:
        url, sign_in = accounts.begin_sign_in(request.caller, account, _redirect_uri(request))
    except NoAccess as failure:
        return _failed(request, account, str(failure))
    request.session[SIGN_INS] = [*request.session.get(SIGN_INS, []), asdict(sign_in)][-MOST_SIGN_INS:]
    return sso.leaving(request, url, account.provider.label)


@signed_in(Role.ADMIN)
@never_cache
@require_GET
def callback(request: PageRequest) -> HttpResponse:
    if (sign_in := _take_sign_in(request)) is None:
        messages.error(request, STALE)
        return redirect("settings_mailboxes")
    account = accounts.get(request.caller.workspace, sign_in.account_id)
    if not (code := request.GET.get("code")):
        said = quoted(request.GET.get("error_description") or request.GET.get("error") or "nothing")
        return _failed(request, account, f"The sign-in was cancelled or refused. {account.provider.label} said: {said}")
    is_first = not account.username
    try:
        accounts.finish_sign_in(request.caller, account, sign_in, code)
    except NoAccess as failure:
        return _failed(request, account, str(failure))
    mailboxes.poll_all_of(account)
    messages.success(request, f"Connected as {account.username}")
    return redirect("mail_account_mailbox" if is_first else "mail_account", account.account_id)


def _take_sign_in(request: PageRequest) -> SignIn | None:
    """Finds the sign-in that this browser began under the request's `state`, and forgets it."""
    begun, state = request.session.get(SIGN_INS, []), request.GET.get("state")
    request.session[SIGN_INS] = [one for one in begun if one["state"] != state]
    return next((SignIn(**one) for one in begun if one["state"] == state and one["ends_at_ms"] > now_ms()), None)


@signed_in(Role.ADMIN)
@require_POST
def remove(request: PageRequest, account_id: str) -> HttpResponse:
    accounts.remove(request.caller, accounts.get(request.caller.workspace, account_id))
    return back_to(request, "settings_mailboxes", "Removed the account")


def _redirect_uri(request: PageRequest) -> str:
    return links.absolute(request, reverse("mail_account_callback"))


def _failed(request: PageRequest, account: MailAccount, cause: str) -> HttpResponse:
    """Shows the cause on the account's page, where it stays in sight as a toast would not."""
    request.session[FAILURE] = cause
    return redirect("mail_account", account.account_id)
