"""The cases behind a figure of a report."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import get_args

from django import forms
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from console.accounts.guard import PageRequest, signed_in
from console.pages.cases.listing import place_in
from console.pages.paging import PAGE_ROWS
from console.pages.phrases import exact_usd
from console.pages.reports.choosing import GROUPINGS, Choice
from goals.kernel.state import END_STATUSES
from goals.models import Goal
from goals.queries import case_queries, goal_queries
from goals.queries.goal_queries import GoalView
from goals.reports import reading, sources
from goals.reports.facts import Figure
from goals.reports.figures import DRAFT_ENDS, Grouping
from goals.reports.sources import Asked, Owner
from orchestrations.spec.durations import format_duration
from orchestrations.tenancy.access import Caller

_TIMES_SHOWN = 3


def _count(values: list[int]) -> str:
    return f"{sum(values):,}"


def _times(values: list[int]) -> str:
    shown = ", ".join(map(partial(format_duration, units=2), sorted(values, reverse=True)[:_TIMES_SHOWN]))
    return shown + (f" and {len(values) - _TIMES_SHOWN:,} shorter" if len(values) > _TIMES_SHOWN else "")


@dataclass(frozen=True)
class Linked:
    title: str
    figures: tuple[Figure, ...]
    column: str = "Counted"
    words: Callable[[list[int]], str] = _count


LINKED: dict[str, Linked] = {
    "started": Linked("Opened or started", ("started",)),
    "reopened": Linked("Reopened", ("reopened",)),
    "ended": Linked("Closed or ended", END_STATUSES),
    **{str(status): Linked(status.capitalize(), (status,)) for status in END_STATUSES},
    "messages": Linked("Customer messages", ("messages",)),
    "replies": Linked("Replies", ("replies",)),
    "automatic_replies": Linked("Automatic replies", ("automatic_replies",)),
    "first_reply": Linked("First replies", ("first_reply",), "Took", _times),
    "reply": Linked("Reply times", ("reply",), "Took", _times),
    "resolution": Linked("Resolution times", ("resolution",), "Took", _times),
    "stay": Linked("Stays", ("stay",), "Took", _times),
    "clocks": Linked("Clocks met or missed", ("clocks_met", "clocks_breached")),
    "clocks_met": Linked("Clocks met", ("clocks_met",)),
    "clocks_breached": Linked("Missed SLAs", ("clocks_breached",)),
    "rated": Linked("Ratings", ("rated_good", "rated_bad"), "Rating"),
    "rated_good": Linked("Rated good", ("rated_good",), "Rating"),
    "rated_bad": Linked("Rated bad", ("rated_bad",), "Rating"),
    "cost": Linked("Cost", ("cost",), "Cost", lambda values: exact_usd(sum(values))),
    "case": Linked("Worked on", ("case",), "Counted", lambda _: "1"),
    "runs": Linked("Runs", ("runs",)),
    "drafts": Linked("Drafts", DRAFT_ENDS),
    "drafts_unedited": Linked("Drafts sent unedited", ("drafts_unedited",)),
    "drafts_edited": Linked("Drafts edited", ("drafts_edited",)),
    "drafts_discarded": Linked("Drafts discarded", ("drafts_discarded",)),
    "hand_overs": Linked("Hand-overs", ("hand_overs",)),
}


class Address(forms.Form):
    figure = forms.ChoiceField(choices=[(name, name) for name in LINKED])
    of = forms.ChoiceField(
        choices=[(it, it) for it in (*get_args(Grouping), "clock", "node", "workflow")], required=False
    )
    name = forms.CharField(required=False, strip=False)


@require_safe
@signed_in()
def page(request: PageRequest) -> HttpResponse:
    choice, address = Choice(request.caller.workspace, request.GET), Address(request.GET)
    if not (choice.is_valid() and address.is_valid()):
        raise Http404
    linked, part, name = (
        LINKED[address.cleaned_data["figure"]],
        address.cleaned_data["of"],
        address.cleaned_data["name"],
    )
    after = (place := place_in(request.GET.get("after", ""))) and Owner(*place)
    context = {"choice": choice, "linked": linked, "part": part, "name": name, "grouping": GROUPINGS.get(part)}
    try:
        asked = Asked(linked.figures, part or None, name)
        found = sources.behind(choice.chosen, choice.period, asked, after, PAGE_ROWS + 1)
    except reading.StillCounting:
        return render(request, "reports/behind.html", context | {"is_counting": True})
    views = _views(request.caller, [owner for owner, _ in found[:PAGE_ROWS]])
    context["rows"] = [(views[owner], linked.words(values)) for owner, values in found if owner in views]
    context["next_after"] = "{}.{}".format(*found[PAGE_ROWS - 1][0]) if len(found) > PAGE_ROWS else ""
    return render(request, "reports/behind.html", context)


def _views(caller: Caller, owners: list[Owner]) -> dict[Owner, GoalView]:
    cases = case_queries.all_of(caller.workspace).filter(pk__in=[it.case_pk for it in owners if it.case_pk])
    goals = Goal.objects.of(caller.workspace).filter(pk__in=[it.goal_pk for it in owners if it.goal_pk])
    found = {Owner(view.stored.keys.case_pk or 0, 0): view for view in case_queries.views(caller, cases)}
    return found | {Owner(0, view.stored.keys.goal_pk): view for view in goal_queries.views(caller, goals)}
