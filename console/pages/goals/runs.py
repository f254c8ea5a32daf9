"""A run's steps, and a goal's waits and handoffs, as the goal page lists them."""

from collections.abc import Sequence
from dataclasses import dataclass

from console.pages.goals.controls import Control
from console.pages.goals.names import node_title, trigger_title
from console.pages.phrases import counted, plain, words
from goals.kernel.rules.waits import is_timeout_running
from goals.kernel.run_state import Failure, Run, StepState
from goals.kernel.state import Handoff, Wait
from goals.kernel.turn import Turn
from goals.kernel.values import Value
from orchestrations.spec.actions import ACTIONS, ReplyAction
from orchestrations.spec.documents import Json
from orchestrations.spec.workflow import UNDO_PREFIX, Step, item_in

ITEMS_SHOWN = 10
JOURNAL_SHOWN = 30

# A status of the kernel's → the state whose badge it gets, and its word.
_STEP_LOOKS = {
    "pending": ("queued", "About to start"),
    "open": ("running", "Running"),
    "backoff": ("retrying", "Will retry"),
    "uncertain": ("uncertain", "May have happened"),
    "drafted": ("approval", "Draft to review"),
    "each": ("running", "Under way"),
}
_DECISION_LOOKS = {"approve": ("approved", "Approved"), "deny": ("denied", "Denied"), "reject": ("denied", "Rejected")}
_RUN_LOOKS = {
    "awaiting_approval": ("approval", "Needs approval"),
    "blocked": ("uncertain", "Blocked"),
    "paused": ("waiting", "Waiting"),
}
_HANDOFF_LOOKS = {
    "consumed": ("taken", "Taken"),
    "dead_lettered": ("cancelled", "Dropped"),
    "pending_approval": ("approval", "Needs approval"),
}
KIND_WORDS = {
    **{kind: action.label for kind, action in ACTIONS.items()},
    "timer": "Timer",
    "approval": "Approval",
    "external_condition": "Outside event",
    "webhook": "Webhook",
    "inbox": "Inbox",
}


@dataclass(frozen=True)
class Note:
    """An entry of a worker's journal."""

    title: str
    value: Json


@dataclass(frozen=True)
class StepRow:
    view: Turn
    run: Run
    place: int
    step_id: str
    definition: Step
    controls: Sequence[Control]

    @property
    def state(self) -> StepState | None:
        return self.run.steps.get(self.step_id)

    @property
    def badge(self) -> tuple[str, str]:
        step = self.state
        if step is None:
            return "not_started", "Not started"
        if step.is_held:
            return "held", "Held"
        if step.status == "each" and (failed := sum(item.status == "failed" for item in self._items)):
            return "failed", f"{failed:,} failed"
        if step.status == "open" and step.job and step.job.kind == "task" and step.lease is None:
            return "queued", "In the queue"
        if step.status == "waiting" and self.definition.is_approval:
            return "approval", "Needs approval"
        if step.status == "done" and (outcome := self._outcome(step)):
            return outcome
        return _STEP_LOOKS.get(step.status, (step.status, words(step.status)))

    @property
    def item_number(self) -> int | None:
        return item[1] + 1 if (item := item_in(self.step_id)) else None

    @property
    def _items(self) -> list[StepState]:
        return list(self.run.items_of(self.step_id).values())

    def _outcome(self, step: StepState) -> tuple[str, str] | None:
        """Says how a step ended, where "Done" would say too much."""
        is_reply = isinstance(self.definition.action, ReplyAction)
        if not (step.decision or is_reply or step.failures):
            return None
        match self.output:
            case {"decision": _, "actor": None} if step.decision:
                return "skipped", "Not needed"
            case {"decision": decision} if step.decision:
                return _DECISION_LOOKS.get(decision, ("done", words(decision)))
            case {"error": error, "status": _} if step.failures and error == step.failures[-1].error:
                return "stale", "Failed, and went on"
            case {"sent": False} if is_reply:
                return "skipped", "Not sent"
        return None

    @property
    def draft(self) -> str:
        return self.view.read(self.state.draft.text) if self.state and self.state.draft else ""

    @property
    def kind(self) -> str:
        doer = (self.state and self.state.job) or self.definition.waits_for or self.definition.action
        return KIND_WORDS[doer.kind] if doer else "Step"

    @property
    def attempts(self) -> str:
        step = self.state
        if step and step.fan:
            unlisted = len(self._items) - ITEMS_SHOWN
            more = f", {unlisted:,} open and not listed" if unlisted > 0 else ""
            return f"{step.fan.finished:,} of {counted(step.fan.count, 'item')} finished{more}"
        if step is None or step.job is None or step.child or (step.attempt == 1 and step.status == "done"):
            return ""
        return f"attempt {step.attempt} of {step.attempts_forgiven + self.definition.retries.max_attempts}"

    @property
    def took_ms(self) -> int | None:
        step = self.state
        return _rounded(step.changed_at_ms - step.started_at_ms) if step and step.status == "done" else None

    @property
    def failures(self) -> list[Failure]:
        failures = reversed(self.state.failures) if self.state else ()
        return [Failure(failure.attempt, plain(failure.error), failure.at_ms) for failure in failures]

    @property
    def request(self) -> Json:
        return self.view.read(self.state.job.request) if self.state and self.state.job else None

    @property
    def output(self) -> Json:
        if self.state and (fan := self.state.fan):
            return self.view.read(Value(items=(fan.first, min(fan.count, ITEMS_SHOWN))))
        return self.view.read(self.state.output) if self.state else None

    @property
    def journal(self) -> list[Note]:
        return [_note(self.view.read(value)) for value in self.state.journal[-JOURNAL_SHOWN:]] if self.state else []

    @property
    def is_repaired(self) -> bool:
        return self.step_id in self.run.repairs


def _items_shown(run: Run, step_id: str) -> list[str]:
    """Picks a few of a step's unfinished items, those that need someone first."""
    items = run.items_of(step_id) if step_id in run.steps and run.steps[step_id].fan else {}
    return sorted(items, key=lambda one: items[one].status not in ("failed", "uncertain", "held"))[:ITEMS_SHOWN]


def _rounded(length_ms: int) -> int:
    return length_ms if length_ms < 1_000 else round(length_ms, -3)


def _note(entry: Json) -> Note:
    match entry:
        case {"type": "model_turn"}:
            return Note("The model answered", entry.get("text") or None)
        case {"type": "tool_started", "tool": tool}:
            return Note(f"Called {tool}", entry.get("arguments"))
        case {"type": "tool_finished", "tool": tool}:
            return Note(f"{tool} {'failed' if entry.get('is_error') else 'answered'}", entry.get("result"))
    return Note("Progress", entry)


@dataclass(frozen=True)
class RunRow:
    view: Turn
    run: Run
    controls: Sequence[Control] = ()

    @property
    def title(self) -> str:
        return node_title(self.view, self.run.node_id, self.run.version)

    @property
    def badge(self) -> tuple[str, str]:
        status = self.run.status()
        if status == "blocked" and self.run.held_steps:
            return "held", "Held"
        if status == "awaiting_approval" and not self.run.open_approvals:
            return _STEP_LOOKS["drafted"]
        return _RUN_LOOKS.get(status, (status, words(status)))

    @property
    def input(self) -> Json:
        return self.view.read(self.run.input)

    @property
    def steps(self) -> list[StepRow]:
        run = self.run
        on_steps = [it for it in self.controls if it.action.kind in ("correct", "requeue") and it.run is run]
        wholes = [*self.view.workflow(run).steps, *(UNDO_PREFIX + step_id for step_id in run.undo_order)]
        return [
            StepRow(
                self.view,
                run,
                place,
                step_id,
                self.view.step(run, step_id),
                [it for it in on_steps if it.step_id == step_id],
            )
            for place, whole in enumerate(wholes)
            for step_id in (whole, *_items_shown(run, whole))
        ]


@dataclass(frozen=True)
class WaitRow:
    view: Turn
    wait: Wait

    @property
    def kind(self) -> str:
        return KIND_WORDS[self.wait.kind]

    @property
    def badge(self) -> tuple[str, str]:
        status = self.wait.status
        if self.wait.waived:
            return "skipped", "Not needed"
        return ("done", "Ended" if self.wait.kind == "timer" else "Answered") if status == "woken" else (status, "")

    @property
    def is_open(self) -> bool:
        return self.wait.closed_cursor is None

    @property
    def is_timeout_running(self) -> bool:
        return is_timeout_running(self.view.state, self.wait)

    @property
    def trigger(self) -> str:
        if self.wait.hook is None:
            return ""
        name, trouble = trigger_title(self.view, self.wait.hook)
        return f"{name}, which {trouble}" if trouble else name

    @property
    def lasted_ms(self) -> int:
        return _rounded(self.wait.updated_at_ms - self.wait.created_at_ms)

    @property
    def facts(self) -> Json:
        """Lists what a wait is matched by, and its answer. An inbox's answer is only positions in the conversation."""
        result = None if self.wait.kind in ("inbox", "timer") else self.view.read(self.wait.result)
        facts = {"waits_for": self.view.read(self.wait.key), **(result or {})}
        return {name: value for name, value in facts.items() if value is not None}


@dataclass(frozen=True)
class HandoffRow:
    view: Turn
    handoff: Handoff

    @property
    def source(self) -> str:
        return node_title(self.view, self.handoff.source_node_id, self.handoff.version)

    @property
    def target(self) -> str:
        return node_title(self.view, self.handoff.target_node_id, self.handoff.version)

    @property
    def badge(self) -> tuple[str, str]:
        return _HANDOFF_LOOKS.get(self.handoff.status, (self.handoff.status, ""))

    @property
    def value(self) -> Json:
        return self.view.read(self.handoff.artifact.value)
