"""Lists what a definition names outside itself: connections, triggers, orchestrations, teams and people."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from orchestrations.spec.actions import AgentAction, BaseAction, GoalAction, HttpAction, McpAction, UpdateAction
from orchestrations.spec.case_policy import ASSIGNEE
from orchestrations.spec.graph import Graph, WaitNode
from orchestrations.spec.waits import WaitSpec
from orchestrations.spec.workflow import Workflow

# The first three are kinds of connection. A `tool` names none, and so needs there to be one MCP server.
Kind: TypeAlias = Literal["http", "model", "mcp", "default_model", "tool", "trigger", "child", "addressee", "team"]
_Named: TypeAlias = tuple[Kind, str | None]


@dataclass(frozen=True)
class Reference:
    kind: Kind
    name: str
    place: str  # in words
    node_id: str | None = None  # of the step, or in a graph of the node
    field: str | None = None


def names(references: Iterable[Reference], kind: Kind) -> set[str]:
    return {reference.name for reference in references if reference.kind == kind}


def in_workflow(workflow: Workflow) -> list[Reference]:
    found = []
    for step in workflow.flow.nodes:
        place = f"Step `{step.node_id}`"
        found += _placed([*_in_action(step.action), *_in_action(step.undo)], place, step.node_id)
        found += _placed(_in_wait(step.waits_for), place, step.node_id, "wait.trigger_id")
    return found


def in_graph(graph: Graph, workflows: Mapping[str, Workflow]) -> list[Reference]:
    """Lists what a graph names, with all that its workflows name."""
    found = []
    for node in graph.nodes:
        if isinstance(node, WaitNode):
            found += _placed(_in_wait(node.wait), node.title, node.node_id, "wait.trigger_id")
    for automation_id, node in {node.automation_id: node for node in reversed(graph.workflow_nodes)}.items():
        for it in in_workflow(workflows[automation_id]) if automation_id in workflows else []:
            place = f"{it.place} of {node.title}"
            found.append(replace(it, place=place, node_id=node.node_id, field="automation_id"))
    for edge in graph.edges:
        found += _placed(
            [("team", edge.approval.approver_scope if edge.approval else None)], f"Transition `{edge.transition_key}`"
        )
    for clock in graph.case.clocks if graph.case else []:
        told = [name for rung in clock.ladder for name in (rung.notify, rung.escalate_to)]
        found += _placed((("addressee", name) for name in told), f"Clock `{clock.clock_id}`")
    return found


def _placed(
    named: Iterable[_Named], place: str, node_id: str | None = None, field: str | None = None
) -> list[Reference]:
    return [
        Reference(kind, name, place, node_id, field)
        for kind, name in named
        if name and (kind, name) != ("addressee", ASSIGNEE)
    ]


def _in_action(action: BaseAction | None) -> Iterator[_Named]:
    match action:
        case HttpAction() | McpAction():
            yield action.kind, action.connection
        case GoalAction():
            yield "child", action.orchestration_id
        case AgentAction():
            yield ("model", action.connection) if action.connection else ("default_model", "default")
            for entry in action.entries:
                yield from _in_action(entry.action)
                yield "mcp" if "/" in entry.label else "tool", entry.tool and entry.tool.partition("/")[0]
        case UpdateAction(update={"to": str(name)} | {"assignee": str(name)}) if "{{" not in name:
            yield "addressee", name
        case UpdateAction(update={"team": str(name)}) if "{{" not in name:
            yield "addressee", name


def _in_wait(wait: WaitSpec | None) -> Iterator[_Named]:
    if wait:
        yield "trigger", wait.trigger_id if wait.kind == "webhook" else None
        yield "team", wait.approver_scope
        yield "addressee", wait.timeout.escalate_to if wait.timeout else None
