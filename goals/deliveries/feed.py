"""Names the events that can be subscribed to, and writes their bodies. An event that is not named here never leaves."""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from goals.deliveries import rating_links
from goals.kernel import events as e
from goals.kernel.case_state import Message
from goals.kernel.events import Entry
from goals.kernel.payloads import payload_of
from goals.kernel.scope import message_record
from goals.kernel.state import State
from orchestrations.spec.calendar import moment_at
from orchestrations.spec.documents import Json


@dataclass(frozen=True)
class Group:
    label: str
    about: str
    types: tuple[str, ...]


GROUPS = {
    "replies": Group("Replies", "each reply to a customer, with its text", ("case.replied",)),
    "messages": Group("Messages", "what customers and services send to a case", ("case.event_received",)),
    "reply_deliveries": Group(
        "Reply deliveries", "a mailed reply is sent, fails or bounces", ("case.reply_sent", "case.reply_failed")
    ),
    "escalations": Group("Escalations", "a case or a wait is escalated", ("goal.escalated",)),
    "notifications": Group("Notifications", "reminders and warnings from clocks and waits", ("goal.notified",)),
    "breaches": Group("Breaches", "a clock passes its deadline", ("clock.breached",)),
    "case_changes": Group(
        "Case changes", "assignee, priority, fields, takeovers and dismissals", ("case.changed", "case.dismissed")
    ),
    "approvals": Group(
        "Approvals",
        "one is asked for or decided, a step is held, or a draft waits",
        (
            "approval.requested",
            "approval.decided",
            "step.held",
            "step.drafted",
            "goal.handoff_pending_approval",
            "goal.handoff_decided",
        ),
    ),
    "failures": Group("Failures", "a step or an edge fails for good", ("step.failed", "goal.edge_failed")),
    "progress": Group(
        "Progress",
        "a goal moves on, pauses or resumes",
        ("run.completed", "goal.transitioned", "goal.paused", "goal.resumed"),
    ),
    "goal_starts": Group("Goal starts", "a goal starts, or a case opens or reopens", ("goal.started",)),
    "goal_ends": Group("Goal ends", "a goal ends, or a case closes", ("goal.ended",)),
}
GROUP_OF = {event_type: name for name, group in GROUPS.items() for event_type in group.types}


def type_of(event: e.Event) -> str | None:
    match event:
        case e.Notified(escalation=True):
            return "goal.escalated"
        case e.WaitOpened(wait) if wait.kind == "approval" and not wait.waived:
            return "approval.requested"
        case e.WaitWoken(kind="approval"):
            return "approval.decided"
        case e.StepFailed(then="backoff" | "continued"):
            return None
    return event.name if event.name in GROUP_OF else None


def body_of(event_type: str, state: State, entry: Entry, written: Iterable[Message]) -> str:
    """Writes an event for subscribers. Of the command's messages in `written`, it sends only the one that it names."""
    details = state.case.details if state.case else None
    data: dict[str, Json] = {
        "goal_id": state.goal_id,
        "orchestration_id": state.orchestration_id,
        "cursor": entry.cursor,
        "actor": entry.actor or None,
        "case": details and {name: getattr(details, name) for name in ("case_id", "key", "subject", "requester")},
        "event": payload_of(state.goal_id, entry.event),
    }
    if isinstance(event := entry.event, e.Replied | e.MessageReceived):
        message = next(message for message in written if message.seq == event.seq)
        data["message"] = message_record(message)
        if details and message.asks_rating:
            data["message"]["rating_url"] = rating_links.url_of(details.case_id, message)
    return envelope(event_type, entry.at_ms, data)


def envelope(event_type: str, at_ms: int, data: Json) -> str:
    return msgspec.json.encode({"type": event_type, "timestamp": moment_at(at_ms), "data": data}).decode()
