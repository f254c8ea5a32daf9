"""Registers an account's app, connects the account and removes it."""

import secrets
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, RestrictedError

from goals.deliveries.failures import InvalidSetting, require_admin
from goals.deliveries.models import MailServer
from goals.live import wakes
from goals.mail.models import MailAccount, Mailbox
from goals.mail.oauth import tokens
from goals.mail.oauth.failures import NoAccess
from goals.workers.pool import release_connection
from orchestrations.clock import now_ms
from orchestrations.errors import Conflict, NotFound
from orchestrations.tenancy import audit, vault
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.models import Workspace

SIGN_IN_MS = 1_800_000
CHECK_TIMEOUT_MS = 20_000


class AccountNotFound(NotFound):
    code = "mail_account_not_found"


class AccountInUse(Conflict):
    code = "mail_account_in_use"


@dataclass(frozen=True)
class App:
    """What an admin has registered with a provider."""

    client_id: str
    client_secret: str = field(default="", repr=False)  # without one, the stored one is kept
    tenant: str = ""


@dataclass(frozen=True)
class SignIn:
    """A visit to a provider, which the admin's session remembers until they come back with its `state`."""

    account_id: str
    redirect_uri: str
    state: str
    verifier: str  # for PKCE
    ends_at_ms: int


def all_of(workspace: Workspace) -> QuerySet[MailAccount]:
    rows: QuerySet[MailAccount] = MailAccount.objects.of(workspace)
    return rows.order_by("pk")


def get(workspace: Workspace, account_id: str) -> MailAccount:
    if (found := all_of(workspace).filter(account_id=account_id).first()) is None:
        raise AccountNotFound("This workspace has no such mail account.")
    return found


def unconnected(workspace: Workspace, kind: str) -> MailAccount:
    """Returns the account that a first sign-in is for. A second try takes up the one that was begun."""
    begun = all_of(workspace).filter(kind=kind, username="").first()
    return begun or MailAccount(workspace=workspace, kind=kind)


def in_trouble(workspace: Workspace) -> QuerySet[MailAccount]:
    """Lists the accounts that are denied access, and that mail depends on."""
    polled = Exists(Mailbox.objects.filter(account=OuterRef("pk"), enabled=True))
    sends = Exists(MailServer.objects.filter(account=OuterRef("pk")))
    return all_of(workspace).filter(polled | sends, failing_since_ms__isnull=False)


@transaction.atomic
def register(caller: Caller, account: MailAccount, app: App) -> MailAccount:
    """Saves an account's app. A sign-in outlives a new client secret, but belongs to its client and tenant."""
    require_admin(caller)
    if account.pk:
        account = all_of(caller.workspace).select_for_update(no_key=True).get(pk=account.pk)
    is_another = (app.client_id, app.tenant) != (account.client_id, account.tenant)
    if not app.client_secret and app.client_id != account.client_id:
        raise InvalidSetting("client_secret", "Enter the client secret of this app.")
    if not (is_another or app.client_secret):
        return account
    if is_another and account.username:
        account.sealed_refresh_token = account.sealed_access_token = ""
        account.error, account.failing_since_ms = tokens.NOT_CONNECTED, account.failing_since_ms or now_ms()
    account.client_id, account.tenant = app.client_id, app.tenant
    account.sealed_client_secret = vault.seal(app.client_secret) or account.sealed_client_secret
    account.refresh_at_ms = account.answered_at_ms = 0
    account.version += is_another  # a refresh that is under way for the same app must keep what it gets
    account.save()
    _record(caller, f"Saved the app {app.client_id} for {account.provider.label}")
    return account


def check(caller: Caller, account: MailAccount) -> None:
    """Asks the provider for a new token now, or raises `NoAccess`."""
    require_admin(caller)
    all_of(caller.workspace).filter(pk=account.pk).update(refresh_at_ms=0, answered_at_ms=0)
    tokens.use(account.pk, lambda *_: None, CHECK_TIMEOUT_MS)


def begin_sign_in(caller: Caller, account: MailAccount, redirect_uri: str) -> tuple[str, SignIn]:
    """Returns where to send the admin, and what to remember of it."""
    from goals.mail.oauth import client

    require_admin(caller)
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(48)
    url = client.authorization_url(account, redirect_uri, state, verifier)
    return url, SignIn(account.account_id, redirect_uri, state, verifier, now_ms() + SIGN_IN_MS)


def finish_sign_in(caller: Caller, account: MailAccount, sign_in: SignIn, code: str) -> None:
    """Trades the code for tokens and stores them. If it raises `NoAccess`, an earlier sign-in is untouched."""
    from goals.mail.oauth import client

    require_admin(caller)
    release_connection()
    provider, grant = account.provider, client.redeem(account, sign_in.redirect_uri, code, sign_in.verifier)
    if grant.scope is not None and not provider.allows_mail(grant.scope):
        raise NoAccess("Access to mail was not allowed. Connect again, and allow all that is asked for.")
    if not grant.refresh_token:
        raise NoAccess(f"{provider.label} gave no lasting access. Allow the app offline access, and connect again.")
    username = client.username_in(account, grant)
    if account.username not in ("", username) and not provider.has_shared_mailboxes and _is_used(account):
        raise NoAccess(f"You signed in as {username}, but this is the account of {account.username}.")
    with transaction.atomic():
        same_app = all_of(caller.workspace).filter(pk=account.pk, client_id=account.client_id, tenant=account.tenant)
        if not same_app.update(**tokens.columns_of(grant), username=username):
            raise NoAccess("Someone changed the app meanwhile. Connect again.")
        _record(caller, f"Connected {provider.label} as {username}")
    account.refresh_from_db()


@transaction.atomic
def remove(caller: Caller, account: MailAccount) -> None:
    require_admin(caller)
    try:
        account.delete()
    except RestrictedError:
        raise AccountInUse("It is in use. First remove its mailboxes, and send outgoing mail another way.") from None
    _record(caller, f"Removed the mail account “{account}”")


def _is_used(account: MailAccount) -> bool:
    return Mailbox.objects.filter(account=account).exists() or MailServer.objects.filter(account=account).exists()


def _record(caller: Caller, what: str) -> None:
    audit.record(caller.workspace, caller.actor.name, what)
    wakes.wake_pages(caller.workspace.pk)
