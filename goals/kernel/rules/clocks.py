"""SLA clocks. Each is kept in step with the conversation, and its deadline and rungs are stored as absolute times."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from goals.kernel import events as e
from goals.kernel import moves, replies
from goals.kernel.case_state import Clock, Message
from goals.kernel.state import State
from goals.kernel.turn import Deadline, Turn
from orchestrations.spec.calendar import AllHours, Calendar
from orchestrations.spec.case_policy import ClockSpec
from orchestrations.spec.durations import MINUTE_MS, SECOND_MS, format_duration

PAUSES_KEPT = 20


def rules_of(turn: Turn, clock: Clock) -> tuple[ClockSpec, Calendar | AllHours]:
    policy = turn.lookup.plan(clock.version).case_policy
    spec = policy.clock(clock.clock_id)
    return spec, policy.calendar_of(spec)


def react(turn: Turn) -> bool:
    """Brings one clock into step, and says whether one was out of it. Pausing the goal does not pause this."""
    if turn.state.case is None or turn.state.ending or turn.state.case.closing:
        return False
    for clock in turn.case.clocks.values():
        if event := _change_to(turn, clock) if clock.is_armed else _start_of(turn, clock):
            turn.emit(event)
            return True
    return False


def _start_of(turn: Turn, clock: Clock) -> e.Event | None:
    """Gives the event that starts a clock, if it is to start.

    A clock starts at `open`, or at the first unanswered message. One that starts on a message starts again.
    """
    case, state = turn.case, turn.state
    spec = next((spec for spec in turn.plan.case_policy.clocks if spec.clock_id == clock.clock_id), None)
    if spec is None or case.tally.is_only_machine_mail:
        return None
    fresh = Clock(clock.clock_id, state.version, "running", started_at_ms=turn.now_ms)
    oldest = case.tally.oldest_unanswered
    if oldest and oldest.seq <= clock.owed_through_seq:
        fresh = replace(fresh, owed_at_ms=clock.owed_at_ms, owed_through_seq=clock.owed_through_seq)
    if spec.starts == "message":
        if oldest is None:
            return None
        # A generation's clocks start afresh, also for a message that it inherits.
        fresh = replace(fresh, started_at_ms=max(oldest.at_ms, state.created_at_ms), started_by_seq=oldest.seq)
    elif spec.stops == "reply" and case.answers:
        return None
    elif clock.state == "stopped":
        if clock.started_by_seq or spec.stops != "reply":
            return e.ClockStarted(_counted(turn, fresh))  # an upgrade has changed what it measures
        return e.ClockResumed(replace(clock, state="running", stopped_at_ms=None))  # its one reply never arrived
    return e.ClockStarted(_counted(turn, fresh))


def _change_to(turn: Turn, clock: Clock) -> e.Event | None:
    case, (spec, calendar) = turn.case, rules_of(turn, clock)
    if spec.stops == "reply":
        oldest = case.tally.oldest_unanswered
        if (oldest is None or oldest.seq != clock.started_by_seq) if spec.starts == "message" else case.answers:
            return e.ClockStopped(clock.clock_id)
    is_owed_sooner = clock.owed_at_ms is not None and clock.owed_at_ms < (clock.deadline_at_ms or 0)
    if clock.priority != case.details.priority or is_owed_sooner:
        return e.ClockRecounted(_counted(turn, clock))
    if clock.paused_at_ms is None:
        if spec.pause_for_customer and case.awaiting_customer:
            return e.ClockPaused(replace(clock, state="paused", paused_at_ms=turn.now_ms))
    elif not case.awaiting_customer:
        stood_ms, owed_at_ms = calendar.open_ms(clock.paused_at_ms, turn.now_ms), clock.owed_at_ms
        if owed_at_ms is not None and owed_at_ms > clock.paused_at_ms and stood_ms:
            owed_at_ms = calendar.shift(owed_at_ms, stood_ms)
        pauses = (*clock.pauses, (clock.paused_at_ms, turn.now_ms))[-PAUSES_KEPT:]
        resumed = replace(clock, state="running", paused_at_ms=None, pauses=pauses, owed_at_ms=owed_at_ms)
        resumed = _counted(turn, replace(resumed, paused_ms=clock.paused_ms + stood_ms))
        # A deadline that passed before the pause is history. Only the rungs still to come have stood still.
        passed = clock.deadline_at_ms is not None and clock.deadline_at_ms <= clock.paused_at_ms
        return e.ClockResumed(replace(resumed, deadline_at_ms=clock.deadline_at_ms) if passed else resumed)
    return None


def _counted(turn: Turn, clock: Clock) -> Clock:
    """Counts a clock again from its original start, at the case's priority now. `breached` and the rungs fired stay."""
    (spec, calendar), priority = rules_of(turn, clock), turn.case.details.priority
    target_ms = spec.target_for(priority)
    deadline_at_ms = calendar.shift(clock.started_at_ms, target_ms + clock.paused_ms)
    deadline_at_ms = min(deadline_at_ms, clock.owed_at_ms or deadline_at_ms)
    if clock.breached and clock.breached_at_ms is None:
        clock = replace(clock, breached_at_ms=clock.deadline_at_ms)
    rungs_at_ms = tuple(calendar.shift(deadline_at_ms, rung.offset_ms) for rung in spec.rungs)
    return replace(
        clock, priority=priority, target_ms=target_ms, deadline_at_ms=deadline_at_ms, rungs_at_ms=rungs_at_ms
    )


def deadlines(state: State) -> Iterator[Deadline]:
    for clock in state.case.clocks.values() if state.case else ():
        if not clock.is_armed or clock.deadline_at_ms is None:
            continue
        due = []
        if not clock.breached:
            breach = e.ClockBreached(clock.clock_id, clock.deadline_at_ms)
            due.append(Deadline(clock.deadline_at_ms, "breach", clock.clock_id, partial(_emit, breach)))
        if clock.rungs_fired < len(clock.rungs_at_ms):
            due.append(Deadline(clock.rungs_at_ms[clock.rungs_fired], "rung", clock.clock_id, partial(_climb, clock)))
        # A clock that stands still meets only what a change of priority has moved behind it.
        yield from (deadline for deadline in due if clock.paused_at_ms is None or deadline.at_ms <= clock.paused_at_ms)


def _emit(event: e.Event, turn: Turn) -> None:
    turn.emit(event)


def _climb(clock: Clock, turn: Turn) -> None:
    rung = rules_of(turn, clock)[0].rungs[clock.rungs_fired]
    turn.emit(e.RungFired(clock.clock_id, clock.rungs_fired + 1, clock.rungs_at_ms[clock.rungs_fired]))
    text = f"The {clock.clock_id} clock {_standing(turn, clock, rung.offset_ms)}"
    if rung.notify:
        moves.notify(turn, rung.notify, text)
    if rung.escalate_to:
        moves.escalate_case(turn, rung.escalate_to, text)
    if rung.raises:
        payload = {"clock_id": clock.clock_id, "deadline_at_ms": clock.deadline_at_ms}
        replies.record_event(
            turn, Message(turn.last_seq + 1, rung.raises, turn.now_ms, payload=payload, automatic=True)
        )


def _standing(turn: Turn, clock: Clock, offset_ms: int) -> str:
    """Says how the clock stands as a rung fires, which after a change of priority or an outage is not on time."""
    late_ms = rules_of(turn, clock)[1].open_ms(clock.rungs_at_ms[clock.rungs_fired], turn.now_ms)
    if late_ms > min(abs(offset_ms) // 10, MINUTE_MS) and offset_ms:
        offset_ms += late_ms - late_ms % SECOND_MS
    if offset_ms == 0 or (offset_ms < 0 and (clock.breached or (clock.deadline_at_ms or 0) <= turn.now_ms)):
        return "has run out"
    distance = format_duration(abs(offset_ms), units=2)
    return f"has {distance} left" if offset_ms < 0 else f"is {distance} over"
