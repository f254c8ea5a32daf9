"""What open tabs cost the intake of events, and what stalled downloads and uploads cost in memory.

`python -m tests.benchmarks.viewers sqlite tabs` runs one.
"""

import asyncio
import itertools
import os
import re
import socket
import statistics
import sys
import time
from contextlib import ExitStack, closing

import httpx

from tests.benchmarks.peers.common import SENDERS, fan_out, percentiles
from tests.benchmarks.workloads import run
from tests.support.definitions import desk, reply

TABS, EVENTS_PER_S, CASES = 200, 50, 300
ADMINS = 10
TURNS, TURN_S, SETTLE_S = 3, 6, 30
SIGN_EVERY_S = 4
TRANSFERS, FILE_BYTES = 30, 25 * 2**20

SIGN_IN = """
from django.test import Client
from orchestrations.clock import now_ms
from orchestrations.tenancy import access
for number in range({tabs}):
    member = access.ensure_member("acme", f"person-{{number}}", "admin" if number < {admins} else "operator")
    client = Client()
    client.force_login(member.user)
    print("session", client.session.session_key, f"{{member.workspace_id}}:{{member.user_id}}")
"""


class Tab:
    """Does what static/js/live.js does: after a change it fetches the queue and the counts, one round at a time."""

    def __init__(self, port, session, viewer):
        self.port, self.wanted, self.shown = port, asyncio.Event(), []
        self.headers = f"Host: localhost\r\nCookie: outlast_session={session}\r\nViewer: {viewer}\r\n"

    async def stay_open(self):
        connections = [await asyncio.open_connection("127.0.0.1", self.port) for _ in range(3)]
        try:
            await asyncio.gather(self._listen(*connections[0]), self._refresh(*connections[1:]))
        finally:
            for _, writer in connections:
                writer.close()

    async def stay_on(self, case):
        """Does what static/js/case/presence.js does."""
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        self.headers += f"Presence: case-{case} tab 1 open\r\n"
        with closing(writer):
            while True:
                self.shown.append(await self._get("/live/presence", reader, writer))
                await asyncio.sleep(SIGN_EVERY_S - time.time() % SIGN_EVERY_S)

    async def _listen(self, reader, writer):
        writer.write(f"GET /live HTTP/1.1\r\n{self.headers}\r\n".encode())
        while True:
            await reader.readuntil(b"event: changed")
            self.wanted.set()

    async def _refresh(self, for_queue, for_counts):
        while True:
            await self.wanted.wait()
            self.wanted.clear()
            await asyncio.gather(self._show_queue(for_queue), self._get("/live/counts", *for_counts))

    async def _show_queue(self, connection):
        marker = re.search(rb"marker-(\d+)", await self._get("/cases", *connection))
        self.shown.append((time.perf_counter(), int(marker[1])))

    async def _get(self, path, reader, writer):
        writer.write(f"GET {path} HTTP/1.1\r\n{self.headers}HX-Request: true\r\nLive-Refresh: true\r\n\r\n".encode())
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        assert head[9:12] == b"200", head
        return await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))


class Intake:
    """Offers events at a steady rate, through a fixed number of senders. One in ten changes the queue's first row."""

    def __init__(self, rig, name):
        self.rig, self.client, self.name = rig, rig.client(), name
        self.numbers, self.marked_at_s = itertools.count(), {}

    async def send(self, key, text):
        event = {"orchestration_id": self.name, "key": key, "event_id": next(self.numbers), "text": text}
        await self.client.post("/cases/events", **event)

    async def mark(self):
        number = len(self.marked_at_s)
        await self.send("first", f"marker-{number}")
        self.marked_at_s[number] = time.perf_counter()

    async def turn(self, for_s):
        cpu_s, began_s, taken_ms = self.rig.cpu_s(), time.perf_counter(), []
        marking = asyncio.Lock()

        async def offer(index):
            await asyncio.sleep(began_s + index / EVENTS_PER_S - time.perf_counter())
            if (sent_s := time.perf_counter()) > began_s + for_s:
                return
            if index % 10:
                await self.send(index % CASES, "Where is my parcel?")
            else:
                async with marking:
                    await self.mark()
            taken_ms.append((time.perf_counter() - sent_s) * 1000)

        await fan_out(for_s * EVENTS_PER_S, SENDERS, offer)
        took_s = max(for_s, time.perf_counter() - began_s)
        cpu_percent = (self.rig.cpu_s() - cpu_s) / took_s * 100
        return {"per_s": len(taken_ms) / took_s, "event_ms": statistics.median(taken_ms), "cpu_percent": cpu_percent}


async def _people_and_intake(rig):
    printed = rig.server.manage("shell", "-c", SIGN_IN.format(tabs=TABS, admins=ADMINS))
    people = re.findall(r"session (\S+) (\S+)", printed)
    intake = Intake(
        rig, await rig.client().publish("desk", desk(reply("Noted"), quiet_window_ms=600_000, max_wait_ms=3_600_000))
    )
    await intake.mark()
    await fan_out(CASES, SENDERS, lambda index: intake.send(index, "Hello"))
    return people, intake


async def presence(rig):
    """A turn with no tab, and one in which each of 200 people says that they have a case open."""
    people, intake = await _people_and_intake(rig)
    alone = await intake.turn(3 * SIGN_EVERY_S)
    opened = [Tab(port, *person) for port, person in zip(itertools.cycle(rig.ports), people)]
    tasks = [asyncio.create_task(tab.stay_on(case)) for case, tab in enumerate(opened)]
    while not all(len(tab.shown) > 1 for tab in opened):
        assert not any(task.done() and task.result() for task in tasks)
        await intake.turn(2)
    watched = await intake.turn(3 * SIGN_EVERY_S)
    for task in tasks:
        task.cancel()
    return {"no_tabs": _medians([alone]), "with_tabs": _medians([watched])}


async def tabs(rig):
    """Turns with no tab alternate with turns in which each of 200 people has the queue open."""
    people, intake = await _people_and_intake(rig)
    alone, watched, delays_ms = [], [], []
    for _ in range(TURNS):
        alone.append(await intake.turn(TURN_S))
        opened = [Tab(port, *person) for port, person in zip(itertools.cycle(rig.ports), people)]
        tasks = [asyncio.create_task(tab.stay_open()) for tab in opened]
        while not all(len(tab.shown) > 2 for tab in opened):
            assert not any(task.done() and task.result() for task in tasks)
            await intake.turn(2)
        first = len(intake.marked_at_s)
        watched.append(await intake.turn(TURN_S))
        marks = list(intake.marked_at_s.items())[first:]
        async with asyncio.timeout(SETTLE_S):
            while any(tab.shown[-1][1] < marks[-1][0] for tab in opened):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        for tab, (number, at_s) in itertools.product(opened, marks):
            delays_ms.append((next(shown_s for shown_s, seen in tab.shown if seen >= number) - at_s) * 1000)
        print("turn:", _medians(alone[-1:]), _medians(watched[-1:]), percentiles(delays_ms), flush=True)
        for task in tasks:
            task.cancel()
    return {
        "no_tabs": _medians(alone),
        "with_tabs": _medians(watched),
        "intake_kept": round(
            statistics.median(b["per_s"] / a["per_s"] for a, b in zip(alone, watched, strict=True)), 2
        ),
        "on_screen": percentiles(delays_ms),
    }


def _medians(turns):
    return {name: round(statistics.median(turn[name] for turn in turns), 1) for name in turns[0]}


async def transfers(rig):
    """Uploads that stop a byte short, and then downloads whose clients read nothing, all on one web server."""
    name, port = await rig.client().publish("desk", desk(reply("Noted"))), rig.ports[0]
    head = f"HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {rig.token}\r\n"
    content = os.urandom(FILE_BYTES)
    multipart = f"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: {FILE_BYTES + 1}\r\n"
    uploads_mb = _growth_mb(rig, port, f"POST /api/cases/events {head}{multipart}\r\n".encode() + content)

    path = await asyncio.to_thread(_attach, rig, name, content)
    rig.stop()  # or memory that the upload freed would hide what the downloads take
    rig.start()
    await rig.client().get("/cases")
    downloads_mb = _growth_mb(rig, rig.ports[0], f"GET /api{path} {head}\r\n".encode())
    began_s = time.perf_counter()
    reader, writer, _ = await rig.client().send("GET", path)
    assert await reader.readexactly(FILE_BYTES) == content
    writer.close()
    return {
        "uploads_mb": uploads_mb,
        "downloads_mb": downloads_mb,
        "one_download_s": round(time.perf_counter() - began_s, 2),
    }


def _attach(rig, name, content):
    headers = {"Authorization": f"Bearer {rig.token}"}
    with httpx.Client(
        base_url=f"http://127.0.0.1:{rig.ports[0]}/api", headers=headers, timeout=60, trust_env=False
    ) as api:
        event = f'{{"orchestration_id": "{name}", "key": "k", "event_id": "1", "text": "See the file"}}'
        case = api.post("/cases/events", data={"event": event}, files={"files": ("big", content)}).json()["case"]
        message = api.get(f"/cases/{case['case_id']}/messages").json()["messages"][0]
    return f"/cases/{case['case_id']}/attachments/{message['attachments'][0]['id']}"


def _growth_mb(rig, port, request):
    before_mb, peak_mb = rig.memory_mb()[0], 0
    with ExitStack() as stack:
        for _ in range(TRANSFERS):
            stack.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(request)
        for _ in range(50):
            time.sleep(0.1)
            peak_mb = max(peak_mb, rig.memory_mb()[0])
    return peak_mb - before_mb


def main():
    run([tabs, presence, transfers], sys.argv[1:])


if __name__ == "__main__":
    main()
