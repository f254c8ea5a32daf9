"""Events coming in to a case, the batches that they are taken in, and how a case ends and opens again."""

from collections.abc import Iterator
from functools import partial
from itertools import accumulate, takewhile

from msgspec.structs import replace

from goals.kernel import commands as c
from goals.kernel import customers, ids, moves, replies
from goals.kernel import events as e
from goals.kernel.case_state import Batch, CaseState, Message, Pending, Windows
from goals.kernel.commands import Outcome
from goals.kernel.refusals import InvalidRequest
from goals.kernel.state import State, Wait
from goals.kernel.turn import Deadline, Turn
from orchestrations import limits
from orchestrations.spec.case_policy import MESSAGE, RESERVED_TYPES
from orchestrations.spec.documents import oversize


def receive(turn: Turn, command: c.Receive) -> Outcome:
    if command.type in RESERVED_TYPES:
        raise InvalidRequest(f"An event cannot be of `type` {command.type}, which is ours.")
    if too_large := oversize("`payload`", command.payload):
        raise InvalidRequest(too_large)
    if command.type == MESSAGE and turn.state.ending and not turn.case.merge:
        return c.REOPENS
    origin_case, origin_seq = command.origin or (None, None)
    message = Message(
        seq=turn.last_seq + 1,
        type=command.type,
        created_at_ms=turn.now_ms,
        author=command.author,
        text=command.text,
        payload=command.payload,
        attachments=command.attachments,
        sent_at_ms=command.sent_at_ms,
        for_person=command.for_person and command.type == MESSAGE,
        passed_dmarc=command.passed_dmarc,
        origin_case=origin_case,
        origin_seq=origin_seq,
        withheld=command.withheld,
    )
    known, is_first = turn.case.details.requester, command.type == MESSAGE and not turn.case.tally.last_message_seq
    if (is_first or message.seq == 1 or (command.requester and not known)) and not command.withheld:
        turn.ledger.introduction = customers.introduced_by(message, known or command.requester, command.name)
    replies.record_event(turn, message)
    replies.take_addresses(turn, command)
    if command.subject and not turn.case.details.subject:
        turn.emit(e.DetailsChanged("subject", replace(turn.case.details, subject=command.subject)))
    if command.type == MESSAGE and turn.case.details.snoozed_until_ms is not None:
        _end_snooze("The customer has written on a case that was snoozed", turn)
    return Outcome("received", message.seq)


def log_redaction(turn: Turn, command: c.Redact) -> Outcome:
    turn.emit(e.Redacted(command.seq, command.is_file))
    return c.APPLIED


def _end_snooze(news: str, turn: Turn) -> None:
    with turn.as_engine():
        turn.emit(e.DetailsChanged("snooze", replace(turn.case.details, snoozed_until_ms=None)))
        moves.restart_silence(turn)
        if assignee := turn.case.details.assignee:
            moves.notify(turn, assignee, news)


def deadlines(state: State) -> Iterator[Deadline]:
    if state.case is None or state.ending:
        return
    if (snoozed_until_ms := state.case.details.snoozed_until_ms) is not None:
        yield Deadline(snoozed_until_ms, "snooze", 0, partial(_end_snooze, "The snooze is over"))
    if state.pause:
        return
    if (wait := state.waits.get(state.visit.wait)) and (ready := _ready_times_ms(state.case, wait)):
        yield Deadline(min(ready.values()), "inbox", wait.number, _wake)
    elif state.case.tally.unanswered == 0 and snoozed_until_ms is None and _is_at_rest(state):
        yield Deadline(state.case.active_at_ms + state.case.windows.idle_end_ms, "idle", 0, _end_idle)


def _is_at_rest(state: State) -> bool:
    """Says whether the case is neither in a run nor on its way from one node to the next."""
    if state.run and state.run.outcome is None:
        return False
    if handoff := state.handoff:
        return not handoff.commits_itself
    return state.status == "waiting"


def _end_idle(turn: Turn) -> None:
    moves.end_goal(turn, "completed", "idle")


def burst_ready_at_ms(burst: Pending, windows: Windows) -> int:
    """Gives the time to take customer messages: once they go quiet, or once the first has waited long enough."""
    return min(burst.newest_at_ms + windows.quiet_ms, burst.oldest_at_ms + windows.max_wait_ms)


def _ready_times_ms(case: CaseState, wait: Wait) -> dict[str, int]:
    return {
        kind: burst_ready_at_ms(pending, case.windows) if kind == MESSAGE else pending.oldest_at_ms
        for kind, pending in case.pending.items()
        if kind in wait.types and not (kind == MESSAGE and case.details.taken_over)
    }


def _wake(turn: Turn) -> None:
    if _adopts_a_new_version(turn):
        return  # whose inbox then says what is ready
    case, wait = turn.case, turn.state.waits[turn.state.visit.wait]
    ready = [kind for kind, at_ms in _ready_times_ms(case, wait).items() if at_ms <= turn.now_ms]
    kind = min(ready, key=lambda kind: case.pending[kind].first_seq)
    pending = case.pending[kind]
    following = turn.envelopes(kind, pending.first_seq, limits.BATCH_EVENTS)
    untaken = list(takewhile(lambda envelope: envelope.wakes, following))  # so a batch's span holds nothing else
    sizes = accumulate(envelope.size_bytes for envelope in untaken)
    count = max(1, len(list(takewhile(lambda total: total <= limits.BATCH_BYTES, sizes))))
    is_all = count == len(following) < limits.BATCH_EVENTS
    rest = None if is_all else replies.untaken_from(turn, kind, untaken[count - 1].seq + 1)
    seqs = [envelope.seq for envelope in untaken[:count]]
    turn.emit(e.BatchTaken(Batch(wait.node_id, kind, tuple(seqs), turn.last_seq, pending), rest))
    turn.emit(e.WaitWoken(wait.number, "inbox", kind, turn.keep({"type": kind, "seqs": seqs})))


def _adopts_a_new_version(turn: Turn) -> bool:
    if turn.plan.case_policy.adopt != "at_rest" or (latest := turn.lookup.latest_version()) <= turn.state.version:
        return False
    target = turn.lookup.plan(latest)
    if moves.upgrade_obstacle(turn, target):
        return False
    moves.upgrade(turn, target)
    return True


def next_generation(turn: Turn, cause: c.Command | None) -> c.OpenCase | None:
    """Opens a closed case again: for a message, for a person, or once for a message that its end left untaken."""
    case, ending = turn.state.case, turn.state.ending
    if case is None or ending is None or case.superseded or case.merge:
        return None
    tally, untaken = case.tally, case.pending.get(MESSAGE)
    left_behind = ending.cause == "terminal" and untaken and tally.last_message_seq > tally.reopened_for_seq
    if not (left_behind or cause):
        return None
    if left_behind:
        tally = replace(tally, reopened_for_seq=tally.last_message_seq)
    elif isinstance(cause, c.Update):  # what a cancel left is for the person who reopens it
        untaken = None
    elif untaken:  # left by a cancel, perhaps long ago: they join the new burst, and do not cut it short
        untaken = replace(untaken, oldest_at_ms=turn.now_ms)
    fresh = replace(case.details, taken_over=False, escalated_to=None, snoozed_until_ms=None)
    details = replace(fresh, generation=fresh.generation + 1)
    turn.emit(e.Superseded(ids.goal_of_case(details.case_id, details.generation), isinstance(cause, c.UndoMerge)))
    return c.OpenCase(
        details=details,
        event=cause if isinstance(cause, c.Receive) else None,
        update=cause if isinstance(cause, c.Update) else None,
        version=_latest_version_with_cases(turn),
        metadata=turn.read(turn.state.metadata),
        fields=turn.read(details.fields),
        summary=turn.read(details.summary),
        tally=tally,
        pending=untaken,
    )


def _latest_version_with_cases(turn: Turn) -> int:
    """Finds the newest version that makes cases.

    A customer must be heard even if the newest version has dropped its `case` block.
    """
    versions = range(turn.lookup.latest_version(), turn.state.version, -1)
    return next((number for number in versions if turn.lookup.plan(number).graph.case), turn.state.version)
