"""The how-tos are run as they are printed, with loopback services in place of those that they name."""

import json
import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from console.examples import catalogue
from console.folders import testing
from tests.docs.printed import blocks, documents
from tests.effects.helpers import output
from tests.support.definitions import compute, desk, one_run
from tests.support.driving import Api, GoalAt
from tests.support.installations import running
from tests.support.mails import mail
from tests.support.outside import says
from tests.support.server import PROJECT_DIR
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def server(installer):
    yield from running(installer.install("sqlite", {"OUTLAST_ALLOWED_PRIVATE_HOSTS": "127.0.0.1"}))


@pytest.fixture
def api(server, workspace):
    return Api(server.api(workspace=workspace))


@pytest.fixture
def run(server, workspace, tmp_path):
    def run(language, source):
        command = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}[language]
        env = os.environ | {"API": f"{server.url}/api", "TOKEN": server.token(workspace=workspace), "no_proxy": "*"}
        env |= {"OUTLAST_URL": server.url, "OUTLAST_TOKEN": env["TOKEN"]}
        done = subprocess.run(
            [*command, source], env=env, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def swapped(source, printed, ours):
    assert printed in source
    return source.replace(printed, ours)


def test_from_curl_to_an_answered_case(run):
    printed = run("sh", "\n".join(blocks("first-case.md", "sh")))

    assert "Thank you for your 3 messages" in printed
    assert '"status":"closed"' in printed.splitlines()[-1]


def test_tandems_client_drives_the_first_goal_and_an_mcp_client_starts_another(run):
    assert run("python", *blocks("first-goal.md", "python")) == "completed after 5 hops\n"
    assert run("python", *blocks("mcp.md", "python")) == "active\n"


def test_a_signed_webhook_starts_a_run(run, api):
    api.do("/automations/v2", automation_id="fulfil", flow={"nodes": [compute("echo", "{{ input }}")]})
    made = json.loads(run("sh", *blocks("webhooks.md", "sh")))
    known = f"SECRET, CALLBACK_URL = {made['new_secret']!r}, {made['trigger']['callback_url']!r}\n"

    run("python", known + blocks("webhooks.md", "python")[0])

    (started,) = api.get("/automations/v2/fulfil/runs")["runs"]
    assert started["checkpoint"]["node_outputs"] == {"echo": {"order": 7}}


def test_a_subscriber_verifies_what_it_is_sent(run, api, subscriber):
    subscribe = swapped(blocks("deliveries.md", "sh")[1], "https://example.com/outlast", subscriber.url)
    secret = json.loads(run("sh", subscribe))["secret"]
    api.start(one_run(compute("nothing")))
    (posted,) = subscriber.wait_for(1)
    names = {"secret": secret, "request": SimpleNamespace(body=posted.body, headers=posted.headers)}

    exec(blocks("deliveries.md", "python")[0], names)

    assert names["event"]["type"] == "goal.ended"


def test_a_mail_server_is_saved(run, api):
    run("sh", swapped(blocks("deliveries.md", "sh")[0], "smtp.example.com", "127.0.0.1"))

    assert api.get("/mail-server")["mail_server"]["from_address"] == "help@example.com"


def test_a_raw_mail_opens_a_case(run, api, server, tmp_path):
    api.publish(desk(), "support")
    (tmp_path / "mail.eml").write_bytes(mail())

    answer = run("sh", swapped(*blocks("mail.md", "sh"), "http://127.0.0.1:8000", server.url))

    assert json.loads(answer)["created"] is True


def test_a_connected_model_triages_a_case(run, api, model):
    model.script.append(says({"topic": "refund"}))
    run("sh", swapped(*blocks("connections.md", "sh"), "http://127.0.0.1:8080", model.url))
    case = api.case(desk(documents("connections.md")[1], quiet_window_ms=0))

    case.say("My money, please")

    wait_until(lambda: "run.completed" in case.goal().event_types())
    assert output(case.goal(), "triage") == {"topic": "refund"}
    assert "What does this customer want?\nMy money, please" in model.asked[0].json["messages"][-1]["content"]


def test_the_order_pipeline_is_tested_published_scheduled_and_worked(run, api, server, workspace, tmp_path):
    page = "from-temporal.md"
    for source in blocks(page, "yaml"):
        (path := tmp_path / source.splitlines()[0].removeprefix("# ")).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    outlast = f'outlast() {{ "{sys.executable}" "{PROJECT_DIR}/manage.py" "$@"; }}\n'

    printed = run("sh", outlast + blocks(page, "sh")[0])

    assert "Scenarios: 1 passed." in printed
    schedule = json.loads(printed.splitlines()[-1])["schedule"]
    order = GoalAt(api, api.do(f"/schedules/{schedule['schedule_id']}/run_now")["goal_id"])
    env = {"OUTLAST_URL": server.url, "OUTLAST_TOKEN": server.token("service", workspace), "PYTHONPATH": "sdk"}
    with subprocess.Popen([sys.executable, "-c", *blocks(page, "python")], env=env, cwd=PROJECT_DIR) as worker:
        try:
            order.await_status("completed")
        finally:
            worker.kill()
    result = re.search(r"with the result `(.*)`", (PROJECT_DIR / "docs" / page).read_text())[1]
    assert order.get()["goal"]["final_artifact"]["value"] == json.loads(result)


def test_the_printed_scenario_passes(tmp_path):
    shutil.copytree(catalogue.FOLDER, tmp_path, dirs_exist_ok=True)
    (path := tmp_path / "scenarios/support/printed.yaml").write_text(*blocks("definitions-in-git.md", "yaml"))

    assert [(one.verdict, one.lines) for one in testing.results_of(tmp_path) if one.path == path] == [("passed", [])]
