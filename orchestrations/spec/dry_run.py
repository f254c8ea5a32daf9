"""Whether a transition would be allowed, by the graph alone."""

from dataclasses import dataclass, field

from orchestrations.spec.graph import Edge, Graph, Node, WorkflowNode


@dataclass(frozen=True)
class Objection:
    code: str
    node_id: str | None = None
    transition_key: str | None = None
    edge_id: str | None = None
    expected: str | None = None
    provided: str | None = None


@dataclass(frozen=True)
class DryRun:
    objections: list[Objection] = field(default_factory=list)
    edge: Edge | None = None
    target: Node | None = None


def dry_run(graph: Graph, from_node_id: str, transition_key: str, artifact_type: str | None) -> DryRun:
    nodes = {node.node_id: node for node in graph.nodes}
    if (source := nodes.get(from_node_id)) is None:
        return DryRun([Objection("unknown_source_node", node_id=from_node_id)])
    objections = []
    if isinstance(source, WorkflowNode) and transition_key not in source.allowed_transition_keys:
        objections.append(Objection("transition_key_not_allowed", from_node_id, transition_key))
    named = (edge for edge in graph.edges if (edge.from_node_id, edge.transition_key) == (from_node_id, transition_key))
    edge = next(named, None)
    if edge is None or edge.to_node_id not in nodes:
        return DryRun([*objections, Objection("no_matching_edge", from_node_id, transition_key)])
    if contract := edge.artifact_contract:
        about = {"edge_id": edge.edge_id, "expected": contract.artifact_type}
        if artifact_type is None and contract.required:
            objections.append(Objection("artifact_required", **about))
        elif artifact_type not in (None, contract.artifact_type):
            objections.append(Objection("artifact_type_mismatch", provided=artifact_type, **about))
    return DryRun(objections, edge, nodes[edge.to_node_id])
