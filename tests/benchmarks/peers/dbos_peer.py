"""DBOS: one application process on the PostgreSQL database at `DATABASE_URL`, called directly and not over HTTP."""

import asyncio
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
from common import (
    CASES,
    EVENTS,
    GOALS,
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
    goals_a_second,
    percentiles,
    rate,
)
from dbos import DBOS, DBOSClient, SetWorkflowID

URL = os.environ["DATABASE_URL"]


@DBOS.step()
def step(artifact):
    return artifact


@DBOS.step()
async def stamp():
    return time.time()


@DBOS.workflow()
def stage(artifact):
    return step(artifact)


@DBOS.workflow()
def goal(has_children, artifact):
    for _ in STAGES:
        artifact = stage(artifact) if has_children else step(artifact)
    return artifact


@DBOS.workflow()
async def entity(events, _artifact):
    """Waits for each event, runs one step for it, and returns when each step started."""
    started = []
    for _ in range(events):
        await DBOS.recv_async("event", timeout_seconds=PARKED_FOR_S)
        started.append(await stamp())
    return started


@DBOS.workflow()
async def deadline(due_s):
    await DBOS.sleep_async(due_s - time.time())  # a sleep records its own end, so a replay reads the same
    return await stamp()


async def start(workflow_id, function, *arguments):
    with SetWorkflowID(workflow_id):
        return await DBOS.start_workflow_async(function, *arguments)


async def run_goals(has_children, count=GOALS):
    """Calls them in the application, which is DBOS's fastest way: no queue is polled."""
    loop = asyncio.get_running_loop()
    with ThreadPoolExecutor(IN_FLIGHT) as pool:
        return await goals_a_second(lambda _: loop.run_in_executor(pool, goal, has_children, KILOBYTE), count)


def send_wakes():
    """Sends from another process, as a web server would, and prints when."""
    client, sent_s = DBOSClient(system_database_url=URL), []
    for index in range(WAKES):
        time.sleep(WAKE_PAUSE_S)
        sent_s.append(time.time())
        client.send(f"wake-{index}", KILOBYTE, "event")
    client.destroy()
    print(json.dumps(sent_s))


async def wake():
    handles = await fan_out(WAKES, SENDERS, lambda index: start(f"wake-{index}", entity, 1, KILOBYTE))
    await asyncio.sleep(2)
    sent_s = json.loads(await asyncio.to_thread(subprocess.check_output, [sys.executable, __file__, "send_wakes"]))
    results = await fan_out(WAKES, 4, lambda index: handles[index].get_result())
    return percentiles([(started_s - at_s) * 1000 for (started_s,), at_s in zip(results, sent_s, strict=True)])


async def deadlines():
    due_s = deadlines_s()
    handles = await fan_out(TIMERS, SENDERS, lambda index: start(f"timer-{index}", deadline, due_s[index]))
    await asyncio.sleep(due_s[-1] + 3 - time.time())
    results = await fan_out(TIMERS, 4, lambda index: handles[index].get_result())
    return percentiles([(started_s - at_s) * 1000 for started_s, at_s in zip(results, due_s, strict=True)])


def stored_bytes():
    with psycopg.connect(URL) as connection:
        return connection.execute("SELECT pg_database_size(current_database())").fetchone()[0]


async def parked():
    before = stored_bytes()
    await fan_out(PARKED, SENDERS, lambda index: start(f"parked-{index}", entity, 1, KILOBYTE))
    await asyncio.sleep(10)
    return {"bytes_each": (stored_bytes() - before) // PARKED}


async def cases():
    async def send(index):
        handle = await start(f"entity-{index % CASES}", entity, EVENTS // CASES, {})
        await DBOS.send_async(handle.workflow_id, KILOBYTE, "event")
        return handle

    began_s = time.time()
    handles = await fan_out(EVENTS, SENDERS, send)
    results = await fan_out(CASES, 1, lambda index: handles[index].get_result(polling_interval_sec=0.05))
    assert sum(map(len, results)) == EVENTS
    return rate(EVENTS, began_s)


WORKLOADS = {
    "tasks": lambda: run_goals(True),
    "inside": lambda: run_goals(False),
    **{workload.__name__: workload for workload in (cases, wake, deadlines, parked)},
}


async def main(name):
    DBOS(config={"name": "bench", "system_database_url": URL, "log_level": "ERROR"})
    DBOS.launch()
    await run_goals(False, WARM_UP_GOALS)
    print(json.dumps(await WORKLOADS[name]()), flush=True)
    os._exit(0)  # parked workflows would hold the process open


if __name__ == "__main__":
    send_wakes() if sys.argv[1] == "send_wakes" else asyncio.run(main(sys.argv[1]))
