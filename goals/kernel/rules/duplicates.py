"""The survivor's side of a merge: whether it takes a duplicate, and what it takes over with that one's messages."""

from collections.abc import Iterator

from msgspec.structs import replace

from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel import moves, replies
from goals.kernel.case_state import Owed
from goals.kernel.commands import APPLIED, Outcome
from goals.kernel.turn import Turn


def admit(turn: Turn, command: c.AdmitDuplicate) -> Outcome:
    """Admits no duplicate while this case is itself one, so links never lead round."""
    return Outcome("merged") if turn.case.merge else Outcome("apart") if command.is_unwarned else APPLIED


def absorb(turn: Turn, command: c.AbsorbDuplicate) -> Outcome:
    """Records the merge. The clocks then take its deadlines, as they settle."""
    turn.emit(e.Absorbed(command.case_id, command.is_apart, tuple(_for_our_clocks(turn, command.deadlines))))
    if command.is_apart and not (turn.state.ending or turn.case.details.taken_over):
        turn.emit(e.DetailsChanged("take_over", replace(turn.case.details, taken_over=True)))
    return APPLIED


def _for_our_clocks(turn: Turn, deadlines: tuple[Owed, ...]) -> Iterator[Owed]:
    """Gives each deadline to the running clock of its name or, if there is no such name, to those that stop alike.

    A clock for the first reply runs again for a duplicate that had not had one.
    """
    case = turn.case
    for spec in () if turn.state.ending else turn.plan.case_policy.clocks:
        state = case.clocks[spec.clock_id].state
        runs_again = state == "stopped" and (spec.starts, spec.stops) == ("open", "reply") and case.tally.unanswered
        for owed in (one for one in deadlines if one.stops == spec.stops):
            is_named = owed.clock_id == spec.clock_id
            if (is_named and runs_again) or (state == "running" and (is_named or owed.clock_id not in case.clocks)):
                yield replace(owed, clock_id=spec.clock_id)


def answered(turn: Turn, command: c.AnsweredInDuplicate) -> Outcome:
    """Settles the other customer's messages that a reply in their own case has answered."""
    theirs = (one for one in replies.withheld(turn) if one.origin_case == command.case_id)
    if settled := [one for one in theirs if (one.origin_seq or 0) < command.seq]:
        tally = replies.settle_elsewhere(turn, settled, command.case_id)
        turn.emit(e.AnsweredElsewhere(command.case_id, command.seq, tally))
        moves.restart_silence(turn)
    return APPLIED
