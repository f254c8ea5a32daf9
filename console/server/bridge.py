"""From ASGI to Django's WSGI handler and back, on a fixed number of threads.

Django's ASGI handler gives each request a thread and a database connection of its own, and is slower.
"""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeAlias, TypeVar
from urllib.parse import unquote_to_bytes

from asgiref.typing import ASGIReceiveCallable, ASGISendCallable, HTTPScope
from django.core.handlers.wsgi import WSGIHandler
from django.db import InterfaceError, OperationalError, close_old_connections
from django.http import HttpResponse, HttpResponseBase, JsonResponse, StreamingHttpResponse

from console.server.responses import PIECE_BYTES, Pieces
from goals.queries.files import FileGone
from orchestrations import limits

_Result = TypeVar("_Result")

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Download:
    """Holds a streaming response that is already written out, so that a slow reader holds no thread."""

    response: StreamingHttpResponse
    file: IO[bytes]


Answer: TypeAlias = HttpResponse | Download | Pieces


class Bridge:
    def __init__(self, threads: int) -> None:
        self._handler = WSGIHandler()
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="web")

    async def respond(self, scope: HTTPScope, body: IO[bytes], size_bytes: int) -> Answer:
        return await asyncio.get_running_loop().run_in_executor(self._pool, self.respond_here, scope, body, size_bytes)

    async def call(self, function: Callable[[], _Result]) -> _Result:
        """Runs a function as a view would be run: on the pool, giving its database connection back afterwards."""

        def call_and_release() -> _Result:
            try:
                return function()
            finally:
                close_old_connections()

        return await asyncio.get_running_loop().run_in_executor(self._pool, call_and_release)

    async def send_pieces(self, pieces: Pieces, receive: ASGIReceiveCallable, send: ASGISendCallable) -> None:
        """Sends a file one piece at a time. If one cannot be read, it breaks off short of the stated length."""
        remaining = iter(pieces)
        disconnect = asyncio.ensure_future(receive())
        try:
            await send_head(send, pieces)
            while not disconnect.done() and (piece := await self.call(lambda: next(remaining, b""))):
                await send_body(send, piece, more=True)
                del piece
                await send_body(send, b"", more=True)  # the server waits for the client before a write, not after
            await send_body(send, b"", more=False)
        except (FileGone, OperationalError, InterfaceError) as error:
            logger.warning("A download was broken off: %r", error)
        finally:
            disconnect.cancel()

    def respond_here(self, scope: HTTPScope, body: IO[bytes], size_bytes: int) -> Answer:
        """Lets Django answer on the calling thread."""
        environ = _environ(scope, body, size_bytes)
        try:
            response = self._handler(environ, _ignore_start_response)
        except (LookupError, ValueError):  # Django parses this one header before it starts to handle errors
            return error_response(400, "invalid_request", "The Content-Type header is malformed.")
        try:
            if isinstance(response, HttpResponse | Pieces):
                return response
            assert isinstance(response, StreamingHttpResponse)
            file = SpooledTemporaryFile(limits.MIB)  # noqa: SIM115  # send_download closes it
            for chunk in response:
                file.write(chunk)
            file.seek(0)
            return Download(response, file)
        finally:
            response.close()  # which ends the request for Django, and gives the database connection back


def error_response(status: int, code: str, detail: str) -> HttpResponse:
    return JsonResponse({"error": code, "detail": detail}, status=status)


async def send_head(send: ASGISendCallable, response: HttpResponseBase) -> None:
    pairs = [*response.items(), *(("Set-Cookie", cookie.OutputString()) for cookie in response.cookies.values())]
    headers = [(name.encode("ascii"), value.encode("latin-1")) for name, value in pairs]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers, "trailers": False})


async def send_body(send: ASGISendCallable, body: bytes, *, more: bool) -> None:
    await send({"type": "http.response.body", "body": body, "more_body": more})


async def send_response(send: ASGISendCallable, response: HttpResponse, *, more: bool = False) -> None:
    has_body = response.status_code not in (204, 304)
    body = response.content if has_body else b""
    if has_body:
        response["Content-Length"] = len(body)
    else:
        del response["Content-Length"]
    await send_head(send, response)
    await send_body(send, body, more=more)


async def send_download(send: ASGISendCallable, download: Download) -> None:
    with download.file:
        await send_head(send, download.response)
        while chunk := download.file.read(PIECE_BYTES):
            await send_body(send, chunk, more=True)
        await send_body(send, b"", more=False)


def _environ(scope: HTTPScope, body: IO[bytes], size_bytes: int) -> dict[str, Any]:
    """Builds the WSGI environment, which passes bytes as Latin-1 text that Django turns back."""
    server_name, server_port = scope["server"] or ("localhost", None)
    environ: dict[str, Any] = {}
    for raw_name, raw_value in scope["headers"]:
        if b"_" in raw_name:  # X_Forwarded_For would pass for X-Forwarded-For
            continue
        name = "HTTP_" + raw_name.decode("latin-1").upper().replace("-", "_")
        value = raw_value.decode("latin-1")
        separator = "; " if name == "HTTP_COOKIE" else ","
        environ[name] = environ[name] + separator + value if name in environ else value
    environ.pop("HTTP_CONTENT_LENGTH", None)
    content_type = environ.pop("HTTP_CONTENT_TYPE", "")
    return environ | {
        "CONTENT_LENGTH": str(size_bytes),
        "CONTENT_TYPE": content_type,
        "PATH_INFO": unquote_to_bytes(scope["raw_path"]).decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "REMOTE_ADDR": scope["client"][0] if scope["client"] else "",
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "SERVER_NAME": server_name,
        "SERVER_PORT": str(server_port),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "wsgi.input": body,
        "wsgi.url_scheme": scope["scheme"],
    }


def _ignore_start_response(*_: object) -> Any:
    """Does nothing, since the status and headers are read from Django's response itself."""
