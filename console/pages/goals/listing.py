"""The goals list: its filters, and one page of it."""

from dataclasses import dataclass, replace
from typing import get_args

from django import forms
from django.http import QueryDict

from console.pages.forms import set_choices
from console.pages.goals.names import node_title
from console.pages.goals.why_short import blocker, short
from console.pages.paging import PAGE_ROWS
from goals.kernel import agenda
from goals.kernel.state import GoalStatus, State
from goals.queries import goal_list, goal_queries
from orchestrations import library
from orchestrations.tenancy.access import Caller

_STATUSES = [
    ("", "Any status"),
    ("open", "Open"),
    ("stuck", "Stuck"),
    *((it, it.capitalize()) for it in get_args(GoalStatus)),
]


class Filters(forms.Form):
    q = forms.CharField(required=False, max_length=300)
    status = forms.ChoiceField(required=False, choices=_STATUSES, widget=forms.Select({"aria-label": "Status"}))
    orchestration = forms.ChoiceField(required=False, widget=forms.Select({"aria-label": "Orchestration"}))
    parent = forms.CharField(required=False, max_length=32, widget=forms.HiddenInput)
    after = forms.CharField(required=False, max_length=32)
    before = forms.CharField(required=False, max_length=32)

    def __init__(self, caller: Caller, data: QueryDict) -> None:
        super().__init__(data)
        self.names = dict(library.all_of(caller.workspace).order_by("name").values_list("slug", "name"))
        named = [(slug, name or slug) for slug, name in self.names.items()]
        set_choices(self, "orchestration", [("", "Any orchestration"), *named])


@dataclass(frozen=True)
class Row:
    state: State
    title: str
    orchestration: str
    node: str
    waiting_for: str
    next_at_ms: int | None
    is_stuck: bool
    has_fault: bool


@dataclass(frozen=True)
class Listing:
    rows: list[Row]
    newer: str = ""  # the goal to page on from, if there are any that way
    older: str = ""


def page_of(caller: Caller, filters: Filters) -> Listing:
    chosen = filters.cleaned_data
    wanted = goal_list.Wanted.as_shown(chosen["status"], chosen["orchestration"], chosen["q"])
    wanted = replace(wanted, parent_id=chosen["parent"])
    backwards, edge = bool(chosen["before"]), chosen["before"] or chosen["after"]
    place = goal_list.place_of(caller, edge) if edge else None
    if edge and place is None:
        return Listing([])
    views = goal_list.page(caller, wanted, PAGE_ROWS + 1, place, newer=backwards)
    has_more, views = len(views) > PAGE_ROWS, views[:PAGE_ROWS][:: -1 if backwards else 1]
    if not views:
        return Listing([])
    has_newer, has_older = (has_more, True) if backwards else (bool(edge), has_more)
    return Listing(
        [_row(view, filters.names) for view in views],
        views[0].state.goal_id if has_newer else "",
        views[-1].state.goal_id if has_older else "",
    )


def _row(view: goal_queries.GoalView, names: dict[str, str]) -> Row:
    state, due = view.state, agenda.next_deadline(view.state)
    return Row(
        state,
        (state.case and state.case.details.subject) or state.objective,
        names.get(state.orchestration_id) or state.orchestration_id,
        node_title(view, state.node_id),
        "" if state.ending else short(state),
        due.at_ms if due else None,
        blocker(state).cause in ("failed", "uncertain"),
        bool(view.stored.fault),
    )
