from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.server.test_waiting import next_data, open_streams
from tests.support.definitions import one_run, step, timer
from tests.support.driving import Api
from tests.support.programs import Redis, free_port
from tests.support.server import PROJECT_DIR
from tests.support.waiting import wait_until


def notes(client, topic):
    return client.get(f"/api/notes/{topic}").json()["notes"]


def test_beat_keeps_ticking(probe):
    client = probe.client()
    ticks = len(notes(client, "beat"))

    wait_until(lambda: len(notes(client, "beat")) > ticks)


def test_countdowns_fire_in_order_of_their_time(probe, topic):
    client = probe.client()
    client.post(f"/api/send/{topic}?countdown=600", content="much later")
    client.post(f"/api/send/{topic}?countdown=0.05", content="soon")

    assert wait_until(lambda: notes(client, topic)) == ["soon"]


def test_a_message_that_has_expired_is_dropped(probe, topic):
    client = probe.client()
    client.post(f"/api/send/{topic}?expires=-1", content="stale")
    client.post(f"/api/send/{topic}?expires=600&countdown=0.2", content="fresh")

    assert wait_until(lambda: notes(client, topic)) == ["fresh"]


def test_many_writers_at_once_all_get_their_turn_on_sqlite(probe, topic):
    client = probe.client()
    with ThreadPoolExecutor(32) as pool:
        paths = [f"/api/notes/{topic}", f"/api/send/{topic}?queue=steps"] * 50
        assert all(response.is_success for response in pool.map(client.post, paths))

    wait_until(lambda: len(notes(client, topic)) == 100)


def test_stalled_steps_hold_no_connection_and_delay_neither_other_work_nor_the_stop(make_probe, topic):
    server = make_probe("postgres", {"OUTLAST_DATABASE_CONNECTIONS": "4"}).start()
    client = server.client()
    for _ in range(64):
        client.post(f"/api/send/{topic}?queue=steps&stall")
    wait_until(lambda: len(notes(client, topic)) == 64)

    client.post(f"/api/send/{topic}", content="deadline")

    wait_until(lambda: "deadline" in notes(client, topic))
    assert server.stop() == 0
    assert "work in progress" in server.log()


def test_separate_workers_and_beat_wake_the_streams_of_a_web_server(make_probe, topic):
    server = make_probe("postgres", options=["--web-only"]).start()
    server.celery("worker", cold=True)  # as an operator's starts, before Django is set up
    server.celery("beat", cold=True)
    server.celery("worker", "-Q", "steps")
    client = server.client()

    with ExitStack() as stack:
        (lines,) = open_streams(stack, server, topic, 1)
        for queue in ("celery", "steps"):
            client.post(f"/api/send/{topic}?queue={queue}", content=queue)
            assert next_data(lines) == queue

    wait_until(lambda: notes(client, "beat"))
    assert "concurrency: 64 (thread)" in server.log()
    assert "concurrency: 4 (thread)" in server.log()
    assert server.logged_errors() == []
    assert not list(PROJECT_DIR.glob("celerybeat*"))


@pytest.fixture
def own_redis(tmp_path):
    program = Redis(tmp_path)
    program.start()
    yield program
    program.stop()


def test_writes_go_on_without_redis_and_wakes_and_work_return_with_it(make_probe, own_redis, topic):
    server = make_probe("postgres", {"REDIS_URL": own_redis.new_url()}).start()
    shared = {name: server.env[name] for name in ("DATABASE_URL", "REDIS_URL")}
    other = make_probe("empty", shared, options=["--web-only"]).start()
    client = server.client()

    with ExitStack() as stack:
        (lines,) = open_streams(stack, other, topic, 1)
        assert client.post("/api/send/elsewhere").status_code == 204
        own_redis.stop()
        assert client.post("/api/send/elsewhere").status_code == 503
        assert client.post(f"/api/notes/{topic}", content="during").status_code == 200
        own_redis.start()
        assert next_data(lines) == "during"
        wait_until(lambda: client.post(f"/api/send/{topic}", content="after").is_success)
        assert next_data(lines) == "after"
    ticks = len(notes(client, "beat"))
    wait_until(lambda: len(notes(client, "beat")) > ticks)


def test_deadlines_fire_and_events_leave_with_neither_redis_nor_beat(make_server, subscriber):
    env = {"REDIS_URL": f"redis://127.0.0.1:{free_port()}/0", "OUTLAST_ALLOWED_PRIVATE_HOSTS": "127.0.0.1"}
    server = make_server("postgres", env, options=["--web-only"]).start()
    server.celery("worker")
    server.celery("worker", "-Q", "steps")
    api = Api(server.api())
    api.do("/subscriptions", url=subscriber.url, events=["goal_ends"])

    api.start(one_run(step("sleep", wait=timer(1_500)))).await_status("completed")

    assert subscriber.wait_for(1)


def test_no_request_fails_after_the_database_has_restarted(make_probe, postgres, topic):
    server = make_probe("postgres", options=["--web-only"]).start()
    client = server.client()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(client.post, [f"/api/notes/{topic}"] * 40))

        postgres.stop()
        postgres.start()

        assert {response.status_code for response in pool.map(client.post, [f"/api/notes/{topic}"] * 40)} == {200}
