"""A step that starts another goal. Parent and child never share a lock: they tell each other through due rows."""

from msgspec.structs import replace

from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel import ids, moves
from goals.kernel.commands import APPLIED, Outcome
from goals.kernel.run_state import Child, Job, Run, StepState
from goals.kernel.state import Parent, State
from goals.kernel.turn import Turn
from orchestrations import limits
from orchestrations.spec.actions import GoalAction
from orchestrations.spec.documents import oversize
from orchestrations.spec.templates import Filler
from orchestrations.spec.workflow import Step, item_in

PARENT_CANCELLED = "Its parent’s run was cancelled."


def depth_of_child(state: State) -> int:
    return state.parent.depth + 1 if state.parent else 1


def call(turn: Turn, run: Run, step: Step, action: GoalAction, fill: Filler) -> str | None:
    """Has a worker start the child, or says why it cannot be. Each attempt has a child of its own."""
    state = turn.state
    if depth_of_child(state) > limits.CHILD_DEPTH:
        return f"Its child would be past the limit of {limits.CHILD_DEPTH} goals deep."
    objective = step.title if action.objective is None else fill.text(action.objective)[: limits.REASON_CHARS]
    request = {"orchestration_id": action.orchestration_id, "objective": objective, "input": fill.value(action.input)}
    if problem := oversize("Its input", request["input"]):
        return problem
    if not action.detach and (spent := moves.spent_budget(state)):
        moves.apply_limit(turn, spent)
        return None
    job = Job(state.job_count + 1, "goal", turn.keep(request), acts=True)
    share = (None, None) if action.detach else _share(turn, run, step.node_id)
    is_recursive = action.orchestration_id == state.orchestration_id
    child = Child(ids.goal_of_job(state.goal_id, job.number), "starting", action.detach, is_recursive, share)
    turn.emit(e.ChildCalled(run.number, step.node_id, job, child))
    return None


def _share(turn: Turn, run: Run, step_id: str) -> tuple[int | None, int | None]:
    """Divides what is neither spent nor set aside among the children that could begin before this one ends."""
    state = turn.state
    if state.policy.max_tokens is None and state.policy.max_cost_nano_usd is None:
        return None, None
    out = [step.child for run in state.runs.values() for step in run.steps_in("waiting").values() if step.child]
    places = max(1, _free_places(turn, run, step_id))

    def part(most: int | None, spent: int, which: int) -> int | None:
        set_aside = sum(child.share[which] or 0 for child in out)
        return None if most is None else -(-max(0, most - spent - set_aside) // places)

    tokens = part(state.policy.max_tokens, state.usage.tokens, 0)
    return tokens, part(state.policy.max_cost_nano_usd, state.usage.cost_nano_usd, 1)


def _free_places(turn: Turn, run: Run, step_id: str) -> int:
    """Counts the children that are not yet out and could be beside this step's, with its own."""
    workflow, own_id = turn.workflow(run), (item_in(step_id) or [step_id])[0]
    later, places = set[str](), 0
    for step in (workflow.steps[other] for level in workflow.levels for other in level):
        begun = run.steps.get(step.node_id)
        if own_id in step.depends_on or not later.isdisjoint(step.depends_on):
            later.add(step.node_id)
        elif not isinstance(step.action, GoalAction) or step.action.detach or run.is_settled(step.node_id):
            continue
        elif begun and begun.fan:
            out = sum(item.has_child_out for item in run.items_of(step.node_id).values())
            places += min(step.max_parallel, begun.fan.count - begun.fan.finished) - out
        elif not (begun and begun.has_child_out):
            places += 1 if step.for_each is None else step.max_parallel
    return places


def start_of(parent: Turn, job: Job, child: Child) -> tuple[str, c.Start]:
    """Gives a child's orchestration, and the command that starts it. One that is being stopped is made as ended."""
    state, request = parent.state, parent.read(job.request)
    link = Parent(state.goal_id, job.number, depth_of_child(state), not child.is_detached)
    cancelled = PARENT_CANCELLED if child.stage == "stopping" else None
    command = c.Start(child.goal_id, 0, request["objective"], request["input"], link, child.share, cancelled)
    return request["orchestration_id"], command


def could_not_start(job: int, reason: str) -> c.ChildEnded:
    return c.ChildEnded(job, f"Its child could not start. {reason}")


def report_of(child: Turn) -> c.ChildEnded:
    """Makes the command that tells a parent how its child has ended."""
    state, ending = child.state, child.state.ending
    assert state.parent
    assert ending
    artifact = state.exit and state.exit.artifact
    error = None if ending.status == "completed" else f"Its child is {ending.status}. {ending.reason or ''}".strip()
    return c.ChildEnded(state.parent.job, error, child.read(artifact.value) if artifact else None, state.usage)


def waiting_for(state: State, job: int) -> tuple[Run, str, StepState, Child] | None:
    for run in state.runs.values():
        for step_id, step in run.steps_in("waiting").items():
            if step.child and step.job and step.job.number == job:
                return run, step_id, step, step.child
    return None


def reached(turn: Turn, command: c.ChildReached) -> Outcome:
    """Notes that a worker has started or cancelled the child, if that is still what is wanted."""
    if (found := waiting_for(turn.state, command.job)) is None or found[3].stage != command.stage:
        return APPLIED
    run, step_id, _, child = found
    if child.is_detached:
        output = turn.keep({"goal_id": child.goal_id, "value": None})
        turn.emit(e.StepCompleted(run.number, step_id, output, acted=True))
    else:
        stage = replace(child, stage="started" if child.stage == "starting" else "stopped")
        turn.emit(e.ChildMoved(run.number, step_id, stage))
    return APPLIED


def ended(turn: Turn, command: c.ChildEnded) -> Outcome:
    if (found := waiting_for(turn.state, command.job)) is None:
        return APPLIED
    run, step_id, step, child = found
    output = {"goal_id": child.goal_id, "value": command.value}
    error = command.error or moves.rejection_of(turn.step(run, step_id), output)
    if error is None:
        turn.emit(e.StepCompleted(run.number, step_id, turn.keep(output), command.usage, acted=True))
    elif child.stage in ("stopping", "stopped") or run.has_abandoned(step_id):
        turn.emit(e.StepCancelled(run.number, step_id, usage=command.usage))
    else:
        moves.fail_for_good(turn, run, e.StepFailed(run.number, step_id, step.attempt, error, usage=command.usage))
    return APPLIED


def parent_told(turn: Turn, _: c.ParentTold) -> Outcome:
    if turn.state.parent and turn.state.parent.is_waiting:
        turn.emit(e.ParentTold())
    return APPLIED
