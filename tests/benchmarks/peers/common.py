"""The sizes and tools that Outlast's workloads and the peers' share. It needs only the standard library."""

import asyncio
import math
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from hashlib import sha256

HOST = "127.0.0.1"
STAGES = ("plan", "execute", "verify", "replan", "redo", "recheck")
GOALS, WARM_UP_GOALS, IN_FLIGHT = 200, 10, 32
WAKES, WAKE_PAUSE_S = 100, 0.05
TIMERS, TIMER_WINDOW_S, TIMER_LEAD_S = 500, 5, 12
HERD, HERD_LEAD_S = 5_000, 25
EVENTS, CASES, SENDERS = 1_000, 50, 16
PARKED, PARKED_FOR_S = 2_000, 14 * 86_400
KILOBYTE = {f"part_{place:02}": sha256(bytes(place)).hexdigest()[:32] + "-some-more-text" for place in range(16)}


def deadlines_s():
    first_s = time.time() + TIMER_LEAD_S
    return [first_s + TIMER_WINDOW_S * index / TIMERS for index in range(TIMERS)]


async def fan_out(count, width, job):
    gate = asyncio.Semaphore(width)

    async def gated(index):
        async with gate:
            return await job(index)

    return await asyncio.gather(*map(gated, range(count)))


def percentiles(values_ms):
    ordered = sorted(values_ms)
    return {
        name: round(ordered[math.ceil(rank * len(ordered)) - 1], 1)
        for name, rank in (("p50_ms", 0.5), ("p99_ms", 0.99), ("max_ms", 1))
    }


def rate(count, since_s):
    return {"per_s": round(count / (time.time() - since_s), 1)}


async def goals_a_second(run_one, count=GOALS):
    began_s = time.time()
    assert await fan_out(count, IN_FLIGHT, run_one) == [KILOBYTE] * count
    return rate(count, began_s)


@contextmanager
def running(command, port=None, env=None):
    """Runs a program for the length of the block, once its port is open."""
    assert not (port and _is_open(port)), f"Port {port} is in use."
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | (env or {})) as child:
        try:
            give_up_at_s = time.monotonic() + 60
            while port and not _is_open(port):
                assert child.poll() is None, f"{command[0]} has ended."
                assert time.monotonic() < give_up_at_s, f"{command[0]} has not opened port {port}."
                time.sleep(0.1)
            yield
        finally:
            child.terminate()


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
