"""Talks to an IMAP server, under the same rules about private addresses as HTTP."""

import imaplib
import re
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta

import ssrfguard
from imap_tools.errors import MailboxFolderSelectError, MailboxLoginError, UnexpectedCommandStatusError
from imap_tools.mailbox import BaseMailBox
from imap_tools.query import AND, NOT, Header

from goals import egress
from goals.mail.models import Mailbox, Security
from goals.mail.oauth import tokens
from goals.mail.oauth.failures import NoAccess, TokenRefused, quoted
from orchestrations import limits
from orchestrations.spec.documents import storable
from orchestrations.tenancy import vault

SILENCE_S = 30
SESSION_S = 150
TOKEN_TIMEOUT_MS = 60_000
LONGEST_JOURNEY = timedelta(days=7)  # of a mail, from its Date to its arrival
HEADER_BYTES = 256 * limits.KIB


class MailboxFailure(Exception):
    """A mailbox cannot be used. The text is a sentence for an admin."""


class _Client(imaplib.IMAP4):
    """A connection that goes only to the addresses that were checked."""

    def __init__(self, connected: socket.socket, host: str) -> None:
        self._connected = connected
        super().__init__(host)

    def _create_socket(self, timeout: float | None) -> socket.socket:
        return self._connected

    def read(self, size: int) -> bytes:
        if size > limits.UPLOAD_BYTES + limits.MIB:
            raise self.abort("it sent more than was asked for")
        return super().read(size)


class Folder(BaseMailBox):
    """A selected folder. It avoids the library's `flag`, which also erases mail that is only marked as deleted."""

    def __init__(self, client: _Client) -> None:
        self._client = client
        super().__init__()

    def _get_mailbox_client(self) -> imaplib.IMAP4:
        return self._client

    def sign_in(self, username: str, password: str) -> None:
        if (username + password).isascii():
            self.login(username, password, None)
            return
        try:
            self.login_utf8(username, password, None)
        except imaplib.IMAP4.abort:
            raise
        except imaplib.IMAP4.error as error:
            raise MailboxLoginError(("NO", [str(error).encode()]), "OK") from None

    def sign_in_with(self, access: tokens.Access, username: str) -> None:
        answer = access.xoauth2(username)
        try:
            self.client.authenticate("XOAUTH2", lambda _: answer().encode())
        except imaplib.IMAP4.abort:
            raise
        except imaplib.IMAP4.error as error:
            raise _refused(access, username, error) from None

    def uid_validity(self) -> int:
        """Returns the folder's UIDVALIDITY. Call it once, after the folder is selected."""
        return int(self.client.response("UIDVALIDITY")[1][-1] or 0)

    def search(self, criteria: str) -> set[int]:
        return {int(uid) for uid in self.uids(criteria, charset=None)}

    def read_mail_since(self, since_ms: int) -> list[int]:
        """Lists the read mail that arrived since then. Its Date counts too, since a move can make old mail look new."""
        since = datetime.fromtimestamp(since_ms / 1000, UTC)
        day, too_old = (since - timedelta(days=1)).date(), (since - LONGEST_JOURNEY).date()  # a search knows no zones
        not_old = NOT(header=Header("Date", ""), sent_date_lt=too_old)
        found = self.search(str(AND(not_old, date_gte=day, seen=True, deleted=False)))
        return [uid for uid in sorted(found) if self._arrived_at_s(uid) >= since.timestamp()]

    def _arrived_at_s(self, uid: int) -> float:
        answers = [answer for answer in self._do("FETCH", uid, "(INTERNALDATE)") if isinstance(answer, bytes)]
        local = imaplib.Internaldate2tuple(b" ".join(answers))
        return time.mktime(local) if local else 0

    def size_bytes(self, uid: int) -> int | None:
        """Returns the mail's size, or None if it has gone meanwhile."""
        answers = [answer for answer in self._do("FETCH", uid, "(RFC822.SIZE)") if isinstance(answer, bytes)]
        found = re.search(rb"RFC822\.SIZE (\d+)", b" ".join(answers))
        return int(found[1]) if found else None

    def peek(self, uid: int, *, headers_only: bool = False) -> bytes | None:
        """Fetches a mail without marking it as read."""
        wanted = f"(BODY.PEEK[HEADER]<0.{HEADER_BYTES}>)" if headers_only else "(BODY.PEEK[])"
        return next((answer[1] for answer in self._do("FETCH", uid, wanted) if isinstance(answer, tuple)), None)

    def mark_seen(self, uid: int) -> None:
        self._do("STORE", uid, "+FLAGS.SILENT", r"(\Seen)")

    def mark_unseen(self, uid: int) -> None:
        self._do("STORE", uid, "-FLAGS.SILENT", r"(\Seen)")

    def _do(self, command: str, uid: int, *arguments: str) -> list[bytes | tuple[bytes, bytes] | None]:
        status, answers = self.client.uid(command, str(uid), *arguments)
        if status != "OK":
            raise UnexpectedCommandStatusError((status, answers), "OK")
        return answers


@contextmanager
def opened(box: Mailbox) -> Iterator[Folder]:
    """Signs in and selects the folder. Whatever goes wrong with the server is raised as a `MailboxFailure`."""
    place = f"{box.host}:{box.port}"
    try:
        with ExitStack() as sessions:
            if box.account_id:
                folder = tokens.use(box.account_id, lambda access, _: _select(box, sessions, access), TOKEN_TIMEOUT_MS)
            else:
                folder = _select(box, sessions)
            yield folder
            with suppress(imaplib.IMAP4.error, OSError):
                folder.client.logout()
    except ssrfguard.SSRFGuardError:
        raise MailboxFailure(egress.why_private(box.host)) from None
    except ssl.SSLCertVerificationError as error:
        raise MailboxFailure(f"The certificate of {place} cannot be trusted: {error.verify_message}") from None
    except ssl.SSLError:
        raise MailboxFailure(f"{place} does not speak TLS as expected. Check the port and the security.") from None
    except MailboxLoginError as error:
        raise MailboxFailure(f"{place} refused the user name or password: {_said(error)}") from None
    except MailboxFolderSelectError as error:
        raise MailboxFailure(f"The folder {box.folder} cannot be opened: {_said(error)}") from None
    except UnexpectedCommandStatusError as error:
        raise MailboxFailure(f"{place} answered: {_said(error)}") from None
    except imaplib.IMAP4.error as error:
        raise MailboxFailure(f"{place} broke off or refused: {storable(str(error))[:300]}") from None
    except OSError as error:
        cause = error.__cause__ if isinstance(error.__cause__, OSError) else error  # the guard wraps it
        raise MailboxFailure(f"Could not talk to {place}: {cause.strerror or cause}.") from None
    except (vault.Unreadable, NoAccess) as error:
        raise MailboxFailure(str(error)) from None


def _select(box: Mailbox, sessions: ExitStack, access: tokens.Access | None = None) -> Folder:
    folder = sessions.enter_context(_session(box))
    if access:
        folder.sign_in_with(access, box.username)
    else:
        folder.sign_in(box.username, vault.unseal(box.sealed_password))
    try:
        folder.folder.set(box.folder)
    except imaplib.IMAP4.error as error:
        if access and not isinstance(error, imaplib.IMAP4.abort):  # Microsoft may refuse a token only here, with BAD
            raise _refused(access, box.username, error) from None
        raise
    return folder


def _refused(access: tokens.Access, username: str, error: Exception) -> TokenRefused:
    provider, person = access.account.provider, access.account.username
    refusal = f"{provider.label} did not let {person} read the mail of {username}."
    return TokenRefused(f"{refusal} {provider.imap_advice} It said: {quoted(error)}")


def _said(error: UnexpectedCommandStatusError) -> str:
    words = [part for part in error.command_result[1] if isinstance(part, bytes)]
    return storable(b" ".join(words).decode(errors="replace"))[:300]


@contextmanager
def _session(box: Mailbox) -> Iterator[Folder]:
    """Cuts a connection off when its time is up, so that a server that drips cannot hold it past its lease."""
    plain = egress.connect(box.host, box.port, SILENCE_S)
    with ExitStack() as cleanup:
        cleanup.enter_context(plain)
        spare = cleanup.enter_context(plain.dup())  # TLS takes the original over
        alarm = threading.Timer(SESSION_S, _cut_off, [spare])
        alarm.daemon = True
        alarm.start()
        cleanup.callback(alarm.cancel)
        trust = ssl.create_default_context
        wire = trust().wrap_socket(plain, server_hostname=box.host) if box.security == Security.TLS else plain
        client = _Client(cleanup.enter_context(wire), box.host)
        cleanup.callback(_close, client)
        if box.security == Security.STARTTLS:
            client.starttls(trust())
        yield Folder(client)


def _cut_off(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _close(client: _Client) -> None:
    with suppress(OSError):
        client.shutdown()
