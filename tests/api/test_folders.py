"""`outlast pull`, `diff`, `apply` and `test`."""

import json
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree as ET

import httpx
import jsonschema_rs
import pytest
from ruamel.yaml import YAML

from console.examples import catalogue
from console.folders import commands
from console.folders.reading import Mistakes, read_file
from goals.changes.models import StoredScenario
from orchestrations.models import Orchestration, StoredWorkflow
from orchestrations.tenancy import access
from orchestrations.tenancy.actor import Role
from tests.support.definitions import compute, one_run
from tests.support.driving import ok
from tests.support.server import PROJECT_DIR

GREET = """\
# Says hello
name: Greet
flow:
  nodes:
    - node_id: say
      timeout_ms: 1 min
      retry_policy: {max_attempts: 2.0}
      action: {kind: set, value: [no, 2031-01-01, 09:00, 1.0, "Grüße 😀"]}
"""
HELLO = """\
root_node_id: work
nodes:
  - {node_id: work, kind: workflow, automation_id: greet, allowed_transition_keys: [ok]}
  - {node_id: done, kind: terminal, outcome: complete}
edges:
  - {edge_id: ok, from_node_id: work, to_node_id: done, transition_key: ok, when: "true"}
"""
FINISHES = """\
name: It <finishes>
start_at_ms: 2027-01-04T09:00+01:00
length_ms: 1 h  # which is plenty
expect:
  path: [work, done]
  must_act: [greet.say]
"""


@pytest.fixture
def outlast(api, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("OUTLAST_URL", "http://localhost")
    monkeypatch.setenv("OUTLAST_TOKEN", api.client.headers["Authorization"].removeprefix("Bearer "))
    monkeypatch.setattr(httpx, "request", api.client.request)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = commands.main(list(arguments))
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def files(tmp_path):
    paths = tmp_path / "workflows/greet.yaml", tmp_path / "orchestrations/hello.yml"
    for path, text in zip(paths, (GREET, HELLO), strict=True):
        path.parent.mkdir()
        path.write_text(text)
    return paths


@pytest.fixture
def scenario(files, tmp_path):
    (path := tmp_path / "scenarios/hello/finishes.yaml").parent.mkdir(parents=True)
    path.write_text(FINISHES)
    return path


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def stored():
    tables = (Orchestration, StoredWorkflow, StoredScenario)
    return [row for table in tables for row in table.objects.order_by("pk").values()]


def test_pull_then_apply_changes_nothing(api, outlast):
    caller = access.caller_for(access.ensure_member("acme", "admin", Role.ADMIN))
    for name in catalogue.graphs():
        catalogue.publish(caller, name)
    odd = [
        "a\r\nb",
        " x\n y ",
        "a\n\n",
        "tab\t\nx",
        "null",
        "1e3",
        "0o7",
        "=",
        "<<",
        "\u2028\x85",
        1e21,
        2**53,
        {"1": None},
    ]
    api.publish(one_run(compute("odd", odd)), ".Odd name%")
    before = stored()

    assert outlast("pull")[0] == 0
    assert (outlast("apply", "--publish"), outlast("pull"), stored()) == ((0, "Nothing differs.\n"), (0, ""), before)
    assert (outlast("diff", str(catalogue.FOLDER)), outlast("test")[0]) == ((0, "Nothing differs.\n"), 0)


def test_files_are_applied_and_published_once(api, outlast, files):
    status, said = outlast("diff", "--publish")
    assert (status, "hello.yml: would be published as version 1" in said, stored()) == (1, True, [])
    assert (outlast("apply", "--publish")[0], outlast("diff", "--publish")[0]) == (0, 0)
    (step,) = api.get("/automations/v2/greet")["automation"]["flow"]["nodes"]
    assert (step["timeout_ms"], step["action"]["value"]) == (60_000, ["no", "2031-01-01", "09:00", 1.0, "Grüße 😀"])

    edit(files[0], "1 min", "2 min")
    assert "Timeout: 1 min → 2 min" in outlast("apply", "--publish")[1]
    assert api.start("hello").get()["goal"]["orchestration_version"] == 2


def test_a_mistake_has_its_line_and_changes_nothing(outlast, files):
    edit(files[1], "to_node_id: done", "to_node_id: gone")
    status, said = outlast("apply")
    assert (status, "orchestrations/hello.yml:6: " in said, "`gone`" in said, stored()) == (2, True, True, [])


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("timeout_ms", "timeout", ":6: `flow.nodes[say].timeout` is not a known field."),
        ("1 min", "soon", ":6: `timeout_ms`: "),
        ("2.0", "2.5", ":7: `flow.nodes[say].retry_policy.max_attempts`"),
        ("kind: set,", "kind: set, vale: 1,", ":8: `flow.nodes[say].action.vale`"),
        ("name: Greet", "name: Greet\nname: Twice", ':3: found duplicate key "name"'),
        ("  nodes:", "\tnodes:", ":4: "),
        (GREET, "", ":1: It must hold one definition"),
    ],
)
def test_what_cannot_be_read_is_named(files, old, new, said):
    edit(files[0], old, new)
    with pytest.raises(Mistakes) as mistakes:
        read_file(files[0], "workflows")
    assert f"greet.yaml{said}" in mistakes.value.args[0]


def test_a_file_means_the_same_however_it_was_saved(files):
    clean = read_file(files[0], "workflows")
    as_json = "// Says hello\n/* twice\n*/" + json.dumps(clean.definition.written(), indent="\t")
    for suffix, text in ((".yaml", GREET), (".json", as_json)):
        (saved := files[0].with_suffix(suffix)).write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        assert read_file(saved, "workflows").digest == clean.digest


def test_neither_side_s_edit_is_overwritten_unasked(api, outlast, files, tmp_path):
    outlast("apply")
    (tmp_path / commands.PULLED).unlink()  # as in a CI job's next run
    edit(files[0], "1 min", "2 min")
    assert outlast("apply")[0] == 0

    edit(files[0], "2 min", "3 min")
    assert (outlast("pull")[0], "# Says hello" in files[0].read_text(), "3 min" in files[0].read_text()) == (
        0,
        True,
        True,
    )
    ok(api.client.patch("/automations/v2/greet", json={"name": "From the Studio"}))
    assert "edited on the server" in outlast("apply")[1]
    assert "Both it and the server's have changed" in outlast("pull")[1]
    assert (outlast("pull", "--force")[0], "From the Studio" in files[0].read_text()) == (0, True)


def test_the_examples_scenarios_pass_with_no_server_and_no_database(tmp_path):
    env = {"PATH": os.environ["PATH"], "HOME": tmp_path, "OUTLAST_DATA_DIR": "data", "DATABASE_URL": "not one"}
    command = [sys.executable, PROJECT_DIR / "manage.py", "test", catalogue.FOLDER, "--junit", "results.xml"]
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stdout + done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["results.xml"]
    results = ET.parse(tmp_path / "results.xml").getroot()
    assert ({suite.get("name") for suite in results}, results.get("skipped")) == (catalogue.graphs().keys(), "0")


def test_a_copy_of_the_examples_is_applied_and_published(outlast, tmp_path):
    shutil.copytree(catalogue.FOLDER, tmp_path / "desk")
    status, said = outlast("apply", "desk", "--publish")
    assert (status, said.count("published as version 1")) == (0, len(catalogue.graphs())), said


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ("[work, done]", "[work]", 1, ":5: `expect.path`: After work, expected the path to go no further"),
        ("greet.say", "hello.say", 2, ":6: `expect.must_act[0]`: There is no step `hello.say`. Did you mean"),
        ("must_act", "must_run", 2, ":6: `expect.must_run` is not a known field."),
        ("+01:00", "", 2, ":2: `start_at_ms`: write a date and a time with its offset"),
        ("expect:", "stand_ins: {greet.ask: {}}\nexpect:", 2, ":4: `stand_ins.greet.ask`: Nothing waits for"),
        ("name:", "orchestration_id: gone\nname:", 2, ":1: `orchestration_id`: there is no orchestration `gone`"),
    ],
)
def test_a_failure_and_a_mistake_have_their_line_in_the_output_and_in_junit(outlast, scenario, old, new, status, said):
    assert outlast("test") == (0, "passed: hello: It <finishes>\nScenarios: 1 passed.\n")
    edit(scenario, old, new)

    answer = outlast("test", "--junit", "out/results.xml")

    assert (answer[0], f"finishes.yaml{said}" in answer[1]) == (status, True), answer
    (result,) = ET.parse("out/results.xml").find("testsuite/testcase")
    assert (result.tag, said in result.text) == ({1: "failure", 2: "error"}[status], True)


def test_a_scenario_that_fails_stops_all_of_an_apply_that_publishes(api, outlast, scenario):
    edit(scenario, "[work, done]", "[work]")
    status, said = outlast("apply", "--publish")
    assert (status, "finishes.yaml:5: The scenario `It <finishes>` fails." in said, stored()) == (2, True, [])

    status, said = outlast("apply", "--publish", "--override-reason", "It is out of date")

    assert (status, "although the scenario finishes fails" in said) == (0, True)
    (version,) = api.get("/orchestrations/hello/versions")["versions"]
    assert version["override"] == {"reason": "It is out of date", "failed_scenarios": ["finishes"]}


def test_a_scenario_is_pulled_with_its_schema_and_an_edit_on_the_server_is_kept(
    outlast, scenario, console_as, tmp_path
):
    outlast("apply")
    setting = {"start_at_ms": "2027-01-05T10:00", "length_ms": "2 h"}
    assert console_as().post("/orchestrations/hello/rehearse/setting?scenario=finishes", setting).status_code == 204
    assert "finishes.yaml:1: It has been edited on the server" in outlast("apply")[1]

    assert (outlast("pull")[0], "length_ms: 2 h" in scenario.read_text(), outlast("diff")[0]) == (0, True, 0)
    schema = json.loads((tmp_path / "scenarios.schema.json").read_text())
    jsonschema_rs.validate(schema, YAML(typ="safe").load(scenario))
