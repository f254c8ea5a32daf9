"""The one write path: lock, read the time, find the receipt, decide, and write it all in one transaction."""

import logging
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from django.db import DatabaseError, InterfaceError, transaction

from goals import traces
from goals.kernel import commands as c
from goals.kernel.agenda import agenda
from goals.kernel.case_state import Details
from goals.kernel.commands import Command, IdempotencyKey, Outcome, Receipt
from goals.kernel.decide import Decision, begin, decide
from goals.kernel.events import Entry
from goals.kernel.permissions import authorize
from goals.kernel.refusals import CaseNotFound, GoalNotFound, StateConflict
from goals.kernel.turn import Turn
from goals.live import topics, wakes
from goals.store import due, logs, reading, sql, writing
from goals.store.reading import StoredGoal, StoredLookup
from goals.store.rows import GoalKeys
from goals.store.writing import Upload
from goals.workers import dispatch
from orchestrations.clock import now_ms
from orchestrations.errors import OrchestrationArchived, OrchestrationNotFound, Refusal
from orchestrations.spec import updates
from orchestrations.spec.documents import Json, digest
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import ENGINE, Actor

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Committed:
    """A command that has been committed."""

    keys: GoalKeys
    view: Turn  # the goal afterwards; for a case, its newest generation
    outcome: Outcome
    entries: Sequence[Entry] = ()
    repeated: bool = False  # its key had been used, so it only reports
    created: bool = False
    refusal: Refusal | None = None

    def or_raise(self) -> "Committed":
        """Raises the refusal, if any.

        It is called after the transaction, so that what was overdue commits all the same.
        """
        if self.refusal:
            raise self.refusal
        return self


class Decided(NamedTuple):
    """A decision that is still to be written."""

    keys: GoalKeys
    before: StoredGoal | None
    decision: Decision
    command: Command
    actor: Actor

    @property
    def is_change(self) -> bool:
        before, decision = self.before, self.decision
        is_renewed = before is not None and decision.state.renewals != before.state.renewals
        return before is None or is_renewed or bool(decision.ledger.entries or before.fault)


class Opening(NamedTuple):
    """What a caller asks of a new goal."""

    objective: str
    key: str
    metadata: Json = None
    version: int | None = None

    def idempotency_key(self) -> IdempotencyKey:
        return IdempotencyKey("start", self.key, digest([self.version, self.objective, self.metadata]))


def execute(caller: Caller, goal_id: str, command: Command) -> Committed:
    return execute_as(caller.actor, caller.workspace.pk, goal_id, command)


def execute_as(actor: Actor, workspace_pk: int, goal_id: str, command: Command) -> Committed:
    with transaction.atomic():
        goal = reading.lock_goal(workspace_pk, goal_id)
        if goal is None:
            raise GoalNotFound(f"There is no goal `{goal_id}`.")
        done = apply(goal, command, actor)
    return done.or_raise()


def start(
    caller: Caller, orchestration_id: str, objective: str, key: str, metadata: Json = None, version: int | None = None
) -> Committed:
    authorize(caller.actor, c.Start)
    keys, latest, is_archived = _published(caller.workspace.pk, orchestration_id)
    if version is not None and not 1 <= version <= latest:
        raise OrchestrationNotFound(f"`{orchestration_id}` has no published version {version}.")
    idempotency = Opening(objective, key, metadata, version).idempotency_key()
    if is_archived:
        if repeat := _started_before(keys, idempotency, caller.actor):
            return repeat
        raise OrchestrationArchived(f"`{orchestration_id}` is archived, so it starts no goal.")
    return start_at(caller.actor, keys, version or latest, objective, metadata, idempotency)


def start_at(
    actor: Actor,
    keys: GoalKeys,
    version: int,
    objective: str,
    metadata: Json,
    idempotency: IdempotencyKey | None,
    *,
    standalone: bool = False,
) -> Committed:
    command = c.Start(new_goal_id(), version, objective, metadata)
    return _start(actor, keys, command, idempotency, standalone=standalone)


def start_child(actor: Actor, workspace_pk: int, orchestration_id: str, command: c.Start) -> Committed:
    """Starts a goal whose id its parent has chosen, on the latest version, unless it is there already."""
    keys, latest, is_archived = _published(workspace_pk, orchestration_id)
    idempotency = IdempotencyKey("start", f"child:{command.goal_id}", "")
    if repeat := _started_before(keys, idempotency, actor):
        return repeat
    if is_archived:
        raise OrchestrationArchived(f"`{orchestration_id}` is archived, so it starts no goal.")
    return _start(actor, keys, replace(command, version=latest), idempotency)


@transaction.atomic
def _start(
    actor: Actor, keys: GoalKeys, command: c.Start, idempotency: IdempotencyKey | None, *, standalone: bool = False
) -> Committed:
    try:
        decision = begin(command, actor, now_ms(), StoredLookup(keys))
    except Refusal:  # a repeat is still answered, though the newest version would not take it
        if idempotency and (repeat := _started_before(keys, idempotency, actor)):
            return repeat
        raise
    if made := writing.add_goal(keys, decision, idempotency, standalone=standalone):
        return write([Decided(made, None, decision, command, actor)])[0]
    repeat = _started_before(keys, idempotency, actor) if idempotency else None
    assert repeat is not None
    return repeat


def _started_before(keys: GoalKeys, idempotency: IdempotencyKey, actor: Actor) -> Committed | None:
    if (found := reading.started_under(keys.orchestration_pk, idempotency.key)) is None:
        return None
    first, content = found
    if content != idempotency.content:
        raise StateConflict("This `idempotency_key` has started a goal with other content.")
    return Committed(first.keys, Turn(first.state, actor, now_ms(), StoredLookup(first.keys)), c.APPLIED, repeated=True)


def execute_on_case(
    caller: Caller, orchestration_id: str, key: str, command: c.Receive | c.Update, uploads: Sequence[Upload] = ()
) -> Committed:
    return execute_on_case_as(caller.actor, caller.workspace.pk, orchestration_id, key, command, uploads)


def execute_on_case_as(
    actor: Actor, workspace_pk: int, orchestration_id: str, key: str, command: Command, uploads: Sequence[Upload] = ()
) -> Committed:
    """Gives a command to a case's newest generation. Whichever event comes first creates the case."""
    authorize(actor, type(command))
    with transaction.atomic():
        goal = reading.lock_case(workspace_pk, orchestration_id, key)
        done = _open_case(workspace_pk, orchestration_id, key, command, actor) if goal is None else None
        if done is None:
            goal = goal or reading.lock_case(workspace_pk, orchestration_id, key)
            assert goal is not None
            done = apply(goal, command, actor)
        if not (done.refusal or done.repeated):
            writing.add_uploads(done.keys, uploads)
            for change in command.then if isinstance(command, c.Update) else ():
                done = _follow(done, actor, change)
    return done.or_raise()


def _follow(done: Committed, actor: Actor, change: updates.Update) -> Committed:
    """Makes one more update under the same lock, so no message can come between. Its refusal undoes them all."""
    view = done.view
    if isinstance(change, updates.Close) and view.state.ending:
        return done
    command = c.Update(secrets.token_hex(16), change.having_seen(view.last_seq))
    address = done.keys.workspace_pk, view.state.orchestration_id, view.case.details.key
    return replace(done, view=execute_on_case_as(actor, *address, command).view)


@transaction.atomic
def open_case(
    caller: Caller, orchestration_id: str, details: Details, reply: c.Update, uploads: Sequence[Upload]
) -> Committed:
    """Opens a case with a person's first reply."""
    authorize(caller.actor, c.Update)
    keys, version = _taking_cases(caller.workspace.pk, orchestration_id)
    if (made := writing.add_case(keys, details.case_id, details.key)) is None:
        raise StateConflict(f"There is already a case with the key `{details.key}`.")
    done = _generation(made, c.OpenCase(details, version=version, update=reply), caller.actor)
    writing.add_uploads(done.keys, uploads)
    return done


def new_goal_id() -> str:
    return f"goal-{secrets.token_hex(10)}"


def new_case_id() -> str:
    return f"case-{secrets.token_hex(10)}"


def _published(workspace_pk: int, orchestration_id: str) -> tuple[GoalKeys, int, bool]:
    found = reading.orchestration(workspace_pk, orchestration_id)
    if found is None or found[1] == 0:
        raise OrchestrationNotFound(f"There is no published orchestration `{orchestration_id}`.")
    return GoalKeys(workspace_pk, found[0]), found[1], found[2]


def _taking_cases(workspace_pk: int, orchestration_id: str) -> tuple[GoalKeys, int]:
    keys, version, is_archived = _published(workspace_pk, orchestration_id)
    if is_archived:
        raise OrchestrationArchived(f"`{orchestration_id}` is archived, so it opens no new case.")
    return keys, version


def _open_case(workspace_pk: int, orchestration_id: str, key: str, command: Command, actor: Actor) -> Committed | None:
    """Opens a case with its first command, or returns None if a racing event has made the case first."""
    if not isinstance(command, c.Receive):
        raise CaseNotFound(f"`{orchestration_id}` has no case with the key `{key}`.")
    keys, version = _taking_cases(workspace_pk, orchestration_id)
    case_id = new_case_id()
    made = writing.add_case(keys, case_id, key)
    return _generation(made, c.OpenCase(Details(case_id, key, now_ms()), command, version), actor) if made else None


def _generation(keys: GoalKeys, command: c.OpenCase, actor: Actor) -> Committed:
    decision = _despite_faults(command, partial(begin, command, actor, now_ms(), StoredLookup(keys)))
    made = writing.add_goal(keys, decision)
    assert made is not None
    return write([Decided(made, None, decision, command, actor)])[0]


def apply(goal: StoredGoal, command: Command, actor: Actor) -> Committed:
    """Applies a command in the transaction that has locked the goal.

    A refusal is returned, to be raised after the commit.
    """
    return write([judge(goal, command, actor)])[0]


def judge(goal: StoredGoal, command: Command, actor: Actor, longest_chain_s: float | None = None) -> Decided:
    """Decides a command for a goal that is locked, and writes nothing."""
    logs.current_goal.set(goal.state.goal_id)
    lookup = StoredLookup(goal.keys, longest_chain_s)
    deciding = partial(_despite_faults, command, partial(decide, goal.state, command, actor, now_ms(), lookup))
    # A worker's report is fenced, so its repeat is sure to be refused, and only then is its receipt worth reading.
    decision = deciding() if isinstance(command, c.JobCommand) else None
    if decision is None or decision.refusal:
        idempotency = command.idempotency_key()
        earlier = reading.receipt(c.key_owner(goal.state, command), idempotency) if idempotency else None
        decision = decision if decision and not earlier else deciding(earlier)
    return Decided(goal.keys, goal, decision, command, actor)


def _despite_faults(command: Command, deciding: Callable[..., Decision], *more: Receipt | None) -> Decision:
    """Takes a vital command even where the goal's rules throw. A worker then meets the fault, and shows it."""
    try:
        return deciding(*more)
    except Exception as error:
        if isinstance(error, Refusal | DatabaseError | InterfaceError) or not command.is_vital():
            raise
        logger.exception("A goal takes a command without going on from it")
        return deciding(*more, settles=False)


def write(decided: Sequence[Decided]) -> list[Committed]:
    """Writes decisions for different goals of one workspace together, with their receipts and due rows."""
    writes, woken = sql.Writes(), set[str]()
    for one in decided:
        woken |= _stage(writes, one)
    writing.send(writes, [(one.keys, one.decision) for one in decided if one.is_change])
    transaction.on_commit(partial(_announce, decided, woken), robust=True)
    return [_go_on(one) for one in decided]


def _stage(writes: sql.Writes, decided: Decided) -> set[str]:
    """Adds what a decision writes, and returns the topics to wake once that is committed."""
    keys, before, decision, command, _ = decided
    state = decision.state
    logs.current_goal.set(state.goal_id)
    if decision.receipt and (idempotency := command.idempotency_key()):
        writing.add_receipt(writes, c.key_owner(state, command), idempotency, decision.receipt)
    was_due, is_due = agenda(before.state) if before else [], agenda(state)
    woken = set(map(dispatch.topic_of, due.reconcile(writes, keys, was_due, is_due, now_ms())))
    if decided.is_change:
        writing.save(writes, keys, decision, before.state if before else None)
    offers = (new for new in is_due if new.kind == "task" and new.ready and new not in was_due)
    woken |= {topics.queue(keys.workspace_pk, new.queue) for new in offers}
    if decision.ledger.entries:
        woken |= {topics.goal(state.goal_id), topics.workspace(keys.workspace_pk)}
    return woken


def _go_on(decided: Decided) -> Committed:
    """Starts a case's next generation, if there is to be one, and says what came of the command."""
    keys, before, decision, command, actor = decided
    view = Turn(decision.state, actor, now_ms(), StoredLookup(keys).knowing(decision.ledger))
    outcome = decision.outcome
    if then := decision.then:
        following = _generation(
            GoalKeys(keys.workspace_pk, keys.orchestration_pk, keys.case_pk), then, actor if then.cause else ENGINE
        )
        if command.addresses_case:
            keys, view, outcome = following.keys, following.view, following.outcome if then.cause else outcome
    created = before is None and not (isinstance(command, c.OpenCase) and command.details.generation > 1)
    return Committed(keys, view, outcome, decision.ledger.entries, decision.repeated, created, decision.refusal)


def _announce(decided: Sequence[Decided], woken: set[str]) -> None:
    wakes.wake(woken)
    for _, before, decision, command, _ in decided:
        logs.committed(decision.state.goal_id, decision.ledger.entries)
        if spans := traces.spans():
            spans.committed(type(command).__name__, before.state if before else None, decision, traces.caller.get())
