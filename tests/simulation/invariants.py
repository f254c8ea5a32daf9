"""What must hold after every command, whatever came before."""

from collections import Counter

from msgspec.structs import replace

from goals.kernel import actions, attention, codec, drafts
from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel.agenda import agenda
from goals.kernel.decide import decide
from goals.kernel.fold import fold
from goals.kernel.projection import edge_state, node_state
from goals.kernel.rules.clocks import rules_of
from goals.kernel.run_state import Item
from orchestrations.spec.workflow import item_in
from orchestrations.tenancy.actor import ENGINE
from tests.simulation.callers import ADMIN, well_formed
from tests.simulation.sharing import Sharing


def whole(step_id):
    return (item_in(step_id) or [step_id])[0]


class Witness:
    """Follows one generation's log as a replay would: from stored events alone."""

    def __init__(self, box, generation):
        self.box, self.generation, self.state = box, generation, None
        self.records, self.finished, self.rungs, self.in_doubt = {}, set(), Counter(), set()
        self.sharing, self.unanswered_for = Sharing(box), {}

    def catch_up(self):
        for live in self.generation.entries[self.state.cursor if self.state else 0 :]:
            entry = replace(live, event=codec.decode_event(codec.encode(live.event)))
            before = self.state and codec.copy(self.state)
            self.state = fold(self.state, entry, self.retire)
            assert before is None or (self.state.updated_at_ms > before.updated_at_ms and entry.at_ms >= before.at_ms)
            self.no_step_finishes_or_acts_twice(entry.event)
            self.what_may_have_acted_is_remembered(before, entry)
            if before and before.case:
                self.deadlines_move_only_for_a_reason(before, entry)
                self.sharing.follow(before, entry)
            self.can_be_shown()
            self.items_add_up(entry.event)
        folded = replace(self.generation.state, renewals={})
        assert codec.encode(self.state) == codec.encode(folded), "replay differs from live"
        assert self.records == self.generation.records

    def retire(self, record):
        assert (type(record), record.number) not in self.records
        self.records[type(record), record.number] = record

    def can_be_shown(self):
        plan = self.box.plan(self.state.version)
        states = [node_state(self.state, node) for node in plan.graph.nodes]
        assert sum(state not in ("not_started", "completed") for state in states) <= 1
        assert sum(edge_state(self.state, edge)[0] == "claiming" for edge in plan.graph.edges) <= 1

    def items_add_up(self, event):
        for run in self.state.runs.values():
            for step_id, step in run.steps_in("each").items():
                under_way = len(run.items_of(step_id))
                assert step.fan.finished + under_way == step.fan.begun <= step.fan.count
        if isinstance(event, e.StepCompleted) and not event.by_hand and (run := self.state.runs.get(event.run)):
            fan = event.step_id in run.steps and run.steps[event.step_id].fan
            assert not fan or all((Item, fan.first + index) in self.records for index in range(fan.count))

    def no_step_finishes_or_acts_twice(self, event):
        step = (event.run, event.step_id) if isinstance(event, e.StepEvent) else None
        match event:
            case e.StepCompleted() | e.StepSkipped():
                assert step not in self.finished
                self.finished.add(step)
            case e.StepsRequeued():
                self.finished -= {
                    one for one in self.finished if one[0] == event.run and whole(one[1]) in event.step_ids
                }
            case e.StepFailed(then="uncertain"):
                self.in_doubt.add(step)
            case e.StepRetried(fresh_attempts=True):
                self.in_doubt.discard(step)
            case e.StepOffered() | e.ChildCalled():
                assert step not in self.finished | self.in_doubt

    def what_may_have_acted_is_remembered(self, before, entry):
        """Until it succeeds or a person speaks for it, it keeps its key, stays in sight, and is not undone around."""
        event, doubts = entry.event, self.unanswered_for
        step = (event.run, event.step_id) if isinstance(event, e.StepEvent) else None
        match event:
            case e.StepFailed(may_have_acted=True) | e.StepFailed(then="uncertain") | e.StepProgressed(acts=True):
                doubts[step] = before.runs[event.run].steps[event.step_id].job.number
            case e.StepCompleted(continued=False):
                doubts.pop(step, None)
            case e.EffectRuledOut() | e.StepCancelled() | e.StepRetried() if step in doubts:
                was = before.runs[event.run].steps[event.step_id].status
                if was == "uncertain" or isinstance(event, e.EffectRuledOut):
                    assert entry.actor
                    del doubts[step]
            case e.StepOffered() if step in doubts:
                assert event.job.number == doubts[step]
            case e.CompensationStarted():
                assert not [one for one in doubts if one[0] == event.run]
        for run, step_id in doubts:
            status = self.state.runs[run].steps[step_id].status
            assert status in ("uncertain", "open", "pending") or not self.state.runs[run].has_abandoned(step_id)
            assert status not in ("done", "skipped", "cancelled")

    def deadlines_move_only_for_a_reason(self, before, entry):
        event = entry.event
        for name, was in before.case.clocks.items():
            now = self.state.case.clocks.get(name)
            if was.is_armed and now.deadline_at_ms != was.deadline_at_ms:
                assert isinstance(event, e.ClockRecounted | e.ClockResumed)
                assert (
                    now.priority != was.priority
                    or now.deadline_at_ms == now.owed_at_ms
                    or (was.state == "paused" and now.deadline_at_ms > was.deadline_at_ms)
                )
            if was.is_armed:
                assert now.started_at_ms == was.started_at_ms
                assert now.breached >= was.breached
        if isinstance(event, e.ClockStarted):
            self.rungs[event.clock.clock_id] = 0
        if isinstance(event, e.RungFired):
            self.rungs[event.clock_id] += 1
            assert (event.rung, event.due_at_ms <= entry.at_ms) == (self.rungs[event.clock_id], True)


def actions_are_enabled_exactly_when_accepted(box, actor):
    view = box.view(actor)
    if decide(box.state, c.Tick(), ENGINE, box.now_ms, box).ledger.entries:
        return  # something is overdue, so whatever was shown is stale
    for action in actions.advertised(view):
        for decision in action.decisions or [None]:
            refusal = decide(box.state, well_formed(action, box, "probe", decision), actor, box.now_ms, box).refusal
            assert (refusal is None) == (action.refusal(view) is None), (action.id, refusal)


def an_open_goal_waits_on_something_that_can_happen(box):
    state = box.state
    if state.ending:
        assert not state.waits
        assert state.handoff is None
        return
    view = box.view(ADMIN)
    usable = {action.kind for action in actions.advertised(view) if action.refusal(view) is None}
    spent = state.has_finished_node and state.visit.awaiting_since_ms is not None  # a caller would meet `on_limit`
    spent = spent or (state.pause is not None and state.pause.cause == "limit")  # which an extension lifts
    undone = state.run is not None and state.run.undo_order  # only a cancel is left, and a person is told
    by_itself = any(due.ready and due.kind not in ("reply", "retry") for due in agenda(state)) or any(
        wait.kind == "inbox" for wait in state.waits.values()
    )
    by_itself |= any(step.has_child_out for run in state.runs.values() for step in run.unsettled.values())
    assert (
        by_itself
        or usable - {"pause", "cancel", "extend_budget"}
        or drafts.current(state)
        or state.handoff
        or spent
        or undone
    )
    if not by_itself and not (state.pause and state.pause.cause == "person"):
        assert attention.needs(state) or state.waits, "it is stuck, and nobody is told"


def no_customer_is_forgotten(box, accepted):
    case, said = box.state.case, [message for message in box.conversation if message.type == "message"]
    assert len(said) == accepted
    assert [message.seq for message in box.conversation] == list(range(1, case.tally.last_seq + 1))
    waiting = [message for message in said if message.answered_by is None and message.dismissed_at_ms is None]
    assert len(waiting) == case.tally.unanswered
    assert [message.seq for message in waiting[:1]] == [
        oldest.seq for oldest in [case.tally.oldest_unanswered] if oldest
    ]
    for message in said:
        if message.answered_by:
            assert (box.conversation[message.answered_by - 1].type, message.dismissed_at_ms) == ("reply", None)
            assert message.answered_by > message.seq
    is_snoozed = case.details.snoozed_until_ms is not None and box.state.ending is None
    if waiting and not is_snoozed and not any(need.kind == "customer" for need in attention.needs(box.state)):
        batch = case.batch.seqs if case.batch and case.batch.is_live else ()
        untaken_from = case.pending["message"].first_seq if "message" in case.pending else float("inf")
        assert box.state.is_moving
        assert all(message.seq in batch or message.seq >= untaken_from for message in waiting)
        assert not any(message.for_person for message in waiting)


def messages_are_answered_once(before, after, failed):
    for old, new in zip(before, after, strict=False):
        if old.answered_by not in (None, *failed) or old.dismissed_at_ms is not None:
            assert new == old


def running_clocks_add_up(box):
    for clock in box.state.case.clocks.values():
        if clock.state == "running" and not clock.breached:
            calendar = rules_of(box.view(), clock)[1]
            counted_ms = calendar.open_ms(clock.started_at_ms, clock.deadline_at_ms) - clock.paused_ms
            assert counted_ms == clock.target_ms or (
                counted_ms < clock.target_ms and clock.deadline_at_ms == clock.owed_at_ms
            )
            assert clock.deadline_at_ms > box.state.at_ms


def every_mailed_reply_is_on_its_way_or_settled(box):
    unsettled, first_tried = set(), {}
    for event in (entry.event for generation in box.generations for entry in generation.entries):
        if isinstance(event, e.ReplyResent) or (isinstance(event, e.Replied) and event.by_mail):
            unsettled.add(event.seq)
        elif isinstance(event, e.ReplySent | e.ReplyFailed):
            unsettled.discard(event.seq)
        if isinstance(event, e.ReplyAttempted | e.ReplyFailed):
            first_tried.setdefault(event.seq, isinstance(event, e.ReplyAttempted))
    in_turn = [seq for seq, attempted in first_tried.items() if attempted]
    assert in_turn == sorted(in_turn)
    queued = set()
    if outbox := box.state.case.tally.outbox:
        later = box.conversation[outbox.next_seq - 1 :] if outbox.next_seq else []
        queued = {outbox.seq, *outbox.again, *(message.seq for message in later if message.type == "reply")}
    assert queued == unsettled
    due = [one for generation in box.generations for one in agenda(generation.state) if one.kind == "reply"]
    assert len(due) == bool(unsettled)
