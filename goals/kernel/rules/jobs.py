"""Steps in a worker's hands: leases, results, retries, and effects that may or may not have happened."""

from collections.abc import Iterator
from functools import partial

from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel import interruptions, journal, moves
from goals.kernel.backoff import backoff_ms
from goals.kernel.commands import Outcome
from goals.kernel.refusals import TaskConflict, TaskNotFound
from goals.kernel.run_state import Lease, Run, StepState
from goals.kernel.state import State
from goals.kernel.turn import Deadline, Turn
from goals.kernel.values import NO_USAGE, Usage
from orchestrations.spec.documents import digest
from orchestrations.tenancy.actor import ENGINE

ERROR_CHARS = 2_000
LONGEST_BACKOFF_MS = 3_600_000
# A step with no retry policy waits so long for a service that is down. Its back-off stays short, so that it goes on
# soon after the service does: the service's gate is what spares that.
OUTAGE_MS, LONGEST_OUTAGE_BACKOFF_MS = 3_600_000, 15_000
TIMED_OUT, WORKER_LOST = "The attempt timed out.", "The worker was lost: its lease ran out."


def deadlines(state: State) -> Iterator[Deadline]:
    for run in state.runs.values():
        for step_id, step in run.unsettled.items():
            if step.retry_at_ms is not None:
                yield Deadline(step.retry_at_ms, "retry", step_id, partial(_end_backoff, run.number, step_id))
            elif step.lease and step.lease.has_heartbeat:
                if (at_ms := step.lease.timeout_at_ms) is not None:
                    yield Deadline(at_ms, "lease", step_id, partial(_lose, run.number, step_id, TIMED_OUT))
            elif step.lease and step.job:
                expires_at_ms = state.renewals.get(step.job.number, step.lease.expires_at_ms)
                timeout_at_ms = step.lease.timeout_at_ms
                timed_out = timeout_at_ms is not None and timeout_at_ms <= expires_at_ms
                error = TIMED_OUT if timed_out else WORKER_LOST
                at_ms = min(expires_at_ms, timeout_at_ms or expires_at_ms)
                yield Deadline(at_ms, "lease", step_id, partial(_lose, run.number, step_id, error))


def _end_backoff(run: int, step_id: str, turn: Turn) -> None:
    turn.emit(e.StepRetried(run, step_id))


def _lose(run: int, step_id: str, error: str, turn: Turn) -> None:
    _attempt_failed(turn, turn.state.runs[run], step_id, error, did_nothing=False)


def lose(turn: Turn, command: c.LoseJob) -> Outcome:
    run, step_id, step = _open_job(turn, command.job)
    if not (step.lease and step.lease.has_heartbeat):
        raise TaskConflict("No worker of ours holds this step.")
    _lose(run.number, step_id, WORKER_LOST, turn)
    return Outcome("failed", command.job)


def claim(turn: Turn, command: c.ClaimJob) -> Outcome:
    run, step_id, step = _open_job(turn, command.job)
    if step.lease or turn.state.pause:
        raise TaskConflict("Another worker holds this task." if step.lease else "This task's goal is paused.")
    if step.is_held:
        raise TaskConflict("This task is held until a person has read what is new on its case.")
    if step.job and step.job.kind == "agent" and (spent := moves.spent_budget(turn.state)):
        moves.apply_limit(turn, spent)
        raise TaskConflict(spent)
    timeout_ms = turn.step(run, step_id).timeout_ms
    timeout_at_ms = None if timeout_ms is None else turn.now_ms + timeout_ms + command.grace_ms
    expires_at_ms = turn.now_ms + command.lease_ms
    mark = fingerprint(command.lease)
    lease = Lease(turn.actor.name, mark, command.lease_ms, expires_at_ms, timeout_at_ms, command.has_heartbeat)
    turn.emit(e.StepClaimed(run.number, step_id, lease))
    return Outcome("claimed", command.job)


def renew(turn: Turn, command: c.RenewLease) -> Outcome:
    _, _, step = _held_job(turn, command)
    if step.lease is None:
        raise TaskConflict("Nobody holds this task, so there is no lease to renew.")
    turn.state.renewals[command.job] = turn.now_ms + step.lease.length_ms
    return Outcome("renewed", command.job)


def record_progress(turn: Turn, command: c.RecordProgress) -> Outcome:
    run, step_id, step = _held_job(turn, command)
    stop, entry = _reason_to_stop(turn, run, step_id), command.entry
    if entry["type"] == "tool_started":
        return Outcome(stop or journal.begin_call(turn, run, step_id, entry), command.job)
    if entry["type"] == "handed_over":
        return Outcome(stop or journal.hand_over(turn, run, step_id, entry), command.job)
    if step.journal[-1:] != (turn.keep(entry),):  # sent again by a worker that never heard whether it was committed
        journal.add(turn, run, step_id, entry, command.usage)
    if entry["type"] == "summarized":
        journal.summarize(turn, entry)
    return Outcome(_reason_to_stop(turn, run, step_id) or journal.RECORDED, command.job)


def _reason_to_stop(turn: Turn, run: Run, step_id: str) -> str | None:
    """Says why a worker must begin no further call to a model or a tool."""
    if run.has_abandoned(step_id):
        return "cancelled"
    if moves.spent_budget(turn.state):
        return "budget_spent"
    return "paused" if turn.state.pause else None


def complete(turn: Turn, command: c.CompleteJob) -> Outcome:
    run, step_id, step = _answered_late(turn, command) or _held_job(turn, command)
    if problem := moves.rejection_of(turn.step(run, step_id), command.output):
        _attempt_failed(turn, run, step_id, problem, did_nothing=False, usage=command.usage)
        return Outcome("rejected", command.job)
    output = turn.keep(command.output)
    turn.emit(
        e.StepCompleted(
            run.number,
            step_id,
            output,
            command.usage,
            acted=_acts(step),
            by_person=command.decides,
            decides=command.decides,
        )
    )
    if command.decides and run is turn.state.run:
        interruptions.cover(turn, "task")
    return Outcome("completed", command.job)


def fail(turn: Turn, command: c.FailJob) -> Outcome:
    run, step_id, _ = _held_job(turn, command)
    _attempt_failed(
        turn,
        run,
        step_id,
        command.error,
        did_nothing=command.did_nothing,
        retryable=command.retryable,
        retry_after_ms=command.retry_after_ms,
        usage=command.usage,
        postponed=command.postponed,
        http_status=command.http_status,
        outage_ms=command.outage_ms if command.retryable and command.did_nothing and not command.postponed else None,
    )
    return Outcome("failed", command.job)


def _answered_late(turn: Turn, command: c.CompleteJob) -> tuple[Run, str, StepState] | None:
    """Finds the uncertain step that our own worker, kept from reporting by an outage, may still settle."""
    if turn.actor != ENGINE:
        return None
    for run in turn.state.runs.values():
        for step_id, step in run.steps_in("uncertain").items():
            if step.job and step.job.number == command.job and step.lapsed_lease == fingerprint(command.lease):
                return run, step_id, step
    return None


def _acts(step: StepState) -> bool:
    """Says whether the attempt may have changed the world.

    A model changes nothing until it calls a tool, and each call is recorded before it is made.
    """
    return step.job is not None and step.job.acts and (step.job.kind != "agent" or step.acted or step.is_calling)


def _open_job(turn: Turn, number: int) -> tuple[Run, str, StepState]:
    for run, step_id, step in turn.state.open_jobs():
        if step.job and step.job.number == number and (step.job.kind == "task" or turn.actor == ENGINE):
            return run, step_id, step
    if not 1 <= number <= turn.state.job_count:
        raise TaskNotFound("There is no such task.")
    raise TaskConflict("This task's goal has ended." if turn.state.ending else "This task is not open.")


def _held_job(turn: Turn, command: c.JobCommand) -> tuple[Run, str, StepState]:
    """Finds a job under its lease.

    Only that of the attempt under way counts, and none is needed where nobody holds it.
    """
    run, step_id, step = _open_job(turn, command.job)
    if command.lease is None and step.lease:
        raise TaskConflict("A worker holds this task, so its `lease` is needed.")
    if command.lease is not None and (step.lease is None or step.lease.digest != fingerprint(command.lease)):
        raise TaskConflict("This `lease` is stale.")
    return run, step_id, step


def require_unheld(turn: Turn, number: int) -> None:
    """Refuses a task that a worker holds, since a person finishes one without a lease."""
    if lease := _open_job(turn, number)[2].lease:
        raise TaskConflict(f"{lease.holder} is working on this task.")


def fingerprint(lease: str | None) -> str:
    return digest(lease)[:16]


def _attempt_failed(
    turn: Turn,
    run: Run,
    step_id: str,
    error: str,
    *,
    did_nothing: bool,
    retryable: bool = True,
    retry_after_ms: int = 0,
    usage: Usage = NO_USAGE,
    postponed: bool = False,
    http_status: int | None = None,
    outage_ms: int | None = None,
) -> None:
    step, definition = run.steps[step_id], turn.step(run, step_id)
    failed = partial(
        e.StepFailed,
        run.number,
        step_id,
        step.attempt,
        error[:ERROR_CHARS],
        usage=usage,
        http_status=http_status,
        outage_ms=outage_ms,
    )
    attempts, policy = step.attempt - step.attempts_forgiven, definition.retries
    abandoned = run.has_abandoned(step_id)
    may_have_acted = _acts(step) and not did_nothing and not journal.is_between_calls(turn, step)
    if abandoned and moves.is_accounted_for(turn, run, step_id):
        turn.emit(e.StepCancelled(run.number, step_id, usage=usage))
    elif (may_have_acted and not definition.idempotent) or (abandoned and (may_have_acted or step.acted)):
        turn.emit(failed("uncertain"))
    elif postponed and not abandoned:
        turn.emit(failed("backoff", turn.now_ms))
    elif outage_ms is not None and definition.retry_policy is None and not abandoned:
        since_ms = step.outage_since_ms or turn.now_ms - outage_ms
        if turn.now_ms - since_ms < OUTAGE_MS:
            retry_at_ms = turn.now_ms + max(retry_delay_ms(turn, run, step_id, waits_out=True), retry_after_ms)
            turn.emit(failed("backoff", retry_at_ms, waited_out=True))
        else:
            moves.fail_for_good(turn, run, failed("failed"))
    elif retryable and attempts < policy.max_attempts and not abandoned:
        retry_at_ms = turn.now_ms + max(retry_delay_ms(turn, run, step_id), retry_after_ms)
        turn.emit(failed("backoff", retry_at_ms, may_have_acted=may_have_acted))
    else:
        moves.fail_for_good(turn, run, failed("failed", may_have_acted=may_have_acted))
    if may_have_acted and step.journal:
        journal.remember(turn, run, step, turn.read(step.journal[-1]))


def retry_delay_ms(turn: Turn, run: Run, step_id: str, *, waits_out: bool = False) -> int:
    """Gives the wait before the next attempt.

    Its jitter owes nothing to other events, so a backtest of some other change keeps the times of retries.
    """
    step, initial_ms = run.steps[step_id], turn.step(run, step_id).retries.initial_delay_ms
    seed = f"{turn.state.goal_id}/{step_id}/{step.attempt}"
    if waits_out:
        return backoff_ms(initial_ms, step.attempt, LONGEST_OUTAGE_BACKOFF_MS, seed=seed)
    return backoff_ms(initial_ms, step.attempt - step.attempts_forgiven, LONGEST_BACKOFF_MS, seed=seed)
