"""Throughput and latency over HTTP, with durable commits, each workload on a fresh installation.

`python -m tests.benchmarks.workloads postgres tasks wake` runs some of them. Each prints one line of JSON.
"""

import asyncio
import json
import multiprocessing
import os
import sys
import time

from tests.benchmarks.peers.common import (
    CASES,
    EVENTS,
    GOALS,
    HERD,
    HERD_LEAD_S,
    IN_FLIGHT,
    KILOBYTE,
    PARKED,
    PARKED_FOR_S,
    SENDERS,
    STAGES,
    TIMERS,
    WAKE_PAUSE_S,
    WAKES,
    WARM_UP_GOALS,
    deadlines_s,
    fan_out,
    percentiles,
)
from tests.benchmarks.rig import BACKENDS, installed
from tests.support.definitions import (
    DAY,
    compute,
    desk,
    end,
    graph,
    link,
    one_run,
    reply,
    signal,
    step,
    task,
    timeout,
    work,
)
from tests.support.server import PROJECT_DIR

PARKS = one_run(step("park", wait=signal(timeout=timeout(PARKED_FOR_S * 1000))), task("go", "woken", after=["park"]))
SLEEPS = one_run(
    step("sleep", wait={"kind": "timer", "wake_at": {"source": "literal", "value": "{{ input.at_ms }}"}}),
    compute("late_ms", "{{ now_ms - input.at_ms }}", after=["sleep"]),
)


def six_workflows(stage):
    edges = [
        link(source, "next", target, when="true", artifact="{{ steps.stage }}")
        for source, target in zip(STAGES, [*STAGES[1:], "done"], strict=True)
    ]
    return graph([*(work(name, stage) for name in STAGES), end()], edges)


def task_worker(ports, token, done):
    """A process of its own, made with the SDK. It hands each task's input back, and counts it in `done`."""
    sys.path.append(str(PROJECT_DIR / "sdk"))
    import outlast_sdk

    os.environ["no_proxy"] = "*"
    worker = outlast_sdk.Worker(outlast_sdk.Client(f"http://127.0.0.1:{ports[-1]}", token))

    @worker.task("stages", concurrency=IN_FLIGHT)
    def stage(task):
        with done.get_lock():
            done.value += 1
        return task.input

    worker.run()


async def throughput(rig, name, all_done):
    client = rig.client()
    await fan_out(WARM_UP_GOALS, IN_FLIGHT, lambda index: client.start(name, f"warm-{index}", KILOBYTE))
    await all_done(WARM_UP_GOALS)
    cpu_s, began = rig.cpu_s(), time.perf_counter()
    await fan_out(GOALS, IN_FLIGHT, lambda index: client.start(name, index, KILOBYTE))
    await all_done(WARM_UP_GOALS + GOALS)
    taken_s, cpu_s = time.perf_counter() - began, rig.cpu_s() - cpu_s
    ended = (await client.get("/goals?status=completed&limit=500"))["goals"]
    assert [goal["final_artifact"]["value"] for goal in ended] == [KILOBYTE] * (WARM_UP_GOALS + GOALS)
    return {"per_s": round(GOALS / taken_s, 1), "cpu_ms_each": round(cpu_s / GOALS * 1000, 1)}


async def tasks(rig):
    """Six workflows, each a task for a worker."""
    client = rig.client()
    name = await client.publish("tasks", six_workflows(task("stage", "stages")))
    context = multiprocessing.get_context("spawn")
    done = context.Value("i", 0)
    worker = context.Process(target=task_worker, args=(rig.ports, rig.token, done))

    async def all_done(goals):
        while done.value < goals * len(STAGES) or (await client.get("/tasks?queue=stages"))["tasks"]:
            assert worker.is_alive()
            await asyncio.sleep(0.01)

    worker.start()
    try:
        return await throughput(rig, name, all_done)
    finally:
        worker.kill()


async def inside(rig):
    """Six workflows inside the engine. A goal has ended by the time that its start is answered."""
    name = await rig.client().publish("inside", six_workflows(compute("stage", "{{ input }}")))
    return await throughput(rig, name, lambda _: asyncio.sleep(0))


async def park(client, count, prefix="parked"):
    return await fan_out(count, SENDERS, lambda index: client.start("parks", f"{prefix}-{index}", KILOBYTE))


async def wake_latency(client, goals):
    latencies_ms = []
    for goal in goals:
        (wait,) = (await client.get(f"/goals/{goal['goal_id']}/waits"))["waits"]
        claim = asyncio.create_task(client.post("/tasks/claim", queue="woken", wait_ms=30_000, lease_ms=DAY))
        await asyncio.sleep(WAKE_PAUSE_S)
        began = time.perf_counter()
        path = f"/goals/{goal['goal_id']}/waits/{wait['wait_id']}/resolve"
        resolving = asyncio.create_task(client.post(path, idempotency_key="wake", payload=KILOBYTE))
        assert (await claim)["task"]["goal_id"] == goal["goal_id"]
        latencies_ms.append((time.perf_counter() - began) * 1000)
        await resolving
    return percentiles(latencies_ms)


async def wake(rig):
    """From sending a wait's resolution to a long-polling worker holding the next task."""
    client = rig.client()
    await client.publish("parks", PARKS)
    return await wake_latency(client, await park(client, WAKES))


async def deadlines(rig):
    """How late the step after a timer starts."""
    client = rig.client()
    name = await client.publish("sleeps", SLEEPS)
    times_ms = [round(at_s * 1000) for at_s in deadlines_s()]
    goals = await fan_out(TIMERS, SENDERS, lambda index: client.start(name, index, {"at_ms": times_ms[index]}))
    assert {goal["status"] for goal in goals} == {"waiting"}
    await asyncio.sleep(times_ms[-1] / 1000 + 3 - time.time())
    runs = await fan_out(TIMERS, 4, lambda index: client.get(f"/goals/{goals[index]['goal_id']}/runs"))
    return percentiles([found["runs"][0]["run"]["checkpoint"]["node_outputs"]["late_ms"] for found in runs])


async def herd(rig):
    """How many deadlines fire a second, when all are due at one instant."""
    client, at_ms = rig.client(), time.time_ns() // 10**6 + HERD_LEAD_S * 1000
    name = await client.publish("sleeps", SLEEPS)
    await fan_out(HERD, SENDERS, lambda index: client.start(name, index, {"at_ms": at_ms}))
    assert time.time() < at_ms / 1000, "They were not all started in time."
    await asyncio.sleep(at_ms / 1000 - time.time())
    cpu_s = rig.cpu_s()
    while (await client.get("/goals?status=waiting&limit=1"))["goals"]:  # noqa: ASYNC110
        await asyncio.sleep(0.25)
    ((count, last_ms),) = rig.sql("SELECT count(*), max(updated_at_ms) FROM goals_goal WHERE status = 'completed'")
    assert int(count) == HERD
    cpu_ms_each = round((rig.cpu_s() - cpu_s) / HERD * 1000, 2)
    return {"per_s": round(HERD / (int(last_ms) - at_ms) * 1000, 1), "cpu_ms_each": cpu_ms_each}


async def cases(rig):
    """Events for cases with a window of 1 ms, until every one is answered."""
    client, text = rig.client(), json.dumps(KILOBYTE)
    name = await client.publish("desk", desk(reply("Noted"), quiet_window_ms=1))
    await client.post("/cases/events", orchestration_id=name, key="warm-up", event_id="1", text=text)
    cpu_s, began = rig.cpu_s(), time.perf_counter()

    def send(index):
        return client.post("/cases/events", orchestration_id=name, key=index % CASES, event_id=index, text=text)

    await fan_out(EVENTS, SENDERS, send)
    while any(case["unanswered"] for case in (await client.get("/cases"))["cases"]):  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    per_s = round(EVENTS / (time.perf_counter() - began), 1)
    cpu_ms_each = round((rig.cpu_s() - cpu_s) / EVENTS * 1000, 1)
    runs = rig.sql("SELECT count(*) FROM goals_record WHERE kind = 'run'")[0][0] - 1
    return {"per_s": per_s, "cpu_ms_each": cpu_ms_each, "runs": runs}


async def parked(rig):
    """What goals cost while they wait, each with 1 KB of metadata."""
    client = rig.client()
    await client.publish("parks", PARKS)
    before = rig.stored_bytes()
    await park(client, PARKED)
    idle = rig.idle_cpu_percent()
    return {
        "bytes_each": (rig.stored_bytes() - before) // PARKED,
        "idle_cpu_percent": idle,
        "memory_mb": rig.memory_mb(),
    }


def run(workloads, chosen, settings=None):
    names = {workload.__name__ for workload in workloads} & set(chosen)
    for backend in [backend for backend in BACKENDS if backend in chosen] or BACKENDS:
        for workload in [workload for workload in workloads if workload.__name__ in names] or workloads:
            with installed(backend, settings) as rig:
                figures = asyncio.run(workload(rig))
            print(json.dumps({"backend": backend, "workload": workload.__name__, **figures}), flush=True)


def main():
    run([tasks, inside, wake, deadlines, herd, cases, parked], sys.argv[1:])


if __name__ == "__main__":
    main()
