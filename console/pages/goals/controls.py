"""A goal's actions as a page offers them: buttons, what each is about, and why it is disabled."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from urllib.parse import urlencode

from django.urls import reverse

from console.pages.goals import items
from console.pages.goals.names import node_title
from console.pages.goals.since import Since, since
from console.pages.phrases import plain, words
from goals.kernel import actions, fans, ids, interventions, journal
from goals.kernel.actions import Action
from goals.kernel.attention import Need
from goals.kernel.run_state import Run, StepState
from goals.kernel.state import Wait
from goals.kernel.turn import Turn
from orchestrations.spec.documents import Json
from orchestrations.spec.workflow import UNDO_PREFIX, item_in

READ_ONLY = "A replay is read-only."

# Kind → the word on its button, its icon and its tone.
_LOOKS = {
    "pause": ("Pause", "pause", "neutral"),
    "resume": ("Resume", "play", "info"),
    "cancel": ("Cancel the goal", "ban", "danger"),
    "extend_budget": ("Extend the budget", "gauge", "warning"),
    "upgrade": ("Change version", "layers", "neutral"),
    "handoff": ("Decide", "hand", "warning"),
    "approval": ("Decide", "hand", "warning"),
    "wait": ("Answer by hand", "hourglass", "violet"),
    "retry": ("Retry", "circle-x", "danger"),
    "effect": ("Decide", "triangle-alert", "danger"),
    "compensate": ("Undo", "undo-2", "warning"),
    "transition": ("Go", "git-branch", "accent"),
    "go_ahead": ("Go ahead", "circle-pause", "warning"),
    "refuse_call": ("Refuse", "x", "danger"),
    "drop": ("Drop", "ban", "danger"),
    "complete_task": ("Complete", "list-checks", "info"),
    "fail_task": ("Fail", "x", "danger"),
    "pass": ("Pass by hand", "skip-forward", "neutral"),
    "correct": ("Correct the output", "pencil", "neutral"),
    "repair": ("Repair", "wrench", "neutral"),
    "requeue": ("Run again", "rotate-ccw", "neutral"),
}
_DECISION_WORDS = {"repeat": "Do it again", "did_not_happen": "It did not happen"}
_REFUSING = ("deny", "reject")
_LEADING = ("resume", "retry", "complete_task")
_DECISIONS = ("effect", "go_ahead", "retry", "approval", "handoff", "complete_task", "transition", "wait", "compensate")
_COMPANIONS = {
    "complete_task": ("fail_task", "drop"),
    "retry": ("pass", "correct", "repair", "drop"),
    "approval": ("drop",),
    "go_ahead": ("complete_task", "refuse_call", "drop"),
}
_ON_A_HOLD = ("go_ahead", "refuse_call", "drop")
_APART_FROM_THE_CONVERSATION = ("pause", "resume", "extend_budget", "upgrade")


@dataclass(frozen=True)
class Button:
    label: str
    url: str
    style: str


@dataclass(frozen=True)
class Control:
    view: Turn
    action: Action
    is_advertised: bool
    replay: bool = False
    left_out: int = 0  # how many more items of its step wait for the same, and have no row

    @cached_property
    def disabled_reason(self) -> str | None:
        if self.replay:
            return READ_ONLY
        refusal = self.action.refusal(self.view)
        return plain(refusal.detail) if refusal else None

    @cached_property
    def dom_id(self) -> str:
        """Makes an id that is safe and unique: authors' ids may hold anything, and a page may show several goals."""
        return f"action-{sha256(f'{self.view.state.goal_id}/{self.action.id}'.encode()).hexdigest()[:12]}"

    @property
    def verb(self) -> str:
        if self.action.kind == "transition":
            return f"Go to {node_title(self.view, self.view.plan.edges[str(self.action.target_id)].to_node_id)}"
        if self.action.kind == "correct":
            return f"Correct “{self.action.label.partition(': ')[2]}”"
        return _LOOKS[self.action.kind][0]

    @property
    def icon(self) -> str:
        return _LOOKS[self.action.kind][1]

    @property
    def tone(self) -> str:
        return _LOOKS[self.action.kind][2]

    @property
    def title(self) -> str:
        """Says what the action is about, for a row beside its buttons."""
        kind, label = self.action.kind, self.action.label
        if state := {"retry": "Failed", "complete_task": "Task", "go_ahead": "Held"}.get(kind):
            return f"{state}: {label.partition(': ')[2]}"
        if kind == "transition":
            return words(self.view.plan.edges[str(self.action.target_id)].transition_key)
        return self.verb if kind == "cancel" else label

    @property
    def buttons(self) -> list[Button]:
        if not self.action.decisions:
            leads = self.action.kind in _LEADING and not (self.action.kind == "complete_task" and self.is_held)
            style = "primary" if leads else "danger" if self.tone == "danger" else ""
            return [Button(self.verb, self._url(), style)]
        styles = {"approve": "primary"} | dict.fromkeys(_REFUSING, "danger")
        return [Button(self.word_for(it), self._url(decision=it), styles.get(it, "")) for it in self.action.decisions]

    def word_for(self, decision: str) -> str:
        known = _DECISION_WORDS if self.action.kind == "effect" else {}
        return known.get(decision) or words(decision) or self.verb

    def _url(self, **more: str) -> str:
        state = self.view.state
        query = urlencode({"action": self.action.id, **more})
        return f"{reverse('goal_action', args=[state.goal_id])}?{query}"

    @cached_property
    def run(self) -> Run | None:
        """Finds the run that an action on a step belongs to."""
        kind, _, rest = self.action.id.partition(":")
        which, state = rest.partition(":")[0], self.view.state
        if kind in ("retry", "effect", *_ON_A_HOLD):
            return state.runs.get(ids.number_in("run", state.goal_id, which))
        return state.runs.get(int(which)) if which and not self.is_advertised else None

    @property
    def step_id(self) -> str:
        """Names the step that it is about. For a run that is held, that is its first held step."""
        held = self.run.held_steps if self.run and self.action.kind in _ON_A_HOLD else {}
        return next(iter(held), str(self.action.target_id))

    @property
    def step(self) -> StepState | None:
        return self.run.steps.get(self.step_id) if self.run else None

    @property
    def is_held(self) -> bool:
        return self.step is not None and self.step.is_held

    @property
    def wait(self) -> Wait | None:
        state = self.view.state
        is_on_wait = self.action.kind in ("approval", "wait")
        return state.waits.get(ids.number_in("wait", state.goal_id, str(self.action.target_id))) if is_on_wait else None

    @property
    def error(self) -> str:
        step = self.step
        return plain(step.failures[-1].error) if step and step.failures and step.status != "done" else ""

    @cached_property
    def subject(self) -> Json:
        """Returns what is being approved, what a task or a doubtful step was asked to do, or the item that failed."""
        view, kind = self.view, self.action.kind
        if kind == "retry" and self.run and (item := item_in(self.step_id)):
            value = fans.item_at(view, self.run, *item)
            return value if isinstance(value, dict) else {"item": value}
        if kind == "handoff" and view.state.handoff:
            return view.read(view.state.handoff.artifact.value)
        if kind in ("complete_task", "effect", "go_ahead", "refuse_call") and self.step and self.step.job:
            call = journal.call_at_issue(view, self.step)
            return call["arguments"] if call else view.read(self.step.job.request)
        if kind != "approval" or (wait := self.wait) is None:
            return None
        if wait.for_call:
            return view.read(wait.key)["arguments"]
        run = view.state.runs.get(wait.run)
        if run is None or wait.step_id is None:
            return view.read(view.state.visit.input)
        before = [step_id for step_id in view.step(run, wait.step_id).depends_on if step_id in run.steps_in("done")]
        outputs = {view.step(run, step_id).title: view.read(run.steps[step_id].output) for step_id in before}
        return (next(iter(outputs.values())) if len(outputs) == 1 else outputs) or view.read(run.input)

    @property
    def rests_on_the_conversation(self) -> bool:
        return self.view.state.case is not None and self.action.kind not in _APART_FROM_THE_CONVERSATION

    @property
    def asked_at_seq(self) -> int:
        asked = self.view.state.handoff if self.action.kind == "handoff" else self.wait
        return asked.opened_at_seq if asked else self.view.last_seq

    @cached_property
    def since(self) -> Since | None:
        """Gathers what has happened in the conversation since the request that this is about."""
        return since(self.view, self.asked_at_seq) if self.rests_on_the_conversation else None

    @property
    def effect_key(self) -> str | None:
        """Returns the key by which the other system knows a step whose outcome is in doubt."""
        return journal.effect_key_at_issue(self.view, self.step) if self.step and self.action.kind == "effect" else None

    @cached_property
    def companions(self) -> list["Control"]:
        """Lists the other ways to deal with the same step."""
        if not (kinds := _COMPANIONS.get(self.action.kind)):
            return []
        number = self.run.number if self.run else self.wait.run if self.wait else 0
        others = [
            other
            for other in of(self.view, self.replay)
            if other.action.kind in kinds and other.run and other.run.number == number
            if other.action.kind in ("drop", "correct") or other.step_id == self.step_id
        ]
        others.sort(key=lambda other: kinds.index(other.action.kind))
        return [other for other in others if other.disabled_reason in (None, self.disabled_reason)]


def of(view: Turn, replay: bool = False) -> list[Control]:
    return [
        *(Control(view, action, True, replay) for action in actions.advertised(view)),
        *(Control(view, action, False, replay) for action in interventions.offered(view)),
    ]


def decisions(view: Turn, replay: bool = False, most_items: int = items.FEW) -> list[Control]:
    """Lists the controls that something is waiting for, the most pressing first. Each brings its companions."""
    found = [control for control in of(view, replay) if control.action.kind in _DECISIONS and _is_awaited(control)]
    found.sort(key=lambda control: _DECISIONS.index(control.action.kind))
    shown = items.first_of_each(found, lambda control: (control.action.kind, control.step_id), most_items)
    return [replace(control, left_out=left_out) for control, left_out in shown]


def _is_awaited(control: Control) -> bool:
    state = control.view.state
    if control.action.kind == "transition" and state.handoff:
        return state.handoff.status == "approved" and state.handoff.edge_id == control.action.target_id
    if control.action.kind == "transition":
        return state.visit.awaiting_since_ms is not None or state.pause is not None
    if control.action.kind == "retry" and control.run and control.run.undo_order:
        return control.step_id.startswith(UNDO_PREFIX)
    return not (control.action.kind == "complete_task" and control.is_held)  # that stands beside Go ahead


def for_need(view: Turn, need: Need) -> list[Control]:
    """Finds what a person can do about one need. A customer and a draft are answered on the case, and not here."""
    kinds = {
        "approval": ("approval",),
        "handoff": ("handoff",),
        "task": ("complete_task",),
        "held": ("go_ahead",),
        "failed": ("retry",),
        "uncertain": ("effect",),
        "budget": ("extend_budget",),
        "edge": ("resume",) if view.state.pause else ("transition",),
        "review": ("resume",),
    }.get(need.kind, ())

    def meets(control: Control) -> bool:
        if control.run and need.kind != "held":
            return (control.run.number, control.step_id) == (need.number, need.step_id)
        return control.wait.number == need.number if control.wait else _is_awaited(control)

    return [control for control in of(view) if control.action.kind in kinds and meets(control)]
