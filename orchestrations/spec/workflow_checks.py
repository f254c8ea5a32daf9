"""Whether a workflow can run, and which of Tandem's fields in it will have no effect."""

from collections import Counter
from collections.abc import Iterator
from graphlib import CycleError

from orchestrations.errors import InvalidDefinition
from orchestrations.spec import expressions, schemas, templates
from orchestrations.spec.actions import AgentAction, McpAction
from orchestrations.spec.issues import Issue
from orchestrations.spec.workflow import INERT_STEP_FIELDS, Step, Workflow

_INERT_WORKFLOW_FIELDS = (
    *("knowledge", "agents", "execution", "output_targets", "workspace_root"),
    *("scope_policy", "watch_conditions", "handoff_config"),
)


def require_runnable(workflow: Workflow) -> None:
    if found := issues_in(workflow):
        raise InvalidDefinition(" ".join(issue.message for issue in found[:10]))


def issues_in(workflow: Workflow) -> list[Issue]:
    if broken := list(_structure(workflow)):
        return broken
    found = [Issue("unsafe_field", message) for message in _unsafe(workflow)]
    earlier: dict[str, set[str]] = {}
    for step in workflow.steps.values():
        earlier[step.node_id] = set(step.depends_on).union(*(earlier[other] for other in step.depends_on))
        for code, field, problem in _step_problems(workflow, step, earlier[step.node_id]):
            found.append(_on_step(code, step.node_id, field, problem))
    return found


def _on_step(code: str, step_id: str, field: str, problem: str) -> Issue:
    return Issue(code, f"Step `{step_id}`, `{field}`: {problem.rstrip('.')}.", node_id=step_id, field=field)


def _structure(workflow: Workflow) -> Iterator[Issue]:
    ids = Counter(step.node_id for step in workflow.flow.nodes)
    broken = [
        _on_step("duplicate_node_id", step_id, "node_id", "two steps have this id")
        for step_id, count in ids.items()
        if count > 1
    ]
    broken += [
        _on_step("unknown_dependency", step.node_id, "depends_on", f"there is no step `{other}`")
        for step in workflow.flow.nodes
        for other in step.depends_on
        if other not in ids
    ]
    yield from broken
    if not broken:
        try:
            _ = workflow.steps
        except CycleError as error:
            cycle = error.args[1]
            yield _on_step("cycle", cycle[0], "depends_on", f"these steps form a cycle: {' → '.join(cycle)}")


def _step_problems(workflow: Workflow, step: Step, earlier: set[str]) -> Iterator[tuple[str, str, str]]:
    if step.when is not None and (problem := expressions.problem_in(step.when)):
        yield "invalid_expression", "when", problem
    for field, action in (("action", step.action), ("undo", step.undo)):
        if action is not None:
            yield from (("invalid_expression", field, problem) for problem in templates.problems_in(action.written()))
    if sum(part is not None for part in (step.action, step.wait, step.gate)) > 1:
        yield "invalid_step", "wait", "a step has one of `action`, `wait` and `gate`"
    if step.result_schema is not None and (problem := schemas.problem_in(step.result_schema)):
        yield "invalid_step", "output_schema", problem
    if wait := step.waits_for:
        yield from (("invalid_wait", "wait", problem) for problem in wait.problems(earlier))
        yield from (("invalid_expression", "wait", problem) for problem in wait.expression_problems())
        if wait.kind == "inbox":
            yield "invalid_wait", "wait", "an inbox is a node of an orchestration, not a step"
        if step.is_approval and wait.timeout and wait.timeout.on_timeout == "resume":
            yield "invalid_wait", "wait", "an approval cannot `resume` on its timeout, since nobody has decided"
    if "on_decision" in step.model_fields_set:
        for decision in set(step.on_decision) - _decisions_before(workflow, step) - {"approve"}:
            yield "invalid_step", "on_decision", f"no approval that it depends on offers `{decision}`"


def _decisions_before(workflow: Workflow, step: Step) -> set[str]:
    waits = (workflow.steps[other].waits_for for other in step.depends_on)
    return {decision for wait in waits if wait for decision in wait.decisions}


def _unsafe(workflow: Workflow) -> Iterator[str]:
    """Restraints that would be dropped: better refused than trusted."""
    for name, cap in (workflow.execution or {}).items():
        if name.startswith("max_total_") and cap is not None:
            yield f"`execution.{name}` would not be enforced. Use the goal's policy or a step's `timeout_ms`."
    agents = {str(agent.get("agent_id")): agent for agent in workflow.agents or []}
    for agent_id, agent in agents.items():
        if agent.get("approval_policy") not in (None, "auto", "none", "never"):
            yield f"The `approval_policy` of agent `{agent_id}` would not be enforced. Add an approval step."
    for step in workflow.flow.nodes:
        if isinstance(step.action, McpAction) or (isinstance(step.action, AgentAction) and step.action.tools):
            agent = agents.get(step.agent_id or "", {})
            restraints = {name: getattr(step, name) or agent.get(name) for name in ("tool_policy", "mcp_policy")}
            for name, restraint in {**restraints, "scope_policy": workflow.scope_policy}.items():
                if restraint:
                    yield f"`{name}` would not restrain step `{step.node_id}`. List only the tools that it may call."


def warnings_for(workflow: Workflow) -> list[str]:
    unused = [f"`{name}`" for name in _INERT_WORKFLOW_FIELDS if getattr(workflow, name)]
    if workflow.schedule and not (isinstance(workflow.schedule, dict) and workflow.schedule.get("type") == "manual"):
        unused.append("`schedule`")
    warnings = []
    for step in workflow.flow.nodes:
        fields = [name for name in sorted(INERT_STEP_FIELDS - {"metadata"}) if getattr(step, name)]
        fields += [f"output_contract.{name}" for name in step.output_contract or {} if name != "schema"]
        fields += ["gate.rework_targets"] if step.gate and step.gate.rework_targets else []
        if step.max_tool_calls is not None and not (isinstance(step.action, AgentAction) and step.action.tools):
            fields.append("max_tool_calls")
        unused += [f"`{name}` of step `{step.node_id}`" for name in fields]
        offered = _decisions_before(workflow, step)
        if offered and offered.isdisjoint(step.on_decision):
            warnings.append(f"Step `{step.node_id}` is always skipped: set its `on_decision` to a decision on offer.")
    return [f"{field} is kept but has no effect." for field in unused] + warnings
