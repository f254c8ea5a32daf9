"""What differs between two definitions, in words. Where a node or a step is drawn is no difference.

Each part is spelt out as facts by walking its fields, so a field that is added later cannot go unreported.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from pydantic import BaseModel

from orchestrations.spec.actions import AgentAction, ReplyAction, UpdateAction
from orchestrations.spec.calendar import WEEKDAYS, Calendar, moment_at
from orchestrations.spec.case_policy import CasePolicy, ClockSpec, Rung
from orchestrations.spec.documents import Json, as_text, canonical
from orchestrations.spec.durations import format_duration
from orchestrations.spec.graph import Edge, Graph, Node, WorkflowNode
from orchestrations.spec.tandem import INERT_STEP_FIELDS
from orchestrations.spec.updates import UPDATES, snooze_span_ms
from orchestrations.spec.workflow import Step, Workflow

Kind: TypeAlias = Literal["added", "removed", "changed"]
Part: TypeAlias = Literal["orchestration", "node", "edge", "limits", "case", "calendar", "clock", "workflow", "step"]


@dataclass(frozen=True)
class Detail:
    label: str
    before: str | None  # None where it is not set
    after: str | None

    def __str__(self) -> str:
        return f"{self.label}: {self.before or 'not set'} → {self.after or 'not set'}"


@dataclass(frozen=True)
class Change:
    kind: Kind
    part: Part
    title: str
    details: tuple[Detail, ...] = ()  # of something added, all that it has; of something removed, nothing
    node_ids: tuple[str, ...] = ()  # where it shows on the graph
    edge_id: str | None = None


class _Fact(NamedTuple):
    label: str
    words: str
    exact: bytes  # `"2"`, `2` and `2.0` read alike, and are not the same


_Facts: TypeAlias = dict[tuple[str, ...], _Fact]

_LABELS = {
    "adopt": "new versions",
    "allowed_transition_keys": "allowed transitions",
    "approver_scope": "deciding team",
    "artifact_contract": "contract",
    "automation_id": "workflow",
    "body": "JSON body",
    "deadline_at_ms": "deadline",
    "idle_end_ms": "closes when idle for",
    "max_total_cost_usd": "cost budget in USD",
    "max_total_tokens": "token budget",
    "max_wait_ms": "longest wait for a burst",
    "needed_when": "needed only if",
    "retry_policy": "retries",
    "transition_key": "transition",
    "url": "URL",
    "value_schema": "schema",
    "when": "condition",
}
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def between(
    before: Graph, after: Graph, workflows_before: Mapping[str, Workflow], workflows_after: Mapping[str, Workflow]
) -> list[Change]:
    """Lists all that differs between two versions, each with the workflows that it uses."""
    return [
        *_changed("orchestration", "Orchestration", _graph_facts(before), _graph_facts(after)),
        *_nodes(before, after),
        *_edges(before, after),
        *_changed("limits", "Limits", _facts(before.policy), _facts(after.policy)),
        *_case(before.case, after.case),
        *_workflows(before, after, workflows_before, workflows_after),
    ]


def of_workflow(before: Workflow, after: Workflow, node_ids: tuple[str, ...] = ()) -> list[Change]:
    """Lists what differs in the steps of a workflow. Like its hash, this leaves out what does not change a run."""
    old, new = ({step.node_id: step for step in workflow.flow.nodes} for workflow in (before, after))
    changes = [
        change
        for step_id in new | old
        for change in _changed(
            "step",
            f"{(new.get(step_id) or old[step_id]).title}, in {_name(after)}",
            _step_facts(old[step_id], old) if step_id in old else None,
            _step_facts(new[step_id], new) if step_id in new else None,
            node_ids,
        )
    ]
    order = _reordered("Order of steps", list(old), list(new), lambda step_id: new[step_id].title)
    return changes + ([Change("changed", "workflow", _name(after), order, node_ids)] if order else [])


def _name(workflow: Workflow) -> str:
    return workflow.name or workflow.automation_id or "the workflow"


def _workflows(
    before: Graph, after: Graph, old: Mapping[str, Workflow], new: Mapping[str, Workflow]
) -> Iterator[Change]:
    """Lists the changes to the workflows of nodes.

    A node that now runs another workflow is held against the one that it ran.
    """
    ran = {node.node_id: node.automation_id for node in before.workflow_nodes}
    users: dict[tuple[str, str], list[str]] = {}
    for node in after.workflow_nodes:
        users.setdefault((ran.get(node.node_id, node.automation_id), node.automation_id), []).append(node.node_id)
    for (was, now), node_ids in users.items():
        if was in old and now in new:
            yield from of_workflow(old[was], new[now], tuple(node_ids))


def _nodes(before: Graph, after: Graph) -> Iterator[Change]:
    old, new = ({node.node_id: node for node in graph.nodes} for graph in (before, after))
    old_guards, new_guards = _guarded_edges(before), _guarded_edges(after)
    keys = {edge.edge_id: edge.transition_key for edge in after.edges}
    for node_id in new | old:
        title = (new.get(node_id) or old[node_id]).title
        was, now = (_node_facts(nodes[node_id]) if node_id in nodes else None for nodes in (old, new))
        yield from _changed("node", title, was, now, (node_id,))
        guards = old_guards.get(node_id, []), new_guards.get(node_id, [])
        if order := _reordered("Conditions are tried in the order", *guards, keys.__getitem__):
            yield Change("changed", "node", title, order, (node_id,))


def _guarded_edges(graph: Graph) -> dict[str, list[str]]:
    """Lists each node's edges that have a condition.

    The first whose condition holds is taken, so their order is part of what a node does.
    """
    leaving: dict[str, list[str]] = {}
    for edge in graph.edges:
        if edge.when is not None:
            leaving.setdefault(edge.from_node_id, []).append(edge.edge_id)
    return leaving


def _reordered(label: str, before: list[str], after: list[str], name: Callable[[str], str]) -> tuple[Detail, ...]:
    shared = set(before) & set(after)
    old, new = ([item for item in items if item in shared] for items in (before, after))
    return () if old == new else (Detail(label, ", ".join(map(name, old)), ", ".join(map(name, new))),)


def _edges(before: Graph, after: Graph) -> Iterator[Change]:
    old, new = ({edge.edge_id: edge for edge in graph.edges} for graph in (before, after))
    titles = {node.node_id: node.title for node in (*before.nodes, *after.nodes)}
    for edge_id in new | old:
        edge = new.get(edge_id) or old[edge_id]
        ends = " → ".join(titles.get(node_id, node_id) for node_id in (edge.from_node_id, edge.to_node_id))
        was, now = (_edge_facts(edges[edge_id], titles) if edge_id in edges else None for edges in (old, new))
        yield from _changed("edge", f"{ends}, on {edge.transition_key}", was, now, edge_id=edge_id)


def _case(before: CasePolicy | None, after: CasePolicy | None) -> Iterator[Change]:
    was, now = (_facts(case, "calendar", "clocks") if case else None for case in (before, after))
    yield from _changed("case", "Case policy", was, now)
    was, now = (_calendar_facts(case.calendar) if case and case.calendar else None for case in (before, after))
    yield from _changed("calendar", "Calendar", was, now)
    old, new = (
        {clock.clock_id: _clock_facts(clock) for clock in (case.clocks if case else ())} for case in (before, after)
    )
    for clock_id in new | old:
        yield from _changed("clock", clock_id, old.get(clock_id), new.get(clock_id))


def _changed(
    part: Part,
    title: str,
    before: _Facts | None,
    after: _Facts | None,
    node_ids: tuple[str, ...] = (),
    edge_id: str | None = None,
) -> Iterator[Change]:
    if after is None:
        if before is not None:
            yield Change("removed", part, title, (), node_ids, edge_id)
    elif before is None:
        details = tuple(Detail(fact.label, None, fact.words) for fact in after.values() if fact.exact != b"false")
        yield Change("added", part, title, details, node_ids, edge_id)
    elif details := tuple(_details(before, after)):
        yield Change("changed", part, title, details, node_ids, edge_id)


def _details(before: _Facts, after: _Facts) -> Iterator[Detail]:
    for path, fact in (after | before).items():
        old, new = before.get(path), after.get(path)
        if old and new:
            if old.exact != new.exact:
                alike = old.words == new.words
                yield Detail(fact.label, *(one.exact.decode() if alike else one.words for one in (old, new)))
        else:
            yield Detail(fact.label, old.words if old else None, new.words if new else None)


# Spelling each part out


def _graph_facts(graph: Graph) -> _Facts:
    root = next((node.title for node in graph.nodes if node.node_id == graph.root_node_id), graph.root_node_id)
    own = _facts(graph, "root_node_id", "nodes", "edges", "goal_policy", "case")
    return own | (_fact("Starts at", root, graph.root_node_id) if root else {})


def _node_facts(node: Node) -> _Facts:
    if isinstance(node, WorkflowNode):
        node = node.model_copy(update={"allowed_transition_keys": sorted(node.allowed_transition_keys)})
    return _facts(node, "node_id", "position", "pinned_definition_hash")


def _edge_facts(edge: Edge, titles: Mapping[str, str]) -> _Facts:
    source = _fact("From", titles.get(edge.from_node_id, edge.from_node_id), edge.from_node_id)
    target = _fact("To", titles.get(edge.to_node_id, edge.to_node_id), edge.to_node_id)
    return source | target | _facts(edge, "edge_id", "from_node_id", "to_node_id")


def _step_facts(step: Step, steps: Mapping[str, Step]) -> _Facts:
    earlier = ", ".join(steps[other].title if other in steps else other for other in step.depends_on)
    facts = _fact("After", earlier, step.depends_on) if earlier else {}
    defaults = [
        name
        for name in ("join", "on_decision", "max_parallel")
        if getattr(step, name) == Step.model_fields[name].default
    ]
    left_out = ("node_id", "position", "depends_on", "metadata", "on_failure", *defaults, *INERT_STEP_FIELDS)
    facts |= _facts(step, *left_out)
    goes_on = step.on_failure == "continue"
    facts |= _fact("If it fails for good", "the run goes on" if goes_on else "the run fails", goes_on)
    if isinstance(step.action, ReplyAction):
        review = step.action.review
        when = f"if {review.strip()[2:-2].strip()}" if isinstance(review, str) else "always" if review else "never"
        facts.pop(("action", "review"), None)
        facts |= _fact("A person reviews it", when, review)
    if isinstance(step.action, AgentAction):
        for entry in step.action.entries:
            path = (f"tool {entry.label}",)
            facts |= _leaf(path, "listed", True) | _facts(entry, "tool", "name", above=path)
    if isinstance(step.action, UpdateAction):
        facts = {path: fact for path, fact in facts.items() if path[:2] != ("action", "update")}
        facts |= _update_facts(step.action.update)
    return facts


def _update_facts(body: dict[str, Json]) -> _Facts:
    kind = UPDATES.get(str(body.get("type")))
    facts = _fact("Update", (kind.as_step if kind else "") or as_text(body.get("type")))
    for name, value in body.items():
        path = ("update", {"cc": "in copy", "until_ms": "until"}.get(name, name))
        if name == "until_ms" and (span_ms := snooze_span_ms(value)):
            facts |= _leaf(path, f"{format_duration(span_ms)} later", value)
        elif name != "type":
            facts |= _json_facts(path, value)
    return facts


def _calendar_facts(calendar: Calendar) -> _Facts:
    facts = _facts(calendar, "hours")
    for day, name in zip(WEEKDAYS, _DAYS, strict=True):
        facts |= _fact(name, ", ".join("–".join(ends) for ends in calendar.hours.get(day, [])) or "closed")
    return facts


def _clock_facts(clock: ClockSpec) -> _Facts:
    facts = _facts(clock, "clock_id", "ladder", "by_priority")
    for priority, target_ms in clock.by_priority.items():
        facts |= _fact(f"Target at {priority} priority", format_duration(target_ms))
    for place, rung in enumerate(clock.rungs, 1):
        facts |= _fact(f"Rung {place}", _rung_words(rung))
    return facts


def _rung_words(rung: Rung) -> str:
    distance = format_duration(abs(rung.offset_ms))
    moment = "at" if rung.offset_ms == 0 else f"{distance} {'before' if rung.offset_ms < 0 else 'after'}"
    effects = {"notify": rung.notify, "escalate to": rung.escalate_to, "raise": rung.raises}
    return f"{' and '.join(f'{verb} {name}' for verb, name in effects.items() if name)} {moment} the deadline".strip()


def _fact(label: str, words: str, exact: Json = None) -> _Facts:
    return {(label,): _Fact(label, words, canonical(words if exact is None else exact))}


def _facts(model: BaseModel, *left_out: str, above: tuple[str, ...] = ()) -> _Facts:
    facts: _Facts = {}
    for name, field in type(model).model_fields.items():
        value = getattr(model, name)
        if name in (*left_out, "tools") or value is None or (value in ("", [], {}) and field.default is not None):
            continue
        path = (*above, _LABELS.get(name) or name.removesuffix("_ms").replace("_", " "))
        if isinstance(value, BaseModel):
            facts |= _facts(value, above=path)
        elif name.endswith("_at_ms"):
            facts |= _leaf(path, f"{moment_at(value):%d %b %Y, %H:%M} UTC", value)
        elif name.endswith("_ms"):
            facts |= _leaf(path, format_duration(value), value)
        else:
            facts |= _json_facts(path, value)
    return facts


def _json_facts(path: tuple[str, ...], value: Json) -> _Facts:
    if isinstance(value, dict) and value:
        return {at: fact for key, item in value.items() for at, fact in _json_facts((*path, key), item).items()}
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        return _leaf(path, ", ".join(value), value)
    return _leaf(path, ("yes" if value else "no") if isinstance(value, bool) else as_text(value) or "nothing", value)


def _leaf(path: tuple[str, ...], words: str, exact: Json) -> _Facts:
    label = " › ".join(path)
    return {path: _Fact(label[0].upper() + label[1:], words, canonical(exact))}
