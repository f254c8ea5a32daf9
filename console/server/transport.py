"""Celery's broker inside one process: kombu's memory transport, woken by each message where the original polls."""

import threading
from queue import Empty
from typing import Any

from kombu.transport import memory


class _Arrivals(threading.Condition):
    count = 0
    stopping = False


_arrivals = _Arrivals()


def stop_waiting() -> None:
    """Lets idle workers notice at once that they should stop."""
    with _arrivals:
        _arrivals.stopping = True
        _arrivals.notify_all()


class Channel(memory.Channel):
    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        with _arrivals:
            super()._put(queue, message, **kwargs)
            _arrivals.count += 1
            _arrivals.notify_all()


class Transport(memory.Transport):
    Channel = Channel

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        seen = _arrivals.count
        try:
            self.cycle.get(self._deliver)  # type: ignore[union-attr]
        except Empty:
            # The worker calls again at once, having checked whether it should stop.
            with _arrivals:
                if not _arrivals.wait_for(lambda: _arrivals.count != seen or _arrivals.stopping, timeout):
                    raise TimeoutError from None
