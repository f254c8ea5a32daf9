"""The places where a draft waits for the outside world, and what a rehearsal says there unless it is told otherwise."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from goals.changes import rehearsal
from orchestrations.spec.actions import BaseJob, GoalAction, ReplyAction, TaskAction
from orchestrations.spec.documents import Json
from orchestrations.spec.durations import HOUR_MS, MINUTE_MS
from orchestrations.spec.graph import WaitNode, WorkflowNode
from orchestrations.spec.plan import Plan
from orchestrations.spec.scenario import Answer
from orchestrations.spec.waits import WaitSpec
from orchestrations.spec.workflow import Step, item_in

ANSWERS, PLAYS = "answers", "plays"
FAILS, UNCERTAIN = FAILURES = "fails", "uncertain"
_SAMPLE_DEPTH = 4
_SAMPLES: dict[str, Json] = {"string": "Example", "integer": 1, "number": 1, "boolean": True, "array": [], "null": None}


@dataclass(frozen=True)
class StandIn:
    name: str  # as a scenario's `stand_ins` have it
    kind: Literal["output", "payload", "decision", "caller", "child"]
    title: str
    place: str
    icon: str
    usual_ms: int
    choices: tuple[str, ...] = (ANSWERS,)
    schema: Json = None

    def filled(self, given: Answer | None) -> Answer:
        """Fills in what a scenario leaves out. A choice that the draft no longer has gives way to the first."""
        given = given or Answer()
        has_value = "value" in given.model_fields_set
        usual = ANSWERS if has_value and ANSWERS in self.choices else self.choices[0]
        choice = given.choice if given.choice in self.choices else usual
        needs_none = self.kind in ("decision", "child") or self.fails_with(choice)
        return Answer(
            choice=choice,
            value=given.value if has_value or needs_none else _sample(self.schema),
            after_ms=self.usual_ms if given.after_ms is None else given.after_ms,
            never=given.never,
        )

    def fails_with(self, choice: str | None) -> bool:
        return self.kind in ("output", "child") and choice in FAILURES

    def output(self, answer: Answer) -> Json:
        if self.fails_with(answer.choice):
            told = answer.value if isinstance(answer.value, dict) else {"error": answer.value}
            status = int(told["status"]) if isinstance(told.get("status"), int | float) else None
            return rehearsal.Failing(
                str(told.get("error") or "The stand-in failed."), status, answer.choice == UNCERTAIN
            )
        outputs = {
            "output": answer.value,
            "child": {"value": answer.value},
            "payload": {"payload": answer.value},
            "decision": {"decision": answer.choice},
            "caller": {"transition_key": answer.choice, "value": answer.value},
        }
        return outputs[self.kind]


def of(plans: Sequence[Plan]) -> dict[str, StandIn]:
    """Lists those of a plan and of its children, which follow it."""
    playable = {plan.orchestration_id for plan in plans}
    found: dict[str, StandIn] = {}
    for stand_in in (each for plan in plans for each in _all(plan, playable)):
        found.setdefault(stand_in.name, stand_in)
    return found


def of_whole_step(name: str) -> str:
    """Reads `flow.item:3:step` as `flow.step`, and leaves any other name as it is."""
    automation_id, mark, rest = name.partition(".item:")
    return f"{automation_id}.{place[0]}" if mark and (place := item_in(f"item:{rest}")) else name


def _all(plan: Plan, playable: Collection[str]) -> Iterator[StandIn]:
    if plan.graph.case and any(step.is_acting_job for each in plan.workflows.values() for step in each.flow.nodes):
        title = "A step that is held for what is new"
        yield StandIn(rehearsal.HELD, "decision", title, "", "circle-pause", 10 * MINUTE_MS, ("go_ahead", "drop"))
    for node in plan.graph.nodes:
        edges, place = plan.edges_from(node.node_id), node.title
        if isinstance(node, WaitNode):
            yield from _for_wait(f".{node.node_id}", place, "", node.wait)
        elif isinstance(node, WorkflowNode):
            for step in plan.workflows[node.automation_id].steps.values():
                yield from _for_step(f"{node.automation_id}.{step.node_id}", place, step, playable)
            if all((edge.when or "").strip() != "true" for edge in edges):
                keys = tuple(edge.transition_key for edge in edges)
                name = rehearsal.caller_at(node.node_id)
                yield StandIn(name, "caller", "A caller’s transition", place, "route", MINUTE_MS, keys)
        for edge in edges:
            if edge.needs_approval:
                title = f"Approval of “{edge.transition_key}”"
                yield StandIn(edge.edge_id, "decision", title, place, "hand", 10 * MINUTE_MS, ("approve", "reject"))


def _for_step(name: str, place: str, step: Step, playable: Collection[str]) -> Iterator[StandIn]:
    action = step.action or TaskAction(kind="task")
    if step.waits_for:
        yield from _for_wait(name, step.title, place, step.waits_for)
    elif isinstance(action, ReplyAction) and action.review:
        yield StandIn(
            name, "decision", f"Review of “{step.title}”", place, "pencil", 10 * MINUTE_MS, ("send", "discard")
        )
    elif isinstance(action, GoalAction) and not action.detach:
        choices = (PLAYS,) * (action.orchestration_id in playable) + (ANSWERS, FAILS)
        yield StandIn(name, "child", step.title, place, action.icon, MINUTE_MS, choices)
    elif isinstance(action, BaseJob):
        usual_ms = MINUTE_MS if action.kind == "task" else 2_000
        choices = (ANSWERS, FAILS) + (UNCERTAIN,) * step.is_acting_job
        yield StandIn(name, "output", step.title, place, action.icon, usual_ms, choices, step.output_shape)


def _for_wait(name: str, title: str, place: str, wait: WaitSpec) -> Iterator[StandIn]:
    if wait.kind == "approval":
        yield StandIn(name, "decision", title, place, "hand", 10 * MINUTE_MS, tuple(wait.decisions))
    elif wait.kind in ("external_condition", "webhook"):
        yield StandIn(name, "payload", title, place, "hourglass", HOUR_MS, schema=wait.payload_schema)


def _sample(schema: Json, depth: int = 0) -> Json:
    """Makes up a value for the person to edit. If it misses the schema, the rehearsal says so as the engine would."""
    if not isinstance(schema, dict) or depth > _SAMPLE_DEPTH:
        return {}
    for word in ("const", "default", "minimum"):
        if word in schema:
            return schema[word]
    if offered := schema.get("enum") or schema.get("examples"):
        return offered[0]
    kind = schema.get("type", "object")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind != "object":
        return _SAMPLES.get(kind)
    return {name: _sample(member, depth + 1) for name, member in schema.get("properties", {}).items()}
