"""A proxy on loopback that fails as networks do. It acknowledges every packet, so TCP itself never notices."""

import asyncio
import socket
import struct
import threading
from contextlib import suppress


class Link:
    def __init__(self, near):
        self.writers, self.is_silent, self.loses_its_answer = [near], False, False

    def reset(self):
        for writer in self.writers:
            with suppress(OSError):
                writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            writer.transport.abort()


class Proxy:
    """A connection that has gone silent stays so, and neither end hears the other hang up."""

    def __init__(self, to_port):
        self.latency_s = 0  # added to each round trip
        self._to_port, self._links, self._is_partitioned, self._last_words = to_port, set(), False, None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        listening = asyncio.start_server(self._join, "127.0.0.1", 0)
        self._server = asyncio.run_coroutine_threadsafe(listening, self._loop).result()
        self.port = self._server.sockets[0].getsockname()[1]

    def in_place_of(self, url):
        return url.replace(f":{self._to_port}/", f":{self.port}/")

    def silence(self):
        """Makes a black hole of each open connection, as a failover does. New ones work."""
        for link in self._links.copy():
            link.is_silent = True

    def partition(self):
        """Makes a black hole of new connections too, until `heal`."""
        self._is_partitioned = True
        self.silence()

    def heal(self):
        self._is_partitioned, self.latency_s = False, 0

    def reset(self):
        asyncio.run_coroutine_threadsafe(self._reset(), self._loop).result()

    def lose_answer_to(self, *words):
        """Resets the first connection that says these one after another, in place of its answer to the last."""
        self._last_words = words

    def close(self):
        async def finish():
            self._server.close()
            await self._reset()
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

        asyncio.run_coroutine_threadsafe(finish(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _reset(self):
        for link in self._links:
            link.reset()

    async def _join(self, near_reader, near):
        link = Link(near)
        self._links.add(link)
        link.is_silent = self._is_partitioned
        with suppress(OSError):
            if link.is_silent:
                await self._carry(link, near_reader, None)
            else:
                far_reader, far = await asyncio.open_connection("127.0.0.1", self._to_port)
                link.writers.append(far)
                await asyncio.gather(self._carry(link, near_reader, far), self._carry(link, far_reader, near))
        link.reset()
        self._links.discard(link)

    async def _carry(self, link, reader, writer):
        is_answer, said = writer is link.writers[0], 0
        with suppress(OSError):
            while data := await reader.read(2**16):
                if is_answer and link.loses_its_answer:
                    link.reset()
                if not is_answer and (words := self._last_words):
                    said += words[said] in data
                    if said == len(words):
                        link.loses_its_answer, self._last_words = True, None
                if self.latency_s:
                    await asyncio.sleep(self.latency_s / 2)
                if not (link.is_silent or writer.is_closing()):
                    writer.write(data)
        if not link.is_silent:
            writer.close()
