"""Definitions, written briefly. A workflow node holds its steps until `Api.draft` or `plan_of` lifts them out."""

import copy

from orchestrations.spec import pins
from orchestrations.spec.graph import Graph
from orchestrations.spec.plan import Plan
from orchestrations.spec.validate import validate
from orchestrations.spec.workflow import Workflow
from orchestrations.spec.workflow_checks import require_runnable

SECOND, MINUTE, HOUR, DAY = 1_000, 60_000, 3_600_000, 86_400_000
INBOX = {"kind": "inbox"}


def step(node_id, after=(), **fields):
    return {"node_id": node_id, "objective": node_id.capitalize(), "depends_on": list(after), **fields}


def compute(node_id, value=None, **fields):
    return step(node_id, action={"kind": "set", "value": value}, **fields)


def task(node_id, queue="default", **fields):
    return step(node_id, action={"kind": "task", "queue": queue}, **fields)


def reply(text, node_id="reply", after=(), **action):
    return step(node_id, after, action={"kind": "reply", "text": text, **action})


def timeout(after_ms=DAY, then="cancel", **fields):
    return {"expires_after_ms": after_ms, "on_timeout": then, **fields}


def timer(delay_ms):
    return {"kind": "timer", "delay_ms": delay_ms}


def approval(**fields):
    return {"kind": "approval", "decisions": ["approve", "deny"], **fields}


def signal(**fields):
    key = {"source": "literal", "value": "go"}
    return {"kind": "external_condition", "condition_key": key, "timeout": timeout(), **fields}


def work(node_id, *steps, **fields):
    return {"node_id": node_id, "name": node_id.capitalize(), "kind": "workflow", "steps": list(steps), **fields}


def hold(node_id, wait):
    return {"node_id": node_id, "name": node_id.capitalize(), "kind": "wait", "wait": wait}


def end(node_id="done", outcome="complete", **fields):
    return {"node_id": node_id, "name": node_id.capitalize(), "kind": "terminal", "outcome": outcome, **fields}


def link(source, key, target, **fields):
    return {"edge_id": f"{source}.{key}", "from_node_id": source, "transition_key": key, "to_node_id": target, **fields}


def graph(nodes, edges, **fields):
    """The first node is the root, and each workflow node allows the keys of its edges. A test may edit the result."""
    nodes, edges, fields = copy.deepcopy((nodes, edges, fields))
    for node in nodes:
        if node["kind"] == "workflow":
            keys = [edge["transition_key"] for edge in edges if edge["from_node_id"] == node["node_id"]]
            node.setdefault("allowed_transition_keys", keys)
    return {"name": "Example", "root_node_id": nodes[0]["node_id"], "nodes": nodes, "edges": edges, **fields}


def one_run(*steps, **fields):
    return graph([work("work", *steps), end()], [link("work", "finished", "done", when="true")], **fields)


def two_nodes(forward=None, **fields):
    """`first` and `second` finish at once, and a caller moves between them: `on`, `back` and `finish`."""
    nodes = [work("first", compute("echo", "{{ input }}")), work("second", compute("echo", "{{ input }}")), end()]
    edges = [link("first", "on", "second", **(forward or {})), link("second", "back", "first")]
    return graph(nodes, [*edges, link("second", "finish", "done")], **fields)


def desk(*steps, **case):
    """An inbox, and a workflow that answers. By default it quotes its whole batch."""
    steps = steps or [reply("Re: {{ case.batch.map(m, m.text).join(' + ') }}")]
    edges = [link("inbox", "message", "answer"), link("inbox", "solved", "done")]
    edges.append(link("answer", "answered", "inbox", when="true"))
    return graph([hold("inbox", INBOX), work("answer", *steps), end()], edges, case=case)


def lifted(spec, prefix=""):
    """The graph as it is saved, and its workflows. Each is named for its node."""
    spec, workflows = copy.deepcopy(spec), []
    for node in spec["nodes"]:
        if "steps" in node:
            node["automation_id"] = prefix + node["node_id"]
            workflows.append(
                {"automation_id": node["automation_id"], "name": node["name"], "flow": {"nodes": node.pop("steps")}}
            )
    return spec, workflows


def plan_of(spec, version=1, teams=("reviewers",)):
    document, documents = lifted(spec)
    workflows = {workflow["automation_id"]: Workflow.read(workflow) for workflow in documents}
    for workflow in workflows.values():
        require_runnable(workflow)
    pinned = pins.pinned(Graph.read(document), workflows)
    assert (issues := validate(pinned, workflows, teams)) == [], issues
    return Plan("example", version, pinned, workflows)
