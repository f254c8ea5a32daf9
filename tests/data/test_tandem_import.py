import json

import pytest
from django.core.management import CommandError
from tandem_client import types

from goals.models import Goal
from orchestrations.models import Orchestration, StoredWorkflow
from tests.support import definitions as d

TENANT = {"org_id": "local", "workspace_id": "local"}
PLAN = {
    "automation_id": "plan",
    "name": "Plan",
    "status": "active",
    "creator_id": "desktop",
    "agents": [],
    "created_at_ms": 1,
    "updated_at_ms": 2,
    "next_fire_at_ms": None,
    "flow": {"nodes": [{"node_id": "write", "agent_id": "planner", "objective": "Write the plan"}]},
}


def spec(version, name="Delivery", automation_id="plan", **fields):
    """As Tandem's own client writes it, with every default and null."""
    node = {"node_id": "plan", "name": "Plan", "kind": "workflow", "automation_id": automation_id}
    graph = d.graph([node | {"pinned_definition_hash": "sha256:tandem"}, d.end()], [d.link("plan", "ok", "done")])
    stamps = {"created_at_ms": 1, "updated_at_ms": 2, "tenant_context": TENANT, "version": version}
    given = {**graph, **stamps, "orchestration_id": "delivery", "status": "published" if version else "draft"}
    return types.OrchestrationSpec(**given | fields | {"name": name}).model_dump(mode="json", by_alias=True)


@pytest.fixture
def load(api, outlast, tmp_path):
    def write_and_import(*answers):
        paths = [tmp_path / f"{number}.json" for number in range(len(answers))]
        for path, answer in zip(paths, answers, strict=True):
            path.write_text(answer if isinstance(answer, str) else json.dumps(answer))
        return outlast("import", "--workspace", "acme", *paths)

    return write_and_import


def test_workflows_versions_and_the_draft_come_in_once_and_can_be_started(api, load):
    whole = {"orchestration_id": "delivery", "draft": spec(0, "Unfinished"), "latest_published": spec(4, "Live")}
    answers = [whole, {"orchestration": spec(3, "Old"), "version": 3}, {"automations": [PLAN], "count": 1}]

    assert "Added to `acme`: workflows: 1, orchestrations: 1, versions: 2." in load(*answers)
    before = api.get("/orchestrations/delivery")
    assert "Nothing was added." in load(*answers, {"automation": PLAN | {"updated_at_ms": 3}})

    assert api.get("/orchestrations/delivery") == before
    assert (before["draft"]["name"], before["latest_published"]["name"]) == ("Unfinished", "Live")
    assert not Goal.objects.exists()
    assert [task["objective"] for task in api.start("delivery").tasks()] == ["Write the plan"]


def test_what_is_malformed_or_would_overwrite_is_set_aside_and_a_second_run_finishes_the_job(api, load, tmp_path):
    api.draft(d.two_nodes(), "taken")
    loop = PLAN | {"flow": {"nodes": [d.step("write", ["write"])]}}
    summary = {"orchestration_id": "delivery", "name": "Delivery", "draft": None, "published_versions": []}
    others = [{"orchestrations": [summary]}, spec(0, orchestration_id="taken"), PLAN | {"automation_id": "taken-first"}]

    with pytest.raises(CommandError, match="Set aside: 6"):
        load({"automations": [loop, 7]}, spec(1), others)

    (shelf,) = tmp_path.glob("0.json.set-aside-*")
    items = [json.loads(line) for line in shelf.read_text().splitlines()]
    assert (items[0]["place"], items[0]["record"]) == ("0.json: $.automations[0]", loop)
    expected = ["cycle", "neither", "summary", "different workflow", "`plan`", "different orchestration"]
    assert [word in item["reason"] for word, item in zip(expected, items, strict=True)] == [True] * 6
    assert "workflows: 1, versions: 1" in load(PLAN, spec(1))


def test_one_file_that_is_not_json_stops_them_all(load):
    with pytest.raises(CommandError, match=r"2\.json: This is not JSON"):
        load(PLAN, spec(1), "<html>")

    assert not StoredWorkflow.objects.exists()
    assert not Orchestration.objects.exists()
