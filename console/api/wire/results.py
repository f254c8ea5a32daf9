"""What the routes that change a goal answer."""

from console.api.wire.records import Records
from goals.engine import Committed
from goals.kernel import events as e
from goals.kernel import ids, interruptions
from goals.kernel.run_state import Run
from goals.kernel.scope import message_record
from goals.kernel.state import Handoff, Wait
from goals.queries.goal_queries import OpenJob
from orchestrations.spec.documents import Json
from orchestrations.tenancy.models import Workspace


def started(done: Committed, workspace: Workspace) -> Json:
    records, state = Records(done.view, workspace), done.view.state
    first = done.view.record(Run, 1) if state.run_count else None
    root_run_id = records.id("run", 1) if first and not first.handoff else ""
    return {**records.goal_envelope(), "root_run_id": root_run_id, "replayed": done.repeated}


def _handoff(done: Committed) -> Handoff:
    handoff = done.view.record(Handoff, done.outcome.number)
    assert handoff is not None
    return handoff


def transitioned(done: Committed, workspace: Workspace) -> Json:
    records, handoff = Records(done.view, workspace), _handoff(done)
    result = {"outcome": "pending_approval", "handoff": records.handoff(handoff), "goal": records.goal()}
    if handoff.status != "consumed":
        return result
    run = done.view.record(Run, handoff.consumed_by_run)
    return result | {
        "outcome": "committed",
        "commit": "Committed" if done.outcome.word == "committed" else "AlreadyCommitted",
        "downstream_run_id": records.consumer_id(handoff),
        "link": run and records.link(run),
    }


def decided(done: Committed, workspace: Workspace) -> Json:
    return {"handoff": Records(done.view, workspace).handoff(_handoff(done))}


def resolved(done: Committed, workspace: Workspace) -> Json:
    wait = done.view.record(Wait, done.outcome.number)
    assert wait is not None
    return {"goal_id": done.view.state.goal_id, "wait": Records(done.view, workspace).wait(wait)}


def cancelled(done: Committed, workspace: Workspace) -> Json:
    records, applied = Records(done.view, workspace), done.outcome.word == "cancelled"
    events = [entry.event for entry in done.entries if applied and entry.actor]
    runs = [records.id("run", event.run) for event in events if isinstance(event, e.RunCancelled)]
    return {
        **records.goal_envelope(),
        "outcome": "Applied" if applied else "AlreadyTerminal",
        "cancelled_run_id": runs[0] if runs else None,
        "cancelled_wait_ids": [
            records.id("wait", event.wait) for event in events if isinstance(event, e.WaitCancelled)
        ],
        "dead_lettered_handoff_ids": [
            records.id("handoff", event.handoff) for event in events if isinstance(event, e.HandoffDropped)
        ],
    }


def task(open_job: OpenJob, lease: str | None = None) -> Json:
    view, step, goal_id = open_job.view, open_job.step, open_job.view.state.goal_id
    assert step.job is not None
    return {
        "task_id": ids.of("task", goal_id, step.job.number),
        "goal_id": goal_id,
        "run_id": ids.of("run", goal_id, open_job.run.number),
        "node_id": open_job.step_id,
        "queue": step.job.queue,
        "objective": view.step(open_job.run, open_job.step_id).objective,
        "input": view.read(step.job.request),
        "attempt": step.attempt,
        "effect_key": ids.of("effect", goal_id, step.job.number),
        "lease": lease,
        "held": step.is_held,
        "new_messages": [message_record(one) for one in interruptions.news(view)] if step.is_held else [],
        **open_job.tracing,
    }


def reported(task_id: str, done: Committed) -> Json:
    result = {"task_id": task_id, "outcome": done.outcome.word}
    errors = [entry.event.error for entry in done.entries if entry.actor and isinstance(entry.event, e.StepFailed)]
    return {**result, "detail": errors[0]} if errors and done.outcome.word == "rejected" else result
