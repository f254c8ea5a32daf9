"""The events of a case's conversation and clocks, in plain words."""

from collections.abc import Iterable

from console.pages.goals.line import Words, bookkeeping, news
from console.pages.goals.names import Names, clock_title
from console.pages.phrases import counted, words
from goals.kernel import events as e
from goals.kernel.case_state import Interruption
from goals.kernel.events import Entry
from orchestrations.spec.case_policy import MESSAGE
from orchestrations.spec.durations import format_duration
from orchestrations.tenancy.actor import CUSTOMER

_OVERTAKERS = {
    "customer": "the customer wrote again",
    "reply": "a person answered first",
    "takeover": "a person took over",
}


def interruptions(found: Iterable[Interruption]) -> str:
    return " and ".join(_OVERTAKERS[one] for one in found)


def of_case(_: Names, entry: Entry, who: str) -> Words | None:
    if workflow := getattr(entry.event, "by_workflow", None):
        who = f"The workflow “{workflow}”"
    match event := entry.event:
        case e.MessageReceived() if event.mistaken_seq:
            return news(f"{who} said that a person wrote this, and not a machine", "user", "info")
        case e.MessageReceived() if event.type == MESSAGE:
            return news(f"{event.author or 'The customer'} wrote", "message-square", "info")
        case e.MessageReceived():
            return news(f"Event “{words(event.type)}” came in", "zap", "info")
        case e.BatchTaken(batch):
            noun = "message" if batch.type == MESSAGE else f"“{words(batch.type)}” event"
            return bookkeeping(f"Took up {counted(len(batch.seqs), noun)}")
        case e.InboxLeft():
            return bookkeeping("Left the inbox with no message to answer")
        case e.Overtaken("drop"):
            return news(f"{who} dropped the request", "ban", "warning", event.reason)
        case e.Overtaken("handover"):
            return news("The model handed the case over to a person", "user", "warning", event.reason)
        case e.DraftAsked():
            return news(f"{who} asked the model for a draft", "bot")
        case e.CustomerRead():
            return bookkeeping("The workflow read the customer’s name, fields and notes")
        case e.Summarized():
            return bookkeeping("The summary now stands in for the oldest part of what a model is shown")
        case e.Overtaken():
            return news(f"The workflow’s answer was set aside: {_OVERTAKERS[event.by]}", "undo-2", "warning")
        case e.Decided("go_ahead"):
            return news(f"{who} read what was new, and let it go ahead", "circle-play", "success", event.reason)
        case e.Decided("refusal"):
            return news(f"{who} read what was new, and refused the call", "ban", "warning", event.reason)
        case e.Decided():
            return bookkeeping(f"{who} decided with the conversation up to message {event.seq} in view")
        case e.DraftDiscarded():
            return news(f"{who} discarded the draft", "trash")
        case e.Closing():
            return news(f"{who} closed the case", "circle-check", "success", event.reason)
        case e.Replied():
            return news(_reply(event, entry.actor), "reply", "success" if event.answered else "neutral")
        case e.ReplyFailed():
            owed = (
                f", so {counted(event.unanswered_again, 'message')} went unanswered" if event.unanswered_again else ""
            )
            fate = "may not have been" if event.may_have_left else "could not be"
            return news(f"A reply {fate} delivered{owed}", "circle-x", "danger", event.error)
        case e.ReplyAttempted():
            return bookkeeping("Mailing a reply")
        case e.ReplyDeferred():
            return bookkeeping("A reply could not be mailed yet, and will be tried again", event.error)
        case e.ReplySent():
            return bookkeeping("The mail server accepted a reply")
        case e.ReplyResent():
            return news(f"{who} sent a failed reply again", "send", "info")
        case e.Dismissed(dismissed=0):
            return bookkeeping("No message was left unanswered")
        case e.Dismissed():
            return news(f"{who} marked {counted(event.dismissed, 'message')} as needing no reply", "check-check")
        case e.Redacted(seq, is_file):
            return news(f"{who} redacted {'a file of ' if is_file else ''}message {seq}", "trash", "warning")
        case e.Noted():
            return news(f"{who} added a note", "sticky-note")
        case e.DetailsChanged():
            return _change(event, entry.actor, who, entry.at_ms)
        case e.Superseded(after_merge=True):
            return news("The case was opened again", "inbox", "accent")
        case e.Superseded():
            text = f"{who} reopened the case" if entry.actor else "The case was opened again for a new message"
            return news(text, "inbox", "accent")
    return None


def _reply(event: e.Replied, actor: str) -> str:
    if event.from_draft:
        return f"{actor} {'edited and ' if event.from_draft == 'edited' else ''}sent the draft"
    if actor:
        return f"{actor} answered {event.answered} messages together" if event.answered > 1 else f"{actor} replied"
    if event.answered > 1:
        return f"{event.answered} messages answered together"
    return "Answered automatically" if event.answered else "Automatic message sent"


def _tagging(event: e.DetailsChanged) -> str:
    added = [tag for tag in event.parts if tag in event.details.tags]
    done = {"added": added, "removed": [tag for tag in event.parts if tag not in added]}
    return " and ".join(
        f"{verb} the {'tags' if len(tags) > 1 else 'tag'} {', '.join(tags)}" for verb, tags in done.items() if tags
    )


def _change(event: e.DetailsChanged, actor: str, who: str, at_ms: int) -> Words:
    details = event.details
    match event.change:
        case "assign" if details.assignee is None:
            return news(f"{who} unassigned the case", "user")
        case "assign":
            took = details.assignee == actor
            return news(f"{who} took the case" if took else f"{who} assigned it to {details.assignee}", "user-check")
        case "assign_team" if details.team is None:
            return news(f"{who} took it away from its team", "users")
        case "assign_team":
            return news(f"{who} assigned it to the team {details.team}", "users")
        case "tag":
            return news(f"{who} {_tagging(event)}", "tag")
        case "rate" if rating := details.rating:
            text = "The customer rated it" if actor == CUSTOMER.name else f"{who} recorded the customer's rating:"
            tone = "success" if rating.score == "good" else "danger"
            return news(f"{text} {rating.score}", "gauge", tone, rating.comment)
        case "escalate":
            text = f"{who} escalated it" if actor or event.by_workflow else "Escalated"
            return news(f"{text} to {details.escalated_to}", "arrow-up-right", "warning")
        case "snooze" if details.snoozed_until_ms is None:
            return news(f"{who} ended the snooze" if actor else "The snooze ended", "alarm-clock", "info")
        case "snooze":
            length = format_duration((details.snoozed_until_ms or 0) - at_ms, units=2)
            return news(f"{who} snoozed it for {length}", "alarm-clock")
        case "take_over" if event.by_workflow:
            return news(f"{who} handed it to a person: automatic replies are off", "user", "info")
        case "take_over":
            return news(f"{who} took over: automatic replies are off", "user", "info")
        case "hand_back":
            return news(f"{who} handed it back: automatic replies are on", "bot", "info")
        case "set" if event.parts:
            named = {"priority": f"priority to {details.priority}", "cc": "addresses in copy"}
            parts = [named.get(part, part) for part in event.parts]
            return news(f"{who} changed the {' and the '.join(parts)}", "pencil")
        case "set":
            return bookkeeping(f"{who} saved the details unchanged")
    return bookkeeping(f"The {event.change} was updated")


def of_clock(_: Names, entry: Entry, who: str) -> Words | None:
    match event := entry.event:
        case e.ClockStarted(clock):
            return bookkeeping(f"{clock_title(clock.clock_id)} started, with {format_duration(clock.target_ms)} to go")
        case e.ClockPaused(clock):
            return bookkeeping(f"{clock_title(clock.clock_id)} paused until the customer writes")
        case e.ClockResumed(clock):
            return bookkeeping(f"{clock_title(clock.clock_id)} running again")
        case e.ClockRecounted(clock) if clock.owed_at_ms == clock.deadline_at_ms:
            return bookkeeping(f"{clock_title(clock.clock_id)} has the earlier deadline of a merged case")
        case e.ClockRecounted(clock):
            target = format_duration(clock.target_ms)
            return bookkeeping(f"{clock_title(clock.clock_id)} recounted: {target} at {clock.priority} priority")
        case e.ClockStopped():
            return bookkeeping(f"{clock_title(event.clock_id)} stopped")
        case e.ClockBreached():
            return news(f"{clock_title(event.clock_id)} ran out", "alarm-clock", "danger")
        case e.RungFired():
            return bookkeeping(f"{clock_title(event.clock_id)} reached step {event.rung} of its ladder")
    return None
