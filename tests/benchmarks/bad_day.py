"""Outages, backlogs and busy neighbours, each on a fresh installation.

`python -m tests.benchmarks.bad_day sqlite outage` runs some of them. Each prints one line of JSON.
"""

import asyncio
import json
import sqlite3
import sys
import time
from contextlib import closing, contextmanager, nullcontext

import httpx

from tests.benchmarks.peers.common import SENDERS, fan_out
from tests.benchmarks.rig import Client
from tests.benchmarks.scale import clone
from tests.benchmarks.workloads import SLEEPS, run
from tests.support.definitions import HOUR, compute, desk, one_run, reply, step
from tests.support.network import Proxy
from tests.support.outside import Answer, Service, says

CASES, OUTAGE_S = 300, 60
DEADLINES, SLOW_STEPS, HEAVY_GOALS = 10_000, 300, 40
PROBES, PROBE_EVERY_MS = 10, 700
WAITING_STEPS, WAITING_S = 10_000, 30
RUNNING_STEPS, RUNNING_S, ADDED_MS = 256, 20, 50
HEAVY = "{{ input.list.map(a, input.list.filter(b, b * a % 7 == 1).size()).size() }}"
UNTIL = {"kind": "timer", "wake_at": {"source": "literal", "value": "{{ input.at_ms }}"}}


def now_ms():
    return time.time_ns() // 10**6


@contextmanager
def serving(otherwise=None):
    service = Service(otherwise)
    try:
        yield service
    finally:
        service.stop()


def call(service, **fields):
    action = {"kind": "http", "method": "POST", "url": service.url, "json": "{{ input }}"}
    return step("call", action=action, timeout_ms=HOUR, **fields)


def count(rig, rows):
    return rig.sql(f"SELECT count(*) FROM {rows}")[0][0]


async def until(holds, at_most_s):
    ends_s = time.monotonic() + at_most_s
    while not holds() and time.monotonic() < ends_s:  # noqa: ASYNC110
        await asyncio.sleep(0.2)


async def outage(rig):
    """A model answers 429 for a minute, while 300 cases arrive."""
    client, calls_s = rig.client(), []
    back_at_s = time.time() + OUTAGE_S

    def answer(_):
        calls_s.append(time.time() - back_at_s)
        return says("Hello.") if calls_s[-1] >= 0 else Answer(429)

    with serving(answer) as model:
        await client.post("/connections", name="model", kind="model", url=model.url, model="tiny", is_default=True)
        asks = step("ask", action={"kind": "agent", "prompt": "{{ case.transcript }}"})
        name = await client.publish("desk", desk(asks, reply("{{ steps.ask.text }}", after=["ask"]), quiet_window_ms=1))
        for index in range(CASES):
            await asyncio.sleep(back_at_s - OUTAGE_S * (1 - index / CASES) - time.time())
            await client.post("/cases/events", orchestration_id=name, key=index, event_id=index, text="Help")
        await until(lambda: not count(rig, "goals_case WHERE unanswered > 0"), 60)
    recovered_s = min(at_s for at_s in calls_s if at_s >= 0)
    return {
        "unanswered": count(rig, "goals_case WHERE unanswered > 0"),
        "need_a_person": count(rig, "goals_goal WHERE attention_since_ms IS NOT NULL"),
        "all_answered_after_s": round(time.time() - back_at_s, 1),
        "calls_in_the_outage": sum(at_s < 0 for at_s in calls_s),
        "calls_in_the_first_second_back": sum(0 <= at_s < recovered_s + 1 for at_s in calls_s),
    }


async def beside(rig, spec, copies, metadata=None):
    """Measures how late my rungs, timers and steps are while a neighbour's goals, all due at once, are at work."""
    mine, theirs = rig.client(), Client(rig.ports, rig.server.token(workspace="neighbour"))
    late_ms = []
    with serving(lambda asked: late_ms.append(now_ms() - asked.json["at_ms"]) or Answer()) as service:
        await theirs.publish("theirs", spec)
        await mine.publish("timed", one_run(step("sleep", wait=UNTIL), call(service, after=["sleep"])))
        lead_ms = 5_000 + copies
        for index in range(PROBES):
            clock = {"clock_id": "reply", "target_ms": lead_ms + (index + 1) * PROBE_EVERY_MS}
            clock["ladder"] = [{"offset_ms": 0, "notify": "admin"}]
            await mine.publish(f"desk-{index}", desk(quiet_window_ms=HOUR, max_wait_ms=HOUR, clocks=[clock]))
        at_ms = now_ms() + lead_ms
        await theirs.start("theirs", "first", {"at_ms": at_ms, **(metadata or {})})
        for index in range(PROBES):
            await mine.start("timed", index, {"at_ms": at_ms + (index + 1) * PROBE_EVERY_MS})
            await mine.post("/cases/events", orchestration_id=f"desk-{index}", key="1", event_id="1", text="Help")
        clone(rig, copies - 1)
        assert now_ms() < at_ms, "The copies took too long to make."
        await until(lambda: len(late_ms) == PROBES == count(rig, "goals_event WHERE name LIKE '%rung%'"), 90)
        unfinished = count(rig, "goals_goal WHERE status <> 'completed' AND case_id IS NULL")
    rungs = rig.sql("SELECT at_ms, body FROM goals_event WHERE name LIKE '%rung%'")
    woken = rig.sql(
        "SELECT at_ms FROM goals_event JOIN goals_goal ON id = goals_event.goal_id"
        " WHERE name = 'wait.woken' AND state LIKE '%\"timed\"%' ORDER BY id"
    )
    assert len(rungs) == len(woken) == len(late_ms) == PROBES
    return {
        "rung_most_ms": max(fired_ms - json.loads(body)[1]["due_at_ms"] for fired_ms, body in rungs),
        "timer_most_ms": max(ms - at_ms - place * PROBE_EVERY_MS for place, (ms,) in enumerate(woken, 1)),
        "step_most_ms": max(late_ms),
        "neighbours_goals_left": unfinished,
    }


async def beside_deadlines(rig):
    return await beside(rig, SLEEPS, DEADLINES)


async def beside_steps(rig):
    with serving() as slow:
        slow.otherwise = slow.stall
        return await beside(rig, one_run(step("sleep", wait=UNTIL), call(slow, after=["sleep"])), SLOW_STEPS)


async def beside_expressions(rig):
    """Each of the neighbour's goals has 100 expressions whose loops come close to the limit."""
    steps = [compute(f"sum-{place}", HEAVY, after=["sleep"]) for place in range(100)]
    return await beside(rig, one_run(step("sleep", wait=UNTIL), *steps), HEAVY_GOALS, {"list": list(range(95))})


async def backlog(rig):
    """The memory of the process that runs steps, while 10,000 of them wait for its threads."""
    client, place = rig.client(), [process.kind in ("serve", "steps") for process in rig.processes].index(True)
    with serving() as slow:
        slow.otherwise = slow.stall
        await client.publish("slow", one_run(call(slow)))
        rig.sql("UPDATE tenancy_workspace SET held_since_ms = 1")  # so that it is copied before it is claimed
        await client.start("slow", "first", {})
        await asyncio.sleep(2)
        idle_mb = rig.memory_mb()[place]
        clone(rig, WAITING_STEPS - 1)
        rig.sql("UPDATE tenancy_workspace SET held_since_ms = NULL")
        cpu_percent = rig.idle_cpu_percent(WAITING_S)
        return {
            "idle_mb": idle_mb,
            "waiting_mb": rig.memory_mb()[place],
            "running": len(slow.asked),
            "cpu_percent": cpu_percent,
        }


async def leases(rig):
    """256 steps run with 50 ms to PostgreSQL, or while another program holds SQLite's write lock for 12 s."""
    rig.stop()
    url = httpx.URL(rig.server.env["DATABASE_URL"]) if rig.postgres else None
    with serving() as slow, closing(Proxy(url.port if url else 0)) as proxy:
        slow.otherwise = slow.stall
        direct = rig.server.env.copy()
        rig.server.env["OUTLAST_STEP_THREADS"] = str(RUNNING_STEPS)
        rig.server.env |= {"DATABASE_URL": str(url.copy_with(port=proxy.port))} if url else {}
        rig.start()
        rig.server.env = direct
        client = rig.client()
        await client.publish("slow", one_run(call(slow)))
        proxy.latency_s = ADDED_MS / 1000
        await fan_out(RUNNING_STEPS, SENDERS, lambda index: client.start("slow", index, {}))
        await until(lambda: len(slow.asked) == RUNNING_STEPS, 60)
        running = len(slow.asked)
        with nullcontext() if url else write_lock_held(rig):
            await asyncio.sleep(12)
        await asyncio.sleep(RUNNING_S - 12)
        slow.released.set()
        await until(lambda: not count(rig, "goals_goal WHERE status = 'active'"), 60)
        rig.stop()
    return {
        "running": running,
        "lost": count(rig, "goals_event WHERE name = 'step.failed'"),
        "completed": count(rig, "goals_goal WHERE status = 'completed'"),
    }


@contextmanager
def write_lock_held(rig):
    with closing(sqlite3.connect(rig.server.data_dir / "outlast.sqlite3", 60, isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


async def lone_step(rig):
    """From a goal's start, and from a timer's time, until the service hears its step, on an idle installation."""
    client, took_ms = rig.client(), []
    with serving(lambda asked: took_ms.append(time.time() * 1000 - asked.json["at_ms"]) or Answer()) as service:
        await client.publish("now", one_run(call(service)))
        await client.publish("timed", one_run(step("sleep", wait=UNTIL), call(service, after=["sleep"])))
        figures = {}
        for name, in_ms in (("now", 0), ("timed", 80)):
            took_ms.clear()
            for index in range(50):
                await client.start(name, index, {"at_ms": now_ms() + in_ms})
                await asyncio.sleep(0.1 + in_ms / 1000)
            figures[f"{name}_p50_ms"] = round(sorted(took_ms)[len(took_ms) // 2], 1)
    return figures


def main():
    workloads = [outage, beside_deadlines, beside_steps, beside_expressions, backlog, leases, lone_step]
    run(workloads, sys.argv[1:], {"OUTLAST_ALLOWED_PRIVATE_HOSTS": "127.0.0.1"})


if __name__ == "__main__":
    main()
