"""Holds what expressions read of `steps` and `case` against what will be there when they run."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache

from orchestrations.spec import expressions, syntax, templates
from orchestrations.spec.graph import Edge, Graph, Node, WaitNode, WorkflowNode
from orchestrations.spec.issues import Issue
from orchestrations.spec.waits import WaitSpec
from orchestrations.spec.workflow import Step, Workflow
from orchestrations.spec.workflow_checks import earlier_steps

CODE = "unknown_step"


@lru_cache(maxsize=4096)
def _needed(source: str, name: str) -> frozenset[str]:
    if name not in source or expressions.problem_in(source):
        return frozenset()
    return frozenset(syntax.fields_needed(expressions.compiled(source).tree, name))


def _read(sources: Iterable[str], name: str = "steps") -> list[str]:
    return sorted({field for source in sources for field in _needed(source, name)})


def _of_wait(wait: WaitSpec | None) -> list[str]:
    if wait is None:
        return []
    return [*templates.sources_in([binding.value for binding in wait.bindings]), *filter(None, [wait.needed_when])]


def _of_edge(edge: Edge) -> dict[str, list[str]]:
    return {"when": [edge.when or ""], "artifact": list(templates.sources_in(edge.artifact))}


def _of_step(step: Step) -> dict[str, list[str]]:
    return {
        "when": [step.when or ""],
        "action": list(templates.sources_in(step.action and step.action.written())),
        "for_each": list(templates.sources_in(step.for_each)),
        "wait": _of_wait(step.wait),
        "undo": list(templates.sources_in(step.undo and step.undo.written())),
    }


def _reads_in(workflow: Workflow) -> Iterator[tuple[str, str, str]]:
    """Yields each step's id with a field of it and a step that the field reads."""
    for step in workflow.flow.nodes:
        for field, sources in _of_step(step).items():
            yield from ((step.node_id, field, other) for other in _read(sources))


def in_workflow(workflow: Workflow) -> Iterator[Issue]:
    """Finds the reads that are sure to fail, in a workflow whose structure is sound."""
    earlier = earlier_steps(workflow)
    for step_id, field, other in _reads_in(workflow):
        if other not in earlier:
            problem = "and there is no such step"
        elif field != "undo" and (other == step_id or step_id in earlier[other]):
            problem = "which cannot have finished by then"
        else:
            continue
        yield Issue(CODE, f"Step `{step_id}` reads the step `{other}`, {problem}.", node_id=step_id, field=field)


def races_in(workflow: Workflow) -> Iterator[str]:
    """Finds the reads of a step that runs side by side with its reader."""
    earlier = earlier_steps(workflow)
    for step_id, field, other in _reads_in(workflow):
        is_beside = other in earlier and other not in {step_id, *earlier[step_id]} and step_id not in earlier[other]
        if is_beside and field != "undo":
            yield f"Step `{step_id}` reads the step `{other}`, which may not have finished. Make it run after that one."


def in_graph(graph: Graph, workflows: Mapping[str, Workflow]) -> Iterator[Issue]:
    """Finds the reads that are sure to fail in edges, wait nodes and the workflows that the graph runs."""
    nodes = {node.node_id: node for node in graph.nodes}
    for edge in graph.edges:
        outputs = _outputs(nodes.get(edge.from_node_id), workflows)
        for field, sources in _of_edge(edge).items():
            for problem in _problems(graph, sources, outputs):
                message = f"Transition `{edge.transition_key or edge.edge_id}`: {problem}."
                yield Issue(CODE, message, edge_id=edge.edge_id, field=field)
    for node in graph.nodes:
        if isinstance(node, WaitNode) and (sources := _of_wait(node.wait)):
            for problem in _problems(graph, sources, _outputs_before(graph, node, nodes, workflows)):
                yield Issue(CODE, f"{node.title}: {problem}.", node_id=node.node_id, field="wait")
        elif isinstance(node, WorkflowNode) and node.automation_id in workflows:
            for issue in in_workflow(workflows[node.automation_id]):
                yield Issue(CODE, f"{node.title}: {issue.message}", node_id=node.node_id, field="automation_id")


def needed_to_leave_by(edge: Edge, target: Node) -> set[str]:
    """Lists the steps that an edge reads, with those that the wait at its end reads as it opens."""
    wait = target.wait if isinstance(target, WaitNode) else None
    bound = {it.node_id or "" for it in wait.bindings if it.source == "node_output"} if wait else set()
    on_edge = _read(source for sources in _of_edge(edge).values() for source in sources)
    return {*on_edge, *({*bound, *_read(_of_wait(wait))} - {edge.from_node_id})}


def _problems(graph: Graph, sources: list[str], outputs: Collection[str] | None) -> Iterator[str]:
    if outputs is not None:
        missing = (name for name in _read(sources) if name not in outputs)
        yield from (f"it reads the step `{name}`, and no such step comes just before it" for name in missing)
    if graph.case is None:
        for whole in ("case", "customer"):
            yield from (f"it reads `{whole}.{name}`, and these goals are not cases" for name in _read(sources, whole))


def _outputs(node: Node | None, workflows: Mapping[str, Workflow]) -> set[str] | None:
    """Lists what `steps` holds after a node, or gives None where another issue says that something is missing."""
    if isinstance(node, WorkflowNode):
        return set(workflows[node.automation_id].steps) if node.automation_id in workflows else None
    return None if node is None else {node.node_id}


def _outputs_before(
    graph: Graph, node: Node, nodes: Mapping[str, Node], workflows: Mapping[str, Workflow]
) -> set[str] | None:
    sources = {edge.from_node_id for edge in graph.edges if edge.to_node_id == node.node_id}
    each = [_outputs(nodes.get(source), workflows) for source in sources]
    return None if None in each else sources.union(*filter(None, each))
