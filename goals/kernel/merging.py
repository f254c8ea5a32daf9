"""The duplicate's side of a merge. The two cases never share a lock: a worker carries word between them.

The duplicate stays the door for its key and its mail thread. What comes in waits there, unanswered, until the survivor
has it. Two cases are *apart* if they may be those of different customers, and then no word passes between them.
"""

from msgspec.structs import replace

from goals.kernel import commands as c
from goals.kernel import customers, interruptions, moves, replies
from goals.kernel import events as e
from goals.kernel.case_state import Envelope, Merge, Owed
from goals.kernel.commands import APPLIED, REOPENS, Outcome
from goals.kernel.refusals import CaseMerged, CaseNotFound, DifferentCustomers, InvalidRequest, StateConflict
from goals.kernel.turn import Turn
from orchestrations.spec import updates as u
from orchestrations.spec.case_policy import MESSAGE

GONE = "The case that it was merged into has been deleted."


def other_case(turn: Turn, name: str) -> Turn | None:
    found = turn.lookup.other_case(name)
    return Turn(found[0], turn.actor, turn.now_ms, found[1]) if found else None


def are_apart(one: Turn, other: Turn) -> bool:
    """Says whether two cases may be those of different customers. Names count only where neither has an address."""
    ours, theirs = ((who.address.lower(), "" if who.address else who.name) for who in map(customers.who, (one, other)))
    return not any(ours) or ours != theirs


def guard(turn: Turn, command: c.Update) -> None:
    """Refuses whatever would settle a duplicate's message here while the survivor may be getting it too."""
    case, update = turn.case, command.change
    if case.merge is None or not isinstance(update, u.Reply | u.Dismiss | u.Reopen):
        return
    if isinstance(update, u.Reply) and not case.merge.is_apart:
        raise CaseMerged("This case has been merged, so its customer is answered in the other one.")
    if case.has_to_carry if isinstance(update, u.Reopen) else case.tally.unanswered or not case.merge.is_joined:
        raise StateConflict("Something is on its way to the case that this one is merged into. Try again in a moment.")


def ask(turn: Turn, update: u.Merge) -> Outcome:
    """Links the case to its survivor, and closes it. A workflow's step first completes, and then calls `close`."""
    case, workflow = turn.case, turn.workflow_at_work
    if update.into in (case.details.case_id, case.details.key):
        if workflow:  # the survivor runs the same step, for the messages that it takes
            return APPLIED
        raise InvalidRequest("A case cannot be merged into itself.")
    into, is_apart = _survivor(turn, update)
    if case.merge:
        if case.merge.into == into:
            return APPLIED
        raise CaseMerged("This case has already been merged into another.")
    if is_apart and (workflow or not update.different_customers):
        way = "Only a person can merge them." if workflow else "To merge them anyway, set `different_customers`."
        raise DifferentCustomers(f"These two cases are not known to be of one customer. {way}")
    merge = Merge(
        into=into,
        key=f"{turn.state.goal_id}/{turn.state.cursor + 1}",
        by=turn.actor.name,
        at_ms=turn.now_ms,
        through_seq=turn.last_seq,
        untaken_seq=_first_for_a_workflow(turn),
        deadlines=_deadlines_of(turn),
        is_apart=is_apart,
        was_open=turn.state.ending is None,
    )
    turn.emit(e.Merged(merge, workflow))
    if not workflow:
        close(turn)
    return APPLIED


def _survivor(turn: Turn, update: u.Merge) -> tuple[str, bool]:
    """Finds the survivor's id, and whether it is apart. A rehearsal has no other case, and takes the update's word."""
    if not turn.lookup.knows_other_cases():
        return update.into, bool(update.different_customers)
    if (survivor := other_case(turn, update.into)) is None:
        raise CaseNotFound(f"There is no case with the id or key `{update.into}` to merge into.")
    if survivor.case.merge:
        raise CaseMerged(f"`{survivor.case.details.key}` has itself been merged. Merge into the case that it went to.")
    return survivor.case.details.case_id, are_apart(turn, survivor)


def close(turn: Turn) -> None:
    """Ends the goal of a case that has just been merged. A run whose last step merged it counts as complete."""
    if turn.case.merge is None or turn.state.ending:
        return
    run = turn.state.run
    if run and not (run.outcome or run.unsettled) and len(run.steps) == len(turn.workflow(run).steps):
        turn.emit(e.RunCompleted(run.number))
    moves.end_goal(turn, "completed", "merged")


def _first_for_a_workflow(turn: Turn) -> int:
    """Finds the first message that the survivor's workflow may take: none that a run may have acted on."""
    case, batch, run = turn.case, turn.case.batch, turn.state.run
    if case.details.taken_over or turn.state.ending or turn.state.pause:
        return turn.last_seq + 1
    is_untouched = batch and batch.is_live and not (batch.answered or batch.decided or batch.discarded)
    if batch and is_untouched and run and interruptions.can_overtake(turn, run):
        return batch.seqs[0]
    return case.pending[MESSAGE].first_seq if MESSAGE in case.pending else turn.last_seq + 1


def _deadlines_of(turn: Turn) -> tuple[Owed, ...]:
    return tuple(
        Owed(name, turn.lookup.plan(clock.version).case_policy.clock(name).stops, clock.deadline_at_ms)
        for name, clock in turn.case.clocks.items()
        if clock.state == "running" and clock.deadline_at_ms is not None
    )


def confirm(turn: Turn, command: c.ConfirmCarried) -> Outcome:
    if (merge := turn.case.merge) is None or merge.key != command.key:
        return APPLIED
    moved = [one for one in turn.messages(command.seqs) if one.is_unanswered] if command.seqs else []
    through_seq, is_apart = max(merge.through_seq, command.through_seq), merge.is_apart or command.is_apart
    joined = replace(merge, is_joined=True, through_seq=through_seq, is_apart=is_apart)
    if moved or joined != merge:
        turn.emit(e.Carried(joined, len(moved), replies.settle_elsewhere(turn, moved, merge.into)))
    return APPLIED


def undo(turn: Turn, command: c.UndoMerge) -> Outcome:
    """Takes the link away. A case that holds a waiting message, or whose merge never came about, opens again."""
    merge, tally = turn.case.merge, turn.case.tally
    back = [one for one in turn.messages(command.returned) if one.moved_to] if command.returned else []
    if not (back or (merge and command.key in (None, merge.key))):
        return APPLIED
    if back:
        turn.ledger.returned += [one.seq for one in back]
        firsts = filter(None, [tally.oldest_unanswered, Envelope(back[0].seq, back[0].created_at_ms)])
        oldest = min(firsts, key=lambda one: one.seq)
        tally = replace(tally, unanswered=tally.unanswered + len(back), oldest_unanswered=oldest)
    turn.emit(e.Unmerged(tally, command.why))
    if merge and not merge.is_joined:
        moves.notify(turn, merge.by or None, f"Not merged. {command.why}")
    is_owed = tally.unanswered or (merge and merge.was_open and not merge.is_joined)
    return REOPENS if is_owed and turn.state.ending else APPLIED


def command_behind(event: e.Event) -> c.Command | None:
    """Gives back what a worker told a case, so that a backtest can tell it again."""
    match event:
        case e.Absorbed():
            return c.AbsorbDuplicate(event.case_id, event.is_apart, event.deadlines)
        case e.AnsweredElsewhere():
            return c.AnsweredInDuplicate(event.case_id, event.seq)
        case e.Unmerged(why=str(why)):
            return c.UndoMerge(None, why)
    return None
