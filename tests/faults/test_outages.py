"""One fault at a time, where the storm would meet it only by luck."""

import resource
from contextlib import closing
from unittest import mock

import pytest
from django.db import OperationalError

from goals.store import reading
from goals.workers import effects
from tests.effects.helpers import call
from tests.faults.callers import is_unavailable
from tests.faults.filling import fill_and_free
from tests.support.definitions import MINUTE, compute, one_run, two_nodes
from tests.support.driving import Api, ok


def test_sqlite_with_no_room_refuses_writes_answers_reads_and_loses_nothing(make_server):
    if not hasattr(resource, "prlimit"):
        pytest.skip("Only Linux can cap another process.")
    server = make_server("sqlite").start()

    def allow_files_of(size_bytes):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size_bytes, resource.RLIM_INFINITY))

    read = fill_and_free(server, lambda: allow_files_of(100_000), lambda: allow_files_of(resource.RLIM_INFINITY))
    assert read.status_code == 200


def test_a_database_that_is_away_or_read_only_gives_503(make_server, postgres):
    server = make_server("postgres", options=["--web-only"]).start()
    goal, database = Api(server.api()).start(two_nodes()), server.env["DATABASE_URL"].rpartition("/")[2]

    def change(setting):
        postgres.execute(f"ALTER DATABASE {database} {setting}")
        postgres.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [database])

    change("ALLOW_CONNECTIONS false")
    assert is_unavailable(goal.post("/pause"))
    page = server.client(cookies={"outlast_session": "a" * 32}).get("/goals")
    assert (page.status_code, "database is away" in page.text) == (503, True)
    assert "not currently accepting connections" in server.log()  # the cause, rather than a pool's timeout

    change("SET default_transaction_read_only = on")  # as the old primary is after a failover
    change("ALLOW_CONNECTIONS true")
    assert goal.status() == "waiting"
    assert is_unavailable(goal.post("/pause"))

    change("RESET default_transaction_read_only")
    ok(goal.post("/pause"))


def test_slow_steps_give_the_lock_up_between_them(api, pass_time, monkeypatch):
    monkeypatch.setattr(reading, "LONGEST_CHAIN_S", -1)
    goal = api.start(one_run(compute("first", 1), compute("second", 2, after=["first"])))
    assert goal.event_types()[-2:] == ["step.completed", "goal.yielded"]

    pass_time(0)
    assert (goal.status(), goal.event_types().count("step.completed")) == ("completed", 2)


def test_a_worker_that_wakes_after_its_lease_sends_nothing(api, pass_time, service, run_effects, monkeypatch):
    goal, work = api.start(one_run(call(service.url))), effects._work

    def freeze_once(hold, view):
        monkeypatch.setattr(effects, "_work", work)
        prepared = work(hold, view)
        with mock.patch.object(effects.renewer, "holds", return_value=False):  # as another process sees it
            pass_time(MINUTE)
        ok(goal.act("effect", decision="repeat"))
        monkeypatch.setattr(effects, "CHECK_AFTER_S", 0)  # the stopped clock leaves the monotonic one alone
        return prepared

    monkeypatch.setattr(effects, "_work", freeze_once)
    run_effects()
    run_effects()

    assert (goal.status(), len(service.asked)) == ("completed", 1)


def test_a_database_that_goes_away_as_an_iterator_ends_is_an_outage(postgres_connection, postgres, django_db_blocker):
    with django_db_blocker.unblock(), closing(postgres_connection):
        cursor = postgres_connection.chunked_cursor()
        cursor.execute("SELECT pg_backend_pid()")
        postgres.execute("SELECT pg_terminate_backend(%s, 5000)", cursor.fetchone())

        with pytest.raises(OperationalError):
            cursor.close()
        cursor.close()  # psycopg warns of one that it has not seen closed
