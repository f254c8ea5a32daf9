"""The one clock. Tests move it with time-machine."""

import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000
