"""The command behind an event, where it came from a sender, a person or a caller rather than from the engine.

A replay numbers its runs, waits and messages in its own way, so each command is made only when its turn comes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

from goals.changes.backtest.course import Course, Said, Stay
from goals.changes.rehearsal import answer_to
from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel import merging, updates
from goals.kernel.case_state import Details, Message
from goals.kernel.events import Entry
from goals.kernel.rules import holds
from goals.kernel.sandbox import Sandbox
from goals.kernel.state import Handoff, Policy
from goals.kernel.turn import Turn
from goals.kernel.values import Artifact, to_usd
from orchestrations.spec.documents import Json

# None where the replay is not, or not yet, in a position to be asked.
Make: TypeAlias = Callable[[Sandbox, Course], c.Command | None]


@dataclass(frozen=True)
class MeetLimit(c.Command):
    """A transition or a claim that a limit refused. The log has only what `on_limit` then did."""

    by_caller: bool


@dataclass(frozen=True)
class Unknown(c.Command):
    """Something done to a case that no command is known for. To pass over it would make the backtest untrue."""

    actor: str
    event_name: str


@dataclass(frozen=True)
class Input:
    make: Make
    stay: Stay | None = None  # with one, it is held until the replay gets there; without, it comes when it came
    unless_guarded: tuple[str, str | None] | None = None  # a caller's transition key, and the `when` that it had


def always(command: c.Command) -> Input:
    return Input(lambda _box, _course: command)


def receive(message: Message, details: Details | None) -> c.Receive:
    """Makes the event again, with the subject and the addresses that the case had after it, if it gave any."""
    return c.Receive(
        event_id=str(message.seq),
        type=message.type,
        author=message.author,
        text=message.text,
        subject=details.subject if details else None,
        payload=message.payload,
        sent_at_ms=message.sent_at_ms,
        attachments=message.attachments,
        requester=details.requester if details else None,
        cc=details.cc if details else (),
        for_person=message.for_person,
        passed_dmarc=message.passed_dmarc,
        origin=message.origin,
        withheld=message.withheld,
        forbids_automatic_replies=details.forbids_automatic_replies if details else None,
    )


def behind(entry: Entry, before: Turn, course: Course, message: Callable[[int], Message], key: str) -> Input | None:
    """Finds the input that made an event, from the real goal just before it. `key` is unique to the event."""
    event = entry.event
    if isinstance(event, e.DraftAsked):
        return always(c.CountDraft(event.usage))
    if told := merging.command_behind(event):
        return always(told)
    if entry.actor:
        found = _control(event, before, key) or _update(event, before, message, key) or _leave(event, before, course)
        found = found or _interruption(event, course)
        if found:
            return found
    elif isinstance(event, e.Paused | e.Ended) and event.cause == "limit":
        return always(MeetLimit(by_caller=False))
    found = _of_child(event, before, course) or _answer(event, before, course)
    found = found or _recovery(event, before, course) or _delivery(event, course)
    if found is None and entry.actor and event.name.startswith("case.") and not _comes_with_another(event):
        return always(Unknown(entry.actor, event.name))
    return found


def _comes_with_another(event: e.Event) -> bool:
    """Says whether an event only follows from a command that an earlier event has given away."""
    return isinstance(event, e.Decided | e.InboxLeft | e.Unmerged) or is_given_by_a_message(event)


def is_given_by_a_message(event: e.Event) -> bool:
    return isinstance(event, e.DetailsChanged) and event.change in ("subject", "requester")


def _of_child(event: e.Event, before: Turn, course: Course) -> Input | None:
    """Finds a child's end, or a detached one's start. It holds only for a child that is asked the same."""
    if not isinstance(event, e.StepCompleted | e.StepFailed | e.StepCancelled):
        return None
    real = before.state.runs[event.run].steps.get(event.step_id)
    if real is None or not real.has_child_out or (job := real.job) is None:
        return None
    value = before.read(event.output)["value"] if isinstance(event, e.StepCompleted) else None
    error = None if isinstance(event, e.StepCompleted) else getattr(event, "error", "Cancelled.")

    def end(box: Sandbox, replayed: Course) -> c.Command | None:
        for number, run in box.state.runs.items():
            step = run.steps_in("waiting").get(event.step_id)
            if replayed.run_stays[number] == stay and step and step.job and step.job.request == job.request:
                return c.ChildEnded(step.job.number, error, value, event.usage)
        return None

    stay = course.run_stays[event.run]
    return Input(end, stay)


def _interruption(event: e.Event, course: Course) -> Input | None:
    """Finds a person's `go_ahead` or `drop`. Each waits until the replay's run is where the real one was."""
    match event:
        case e.Decided("go_ahead" | "refusal" as how):

            def go_ahead(box: Sandbox, _: Course) -> c.Command | None:
                return c.GoAhead(box.state.visit.run, refuses=how == "refusal") if _is_held(box) else None

            return Input(go_ahead, course.stay)
        case e.Overtaken("drop", step_id):

            def drop(box: Sandbox, _: Course) -> c.Command | None:
                run = box.state.run
                return c.Drop(run.number) if run and holds.stopped_at(box.view(), run) == step_id else None

            return Input(drop, course.stay)
    return None


def _is_held(box: Sandbox) -> bool:
    return box.state.is_moving and box.state.run is not None and bool(box.state.run.held_steps)


def _control(event: e.Event, before: Turn, key: str) -> Input | None:
    match event:
        case e.Paused("person"):
            return always(c.Pause(event.reason))
        case e.Resumed():
            return always(c.Resume(event.reason))
        case e.Ended(cause="person"):
            return always(c.Cancel(event.reason))
        case e.Upgraded():
            return always(c.Upgrade(event.version, key))
        case e.BudgetExtended(policy):
            return always(c.ExtendBudget(_numbers_changed(before.state.policy, policy), event.reason))
    return None


def _numbers_changed(before: Policy, after: Policy) -> dict[str, Json]:
    old, new = (
        {
            "max_hops": policy.max_hops,
            "max_total_tokens": policy.max_tokens,
            "max_total_cost_usd": policy.max_cost_nano_usd and to_usd(policy.max_cost_nano_usd),
            "deadline_at_ms": policy.deadline_at_ms,
        }
        for policy in (before, after)
    )
    return {name: number for name, number in new.items() if number != old[name]} or {"max_hops": after.max_hops}


def _update(event: e.Event, before: Turn, message: Callable[[int], Message], key: str) -> Input | None:
    if (made := updates.behind(event, before, message, key)) is None:
        return None
    return Input(lambda box, _course: updates.having_seen_all(made, box.state))


def _delivery(event: e.Event, course: Course) -> Input | None:
    """Finds a reply's failure or resending. Its arrival changes nothing that is compared."""
    if not isinstance(event, e.ReplyFailed | e.ReplyResent):
        return None
    said: Said | None = course.replies.get(event.seq)

    def make(box: Sandbox, replayed: Course) -> c.Command | None:
        seq = next((seq for seq, other in replayed.replies.items() if other == said), None)
        if seq is None:
            return None
        if isinstance(event, e.ReplyFailed):
            return c.FailReply(seq, event.error)
        events = (entry.event for generation in box.generations for entry in generation.entries)
        spans = [failed.span for failed in events if isinstance(failed, e.ReplyFailed) and failed.seq == seq]
        return c.ResendReply(seq, spans[-1]) if spans else None

    return Input(make)


def _answer(event: e.Event, before: Turn, course: Course) -> Input | None:
    if (
        isinstance(event, e.WaitWoken)
        and event.kind not in ("timer", "inbox")
        and not before.state.waits[event.wait].waived
    ):
        need, result = course.need_of(before.state.waits[event.wait]), before.read(event.result)

        def wake(box: Sandbox, replayed: Course) -> c.Command | None:
            waits = (wait for wait in box.state.waits.values() if replayed.need_of(wait) == need)
            return next((answer_to(wait, result) for wait in waits), None)

        return Input(wake, course.stay)
    if isinstance(event, e.HandoffDecided) and (decided := before.state.handoff):

        def decide(box: Sandbox, _: Course) -> c.Command | None:
            handoff = box.state.handoff
            if handoff and (handoff.status, handoff.transition_key) == ("pending_approval", decided.transition_key):
                return c.DecideHandoff(handoff.number, event.approved, event.reason, informed=event.informed)
            return None

        return Input(decide, course.stay)
    return None


def _leave(event: e.Event, before: Turn, course: Course) -> Input | None:
    """Finds a caller's or a person's transition."""
    match event:
        case e.Transitioned(handoff) if before.state.handoff:
            return Input(lambda box, _: _commit(box, handoff), course.stay)
        case e.Transitioned(handoff) | e.HandoffProposed(handoff):
            edge, offering = before.plan.edges[handoff.edge_id], _offering(before, handoff.artifact)
            assert offering is not None
            key = handoff.idempotency_key
            call: c.Command | None = None if key is None else c.Transition(edge.transition_key, offering, key)
        case e.TerminalReached(edge_id, reached) if edge_id is not None:
            edge, offering = before.plan.edges[edge_id], _offering(before, reached.artifact)
            call = None if reached.call is None else c.Complete(edge.transition_key, offering)
        case e.Paused("limit") | e.Ended(cause="limit"):
            return Input(lambda box, _: MeetLimit(by_caller=True) if _can_leave(box, True) else None, course.stay)
        case _:
            return None

    def take(box: Sandbox, _: Course) -> c.Command | None:
        if not _can_leave(box):
            return None
        same = box.view().plan.edge_named(box.state.visit.node_id, edge.transition_key)
        by_hand = c.TakeEdge(same.edge_id, offering and offering.value) if same else c.Complete(edge.transition_key)
        return call or by_hand

    return Input(take, course.stay, (edge.transition_key, edge.when) if call else None)


def _offering(view: Turn, artifact: Artifact | None) -> c.Offering | None:
    if artifact is None:
        return None
    return c.Offering(artifact.artifact_type, view.read(artifact.value), artifact.content_path, artifact.content_digest)


def _can_leave(box: Sandbox, with_handoff: bool = False) -> bool:
    return box.state.is_moving and box.state.has_finished_node and (with_handoff or box.state.handoff is None)


def _commit(box: Sandbox, recorded: Handoff) -> c.Command | None:
    """Makes the second call of a transition, once its handoff is approved."""
    handoff = box.state.handoff
    is_due = handoff and (handoff.status, handoff.transition_key) == ("approved", recorded.transition_key)
    return c.TakeEdge(handoff.edge_id) if handoff and is_due and box.state.is_moving else None


def _recovery(event: e.Event, before: Turn, course: Course) -> Input | None:
    command: c.RetrySteps | c.PassStep | c.RepairStep | c.DecideEffect | c.RequeueStep | c.Compensate
    match event:
        case e.StepRetried(run, step_id, fresh_attempts=True):
            repeats = before.state.runs[run].steps[step_id].status == "uncertain"
            command = c.DecideEffect(run, step_id, "repeat") if repeats else c.RetrySteps(run, step_id)
        case e.StepCompleted(run, step_id, by_hand="passed", output=output) | e.StepCorrected(run, step_id, output):
            command = c.PassStep(run, step_id, before.read(output))
        case e.EffectRuledOut(run, step_id):
            command = c.DecideEffect(run, step_id, "did_not_happen")
        case e.StepCompleted(run, step_id) if step_id in before.state.runs[run].steps_in_doubt:
            # A person's word that it happened, or its worker's, come late.
            command = c.DecideEffect(run, step_id, "it_happened", before.read(event.output))
        case e.StepRepaired(run, step_id):
            command = c.RepairStep(run, step_id, before.read(event.definition))
        case e.StepsRequeued(run, step_ids):
            command = c.RequeueStep(run, step_ids[0])
        case e.CompensationStarted(run):
            command = c.Compensate(run)
        case _:
            return None
    stay, step_id = course.run_stays[command.run], getattr(command, "step_id", "")
    # It waits for the step to stand as it really did: a person retries a failure, and never a success.
    real = before.state.runs[command.run]
    status = real.steps[step_id].status if step_id in real.steps else None

    def make(box: Sandbox, replayed: Course) -> c.Command | None:
        for number, run in box.state.runs.items():
            is_as_it_was = (run.steps[step_id].status if step_id in run.steps else None) == status
            if replayed.run_stays[number] == stay and is_as_it_was and (step_id or run.status() == real_status):
                return replace(command, run=number)
        return None

    real_status = real.status()
    return Input(make, stay)
