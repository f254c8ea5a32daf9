"""Which steps of a run start, are skipped or are undone, and when the run is complete."""

from goals.kernel import children, drafts, fans, interruptions, merging, moves, replies, scope, services, updates
from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel.arrivals import planned_wait
from goals.kernel.run_state import Draft, Job, Run
from goals.kernel.turn import Turn
from orchestrations import limits
from orchestrations.errors import Refusal
from orchestrations.spec import expressions
from orchestrations.spec.actions import (
    AgentAction,
    GoalAction,
    JobAction,
    ReplyAction,
    SetAction,
    TaskAction,
    UpdateAction,
)
from orchestrations.spec.documents import as_text, canonical, oversize
from orchestrations.spec.expressions import ExpressionError
from orchestrations.spec.templates import Filler
from orchestrations.spec.updates import read as read_update
from orchestrations.spec.workflow import UNDO_PREFIX, Step, item_in


class _Unfit(Exception):
    """What a step worked out cannot be used. It would come out the same again, so the step fails at once."""


def advance(turn: Turn) -> bool:
    """Takes one step further, and says whether there was one to take."""
    if turn.state.pause:
        return False
    for run in list(turn.state.runs.values()):
        if fans.finish_one(turn, run):
            return True
        if step := _next_step(turn, run) or fans.next_item(turn, run):
            _start(turn, run, step)
            return True
        if not (run.outcome or run.unsettled or run.undo_order) and len(run.steps) == len(turn.workflow(run).steps):
            turn.emit(e.RunCompleted(run.number))
            return True
    return False


def _next_step(turn: Turn, run: Run) -> Step | None:
    for step_id in run.steps_in("pending"):
        return turn.step(run, step_id)
    if run.undo_order:
        return turn.step(run, run.next_undo) if run.next_undo and run.next_undo not in run.steps else None
    if run.outcome or run.is_halted:
        return None
    workflow = turn.workflow(run)
    waiting = (workflow.steps[step_id] for step_id in run.may_begin(workflow.levels))
    return next((step for step in waiting if all(map(run.is_settled, step.depends_on))), None)


def _start(turn: Turn, run: Run, step: Step) -> None:
    try:
        if reason := _reason_to_skip(turn, run, step):
            turn.emit(e.StepSkipped(run.number, step.node_id, reason))
        elif step.for_each is not None:
            _fan_out(turn, run, step.node_id, step.for_each)
        elif not (step.acts_at_once and interruptions.stop_acting(turn, run, step.node_id)):
            _perform(turn, run, step)
    except (ExpressionError, _Unfit) as error:
        moves.fail_for_good(turn, run, e.StepFailed(run.number, step.node_id, _next_attempt(run, step), str(error)))


def _fan_out(turn: Turn, run: Run, step_id: str, for_each: str) -> None:
    if step_id.startswith(UNDO_PREFIX):
        fans.begin_undoing(turn, run, step_id)
        return
    items = Filler(scope.in_run(turn, run)).value(for_each)
    if problem := fans.problem_with(items):
        raise _Unfit(problem)
    fans.begin(turn, run, step_id, items)


def _reason_to_skip(turn: Turn, run: Run, step: Step) -> str | None:
    if fans.has_nothing_to_undo(turn, run, step.node_id):
        return "It did nothing."
    earlier = run.steps.get(step.node_id)
    if earlier and earlier.job:
        return None  # its conditions held when it was first offered
    skipped = [other for other in step.depends_on if other in run.steps and run.steps[other].status == "skipped"]
    if reason := moves.reason_to_pass_over(turn.workflow(run), run, step, skipped):
        return reason
    if step.when is not None and not expressions.compiled(step.when).holds(scope.in_run(turn, run)):
        return "Its condition is false."
    return None


def _next_attempt(run: Run, step: Step) -> int:
    return run.steps[step.node_id].attempt + 1 if step.node_id in run.steps else 1


def _perform(turn: Turn, run: Run, step: Step) -> None:
    names = scope.in_run(turn, run, step.node_id)
    if spec := step.waits_for:
        wait = planned_wait(
            turn, spec, names, title=step.title, node_id=run.node_id, run=run.number, step_id=step.node_id
        )
        turn.emit(e.WaitOpened(wait))
    elif isinstance(step.action, SetAction):
        output = Filler(names).value(step.action.value)
        if problem := moves.rejection_of(step, output):
            raise _Unfit(problem)
        turn.emit(e.StepCompleted(run.number, step.node_id, turn.keep(output)))
    elif isinstance(step.action, ReplyAction):
        _reply(turn, run, step, step.action, Filler(names))
    elif isinstance(step.action, UpdateAction):
        _update(turn, run, step, step.action, Filler(names))
    elif isinstance(step.action, GoalAction):
        if problem := children.call(turn, run, step, step.action, Filler(names)):
            raise _Unfit(problem)
    else:
        _offer(turn, run, step, step.action, Filler(names))


def _reply(turn: Turn, run: Run, step: Step, action: ReplyAction, fill: Filler) -> None:
    is_draft = fill.value(action.review)
    if not isinstance(is_draft, bool):
        raise _Unfit(f"`review` must be true or false, and this is {canonical(is_draft)[:80].decode(errors='ignore')}.")
    if not action.interim and interruptions.stop_reply(turn, run, step.node_id, is_draft=is_draft):
        return
    text = fill.text(action.text)
    summary = None if action.summary is None else fill.text(action.summary)
    if not text.strip():
        raise _Unfit("The reply is empty.")
    if problem := oversize("The reply", text) or oversize("The summary", summary or "", limits.SUMMARY_BYTES):
        raise _Unfit(problem)
    if is_draft and "reply" not in interruptions.uncovered(turn.state):
        draft = Draft(turn.state.cursor + 1, turn.keep(text), turn.keep(summary), action.ask_rating)
        turn.emit(e.StepDrafted(run.number, step.node_id, draft))
        return
    if sent := not is_draft and replies.send_automatic(
        turn, text, interim=action.interim, ask_rating=action.ask_rating
    ):
        drafts.set_summary(turn, turn.keep(summary))
    turn.emit(e.StepCompleted(run.number, step.node_id, turn.keep({"sent": sent}), acted=sent))


def _update(turn: Turn, run: Run, step: Step, action: UpdateAction, fill: Filler) -> None:
    body = fill.value(action.update)
    body |= {name: as_text(body[name]) for name in ("text", "subject", "summary") if body.get(name) is not None}
    if problem := oversize("The update", body):
        raise _Unfit(problem)
    try:
        with turn.as_engine(turn.workflow(run).name or run.automation_id):
            updates.apply(turn, c.Update("", read_update(body)))
    except Refusal as refusal:
        raise _Unfit(refusal.detail) from None
    turn.emit(e.StepCompleted(run.number, step.node_id, turn.keep({})))
    merging.close(turn)


def _offer(turn: Turn, run: Run, step: Step, action: JobAction | None, fill: Filler) -> None:
    """Offers a step's job to workers.

    Every attempt gets the request that the first one got, since they share an effect key.
    """
    earlier = run.steps.get(step.node_id)
    job = earlier.job if earlier and earlier.job else _new_job(turn, run, step, action, fill)
    if job.kind == "agent" and (spent := moves.spent_budget(turn.state)):
        moves.apply_limit(turn, spent)
    else:
        turn.emit(e.StepOffered(run.number, step.node_id, _next_attempt(run, step), job))


def _new_job(turn: Turn, run: Run, step: Step, action: JobAction | None, fill: Filler) -> Job:
    if action is None:
        action = AgentAction(kind="agent") if turn.lookup.plan(run.version).default_model else TaskAction(kind="task")
    request = action.request(fill)
    if item_in(step.node_id) and isinstance(action, AgentAction) and "input" in request:
        request["input"] = fill.value("{{ item }}")
    if problem := oversize("Its request", request, limits.BODY_BYTES):
        raise _Unfit(problem)
    queue = action.queue if isinstance(action, TaskAction) else ""
    converses = isinstance(action, AgentAction) and action.conversation
    shown = (interruptions.seen_seq(turn.state), turn.last_seq) if converses else None
    called = services.called_by(action, request)
    return Job(turn.state.job_count + 1, action.kind, turn.keep(request), queue, step.is_acting, shown, called)
