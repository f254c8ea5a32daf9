"""The one clock. Tests move it with time-machine."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_set_to_ms: ContextVar[int | None] = ContextVar("set_to_ms", default=None)


def now_ms() -> int:
    set_to_ms = _set_to_ms.get()
    return time.time_ns() // 1_000_000 if set_to_ms is None else set_to_ms


@contextmanager
def set_to(at_ms: int) -> Iterator[None]:
    """Stops the clock at another time, for this thread alone. It is how the demo comes to have a past."""
    token = _set_to_ms.set(at_ms)
    try:
        yield
    finally:
        _set_to_ms.reset(token)
