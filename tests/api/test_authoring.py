from tests.support.definitions import compute, desk, lifted, two_nodes
from tests.support.driving import ok, refusal


def test_a_draft_comes_back_as_written_and_can_be_sent_again(api):
    spec = desk(quiet_window_ms=5, clocks=[{"clock_id": "a", "target_ms": 1, "ladder": [{"raise": "solved"}]}])
    path = f"/orchestrations/{api.draft(spec)}"
    draft = api.get(path)["draft"]

    saved = ok(api.client.put(path, json={**draft, "expected_updated_at_ms": draft["updated_at_ms"]}))["orchestration"]

    assert draft["case"] == spec["case"]
    assert ["when" in edge for edge in draft["edges"]] == [False, False, True]
    assert saved["updated_at_ms"] > draft["updated_at_ms"]
    assert saved | {"updated_at_ms": 0} == draft | {"updated_at_ms": 0}


def test_an_empty_draft_is_kept_and_explained(api):
    name = api.do("/orchestrations")["orchestration_id"]

    report = api.post(f"/orchestrations/{name}/publish").json()["report"]

    assert [issue["code"] for issue in report["issues"]] == ["missing_root", "missing_terminal"]


def test_an_edit_needs_the_drafts_current_stamp(api):
    path = f"/orchestrations/{api.draft(two_nodes())}"

    assert refusal(api.client.put(path, json={})) == (400, "invalid_orchestration_request")
    assert refusal(api.client.put(path, json={"expected_updated_at_ms": 1})) == (409, "draft_concurrency_conflict")


def test_deleting_a_workflow_and_archiving_strand_no_goal(api):
    name = api.publish(two_nodes())
    goal = api.start(name)
    ok(api.client.delete(f"/automations/v2/{name}-second"))
    api.do(f"/orchestrations/{name}/archive")

    ok(goal.transition("on", "carried"))

    assert goal.projection()["workflow"]["outputs"] == {"echo": "carried"}
    assert [pin["state"] for pin in api.get(f"/orchestrations/{name}/stale-references")["references"]] == [
        "fresh",
        "missing",
    ]
    assert refusal(api.post(f"/orchestrations/{name}/refresh-references")) == (409, "orchestration_archived")


def test_posting_a_workflow_again_never_overwrites_it(api):
    (workflow, _) = lifted(two_nodes())[1]
    first, again = (api.do("/automations/v2", **workflow) for _ in range(2))

    other = api.post("/automations/v2", **workflow | {"flow": {"nodes": [compute("other")]}})

    assert first == again
    assert refusal(other) == (409, "automation_conflict")


def test_a_workflow_is_the_same_as_it_was_read_and_another_if_a_value_changes_type(api):
    def sent(value):
        return {"automation_id": "flag", "flow": {"nodes": [compute("flag", value)]}}

    read = api.do("/automations/v2", **sent(1))["automation"]

    assert api.do("/automations/v2", **read)["automation"] == read
    assert [refusal(api.post("/automations/v2", **sent(other))) for other in (True, 1.0)] == [
        (409, "automation_conflict")
    ] * 2


def test_renaming_a_workflow_leaves_its_pins_fresh(api):
    name = api.draft(two_nodes())

    renamed = ok(api.client.patch(f"/automations/v2/{name}-first", json={"name": "Renamed"}))["automation"]

    assert (renamed["name"], len(renamed["flow"]["nodes"])) == ("Renamed", 1)
    assert api.get(f"/orchestrations/{name}/stale-references")["stale_count"] == 0


def test_dry_runs(api):
    name = api.draft(two_nodes({"artifact_contract": {"artifact_type": "plan", "required": True}}))

    def codes(node, key, **more):
        tried = api.do(f"/orchestrations/{name}/dry-run", from_node_id=node, transition_key=key, **more)
        return [issue["code"] for issue in tried["issues"]]

    assert codes("nowhere", "on") == ["unknown_source_node"]
    assert codes("first", "off") == ["transition_key_not_allowed", "no_matching_edge"]
    assert codes("first", "on") == ["artifact_required"]
    assert codes("first", "on", artifact_type="plan") == []


def test_only_an_admin_authors_and_anyone_may_look(api, api_as):
    name = api.draft(two_nodes())
    operator, viewer = api_as("operator"), api_as("viewer")

    for path in (
        "/automations/v2",
        "/orchestrations",
        f"/orchestrations/{name}/publish",
        f"/orchestrations/{name}/archive",
    ):
        assert refusal(operator.post(path)) == (403, "orchestration_forbidden")
    assert viewer.do(f"/orchestrations/{name}/validate")["report"]["valid"]
    assert viewer.do(f"/orchestrations/{name}/rehearse", start_at_ms=0, until_ms=1)["path"] == ["first"]
