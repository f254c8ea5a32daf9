"""What happens to a run when its conversation moves on: it is overtaken, or its acting step is held.

What a person decided, having seen everything, is carried out. What they have not seen stops it, visibly.
"""

from typing import Literal

from goals.kernel import events as e
from goals.kernel import moves, replies, scope
from goals.kernel.arrivals import planned_arrival
from goals.kernel.case_state import Batch, Interruption, Message, Pending
from goals.kernel.run_state import SETTLED, Run
from goals.kernel.state import Handoff, State
from goals.kernel.turn import Turn
from orchestrations import limits
from orchestrations.spec.case_policy import MESSAGE, REPLY
from orchestrations.spec.graph import WorkflowNode, is_inbox
from orchestrations.spec.waits import TIMEOUT
from orchestrations.spec.workflow import Step

MAX_OVERTAKEN_IN_A_ROW = 3


def _batch(state: State) -> Batch | None:
    batch = state.case.batch if state.case else None
    return batch if batch and not batch.spent else None


def uncovered(state: State) -> tuple[Interruption, ...]:
    """Lists what has happened since the case left its inbox that no decision covers."""
    if state.case is None or (batch := _batch(state)) is None:
        return ()
    happened: dict[Interruption, bool] = {
        "reply": batch.answered_by_person and not batch.reply_covered,
        "takeover": batch.taken_over_since,
        "customer": state.case.tally.last_message_seq > batch.seen_seq,
    }
    return tuple(what for what, has in happened.items() if has)


def seen_seq(state: State) -> int:
    """Gives the place in the conversation up to which the run, or a person who decided for it, knows what was said."""
    if (batch := _batch(state)) is None:
        return state.case.tally.last_seq if state.case else 0
    return batch.seqs[-1] if batch.type == MESSAGE and not batch.decided else batch.seen_seq


def news(turn: Turn, after: int | None = None) -> list[Message]:
    """Loads the customer's messages and people's replies since then, or after a place, as many as a batch holds."""
    after = seen_seq(turn.state) if after is None else after
    if after >= turn.last_seq:
        return []
    found = (one for kind in (MESSAGE, REPLY) for one in turn.envelopes(kind, after + 1, limits.BATCH_EVENTS))
    seqs = sorted(one.seq for one in found if one.seq <= turn.last_seq)  # a replay ends before its conversation does
    return [message for message in turn.messages(seqs) if not message.automatic] if seqs else []


# Before a step


def against_acting(state: State, run: Run, step_id: str) -> tuple[Interruption, ...]:
    """Lists what stands in the way of an attempt at this acting step.

    Nothing does once the batch may have acted, since a workflow's later steps were meant to follow. A model's next call
    was meant by nobody, so each is judged anew.
    """
    batch, job = _batch(state), run.steps[step_id].job if step_id in run.steps else None
    if state.case is None or batch is None or run.outcome or run.undo_order:
        return ()
    has_acted = batch.acted or any(step.may_have_acted for other, step in run.steps.items() if other != step_id)
    if has_acted and not (job and job.kind == "agent"):
        return ()
    left_out_of_batch = state.case.tally.last_message_seq > seen_seq(state)
    return uncovered(state) or (("customer",) if left_out_of_batch else ())


def stop_acting(turn: Turn, run: Run, step_id: str) -> bool:
    """Overtakes the run or holds the step, if anything stands in its way, and says whether it did."""
    if not (found := against_acting(turn.state, run, step_id)):
        return False
    if gives_way(turn, run):
        overtake(turn, run, step_id, "customer")
    else:
        turn.emit(e.StepHeld(run.number, step_id, found))
    return True


def gives_way(turn: Turn, run: Run) -> bool:
    """Says whether a run that is about to act is overtaken, with no need to ask a person."""
    nobody_has_spoken = not (_is_decided(turn, run) or turn.case.batch is None or turn.case.batch.replied)
    return uncovered(turn.state) == ("customer",) and nobody_has_spoken and _has_room(turn) and can_overtake(turn, run)


def stop_reply(turn: Turn, run: Run, step_id: str, *, is_draft: bool) -> bool:
    """Overtakes the run before a reply that would answer, if it must, and says whether it did.

    The limit of three lets a reply out, so that nobody is starved. A draft has a person for that.
    """
    found, batch = uncovered(turn.state), _batch(turn.state)
    if not found or batch is None or not can_overtake(turn, run):
        return False
    if not is_draft and (batch.replied or (found == ("customer",) and not _has_room(turn))):
        return False
    overtake(turn, run, step_id, found[0])
    return True


def _has_room(turn: Turn) -> bool:
    return turn.case.overtaken_in_a_row < MAX_OVERTAKEN_IN_A_ROW


# Overtaking


def can_overtake(turn: Turn, run: Run, *, has_stopped: bool = False) -> bool:
    """Says whether the run can be thrown away with nothing done twice, and nothing approved or promised dropped.

    An event of another type is not taken again, so its run gives way only once it has stopped with nothing to act on.
    """
    batch = _batch(turn.state)
    if batch is None or batch.acted or run.outcome or run.undo_order or turn.case.closing:
        return False
    if batch.type not in (MESSAGE, TIMEOUT) and (not has_stopped or _next_to_act(turn, run)):
        return False
    for step in run.steps.values():
        is_listed = step.status == "open" and step.job is not None and step.job.kind == "task" and step.job.acts
        was_passed = step.by_person and step.job is not None and step.job.acts
        if step.may_have_acted or step.is_held or is_listed or was_passed:  # the last two may have been done by hand
            return False
    return not ((batch.replied or _is_decided(turn, run)) and _next_to_act(turn, run))


def owed_action(turn: Turn, run: Run, *besides: str) -> Step | None:
    """Finds a step that is still to act on what the run has promised, done or had approved."""
    batch = turn.case.batch
    is_bound = _is_decided(turn, run) or (batch is not None and (batch.replied or batch.acted))
    return _next_to_act(turn, run, *besides) if is_bound else None


def lost_by_closing(turn: Turn) -> Step | None:
    """Finds a step that closing would call off, though it was promised, approved, held or handed to someone."""
    run = turn.state.run
    return _next_to_act(turn, run) if run and not (run.outcome or can_overtake(turn, run)) else None


def _is_decided(turn: Turn, run: Run) -> bool:
    """Says whether a person has decided anything. The run itself tells of approvals that format 1 recorded."""
    approvals = (turn.read(step.output) for step in run.steps.values() if step.decision)
    return bool(turn.case.batch and turn.case.batch.decided) or any(result["actor"] for result in approvals)


def _next_to_act(turn: Turn, run: Run, *besides: str) -> Step | None:
    workflow, skipped, settled = turn.workflow(run), set(run.steps_in("skipped")), {*run.steps_in(*SETTLED), *besides}
    for step in workflow.steps.values():
        if step.node_id not in settled and moves.reason_to_pass_over(workflow, run, step, skipped):
            skipped.add(step.node_id)
        elif step.node_id not in settled and step.is_acting_job:
            return step
    plan = turn.plan
    later = (plan.nodes[node_id] for node_id in plan.graph.before_next_inbox(run.node_id))
    workflows = (plan.workflows[node.automation_id] for node in later if isinstance(node, WorkflowNode))
    return next((step for workflow in workflows for step in workflow.flow.nodes if step.is_acting_job), None)


def overtake(turn: Turn, run: Run, step_id: str, by: Interruption) -> None:
    """Returns to the inbox. The batch's unanswered messages are untaken again, unless a person has had them in hand."""
    batch, untaken = turn.case.batch, None
    if batch and batch.type == MESSAGE and not (batch.answered or batch.decided or batch.discarded):
        newest = turn.case.pending.get(MESSAGE, batch.taken_from)
        # A run that stood waiting for a person may be hours old, and the new burst still gets its quiet window.
        oldest = batch.taken_from if run.is_busy or not run.steps_in("drafted", "failed") else newest
        untaken = Pending(batch.taken_from.first_seq, oldest.oldest_at_ms, newest.newest_at_ms)
    return_to_inbox(turn, run, step_id, by, untaken)


def return_to_inbox(
    turn: Turn,
    run: Run,
    step_id: str,
    by: Interruption | Literal["drop", "handover"],
    untaken: Pending | None = None,
    reason: str | None = None,
) -> None:
    plan, left = turn.plan, turn.case.batch.node_id if turn.case.batch else ""
    # An upgrade since may have taken that inbox away, and the root is always one.
    inbox = plan.nodes[left if is_inbox(plan.nodes.get(left)) else plan.graph.root_node_id]
    moves.cancel_run(turn, run)
    turn.emit(e.Overtaken(by, step_id, inbox.node_id, untaken, reason))
    turn.emit(planned_arrival(turn, inbox, scope.on_edge(turn)))


# Decisions


def cover(
    turn: Turn,
    how: Literal["approval", "handoff", "go_ahead", "refusal", "task", "draft"],
    *,
    as_of: Handoff | None = None,
    reason: str | None = None,
) -> None:
    """Records that a person has decided, knowing everything so far or only what was there when a handoff was asked for.

    The messages that this covers are not taken again. They wait for a person.
    """
    if _batch(turn.state) is None or turn.state.ending:
        return
    seq, covers = (as_of.opened_at_seq, as_of.known) if as_of else (turn.last_seq, uncovered(turn.state))
    untaken = turn.case.pending.get(MESSAGE)
    if untaken and untaken.first_seq <= seq:
        rest = replies.untaken_from(turn, MESSAGE, seq + 1)
        turn.emit(e.Decided(how, seq, covers, untaken.first_seq, rest, reason))
    else:
        turn.emit(e.Decided(how, seq, covers, reason=reason))
