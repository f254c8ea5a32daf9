"""What a goal is waiting for: found once from its state alone, and said in a few words for the row of a list."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from console.pages.phrases import words
from goals.kernel.run_state import Run, StepStatus
from goals.kernel.state import State, Wait
from orchestrations.spec.workflow import UNDO_PREFIX, item_in

Cause: TypeAlias = Literal[
    "uncertain",
    "failed",
    "held",
    "drafted",
    "child",
    "ended",
    "paused",
    "undone",
    "handoff",
    "wait",
    "open",
    "backoff",
    "edge",
    "moving",
]


@dataclass(frozen=True)
class Blocker:
    cause: Cause
    run: Run | None = None
    step_id: str = ""
    wait: Wait | None = None
    others: int = 0  # more steps or waits that hold the goal up


def blocker(state: State) -> Blocker:
    """Picks, of all that is open, what a person most needs to know."""
    if state.ending:
        return Blocker("ended")
    if state.pause:
        return Blocker("paused")
    if stuck := _step_in(state, "uncertain", "uncertain") or _step_in(state, "failed", "failed"):
        return stuck
    if state.run and (held := list(state.run.held_steps)):
        return Blocker("held", state.run, held[0], others=len(held) - 1)
    if drafted := _step_in(state, "drafted", "drafted"):
        return drafted
    if state.run and state.run.undo_order and state.run.next_undo is None:
        return Blocker("undone")
    if state.handoff:
        return Blocker("handoff")
    waits = sorted(state.waits.values(), key=lambda wait: wait.kind != "approval")
    busy = _step_in(state, "open", "open") or _step_in(state, "backoff", "backoff")
    if state.run and (out := [step_id for step_id, step in state.run.unsettled.items() if step.has_child_out]):
        busy = busy or Blocker("child", state.run, out[0], others=len(out) - 1)
    if waits and (waits[0].kind == "approval" or not busy):
        return Blocker("wait", wait=waits[0], others=len(waits) - 1)
    return busy or Blocker("moving" if state.visit.awaiting_since_ms is None else "edge")


def _step_in(state: State, status: StepStatus, cause: Cause) -> Blocker | None:
    run = state.run
    if run is None:
        return None
    # Once a run is being undone or is over, only its undoing can fail in a way that holds anything up.
    only_undoing = status == "failed" and bool(run.undo_order or run.outcome)
    found = [step_id for step_id in run.steps_in(status) if step_id.startswith(UNDO_PREFIX) or not only_undoing]
    return Blocker(cause, run, found[0], others=len(found) - 1) if found else None


def short(state: State) -> str:
    found = blocker(state)
    step_id, index = item_in(found.step_id) or (found.step_id, None)
    step = words(step_id.removeprefix(UNDO_PREFIX)) + ("" if index is None else f", item {index + 1}")
    step = f"Undo {step}" if step_id.startswith(UNDO_PREFIX) else step
    if found.wait:
        return _waiting(state, found.wait)
    if state.ending:
        return ("Merged" if state.case.merge else "Closed") if state.case else state.ending.status.capitalize()
    if state.pause:
        causes = {"limit": "Budget spent", "edge": "A transition failed", "terminal": "Paused for review"}
        return causes.get(state.pause.cause, f"Paused by {state.pause.by}")
    if state.handoff and found.cause == "handoff":
        return "Approval to move on" if state.handoff.status == "pending_approval" else "Approved, not yet moved on"
    if found.run and found.cause == "open":
        job = found.run.steps[found.step_id].job
        doing = "Running" if found.run.steps[found.step_id].lease else "Waiting to run"
        return f"Task: {step}" if job and job.kind == "task" else f"{doing}: {step}"
    return {
        "uncertain": f"Did it happen? {step}",
        "failed": f"Failed: {step}",
        "held": f"Held: {step}",
        "child": f"A child goal: {step}",
        "drafted": "A draft to review",
        "backoff": f"Retrying: {step}",
        "undone": "Undone, and cannot go on",
        "edge": "A choice of next step",
        "moving": "Closing" if state.case and state.case.closing else "Working",
    }[found.cause]


def _waiting(state: State, wait: Wait) -> str:
    if (case := state.case) and wait.kind == "inbox":
        if case.details.snoozed_until_ms is not None:
            return "The end of a snooze"
        if case.details.taken_over:
            return "Taken over by a person"
        if not case.pending.keys().isdisjoint(wait.types):
            return "Gathering messages"
        return "A reply from us" if case.tally.unanswered else "The customer"
    return f"{ {'approval': 'Approval', 'timer': 'Timer'}.get(wait.kind, 'Outside event') }: {wait.title}"
