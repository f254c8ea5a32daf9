"""Shows a survivor's conversation together with those of its duplicates."""

from collections.abc import Iterator
from dataclasses import replace
from heapq import merge

from console.pages.cases.thread import Doing, Link, Said
from console.pages.deliveries import replies
from goals.queries import merges
from goals.queries.goal_queries import GoalView
from goals.queries.merges import Duplicate
from orchestrations.tenancy.access import Caller


def items(caller: Caller, view: GoalView, own: list[Said | Doing], duplicates: list[Duplicate]) -> list[Said | Doing]:
    """Adds what was said in the duplicates by its time, and tells where each message came from or went."""
    seqs = [item.message.seq for item in own if isinstance(item, Said)] or [0]
    shown = [*own, *_said_in(view, duplicates, seqs[0], seqs[-1])]
    said = {place: item for place, item in enumerate(shown) if isinstance(item, Said)}
    links = {place: link for place, item in said.items() if (link := _source_of(item))}
    moved = {item.message.moved_to for item in said.values() if item.message.moved_to}
    keys = merges.keys_of(caller, {*moved, *(link.case_id for link in links.values())})
    written = merges.as_written(caller, [item.message for item in said.values()])
    for (place, item), message in zip(said.items(), written, strict=True):
        source = replace(link, key=keys.get(link.case_id, "")) if (link := links.get(place)) else None
        shown[place] = replace(item, message=message, source=source, moved_to_key=keys.get(message.moved_to or "", ""))
    theirs = [item for item in shown if isinstance(item, Said) and item.source]
    theirs.sort(key=lambda item: (_time_of(item), item.source and item.source.seq))
    return list(merge((item for item in shown if not (isinstance(item, Said) and item.source)), theirs, key=_time_of))


def _said_in(view: GoalView, duplicates: list[Duplicate], first_seq: int, last_seq: int) -> Iterator[Said]:
    """Gives what has stayed in the duplicates. A reply says how its delivery stands today, except in a replay."""
    said = merges.said_in(view, duplicates, first_seq, last_seq)
    is_live = view.state.cursor == view.stored.state.cursor
    for duplicate in duplicates:
        messages = [message for one, message in said if one is duplicate]
        fates = replies.footers(duplicate.view, messages, with_buttons=False) if is_live else {}
        for message in messages:
            link = Link(duplicate.view.case.details.case_id, "", message.seq, duplicate.is_apart)
            yield Said(message, None, [fates[message.seq]] if message.seq in fates else [], link, is_foreign=True)


def _time_of(item: Said | Doing) -> int:
    return item.message.created_at_ms if isinstance(item, Said) else item.line.entry.at_ms


def _source_of(item: Said) -> Link | None:
    message = item.message
    if message.origin and (message.withheld or not item.is_foreign):
        return Link(message.origin[0], "", message.origin[1], message.withheld)
    return item.source
