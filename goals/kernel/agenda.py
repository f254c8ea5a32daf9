"""What is due for a goal, from its state alone. The engine keeps its due rows equal to this."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from goals.kernel import services
from goals.kernel.rules import budgets, clocks, handoffs, inbox, jobs, waits
from goals.kernel.state import State
from goals.kernel.turn import Deadline
from goals.kernel.values import Frozen

DueKind: TypeAlias = Literal[
    "timer", "task", "effect", "lease", "retry", "webhook", "reply", "child", "parent", "merge"
]

REPLIES_QUEUE, CLOCKS_QUEUE = "replies", "clocks"


class Due(Frozen):
    kind: DueKind
    number: int  # of the job or wait; 0 for the goal's timer and for the one reply on its way, 1 for its clocks
    at_ms: int
    queue: str = ""  # a task's queue, an effect's services, or the digest by which a webhook delivery finds its wait
    ready: bool = True  # a task is listed while it is held or paused, but cannot be claimed
    lease: str = ""  # by which its worker's heartbeat finds it


def deadlines(state: State) -> Iterator[Deadline]:
    """Lists all of a goal's deadlines. Of two at the same instant, the earlier here fires first."""
    for rule in (budgets, clocks, jobs, handoffs, inbox, waits):
        yield from rule.deadlines(state)


def next_deadline(state: State) -> Deadline | None:
    return min(deadlines(state), key=lambda deadline: deadline.at_ms, default=None)


def _timers(state: State) -> list[Due]:
    """Gives clocks a row of their own, so that a rung never waits in a backlog behind its goal's other deadlines."""
    if state.yielded:
        own_ms, clocks_ms = [state.at_ms], []
    else:
        coming = list(deadlines(state))
        own_ms = [deadline.at_ms for deadline in coming if deadline.kind not in ("breach", "rung")]
        clocks_ms = [deadline.at_ms for deadline in coming if deadline.kind in ("breach", "rung")]
    due = [Due("timer", 0, min(own_ms))] if own_ms else []
    if clocks_ms:
        due.append(Due("timer", 1, min(clocks_ms), CLOCKS_QUEUE))
    return sorted(due, key=lambda one: one.at_ms)


def _steps(state: State) -> Iterator[Due]:
    for run in state.runs.values():
        for step in run.steps_in("open", "backoff").values():
            if (job := step.job) is None:
                continue
            called, ready = services.joined(job.services), step.lease is None and not (state.pause or step.is_held)
            if step.status == "backoff":
                if step.outage_since_ms is not None and ready:
                    yield Due("retry", job.number, step.changed_at_ms, called)
            elif job.kind == "task":
                yield Due("task", job.number, step.started_at_ms, job.queue, ready)
            elif ready:
                is_retried = 0 < step.attempts_forgiven == step.attempt - 1 and step.outage_since_ms is None
                gates = (*job.services, services.RETRIED) if is_retried else job.services
                yield Due("effect", job.number, step.changed_at_ms, services.joined(gates))
            elif step.lease and step.lease.has_heartbeat:
                yield Due("lease", job.number, step.lease.expires_at_ms, called, lease=step.lease.digest)


def _family(state: State) -> Iterator[Due]:
    for run in state.runs.values():
        for step in run.steps_in("waiting").values():
            if step.child and step.job and step.child.stage in ("starting", "stopping"):
                yield Due("child", step.job.number, step.changed_at_ms, step.child.stage)
    if state.ending and state.parent and state.parent.is_waiting:
        yield Due("parent", 0, state.ending.at_ms)


def agenda(state: State) -> list[Due]:
    due = [*_timers(state), *_steps(state), *_family(state)]
    due += [
        Due("webhook", wait.number, wait.created_at_ms, wait.hook.digest) for wait in state.waits.values() if wait.hook
    ]
    if state.case and not state.case.superseded and (outbox := state.case.tally.outbox):
        due.append(Due("reply", 0, outbox.due_at_ms, REPLIES_QUEUE))
    if state.case and state.case.has_to_carry:
        due.append(Due("merge", 0, state.at_ms))
    return due
