"""Runs event streams and long polls on the event loop, borrowing a thread only to look at the database."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from asgiref.typing import ASGIReceiveCallable, ASGISendCallable
from django.db import InterfaceError, OperationalError
from django.http import HttpResponse

from console import outages
from console.server.bridge import Bridge, error_response, send_body, send_head, send_response
from console.server.responses import EndOfStream, EventStream, LongPoll
from console.server.rounds import Rounds
from goals.live import wakes

STREAM_FLOOR_S = 3.0
LONG_POLL_FLOOR_S = 1.0
KEEP_ALIVE_S = 9.0
ROUNDS_SHARE = 0.05

logger = logging.getLogger(__name__)


class _Wait:
    """Tracks one open request, which is over once its client has gone or the server stops."""

    def __init__(self) -> None:
        self.over = False
        self.woken = asyncio.Event()

    def end(self) -> None:
        self.over = True
        self.woken.set()

    async def sleep(self, at_most_s: float) -> bool:
        """Waits for a wake, and tells whether one came in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(at_most_s):
                await self.woken.wait()
        was_woken = self.woken.is_set()
        # Cleared before the next look, so that a wake during the look is kept, and many wakes count as one.
        self.woken.clear()
        return was_woken


class WaitingRoom:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._waits: set[_Wait] = set()
        self._closed = False
        self._rounds = Rounds("streams", 1, ROUNDS_SHARE)

    def close(self) -> None:
        self._closed = True
        for wait in self._waits:
            wait.end()

    async def stream(self, stream: EventStream, receive: ASGIReceiveCallable, send: ASGISendCallable) -> None:
        clock = asyncio.get_running_loop().time
        del stream["Content-Length"]  # middleware measured the empty placeholder
        with self._admit(stream.topics, receive) as wait:
            await send_head(send, stream)
            await send_body(send, b"".join(event.encode() for event in stream.opening), more=True)
            keep_alive_at_s = clock() + KEEP_ALIVE_S
            is_called_for = True
            while not wait.over:
                events, ended = await self._look(stream, wait, is_called_for=is_called_for)
                if events:
                    await send_body(send, events, more=True)
                if ended:
                    break
                if clock() >= keep_alive_at_s:
                    await send_body(send, b": keep-alive\n\n", more=True)
                    keep_alive_at_s = clock() + KEEP_ALIVE_S
                if stream.pace:
                    await asyncio.sleep(stream.pace.gap_s)
                # Streams keep to the same beat, so that those which nothing wakes meet in one round.
                floor_s = stream.pace.floor_s if stream.pace else STREAM_FLOOR_S
                is_called_for = bool(events and not stream.pace) or await wait.sleep(floor_s - clock() % floor_s)
            await send_body(send, b"", more=False)

    async def _look(self, stream: EventStream, wait: _Wait, *, is_called_for: bool) -> tuple[bytes, bool]:
        if stream.yields:
            return await self._rounds.join("yielding", lambda: _poll(stream))
        if not is_called_for:
            idle, woken = self._rounds.join("idle", stream.is_idle), asyncio.ensure_future(wait.woken.wait())
            either: list[asyncio.Future[Any]] = [idle, woken]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            woken.cancel()
            if not idle.cancel() and not idle.exception() and idle.result():  # a failure is the poll's to report
                return b"", False
        return await self._bridge.call(lambda: _poll(stream))

    async def long_poll(self, poll: LongPoll, receive: ASGIReceiveCallable, send: ASGISendCallable) -> None:
        try:
            with self._admit(poll.topics, receive) as wait:
                response = await self._first_answer(poll, wait)
        except (OperationalError, InterfaceError) as error:
            logger.warning("A long poll lost the database: %s", error)
            response = error_response(503, outages.CODE, outages.DETAIL)
        except Exception:
            logger.exception("A long poll failed")
            response = error_response(500, "internal_error", "The server failed. Its log has the cause.")
        await send_response(send, response)

    async def _first_answer(self, poll: LongPoll, wait: _Wait) -> HttpResponse:
        clock = asyncio.get_running_loop().time
        deadline_s = clock() + poll.wait_ms / 1000
        while True:
            # Asked on the thread, since the client may leave while the attempt is queued.
            response = await self._bridge.call(lambda: None if wait.over else poll.attempt())
            if response is not None:
                return response
            if wait.over or clock() >= deadline_s:
                return await self._bridge.call(poll.otherwise)
            await wait.sleep(min(LONG_POLL_FLOOR_S, deadline_s - clock()))

    @contextmanager
    def _admit(self, topics: Sequence[str], receive: ASGIReceiveCallable) -> Iterator[_Wait]:
        loop = asyncio.get_running_loop()
        wait = _Wait()
        if self._closed:
            wait.end()

        def wake() -> None:
            with suppress(RuntimeError):  # the loop closed since the waker found this listener
                loop.call_soon_threadsafe(wait.woken.set)

        # The body has been read, so the only message left to receive is the disconnect.
        disconnect = asyncio.ensure_future(receive())
        disconnect.add_done_callback(lambda _: wait.end())
        self._waits.add(wait)
        try:
            with wakes.subscribed(topics, wake):
                yield wait
        finally:
            self._waits.remove(wait)
            disconnect.cancel()


def _poll(stream: EventStream) -> tuple[bytes, bool]:
    """Returns the next events, and whether the stream has ended.

    After a failure the client resumes from its last id.
    """
    encoded = bytearray()
    try:
        for event in stream.poll():
            encoded += event.encode()
    except EndOfStream:
        pass
    except (OperationalError, InterfaceError) as error:
        logger.warning("A stream lost the database: %s", error)
    except Exception:
        logger.exception("A stream failed")
    else:
        return bytes(encoded), False
    return bytes(encoded), True
