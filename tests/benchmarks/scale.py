"""Whether anything grows with the number of parked goals, open streams or simultaneous deadlines."""

import asyncio
import sys
import time

from tests.benchmarks.peers.common import PARKED, SENDERS, WAKES, fan_out, percentiles
from tests.benchmarks.rig import Client
from tests.benchmarks.workloads import PARKS, SLEEPS, park, run, wake_latency

MANY_PARKED, STREAMS, SIMULTANEOUS = 1_000_000, 500, 10_000
ARMING_MS_EACH = 8


def clone(rig, copies):
    """Copies the first goal's rows under new ids: starting so many over HTTP would take most of an hour."""
    ((first, last, goal_id),) = rig.sql(
        "SELECT min(id), max(id), (SELECT goal_id FROM goals_goal ORDER BY id LIMIT 1) FROM goals_goal"
    )
    numbers = (
        f"WITH RECURSIVE copy(n) AS (SELECT {last + 1} UNION ALL SELECT n + 1 FROM copy WHERE n < {last + copies})"
    )
    new_id = "'goal-' || substr('00000000000000000000', length(CAST(n AS text)) + 1) || n"
    renamed = {name: f"replace({name}, '{goal_id}', {new_id})" for name in ("state", "body")}
    for table in ("goal", "event", "value", "due"):
        names = f"SELECT column_name FROM information_schema.columns WHERE table_name = 'goals_{table}'"
        columns = [
            name
            for (name,) in rig.sql(names if rig.postgres else f"SELECT name FROM pragma_table_info('goals_{table}')")
        ]
        own = {"id": "n", "goal_id": new_id, "start_key": "'copy-' || n"} if table == "goal" else {"goal_id": "n"}
        values = ", ".join((renamed | own).get(name, f'"{name}"') for name in columns)
        listed, key = ", ".join(f'"{name}"' for name in columns), "id" if table == "goal" else "goal_id"
        copied = f"SELECT {values} FROM copy, goals_{table} WHERE {key} = {first}"
        rig.sql(f"{numbers} INSERT INTO goals_{table} ({listed}) {copied}")
    # What a database would have done long since, had they come one by one.
    for statement in ("VACUUM ANALYZE", "CHECKPOINT") if rig.postgres else ("PRAGMA wal_checkpoint(TRUNCATE)",):
        rig.sql(statement)


async def million(rig):
    await rig.client().publish("parks", PARKS)
    goals, figures = (await park(rig.client(), PARKED))[-2 * WAKES :], {}
    for count, woken in ((PARKED, goals[:WAKES]), (MANY_PARKED, goals[WAKES:])):
        rig.stop()
        if count > PARKED:
            clone(rig, count - PARKED)
        rig.start()
        latency = await wake_latency(rig.client(), woken)
        figures[count] = {
            "wake_p50_ms": latency["p50_ms"],
            "idle_cpu_percent": rig.idle_cpu_percent(30),
            "memory_mb": rig.memory_mb(),
            "stored_mb": rig.stored_bytes() // 2**20,
        }
    return figures


async def streams(rig):
    client = Client(rig.ports[:1], rig.token)  # all on one process
    await client.publish("parks", PARKS)
    goals = await park(client, STREAMS)
    opened = await fan_out(
        STREAMS, SENDERS, lambda index: client.send("GET", f"/goals/{goals[index]['goal_id']}/events/stream")
    )
    figures = {"idle_cpu_percent": rig.idle_cpu_percent(), "memory_mb": rig.memory_mb()}
    await fan_out(STREAMS, SENDERS, lambda index: client.post(f"/goals/{goals[index]['goal_id']}/cancel"))
    for reader, _, _ in opened:
        await reader.readuntil(b"goal.cancelled")
    return figures | {"memory_after_use_mb": rig.memory_mb()}


async def simultaneous(rig):
    client, at_ms = rig.client(), time.time_ns() // 10**6 + SIMULTANEOUS * ARMING_MS_EACH
    name = await client.publish("sleeps", SLEEPS)
    goals = await fan_out(SIMULTANEOUS, SENDERS, lambda index: client.start(name, index, {"at_ms": at_ms}))
    assert {goal["status"] for goal in goals} == {"waiting"}
    await asyncio.sleep(at_ms / 1000 - time.time())
    latencies_ms = []
    while rig.sql("SELECT 1 FROM goals_due LIMIT 1"):
        for _ in range(10):
            began = time.perf_counter()
            await client.get(f"/goals/{goals[0]['goal_id']}")
            latencies_ms.append((time.perf_counter() - began) * 1000)
            await asyncio.sleep(0.05)
    ((fired, last_ms),) = rig.sql("SELECT count(*), max(at_ms) FROM goals_event WHERE name = 'wait.woken'")
    assert fired == SIMULTANEOUS
    return {"all_fired_in_s": round((last_ms - at_ms) / 1000, 1), "requests_meanwhile": percentiles(latencies_ms)}


def main():
    run([million, streams, simultaneous], sys.argv[1:])


if __name__ == "__main__":
    main()
