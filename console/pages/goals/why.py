"""The sentence on top of a goal or a case: why it is waiting, and what happens next, with the date."""

from dataclasses import dataclass, replace

from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from console.pages.goals.names import node_title, trigger_title
from console.pages.goals.why_next import Outlook, em
from console.pages.goals.why_short import Blocker, blocker
from console.pages.goals.wording_case import interruptions as interruption_words
from console.pages.phrases import counted, plain
from goals.kernel import drafts, interruptions
from goals.kernel.rules import holds
from goals.kernel.rules.waits import is_timeout_running
from goals.kernel.run_state import Child, Run
from goals.kernel.state import Ending, GoalPause, Handoff, Wait
from goals.kernel.turn import Turn
from goals.queries import outages
from goals.queries.goal_queries import GoalView

_QUOTED_CHARS = 200


@dataclass(frozen=True)
class Why:
    now: SafeString
    next: SafeString
    tone: str
    icon: str


def why(view: Turn, frozen_at_ms: int | None = None) -> Why:
    said, case = _Teller(view, frozen_at_ms).why(), view.state.case
    if case and case.closing and view.state.ending is None:
        return replace(said, now=format_html("The case is being closed. {}", said.now))
    return said


def _quoted(reason: str | None) -> str:
    """Ends a sentence, with somebody's reason if they gave one."""
    text = " ".join((reason or "").split()).rstrip(".")
    if len(text) > _QUOTED_CHARS:
        return f": {text[:_QUOTED_CHARS]}…"
    return f": {text}{'' if text.endswith(('?', '!')) else '.'}" if text else "."


class _Teller:
    def __init__(self, view: Turn, frozen_at_ms: int | None) -> None:
        self.view, self.state, self.frozen_at_ms = view, view.state, frozen_at_ms
        self.blocker = blocker(view.state)
        self.outlook = Outlook(view, self.blocker, frozen_at_ms)
        self.here = em(node_title(view, view.state.node_id))

    def why(self) -> Why:
        state, found = self.state, self.blocker
        if state.ending:
            return self._ended(state.ending)
        if state.pause:
            return self._paused(state.pause)
        if found.wait:
            return self._inbox(found.wait) if found.wait.kind == "inbox" else self._waiting(found.wait)
        if found.run:
            return self._at_step(found)
        if state.handoff:
            return self._handoff(state.handoff)
        if found.cause == "undone":
            now = format_html("What {} did has been undone, so it cannot go on.", self.here)
            return self._say(now, f"Cancel the {self.outlook.noun} to finish.", "warning", "undo-2", always=True)
        if found.cause == "edge":
            now = format_html("{} has finished, and no transition applies by itself.", self.here)
            return self._say(now, "It waits until somebody chooses the way on.", "warning", "git-branch")
        now = format_html("Moving on from {}." if state.has_finished_node else "Working on {}.", self.here)
        return self._say(now, "It goes on by itself.", "info", "circle-dot")

    def _say(self, now: SafeString, otherwise: str, tone: str, icon: str, *, always: bool = False) -> Why:
        """Joins what holds now to what comes next.

        `otherwise` is what comes next if nothing is due. With `always`, it is said either way.
        """
        due = self.outlook.due()
        parts = [self.outlook.overdue(), *([otherwise, *due] if always or not due else due)]
        return Why(now, format_html_join(" ", "{}", ((part,) for part in parts if part)), tone, icon)

    def _ended(self, ending: Ending) -> Why:
        state, on, closed = self.state, self.outlook.on(ending.at_ms), "Closed" if self.state.case else "Completed"
        verb = {"completed": closed, "failed": "Failed", "cancelled": "Cancelled", "expired": "Expired"}[ending.status]
        if ending.cause == "terminal":
            now = format_html("{} at {} on {}.", verb, self.here, on)
        else:
            reasons = {
                "deadline": "its deadline passed",
                "idle": "nothing had happened for too long",
                "merged": "it is a duplicate",
            }
            now = format_html("{} on {}{}", verb, on, _quoted(ending.reason or reasons.get(ending.cause)))
        tone, icon = {"completed": ("success", "circle-check"), "cancelled": ("neutral", "ban")}.get(
            ending.status, ("danger", "circle-x")
        )
        following = "Nothing more will happen."
        if any(run.steps_in_doubt for run in state.runs.values()):
            following, tone = "Somebody must still check whether a step took effect.", "warning"
        elif any(run.steps_in("open", "backoff", "pending") for run in state.runs.values()):
            following = "A step is still under way, and its outcome will be recorded."
        elif state.case and state.case.superseded:
            following = "The case has since been opened again."
        elif state.case and state.case.merge:
            following = "New messages go on to the case that it is merged into."
        elif state.case and state.case.tally.unanswered:
            following, tone = f"{counted(state.case.tally.unanswered, 'message')} got no answer.", "warning"
        elif state.case:
            following = "A new message from the customer opens it again."
        return Why(now, format_html("{}", following), tone, icon)

    def _paused(self, pause: GoalPause) -> Why:
        now, advice = {
            "person": (format_html("Paused by {}{}", pause.by, _quoted(pause.reason)), "resumed"),
            "limit": (format_html("Paused at a limit{}", _quoted(pause.reason)), "given a larger budget"),
            "edge": (
                format_html("Paused at {}{}", self.here, _quoted(plain(pause.reason or ""))),
                "resumed and sent on by hand",
            ),
            "terminal": (format_html("Paused for review at {}.", self.here), "resumed"),
        }[pause.cause]
        tone = {"person": "neutral", "edge": "danger"}.get(pause.cause, "warning")
        return self._say(now, f"Nothing new starts until it is {advice}.", tone, "circle-pause", always=True)

    def _waiting(self, wait: Wait) -> Why:
        title = em(wait.title)
        more = f", and for {self.blocker.others} more" if self.blocker.others else ""
        if wait.status == "escalated" and wait.alarm and wait.alarm.escalate_to:
            more += f", escalated to {self.outlook.addressee(wait.alarm.escalate_to)}"
        if wait.kind == "approval":
            link = ":" if wait.title.lower().startswith(("approv", "sign ", "review ")) else " of"
            now = format_html("Waiting for approval{} {}{}.", link, title, more)
            if wait.waived:
                return self._say(format_html("{} needs no approval.", title), "", "info", "circle-dot")
            who = f"somebody in {wait.approver_scope}" if wait.approver_scope else "somebody"
            return self._say(
                format_html("{}{}", now, self._meanwhile()),
                f"It waits until {who} decides.",
                "warning",
                "hand",
                always=bool(wait.approver_scope),
            )
        if wait.kind == "timer":
            return self._say(format_html("Waiting for the timer {}{}.", title, more), "", "violet", "timer")
        source = "another system"
        if wait.hook:
            name, trouble = trigger_title(self.view, wait.hook)
            source = format_html("the webhook {}", em(name))
            if trouble and self.frozen_at_ms is None:
                now = format_html("Waiting for word on {}{}, but {} {}.", title, more, source, trouble)
                return self._say(now, "No delivery can come, so answer it by hand.", "danger", "webhook", always=True)
        now = format_html("Waiting for word from {} on {}{}.", source, title, more)
        return self._say(now, "It waits until that arrives.", "violet", "hourglass")

    def _inbox(self, wait: Wait) -> Why:
        case = self.view.case
        unanswered = counted(case.tally.unanswered, "message")
        owed = f", with {unanswered} to answer" if case.tally.unanswered else ""
        is_standing_still = wait.alarm and wait.alarm.next_at_ms and not is_timeout_running(self.state, wait)
        still = " The customer’s silence is not counted meanwhile." if is_standing_still else ""
        if case.details.snoozed_until_ms is not None:
            now = format_html("Snoozed{}.", owed)
            return self._say(now, still.strip(), "neutral", "alarm-clock", always=True)
        if case.details.taken_over:
            now = format_html("A person has taken over{}.", owed)
            following = f"No automatic reply goes out until it is handed back.{still}"
            return self._say(now, following, "info", "user", always=True)
        if not case.pending.keys().isdisjoint(wait.types):
            now = SafeString("Waiting a moment for the customer to finish writing.")
            return self._say(now, "", "info", "message-square")
        if case.tally.unanswered:
            now = format_html("Waiting for a person to answer {}.", unanswered)
            return self._say(now, "No automatic reply is coming.", "warning", "reply")
        return self._say(SafeString("Waiting for the customer to write."), "", "violet", "inbox")

    def _at_step(self, found: Blocker) -> Why:
        assert found.run is not None
        step, title = found.run.steps[found.step_id], em(self.view.step(found.run, found.step_id).title)
        if found.others:
            title = format_html("{} (and {} more)", title, found.others)
        error = _quoted(plain(step.failures[-1].error) if step.failures else None)
        if found.cause == "uncertain":
            now = format_html("{} may or may not have happened{}", title, error)
            return self._say(now, "It is not repeated until somebody checks.", "danger", "triangle-alert", always=True)
        if found.cause == "failed":
            tries = f" after {step.attempt} attempts" if step.attempt > 1 else ""
            now = format_html("{} failed{}{}", title, tries, error)
            return self._say(now, "It waits until somebody retries it.", "danger", "circle-x", always=True)
        if found.cause == "held":
            against = interruptions.against_acting(self.state, found.run, found.step_id)
            now = format_html("{} is held{}", title, _quoted(interruption_words(against)))
            ways = "goes ahead or drops it" if holds.stopped_at(self.view, found.run) else "decides"
            return self._say(
                now, f"It waits until somebody reads that and {ways}.", "warning", "circle-pause", always=True
            )
        if step.child and found.cause == "child":
            return self._child(step.child, title, is_alone=not found.others)
        if found.cause == "drafted":
            draft = drafts.current(self.state)
            outdated = " The customer has written since it was drafted." if draft and draft.is_outdated else ""
            now = format_html("A draft waits for review.{}", outdated)
            return self._say(now, "Nothing is sent until somebody sends it.", "info", "pencil")
        if awaited := self._awaited(found.run, found.step_id):
            now = format_html("{} is waiting for {}.", title, awaited)
            return self._say(now, "It goes on by itself.", "warning", "hourglass", always=True)
        if found.cause == "backoff":
            return self._say(
                format_html("{} failed on attempt {}{}", title, step.attempt, error), "", "warning", "repeat"
            )
        if step.job and step.job.kind == "task":
            if step.lease:
                return self._say(
                    format_html("{} is working on {}.", step.lease.holder, title), "", "info", "circle-dot"
                )
            now = format_html("Waiting for the task {}, in the {} queue.", title, step.job.queue)
            return self._say(now, "It goes on once a worker or a person has done it.", "info", "list-checks")
        return self._say(format_html("Running {}.", title), "It goes on by itself.", "info", "circle-dot")

    def _child(self, child: Child, title: SafeString, *, is_alone: bool) -> Why:
        if not is_alone:
            link = reverse("goals", query={"parent": self.state.goal_id})
            now = format_html('Waiting for the <a href="{}">child goals</a> of {}.', link, title)
            return self._say(now, "It goes on when they end.", "info", "target")
        if child.stage == "starting":
            return self._say(format_html("Starting the child goal of {}.", title), "", "info", "target")
        link = reverse("goal", args=[child.goal_id])
        now = format_html('Waiting for the <a href="{}">child goal</a> of {}.', link, title)
        return self._say(now, "It goes on when that ends.", "info", "target")

    def _awaited(self, run: Run, step_id: str) -> str | None:
        """Names what a step waits for at a service's gate. Gates know only the present, so a replay has none."""
        if not isinstance(self.view, GoalView) or self.frozen_at_ms:
            return None
        return outages.awaited(self.view.stored.keys.workspace_pk, run.steps[step_id])

    def _handoff(self, handoff: Handoff) -> Why:
        target = em(node_title(self.view, handoff.target_node_id))
        if handoff.status != "pending_approval":
            now = format_html("{} approved going on to {}.", handoff.decided_by, target)
            sender = "It moves when the service that asked sends it again, or somebody sends it on."
            return self._say(now, sender if handoff.idempotency_key else "It goes on by itself.", "info", "hourglass")
        team = f" from {handoff.approver_scope}" if handoff.approver_scope else ""
        now = format_html("Waiting for approval{} to go on to {}.{}", team, target, self._meanwhile())
        return self._say(now, "It waits until somebody decides.", "warning", "hand")

    def _meanwhile(self) -> str:
        found = interruptions.uncovered(self.state)
        return f" Since the request, {interruption_words(found)}." if found else ""
