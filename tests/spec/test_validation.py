import pytest

from orchestrations.errors import InvalidDefinition
from orchestrations.spec import pins
from orchestrations.spec.graph import Graph
from orchestrations.spec.validate import validate
from orchestrations.spec.workflow import Workflow
from orchestrations.spec.workflow_checks import require_runnable, warnings_for
from tests.support.definitions import (
    INBOX,
    approval,
    compute,
    desk,
    end,
    graph,
    hold,
    lifted,
    link,
    one_run,
    reply,
    signal,
    step,
    task,
    timeout,
    timer,
    two_nodes,
)

HOURS = {"mon": [["09:00", "17:00"]]}


def codes(spec):
    document, documents = lifted(spec)
    workflows = {workflow["automation_id"]: Workflow.read(workflow) for workflow in documents}
    return {issue.code for issue in validate(pins.pinned(Graph.read(document), workflows), workflows, ["reviewers"])}


def changed(spec, path, **fields):
    part, place = path
    spec[part][place].update(fields)
    return spec


def waiting(wait, *outcomes):
    return graph([hold("wait", wait), end()], [link("wait", outcome, "done") for outcome in outcomes])


def clocked(**clock):
    return desk(clocks=[{"clock_id": "sla", "target_ms": 1, **clock}])


@pytest.mark.parametrize(
    ("code", "spec"),
    [
        ("empty_node_id", changed(two_nodes(), ("nodes", 2), node_id=" ")),
        ("missing_automation_id", graph([{"node_id": "a", "kind": "workflow"}], [])),
        ("missing_terminal", graph([hold("a", timer(1))], [link("a", "woken", "a")])),
        ("missing_outgoing_transition", graph([hold("a", timer(1))], [])),
        ("invalid_allowed_transition_key", changed(two_nodes(), ("nodes", 0), allowed_transition_keys=["on", "on"])),
        ("duplicate_edge_id", changed(two_nodes(), ("edges", 1), edge_id="first.on")),
        ("empty_transition_key", two_nodes({"transition_key": ""})),
        ("empty_artifact_type", two_nodes({"artifact_contract": {}})),
        ("invalid_artifact_schema", two_nodes({"artifact_contract": {"artifact_type": "a", "schema": {"type": 7}}})),
        (
            "invalid_artifact_schema",
            two_nodes({"artifact_contract": {"artifact_type": "a", "schema": {"$ref": "file:///x"}}}),
        ),
        (
            "source_artifact_mismatch",
            changed(two_nodes({"artifact_contract": {"artifact_type": "a"}}), ("nodes", 0), emits_artifact_types=["b"]),
        ),
        (
            "target_artifact_mismatch",
            changed(
                two_nodes({"artifact_contract": {"artifact_type": "a"}}), ("nodes", 1), accepts_artifact_types=["b"]
            ),
        ),
        ("invalid_approval", changed(two_nodes(), ("edges", 2), approval={"required": True})),
        ("invalid_approval", two_nodes({"approval": {"required": True, "approver_scope": "nobody"}})),
        ("invalid_expression", two_nodes({"artifact": {"a": ["{{ 1 + }}"]}})),
        ("invalid_goal_policy", two_nodes(goal_policy={"max_total_tokens": -1})),
        ("invalid_wait", waiting(approval(), "approve")),
        ("invalid_wait", waiting(signal(timeout=timeout(1, "resume")), "woken")),
        ("invalid_wait", waiting(signal(timeout=None), "woken")),
        ("invalid_wait", waiting(signal(timeout=timeout(1, "escalate")), "woken")),
        ("invalid_wait", waiting(timer(0), "woken")),
        ("invalid_wait", waiting(timer(1) | {"decisions": ["a"]}, "woken")),
        ("invalid_wait", waiting(INBOX, "message")),
        ("invalid_case_policy", one_run(reply("Hello"))),
        ("invalid_case_policy", one_run(case={})),
        ("invalid_case_policy", desk() | {"goal_policy": {"deadline_at_ms": 1}}),
        ("invalid_case_policy", changed(desk(), ("edges", 1), transition_key="note")),
        ("invalid_case_policy", desk(quiet_window_ms=-1)),
        ("invalid_case_policy", desk(quiet_window_ms=10, max_wait_ms=5)),
        ("invalid_case_policy", desk(calendar={"timezone": "../etc", "hours": HOURS})),
        ("invalid_case_policy", desk(calendar={"hours": {"mon": [["9am", "5pm"]]}})),
        ("invalid_case_policy", desk(calendar={"hours": HOURS, "holidays": {"country": "Narnia"}})),
        ("invalid_case_policy", desk(calendar={"hours": HOURS, "holidays": {"country": "DE", "subdivision": "XX"}})),
        ("invalid_case_policy", desk(calendar={"hours": HOURS, "holidays": {"dates": ["04.01.2027"]}})),
        ("invalid_case_policy", clocked(business_hours=True)),
        ("invalid_case_policy", clocked(by_priority={"low": 0})),
        ("invalid_case_policy", clocked(ladder=[{"offset_ms": 0}])),
        ("invalid_case_policy", clocked(ladder=[{"raise": "message"}])),
    ],
)
def test_each_fault_has_its_code(code, spec):
    assert code in codes(spec)


def test_a_case_needs_no_terminal_and_an_approval_node_may_resume():
    endless = desk()
    del endless["nodes"][2], endless["edges"][1]

    assert (
        codes(endless) == codes(waiting(approval(timeout=timeout(1, "resume")), "approve", "deny", "timeout")) == set()
    )


def test_a_case_may_loop_until_somebody_closes_it():
    looping = desk()
    looping["edges"][2]["to_node_id"] = "answer"

    assert codes(looping) == set()


def workflow(*steps, **fields):
    return Workflow.read({"name": "Workflow", "flow": {"nodes": list(steps)}, **fields})


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([task("bad"), task("bad")], "two steps"),
        ([task("bad", after=["bad"])], "cycle"),
        ([task("bad", wait=timer(1))], "one of"),
        ([task("bad", retry_polcy={})], "retry_polcy"),
        ([task("bad", timeout_ms=True)], "timeout_ms"),
        ([task("bad/step")], "cannot hold"),
        ([step("bad", action={"kind": "task", "qeue": "x"})], "action.qeue"),
        ([step("bad", wait=INBOX)], "not a step"),
        ([step("bad", wait=approval(timeout=timeout(1, "resume")))], "cannot `resume`"),
        ([step("ask", wait=approval()), task("bad", after=["ask"], on_decision=["denny"])], "denny"),
        (
            [task("other"), step("bad", wait=signal(condition_key={"source": "node_output", "node_id": "other"}))],
            "before",
        ),
        ([task("bad", output_contract={"schema": {"type": "nothing"}})], "JSON Schema"),
        ([task("bad", undo={"kind": "set", "value": "{{ + }}"})], "undo"),
    ],
)
def test_a_workflow_that_cannot_run_is_refused_with_its_step_and_the_cause(steps, cause):
    with pytest.raises(InvalidDefinition, match="bad") as refused:
        require_runnable(workflow(*steps))
    assert cause in refused.value.detail


def test_a_hash_covers_what_a_workflow_does_and_nothing_else():
    plain = workflow(compute("a", {"x": 2, "y": 1})).definition_hash
    dressed = compute("a", {"y": 1, "x": 2}, position={"x": 5, "y": 5}, join="all", metadata={"colour": "red"})

    assert workflow(dressed, name="Renamed").definition_hash == plain
    assert workflow(compute("a", {"x": 2.0, "y": 1})).definition_hash != plain


def test_tandems_other_fields_are_kept_and_named_and_unsafe_ones_refused():
    kept = workflow(step("a", agent_id="worker", tool_policy={"allowlist": []}), schedule={"type": "cron"})

    assert kept.written()["flow"]["nodes"][0]["tool_policy"] == {"allowlist": []}
    assert [warning.split("`")[1] for warning in warnings_for(kept)] == ["schedule", "agent_id", "tool_policy"]
    with pytest.raises(InvalidDefinition, match="max_total_cost_usd"):
        require_runnable(workflow(execution={"max_total_cost_usd": 1}))
