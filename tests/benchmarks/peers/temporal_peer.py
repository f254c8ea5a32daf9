"""Temporal: its one-process development server on SQLite, which is not a cluster, and one Python worker."""

import asyncio
import json
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from common import (
    CASES,
    EVENTS,
    GOALS,
    HOST,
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
    goals_a_second,
    percentiles,
    rate,
    running,
)
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

PORT, QUEUE = 17203, "bench"
PATIENT = {"start_to_close_timeout": timedelta(seconds=120)}
# The development server has one history shard, so the limits on each shard's polling would hold everything back.
TUNING = [
    "history.transferProcessorMaxPollRPS=1000",
    "history.timerProcessorMaxPollRPS=1000",
    'history.timerProcessorMaxTimeShift="50ms"',
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
]


@activity.defn
async def step(artifact):
    return artifact


@activity.defn
async def stamp():
    return time.time()


@workflow.defn
class Stage:
    @workflow.run
    async def run(self, artifact):
        return await workflow.execute_activity(step, artifact, **PATIENT)


@workflow.defn
class Goal:
    @workflow.run
    async def run(self, has_children, artifact):
        for _ in STAGES:
            if has_children:
                artifact = await workflow.execute_child_workflow(Stage.run, artifact)
            else:
                artifact = await workflow.execute_local_activity(step, artifact, **PATIENT)
        return artifact


@workflow.defn
class Entity:
    """Waits for each event, runs one step for it, and returns when each step started."""

    def __init__(self):
        self.inbox = []

    @workflow.signal
    def event(self, artifact):
        self.inbox.append(artifact)

    @workflow.run
    async def run(self, events, _artifact):
        started = []
        for _ in range(events):
            await workflow.wait_condition(lambda: bool(self.inbox), timeout=PARKED_FOR_S)
            self.inbox.pop(0)
            started.append(await workflow.execute_activity(stamp, **PATIENT))
        return started


@workflow.defn
class Deadline:
    @workflow.run
    async def run(self, due_s):
        await workflow.sleep(max(0.001, due_s - workflow.time()))
        return await workflow.execute_activity(stamp, **PATIENT)


async def work():
    await Worker(
        await Client.connect(f"{HOST}:{PORT}"),
        task_queue=QUEUE,
        workflows=[Goal, Stage, Entity, Deadline],
        activities=[step, stamp],
        workflow_runner=UnsandboxedWorkflowRunner(),  # the faster setting
    ).run()


def start(client, workflow_id, run, *arguments, **signal):
    return client.start_workflow(run, args=arguments, id=workflow_id, task_queue=QUEUE, **signal)


def run_goals(client, has_children, count=GOALS):
    async def one(index):
        return await (await start(client, f"{count}-{index}", Goal.run, has_children, KILOBYTE)).result()

    return goals_a_second(one, count)


async def wake(client, _database):
    handles = await fan_out(WAKES, SENDERS, lambda index: start(client, f"wake-{index}", Entity.run, 1, KILOBYTE))
    await asyncio.sleep(2)
    latencies_ms = []
    for handle in handles:
        await asyncio.sleep(WAKE_PAUSE_S)
        sent_s = time.time()
        await handle.signal(Entity.event, KILOBYTE)
        latencies_ms.append(((await handle.result())[0] - sent_s) * 1000)
    return percentiles(latencies_ms)


async def deadlines(client, _database):
    due_s = deadlines_s()
    handles = await fan_out(TIMERS, SENDERS, lambda index: start(client, f"timer-{index}", Deadline.run, due_s[index]))
    await asyncio.sleep(due_s[-1] + 3 - time.time())
    results = await fan_out(TIMERS, 4, lambda index: handles[index].result())
    return percentiles([(started_s - at_s) * 1000 for started_s, at_s in zip(results, due_s, strict=True)])


def stored_bytes(database):
    used = "SELECT (page_count - freelist_count) * page_size "
    used += "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection:
        return connection.execute(used).fetchone()[0]


async def parked(client, database):
    async def park(index):
        handle = await start(client, f"parked-{index}", Entity.run, 1, KILOBYTE)
        async for event in handle.fetch_history_events(wait_new_event=True):
            if event.HasField("timer_started_event_attributes"):
                return

    before = stored_bytes(database)
    await fan_out(PARKED, SENDERS, park)
    return {"bytes_each": (stored_bytes(database) - before) // PARKED}


async def cases(client, _database):
    def send(index):
        signal = {"start_signal": "event", "start_signal_args": [KILOBYTE]}
        return start(client, f"entity-{index % CASES}", Entity.run, EVENTS // CASES, {}, **signal)

    began_s = time.time()
    handles = await fan_out(EVENTS, SENDERS, send)
    assert sum(map(len, await fan_out(CASES, CASES, lambda index: handles[index].result()))) == EVENTS
    return rate(EVENTS, began_s)


WORKLOADS = {
    "tasks": lambda client, _: run_goals(client, True),
    "inside": lambda client, _: run_goals(client, False),
    **{workload.__name__: workload for workload in (cases, wake, deadlines, parked)},
}


async def main(name):
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "temporal.db")
        server = [
            *("temporal", "server", "start-dev", "--headless", "--log-level", "never", "--ip", HOST),
            *("--port", str(PORT), "--http-port", str(PORT + 1), "--metrics-port", str(PORT + 2)),
            *("--db-filename", database, "--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL"),
            *(word for setting in TUNING for word in ("--dynamic-config-value", setting)),
        ]
        with (
            running(server, PORT, {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}),
            running([sys.executable, __file__, "work"]),
        ):
            await asyncio.sleep(1)
            client = await Client.connect(f"{HOST}:{PORT}")
            await run_goals(client, False, WARM_UP_GOALS)
            print(json.dumps(await WORKLOADS[name](client, database)))


if __name__ == "__main__":
    asyncio.run(work() if sys.argv[1] == "work" else main(sys.argv[1]))
