"""Reads a request's body within its limit. Django would store all of it before looking at its size."""

import asyncio
import re
from contextlib import suppress
from typing import IO

from asgiref.typing import ASGIReceiveCallable, HTTPScope

from orchestrations import limits

UPLOAD_PATHS = re.compile(
    r"/api/cases/events|/api/cases/mail|/cases/.*|/studio/.*|/library/import|(/api)?/articles/import"
)
PROVIDER_MAIL_PATHS = re.compile(r"/api/mailboxes/[^/]+/mime")
PROVIDER_REPORT_PATHS = re.compile(r"/api/mail-reports/.+")  # which come in batches
UPLOAD_TYPES = (b"multipart/form-data", b"message/rfc822")
UPLOAD_FRAMING_BYTES = limits.BODY_BYTES  # part headers, and the fields that come with the files
SILENCE_S = 60
LINGER_S = 10


class BodyTooLarge(Exception):
    def __init__(self, stated_limit_bytes: int, size_bytes: int) -> None:
        super().__init__(f"The request body is larger than the limit of {stated_limit_bytes // limits.MIB} MiB.")
        self.size_bytes = size_bytes  # as far as it is known


class ClientGone(Exception):
    pass


async def read_body(scope: HTTPScope, receive: ASGIReceiveCallable, into: IO[bytes]) -> int:
    """Reads a body into a file, rewinds that, and returns the size. Raises TimeoutError if the client falls silent."""
    headers = dict(scope["headers"])
    media_type = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
    if media_type in UPLOAD_TYPES and UPLOAD_PATHS.fullmatch(scope["path"]):
        limit_bytes, framing_bytes = limits.UPLOAD_BYTES, UPLOAD_FRAMING_BYTES
    elif PROVIDER_MAIL_PATHS.fullmatch(scope["path"]) or PROVIDER_REPORT_PATHS.fullmatch(scope["path"]):
        limit_bytes, framing_bytes = limits.PROVIDER_MAIL_BYTES, 0
    else:
        limit_bytes, framing_bytes = limits.BODY_BYTES, 0
    if (stated_bytes := int(headers.get(b"content-length", 0))) > limit_bytes + framing_bytes:
        raise BodyTooLarge(limit_bytes, stated_bytes)

    size_bytes, more = 0, True
    while more:
        async with asyncio.timeout(SILENCE_S):
            message = await receive()
        if message["type"] != "http.request":
            raise ClientGone
        size_bytes += len(message["body"])
        if size_bytes > limit_bytes + framing_bytes:
            raise BodyTooLarge(limit_bytes, size_bytes)
        into.write(message["body"])
        more = message["more_body"]
    into.seek(0)
    return size_bytes


async def discard_body(receive: ASGIReceiveCallable) -> None:
    """Reads and drops the rest of a body. Most clients send it all before they read, and would miss the answer."""
    with suppress(TimeoutError):
        async with asyncio.timeout(LINGER_S):
            while (await receive()).get("more_body"):
                pass
