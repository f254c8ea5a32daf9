"""What the case page reads: a stretch of the conversation across generations, who is in it, and how it ended."""

from collections.abc import Collection
from dataclasses import dataclass

import msgspec
from django.db.models import Q

from goals import models
from goals.kernel import events as e
from goals.kernel import ids
from goals.kernel.case_state import Attachment, Message
from goals.kernel.commands import IdempotencyKey, Outcome
from goals.kernel.events import Entry
from goals.queries import case_queries
from goals.queries.goal_queries import GoalView
from goals.store import reading
from goals.store import rows as stored_rows
from orchestrations.spec.case_policy import MESSAGE

PAGE_MESSAGES = 50
PAGE_EVENTS = 1_000
NAMING_MESSAGES = 20


@dataclass(frozen=True)
class Stretch:
    # Oldest first, each with the key of its goal's row. A message stands just before the event that added it.
    parts: list[tuple[int, Message | Entry]]

    @property
    def messages(self) -> list[Message]:
        return [part for _, part in self.parts if isinstance(part, Message)]


def stretch(view: GoalView, through_seq: int, event_names: Collection[str]) -> Stretch:
    """Loads the page of messages that ends at `through_seq`, and what happened until the next or the view's cursor."""
    through_seq = min(through_seq, view.last_seq)
    wanted = case_queries.conversation(view).filter(
        seq__gt=through_seq - PAGE_MESSAGES, seq__lte=min(through_seq + 1, view.last_seq)
    )
    read = wanted.values_list("goal_pk", "cursor", *stored_rows.MESSAGE_COLUMNS)
    said = [((row[0], row[1]), stored_rows.message_from(row[2:])) for row in read]
    end = said.pop()[0] if said and through_seq < view.last_seq else (view.stored.keys.goal_pk, view.state.cursor + 1)
    placed: list[tuple[tuple[int, int], Message | Entry]] = [*said]
    if said:
        events = models.Event.objects.filter(_between(view, said[0][0], end), name__in=event_names)
        latest = events.order_by("-goal", "-cursor").values_list("goal", *stored_rows.ENTRY_COLUMNS)[:PAGE_EVENTS]
        placed += [((row[0], row[1]), stored_rows.entry_from(row[1:])) for row in latest]
    return Stretch([(goal_pk, part) for (goal_pk, _), part in sorted(placed, key=lambda entry: entry[0])])


def _between(view: GoalView, start: tuple[int, int], end: tuple[int, int]) -> Q:
    if start[0] == end[0]:
        return Q(goal=start[0], cursor__gte=start[1], cursor__lt=end[1])
    inner = models.Goal.objects.filter(case=view.stored.keys.case_pk, pk__gt=start[0], pk__lt=end[0])
    return Q(goal=start[0], cursor__gte=start[1]) | Q(goal__in=inner) | Q(goal=end[0], cursor__lt=end[1])


def names(view: GoalView) -> dict[str, str]:
    """Finds, by address in lower case, the names that the latest mails give their senders and those in copy."""
    mails = case_queries.conversation(view).filter(type=MESSAGE, seq__lte=view.last_seq).reverse()
    copied, own = dict[str, str](), dict[str, str]()
    for author, payload in mails.values_list("author", "payload")[:NAMING_MESSAGES]:
        match msgspec.json.decode(payload or "null"):
            case {"mail": {"name": str(name), **mail}}:
                own.setdefault((author or "").lower(), name)
                people = mail.get("copied")
                for person in people if isinstance(people, list) else ():
                    match person:
                        case {"address": str(address), "name": str(name)} if name:
                            copied.setdefault(address.lower(), name)
    return copied | {address: name for address, name in own.items() if name}


def outcome_under(view: GoalView, key: str, route: str = "updates") -> Outcome | None:
    """Finds what came of the update, or the event, that was sent with this idempotency key, if one was."""
    receipt = reading.receipt(view.case.details.case_id, IdempotencyKey(route, key, ""))
    return receipt.outcome if receipt else None


def last_imported_seq(view: GoalView) -> int:
    """Finds where the history from another system ends. A customer who writes later opens the next generation."""
    details = view.case.details
    if details.imported is None:
        return 0
    first = models.Goal.objects.filter(goal_id=ids.goal_of_case(details.case_id, 1)).values("pk")
    return case_queries.conversation(view).filter(goal_pk__in=first).values_list("seq", flat=True).last() or 0


def files_of(view: GoalView, seq: int) -> list[Attachment]:
    found = case_queries.messages_in(case_queries.conversation(view).filter(seq=seq))
    return [file for message in found for file in message.attachments]


def clocks_stopped_by_the_end(view: GoalView) -> set[str]:
    """Names the clocks that were still counting when the case was closed."""
    if view.state.ending is None and view.case.closing is None:
        return set()
    kinds = [str(kind.__struct_config__.tag) for kind in (e.ClockStopped, e.Closing, e.Ended)]
    events = models.Event.objects.filter(goal=view.stored.keys.goal_pk, cursor__lte=view.state.cursor, name__in=kinds)
    latest = events.order_by("-cursor").values_list(*stored_rows.ENTRY_COLUMNS)[: len(view.case.clocks) + 2]
    entries = [stored_rows.entry_from(row) for row in latest]
    ends_ms = {entry.at_ms for entry in entries if not isinstance(entry.event, e.ClockStopped)}
    stops = {(entry.event.clock_id, entry.at_ms) for entry in entries if isinstance(entry.event, e.ClockStopped)}
    return {
        name
        for name, clock in view.case.clocks.items()
        if clock.stopped_at_ms in ends_ms and (name, clock.stopped_at_ms) not in stops
    }
