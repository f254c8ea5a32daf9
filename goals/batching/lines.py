"""Lets requests that arrive together share one transaction, and so one flush to disk.

A request that finds its line idle goes at once, alone. Those that come meanwhile wait for it, briefly, and the first of
them then does the work of all. Each is answered only after the commit.
"""

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django.db import connection

from goals import traces

# The transaction ahead may be waiting for a lock that the others do not need, so they wait no longer than this for it.
LONGEST_WAIT_S = 0.025

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class _Group:
    items: list[Any] = field(default_factory=list)
    results: Future[Sequence[Any]] = field(default_factory=Future)
    is_over: threading.Event = field(default_factory=threading.Event)
    began_s: float = 0.0


_lock = threading.Lock()  # guards both of these
_at_work: dict[Hashable, _Group] = {}
_gathering: dict[Hashable, _Group] = {}


def join(
    line: Hashable, item: Item, together: Callable[[list[Item]], Sequence[Result | None]], alone: Callable[[], Result]
) -> Result:
    """Has an item done by `together`, with others of its line, or else by `alone`.

    `line` names all that `together` depends on. That leaves an item to `alone` by giving None for it.
    """
    if connection.in_atomic_block or (traces.caller.get() and traces.spans()):  # neither can be another's to share
        return alone()
    with _lock:
        group, ahead = _gathering.get(line) or _gathering.setdefault(line, _Group()), _at_work.get(line)
        place = len(group.items)
        group.items.append(item)
    if place == 0:
        if ahead:
            ahead.is_over.wait(ahead.began_s + LONGEST_WAIT_S - time.monotonic())
        with _lock:
            _at_work[line], group.began_s = _gathering.pop(line), time.monotonic()
        try:
            if len(group.items) == 1:
                return alone()
            group.results.set_result(together(group.items))
        except BaseException as error:
            group.results.set_exception(error)
            raise
        finally:
            with _lock:
                if _at_work.get(line) is group:
                    del _at_work[line]
            group.is_over.set()
    result: Result | None = group.results.result()[place]
    return alone() if result is None else result
