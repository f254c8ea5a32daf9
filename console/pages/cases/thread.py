"""The conversation as it is shown: messages, what became of them, and the engine's doings between."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.utils.safestring import SafeString

from console.pages.deliveries import replies
from console.pages.goals import wording
from console.pages.goals.line import Line
from console.pages.mail import messages as mails
from goals.kernel import events as e
from goals.kernel.case_state import Message
from goals.kernel.events import Entry
from goals.kernel.message_status import MessageStatus, status_of
from goals.models import Goal
from goals.queries import conversation, goal_queries
from goals.queries.conversation import Stretch
from goals.queries.goal_queries import GoalView
from orchestrations.spec.case_policy import MESSAGE, REPLY
from orchestrations.tenancy.access import Caller

# The messages speak for themselves, and the way round the graph is on the timeline.
_TOLD: tuple[type[e.Event], ...] = (
    *(e.Started, e.Paused, e.Resumed, e.Ended, e.Upgraded, e.BudgetExtended, e.Notified),
    *(e.AwaitingTransition, e.EdgeFailed, e.HandoffProposed, e.HandoffDecided, e.HandoffDropped),
    *(e.StepProgressed, e.DraftAsked, e.StepCompleted, e.StepFailed, e.StepRetried, e.CompensationStarted),
    *(e.WaitOpened, e.WaitWoken, e.WaitTimedOut, e.WaitAlarmed),
    *(e.Overtaken, e.Replied, e.ReplyFailed, e.Dismissed, e.Redacted, e.DetailsChanged, e.ClockBreached),
    *(e.Merged, e.Unmerged, e.Absorbed),
)
_NAMES = [str(kind.__struct_config__.tag) for kind in _TOLD]


@dataclass(frozen=True)
class Link:
    """The place of a message in a case that has been merged into this one."""

    case_id: str
    key: str  # empty once that case has been deleted
    seq: int
    is_apart: bool


@dataclass(frozen=True)
class Said:
    message: Message
    status: MessageStatus | None
    footers: list[SafeString]
    source: Link | None = None
    is_foreign: bool = False  # it is only shown here, and is no part of this conversation
    moved_to_key: str = ""

    @property
    def anchor(self) -> str:
        if self.is_foreign and self.source:
            return f"{self.source.case_id}-{self.source.seq}"
        return f"message-{self.message.seq}"

    @property
    def files_case_id(self) -> str | None:
        """Names the case that holds its files, where that is not this one."""
        return self.source.case_id if self.source and (self.is_foreign or self.message.withheld) else None

    @property
    def has_data(self) -> bool:
        """Tells whether there is a payload worth showing. A mail's only repeats the headers of its original."""
        payload = None if self.message.flags else self.message.payload
        is_mail = bool(self.footers or self.source)
        return payload is not None and not (is_mail and isinstance(payload, dict) and payload.keys() == {"mail"})


@dataclass(frozen=True)
class Doing:
    id: str
    line: Line


def stretch(view: GoalView, through_seq: int) -> Stretch:
    return conversation.stretch(view, through_seq, _NAMES)


def settled_seq(view: GoalView, messages: Sequence[Message]) -> int:
    """Finds the place up to which someone who opens the case need not read.

    They must see every unanswered message, or else the last thing said, unless that is their own reply.
    """
    said = [message for message in messages if message.type in (MESSAGE, REPLY)]
    settled = messages[-1].seq if messages else 0
    if said and not (said[-1].type == REPLY and said[-1].author == view.actor.name):
        settled = said[-1].seq - 1
    oldest = view.case.tally.oldest_unanswered
    return min(settled, oldest.seq - 1) if oldest else settled


def footers_of(view: GoalView, messages: Sequence[Message]) -> dict[int, list[SafeString]]:
    """Gathers, by `seq`, how a reply's delivery stands and what a mail adds to its message.

    Each takes a fixed few queries.
    """
    found: dict[int, list[SafeString]] = {}
    for footers in (replies.footers, mails.footers):
        for seq, markup in footers(view, messages).items():
            found.setdefault(seq, []).append(markup)
    return found


def items(caller: Caller, view: GoalView, shown: Stretch, footers: dict[int, list[SafeString]]) -> list[Said | Doing]:
    lines = _lines(caller, shown)
    found: list[Said | Doing] = []
    for goal_pk, part in shown.parts:
        if isinstance(part, Message):
            status = status_of(view.state, view.case, part) if part.type == MESSAGE else None
            found.append(Said(part, status, footers.get(part.seq, [])))
        elif (line := lines.get((goal_pk, part.cursor))) and line.significant:
            found.append(Doing(f"doing-{goal_pk}-{part.cursor}", line))
    return found


def _lines(caller: Caller, shown: Stretch) -> dict[tuple[int, int], Line]:
    """Puts the engine's doings into words, each generation telling its own events."""
    by_goal: dict[int, list[Entry]] = {}
    for goal_pk, part in shown.parts:
        if isinstance(part, Entry) and _is_news(part.event):
            by_goal.setdefault(goal_pk, []).append(part)
    return {
        (goal.stored.keys.goal_pk, line.entry.cursor): line
        for goal in goal_queries.views(caller, Goal.objects.of(caller.workspace).filter(pk__in=by_goal))
        for line in wording.tell(goal, by_goal[goal.stored.keys.goal_pk])
    }


def _is_news(event: e.Event) -> bool:
    match event:
        case e.Replied():
            return event.answered > 1
        case e.Notified():
            return not event.escalation  # the escalation itself has a line
        case e.StepFailed():
            return event.then != "backoff"
        case e.StepCompleted():
            return event.acted or event.by_hand is not None
        case e.WaitOpened():
            return event.wait.kind != "inbox"
        case e.WaitWoken():
            return event.kind != "inbox"
    return True
