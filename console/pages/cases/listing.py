"""What the queue lists, as its address says it: a view or a search, and a filter."""

import re
from dataclasses import dataclass, replace
from urllib.parse import urlencode

from django.http import QueryDict
from django.urls import reverse

from goals.queries import filters
from goals.queries import queue as cases
from goals.queries.filters import Condition, Filter
from orchestrations.tenancy.access import Caller


@dataclass(frozen=True)
class Tab:
    view: cases.View
    label: str
    if_empty: str


TABS = [
    Tab("open", "All open", "No open cases"),
    Tab("mine", "Mine", "Nothing is assigned to you"),
    Tab("unassigned", "Unassigned", "Every open case has someone on it"),
    Tab("needs_reply", "Needs a reply", "Every customer has had an answer"),
    Tab("drafts", "Drafts", "No draft waits for review"),
    Tab("at_risk", "At risk", "No deadline is close"),
    Tab("escalated", "Escalated", "Nothing is escalated"),
    Tab("snoozed", "Snoozed", "Nothing is snoozed"),
    Tab("machines", "Machine mail", "No case holds only mail from machines"),
    Tab("closed", "Closed", "No case has been closed yet"),
]
BY_VIEW = {str(tab.view): tab for tab in TABS}


@dataclass(frozen=True)
class Listing:
    tab: Tab = TABS[0]
    typed: str = ""  # a search covers all cases, so it takes the view's place
    conditions: tuple[Condition, ...] = ()

    @classmethod
    def at(cls, query: QueryDict) -> "Listing":
        typed = query.get("q", "").strip()
        tab = TABS[0] if typed else BY_VIEW.get(query.get("view", ""), TABS[0])
        return cls(tab, typed, filters.conditions_in(query.lists()))

    @property
    def label(self) -> str:
        return ("Search" if self.typed else self.tab.label) + (", filtered" if self.conditions else "")

    @property
    def query(self) -> str:
        """Writes the listing as an address's query, the same way however it was come by."""
        return urlencode([("q", self.typed) if self.typed else ("view", self.tab.view), *self.conditions])

    @property
    def url(self) -> str:
        return f"{reverse('queue')}?{self.query}"

    @property
    def is_worked_through(self) -> bool:
        """Tells whether it is sorted by deadline, so that Next can lead from case to case."""
        return not self.typed and self.tab.view not in ("snoozed", "machines", "closed")

    @property
    def unfiltered(self) -> "Listing":
        return replace(self, conditions=())

    def without(self, condition: Condition) -> "Listing":
        return replace(self, conditions=tuple(other for other in self.conditions if other != condition))

    def in_view(self, tab: Tab) -> "Listing":
        return replace(self, tab=tab, typed="")

    def selection(self, caller: Caller) -> cases.Selection:
        return cases.Selection(self.tab.view, self.typed, Filter.of(caller.workspace, self.conditions))


def place_in(text: str) -> cases.Place | None:
    found = re.fullmatch(r"([0-9]{1,19})\.([0-9]{1,18})", text)
    return (min(int(found[1]), 2**62), int(found[2])) if found else None
