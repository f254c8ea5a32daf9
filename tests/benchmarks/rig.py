"""What the benchmarks over HTTP share: an installation with durable commits, a light client, and meters."""

import asyncio
import itertools
import json
import sqlite3
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

from tests.faults.cluster import START_S, Process, surprises_in
from tests.support.definitions import lifted
from tests.support.programs import Postgres, Redis
from tests.support.server import Server
from tests.support.waiting import wait_until

BACKENDS = ("postgres", "sqlite")
SCALED_OUT = ("web", "web", "worker", "steps", "beat")


class Rig:
    """Scaled out on PostgreSQL and Redis, with a web server for each of two cores. One process on SQLite."""

    def __init__(self, server, postgres=None, redis=None):
        self.server, self.postgres, self.redis = server, postgres, redis
        self.token, self.processes = server.token(), []
        server.close()  # it only lends its database, environment and commands

    def start(self):
        kinds, folder = SCALED_OUT if self.postgres else ("serve",), self.server.data_dir.parent
        self.processes = [Process(kind, number, self.server.env, folder) for number, kind in enumerate(kinds)]
        self.ports = [process.port for process in self.processes if process.port]
        wait_until(lambda: all(process.is_ready() for process in self.processes), START_S)

    def stop(self):
        for process in self.processes:
            process.kill()

    def client(self):
        return Client(self.ports, self.token)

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
        roots = [psutil.Process(part.process.pid) for part in (*self.processes, self.postgres, self.redis) if part]
        total = 0.0
        for process in [*roots, *(child for root in roots for child in root.children(recursive=True))]:
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def memory_mb(self):
        """Resident, for each of Outlast's processes."""
        return [round(psutil.Process(part.process.pid).memory_info().rss / 2**20) for part in self.processes]

    def idle_cpu_percent(self, for_s=15):
        time.sleep(3)
        before = self.cpu_s()
        time.sleep(for_s)
        return round((self.cpu_s() - before) / for_s * 100, 2)


@contextmanager
def installed(backend, settings=None):
    with ExitStack() as stack:
        folder, env, programs = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}, []
        if backend == "postgres":
            postgres, redis = programs = Postgres(durable=True), Redis(folder)
            postgres.start()
            stack.callback(postgres.remove)
            redis.start()
            stack.callback(redis.stop)
            env = {"DATABASE_URL": postgres.url(postgres.new_database()), "REDIS_URL": redis.new_url()}
        rig = Rig(Server(folder, env | (settings or {})), *programs)
        stack.callback(rig.stop)
        rig.start()
        yield rig
        assert not any(surprises_in(process.log()) for process in rig.processes)


class Client:
    """Keep-alive HTTP with next to no work of its own, since it shares two cores with what it measures."""

    def __init__(self, ports, token):
        self._ports, self.token, self._idle = itertools.cycle(ports), token, []

    def _connect(self):
        """To each web server in turn, as a balancer would."""
        return asyncio.open_connection("127.0.0.1", next(self._ports))

    async def send(self, method, path, body=b""):
        """Returns the connection, with the answer's head read from it, and that head."""
        while self._idle and self._idle[-1][0].at_eof():
            self._idle.pop()[1].close()
        reader, writer = self._idle.pop() if self._idle else await self._connect()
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
