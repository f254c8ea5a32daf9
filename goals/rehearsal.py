"""Weeks of a goal or a case, played at once through the real kernel. It stores nothing and reaches nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel.refusals import InvalidRequest
from goals.kernel.sandbox import Sandbox
from goals.kernel.state import Wait
from orchestrations import limits
from orchestrations.errors import Refusal
from orchestrations.spec.documents import Json
from orchestrations.spec.plan import Plan
from orchestrations.tenancy.actor import ENGINE, Actor, Role

# Whoever may rehearse plays every part.
PERSON = Actor("rehearsal", Role.ADMIN)


@dataclass(frozen=True)
class Cue:
    at_ms: int
    command: c.Receive | c.Update


@dataclass(frozen=True)
class Scenario:
    start_at_ms: int
    until_ms: int
    script: Sequence[Cue] = ()
    # By `automation_id.node_id` for a step, and by its id alone for a wait node or an edge that needs approval.
    outputs: Mapping[str, Json] = field(default_factory=dict)
    metadata: Json = None


def rehearse(plan: Plan, scenario: Scenario, *, default_model: bool = False) -> Sandbox:
    """The sandbox as of `until_ms`. A case with no event by then has no generation."""
    if scenario.until_ms < scenario.start_at_ms:
        raise InvalidRequest("`until_ms` is before `start_at_ms`.")
    box = Sandbox(plan, scenario.start_at_ms, default_model=default_model)
    if plan.graph.case is None:
        if scenario.script:
            raise InvalidRequest("`script` holds events and updates, which only a case takes.")
        box.start(PERSON, "Rehearsal", scenario.metadata)
    for place, cue in sorted(enumerate(scenario.script), key=lambda entry: entry[1].at_ms):
        if cue.at_ms < scenario.start_at_ms:
            raise InvalidRequest(f"`script[{place}]` is before `start_at_ms`.")
        if cue.at_ms <= scenario.until_ms:
            _run_until(box, scenario, cue.at_ms)
            if refusal := _play(box, cue.command, scenario.metadata):
                raise InvalidRequest(f"`script[{place}]` is refused: {refusal.detail}")
    _run_until(box, scenario, scenario.until_ms)
    return box


def path_of(box: Sandbox) -> list[str]:
    """Node ids in the order entered, over all generations."""
    path = []
    for entry in (entry for generation in box.generations for entry in generation.entries):
        match entry.event:
            case e.Started(node_id=node_id) | e.Overtaken(node_id=node_id):
                path.append(node_id)
            case e.Transitioned(handoff):
                path.append(handoff.target_node_id)
            case e.TerminalReached(edge_id, reached) if edge_id is not None:
                path.append(reached.node_id)
    return path


def _play(box: Sandbox, command: c.Receive | c.Update, metadata: Json) -> Refusal | None:
    if not box.generations:
        if not isinstance(command, c.Receive):
            return InvalidRequest("A case begins with an event, not an update.")
        box.open_case(PERSON, "rehearsal", command, metadata)
        return None
    if isinstance(command, c.Reply | c.Dismiss | c.Close):
        command = replace(command, seen_seq=len(box.conversation))
    return box.execute(PERSON, command).refusal


def _run_until(box: Sandbox, scenario: Scenario, until_ms: int) -> None:
    while box.generations and (_stand_in(box, scenario.outputs) or box.tick_by(until_ms)):
        if box.event_count > limits.REHEARSAL_EVENTS:
            raise InvalidRequest(f"This rehearsal takes more than the limit of {limits.REHEARSAL_EVENTS:,} events.")
    box.now_ms = until_ms


def _stand_in(box: Sandbox, outputs: Mapping[str, Json]) -> bool:
    """Gives one open step, wait or handoff its scripted answer, and says whether there was one to give."""
    state = box.state
    for run, step_id, step in state.open_jobs():
        if (name := f"{run.automation_id}.{step_id}") in outputs and step.job:
            return _answer(box, name, ENGINE, c.CompleteJob(step.job.number, None, outputs[name]))
    for wait in state.waits.values():
        names = (
            [f"{state.runs[wait.run].automation_id}.{wait.step_id}"] if wait.run else [wait.node_id, f".{wait.node_id}"]
        )
        for name in names:
            if name in outputs and (command := answer_to(wait, outputs[name])):
                return _answer(box, name, PERSON, command)
    if (handoff := state.handoff) and handoff.status == "pending_approval" and handoff.edge_id in outputs:
        decision = _part(outputs[handoff.edge_id], "decision")
        if decision not in ("approve", "reject"):
            raise InvalidRequest(f"`outputs` for `{handoff.edge_id}` must be `approve` or `reject`.")
        return _answer(box, handoff.edge_id, PERSON, c.DecideHandoff(handoff.number, decision == "approve"))
    return False


def _answer(box: Sandbox, name: str, actor: Actor, command: c.Command) -> bool:
    if refusal := box.execute(actor, command).refusal:
        raise InvalidRequest(f"`outputs` for `{name}` is refused: {refusal.detail}")
    return True


def answer_to(wait: Wait, result: Json) -> c.Command | None:
    """The command that wakes a wait with this result. The decision or the payload alone will do as well."""
    match wait.kind:
        case "approval":
            reason = result.get("reason") if isinstance(result, dict) else None
            return c.DecideApproval(wait.number, str(_part(result, "decision")), reason and str(reason))
        case "external_condition":
            return c.ResolveWait(wait.number, _part(result, "payload"), "rehearsal")
        case "webhook":
            return c.DeliverWebhook(wait.number, _part(result, "payload"), "rehearsal")
    return None


def _part(result: Json, name: str) -> Json:
    return result[name] if isinstance(result, dict) and name in result else result
