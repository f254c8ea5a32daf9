"""The `mcp` step, and as much of an MCP client as listing and calling tools over Streamable HTTP takes.

The official client opens its own connections and resends by itself. Here each message is one guarded request,
so it is always known whether a call may have arrived.
"""

import re
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
from httpx import Headers
from msgspec import Struct

from goals.egress import Response
from goals.steps.endpoint import Endpoint, excerpt
from goals.steps.event_stream import EventStream
from goals.steps.work import Allowance, Failed, Result, Work
from orchestrations import limits
from orchestrations.spec.actions import McpAction
from orchestrations.spec.documents import Json, NotJson, as_text
from orchestrations.tenancy.models import Connection

TIMEOUT_MS = 60_000
GOODBYE_MS = 2_000
MESSAGE_BYTES = 2 * limits.MIB  # a result often comes twice, as text and as structured content
TOOL_PAGES = 50
FAILED_RESUMES = 3  # in a row
HANDSHAKE_VERSION = "2025-11-25"
STATELESS_VERSION = "2026-07-28"
CLIENT = {"name": "outlast", "version": "1"}
# JSON-RPC's codes for a request that was not understood, so that no tool ran.
TURNED_AWAY = (-32700, -32600, -32601, -32602)

T = TypeVar("T")


class Tool(Struct, rename="camel"):
    name: str
    description: str | None = None
    input_schema: dict[str, Any] = {}
    annotations: dict[str, Any] | None = None

    @property
    def is_read_only(self) -> bool:
        return (self.annotations or {}).get("readOnlyHint") is True


class _ToolPage(Struct, rename="camel"):
    tools: list[Tool]
    next_cursor: str | None = None


class _Greeting(Struct, rename="camel"):
    protocol_version: str


class ToolResult(Struct, rename="camel"):
    content: list[dict[str, Any]] = []
    structured_content: Any = None
    is_error: bool | None = None
    result_type: str = "complete"

    @property
    def text(self) -> str:
        return "\n".join(map(_in_words, self.content))

    @property
    def value(self) -> Json:
        return {"text": self.text} if self.structured_content is None else self.structured_content


def _in_words(part: dict[str, Json]) -> str:
    """Gives a part's text, or says what it is where it has none."""
    match part:
        case {"text": text} | {"resource": {"text": text}}:
            return as_text(text)
        case {"resource": dict(resource)}:
            part = resource
    facts = [as_text(part[name]) for name in ("name", "uri", "mimeType", "description") if part.get(name)]
    return f"[{'Link' if part.get('type') == 'resource_link' else 'Not shown'}: {', '.join(facts) or part.get('type')}]"


class _Error(Struct):
    code: int
    message: str = ""
    data: Any = None


class _Answer(Struct):
    id: Any = None
    result: dict[str, Any] | None = None
    error: _Error | None = None


@dataclass
class Rejected(Failed):
    """The server's own JSON-RPC error."""

    data: Json = None


class _SessionEnded(Failed):
    """The server no longer knows the session, and has turned the request away."""


def perform(work: Work, action: McpAction) -> Result:
    connection, arguments = work.connection(action.connection, Connection.Kind.MCP), work.request["arguments"]
    if not isinstance(arguments, dict):
        raise Failed("`arguments` must come out as an object.")
    with opened(connection, work.allowance(TIMEOUT_MS)) as session:
        result = session.call(action.tool, arguments, work.effect_key)
    if result.is_error:
        # Servers report a crash halfway through a tool just as they report a refusal.
        said = excerpt(result.text or as_text(result.structured_content))
        raise Failed(f"The tool `{action.tool}` reported an error: {said}", did_nothing=False)
    return Result(result.value)


@contextmanager
def opened(connection: Connection, allowance: Allowance) -> Iterator["Session"]:
    session = Session(connection, allowance)
    try:
        with _harmless():
            session.greet()
        yield session
    finally:
        session.leave()


@contextmanager
def _harmless() -> Iterator[None]:
    """Marks any failure inside as one in which no tool has run."""
    try:
        yield
    except Failed as failure:
        failure.did_nothing = True
        raise


class Session:
    def __init__(self, connection: Connection, allowance: Allowance) -> None:
        self._connection, self._endpoint = connection, Endpoint(connection, allowance)
        self._allowance = allowance
        self._headers: dict[str, str] = {}
        self._envelope: dict[str, Json] = {}
        self._sent = 0

    def greet(self) -> None:
        self._headers = {"Accept": "application/json, text/event-stream"}
        hello = {"protocolVersion": HANDSHAKE_VERSION, "capabilities": {}, "clientInfo": CLIENT}
        try:
            version = self._ask("initialize", hello, _Greeting).protocol_version
        except Rejected as rejection:
            if STATELESS_VERSION not in as_text(rejection.data):
                raise
            version = STATELESS_VERSION
            stated = {"protocolVersion": version, "clientCapabilities": {}, "clientInfo": CLIENT}
            self._envelope = {f"io.modelcontextprotocol/{name}": value for name, value in stated.items()}
        self._headers["MCP-Protocol-Version"] = version
        if not self._envelope:
            self._endpoint.send("POST", "", {"jsonrpc": "2.0", "method": "notifications/initialized"}, self._headers)

    def leave(self) -> None:
        if "Mcp-Session-Id" in self._headers:
            with suppress(Failed):  # the server drops an idle session by itself
                Endpoint(self._connection, Allowance(GOODBYE_MS)).send("DELETE", headers=self._headers)

    def tools(self) -> list[Tool]:
        found: list[Tool] = []
        params: dict[str, Json] = {}
        for _ in range(TOOL_PAGES):
            with _harmless():
                page = self._ask("tools/list", params, _ToolPage)
            found += page.tools
            if not page.next_cursor:
                return found
            params = {"cursor": page.next_cursor}
        raise Failed(f"`{self._connection.name}` lists more than {TOOL_PAGES} pages of tools.")

    def call(self, tool: str, arguments: dict[str, Json], effect_key: str) -> ToolResult:
        meta = {"outlast/effect_key": effect_key, **self._allowance.tracing}
        params = {"name": tool, "arguments": arguments, "_meta": meta}
        name = tool if re.fullmatch(r"[\w./-]+", tool, re.ASCII) else f"=?base64?{b64encode(tool.encode()).decode()}?="
        self._allowance.take_turn(self._connection)
        result = self._ask("tools/call", params, ToolResult, {"Idempotency-Key": effect_key, "Mcp-Name": name})
        if result.result_type != "complete":
            raise Failed(f"The tool `{tool}` asks for more input, which a step cannot give.", did_nothing=False)
        return result

    def _ask(self, method: str, params: dict[str, Json], shape: type[T], more: dict[str, str] | None = None) -> T:
        try:
            return self._ask_once(method, params, shape, more)
        except _SessionEnded:
            with _harmless():
                self.greet()
            return self._ask_once(method, params, shape, more)

    def _ask_once(self, method: str, params: dict[str, Json], shape: type[T], more: dict[str, str] | None) -> T:
        self._sent += 1
        if self._envelope:
            params = {**params, "_meta": {**params.get("_meta", {}), **self._envelope}}
        message = {"jsonrpc": "2.0", "id": self._sent, "method": method, "params": params}
        headers = {**self._headers, "Mcp-Method": method, **(more or {})}
        stream = EventStream(self._answer)
        try:
            response = self._send("POST", message, headers, stream)
        except Failed:
            if not stream.last_id:
                raise
            response = Response(200, Headers(), b"")  # as it began, before it broke off
        if response.status == 404 and "Mcp-Session-Id" in headers:
            raise _SessionEnded(f"`{self._connection.name}` keeps ending its session.", retryable=True)
        if method == "initialize" and "Mcp-Session-Id" in response.headers:
            self._headers["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"]
        answer = stream.found or self._answer(response.text)
        answer = answer or (self._resumed(stream) if response.ok else None) or _Answer()
        if answer.error and not response.is_retryable:
            error = f"`{self._connection.name}` refused `{method}`: {excerpt(answer.error.message)}"
            did_nothing = response.did_nothing or answer.error.code in TURNED_AWAY
            raise Rejected(error, not did_nothing, did_nothing, data=answer.error.data)
        if not response.ok:
            raise self._endpoint.failure(response)
        try:
            return msgspec.convert(answer.result, shape)
        except msgspec.ValidationError:
            error = f"`{self._connection.name}` did not answer `{method}` as an MCP server does."
            raise Failed(error, retryable=True, did_nothing=False) from None

    def _send(self, method: str, message: Json, headers: dict[str, str], stream: EventStream[_Answer]) -> Response:
        """Reads until the answer has come, since a server may keep its stream open after it."""
        response = self._endpoint.send(method, "", message, headers, max_bytes=MESSAGE_BYTES, enough=stream.reader())
        stream.finish()
        return response

    def _resumed(self, stream: EventStream[_Answer]) -> _Answer | None:
        """Asks for the rest of a stream that ended early. The request has arrived, so it is never sent again."""
        failures = 0
        while stream.last_id and not stream.found:
            headers = {**self._headers, "Accept": "text/event-stream", "Last-Event-ID": stream.last_id}
            try:
                time.sleep(min(stream.retry_ms, self._allowance.left_ms()) / 1000)
                if not (response := self._send("GET", None, headers, stream)).ok:
                    raise self._endpoint.failure(response)
                failures = 0
            except Failed as failure:
                failures = failures + 1 if stream.last_id == headers["Last-Event-ID"] else 0
                if failures >= FAILED_RESUMES or not failure.retryable:
                    error = f"`{self._connection.name}` broke off its answer, and the rest could not be had. {failure}"
                    raise Failed(error, retryable=True, did_nothing=False) from None
        return stream.found

    def _answer(self, source: str) -> _Answer | None:
        """Reads the answer to the last request. It gives None for all else that a server sends, such as progress."""
        try:
            answer = msgspec.convert(self._endpoint.parsed(source), _Answer)
        except (NotJson, msgspec.ValidationError):
            return None
        is_for_another = isinstance(answer.id, int) and answer.id != self._sent
        return answer if (answer.error or answer.result is not None) and not is_for_another else None
