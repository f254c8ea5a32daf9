"""Keeps the slots of one queue filled, with as few requests as it can.

A task is claimed only for a slot that is free, so it starts at once. Tasks that finish while reports are on their way
are reported together in the next, which also claims tasks for their slots. No report waits for company.
"""

import json
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple, Self

import httpx

from outlast_sdk.client import Client, Refused

POLL_MS = 3_000  # which is also how long a stop may wait for an idle worker
REPORT_PATIENCE_S = 3_600
MOST_TASKS, MOST_BYTES = 100, 900_000  # in one request
REPORTS_AT_ONCE = 2  # so that the server works on one while the worker does the tasks that the other brought


class _Finished(NamedTuple):
    report: dict[str, Any]
    size_bytes: int
    is_taken: Future[bool]


class Slots:
    """Calls `do` with each task, and with a function that completes it and says whether the server has taken that."""

    def __init__(
        self,
        client: Client,
        claim: dict[str, Any],
        count: int,
        do: Callable[[dict[str, Any], Callable[[Any], bool]], None],
        stopping: threading.Event,
    ) -> None:
        self._client, self._claim, self._do, self._stopping = client, claim, do, stopping
        lock = threading.RLock()  # guards all that follows
        self._slot_freed, self._task_finished = threading.Condition(lock), threading.Condition(lock)
        self._free, self._in_hand, self._is_closed = count, 0, False
        self._finished: list[_Finished] = []
        self._most_in_a_report = min(MOST_TASKS, math.ceil(count / REPORTS_AT_ONCE))

    def __enter__(self) -> Self:
        for _ in range(REPORTS_AT_ONCE):
            threading.Thread(target=self._report_until_closed, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        """Waits for the tasks in hand."""
        with self._slot_freed:
            self._slot_freed.wait_for(lambda: not self._in_hand)
            self._is_closed = True
            self._task_finished.notify_all()

    def fill(self) -> None:
        """Waits for free slots, and then a while for tasks to start in them."""
        with self._slot_freed:
            self._slot_freed.wait_for(lambda: self._free)
            count = min(self._free, MOST_TASKS)
            self._free -= count
        tasks = []
        try:
            if not self._stopping.is_set():
                claim = self._claim | {"count": count, "wait_ms": POLL_MS}
                tasks = self._client.request("POST", "/tasks/batch", {"claim": claim}, patience_s=0)["tasks"]
        finally:
            self._start(tasks, count)

    def _start(self, tasks: list[dict[str, Any]], slots: int) -> None:
        """Starts tasks in some slots, and frees the rest of them."""
        with self._slot_freed:
            self._in_hand += len(tasks)
            self._free += slots - len(tasks)
            self._slot_freed.notify()
        for task in tasks:
            threading.Thread(target=self._run, args=[task], daemon=True).start()

    def _run(self, task: dict[str, Any]) -> None:
        has_slot = True

        def complete(output: Any) -> bool:
            nonlocal has_slot
            report = {"task_id": task["task_id"], "lease": task["lease"], "output": output}
            finished = _Finished(report, len(json.dumps(report)), Future())
            with self._task_finished:
                has_slot = False  # the report refills it
                self._finished.append(finished)
                self._task_finished.notify()
            return finished.is_taken.result()

        try:
            self._do(task, complete)
        finally:
            with self._slot_freed:
                self._in_hand -= 1
                self._free += has_slot
                if has_slot or not self._in_hand:
                    self._slot_freed.notify()

    def _report_until_closed(self) -> None:
        while batch := self._next_batch():
            claim = None if self._stopping.is_set() else self._claim | {"count": len(batch)}
            body = {"completed": [finished.report for finished in batch], "claim": claim}
            tasks, taken = [], [False] * len(batch)
            try:
                answer = self._client.request("POST", "/tasks/batch", body, patience_s=REPORT_PATIENCE_S)
                tasks, taken = answer["tasks"], ["error" not in result for result in answer["results"]]
            except (httpx.HTTPError, Refused, ValueError):
                pass  # each is then reported alone, and one that is the cause meets it again
            self._start(tasks, len(batch))
            for finished, is_taken in zip(batch, taken, strict=True):
                finished.is_taken.set_result(is_taken)

    def _next_batch(self) -> list[_Finished]:
        with self._task_finished:
            self._task_finished.wait_for(lambda: self._finished or self._is_closed)
            batch, size_bytes = list[_Finished](), 0
            for finished in self._finished[: self._most_in_a_report]:
                size_bytes += finished.size_bytes
                if batch and size_bytes > MOST_BYTES:
                    break
                batch.append(finished)
            del self._finished[: len(batch)]
            return batch
