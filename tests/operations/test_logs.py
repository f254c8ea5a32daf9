import json
import logging

import pytest
from django.test import Client
from django.urls import reverse

from console import logs
from goals import engine, tasks
from goals.models import Goal
from orchestrations import clock
from tests.support.definitions import desk
from tests.support.driving import Api, ok
from tests.support.server import SECRET_KEY
from tests.support.waiting import wait_until


@pytest.fixture
def lines(caplog, monkeypatch):
    monkeypatch.setattr(caplog.handler, "format", logs.Json().format)
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def test_a_goal_that_throws_is_named_in_the_log(api, pass_time, lines, monkeypatch):
    case = api.case(desk(quiet_window_ms=1000))
    case.say("Help")
    logs.current_goal.set("")
    monkeypatch.setattr(engine, "execute_as", lambda *_: 1 / 0)

    with clock.set_to(clock.now_ms() + 1000):
        tasks.wake(Goal.objects.get().pk, 0)

    (line,) = lines()
    assert (line["level"], line["goal_id"]) == ("ERROR", case.record()["goal_id"])
    assert line["exception"].endswith("ZeroDivisionError: division by zero")
    ok(case.update("close", seen_seq=99))


@pytest.mark.parametrize("name", ["login_link", "join", "first_start", "account_reset_password_from_key"])
def test_a_link_that_fails_is_logged_without_its_secret(db, lines, name):
    secret = "s3cret" * 6
    path = reverse(name, args=["1", secret] if "reset" in name else [secret])

    assert Client(enforce_csrf_checks=True).post(path).status_code == 403

    (line,) = lines()
    assert line["message"].endswith(path.replace(secret, "[hidden]"))


@pytest.mark.parametrize("formatter", [logs.Text(), logs.Json()])
@pytest.mark.parametrize(
    "shape",
    [
        "Bearer {}",
        "outlast_{}",
        "redis://:{}@redis/0",
        "https://u:a@{}@h/",
        "https://h.example/x?key={}",
        "/accounts/link/{}",
    ],
)
def test_secrets_are_blanked_in_messages_and_tracebacks(formatter, shape, settings):
    error = ValueError(f"{shape.format('s3cret-' * 6)} {settings.SECRET_KEY}")
    record = logging.LogRecord("x", logging.ERROR, "", 1, "Failed\nagain: %s", (error,), (ValueError, error, None))

    written = formatter.format(record)

    assert written.count("[hidden]") == 4
    assert "s3cret" not in written
    assert r"Failed\nagain" in written


def test_a_server_logs_json_about_goals_and_nothing_private_even_when_debugging(make_server):
    server = make_server(env={"OUTLAST_LOG_FORMAT": "json", "OUTLAST_LOG_LEVEL": "debug"}).start()
    path, case = server.login_path(), Api(server.api()).case(desk(quiet_window_ms=50), key="private-key")
    server.client().get(path)
    case.say("private words")
    wait_until(case.replies)
    goal_id = case.record()["goal_id"]
    server.stop()

    lines = [json.loads(line) for line in server.log().splitlines() if line.startswith("{")]
    assert any("case.replied" in line["message"] and line["goal_id"] == goal_id for line in lines)
    requests = {(line["method"], line["route"], line.get("goal_id")) for line in lines if "route" in line}
    assert {("GET", "/accounts/link/<str:secret>", None), ("POST", "/api/cases/events", goal_id)} <= requests
    assert ("GET", "/api/cases", goal_id) not in requests
    for private in (path.rpartition("/")[2], server.token(), SECRET_KEY, "private"):
        assert private not in server.log()
