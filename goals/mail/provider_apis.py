"""Hands a mail to a provider's API. Anymail writes the request, and the guarded door sends it."""

import io
import json
import mimetypes
import re
from typing import Any

import requests
from anymail.exceptions import AnymailError, AnymailRecipientsRefused
from django.core.mail import EmailMessage, get_connection
from requests.adapters import BaseAdapter

from goals import egress
from goals.deliveries.failures import Rejected, Unconfirmed, Undelivered, failure_of, refusal_of
from goals.deliveries.models import MailServer, Transport
from goals.mail.letters import ID_IN_REPORTS, ID_IN_REPORTS_CHARS
from orchestrations.spec.documents import Json
from orchestrations.tenancy import vault

_BRACES = {"{{": "opening_double", "}}": "closing_double", "{": "opening_single", "}": "closing_single"}


def send(server: MailServer, message: EmailMessage, timeout_ms: int) -> None:
    transport = Transport(server.transport)
    options = {"server_token" if transport == Transport.POSTMARK else "api_key": vault.unseal(server.secret)}
    if server.api_url:
        options["api_url"] = server.api_url
    _fit(message, transport)
    backend = get_connection(f"anymail.backends.{transport.value}.EmailBackend", False, **options)
    with requests.Session() as backend.session:
        backend.session.trust_env = False
        backend.session.adapters = {"": _Door(transport, timeout_ms)}
        try:
            backend.send_messages([message])
        except AnymailRecipientsRefused:
            raise Rejected(f"{transport.label} refused the address.") from None
        except AnymailError as error:
            answer = getattr(error, "response", None)
            if answer is None:
                raise Rejected(f"{transport.label} cannot take this mail: {error}") from None
            kind = Unconfirmed if answer.status_code < 300 else Rejected
            raise kind(f"{transport.label} answered {answer.status_code}: {answer.text}") from None
    refused: dict[str, Undelivered] = {
        address: Rejected(f"{transport.label} refused the address.")
        for address, fared in getattr(message, "anymail_status").recipients.items()  # noqa: B009 - anymail adds it
        if fared.status in ("invalid", "rejected", "failed")
    }
    if refused:
        raise refusal_of(refused, message.recipients())


def _fit(message: Any, transport: Transport) -> None:
    """Adds what a provider needs to send the mail as it is, and to name it in its reports."""
    own_id = message.extra_headers["Message-ID"].strip("<>")
    message.metadata = {ID_IN_REPORTS: own_id[:ID_IN_REPORTS_CHARS]}
    if transport == Transport.POSTMARK:
        message.extra_headers["X-PM-KeepID"] = "true"  # or it would replace our Message-ID
    if transport == Transport.RESEND:  # which drops a mail with a file whose type is not that of its name
        for part in message.attachments:
            if by_name := mimetypes.guess_type(part.get_filename() or "")[0]:
                part.replace_header("Content-Type", by_name)


def _without_templates(body: bytes) -> bytes:
    """Escapes the braces in a request to SparkPost, which takes the text and headers of any mail for a template."""
    request = json.loads(body)
    content = request["content"]
    templates = ("subject", "text", "html", "from", "headers")
    content |= {name: _escaped(content[name]) for name in templates if name in content}
    return json.dumps(request).encode()


def _escaped(value: Json) -> Json:
    def macros(run: re.Match[str]) -> str:
        return "".join("{{" + _BRACES[braces] + "_curly()}}" for braces in re.findall(r"\{\{|\}\}|.", run[0]))

    if isinstance(value, dict):
        return {name: _escaped(inner) for name, inner in value.items()}
    return re.sub(r"[{}]{2,}", macros, value) if isinstance(value, str) else value


class _Door(BaseAdapter):
    def __init__(self, transport: Transport, timeout_ms: int) -> None:
        self._transport, self._timeout_ms = transport, timeout_ms

    def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
        body = request.body.encode() if isinstance(request.body, str) else request.body
        assert isinstance(body, bytes)
        body = _without_templates(body) if self._transport == Transport.SPARKPOST else body
        left_to_the_door = ("content-length", "connection", "accept-encoding")
        headers = {name: str(value) for name, value in request.headers.items() if name.lower() not in left_to_the_door}
        try:
            answer = egress.send("POST", request.url or "", headers=headers, body=body, timeout_ms=self._timeout_ms)
        except egress.MaybeReceived as failure:
            raise Unconfirmed(str(failure)) from None
        if answer.is_retryable:
            error = f"{self._transport.label} answered {answer.status}: {answer.text}"
            raise failure_of(answer, error) if answer.did_nothing else Unconfirmed(error)
        # Given no headers, requests has no redirect to follow.
        response = requests.Response()
        response.status_code, response.raw, response.request = answer.status, io.BytesIO(answer.body), request
        return response

    def close(self) -> None:
        pass
