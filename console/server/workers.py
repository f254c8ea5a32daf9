"""Real Celery workers and beat, as threads of the `serve` process."""

import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from celery.beat import Service
from celery.utils import timer2
from celery.worker import state
from django.conf import settings

from console.celery import DEFAULT_QUEUE, STEPS_QUEUE, app, make_app
from console.server import crews, transport

GRACE_S = 5

logger = logging.getLogger(__name__)


class PromptTimer(timer2.Timer):
    """Wakes for an earlier entry that arrives meanwhile, where Celery's own timer sleeps until its first is due."""

    not_empty: threading.Condition
    schedule: Any
    scheduler: Iterator[tuple[float | None, Any]]

    def _next_entry(self) -> None:
        with self.not_empty:
            delay_s, entry = next(self.scheduler)
            if entry is None:
                self.not_empty.wait(delay_s or self.schedule.max_interval)
                return
        self.schedule.apply_entry(entry)


class EmbeddedWorkers:
    """Runs the workers and beat. If one dies it sets `failed` and stops the process, since no deadline would fire."""

    def __init__(self) -> None:
        self.failed = False
        self._stopping = False
        self._beat = Service(app, scheduler_cls=app.conf.beat_scheduler)
        self._workers = [
            self._thread(f"{queue}-worker", _worker(queue, threads).start)
            for queue, threads in ((DEFAULT_QUEUE, settings.WORKER_THREADS), (STEPS_QUEUE, settings.STEP_THREADS))
        ]

    def start(self) -> None:
        for thread in (*self._workers, self._thread("beat", self._beat.start)):
            thread.start()

    def stop(self) -> bool:
        """Stops the workers and beat, and returns whether running tasks finished in time. Leases cover the others."""
        self._stopping = True
        self._beat.stop()
        # As Celery's signal handler does: each worker then stops on its own thread, which alone may use its broker.
        state.should_stop = os.EX_OK  # type: ignore[assignment]
        transport.stop_waiting()
        deadline_s = time.monotonic() + GRACE_S
        for thread in self._workers:
            thread.join(deadline_s - time.monotonic())
        return not (state.active_requests or crews.are_busy())

    def _thread(self, name: str, run: Callable[[], object]) -> threading.Thread:
        def supervised() -> None:
            try:
                run()
            finally:
                if not self._stopping:
                    logger.critical("Stopping, because the thread %s has ended", name)
                    self.failed = True
                    os.kill(os.getpid(), signal.SIGTERM)

        return threading.Thread(target=supervised, name=name, daemon=True)


def _worker(queue: str, threads: int) -> Any:
    # An app remembers which queues it consumes, so each worker needs its own.
    return make_app().WorkController(
        hostname=f"{queue}-{os.getpid()}@{socket.gethostname()}",
        queues=[queue],
        concurrency=threads,
        timer_cls=PromptTimer,
        use_eventloop=False,  # there is one Celery event loop for a process, and it cannot be shared
    )
