"""Hands a mail to an SMTP server, under the same rules about private addresses as HTTP."""

import copy
import smtplib
import socket
import ssl
import threading
from contextlib import closing, suppress
from email.utils import parseaddr

import ssrfguard
from django.core.mail import EmailMessage

from goals import egress
from goals.deliveries.failures import Deferred, Down, Rejected, Unconfirmed, Undelivered, refusal_of
from goals.deliveries.models import MailServer, Security
from goals.mail.oauth.failures import TokenRefused, quoted
from goals.mail.oauth.tokens import Access
from orchestrations.tenancy import vault


def send(server: MailServer, message: EmailMessage, timeout_ms: int, access: Access | None = None) -> None:
    place, password = f"{server.host}:{server.port}", vault.unseal(server.secret)
    try:
        with closing(_Session(server, timeout_ms / 1000)) as session:
            session.begin(password, access)
            session.hand_over(message)
    except ssrfguard.SSRFGuardError:
        raise Rejected(egress.why_private(server.host)) from None
    except ssl.SSLCertVerificationError as error:
        raise Rejected(f"The certificate of {place} cannot be trusted: {error.verify_message}") from None
    except smtplib.SMTPAuthenticationError as error:
        raise _answered(error.smtp_code, error.smtp_error, "refused the user name or password") from None
    except smtplib.SMTPResponseException as error:
        raise _answered(error.smtp_code, error.smtp_error, "answered") from None
    except smtplib.SMTPServerDisconnected:
        raise Down(f"The mail server {place} broke off, or did not answer in time.") from None
    except smtplib.SMTPException as error:  # it lacks STARTTLS, or any way to sign in
        raise Rejected(f"The mail server {place} cannot be used as it is set up: {error}") from None
    except OSError as error:
        cause = error.__cause__ if isinstance(error.__cause__, OSError) else error  # the guard wraps the system's words
        raise Down(f"Could not connect to the mail server {place}: {cause.strerror or cause}.") from None


def _answered(code: int, words: bytes | str, verb: str) -> Undelivered:
    text = f"The mail server {verb}: {code} {words.decode(errors='replace') if isinstance(words, bytes) else words}"
    return Rejected(text) if code >= 500 else Down(text) if code == 421 else Deferred(text)


def _addressed_to_none_of(addresses: list[str], message: EmailMessage) -> EmailMessage:
    rest = copy.copy(message)
    rest.to, rest.cc = ([one for one in people if one not in addresses] for people in (message.to, message.cc))
    return rest


def _in_utf_8(message: EmailMessage) -> bytes:
    """Writes the mail with its recipients as they are (RFC 6532). Django would encode them past recognition."""
    unaddressed = _addressed_to_none_of(message.recipients(), message)
    listed = {"To": message.to, "Cc": message.cc}
    head = "".join(name + ": " + ",\r\n ".join(people) + "\r\n" for name, people in listed.items() if people)
    rest: bytes = unaddressed.message().as_bytes(linesep="\r\n")
    return head.encode() + rest


class _Session(smtplib.SMTP):
    """A session that connects only to the addresses that were checked, and is cut off when its time is up."""

    def __init__(self, server: MailServer, timeout_s: float) -> None:
        super().__init__(local_hostname=server.from_address.rpartition("@")[2], timeout=timeout_s)
        self._server, self._host = server, server.host  # `starttls` holds the certificate against `_host`
        self._spare: socket.socket | None = None
        self._has_begun_data = False
        self._alarm = threading.Timer(timeout_s, self._cut_off)
        self._alarm.daemon = True

    def begin(self, password: str, access: Access | None) -> None:
        server = self._server
        self._alarm.start()
        code, greeting = self.connect(server.host, server.port)
        if code != 220:
            raise smtplib.SMTPConnectError(code, greeting)
        if server.security == Security.STARTTLS:
            self.starttls(context=ssl.create_default_context())
        self.ehlo_or_helo_if_needed()
        if access:
            self._sign_in_with(access)
        elif server.username:
            self.login(server.username, password)

    def _sign_in_with(self, access: Access) -> None:
        """Signs in as the person, also to send for a shared mailbox, whose own name Microsoft refuses here."""
        provider, person = access.account.provider, access.account.username
        try:
            self.auth("XOAUTH2", access.xoauth2(person))
        except smtplib.SMTPAuthenticationError as error:
            words = error.smtp_error.decode(errors="replace") if isinstance(error.smtp_error, bytes) else ""
            refusal, said = f"{provider.label} did not let {person} send mail.", quoted(f"{error.smtp_code} {words}")
            if error.smtp_code < 500:
                raise Down(f"{refusal} It said: {said}") from None
            raise TokenRefused(f"{refusal} {provider.smtp_advice} It said: {said}") from None

    def hand_over(self, message: EmailMessage) -> None:
        options = ["BODY=8BITMIME"] if self.has_extn("8bitmime") else []
        everyone, refused = message.recipients(), dict[str, Undelivered]()
        foreign = [address for address in everyone if not address.isascii()]
        if foreign and self.has_extn("smtputf8"):
            options.append("SMTPUTF8")
            content = _in_utf_8(message)
        else:
            lack = "because it does not offer SMTPUTF8"
            refused |= {one: Rejected(f"The mail server cannot send to {one}, {lack}.") for one in foreign}
            content = _addressed_to_none_of(foreign, message).message().as_bytes(linesep="\r\n")
        if wanted := [address for address in everyone if address not in refused]:
            answers = self._offer(parseaddr(message.from_email)[1], wanted, content, options)
            refused |= {address: _answered(*answer, "refused the address") for address, answer in answers.items()}
        with suppress(OSError):  # the mail is theirs by now, however the goodbye goes
            self.quit()
        if refused:
            raise refusal_of(refused, everyone)

    def _offer(self, sender: str, to: list[str], content: bytes, options: list[str]) -> dict[str, tuple[int, bytes]]:
        """Sends the mail, and returns the answer for each address that was refused."""
        try:
            return self.sendmail(sender, to, content, options)
        except smtplib.SMTPRecipientsRefused as error:  # a 421 ends the session before the others are asked
            last = list(error.recipients.values())[-1]
            return {address: error.recipients.get(address, last) for address in to}
        except OSError as error:
            is_refusal = isinstance(error, smtplib.SMTPResponseException) and error.smtp_code >= 400
            if self._has_begun_data and not is_refusal:
                raise Unconfirmed("The mail server broke off, or fell silent, once it had the mail.") from None
            raise

    def getreply(self) -> tuple[int, bytes]:
        code, words = super().getreply()
        self._has_begun_data |= code == 354
        return code, words

    def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
        plain = egress.connect(host, port, timeout)
        self._spare = plain.dup()  # TLS takes the original over
        if self._server.security == Security.TLS:
            return ssl.create_default_context().wrap_socket(plain, server_hostname=host)
        return plain

    def _cut_off(self) -> None:
        with suppress(OSError):
            if self._spare:
                self._spare.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._alarm.cancel()
        if self._spare:
            self._spare.close()
        super().close()
