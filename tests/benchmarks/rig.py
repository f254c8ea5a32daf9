"""What the benchmarks over HTTP share: an installation with durable commits, a light client, and meters."""

import asyncio
import json
import math
import sqlite3
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.definitions import lifted
from tests.support.programs import Postgres, Redis
from tests.support.server import Server

BACKENDS = ("postgres", "sqlite")


class Rig:
    def __init__(self, server, postgres=None, redis=None):
        self.server, self.postgres, self.redis = server, postgres, redis
        self.token = server.token()

    def client(self):
        return Client(self.server.port, self.token)

    def sql(self, statement):
        if self.postgres:
            return self.postgres.execute(statement, database=self.server.env["DATABASE_URL"].rpartition("/")[2])
        with closing(sqlite3.connect(self.server.data_dir / "outlast.sqlite3", 600, isolation_level=None)) as database:
            return database.execute(statement).fetchall()

    def stored_bytes(self):
        used = "SELECT (page_count - freelist_count) * page_size "
        used += "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        return self.sql("SELECT pg_database_size(current_database())" if self.postgres else used)[0][0]

    def cpu_s(self):
        """Of Outlast, its database and its broker together."""
        roots = [psutil.Process(part.process.pid) for part in (self.server, self.postgres, self.redis) if part]
        total = 0.0
        for process in [*roots, *(child for root in roots for child in root.children(recursive=True))]:
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def memory_mb(self):
        return round(psutil.Process(self.server.process.pid).memory_info().rss / 2**20)

    def idle_cpu_percent(self, for_s=15):
        time.sleep(3)
        before = self.cpu_s()
        time.sleep(for_s)
        return round((self.cpu_s() - before) / for_s * 100, 2)


@contextmanager
def installed(backend):
    with ExitStack() as stack:
        folder, env, programs = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}, []
        if backend == "postgres":
            postgres, redis = programs = Postgres(durable=True), Redis(folder)
            postgres.start()
            stack.callback(postgres.remove)
            redis.start()
            stack.callback(redis.stop)
            env = {"DATABASE_URL": postgres.url(postgres.new_database()), "REDIS_URL": redis.new_url()}
        server = Server(folder, env)
        stack.callback(server.close)
        yield Rig(server.start(), *programs)
        assert server.logged_errors() == [], server.log()[-3000:]


class Client:
    """Keep-alive HTTP with next to no work of its own, since it shares two cores with what it measures."""

    def __init__(self, port, token):
        self.port, self.token, self._idle = port, token, []

    async def send(self, method, path, body=b""):
        """Returns the connection, with the answer's head read from it, and that head."""
        while self._idle and self._idle[-1][0].at_eof():
            self._idle.pop()[1].close()
        reader, writer = self._idle.pop() if self._idle else await asyncio.open_connection("127.0.0.1", self.port)
        head = f"{method} /api{path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.token}\r\n"
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        return reader, writer, (await reader.readuntil(b"\r\n\r\n")).lower()

    async def call(self, method, path, body=b""):
        reader, writer, head = await self.send(method, path, body)
        answer = await reader.readexactly(int(head.partition(b"content-length: ")[2].partition(b"\r")[0]))
        self._idle.append((reader, writer))
        assert head[9:10] == b"2", (path, answer)
        return json.loads(answer)

    def get(self, path):
        return self.call("GET", path)

    def post(self, path, **body):
        return self.call("POST", path, json.dumps(body).encode())

    async def publish(self, name, spec):
        document, workflows = lifted(spec, f"{name}-")
        for workflow in workflows:
            await self.post("/automations/v2", **workflow)
        await self.post("/orchestrations", orchestration_id=name, **document)
        for route in ("refresh-references", "publish"):
            await self.post(f"/orchestrations/{name}/{route}")
        return name

    async def start(self, name, key, metadata):
        started = await self.post(
            "/goals", orchestration_id=name, objective="Measure", idempotency_key=str(key), metadata=metadata
        )
        return started["goal"]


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
