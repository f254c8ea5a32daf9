"""The package for workers and clients, against a real server."""

import asyncio
import re
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest
from outlast_sdk import Case, Client, Goal, Message, Refused, TaskFailed, Worker, slots

from tests.effects.helpers import output, trouble
from tests.support.definitions import desk, one_run, step, task
from tests.support.driving import Api, ok
from tests.support.environments import build_wheel, install_alone
from tests.support.installations import running
from tests.support.server import PROJECT_DIR
from tests.support.waiting import wait_until

ONCE = {"max_attempts": 1}


@pytest.fixture
def admin(server, workspace):
    return Api(server.api(workspace=workspace))


@pytest.fixture
def client(server, workspace, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(slots, "POLL_MS", 100)
    with Client(server.url, server.token("admin", workspace)) as made:
        yield made


@contextmanager
def working(client, function, **options):
    made = Worker(client)
    made.task("words", **options)(function)
    thread = threading.Thread(target=made.run)
    thread.start()
    try:
        yield made
    finally:
        made.stop()
        thread.join()


@pytest.fixture
def python_with_only_the_sdk(tmp_path):
    home = install_alone(PROJECT_DIR / "sdk", build_wheel(PROJECT_DIR / "sdk", tmp_path), tmp_path / "environment")
    return [home / "bin" / "python", "-I"]


@pytest.fixture
def own_server(installer):
    yield from running(installer.install("sqlite"))


def test_the_manual_s_worker_goes_on_through_a_restart_and_stops_cleanly(own_server, python_with_only_the_sdk, capfd):
    works, starts = re.findall(r"```python\n(.*?)```", (PROJECT_DIR / "docs/task-workers.md").read_text(), re.DOTALL)
    api = Api(own_server.api())
    bad = api.start(api.publish(one_run(task("call", "words", retry_policy=ONCE)), "words"))
    env = {"OUTLAST_URL": own_server.url, "OUTLAST_TOKEN": own_server.token("service"), "no_proxy": "*"}
    with subprocess.Popen([*python_with_only_the_sdk, "-c", works], env=env) as process:
        try:
            wait_until(lambda: bad.projection()["recovery"])
            own_server.restart()
            printed = subprocess.check_output([*python_with_only_the_sdk, "-c", starts], env=env, text=True)
            process.terminate()
            assert (printed, process.wait(30)) == ("completed\n", 0)
        finally:
            process.kill()
    assert trouble(bad) == ("failed", "KeyError: 'text'")
    assert re.findall(r"Outlast (cannot be reached|answers again)", capfd.readouterr().err) == [
        "cannot be reached",
        "answers again",
    ]


def test_async_tasks_run_side_by_side_and_outlast_their_lease(admin, client):
    together = asyncio.Barrier(3)

    async def slow(claimed):
        await together.wait()
        await asyncio.sleep(2.5)
        return claimed.input, claimed.attempt

    goal = admin.start(one_run(task("call", "words", for_each="{{ [1, 2, 3] }}")))
    with working(client, slow, concurrency=3, lease_s=2):
        goal.await_status("completed")
    assert output(goal) == [[1, 1], [2, 1], [3, 1]]


def test_it_runs_no_more_at_once_than_it_may_and_each_task_once(admin, client):
    running, seen = set(), []

    def note(claimed):
        running.add(claimed.task_id)
        seen.append(len(running))
        time.sleep(0.01)
        running.remove(claimed.task_id)
        return "x" * 200_000 if claimed.input < 8 else claimed.input  # more than one request holds

    action = {"kind": "task", "queue": "words", "input": "{{ item }}"}
    goal = admin.start(one_run(step("call", action=action, for_each=f"{{{{ {[*range(40)]} }}}}", max_parallel=40)))
    with working(client, note, concurrency=8):
        goal.await_status("completed")
    assert (len(seen), max(seen) <= 8) == (40, True)


def declines(_):
    raise TaskFailed("Declined", retryable=False, did_nothing=True)


@pytest.mark.parametrize(
    ("function", "status", "said"),
    [
        (declines, "failed", "Declined"),
        (lambda _: 1 / 0, "uncertain", "ZeroDivisionError"),
        (lambda _: {1, 2}, "uncertain", "not JSON"),
        (lambda _: "x" * 300_000, "uncertain", "was refused"),
    ],
)
def test_an_acting_task_is_in_doubt_unless_its_function_says_otherwise(admin, client, function, status, said):
    goal = admin.start(one_run(task("call", "words", acts=True)))
    with working(client, function, concurrency=1):
        wait_until(lambda: goal.projection()["recovery"])
    assert (trouble(goal)[0], said in trouble(goal)[1]) == (status, True)


def test_a_task_hears_that_it_is_lost(admin, client):
    goal, heard = admin.start(one_run(task("call", "words"))), []

    def wait(claimed):
        ok(goal.act("cancel"))
        heard.append(claimed.lost.wait(30))

    with working(client, wait, lease_s=1):
        wait_until(lambda: heard)
    assert heard == [True]


def test_a_wrong_token_ends_the_worker(server, client):
    with Client(server.url, "wrong") as stranger:
        made = Worker(stranger)
        made.task("words")(declines)
        with pytest.raises(Refused, match="401"):
            made.run()


def test_the_client_s_records_have_the_fields_that_it_names(admin, client):
    name = admin.publish(desk(task("think"), quiet_window_ms=0))
    read = client.send_event(name, "7", event_id="1", text="Hello")
    client.send_event(name, "7", event_id="2", text="Never mind")
    with pytest.raises(Refused) as refused:
        client.update_case(read, "reply", text="Too late")
    case = client.update_case(client.case(name, "7"), "reply", text="Fine")
    messages, goal = list(client.messages(case)), client.cancel_goal(case["goal_id"])

    assert (refused.value.status, [one["text"] for one in messages]) == (409, ["Hello", "Never mind", "Fine"])
    assert (len(list(client.messages(read))), goal["status"]) == (1, "cancelled")
    for kind, record in ((Case, case), (Message, messages[0]), (Goal, goal)):
        assert kind.__annotations__.keys() <= record.keys()
