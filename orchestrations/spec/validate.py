"""Every reason why a graph cannot be published, all at once."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from orchestrations.spec import expressions, schemas, templates
from orchestrations.spec.case_policy import CLOSE, NOTE
from orchestrations.spec.graph import Approval, Edge, Graph, Node, TerminalNode, WaitNode, WorkflowNode, is_inbox
from orchestrations.spec.issues import Issue
from orchestrations.spec.waits import WaitSpec
from orchestrations.spec.workflow import Workflow
from orchestrations.spec.workflow_checks import silent_skips


def validate(graph: Graph, workflows: Mapping[str, Workflow], teams: Collection[str]) -> list[Issue]:
    return list(_Validation(graph, workflows, teams).issues())


def _on_node(code: str, node: Node, field: str | None, problem: str) -> Issue:
    return Issue(code, f"{node.title or 'A node'}: {problem.rstrip('.')}.", node_id=node.node_id, field=field)


def _on_edge(code: str, edge: Edge, field: str, problem: str) -> Issue:
    message = f"Transition `{edge.transition_key or edge.edge_id}`: {problem.rstrip('.')}."
    return Issue(code, message, edge_id=edge.edge_id, field=field)


def _reached(starts: Iterable[str], links: Iterable[tuple[str, str]]) -> set[str]:
    onward = defaultdict(list)
    for source, target in links:
        onward[source].append(target)
    reached, frontier = set(), list(starts)
    while frontier:
        if (node_id := frontier.pop()) not in reached:
            reached.add(node_id)
            frontier += onward[node_id]
    return reached


class _Validation:
    def __init__(self, graph: Graph, workflows: Mapping[str, Workflow], teams: Collection[str]) -> None:
        self.graph, self.workflows, self.teams = graph, workflows, teams
        self.nodes = {node.node_id: node for node in graph.nodes}
        self.leaving: defaultdict[str, list[Edge]] = defaultdict(list)
        for edge in graph.edges:
            self.leaving[edge.from_node_id].append(edge)

    def issues(self) -> Iterator[Issue]:
        yield from self._identities()
        yield from self._policy()
        for node in self.graph.nodes:
            if isinstance(node, WorkflowNode):
                yield from self._workflow_node(node)
            elif isinstance(node, WaitNode):
                yield from self._wait_node(node)
        for edge in self.graph.edges:
            yield from self._ends(edge)
            yield from self._contract(edge)
            yield from self._approval(edge)
            yield from self._expressions(edge)
        yield from self._paths()
        yield from self._case()

    def _identities(self) -> Iterator[Issue]:
        seen: Counter[tuple[str, ...]] = Counter()

        def repeated(*identity: str) -> bool:
            seen[identity] += 1
            return seen[identity] > 1

        for node in self.graph.nodes:
            if not node.node_id.strip():
                yield _on_node("empty_node_id", node, "node_id", "it needs an id")
            elif repeated("node", node.node_id):
                yield _on_node("duplicate_node_id", node, "node_id", f"another node has the id `{node.node_id}`")
        for edge in self.graph.edges:
            if repeated("edge", edge.edge_id):
                yield _on_edge("duplicate_edge_id", edge, "edge_id", f"another edge has the id `{edge.edge_id}`")
            if not edge.transition_key.strip():
                yield _on_edge("empty_transition_key", edge, "transition_key", "it needs a key")
            elif repeated("key", edge.from_node_id, edge.transition_key):
                problem = "another edge leaves the same node with this key"
                yield _on_edge("duplicate_transition_key", edge, "transition_key", problem)

    def _policy(self) -> Iterator[Issue]:
        policy = self.graph.policy
        if policy.max_hops < 1:
            yield Issue("invalid_max_hops", "The limit on hops must be at least 1.", field="goal_policy.max_hops")
        for name in ("max_total_tokens", "max_total_cost_usd"):
            if (getattr(policy, name) or 0) < 0:
                yield Issue("invalid_goal_policy", f"`{name}` cannot be negative.", field=f"goal_policy.{name}")

    def _workflow_node(self, node: WorkflowNode) -> Iterator[Issue]:
        keys = node.allowed_transition_keys
        if len({key for key in keys if key.strip()}) < len(keys):
            problem = "each of its transition keys must be named, and named once"
            yield _on_node("invalid_allowed_transition_key", node, "allowed_transition_keys", problem)
        workflow = self.workflows.get(node.automation_id)
        if not node.automation_id.strip():
            yield _on_node("missing_automation_id", node, "automation_id", "choose the workflow that it runs")
        elif workflow is None:
            yield _on_node("missing_workflow", node, "automation_id", f"there is no workflow `{node.automation_id}`")
        elif not node.pinned_definition_hash:
            yield _on_node("unpinned_workflow", node, "automation_id", "its workflow is not pinned yet")
        needs_case = [step.needs_case for step in workflow.flow.nodes if step.needs_case] if workflow else []
        if needs_case and self.graph.case is None:
            problem = f"its workflow {needs_case[0]}, which needs a case"
            yield _on_node("invalid_case_policy", node, "automation_id", problem)
        if workflow:
            problems = [problem for step in workflow.flow.nodes for problem in self._approvers(step.waits_for)]
            for problem in (*problems, *silent_skips(workflow)):
                yield _on_node("invalid_approval", node, "automation_id", problem)

    def _approvers(self, approval: WaitSpec | Approval | None) -> Iterator[str]:
        if approval and approval.approver_scope is not None and approval.approver_scope not in self.teams:
            yield f"there is no team `{approval.approver_scope}` to approve it"

    def _wait_node(self, node: WaitNode) -> Iterator[Issue]:
        problems = [*node.wait.problems(self._outputs_before(node)), *self._approvers(node.wait)]
        if is_inbox(node) and self.graph.case is None:
            problems.append("only a case has an inbox")
        yield from (_on_node("invalid_wait", node, "wait", problem) for problem in problems)
        keys = {edge.transition_key for edge in self.leaving[node.node_id]}
        for key in (outcome for outcome in node.wait.outcomes if outcome not in keys):
            yield _on_node("invalid_wait", node, None, f"no edge leaves it for the outcome `{key}`")
        yield from (_on_node("invalid_expression", node, "wait", fault) for fault in node.wait.expression_problems())

    def _outputs_before(self, node: WaitNode) -> set[str]:
        """Lists what a wait node's binding can name: a node that leads to it, or a step of that node's workflow."""
        if not any(binding.source == "node_output" for binding in node.wait.bindings):
            return set()
        sources = {edge.from_node_id for edge in self.graph.edges if edge.to_node_id == node.node_id}
        used = [
            self.workflows.get(other.automation_id) for other in self.graph.workflow_nodes if other.node_id in sources
        ]
        steps = {step_id for workflow in used if workflow for step_id in workflow.steps}
        return set() if node.node_id == self.graph.root_node_id else sources | steps

    def _ends(self, edge: Edge) -> Iterator[Issue]:
        for field in ("from_node_id", "to_node_id"):
            if (node_id := getattr(edge, field)) not in self.nodes:
                yield _on_edge("unknown_edge_node", edge, field, f"there is no node `{node_id}`")
        source = self.nodes.get(edge.from_node_id)
        if isinstance(source, TerminalNode):
            yield _on_edge("terminal_has_outgoing_edge", edge, "from_node_id", f"nothing can leave {source.title}")
        if isinstance(source, WorkflowNode) and edge.transition_key not in source.allowed_transition_keys:
            yield _on_edge("unknown_transition_key", edge, "transition_key", f"{source.title} does not allow this key")

    def _contract(self, edge: Edge) -> Iterator[Issue]:
        if (contract := edge.artifact_contract) is None:
            return
        field, carried = "artifact_contract", contract.artifact_type
        if contract.value_schema is not None and (problem := schemas.problem_in(contract.value_schema)):
            yield _on_edge("invalid_artifact_schema", edge, field, f"the artifact's schema: {problem}")
        if not carried.strip():
            yield _on_edge("empty_artifact_type", edge, field, "its artifact needs a type")
            return
        source, target = self.nodes.get(edge.from_node_id), self.nodes.get(edge.to_node_id)
        if isinstance(source, WorkflowNode) and carried not in (source.emits_artifact_types or [carried]):
            yield _on_edge("source_artifact_mismatch", edge, field, f"{source.title} does not emit `{carried}`")
        accepted = target.accepts_artifact_types if isinstance(target, WorkflowNode) else []
        if isinstance(target, TerminalNode) and target.final_artifact_type:
            accepted = [target.final_artifact_type]
        if target and carried not in (accepted or [carried]):
            yield _on_edge("target_artifact_mismatch", edge, field, f"{target.title} does not accept `{carried}`")

    def _approval(self, edge: Edge) -> Iterator[Issue]:
        if (approval := edge.approval) is None:
            return
        problems = []
        if approval.required and isinstance(self.nodes.get(edge.to_node_id), TerminalNode):
            problems.append("an edge to a terminal takes no approval; put the review inside the workflow")
        problems += self._approvers(approval)
        if approval.expires_after_ms is not None and approval.expires_after_ms <= 0:
            problems.append("its approval must expire after more than no time")
        yield from (_on_edge("invalid_approval", edge, "approval", problem) for problem in problems)

    def _expressions(self, edge: Edge) -> Iterator[Issue]:
        if edge.when is not None and not edge.when.strip():
            yield _on_edge("invalid_expression", edge, "when", "its condition is empty")
        elif edge.when is not None and (problem := expressions.problem_in(edge.when)):
            yield _on_edge("invalid_expression", edge, "when", problem)
        yield from (_on_edge("invalid_expression", edge, "artifact", p) for p in templates.problems_in(edge.artifact))

    def _paths(self) -> Iterator[Issue]:
        root = self.graph.root_node_id
        if root not in self.nodes:
            message = f"There is no node `{root}` to start at." if root else "Choose the node to start at."
            yield Issue("missing_root", message, node_id=root or None, field="root_node_id")
        # A case can be closed, or go idle, at any node, so it needs no terminal.
        ends = [node.node_id for node in self.graph.nodes if self.graph.case or isinstance(node, TerminalNode)]
        if not ends and self.graph.case is None:
            yield Issue("missing_terminal", "Add an End (a terminal node), so that a goal can end.")
        reachable = _reached([root], ((edge.from_node_id, edge.to_node_id) for edge in self.graph.edges))
        can_end = _reached(ends, ((edge.to_node_id, edge.from_node_id) for edge in self.graph.edges))
        for node in self.nodes.values():
            if not isinstance(node, TerminalNode) and not self.leaving[node.node_id]:
                yield _on_node("missing_outgoing_transition", node, None, "no edge leaves it")
            if root in self.nodes and node.node_id not in reachable:
                yield _on_node("unreachable_node", node, None, "no path leads here from the start")
            elif ends and node.node_id not in can_end:
                yield _on_node("no_terminal_path", node, None, "no path leads from here to an end")

    def _case(self) -> Iterator[Issue]:
        if self.graph.case is None:
            return
        code = "invalid_case_policy"
        for field, problem in self.graph.case.problems():
            yield Issue(code, f"{problem}.", field=f"case.{field}")
        root = self.nodes.get(self.graph.root_node_id)
        if root and not is_inbox(root):
            yield _on_node(code, root, None, "a case must start at an inbox wait")
        if self.graph.policy.deadline_at_ms is not None:
            message = "Cases open at any time, so they cannot share a fixed deadline. Use a clock."
            yield Issue(code, message, field="goal_policy.deadline_at_ms")
        for edge in self.graph.edges:
            if not is_inbox(self.nodes.get(edge.from_node_id)):
                continue
            if edge.transition_key == NOTE:
                yield _on_edge(code, edge, "transition_key", "a note is for staff, and wakes no inbox")
            if edge.transition_key == CLOSE and self.graph.returns_to_an_inbox(edge):
                yield _on_edge(code, edge, "to_node_id", "it closes the case, so it must not lead back to an inbox")
