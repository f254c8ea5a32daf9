"""Restate: its one-node server, on loopback and without telemetry, and one Python service."""

import asyncio
import json
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
import restate
from common import (
    CASES,
    EVENTS,
    GOALS,
    HERD,
    HERD_LEAD_S,
    HOST,
    KILOBYTE,
    SENDERS,
    STAGES,
    WARM_UP_GOALS,
    fan_out,
    goals_a_second,
    rate,
    running,
)

INGRESS, ADMIN, FABRIC, SERVICE = 18080, 19070, 15122, 19080
Artifact = dict[str, str]

goals, entities = restate.Service("goals"), restate.VirtualObject("entities")


def same(artifact: Artifact) -> Artifact:
    return artifact


@goals.handler()
async def stage(context: restate.Context, artifact: Artifact) -> Artifact:
    return await context.run_typed("step", same, artifact=artifact)


@goals.handler()
async def with_children(context: restate.Context, artifact: Artifact) -> Artifact:
    for _ in STAGES:
        artifact = await context.service_call(stage, artifact)
    return artifact


@goals.handler()
async def with_steps(context: restate.Context, artifact: Artifact) -> Artifact:
    for name in STAGES:
        artifact = await context.run_typed(name, same, artifact=artifact)
    return artifact


@goals.handler()
async def stamp(context: restate.Context, _index: int) -> float:
    return await context.run_typed("stamp", lambda: time.time())  # noqa: PLW0108 - the SDK reads its signature


@entities.handler()
async def event(context: restate.ObjectContext, artifact: Artifact) -> int:
    await context.run_typed("step", same, artifact=artifact)
    context.set("seen", seen := (await context.get("seen") or 0) + 1)
    return seen


app = restate.app([goals, entities])


async def call(http, path, body, key):
    async with http.post(f"http://{HOST}:{INGRESS}/{path}", json=body, headers={"idempotency-key": key}) as answer:
        assert answer.ok, await answer.text()
        return await answer.json()


def run_goals(http, handler, count=GOALS):
    return goals_a_second(lambda index: call(http, f"goals/{handler}", KILOBYTE, f"{count}-{index}"), count)


async def cases(http):
    def send(index):
        return call(http, f"entities/e{index % CASES}/event", KILOBYTE, f"event-{index}")

    began_s = time.time()
    assert max(await fan_out(EVENTS, SENDERS, send)) == EVENTS // CASES
    return rate(EVENTS, began_s)


async def herd(http):
    def send(index):
        return call(http, f"goals/stamp/send?delay={int((due_s - time.time()) * 1000)}ms", index, f"herd-{index}")

    async def started_s(index):
        path = f"restate/invocation/{sent[index]['invocationId']}/attach"
        async with http.get(f"http://{HOST}:{INGRESS}/{path}") as answer:
            return float(await answer.json())

    due_s = time.time() + HERD_LEAD_S
    sent = await fan_out(HERD, SENDERS, send)
    assert time.time() < due_s, "They were not all sent in time."
    await asyncio.sleep(due_s - time.time())
    await started_s(HERD - 1)
    return {"per_s": round(HERD / (max(await fan_out(HERD, 1, started_s)) - due_s), 1)}


WORKLOADS = {
    "tasks": lambda http: run_goals(http, "with_children"),
    "inside": lambda http: run_goals(http, "with_steps"),
    "cases": cases,
    "herd": herd,
}


async def measure(workload):
    async with aiohttp.ClientSession() as http:
        for _ in range(100):
            deployment = {"uri": f"http://{HOST}:{SERVICE}"}
            async with http.post(f"http://{HOST}:{ADMIN}/deployments", json=deployment) as answer:
                if answer.ok:
                    break
            await asyncio.sleep(0.3)
        await asyncio.sleep(3)
        await run_goals(http, "with_steps", WARM_UP_GOALS)
        return await workload(http)


def main(name):
    with tempfile.TemporaryDirectory() as data:
        settings = {
            "BASE_DIR": data,
            "DISABLE_TELEMETRY": "true",
            "LOG_FILTER": "error",
            "DEFAULT_NUM_PARTITIONS": 4,
            "LISTEN_MODE": "tcp",
            "BIND_IP": HOST,
            "ADVERTISED_HOST": HOST,
            "BIND_PORT": FABRIC,
            "INGRESS__BIND_ADDRESS": f"{HOST}:{INGRESS}",
            "ADMIN__BIND_ADDRESS": f"{HOST}:{ADMIN}",
        }
        env = {f"RESTATE_{key}": str(value) for key, value in settings.items()}
        service = [sys.executable, "-m", "granian", "--interface", "asginl", "--http", "2", "--log-level", "error"]
        service += ["--host", HOST, "--port", str(SERVICE), "--working-dir", Path(__file__).parent, "restate_peer:app"]
        with running(["restate-server"], ADMIN, env), running(service, SERVICE):
            print(json.dumps(asyncio.run(measure(WORKLOADS[name]))))


if __name__ == "__main__":
    main(sys.argv[1])
