"""Fixtures for running servers. Each has a database of its own, copied from one that is already migrated."""

import fcntl
import hashlib
import shutil
import uuid
from functools import cached_property

import pytest

from tests.support.admitting import AdmittingServer
from tests.support.driving import unique
from tests.support.programs import Postgres, Redis
from tests.support.server import PROJECT_DIR, Server

BACKENDS = ["sqlite", "postgres"]
# A migrated database is kept from one run to the next, until one of these changes.
SCHEMA_SOURCES = (
    *(f"{package}/**/migrations/*.py" for package in ("console", "goals", "orchestrations")),
    "console/database/**/*.py",
    "console/management/commands/migrate.py",
    "console/settings.py",
    "orchestrations/columns.py",
    "requirements.lock",
)


@pytest.fixture(scope="session")
def postgres():
    program = Postgres()
    program.start()
    yield program
    program.remove()


@pytest.fixture(scope="session")
def redis(tmp_path_factory):
    program = Redis(tmp_path_factory.mktemp("redis"))
    program.start()
    yield program
    program.stop()


class Installer:
    """PostgreSQL and Redis are asked for only when a test needs them, so the others run where they are missing."""

    def __init__(self, fixture, new_folder, kept_dir):
        self._fixture, self._new_folder, self._kept_dir = fixture, new_folder, kept_dir

    def install(self, backend="sqlite", env=None, options=()):
        """A server that is not started yet. "postgres" comes with Redis; "empty" has no database yet."""
        shared = {}
        if backend == "postgres":
            postgres = self._fixture("postgres")
            database = postgres.new_database(self.postgres_template)
            shared = {"DATABASE_URL": postgres.url(database), "REDIS_URL": self._fixture("redis").new_url()}
        folder, env = self._new_folder("server"), shared | (env or {})
        if backend == "empty":
            return Server(folder, env, options, warm=True)
        blocker = self._fixture("django_db_blocker")
        server = AdmittingServer(folder, env, options, database_url=shared.get("DATABASE_URL"), blocker=blocker)
        if backend == "sqlite":
            shutil.copytree(self.sqlite_template, server.data_dir)
        return server

    @cached_property
    def sqlite_template(self):
        return self._made_once("migrated-sqlite", lambda: self._migrated().data_dir)

    @cached_property
    def postgres_template(self):
        postgres = self._fixture("postgres")

        def dump():
            name, path = postgres.new_database(), self._new_folder("dump") / "database"
            self._migrated({"DATABASE_URL": postgres.url(name)})
            postgres.dump(name, path)
            return path

        return postgres.restore(self._made_once("migrated-postgres", dump))

    def _migrated(self, env=None):
        server = Server(self._new_folder("template"), env)
        server.manage("migrate", "--skip-checks")
        return server

    def _made_once(self, name, make):
        """Gives the file or folder that `make` returns, which only the first process to ask makes."""
        with (self._kept_dir / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (path := self._kept_dir / name).exists():
                shutil.move(make(), arriving := self._kept_dir / uuid.uuid4().hex)
                arriving.rename(path)
        return path


@pytest.fixture(scope="session")
def installer(request, tmp_path_factory):
    sources = sorted(path for pattern in SCHEMA_SOURCES for path in PROJECT_DIR.glob(pattern))
    digest = hashlib.sha256(b"".join(path.name.encode() + path.read_bytes() for path in sources)).hexdigest()
    (kept_dir := PROJECT_DIR / ".pytest_cache" / "d" / f"migrated-{digest[:16]}").mkdir(parents=True, exist_ok=True)
    return Installer(request.getfixturevalue, tmp_path_factory.mktemp, kept_dir)


@pytest.fixture
def make_server(installer):
    """Makes servers for one test alone, to configure, kill or restart: `make_server("postgres", env={…}).start()`."""
    servers = []

    def make(*arguments, **options):
        servers.append(installer.install(*arguments, **options))
        return servers[-1]

    yield make
    for server in servers:
        server.close()
        print(server.log()[-10_000:])  # shown if the test failed


def running(server):
    """The body of a fixture that several tests share."""
    try:
        yield server.start()
    finally:
        server.close()


@pytest.fixture(scope="session")
def server(installer):
    """Shared, on SQLite. Tests keep apart through the `workspace` fixture."""
    yield from running(installer.install("sqlite"))


@pytest.fixture(scope="session")
def postgres_server(installer):
    """Shared, on PostgreSQL and Redis."""
    yield from running(installer.install("postgres"))


@pytest.fixture(params=BACKENDS)
def each_server(request):
    return request.getfixturevalue("server" if request.param == "sqlite" else "postgres_server")


@pytest.fixture
def workspace():
    """The slug of a workspace that no other test uses."""
    return unique("workspace")
