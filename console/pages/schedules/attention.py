"""Schedules that could not start their last goal, as a source for Needs attention."""

from django.urls import reverse

from console.pages.attention.items import Item, Source
from console.pages.phrases import plain
from goals.schedules import history
from orchestrations.tenancy.access import Caller

KIND = "schedule"


def _counts(caller: Caller, most: int) -> dict[str, int]:
    return {KIND: history.last_refusals(caller.workspace)[:most].count()}


def _items(caller: Caller, kind: str, limit: int) -> list[Item]:
    lines = history.last_refusals(caller.workspace).select_related("schedule").order_by("at_ms")
    return [
        Item(
            id=line.schedule.schedule_id,
            kind=KIND,
            since_ms=line.at_ms,
            title=f"{line.schedule.name} could not start its goal",
            url=reverse("schedule", args=[line.schedule.schedule_id]),
            detail=plain(line.reason),
        )
        for line in (lines[:limit] if kind in ("", KIND) else [])
    ]


SOURCE = Source(_counts, _items)
