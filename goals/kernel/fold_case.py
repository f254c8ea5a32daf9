"""The part of `fold` that is about a case: its inbox, its details and its clocks."""

from msgspec.structs import replace

from goals.kernel import events as e
from goals.kernel.case_state import CaseState, Clock, Closure, Envelope, Interruption, Outbox, Pending
from goals.kernel.events import Entry
from goals.kernel.state import State, Visit
from goals.kernel.values import Value
from orchestrations.spec.case_policy import AUTOMATIC, MESSAGE, REPLY


def opened_case(event: e.Started, opening: e.CaseOpening, at_ms: int) -> CaseState:
    return CaseState(
        details=opening.details,
        windows=opening.windows,
        active_at_ms=at_ms,
        tally=opening.tally,
        pending={MESSAGE: opening.pending} if opening.pending else {},
        clocks={clock_id: Clock(clock_id, event.version) for clock_id in opening.clock_ids},
    )


def fold_case(state: State, case: CaseState, entry: Entry) -> None:
    if isinstance(entry.event, e.DraftAsked):
        state.usage += entry.event.usage
    match entry.event.name.partition(".")[0]:
        case "case":
            _fold_conversation(case, entry)
            _fold_inbox(state, case, entry)
            _fold_interruption(state, case, entry)
            _fold_outbox(case, entry)
            _fold_merge(case, entry)
        case "clock":
            _fold_clock(case, entry)
        case _:
            _fold_consequence(state, case, entry)


def _fold_conversation(case: CaseState, entry: Entry) -> None:
    tally = case.tally
    match event := entry.event:
        case e.MessageReceived(seq, kind):
            case.tally, case.active_at_ms = replace(tally, last_seq=seq), entry.at_ms
            if event.for_inbox:
                _add_untaken(case, kind, seq, entry.at_ms)
            if event.for_person:
                case.tally = replace(case.tally, set_aside_seq=seq)
            if event.withheld:
                case.tally = replace(case.tally, withheld=tally.withheld + 1)
            if kind == AUTOMATIC:
                case.tally = replace(case.tally, automatic_mails=tally.automatic_mails + 1)
            if kind == MESSAGE:
                oldest = tally.oldest_unanswered or Envelope(seq, entry.at_ms)
                unanswered = tally.unanswered + 1
                case.tally = replace(case.tally, last_message_seq=seq, unanswered=unanswered, oldest_unanswered=oldest)
                case.awaiting_customer = False
        case e.Replied(seq):
            case.tally = replace(tally, last_seq=seq, last_reply_seq=seq)
            if event.for_inbox:
                _add_untaken(case, REPLY, seq, entry.at_ms)
            if event.answers == "all":
                _answer_all(case, entry, event.oldest_unanswered)
            elif event.answers == "batch" and case.batch:
                _answer(case, event.answered, event.oldest_unanswered)
                acted = case.batch.acted or event.commits
                case.batch = replace(case.batch, answered=True, replied=not event.commits, acted=acted)
        case e.Dismissed():
            _answer_all(case, entry)
        case e.ReplyFailed() if event.unanswered_again:
            unanswered = tally.unanswered + event.unanswered_again
            case.tally = replace(tally, unanswered=unanswered, oldest_unanswered=event.oldest_unanswered)
            case.answers, case.awaiting_customer = max(0, case.answers - 1), False
        case e.ReplyResent() if event.answered:
            _answer(case, event.answered, event.oldest_unanswered)
        case e.Noted(seq):
            case.tally, case.active_at_ms = replace(tally, last_seq=seq), entry.at_ms
        case e.DetailsChanged("rate"):  # which keeps no idle case open
            case.details = event.details
        case e.DetailsChanged():
            case.details = event.details
            case.active_at_ms = entry.at_ms if entry.actor or event.change == "snooze" else case.active_at_ms
        case e.Summarized(summary, through_seq, results_through_seq):
            case.details = replace(case.details, summary=summary)
            case.tally = replace(tally, summarized_seq=through_seq, results_dropped_seq=results_through_seq)
        case e.CustomerRead(customer):
            case.customer = customer
        case e.Closing():
            case.closing, case.clocks = Closure(event.reason), _all_stopped(case, entry.at_ms)
        case e.Superseded():
            case.superseded = True


def _add_untaken(case: CaseState, kind: str, seq: int, at_ms: int) -> None:
    case.pending[kind] = replace(case.pending.get(kind, Pending(seq, at_ms, at_ms)), newest_at_ms=at_ms)


def _answer(case: CaseState, answered: int, oldest_left: Envelope | None) -> None:
    case.tally = replace(case.tally, unanswered=case.tally.unanswered - answered, oldest_unanswered=oldest_left)
    case.answers += 1
    case.awaiting_customer, case.overtaken_in_a_row = oldest_left is None, 0


def _answer_all(case: CaseState, entry: Entry, oldest_withheld: Envelope | None = None) -> None:
    left = case.tally.withheld if oldest_withheld else 0
    _answer(case, case.tally.unanswered - left, oldest_withheld)
    case.pending.pop(MESSAGE, None)
    case.tally, case.active_at_ms = replace(case.tally, set_aside_seq=0, withheld=left), entry.at_ms


def _fold_inbox(state: State, case: CaseState, entry: Entry) -> None:
    match event := entry.event:
        case e.BatchTaken(batch, rest):
            if case.batch and not case.batch.spent:  # the last batch ran its course, so it broke the row
                case.overtaken_in_a_row = 0
            case.batch, state.hops_forgiven = batch, state.hop_count
            del case.pending[batch.type]
            if rest:
                case.pending[batch.type] = rest
        case e.InboxLeft(batch):
            case.batch = batch
            case.pending.pop(REPLY, None)  # a reply from before the silence is no news to the next inbox
        case e.Overtaken():
            case.batch = case.batch and replace(case.batch, spent=True)
            case.overtaken_in_a_row += event.by == "customer"
            case.closing = None  # a model has handed it over on its way out
            if event.untaken:
                case.pending[MESSAGE] = event.untaken
            state.visit = Visit(event.node_id, Value({}))
            state.visits[event.node_id] = state.visits.get(event.node_id, 0) + 1


def _fold_interruption(state: State, case: CaseState, entry: Entry) -> None:
    if (batch := case.batch) is None:
        return
    match event := entry.event:
        case e.Replied(answers="all") | e.Dismissed():
            case.batch = replace(batch, answered=True, answered_by_person=True, reply_covered=False)
            _news_to_handoff(state, "reply")
        case e.DetailsChanged("take_over", by_workflow=None):
            case.batch = replace(batch, taken_over_since=True)
            _news_to_handoff(state, "takeover")
        case e.DraftDiscarded():
            case.batch = replace(batch, discarded=True)
        case e.Decided():
            case.batch = replace(
                batch,
                decided=True,
                seen_seq=max(batch.seen_seq, event.seq),
                reply_covered=batch.reply_covered or "reply" in event.covers,
                taken_over_since=batch.taken_over_since and "takeover" not in event.covers,
            )
            if event.set_aside_seq:
                case.tally = replace(case.tally, set_aside_seq=event.set_aside_seq)
                del case.pending[MESSAGE]
                case.pending |= {MESSAGE: event.untaken} if event.untaken else {}


def _news_to_handoff(state: State, what: Interruption) -> None:
    if state.handoff:
        state.handoff = replace(state.handoff, known=tuple(other for other in state.handoff.known if other != what))


def _fold_outbox(case: CaseState, entry: Entry) -> None:
    outbox = case.tally.outbox
    match entry.event:
        case e.Replied(seq, by_mail=True):
            first = Outbox(seq, entry.at_ms, entry.at_ms)
            queued = replace(outbox, next_seq=outbox.next_seq or seq) if outbox else first
            case.tally = replace(case.tally, outbox=queued)
        case e.DeliveryEvent(outbox=afterwards):
            case.tally = replace(case.tally, outbox=afterwards)


def _fold_merge(case: CaseState, entry: Entry) -> None:
    match event := entry.event:
        case e.Merged():
            case.merge, case.pending = event.merge, {}
        case e.Carried():
            case.merge, case.tally = event.merge, event.tally
        case e.Unmerged():
            case.merge, case.tally = None, event.tally
        case e.AnsweredElsewhere():
            case.tally, case.active_at_ms = event.tally, entry.at_ms
            if event.tally.oldest_unanswered is None:
                _answer(case, 0, None)
        case e.Absorbed():
            case.tally, case.active_at_ms = replace(case.tally, duplicates=case.tally.duplicates + 1), entry.at_ms
            for owed in event.deadlines:
                clock = case.clocks[owed.clock_id]
                if clock.state == "stopped":  # it starts again, for a first reply that is still owed
                    clock, case.answers = Clock(clock.clock_id, clock.version), 0
                at_ms = min(owed.at_ms, clock.owed_at_ms or owed.at_ms)
                case.clocks[owed.clock_id] = replace(clock, owed_at_ms=at_ms, owed_through_seq=case.tally.last_seq)


def _fold_clock(case: CaseState, entry: Entry) -> None:
    match event := entry.event:
        case e.ClockEvent(clock):
            case.clocks[clock.clock_id] = clock
        case e.ClockStopped(clock_id):
            case.clocks[clock_id] = _stopped(case.clocks[clock_id], entry.at_ms)
        case e.ClockBreached(clock_id):
            case.clocks[clock_id] = replace(case.clocks[clock_id], breached=True)
        case e.RungFired(clock_id):
            case.clocks[clock_id] = replace(case.clocks[clock_id], rungs_fired=event.rung)


def _stopped(clock: Clock, at_ms: int) -> Clock:
    return replace(clock, state="stopped", stopped_at_ms=at_ms) if clock.is_armed else clock


def _all_stopped(case: CaseState, at_ms: int) -> dict[str, Clock]:
    return {clock_id: _stopped(clock, at_ms) for clock_id, clock in case.clocks.items()}


def _fold_consequence(state: State, case: CaseState, entry: Entry) -> None:
    """Applies what events of the goal at large mean for its case."""
    match event := entry.event:
        case e.StepOffered(commits=True) | e.ChildCalled() if case.batch:
            case.batch = replace(case.batch, acted=True)
        case e.StepProgressed(run, step_id) | e.StepCompleted(run, step_id) | e.StepFailed(run, step_id):
            step = state.runs[run].steps[step_id]
            if case.batch and run == state.visit.run and step.job and (step.acted or step.status == "uncertain"):
                case.batch = replace(case.batch, acted=True)
        case e.WaitTimedOut(kind="inbox") if case.batch and case.batch.answered:
            case.batch = replace(case.batch, spent=True)
        case e.Upgraded(windows=windows) if windows:
            kept = {clock_id: clock for clock_id, clock in case.clocks.items() if clock.is_armed}
            listed = {name: case.clocks.get(name) or Clock(name, event.version) for name in event.clock_ids}
            case.windows, case.clocks = windows, listed | kept
        case e.Ended():
            case.clocks = _all_stopped(case, entry.at_ms)
