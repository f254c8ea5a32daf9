"""A connection in use. Its secret goes to its own origin only, and is taken out of all that is read back."""

from base64 import b64encode
from collections.abc import Callable, Mapping

import msgspec

from goals import egress
from goals.egress import Response
from goals.kernel import services
from goals.steps.scrub import Scrubber
from goals.steps.work import Allowance, Failed
from orchestrations import limits
from orchestrations.spec import documents
from orchestrations.spec.documents import Json, NotJson
from orchestrations.tenancy import connections, vault
from orchestrations.tenancy.models import Connection

EXCERPT_CHARS = 500


class Endpoint:
    """Sends a step's requests through its connection. With none, it sends to any address, and with no secret."""

    def __init__(self, connection: Connection | None, allowance: Allowance) -> None:
        self.connection, self._allowance = connection, allowance
        self._name = connection.name if connection else ""
        self._credentials: dict[str, str] = {}
        self._scrub = Scrubber()
        if connection and connection.sealed_secret:
            try:
                secret = vault.unseal(connection.sealed_secret)
            except vault.Unreadable as error:
                raise Failed(f"The connection `{connection.name}` cannot be used. {error}") from None
            self._credentials = _credentials(connection, secret)
            self._scrub = Scrubber(secret, connections.confidential_part(connection.auth, secret))

    def url(self, target: str) -> str:
        """Gives the address of a target.

        A target that is no whole URL goes after the connection's path, and before its query.
        """
        if self.connection is None or target.lower().startswith(("http://", "https://")):
            return target
        base, _, query = self.connection.url.partition("?")
        path, _, own_query = target.partition("?")
        url = f"{base.rstrip('/')}/{path.lstrip('/')}" if path else base
        return f"{url}?{'&'.join(filter(None, (own_query, query)))}" if own_query or query else url

    def send(
        self,
        method: str,
        target: str = "",
        json: Json = None,
        headers: Mapping[str, str] | None = None,
        *,
        max_bytes: int = limits.VALUE_BYTES,
        enough: Callable[[bytes], bool] | None = None,
    ) -> Response:
        """Sends one request. The answer is not scrubbed yet: read it through `parsed`, `text` or `failure`."""
        url = self.url(target)
        if self.connection and connections.origin(url) != connections.origin(self.connection.url):
            raise Failed(f"The URL has another host, port or scheme than the connection `{self.connection.name}`.")
        if self.connection is None:
            self._name = services.host_of(url)
        elif self.connection.kind == Connection.Kind.HTTP:  # models and tools say which of their requests are calls
            self._allowance.take_turn(self.connection)
        body, kind = (None, {}) if json is None else (msgspec.json.encode(json), {"Content-Type": "application/json"})
        try:
            return egress.send(
                method,
                url,
                headers={**kind, **self._allowance.tracing, **(headers or {}), **self._credentials},
                body=body,
                timeout_ms=self._allowance.left_ms(),
                max_bytes=max_bytes,
                enough=enough,
            )
        except egress.Failure as error:
            retryable, did_nothing = not isinstance(error, egress.Refused), isinstance(error, egress.NotSent)
            said, is_outage = self._scrub.text(str(error)), retryable and did_nothing
            raise Failed(said, retryable, did_nothing, is_outage=is_outage, service=self._name) from None

    def parsed(self, source: str) -> Json:
        """Raises `NotJson`."""
        return self._scrub.json(documents.parse(source.removeprefix("\ufeff")))

    def text(self, response: Response) -> str:
        return self._scrub.text(documents.storable(response.text))

    def failure(self, response: Response) -> Failed:
        """Describes an answer other than 2xx as a failure."""
        who = f"`{self.connection.name}`" if self.connection else "The service"
        try:
            said = documents.as_text(self.parsed(response.text))
        except NotJson:
            said = self.text(response)
        if 300 <= response.status < 400:
            error = f"{who} answered {response.status}, and redirects are not followed."
        else:
            error = f"{who} answered {response.status}" + (f": {excerpt(said)}" if said.strip() else ".")
        return Failed(
            error,
            response.is_retryable,
            response.did_nothing,
            response.retry_after_ms,
            http_status=response.status,
            is_outage=response.is_retryable and response.did_nothing,
            service=self._name,
        )


def excerpt(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= EXCERPT_CHARS else f"{line[:EXCERPT_CHARS]}…"


def _credentials(connection: Connection, secret: str) -> dict[str, str]:
    if connection.auth == "header":
        return {connection.header: secret}
    if connection.auth == "basic":
        return {"Authorization": f"Basic {b64encode(secret.encode()).decode()}"}
    return {"Authorization": f"Bearer {secret}"}
