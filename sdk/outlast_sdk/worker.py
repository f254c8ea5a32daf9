"""Does the tasks of some queues: claims them, keeps their leases, and reports what came of each."""

import asyncio
import inspect
import json
import logging
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, TypeVar

import httpx

from outlast_sdk.client import Client, Refused
from outlast_sdk.records import Task
from outlast_sdk.slots import REPORT_PATIENCE_S, Slots

RECONNECT_S = 1.0

Function = TypeVar("Function", bound=Callable[[Task], Any])

logger = logging.getLogger("outlast_sdk")


@dataclass
class TaskFailed(Exception):
    """Raise it to say more than another exception can. Only `did_nothing` lets an acting task be retried unasked."""

    error: str
    retryable: bool = True
    did_nothing: bool = False


@dataclass(frozen=True)
class _Queue:
    name: str
    function: Callable[[Task], Any]
    concurrency: int
    lease_ms: int


class Worker:
    def __init__(self, client: Client | None = None) -> None:
        self._client, self._queues = client or Client(), list[_Queue]()
        self._stopping, self._server_is_away = threading.Event(), threading.Event()
        self._fatal: Exception | None = None
        self._loop: asyncio.AbstractEventLoop | None = None

    def task(self, queue: str, *, concurrency: int = 4, lease_s: float = 60) -> Callable[[Function], Function]:
        """Has a plain or async function do a queue's tasks. It takes a `Task`, and returns the output."""

        def register(function: Function) -> Function:
            self._queues.append(_Queue(queue, function, concurrency, round(lease_s * 1000)))
            return function

        return register

    def run(self) -> None:
        """Works until `stop`, Ctrl-C or SIGTERM, and then finishes the tasks in hand. A second signal ends it at once.

        It raises `Refused` if the server turns its token or a queue's name away.
        """
        if not self._queues:
            raise ValueError("This worker has no function. Add one with `@worker.task(queue)`.")
        with self._stopped_by_signals(), asyncio.Runner() as runner:
            self._loop = runner.get_loop()
            runner.run(self._work_on_all())
        if self._fatal:
            raise self._fatal

    def stop(self) -> None:
        self._stopping.set()

    @contextmanager
    def _stopped_by_signals(self) -> Iterator[None]:
        def stop_once(number: int, _frame: object) -> None:
            signal.signal(number, signal.SIG_DFL)
            self.stop()

        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        before = {number: signal.signal(number, stop_once) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    async def _work_on_all(self) -> None:
        """Gives each task a thread. This thread's event loop is left to the async functions, which all share it."""
        threads = [threading.Thread(target=self._work_on, args=[queue], daemon=True) for queue in self._queues]
        for thread in threads:
            thread.start()
        for thread in threads:
            await asyncio.to_thread(thread.join)

    def _work_on(self, queue: _Queue) -> None:
        claim = {"queue": queue.name, "lease_ms": queue.lease_ms}
        with Slots(self._client, claim, queue.concurrency, partial(self._do, queue), self._stopping) as slots:
            while not self._stopping.is_set():
                with self._through_outages():
                    slots.fill()
                    if self._server_is_away.is_set() and not self._stopping.is_set():
                        self._server_is_away.clear()
                        logger.warning("Outlast answers again.")

    @contextmanager
    def _through_outages(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 - `run` raises what waiting would not mend
            if isinstance(error, httpx.TransportError) or (isinstance(error, Refused) and error.status >= 429):
                if not self._server_is_away.is_set():
                    self._server_is_away.set()
                    logger.warning("Outlast cannot be reached, and the worker keeps trying: %s", error)
                self._stopping.wait(RECONNECT_S)
            else:
                self._fatal = error
                self.stop()

    def _do(self, queue: _Queue, claimed: dict[str, Any], complete: Callable[[Any], bool]) -> None:
        """Does one task and reports on it: with others if that works, and otherwise alone."""
        task = Task(**{one.name: claimed[one.name] for one in fields(Task) if one.name in claimed})
        with self._through_outages(), self._keeping(task, claimed["lease"], queue.lease_ms):
            try:
                if not complete(output := self._output(queue, task)):
                    self._report(task, claimed["lease"], "complete", {"output": output})
            except TaskFailed as failure:
                error = failure.error[:2_000].encode(errors="replace").decode()
                self._report(task, claimed["lease"], "fail", {**vars(failure), "error": error})

    def _output(self, queue: _Queue, task: Task) -> Any:
        try:
            output = queue.function(task)
            if inspect.isawaitable(output) and self._loop:
                output = asyncio.run_coroutine_threadsafe(_awaited(output), self._loop).result()
        except TaskFailed:
            raise
        except BaseException as error:
            logger.exception("%s failed", task.task_id)
            raise TaskFailed(f"{type(error).__name__}: {error}") from None
        try:
            json.dumps(output, allow_nan=False, ensure_ascii=False).encode()
        except (TypeError, ValueError) as error:
            raise TaskFailed(f"Its output is not JSON: {error}", retryable=False) from None
        return output

    def _report(self, task: Task, lease: str, route: str, body: dict[str, Any]) -> None:
        """Keeps trying while the server is away, since only this process knows what has happened."""
        path = f"/tasks/{task.task_id}/{route}"
        try:
            self._client.request("POST", path, {"lease": lease, **body}, patience_s=REPORT_PATIENCE_S)
        except Refused as refusal:
            if refusal.status in (400, 413) and route == "complete":
                raise TaskFailed(f"Its output was refused: {refusal}", retryable=False) from None
            if refusal.status not in (404, 409):
                raise
            logger.warning("%s is no longer this worker's: %s", task.task_id, refusal)

    @contextmanager
    def _keeping(self, task: Task, lease: str, lease_ms: int) -> Iterator[None]:
        done = threading.Event()

        def beat() -> None:
            pause_s = lease_ms / 3_000
            while not (done.wait(pause_s) or task.lost.is_set()):
                try:
                    self._client.request("POST", f"/tasks/{task.task_id}/heartbeat", {"lease": lease}, patience_s=0)
                    pause_s = lease_ms / 3_000
                except (httpx.TransportError, Refused) as error:
                    pause_s = min(pause_s, RECONNECT_S)
                    if isinstance(error, Refused) and error.status in (404, 409):
                        task.lost.set()

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()


async def _awaited(output: Awaitable[Any]) -> Any:
    return await output
