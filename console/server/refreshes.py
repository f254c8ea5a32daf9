"""Answers the requests by which open pages refresh themselves. They never take a thread of other requests."""

import asyncio
import io
import logging
from collections.abc import Hashable
from typing import Any

from asgiref.typing import ASGIReceiveCallable, HTTPScope
from django.http import HttpResponse

from console.server.bridge import Answer, Bridge
from console.server.responses import Redrawable
from console.server.rounds import Rounds

THREADS = 2  # so that one slow page does not stop the others
SHARE = 0.15
KEPT_S = 120

# With the address, these tell who asks and for what.
_TELLING_HEADERS = (b"host", b"cookie", b"viewer", b"hx-request", b"live-version", b"presence")

logger = logging.getLogger(__name__)


def is_refresh(scope: HTTPScope) -> bool:
    return scope["method"] == "GET" and any(name == b"live-refresh" for name, _ in scope["headers"])


class Refreshes:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._rounds = Rounds("refresh", THREADS, SHARE)
        self._kept: dict[Hashable, Redrawable] = {}

    async def respond(self, scope: HTTPScope, receive: ASGIReceiveCallable) -> Answer | None:
        """Answers in the next round for this page and workspace, or with nothing if the client leaves first.

        A refresh that follows a person's own action waits for no round.
        """
        headers = dict(scope["headers"])
        address = scope["raw_path"], scope["query_string"]
        asker = address, *(tuple(header) for header in scope["headers"] if header[0] in _TELLING_HEADERS)
        workspace = headers.get(b"viewer", b"").partition(b":")[0]  # unchecked: it only picks a lane
        earlier = self._kept.get(asker)

        def work() -> Answer:
            return _redrawn(earlier) or self._bridge.respond_here(scope, io.BytesIO(), 0)

        is_asked = headers[b"live-refresh"] == b"asked"
        job = self._rounds.at_once(work) if is_asked else self._rounds.join((workspace, address), work)
        disconnect = asyncio.ensure_future(receive())
        either: list[asyncio.Future[Any]] = [job, disconnect]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        disconnect.cancel()
        if job.cancel():
            return None
        if isinstance(answer := job.result(), Redrawable):
            self._kept[asker] = answer
            asyncio.get_running_loop().call_later(KEPT_S, self._forget, asker, answer)
        return answer

    def _forget(self, asker: Hashable, answer: Redrawable) -> None:
        if self._kept.get(asker) is answer:
            del self._kept[asker]


def _redrawn(earlier: Redrawable | None) -> HttpResponse | None:
    if earlier is None:
        return None
    try:
        content = earlier.redraw()
    except Exception:  # the view will meet the same failure, and answers it as any page does
        logger.debug("A page could not be drawn again", exc_info=True)
        return None
    return None if content is None else HttpResponse(content, headers=dict(earlier.headers))
