"""The only outbound HTTP: one request on one connection to a checked address, bounded in size and in time.

IMAP and SMTP get their sockets here too, under the same rules about private addresses.
"""

import socket
import ssl
import threading
import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

import httpx
import ssrfguard
from django.conf import settings
from ssrfguard.httpx import SafeTransport

from orchestrations import limits
from orchestrations.clock import now_ms
from orchestrations.hosts import read_listed
from orchestrations.spec.headers import header_problem

CONNECT_TIMEOUT_S = 10
HEADERS = {"User-Agent": "Outlast", "Accept": "*/*", "Accept-Encoding": "gzip"}

_loading = threading.Lock()


class Failure(Exception):
    """A request has failed. The text, for an operator, names the host but not the path, query or headers."""


class NotSent(Failure):
    """Plainly, nothing was sent. Another try may work."""


class Refused(NotSent):
    """The request is malformed, or its address is not allowed. Another try would end the same way."""


class MaybeReceived(Failure):
    """The far side may have acted on the request."""


class TooLarge(MaybeReceived):
    """A 2xx answer went past the limit."""


@dataclass(frozen=True)
class Response:
    status: int
    headers: httpx.Headers
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        charset = httpx.Response(self.status, headers=self.headers).charset_encoding
        with suppress(LookupError, ValueError):  # a name that is no text encoding
            return self.body.decode(charset or "utf-8", "replace")
        return self.body.decode(errors="replace")

    @property
    def is_retryable(self) -> bool:
        return self.status in (408, 429) or self.status >= 500

    @property
    def did_nothing(self) -> bool:
        """Says whether the status says that the request was turned away.

        A 303 points to the result of one that was done.
        """
        return (300 <= self.status < 500 and self.status != 303) or self.status == 503

    @property
    def retry_after_ms(self) -> int:
        """Reads `Retry-After`, which is a number of seconds or a date."""
        value = self.headers.get("Retry-After", "")
        with suppress(ValueError, OverflowError):
            return max(0, int(min(float(value) * 1000, limits.DURATION_MS)))
        with suppress(ValueError, OverflowError):
            date = parsedate_to_datetime(value)
            at_ms = int(date.replace(tzinfo=date.tzinfo or UTC).timestamp() * 1000)
            return max(0, min(at_ms - now_ms(), limits.DURATION_MS))
        return 0


def send(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
    timeout_ms: int,
    max_bytes: int = limits.VALUE_BYTES,
    enough: Callable[[bytes], bool] | None = None,
) -> Response:
    """Returns the answer whatever its status, or raises a `Failure`. A redirect is an answer like any other.

    The body of an answer other than 2xx is cut at `max_bytes`. `enough` ends a body that the far side keeps open.
    """
    request = _request(method, url, headers or {}, body)
    host, watch = request.url.netloc.decode(), _Watch(timeout_ms / 1000)
    waits = httpx.Timeout(timeout_ms / 1000, connect=min(timeout_ms / 1000, CONNECT_TIMEOUT_S))
    request.extensions = {"timeout": waits.as_dict(), "trace": watch.trace}
    try:
        # With no client above the transport, there is nothing to follow a redirect, keep a cookie or use a proxy.
        with watch, SafeTransport(policy=policy_for(request.url), verify=_trust()) as transport:
            answer = transport.handle_request(request)
            content = _read(answer, max_bytes, enough, watch)
    except ssrfguard.SSRFGuardError as error:
        raise Refused(_why_refused(request.url, error)) from None
    except (httpx.TransportError, OSError, zlib.error) as error:
        late = watch.expired or isinstance(error, httpx.TimeoutException)
        if not watch.began_sending:
            raise NotSent(f"Could not connect to {host}: {'it timed out' if late else error}.") from None
        cause = f"did not answer within {timeout_ms / 1000:.3g} s" if late else "broke off or garbled its answer"
        raise MaybeReceived(f"{host} {cause}.") from None
    if len(content) > max_bytes and answer.is_success:
        raise TooLarge(f"The answer from {host} is larger than the limit of {max_bytes // limits.KIB} KiB.")
    return Response(answer.status_code, answer.headers, content[:max_bytes])


def check(url: str) -> None:
    """Raises `Refused` for what can be told without looking the name up: for a form to say so early."""
    parsed = _request("GET", url, {}, None).url
    try:
        policy_for(parsed).check_url(str(parsed))
    except ssrfguard.SSRFGuardError as error:
        raise Refused(_why_refused(parsed, error)) from None


def url_of(host: str, port: int) -> str:
    """Writes a host and port as a URL, which is what the guard checks."""
    return f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"


def connect(host: str, port: int, silence_s: float) -> socket.socket:
    """Opens a socket to an address that has been checked, or raises `SSRFGuardError` or `OSError`."""
    url = url_of(host, port)
    policy = policy_for(httpx.URL(url))
    addresses = ssrfguard.resolve(policy.check_url(url), policy=policy)
    plain = ssrfguard.connect(addresses, policy=policy, timeout=CONNECT_TIMEOUT_S)
    plain.settimeout(silence_s)
    return plain


def why_private(host: str) -> str:
    return f"{host} is a private or reserved address. To allow it, list it in OUTLAST_ALLOWED_PRIVATE_HOSTS."


def policy_for(url: httpx.URL) -> ssrfguard.Policy:
    """Builds the rule for which addresses a URL may reach.

    A listed name may resolve to anything. A listed address or network may be reached under any name.
    """
    port = _port_of(url)
    places = [one.place for one in map(read_listed, settings.ALLOWED_PRIVATE_HOSTS) if one.port in (None, port)]
    return ssrfguard.Policy(
        allowed_ports=frozenset({port}),
        allowed_networks=tuple(place for place in places if not isinstance(place, str)),
        denied_networks=ssrfguard.AddressTable(()) if url.host.rstrip(".") in places else ssrfguard.DEFAULT_DENIED,
        on_partial_block="drop",  # `localhost` is two addresses, of which one may be listed
    )


def _port_of(url: httpx.URL) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def _request(method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> httpx.Request:
    try:
        parsed = httpx.URL(url)
        usable = parsed.scheme in ("http", "https") and parsed.host and (parsed.port is None or 0 < parsed.port < 2**16)
    except (httpx.InvalidURL, ValueError):
        usable = False
    if not usable:
        raise Refused("The URL must start with http:// or https://, and name a host with a valid port.")
    if parsed.userinfo:
        raise Refused("The URL holds a user name or password. Keep those in a connection.")
    merged = httpx.Headers(HEADERS, encoding="utf-8")
    for name, value in headers.items():
        if problem := header_problem(name, value):
            raise Refused(problem)
        merged[name] = value.strip()
    return httpx.Request(method, parsed, headers=merged, content=body)


def _why_refused(url: httpx.URL, error: ssrfguard.SSRFGuardError) -> str:
    if any(isinstance(cause, ssrfguard.BlockedAddressError) for cause in (error, error.__cause__)):
        entry = f"[{url.host}]:{_port_of(url)}" if ":" in url.host else f"{url.host}:{_port_of(url)}"
        allowing = f"To allow it, list {entry} in OUTLAST_ALLOWED_PRIVATE_HOSTS."
        return f"{url.host} is a private or reserved address. {allowing}"
    return f"The URL cannot be used: {getattr(error, 'reason', 'it is malformed')}."


def _read(answer: httpx.Response, max_bytes: int, enough: Callable[[bytes], bool] | None, watch: "_Watch") -> bytes:
    """Stops just past the limit. httpx would unpack a whole chunk at once, however large it came out."""
    packed = answer.headers.get("Content-Encoding", "").lower() in ("gzip", "x-gzip", "deflate")
    unpacker, content = zlib.decompressobj(zlib.MAX_WBITS | 32), bytearray()
    for chunk in answer.iter_raw():
        content += unpacker.decompress(chunk, max_bytes + 1 - len(content)) if packed else chunk
        if len(content) > max_bytes or unpacker.eof or (enough and enough(bytes(content))):
            return bytes(content)
    if watch.expired or (packed and content):  # a body of no stated length ends as if it were whole
        raise httpx.ReadError("The answer was cut off.")
    return bytes(content)


def _trust() -> ssl.SSLContext:
    with _loading:  # or each of the calls that begin together would load all the authorities for itself
        return _authorities()


@cache
def _authorities() -> ssl.SSLContext:
    return httpx.create_ssl_context()  # honours SSL_CERT_FILE, for a company's own authority


class _Watch:
    """Shuts the socket when time is up. httpx times each read alone, so a slow drip would never end."""

    def __init__(self, timeout_s: float) -> None:
        self.began_sending = False
        self._ends_at_s = time.monotonic() + timeout_s
        self._socket: socket.socket | None = None
        self._timer: threading.Timer | None = None

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._ends_at_s

    def trace(self, event: str, details: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.complete":
            # A duplicate, since TLS takes the original over.
            self._socket = details["return_value"].get_extra_info("socket").dup()
            self._timer = threading.Timer(self._ends_at_s - time.monotonic(), self._shut)
            self._timer.daemon = True
            self._timer.start()
        elif event == "http11.send_request_headers.started":
            if self.expired:
                raise httpx.ConnectTimeout("Connecting took all the time.")
            self.began_sending = True

    def _shut(self) -> None:
        assert self._socket is not None
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        if self._timer and self._socket:
            self._timer.cancel()
            self._timer.join()
            self._socket.close()
