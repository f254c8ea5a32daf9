"""Turns a command into events: first whatever is overdue, then the command, then all that follows from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from goals.kernel import actions, agenda, children, codec, customers, history, interventions, merging, updates
from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel.commands import APPLIED, Command, Outcome, Receipt
from goals.kernel.ledger import Ledger, Lookup
from goals.kernel.permissions import authorize
from goals.kernel.rules import (
    budgets,
    clocks,
    duplicates,
    handoffs,
    holds,
    inbox,
    jobs,
    lifecycle,
    outbox,
    recovery,
    steps,
    waits,
)
from goals.kernel.state import State
from goals.kernel.turn import Turn
from orchestrations.errors import Refusal
from orchestrations.spec.updates import Reopen
from orchestrations.tenancy.actor import ENGINE, Actor

# Pure steps and automatic transitions chain under the goal's lock for this many events. A worker does the rest.
CHAIN_EVENTS = 200
# Several times what the largest graph can have overdue at once. Only a rule that is wrong gets this far.
SETTLING_ROUNDS = 5_000


@dataclass(frozen=True)
class Decision:
    """What came of a command. It is stored even with a refusal, since overdue deadlines and `on_limit` happened."""

    state: State
    ledger: Ledger
    outcome: Outcome = APPLIED
    refusal: Refusal | None = None
    receipt: Receipt | None = None  # to keep under the command's key
    repeated: bool = False
    then: c.OpenCase | None = None  # the next generation, to `begin` in the same transaction


def begin(
    command: c.Start | c.OpenCase | c.Import, actor: Actor, now_ms: int, lookup: Lookup, *, settles: bool = True
) -> Decision:
    """Decides a goal's first events. A refusal is raised, since there is nothing to store."""
    authorize(actor, type(command))
    turn = Turn(None, actor, now_ms, lookup)
    outcome = APPLIED
    if isinstance(command, c.Start):
        lifecycle.start(turn, command)
    elif isinstance(command, c.Import):
        outcome = history.open_closed(turn, command)
    else:
        lifecycle.open_case(turn, command)
        if command.event:
            outcome = inbox.receive(turn, command.event)
        elif command.update and not isinstance(command.update.change, Reopen):
            outcome = updates.apply(turn, command.update)
    (_settle if settles else _yield)(turn)
    customers.note_reading(turn)
    then = inbox.next_generation(turn, None)
    return Decision(turn.state, turn.ledger, outcome, receipt=_receipt(command, outcome), then=then)


def decide(
    state: State,
    command: Command,
    actor: Actor,
    now_ms: int,
    lookup: Lookup,
    earlier: Receipt | None = None,
    *,
    settles: bool = True,
) -> Decision:
    """Decides one command, and leaves `state` as it is. `earlier` is the receipt already held under its key, if any.

    Without `settles` it applies the command alone and leaves all else to a worker, for a goal whose rules throw.
    """
    turn = Turn(codec.copy(state), ENGINE, now_ms, lookup)
    if settles:
        if state.yielded:
            turn.emit(e.Continued())
        _settle(turn)
    outcome, refusal, settled_at = APPLIED, None, turn.state.cursor
    turn.actor = actor
    try:
        authorize(actor, type(command), turn.state)
        outcome = _apply(turn, command) if earlier is None else _repeat(turn, command, earlier)
    except Refusal as error:
        refusal = error
    if turn.state.cursor > settled_at:
        (_settle if settles else _yield)(turn)
    customers.note_reading(turn)
    reopening = command if outcome == c.REOPENS else None
    receipt = None if refusal or earlier or reopening else _receipt(command, outcome)
    turn.actor = actor if isinstance(reopening, c.Update) else ENGINE
    then = inbox.next_generation(turn, reopening)
    return Decision(turn.state, turn.ledger, outcome, refusal, receipt, repeated=earlier is not None, then=then)


def refusal_of(view: Turn, command: c.Update) -> Refusal | None:
    """Finds what the update would meet, from whoever is looking. It is tried on a copy."""
    trial = Turn(codec.copy(view.state), view.actor, view.now_ms, view.lookup)
    try:
        authorize(trial.actor, type(command), trial.state)
        _apply(trial, command)
    except Refusal as refusal:
        return refusal
    return None


def _receipt(command: Command, outcome: Outcome) -> Receipt | None:
    idempotency = command.idempotency_key()
    return Receipt(idempotency.content, outcome) if idempotency and command.uses_up_key(outcome) else None


def _repeat(turn: Turn, command: Command, earlier: Receipt) -> Outcome:
    idempotency = command.idempotency_key()
    if idempotency is None or idempotency.content != earlier.content:
        name = "event_id" if isinstance(command, c.Receive) else "idempotency_key"
        raise command.key_reused(f"This `{name}` has been used with other content.")
    return handoffs.transition_again(turn, earlier.outcome) if isinstance(command, c.Transition) else earlier.outcome


def _apply(turn: Turn, command: Command) -> Outcome:
    if isinstance(command, c.Intervene):
        command = interventions.command_for(turn, command)
    elif isinstance(command, c.Act):
        command = actions.command_for(turn, command)
    return _HANDLERS[type(command)](turn, command)


def _yield(turn: Turn) -> None:
    turn.actor = ENGINE
    if not (turn.state.yielded or turn.state.ending):
        turn.emit(e.Yielded())


def _settle(turn: Turn) -> None:
    """Settles in the one fixed order. Deadlines come before new work, so nothing starts that one would have stopped."""
    turn.actor = ENGINE
    limit, has_advanced = turn.state.cursor + CHAIN_EVENTS, False
    for _ in range(SETTLING_ROUNDS):
        if clocks.react(turn):
            continue
        deadline = agenda.next_deadline(turn.state)
        if deadline and deadline.at_ms <= turn.now_ms:
            deadline.fire(turn)
            continue
        if turn.state.yielded:
            return
        if turn.state.cursor >= limit or (has_advanced and turn.state.ending is None and turn.lookup.is_out_of_time()):
            turn.emit(e.Yielded())
        elif not (has_advanced := holds.advance(turn) or steps.advance(turn) or handoffs.advance(turn)):
            return
    raise RuntimeError(f"Its deadlines have not settled after {SETTLING_ROUNDS:,} rounds.")


_HANDLERS: dict[type[Command], Callable[[Turn, Any], Outcome]] = {
    c.Tick: lambda _turn, _command: APPLIED,
    c.Pause: lifecycle.pause,
    c.Resume: lifecycle.resume,
    c.Cancel: lifecycle.cancel,
    c.Upgrade: lifecycle.upgrade,
    c.ExtendBudget: budgets.extend,
    c.CountDraft: budgets.count_draft,
    c.Transition: handoffs.transition,
    c.TakeEdge: handoffs.take_edge,
    c.Complete: handoffs.complete,
    c.DecideHandoff: handoffs.decide,
    c.ResolveWait: waits.resolve,
    c.DecideApproval: waits.decide_approval,
    c.DeliverWebhook: waits.deliver_webhook,
    c.ChildReached: children.reached,
    c.ChildEnded: children.ended,
    c.ParentTold: children.parent_told,
    c.ClaimJob: jobs.claim,
    c.LoseJob: jobs.lose,
    c.RenewLease: jobs.renew,
    c.RecordProgress: jobs.record_progress,
    c.CompleteJob: jobs.complete,
    c.FailJob: jobs.fail,
    c.RetrySteps: recovery.retry,
    c.PassStep: recovery.pass_step,
    c.RequeueStep: recovery.requeue,
    c.RepairStep: recovery.repair,
    c.DecideEffect: recovery.decide_effect,
    c.Compensate: recovery.compensate,
    c.Receive: inbox.receive,
    c.Redact: inbox.log_redaction,
    c.Import: history.add,
    c.GoAhead: holds.go_ahead,
    c.Drop: holds.drop,
    c.Update: updates.apply,
    c.ClaimReply: outbox.claim,
    c.ConfirmReply: outbox.confirm,
    c.DeferReply: outbox.defer,
    c.FailReply: outbox.fail,
    c.ResendReply: outbox.resend,
    c.AdmitDuplicate: duplicates.admit,
    c.AbsorbDuplicate: duplicates.absorb,
    c.AnsweredInDuplicate: duplicates.answered,
    c.ConfirmCarried: merging.confirm,
    c.UndoMerge: merging.undo,
}
