"""Weeks of a goal or a case, played at once through the real kernel. It stores nothing and reaches nothing."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from goals.kernel import children, drafts, updates
from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel.family import Family, PlanFor
from goals.kernel.refusals import InvalidRequest, LimitReached
from goals.kernel.run_state import Run
from goals.kernel.sandbox import Sandbox
from goals.kernel.state import Wait
from orchestrations import limits
from orchestrations.errors import OrchestrationNotFound, Refusal
from orchestrations.spec.actions import GoalAction
from orchestrations.spec.documents import Json
from orchestrations.spec.graph import Edge
from orchestrations.spec.plan import Plan
from orchestrations.spec.updates import DiscardDraft, Reply
from orchestrations.spec.workflow import item_in
from orchestrations.tenancy.actor import ENGINE, Actor, Role

# Whoever may rehearse plays every part.
PERSON = Actor("rehearsal", Role.ADMIN)
# The name in `outputs` for what a person does about any step that is held. No author's id holds a colon.
HELD = "step:held"


@dataclass(frozen=True)
class Recast:
    """Takes the place of a scenario's `outputs` and `delays_ms` from then on."""

    outputs: Mapping[str, Json]
    delays_ms: Mapping[str, int]


@dataclass(frozen=True)
class Failing:
    """Stands in `outputs` for a step or a child that fails for good."""

    error: str
    http_status: int | None = None
    may_have_acted: bool = False


@dataclass(frozen=True)
class Cue:
    at_ms: int
    command: c.Receive | c.Update | Recast


@dataclass(frozen=True)
class Scenario:
    start_at_ms: int
    until_ms: int
    script: Sequence[Cue] = ()
    # By `automation_id.node_id` for a step, and by its id alone for a wait node or an edge that needs approval.
    outputs: Mapping[str, Json] = field(default_factory=dict)
    metadata: Json = None
    delays_ms: Mapping[str, int] = field(default_factory=dict)  # how long each of `outputs` takes to come
    max_events: int = field(default_factory=lambda: limits.REHEARSAL_EVENTS)


@dataclass(frozen=True)
class _Answer:
    name: str
    asked_at_ms: int
    actor: Actor
    command: c.Command


def caller_at(node_id: str) -> str:
    """Gives the name in `outputs` for a caller's `{transition_key, value}` at a node where no edge applies."""
    return f"caller:{node_id}"


def rehearse(
    plan: Plan, scenario: Scenario, *, refused: dict[int, str] | None = None, plan_for: PlanFor | None = None
) -> Sandbox:
    """Plays a scenario, and gives the sandbox as of `until_ms`. A case with no event by then has no generation.

    Given `refused`, it notes there why a cue was refused, by its place in the script, and plays on.
    Given `plan_for`, it plays each child whose step has no entry in `outputs`. The child takes its answers from the
    same `outputs`, and its sandbox is in its parent's `children`.
    """
    if scenario.until_ms < scenario.start_at_ms:
        raise InvalidRequest("`until_ms` is before `start_at_ms`.")
    box = Sandbox(plan, scenario.start_at_ms)
    player = _Player(box, scenario, plan_for)
    if plan.graph.case is None:
        if not all(isinstance(cue.command, Recast) for cue in scenario.script):
            raise InvalidRequest("`script` holds events and updates, which only a case takes.")
        box.start(PERSON, "Rehearsal", scenario.metadata)
    for place, cue in sorted(enumerate(scenario.script), key=lambda entry: entry[1].at_ms):
        if cue.at_ms < scenario.start_at_ms:
            raise InvalidRequest(f"`script[{place}]` is before `start_at_ms`.")
        if cue.at_ms <= scenario.until_ms:
            player.run_until(cue.at_ms)
            if isinstance(cue.command, Recast):
                player.recast(cue.command)
            elif refusal := _play(box, cue.command, scenario.metadata):
                if refused is None:
                    raise InvalidRequest(f"`script[{place}]` is refused: {refusal.detail}")
                refused[place] = refusal.detail
    player.run_until(scenario.until_ms)
    return box


def plans_under(plan: Plan, plan_for: PlanFor) -> list[Plan]:
    """Lists the plans of a plan's children and of theirs, each once, leaving out those that cannot be had."""
    found, seen = [plan], {plan.orchestration_id}
    for parent in found:
        for step in (step for workflow in parent.workflows.values() for step in workflow.flow.nodes):
            if isinstance(step.action, GoalAction) and step.action.orchestration_id not in seen:
                seen.add(step.action.orchestration_id)
                with suppress(Refusal):
                    found.append(plan_for(step.action.orchestration_id))
    return found[1:]


def path_of(box: Sandbox) -> list[str]:
    """Lists node ids in the order entered, over all generations."""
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
        if isinstance(command, c.Update) and not isinstance(command.change, Reply):
            return InvalidRequest("A case begins with an event or with a person's reply.")
        box.open_case(PERSON, "rehearsal", command, metadata)
        return None
    if isinstance(command, c.Update):
        command = updates.having_seen_all(command, box.state)
    return box.execute(PERSON, command).refusal


class _Player:
    def __init__(self, box: Sandbox, scenario: Scenario, plan_for: PlanFor | None) -> None:
        self._family, self._scenario = Family(box, plan_for or _no_plan), scenario
        self._plays_children = plan_for is not None
        self._stop_at_cpu_s = time.thread_time() + limits.REHEARSAL_CPU_S

    def recast(self, anew: Recast) -> None:
        self._scenario = replace(self._scenario, outputs=anew.outputs, delays_ms=anew.delays_ms)

    def run_until(self, until_ms: int) -> None:
        family = self._family
        while family.root.generations:
            if family.event_count > self._scenario.max_events:
                raise _past(f"{self._scenario.max_events:,} events")
            if family.stored_bytes > limits.REHEARSAL_BYTES:
                raise _past(f"{limits.REHEARSAL_BYTES // limits.MIB} MiB")
            if time.thread_time() > self._stop_at_cpu_s:
                raise _past(f"{limits.REHEARSAL_CPU_S} seconds of computing")
            if not (self._carry_word() or self._advance(until_ms)):
                break
        family.move_clock(until_ms)

    def _carry_word(self) -> bool:
        """Starts or cancels a child that is played, or tells its parent of its end, and says whether one was due."""
        for box, due in self._family.words() if self._plays_children else ():
            found = children.waiting_for(box.state, due.number) if due.kind == "child" else None
            if found is None or _name_in(self._scenario.outputs, found[0], found[1]) not in self._scenario.outputs:
                self._family.carry(box, due)
                return True
        return False

    def _advance(self, until_ms: int) -> bool:
        """Gives the next scripted answer or fires the next deadline, and says whether one was due by then."""
        family, scenario, now_ms = self._family, self._scenario, self._family.root.now_ms
        offered = (
            (max(answer.asked_at_ms + scenario.delays_ms.get(answer.name, 0), now_ms), box, answer)
            for box in family.boxes
            for answer in _answers(box, scenario.outputs)
        )
        if (first := min(offered, key=lambda entry: entry[0], default=None)) is None or first[0] > until_ms:
            return family.tick_by(until_ms)
        due_ms, box, answer = first
        if due_ms > now_ms and family.tick_by(due_ms):
            return True
        family.move_clock(due_ms)
        refusal = box.execute(answer.actor, answer.command).refusal
        if refusal and not (isinstance(refusal, LimitReached) and not box.state.is_moving):
            raise InvalidRequest(f"`outputs` for `{answer.name}` is refused: {refusal.detail}")
        return True


def _no_plan(orchestration_id: str) -> Plan:
    raise OrchestrationNotFound(f"There is no published orchestration `{orchestration_id}`.")


def _past(limit: str) -> InvalidRequest:
    return InvalidRequest(f"This rehearsal takes more than the limit of {limit}.")


def _answers(box: Sandbox, outputs: Mapping[str, Json]) -> Iterator[_Answer]:
    """Lists the scripted answers to the open steps, waits and handoffs."""
    state = box.state
    for run, step_id, step in state.open_jobs():
        if (name := _name_in(outputs, run, step_id)) in outputs and step.job:
            yield _Answer(name, step.changed_at_ms, ENGINE, _report(step.job.number, outputs[name]))
    yield from _for_children(box, outputs)
    for one in drafts.open_drafts(state):
        run = state.runs[one.run]
        if (name := _name_in(outputs, run, one.step_id)) in outputs:
            yield _Answer(name, run.steps[one.step_id].changed_at_ms, PERSON, _review(box, one, name, outputs[name]))
    if state.run and state.run.held_steps and state.is_moving and HELD in outputs:
        if (decision := _part(outputs[HELD], "decision")) not in ("go_ahead", "drop"):
            raise InvalidRequest(f"`outputs` for `{HELD}` must be `go_ahead` or `drop`.")
        since_ms = min(step.changed_at_ms for step in state.run.held_steps.values())
        yield _Answer(HELD, since_ms, PERSON, (c.GoAhead if decision == "go_ahead" else c.Drop)(state.run.number))
    for wait in state.waits.values():
        names = (
            [f"{state.runs[wait.run].automation_id}.{wait.step_id}"] if wait.run else [wait.node_id, f".{wait.node_id}"]
        )
        for name in names:
            if name in outputs and (command := answer_to(wait, outputs[name])):
                yield _Answer(name, wait.created_at_ms, PERSON, command)
    if (handoff := state.handoff) and handoff.status == "pending_approval" and handoff.edge_id in outputs:
        decision = _part(outputs[handoff.edge_id], "decision")
        if decision not in ("approve", "reject"):
            raise InvalidRequest(f"`outputs` for `{handoff.edge_id}` must be `approve` or `reject`.")
        command = c.DecideHandoff(handoff.number, decision == "approve", informed=True)
        yield _Answer(handoff.edge_id, handoff.created_at_ms, PERSON, command)
    visit, name = state.visit, caller_at(state.visit.node_id)
    if visit.awaiting_since_ms is not None and state.is_moving and not visit.declined and name in outputs:
        edge = box.view().plan.edge_named(visit.node_id, str(_part(outputs[name], "transition_key")))
        if edge is None:
            raise InvalidRequest(f"`outputs` for `{name}` must name a transition that leaves that node.")
        value = outputs[name].get("value") if isinstance(outputs[name], dict) else None
        yield _Answer(name, visit.awaiting_since_ms, PERSON, _call(box.view().plan, edge, value, str(state.cursor)))


def _report(job: int, output: Json) -> c.Command:
    if not isinstance(output, Failing):
        return c.CompleteJob(job, None, output)
    return c.FailJob(
        job, None, output.error, retryable=False, did_nothing=not output.may_have_acted, http_status=output.http_status
    )


def _name_in(outputs: Mapping[str, Json], run: Run, step_id: str) -> str:
    """Names a step in `outputs`. An item that has no entry of its own takes its step's."""
    own = f"{run.automation_id}.{step_id}"
    return f"{run.automation_id}.{place[0]}" if own not in outputs and (place := item_in(step_id)) else own


def _for_children(box: Sandbox, outputs: Mapping[str, Json]) -> Iterator[_Answer]:
    """Stands in for the children that are not played."""
    for run in box.state.runs.values():
        for step_id, step in run.steps_in("waiting").items():
            if step.child is None or step.job is None or step.child.goal_id in box.children:
                continue
            name, job = _name_in(outputs, run, step_id), step.job.number
            if step.child.is_detached:
                yield _Answer("", step.changed_at_ms, ENGINE, c.ChildReached(job, step.child.stage))
            elif step.child.stage == "stopping":
                yield _Answer("", step.changed_at_ms, ENGINE, c.ChildEnded(job, "Cancelled."))
            elif isinstance(failing := outputs.get(name), Failing):
                yield _Answer(name, step.changed_at_ms, ENGINE, c.ChildEnded(job, failing.error))
            elif name in outputs:
                yield _Answer(name, step.changed_at_ms, ENGINE, c.ChildEnded(job, None, _part(outputs[name], "value")))


def _review(box: Sandbox, draft: drafts.OpenDraft, name: str, output: Json) -> c.Update:
    """Makes the update for `send`, for `discard`, or for `{"text": …}`, which sends the draft edited."""
    edited = output.get("text") if isinstance(output, dict) else None
    decision = _part(output, "decision") if edited is None else "send"
    if decision not in ("send", "discard") or not isinstance(edited, str | None):
        raise InvalidRequest(f"`outputs` for `{name}` must be `send`, `discard` or an object with the `text` to send.")
    text = box.view().read(draft.draft.text) if edited is None else edited
    change = Reply(text=text, draft_id=draft.draft_id) if decision == "send" else DiscardDraft(draft_id=draft.draft_id)
    return updates.having_seen_all(c.Update(draft.draft_id, change), box.state)


def _call(plan: Plan, edge: Edge, value: Json, key: str) -> c.Command:
    """Makes the command that a caller would send, so that a limit is applied as it would be to them."""
    target, contract = plan.nodes[edge.to_node_id], edge.artifact_contract
    if target.kind == "terminal" or edge.needs_approval:
        return c.TakeEdge(edge.edge_id, value)
    offering = c.Offering(contract.artifact_type if contract else edge.transition_key, value)
    return c.Transition(edge.transition_key, offering, key)


def answer_to(wait: Wait, result: Json) -> c.Command | None:
    """Makes the command that wakes a wait with a result, or with its decision or payload alone."""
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
