import copy

import pytest

from console.examples import catalogue
from orchestrations.errors import InvalidDefinition
from orchestrations.spec import diff
from orchestrations.spec.graph import Graph
from orchestrations.spec.workflow import Workflow

EXAMPLES = {name: catalogue.read(name).written() | {"scenarios": {}} for name in ("support", "delivery")}


def read(example):
    document = {key: value for key, value in example["orchestration"].items() if key != "orchestration_id"}
    return Graph.read(document), {each["automation_id"]: Workflow.read(each) for each in example["workflows"]}


def changes(before, after):
    (old, old_workflows), (new, new_workflows) = read(before), read(after)
    return diff.between(old, new, old_workflows, new_workflows)


def said(edited):
    found = changes(EXAMPLES["support"], edited)
    return [(change.kind, change.part, change.title, *map(str, change.details)) for change in found]


@pytest.fixture
def support():
    return copy.deepcopy(EXAMPLES["support"])


def test_moving_and_reordering_nodes_or_writing_out_a_default_is_no_change(support):
    support["orchestration"]["nodes"][0]["position"] = {"x": 5, "y": 7}
    support["orchestration"]["nodes"].reverse()
    support["orchestration"]["goal_policy"] = {"max_hops": 100}
    support["workflows"][0]["flow"]["nodes"][0]["position"] = {"x": 1, "y": 1}
    assert said(support) == []


def test_clocks_and_the_calendar_change_in_words(support):
    case = support["orchestration"]["case"]
    case["clocks"][0]["target_ms"] = 5_400_000
    case["clocks"][0]["ladder"][0]["offset_ms"] = -600_000
    del case["clocks"][1], case["calendar"]["hours"]["fri"]
    assert said(support) == [
        ("changed", "calendar", "Calendar", "Friday: 09:00–17:00 → closed"),
        (
            "changed",
            "clock",
            "reply",
            "Target: 4 h → 1 h 30 min",
            "Rung 1: notify assignee 15 min before the deadline → notify assignee 10 min before the deadline",
        ),
        ("removed", "clock", "resolution"),
    ]


def test_a_renamed_node_does_not_change_its_edges(support):
    support["orchestration"]["nodes"][0]["name"] = "Listen"
    assert said(support) == [("changed", "node", "Listen", "Name: Inbox → Listen")]


def test_the_order_of_conditions_is_a_change(support):
    edges = support["orchestration"]["edges"]
    edges[2], edges[3] = edges[3], edges[2]
    detail = "Conditions are tried in the order: refund, known, other → known, refund, other"
    assert said(support) == [("changed", "node", "Triage", detail)]


def test_a_changed_step_is_marked_on_the_nodes_that_run_it(support):
    support["workflows"][1]["flow"]["nodes"][1]["wait"]["timeout"]["expires_after_ms"] = 3_600_000
    (change,) = changes(EXAMPLES["support"], support)
    assert (change.title, change.node_ids) == ("Refund, in Refund", ("refund",))
    assert list(map(str, change.details)) == ["Wait › timeout › expires after: 2 h → 1 h"]


def test_values_that_read_alike_are_told_apart():
    before, after = (
        Workflow.read({"flow": {"nodes": [{"node_id": "a", "action": {"kind": "set", "value": value}}]}})
        for value in (2, "2")
    )
    assert list(map(str, diff.of_workflow(before, after)[0].details)) == ['Action › value: 2 → "2"']


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


@pytest.mark.parametrize("name", EXAMPLES)
def test_no_edit_to_any_value_goes_unreported(name):
    tried = 0
    for path, value in leaves(EXAMPLES[name]):
        if {"position", "orchestration_id"} & set(path) or (path[0] == "workflows" and "flow" not in path):
            continue
        edited = place = copy.deepcopy(EXAMPLES[name])
        for key in path[:-1]:
            place = place[key]
        place[path[-1]] = not value if isinstance(value, bool) else value + ("x" if isinstance(value, str) else 1)
        try:
            assert changes(EXAMPLES[name], edited), path
        except InvalidDefinition:
            continue
        tried += 1
    assert tried > 80
