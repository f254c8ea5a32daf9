"""Older code writes nothing to a database that a newer release has migrated."""

import gzip
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from tests import histories
from tests.support import definitions as d
from tests.support.driving import Api
from tests.support.installations import BACKENDS

LATER = {"DJANGO_SETTINGS_MODULE": "tests.histories.later.settings"}
FIRST_RELEASE = histories.FOLDER / "format-1-more"
FIRST_KEY = {"OUTLAST_SECRET_KEY": histories.SECRET_KEY}
RENAME = "UPDATE tenancy_workspace SET name = 'Renamed'"


@pytest.fixture
def empty(request, make_server):
    def make(backend, **env):
        if backend == "postgres":
            postgres = request.getfixturevalue("postgres")
            env["DATABASE_URL"] = postgres.url(postgres.new_database())
        return make_server("empty", env)

    return make


def refused(result):
    assert (result.returncode, "Traceback" in result.stderr) == (1, False), result.stderr
    return result.stderr


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_running_process_writes_nothing_during_an_upgrade_or_after_it(make_server, backend, tmp_path):
    server = make_server(backend).start()
    api = Api(server.api())
    goal = api.start(d.one_run(d.task("job")))
    before = goal.get("/events")

    def writes():
        """One is the engine's transaction, and one a single statement."""
        answers = [goal.post("/cancel"), api.post("/connections", name="shop", kind="http", url="https://example.com")]
        assert [answer.status_code for answer in answers] == [503, 503]
        return {answer.json()["detail"].split(",")[0] for answer in answers}

    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        upgrade = pool.submit(server.run, "verify", MIGRATION_PIPE=str(pipe), **LATER)
        with pipe.open("w"):
            assert writes() == {"A newer release of Outlast is upgrading the database"}
        assert upgrade.result().returncode == 0

    assert writes() == {"A newer release of Outlast has upgraded the database"}
    assert (goal.get("/events"), api.get("/connections")["connections"]) == (before, [])
    assert [server.client().get(path).status_code for path in ("/healthz", "/api/global/health")] == [503, 503]
    assert "Restart it on that release" in server.log()

    server.manage("shell", "-c", "from goals.models import Goal; Goal.objects.update(state='[99,{}]')")
    assert writes() == {"A newer release of Outlast has upgraded the database"}  # though it cannot even read the goal


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_newer_database_is_neither_started_on_nor_restored(make_server, empty, backend, tmp_path):
    server, backup, elsewhere = make_server(backend), tmp_path / "backup", empty(backend)
    assert server.run("verify", **LATER).returncode == 0
    server.manage("backup", backup)

    assert "lacks the migration later.0001_later" in refused(server.run("serve", "--port", str(server.port)))
    assert "lacks the migration later.0001_later" in refused(elsewhere.run("restore", backup))
    assert elsewhere.run("restore", backup, **LATER).returncode == 0  # so the refusal had left it empty


def test_a_connection_of_the_first_release_cannot_write_once_sqlite_is_upgraded(empty):
    server = empty("sqlite", **FIRST_KEY)
    server.data_dir.mkdir()
    path = server.data_dir / "outlast.sqlite3"
    path.write_bytes(gzip.decompress((FIRST_RELEASE / histories.DATABASE).read_bytes()))
    with closing(sqlite3.connect(path, isolation_level=None)) as old:
        old.executescript(f"PRAGMA journal_mode=WAL; {RENAME}")

        server.token()

        for statement in (RENAME, "UPDATE goals_goal SET cursor = 0", "DELETE FROM goals_due"):
            with pytest.raises(sqlite3.OperationalError, match="a_newer_outlast_has_upgraded_this_database"):
                old.execute(statement)
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            old.execute("SELECT fingerprint FROM tenancy_keyfingerprint")  # which it reads as it starts


@pytest.mark.long
def test_a_connection_of_the_first_release_cannot_write_once_postgresql_is_upgraded(empty):
    server = empty("postgres", **FIRST_KEY)
    server.manage("restore", FIRST_RELEASE / histories.POSTGRES_BACKUP)
    url = server.env["DATABASE_URL"]
    with psycopg.connect(url, autocommit=True) as old, psycopg.connect(url, autocommit=True) as person:
        old.execute(f"SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '20s'; {RENAME}")

        server.token()

        with pytest.raises(psycopg.OperationalError, match="has upgraded the database"):
            old.execute(RENAME)
        assert person.execute(RENAME).rowcount == 2
