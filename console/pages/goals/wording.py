"""Every kind of event in a support engineer's words. Those of cases and clocks are in `wording_case`."""

from collections.abc import Sequence

from console.pages.goals import wording_case
from console.pages.goals.line import Line, Words, bookkeeping, news
from console.pages.goals.names import Names
from console.pages.goals.wording_merge import of_merge
from console.pages.phrases import counted, plain, words
from goals.kernel import events as e
from goals.kernel import journal
from goals.kernel.events import Entry
from goals.kernel.state import Wait
from goals.kernel.turn import Turn
from goals.steps.endpoint import excerpt
from orchestrations.spec.actions import ACTIONS, BaseJob
from orchestrations.spec.documents import Json, as_text
from orchestrations.spec.durations import format_duration
from orchestrations.spec.workflow import item_in


def tell(view: Turn, entries: Sequence[Entry]) -> list[Line]:
    """Puts events into words. The view must be no older than the entries, which need not be consecutive."""
    names, lines = Names(view, entries), []
    for entry in entries:
        said = words_for(names, entry) or bookkeeping(words(entry.event.name.replace(".", "_")))
        lines.append(Line(said.text, said.icon, said.tone, said.detail, said.significant, entry=entry))
    return lines


def words_for(names: Names, entry: Entry) -> Words | None:
    for teller in (
        _of_step,
        _of_wait,
        _of_run,
        _of_edge,
        _of_goal,
        wording_case.of_case,
        wording_case.of_clock,
        of_merge,
    ):
        if said := teller(names, entry, entry.actor or "Outlast"):
            return said
    return None


def _of_goal(names: Names, entry: Entry, who: str) -> Words | None:
    match event := entry.event:
        case e.Started(case=None):
            return news(f"{who} started the goal at {names.node(event.node_id, event.version)}", "play", "accent")
        case e.Started(case=opening) if opening:
            return news("Case opened" if opening.details.generation == 1 else "Case opened again", "inbox", "accent")
        case e.Paused(cause="person"):
            return news(f"{who} paused it", "circle-pause", detail=event.reason)
        case e.Paused():
            cause = {"limit": "at a limit", "edge": "because a transition failed"}.get(event.cause, "for review")
            return news(f"Paused {cause}", "circle-pause", "warning", plain(event.reason or ""))
        case e.Resumed():
            return news(f"{who} resumed it", "circle-play", "info", event.reason)
        case e.Ended():
            return _ending(event, who, is_case=names.view.state.case is not None)
        case e.Upgraded():
            return news(f"{who} moved it from version {event.from_version} to {event.version}", "layers", "info")
        case e.BudgetExtended():
            return news(f"{who} changed the budget", "gauge", "info", event.reason)
        case e.Yielded():
            return bookkeeping("A worker takes over the rest of a long chain of steps")
        case e.ParentTold():
            return bookkeeping("Its parent was told of its end")
        case e.Continued():
            return bookkeeping("A worker carried on")
        case e.Notified(escalation=True):  # the escalation itself has just been told
            return bookkeeping(f"Notified {event.to or 'the admins'}", event.text)
        case e.Notified():
            return news(f"Notified {event.to or 'the admins'}", "bell", detail=event.text)
    return None


def _ending(event: e.Ended, who: str, *, is_case: bool) -> Words:
    noun = "case" if is_case else "goal"
    match event.status, event.cause:
        case "completed", "idle":
            return news("Closed after a long silence", "circle-check", "success")
        case "completed", "imported":
            return news(event.reason or "Imported", "archive")
        case "completed", "closed":
            return news(f"{who} closed the case", "circle-check", "success", event.reason)
        case "completed", "merged":
            return bookkeeping("Closed as a duplicate")
        case "completed", _:
            return news("Case closed" if is_case else "Goal completed", "circle-check", "success", event.reason)
        case "cancelled", "person":
            return news(f"{who} cancelled the {noun}", "ban", detail=event.reason)
        case "cancelled", _:
            return news(f"The {noun} was cancelled", "ban", "warning", event.reason)
        case "expired", _:
            return news(f"The {noun} expired: its deadline passed", "alarm-clock", "danger")
    return news(f"The {noun} failed", "circle-x", "danger", event.reason)


def _of_edge(names: Names, entry: Entry, who: str) -> Words | None:
    match event := entry.event:
        case e.AwaitingTransition():
            return news(f"{names.node(event.node_id)} finished, and waits to be sent on", "git-branch", "warning")
        case e.EdgeFailed():
            return news(
                f"Could not go on to {names.edge_target(event.edge_id)}", "circle-x", "danger", plain(event.error)
            )
        case e.HandoffProposed(handoff):
            target = names.node(handoff.target_node_id, handoff.version)
            return news(f"Asked for approval to go on to {target}", "hand", "warning")
        case e.HandoffDecided():
            verb, icon, tone = ("approved", "check", "success") if event.approved else ("rejected", "x", "danger")
            return news(f"{who} {verb} going on to {names.handoff_target(event.handoff)}", icon, tone, event.reason)
        case e.HandoffDropped():
            target = names.handoff_target(event.handoff)
            return news(f"Did not go on to {target}", "ban", "warning", plain(event.reason))
        case e.Transitioned(handoff):
            source, target = (
                names.node(it, handoff.version) for it in (handoff.source_node_id, handoff.target_node_id)
            )
            if entry.actor:
                return news(f"{who} sent it from {source} to {target}", "arrow-right", "accent")
            # A case goes round its graph for every message, and the messages tell that story better.
            moved = f"Moved from {source} to {target}"
            return bookkeeping(moved) if names.view.state.case else news(moved, "arrow-right", "accent")
        case e.TerminalReached() if entry.actor:
            return news(f"{who} sent it to {names.node(event.exit.node_id)}", "flag", "accent")
        case e.TerminalReached():
            return bookkeeping(f"Reached {names.node(event.exit.node_id)}")
    return None


def _of_run(names: Names, entry: Entry, who: str) -> Words | None:
    match event := entry.event:
        case e.RunStarted():
            return bookkeeping(f"{names.run(event.run)} began")
        case e.RunCompleted():
            return bookkeeping(f"{names.run(event.run)} finished")
        case e.RunCancelled():
            return bookkeeping(f"{names.run(event.run)} was stopped")
        case e.CompensationStarted():
            steps = counted(len(event.step_ids), "step")
            return news(f"{who} began undoing {steps} of {names.run(event.run)}", "undo-2", "warning", event.reason)
        case e.StepsRequeued(step_ids=(first, *rest)):
            more = f", with the {counted(len(rest), 'step')} after it" if rest else ""
            return news(f"{who} ran “{names.step(event.run, first)}” again{more}", "rotate-ccw", "info", event.reason)
    return None


def _of_step(names: Names, entry: Entry, who: str) -> Words | None:
    event = entry.event
    if not isinstance(event, e.StepEvent):
        return None
    step = f"“{names.step(event.run, event.step_id)}”"
    match event:
        case e.StepOffered(attempt=1) if event.job.kind == "task" and not item_in(event.step_id):
            return news(f"Task {step} went into the {event.job.queue} queue", "list-checks", "info")
        case e.StepOffered():
            return bookkeeping(f"{step} began" if event.attempt == 1 else f"{step} began attempt {event.attempt}")
        case e.StepHeld():
            return news(f"{step} is held: {wording_case.interruptions(event.by)}", "circle-pause", "warning")
        case e.StepReleased():
            return bookkeeping(f"{step} is no longer held")
        case e.StepDrafted():
            return news("A draft is ready for review", "pencil", "info")
        case e.StepClaimed():
            return bookkeeping(f"{event.lease.holder or 'A worker'} took up {step}")
        case e.StepFannedOut(fan=fan):
            return news(f"{step} has {counted(fan.count, 'item')}", "list-checks", "info")
        case e.ChildCalled() if item_in(event.step_id):
            return bookkeeping(f"{step} starts a child goal")
        case e.ChildCalled():
            return news(f"{step} starts a child goal", "target", "info")
        case e.ChildMoved(child=child):
            return bookkeeping(f"The child goal of {step} is {child.stage}")
        case e.StepCompleted() if item_in(event.step_id) and not entry.actor:
            return bookkeeping(f"{step} is done")
        case e.StepParked():
            return bookkeeping(f"{step} stopped before a call")
        case e.StepProgressed():
            return _of_journal(step, names.view.read(event.entry))
        case e.StepCompleted(by_hand="passed"):
            return news(f"{who} passed {step} by hand", "skip-forward", "info", event.reason)
        case e.StepCompleted(by_hand="it_happened"):
            return news(f"{who} confirmed that {step} happened", "check", "success", event.reason)
        case e.StepCompleted() if event.continued:
            return bookkeeping(f"The run went on without {step}")
        case e.StepCompleted():
            if names.is_wait_step(event.run, event.step_id) or names.step_kind(event.run, event.step_id) in _INSTANT:
                return bookkeeping(f"{step} is done")
            return news(f"{who} completed {step}" if entry.actor else f"{step} is done", "check", "success")
        case e.StepCorrected():
            return news(f"{who} corrected the output of {step}", "pencil", "info", event.reason)
        case e.EffectRuledOut():
            return news(f"{who} found that {step} did not happen", "check", "info", event.reason)
        case e.StepSkipped():
            return bookkeeping(f"{step} was skipped", event.reason)
        case e.StepFailed():
            return _failure(event, step, entry.at_ms)
        case e.StepCancelled():
            return bookkeeping(f"{step} was called off", event.reason)
        case e.StepRetried(fresh_attempts=True):
            return news(f"{who} retried {step}", "rotate-ccw", "info", event.reason)
        case e.StepRetried():
            return bookkeeping(f"Time to try {step} again")
        case e.StepRepaired():
            return news(f"{who} repaired {step}", "wrench", "info", event.reason)
    return None


_INSTANT = [kind for kind, action in ACTIONS.items() if not issubclass(action, BaseJob)]


def _failure(event: e.StepFailed, step: str, at_ms: int) -> Words:
    if event.then == "uncertain":
        return news(f"{step} may or may not have happened", "triangle-alert", "danger", plain(event.error))
    if event.then == "continued":
        return news(f"{step} failed, and the workflow went on", "circle-x", "warning", plain(event.error))
    if event.retry_at_ms is not None:
        pause = format_duration(event.retry_at_ms - at_ms, units=1)
        return news(
            f"{step} failed on attempt {event.attempt}; next try in {pause}", "repeat", "warning", plain(event.error)
        )
    tries = f" after {event.attempt} attempts" if event.attempt > 1 else ""
    return news(f"{step} failed{tries}", "circle-x", "danger", plain(event.error))


def _of_wait(names: Names, entry: Entry, who: str) -> Words | None:
    event = entry.event
    if isinstance(event, e.WaitOpened):
        return _opening(event.wait)
    if not isinstance(event, e.WaitEvent):
        return None
    title = f"“{names.wait(event.wait)}”"
    match event:
        case e.WaitWoken(kind="approval") if not entry.actor:
            return news(f"{title} needed no approval", "check", "success")
        case e.WaitWoken(kind="approval"):
            result = names.view.read(event.result)
            return _decision(who, event.outcome, title, result.get("reason") if isinstance(result, dict) else None)
        case e.WaitWoken(kind="inbox"):
            return bookkeeping(f"{title} stopped waiting")
        case e.WaitWoken(kind="timer"):
            return news(f"The timer {title} ended", "timer", "violet")
        case e.WaitWoken():
            source = "A webhook" if event.kind == "webhook" and event.wake_key else who
            return news(f"{source} answered {title}", "check", "success")
        case e.WaitTimedOut(kind="inbox"):
            return news(f"The customer stayed silent, so {title} timed out", "alarm-clock")
        case e.WaitTimedOut():
            return news(f"No answer to {title} came in time", "alarm-clock", "warning")
        case e.WaitAlarmed(action="escalate"):
            return news(f"Escalated: still no answer to {title}", "arrow-up-right", "warning")
        case e.WaitAlarmed():
            return bookkeeping(f"Time for a reminder about {title}")
        case e.WaitRestarted():
            return bookkeeping("The customer’s silence is counted from now")
        case e.WaitCancelled():
            return bookkeeping(f"No longer waiting for {title}")
    return None


def _opening(wait: Wait) -> Words:
    if wait.kind == "inbox":
        return bookkeeping("Waiting for the next message")
    if wait.waived:
        return bookkeeping(f"Reached “{wait.title}”")
    if wait.kind == "approval":
        return news(f"Asked for approval of “{wait.title}”", "hand", "warning")
    if wait.wake_at_ms is not None:
        length = format_duration(max(0, wait.wake_at_ms - wait.created_at_ms), units=2)
        return news(f"The timer “{wait.title}” was set for {length}", "timer", "violet")
    return news(f"Began waiting for word on “{wait.title}”", "hourglass", "violet")


def _decision(who: str, decision: str, title: str, reason: str | None) -> Words:
    if decision == "approve":
        return news(f"{who} approved {title}", "check", "success", reason)
    if verb := {"deny": "denied", "reject": "rejected"}.get(decision):
        return news(f"{who} {verb} {title}", "x", "danger", reason)
    return news(f"{who} chose “{words(decision)}” for {title}", "check", "info", reason)


def _of_journal(step: str, entry: Json) -> Words:
    """Words what a model does with its tools. A call is told once it has its result."""
    match entry:
        case {"type": "tool_started", "tool": tool, "arguments": arguments}:
            return bookkeeping(f"{step} called {tool}", excerpt(as_text(arguments)))
        case {"type": "tool_finished", "tool": tool, "result": result, "is_error": True}:
            return news(f"The model’s call of {tool} did not succeed", "triangle-alert", "warning", excerpt(result))
        case {"type": "tool_finished", "article": {"title": title}}:
            return news(f"The model read the article “{title}”", "book-open")
        case {"type": "tool_finished", "tool": "search_articles", "arguments": {"query": query}}:
            return news(f"The model searched the articles for “{excerpt(query)}”", "search")
        case {"type": "tool_finished", "result": result}:
            call = excerpt(journal.in_words(entry))
            if entry.get("acts", True):
                return news(f"The model did “{call}”", "wrench", "info", excerpt(result))
            return news(f"The model looked up “{call}”", "search", detail=excerpt(result))
    return bookkeeping(f"{step} reported progress")
