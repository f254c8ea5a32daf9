"""Stopping things, limits, upgrades and notices: moves that several rules make."""

from collections.abc import Collection
from itertools import zip_longest

from msgspec.structs import replace

from goals.kernel import events as e
from goals.kernel import stranding
from goals.kernel.arrivals import inbox_types
from goals.kernel.case_state import Batch, Pending, Windows
from goals.kernel.refusals import GoalForbidden
from goals.kernel.run_state import Run, StepState
from goals.kernel.state import EndCause, EndStatus, Exit, State, Wait
from goals.kernel.turn import Turn
from goals.kernel.values import Artifact, to_usd
from orchestrations.spec import schemas
from orchestrations.spec.case_policy import ASSIGNEE, CasePolicy
from orchestrations.spec.documents import Json, oversize
from orchestrations.spec.graph import Node, TerminalNode, WaitNode
from orchestrations.spec.plan import Plan
from orchestrations.spec.workflow import UNDO_PREFIX, Step, Workflow
from orchestrations.tenancy.actor import Role

_NO_DECISION = "The approval before it was skipped."
ENDED_FIRST = "The goal ended first."
CANCELLED_IN_DOUBT = "The run was cancelled, and an earlier attempt may have acted."
CANCELLED_WHILE_OPEN = "The run was cancelled while this task was open, so it may have been done."


def end_goal(turn: Turn, status: EndStatus, cause: EndCause, reason: str | None = None) -> None:
    """Settles all that is open, so that the end is the last word."""
    state = turn.state
    if state.run and state.run.outcome is None:
        cancel_run(turn, state.run)
    for wait in list(state.waits.values()):
        turn.emit(e.WaitCancelled(wait.number, wait.kind))
    if state.handoff:
        turn.emit(e.HandoffDropped(state.handoff.number, ENDED_FIRST))
    turn.emit(e.Ended(status, cause, reason))


def reach_terminal(
    turn: Turn, node: TerminalNode, edge_id: str | None, artifact: Artifact | None, call: str | None = None
) -> None:
    turn.emit(e.TerminalReached(edge_id, Exit(node.node_id, artifact, call)))
    if node.outcome == "pause" and edge_id is not None:  # a root has no node before it to return to
        turn.emit(e.Paused("terminal", f"It reached {node.title}."))
    else:
        end_goal(turn, "failed" if node.outcome == "fail" else "completed", "terminal")


def cancel_run(turn: Turn, run: Run) -> None:
    for step_id in run.steps_in("pending", "open", "backoff", "waiting", "drafted", "held", "each"):
        if not step_id.startswith(UNDO_PREFIX):  # what is being undone goes on being undone
            cancel_step(turn, run, step_id)
    for step_id, step in run.steps_in("failed").items():
        if step.is_in_doubt and not step_id.startswith(UNDO_PREFIX):
            _give_up(turn, run, step_id)
    turn.emit(e.RunCancelled(run.number))


def cancel_step(turn: Turn, run: Run, step_id: str) -> None:
    step = run.steps[step_id]
    if step.has_child_out and step.child:  # it ends once its child has, or, if that is detached, has started
        if not step.child.is_detached and step.child.stage in ("starting", "started"):
            turn.emit(e.ChildMoved(run.number, step_id, replace(step.child, stage="stopping")))
        return
    if step.status == "open" and _is_in_flight(step):
        return  # a started effect outlives its run: its outcome is still logged
    if step.status == "open" and step.job and step.job.kind == "task" and step.job.acts:
        turn.emit(e.StepFailed(run.number, step_id, step.attempt, CANCELLED_WHILE_OPEN, "uncertain"))
        return
    if wait := turn.state.waits.get(step.wait):
        turn.emit(e.WaitCancelled(wait.number, wait.kind))
    _give_up(turn, run, step_id)


def _give_up(turn: Turn, run: Run, step_id: str) -> None:
    step = run.steps[step_id]
    if step.acted and step.fan is None and not is_accounted_for(turn, run, step_id):
        turn.emit(e.StepFailed(run.number, step_id, step.attempt, CANCELLED_IN_DOUBT, "uncertain"))
    else:
        turn.emit(e.StepCancelled(run.number, step_id))


def is_accounted_for(turn: Turn, run: Run, step_id: str) -> bool:
    """Says whether each acting call of a model was answered, so that a cancel leaves nothing to ask a person.

    A step with an `undo` is still asked about, since only one that is done can be undone.
    """
    entries = [turn.read(entry) for entry in run.steps[step_id].journal]
    answered = [
        after is not None and (after["type"], after.get("attempt")) == ("tool_finished", entry.get("attempt"))
        for entry, after in zip_longest(entries, entries[1:])
        if entry["type"] == "tool_started" and entry.get("acts", True)
    ]
    return bool(answered) and all(answered) and not turn.step(run, step_id).undo


def _is_in_flight(step: StepState) -> bool:
    return step.lease is not None and step.job is not None and step.job.kind != "task"


def rejection_of(step: Step, output: Json) -> str | None:
    """Says why an output cannot be this step's, if it cannot."""
    if too_large := oversize("The output", output):
        return too_large
    problem = schemas.mismatch(step.result_schema, output)
    return problem and f"The output misses its schema: {problem}"


def reason_to_pass_over(workflow: Workflow, run: Run, step: Step, skipped: Collection[str]) -> str | None:
    """Says why the steps before this one rule it out, as far as they have ended."""
    for other in (other for other in step.depends_on if workflow.steps[other].is_approval):
        decided = run.steps_in("done").get(other)
        if other in skipped or (decided and decided.decision not in step.on_decision):
            return f"The decision was {decided.decision}." if decided and decided.decision else _NO_DECISION
    are_skipped = [other in skipped for other in step.depends_on]
    if are_skipped and (all(are_skipped) if step.join == "any" else any(are_skipped)):
        return "A step before it was skipped."
    return None


def fail_for_good(turn: Turn, run: Run, failure: e.StepFailed) -> None:
    """Stops the run at a failed step, unless the step is to `continue` and its effect is not in doubt."""
    step, definition = run.steps.get(failure.step_id), turn.step(run, failure.step_id)
    was_cut_off = step is not None and step.acted
    if step and step.journal:  # an agent's calls are known from it, but for one that was being repeated
        was_cut_off &= definition.idempotent and turn.read(step.journal[-1])["type"] == "tool_started"
    if definition.on_failure != "continue" or failure.may_have_acted or was_cut_off or run.outcome:
        turn.emit(failure)
        return
    turn.emit(replace(failure, then="continued"))
    output = turn.keep({"error": failure.error, "status": failure.http_status})
    turn.emit(e.StepCompleted(run.number, failure.step_id, output, continued=True))


def restart_silence(turn: Turn) -> None:
    """Counts the inbox's timeout afresh, since only from now on is the silence the customer's."""
    wait = turn.state.waits.get(turn.state.visit.wait)
    if wait and wait.kind == "inbox" and (alarm := wait.alarm):
        after_ms = alarm.after_ms or alarm.at_ms - wait.created_at_ms
        at_ms = turn.now_ms + after_ms
        turn.emit(
            e.WaitRestarted(wait.number, "inbox", replace(alarm, at_ms=at_ms, next_at_ms=at_ms, after_ms=after_ms))
        )


def leave_inbox(turn: Turn, wait: Wait, why: str) -> None:
    """Notes that what follows was not started by any message, so no reply of it answers one."""
    seqs = turn.case.batch.seqs if turn.case.batch else ()
    nothing = Pending(turn.last_seq + 1, turn.now_ms, turn.now_ms)
    turn.emit(e.InboxLeft(Batch(wait.node_id, why, seqs, turn.last_seq, nothing)))


def require_approver(turn: Turn, team: str | None, what: str) -> None:
    if team is not None and team not in turn.actor.teams and not turn.actor.at_least(Role.ADMIN):
        raise GoalForbidden(f"Only the team `{team}` and admins decide this {what}.")


def spent_budget(state: State) -> str | None:
    """Says which of tokens and cost is used up, as a sentence. An ended goal has no budget: it can only be undone."""
    if state.ending:
        return None
    policy, usage = state.policy, state.usage
    if policy.max_tokens is not None and usage.tokens >= policy.max_tokens:
        return f"The budget of {policy.max_tokens:,} tokens is spent."
    if policy.max_cost_nano_usd is not None and usage.cost_nano_usd >= policy.max_cost_nano_usd:
        return f"The budget of ${to_usd(policy.max_cost_nano_usd):g} is spent."
    return None


def blocking_limit(turn: Turn) -> str | None:
    """Names the limit that paused the goal, if the goal could still do nothing but meet it again."""
    state = turn.state
    if state.pause is None or state.pause.cause != "limit":
        return None
    edges = turn.plan.edges_from(state.visit.node_id)
    awaits_caller = state.visit.awaiting_since_ms is not None and state.handoff is None
    if awaits_caller and any(turn.plan.nodes[edge.to_node_id].kind == "terminal" for edge in edges):
        return None  # no limit bars the way to an end
    return spent_budget(state) or (spent_hops(state) if state.has_finished_node else None)


def spent_hops(state: State) -> str | None:
    return None if state.hops_left else f"The limit of {state.policy.max_hops:,} hops is reached."


def apply_limit(turn: Turn, reason: str) -> None:
    if turn.state.policy.on_limit == "fail":
        end_goal(turn, "failed", "limit", reason)
    else:
        turn.emit(e.Paused("limit", reason))


def notify(turn: Turn, to: str | None, text: str, *, escalation: bool = False) -> None:
    if to in (None, ASSIGNEE):
        case = turn.state.case
        to = (case.details.assignee or case.details.team) if case else turn.state.started_by
    turn.emit(e.Notified(to or "", text, escalation))


def escalate_case(turn: Turn, to: str, text: str) -> None:
    turn.emit(e.DetailsChanged("escalate", replace(turn.case.details, escalated_to=to), (), turn.workflow_at_work))
    notify(turn, to, text, escalation=True)


def windows_of(policy: CasePolicy) -> Windows:
    return Windows(policy.quiet_window_ms, policy.max_wait_ms, policy.idle_end_ms)


def upgrade_obstacle(turn: Turn, target: Plan) -> str | None:
    """Says why the goal cannot move to another version now, if it cannot."""
    state, there = turn.state, f"version {target.version}"
    if state.run and state.run.outcome is None:
        return "A run is in progress."
    if (state.case is None) != (target.graph.case is None):
        return f"Only one of version {state.version} and {there} makes cases."
    for node_id in dict.fromkeys([state.visit.node_id, state.node_id]):
        node = turn.plan.nodes[node_id]
        if node_id not in target.nodes:
            return f"The goal is at {node.title}, which {there} does not have."
        if _kind(target.nodes[node_id]) != _kind(node):
            return f"The goal is at {node.title}, which is another kind of node in {there}."
    if handoff := state.handoff:
        edge = target.edges.get(handoff.edge_id)
        if edge != turn.plan.edges[handoff.edge_id] or target.nodes[handoff.target_node_id].kind == "terminal":
            return f"A handoff is open on `{handoff.transition_key}`, and {there} changes that edge."
    if state.case and (orphans := state.case.pending.keys() - target.inbox_types):
        return f"An event of type `{min(orphans)}` is waiting, and no inbox of {there} takes it."
    return stranding.reason_in(turn, target)


def _kind(node: Node) -> tuple[str, str | None]:
    return node.kind, node.wait.kind if isinstance(node, WaitNode) else None


def upgrade(turn: Turn, target: Plan) -> None:
    state, policy = turn.state, target.graph.case
    if policy is None:
        turn.emit(e.Upgraded(target.version, state.version))
        return
    clock_ids = tuple(clock.clock_id for clock in policy.clocks)
    types = inbox_types(target, state.visit.node_id)
    turn.emit(e.Upgraded(target.version, state.version, windows_of(policy), clock_ids, types))
