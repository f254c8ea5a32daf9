"""One network fault or wrong clock at a time. `full_silence.py` measures how long each takes to mend."""

import time
from contextlib import ExitStack, closing

import psycopg
import pytest

from console.database.postgresql.deadlines import Connection
from console.database.postgresql.witness import witness
from orchestrations import clock
from tests.faults.callers import is_unavailable
from tests.faults.cluster import wrong_clock
from tests.server.conftest import PROBE
from tests.server.test_waiting import next_data, open_streams
from tests.support import definitions as d
from tests.support.driving import Api, ok
from tests.support.network import Proxy
from tests.support.programs import Redis, free_port
from tests.support.waiting import wait_until


@pytest.fixture
def to_postgres(postgres):
    with closing(Proxy(postgres.port)) as proxy:
        yield proxy


@pytest.fixture
def server_behind(make_server, to_postgres):
    server = make_server("postgres")
    server.env["DATABASE_URL"] = to_postgres.in_place_of(server.env["DATABASE_URL"])
    return server.start()


def test_a_long_statement_goes_on_and_a_silent_one_ends(postgres, to_postgres):
    url = to_postgres.in_place_of(postgres.url("postgres"))
    witness.attend({"conninfo": url})
    with closing(Connection.connect(url, autocommit=True, patience_s=2.5)) as connection:
        assert connection.execute("SELECT 1 FROM pg_sleep(3)").fetchall() == [(1,)]

        to_postgres.silence()
        connection.patience_s = 0.5
        with pytest.raises(psycopg.OperationalError, match="stopped answering"):
            connection.execute("SELECT 1")


def test_a_partition_gives_503_and_then_work_goes_on_and_no_old_session_is_left(server_behind, to_postgres, postgres):
    api, client = Api(server_behind.api()), server_behind.client()
    goal, database = api.start(d.two_nodes()), server_behind.env["DATABASE_URL"].rpartition("/")[2]

    def sessions():
        return set(postgres.execute("SELECT pid FROM pg_stat_activity WHERE datname = %s", [database]))

    to_postgres.partition()
    silent = sessions()
    assert is_unavailable(goal.post("/pause"))
    assert client.get("/healthz").status_code == 503

    to_postgres.heal()
    wait_until(lambda: client.get("/healthz").is_success)
    timed = api.start(d.one_run(d.step("sleep", wait=d.timer(100))))
    wait_until(lambda: timed.status() == "completed")
    wait_until(lambda: not silent & sessions())


def test_a_commit_whose_answer_is_lost_may_have_happened_and_acts_once(server_behind, to_postgres):
    api = Api(server_behind.api())
    api.publish(d.two_nodes(), "driven")
    body = {"orchestration_id": "driven", "objective": "Unheard", "idempotency_key": "once"}

    to_postgres.lose_answer_to(b"Unheard", b"COMMIT")
    lost = api.post("/goals", **body)

    assert is_unavailable(lost)
    assert "may or may not have been saved" in lost.json()["detail"]
    [saved] = api.get("/goals")["goals"]
    to_postgres.latency_s = 0.02
    assert ok(api.post("/goals", **body))["goal_id"] == saved["goal_id"]


def test_a_silent_redis_holds_up_one_sender_and_workers_and_streams_come_back(make_server, tmp_path):
    with ExitStack() as stack:
        broker = Redis(tmp_path)
        broker.start()
        stack.callback(broker.stop)
        proxy = stack.enter_context(closing(Proxy(broker.port)))
        health = f"127.0.0.1:{free_port()}"
        env = PROBE | {"REDIS_URL": proxy.in_place_of(broker.new_url()), "OUTLAST_HEALTH_ADDRESS": health}
        server = make_server("postgres", env, ["--web-only"]).start()
        server.celery("worker")
        client, (lines,) = server.client(), open_streams(stack, server, "topic", 1)
        client.post("/api/send/topic", content="before")
        assert next_data(lines) == "before"
        assert client.get(f"http://{health}/healthz").text == "ok\n"
        wait_until(lambda: _subscribers(broker) == 2)  # the server and the worker

        proxy.partition()
        assert "Timeout" in client.post("/api/send/topic").text
        assert client.post("/api/send/topic").text == "Redis did not answer a moment ago."
        unwell = client.get(f"http://{health}/healthz")
        assert (unwell.status_code, unwell.text) == (503, "Redis does not answer.\n")

        proxy.heal()
        wait_until(lambda: client.post("/api/send/topic", content="after").is_success)
        wait_until(lambda: _subscribers(broker) == 4)  # for each, the silent one and a new one
        wait_until(lambda: "after" in client.get("/api/notes/topic").json()["notes"])


def _subscribers(broker):
    with broker.client() as client:
        return client.pubsub_numsub("outlast.wakes.1")[0][1]


def test_processes_whose_clocks_are_two_hours_apart_keep_the_databases_time(make_server):
    server = make_server("postgres", wrong_clock(hours=-1), ["--web-only"]).start()
    server.celery("beat")
    server.env |= wrong_clock(hours=1)
    server.celery("worker")
    api, began_ms = Api(server.api()), time.time() * 1000

    later, soon = (api.start(d.one_run(d.step("sleep", wait=d.timer(ms)))) for ms in (30 * d.MINUTE, 1_500))

    wait_until(lambda: soon.status() == "completed", 60)
    assert later.status() == "waiting"
    stamps = [entry["event"]["occurred_at_ms"] for entry in api.get(f"/goals/{soon.id}/events")["events"]]
    assert began_ms - 1000 < stamps[0] <= stamps[-1] - 1_500 < time.time() * 1000
    wait_until(lambda: _has_swept(server))


def _has_swept(server):
    """Tells whether the worker has taken a message from beat for fresh."""
    with psycopg.connect(server.env["DATABASE_URL"]) as database:
        return database.execute("SELECT 1 FROM health_total WHERE name = 'last_sweep_ms'").fetchall()


def test_the_clock_moves_only_as_far_as_an_answer_proves_it_wrong(monkeypatch):
    monkeypatch.setattr(clock, "_ahead_of_monotonic_ns", None)
    monkeypatch.setattr(time, "monotonic_ns", lambda: 100 * 10**6)

    def after_being_told(told_ms, asked_ms, answered_ms):
        clock.follow(told_ms * 10**6, asked_ms * 10**6, answered_ms * 10**6)
        return clock.now_ms()

    assert after_being_told(5_000, asked_ms=98, answered_ms=100) == 5_002
    assert after_being_told(4_990, asked_ms=0, answered_ms=100) == 5_002
    assert after_being_told(9_000, asked_ms=98, answered_ms=100) == 9_000
