import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from orchestrations import plans
from orchestrations.models import Version
from orchestrations.tenancy.models import User
from tests import histories
from tests.effects.helpers import ask, connect_model, trouble
from tests.support.definitions import one_run, step
from tests.support.driving import ok

BUDGET = {"max_total_cost_usd": 5}
FREE = {"input_micro_usd_per_million": 0, "output_micro_usd_per_million": 0}


@pytest.mark.parametrize("asking", [ask(), ask({"connection": "local"}), step("call")])
def test_a_cost_budget_is_published_only_once_its_model_has_both_prices(api, model, asking):
    assert not connect_model(api, model, input_micro_usd_per_million=5)["connection"]["has_prices"]
    path = f"/orchestrations/{api.draft(one_run(asking, goal_policy=BUDGET))}/publish"
    assert [issue["code"] for issue in api.post(path).json()["report"]["issues"]] == ["unpriced_model"]

    assert ok(api.client.patch("/connections/local", json=FREE))["connection"]["has_prices"]
    ok(api.post(path))


def test_a_model_that_came_later_is_not_called_until_it_has_prices(api, model, run_effects):
    goal = api.start(one_run(ask(), goal_policy=BUDGET))
    connect_model(api, model)
    run_effects()
    assert "`local` has no prices" in trouble(goal)[1]
    assert model.asked == []

    ok(api.client.patch("/connections/local", json=FREE))
    ok(goal.act("retry"))
    run_effects()
    assert goal.status() == "completed"


def test_a_version_of_format_1_goes_on_calling_a_model_with_no_prices(api, model, run_effects):
    goal = api.start(one_run(ask(), goal_policy=BUDGET))
    connect_model(api, model)
    Version.objects.update(format=1)
    plans.published.cache_clear()
    run_effects()
    assert goal.status() == "completed"


def test_what_a_bare_step_is_does_not_change_after_publishing(api, model, run_effects):
    as_task = api.publish(one_run(step("call")))
    connect_model(api, model)
    as_model = api.publish(one_run(step("call")))
    plans.published.cache_clear()
    assert len(api.start(as_task).tasks()) == 1

    ok(api.client.patch("/connections/local", json={"is_default": False}))
    goal = api.start(as_model)
    run_effects()
    assert "no default model" in trouble(goal)[1]


def test_the_publish_page_says_when_tasks_would_become_model_calls(api, model, client):
    page = f"/orchestrations/{api.publish(one_run(step('call')))}/publish"
    client.force_login(User.objects.get())
    assert "only an objective" not in client.get(page).text
    connect_model(api, model)
    assert "will ask the default model" in client.get(page).text


READ_BACK = """
import os, pathlib
from tests.histories.checking import load
from orchestrations.models import Version
from orchestrations.tenancy.models import Connection
load(pathlib.Path(os.environ["PROBE_FILE"]))
print({version.default_model for version in Version.objects.all()}, Connection.objects.get(name="tiny").has_prices)
"""


def database_with_default_model(stored, path):
    path.write_bytes(stored)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE tenancy_connection SET is_default = (name = 'tiny')")
    return path.read_bytes()


def export_with_default_model(stored, _):
    lines = [json.loads(line) for line in stored.splitlines()]
    for line in lines:
        if line.get("table") == "tenancy.connection":
            line["row"]["is_default"] = line["row"]["name"] == "tiny"
    return "".join(f"{json.dumps(line)}\n" for line in lines).encode()


@pytest.mark.parametrize(
    ("name", "changed"),
    [(histories.DATABASE, database_with_default_model), (histories.EXPORT, export_with_default_model)],
)
def test_format_1_keeps_asking_its_default_model_and_its_zeroes_are_no_prices(make_server, tmp_path, name, changed):
    stored = gzip.decompress((histories.folders(1)[-1] / name).read_bytes())
    (path := tmp_path / name).write_bytes(gzip.compress(changed(stored, tmp_path / "copy"), 1))
    server = make_server("sqlite" if name == histories.EXPORT else "empty")

    done = server.run("shell", "-c", READ_BACK, OUTLAST_SECRET_KEY=histories.SECRET_KEY, PROBE_FILE=path)

    assert done.stdout.endswith("{True} False\n"), done.stderr
