"""Sets up a workspace's way out for mail, and sends through it."""

from typing import Annotated, Literal

from django.db import transaction
from pydantic import Field

from goals import egress
from goals.deliveries import notification_mail
from goals.deliveries.failures import Down, InvalidSetting, Rejected, outside, require_admin, require_reachable
from goals.deliveries.models import MailServer, Security, Transport
from goals.mail import smtp
from goals.mail.letters import Letter, composed, new_message_id, plain_address
from goals.mail.models import Mailbox
from goals.mail.oauth import accounts, tokens
from goals.mail.oauth.failures import NoAccess
from orchestrations.spec.shapes import Shape, Word
from orchestrations.tenancy import audit, vault
from orchestrations.tenancy.access import Caller

NO_SERVER = "No mail server is set up. An admin can add one under Settings, Outgoing mail."
TEST_TIMEOUT_MS = 20_000
USUAL_PORTS = {"starttls": 587, "tls": 465, "none": 25}

Long = Annotated[str, Field(max_length=2_000)]


class MailSettings(Shape):
    from_address: Word
    from_name: Word = ""
    other_addresses: Annotated[list[Word], Field(max_length=50)] = []
    transport: Literal["smtp", "mailgun", "postmark", "resend", "sparkpost"] = "smtp"
    host: Word = ""
    port: Annotated[int, Field(ge=1, le=65_535)] | None = None
    security: Literal["starttls", "tls", "none"] = "starttls"
    username: Word = ""
    account: Word = ""  # the id of a connected account, which stands in for the server and its password
    api_url: Long = ""
    secret: Long = ""  # the password or API key. Without one, the stored one is kept.


def server_of(workspace_pk: int) -> MailServer | None:
    found: MailServer | None = MailServer.objects.filter(workspace=workspace_pk).first()
    return found


def own_addresses(workspace_pk: int) -> list[str]:
    """Returns the addresses that the desk sends from, and those of the accounts that it polls."""
    server = server_of(workspace_pk)
    polled = Mailbox.objects.filter(workspace=workspace_pk, username__contains="@").values_list("username", flat=True)
    return [*([server.from_address, *server.other_addresses] if server else []), *polled]


def send(server: MailServer | None, letter: Letter, timeout_ms: int) -> None:
    """Returns once the server has taken it, or raises `Undelivered`."""
    if server is None:
        raise Rejected(NO_SERVER)
    with outside():
        if server.account_id:
            _send_as(server.account_id, server, letter, timeout_ms)
        elif server.transport == Transport.SMTP:
            smtp.send(server, composed(letter), timeout_ms)
        else:
            from goals.mail import provider_apis  # only here is `requests` worth its memory

            provider_apis.send(server, composed(letter), timeout_ms)


def _send_as(account_pk: int, server: MailServer, letter: Letter, timeout_ms: int) -> None:
    try:
        tokens.use(account_pk, lambda access, left_ms: smtp.send(server, composed(letter), left_ms, access), timeout_ms)
    except NoAccess as failure:  # the mail is not at fault, so it waits until someone has connected again
        raise Down(str(failure)) from None


def send_test(caller: Caller, to: str) -> None:
    require_admin(caller)
    if (server := server_of(caller.workspace.pk)) is None:
        raise Rejected(NO_SERVER)
    text = f"{caller.actor.name} sent this to check that mail leaves {caller.workspace.name}. It does."
    sender, subject = server.from_address, "A test from Outlast"
    letter = Letter(to, subject, text, new_message_id(sender), sender, server.from_name, (), "auto-generated")
    send(server, letter, TEST_TIMEOUT_MS)


@transaction.atomic
def configure(caller: Caller, given: MailSettings) -> MailServer:
    require_admin(caller)
    before = server_of(caller.workspace.pk)
    server = MailServer(
        workspace=caller.workspace,
        transport=given.transport,
        from_address=_checked_sender("from_address", given.from_address),
        from_name=given.from_name.strip(),
        other_addresses=[_checked_sender("other_addresses", address) for address in given.other_addresses],
    )
    if given.account:
        _point_at_account(server, given.account)
    elif server.transport == Transport.SMTP:
        _point_at_host(server, given)
    elif api_url := given.api_url.strip():
        require_reachable("api_url", api_url)
        server.api_url = api_url
    if server.username or server.transport != Transport.SMTP:
        server.secret = _secret_for(server, given.secret, before)
    server.save()
    through = server.host or server.transport
    audit.record(caller.workspace, caller.actor.name, f"Set outgoing mail to go through {through}")
    if before is None:
        notification_mail.switch(caller.workspace, on=True)
    return server


@transaction.atomic
def remove(caller: Caller) -> None:
    require_admin(caller)
    if MailServer.objects.of(caller.workspace).delete()[0]:
        audit.record(caller.workspace, caller.actor.name, "Removed the server for outgoing mail")
    notification_mail.switch(caller.workspace, on=False)


def checked_address(field: str, given: str) -> str:
    if (address := plain_address(given)) is None:
        raise InvalidSetting(field, f"“{given}” is not a mail address like help@example.com.")
    return address


def _checked_sender(field: str, given: str) -> str:
    if not (address := checked_address(field, given)).isascii():
        raise InvalidSetting(field, "Before the @ it can hold only ASCII characters, or many servers would refuse it.")
    return address


def _point_at_account(server: MailServer, account_id: str) -> None:
    account = accounts.all_of(server.workspace).filter(account_id=account_id).exclude(username="").first()
    if account is None or server.transport != Transport.SMTP:
        raise InvalidSetting("account", "It must be an account that is connected, and goes only with SMTP.")
    server.account, server.security = account, Security.STARTTLS
    server.host, server.port = account.provider.smtp


def _point_at_host(server: MailServer, given: MailSettings) -> None:
    server.host, server.security = given.host.strip().strip("[]").lower(), given.security
    server.port, server.username = given.port or USUAL_PORTS[given.security], given.username.strip()
    if not server.host or server.host.count(":") == 1 or set(server.host) & set("/@?# "):
        raise InvalidSetting("host", "Give the server's name alone, like smtp.example.com.")
    require_reachable("host", egress.url_of(server.host, server.port))
    if server.username and given.security == "none":
        raise InvalidSetting("security", "A password is never sent without encryption.")
    if given.secret and not server.username:
        raise InvalidSetting("username", "A password needs a user name.")
    if not server.username.isascii():
        raise InvalidSetting("username", "It can hold only ASCII characters.")


def _secret_for(server: MailServer, secret: str, before: MailServer | None) -> str:
    if not (secret.isascii() and secret.isprintable()):
        raise InvalidSetting("secret", "It can hold only ASCII characters, on one line.")
    if secret:
        return vault.seal(secret)
    if before is None or not before.secret:
        raise InvalidSetting("secret", "Enter the password or API key.")
    # Or an admin could read a stored secret by pointing it at a server of their own.
    if any(getattr(server, name) != getattr(before, name) for name in ("transport", "host", "port", "api_url")):
        raise InvalidSetting("secret", "The server has changed, so enter the password or API key again.")
    return str(before.secret)
