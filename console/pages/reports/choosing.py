"""Which orchestration and which days."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone

from console.pages import times
from console.pages.forms import set_choices
from console.pages.phrases import told_apart
from goals.reports import reading
from goals.reports.figures import Grouping, Period, problem_with
from orchestrations.clock import now_ms
from orchestrations.models import Orchestration
from orchestrations.tenancy.models import Workspace

OFFERED_DAYS = (7, 30, 90, 365)
USUAL_DAYS = 30


@dataclass(frozen=True)
class Split:
    name: Grouping
    if_none: str


GROUPINGS: dict[str, Split] = {
    it.name: it for it in (Split("assignee", "Unassigned"), Split("team", "No team"), Split("tag", "No tag"))
}


class DayField(forms.DateField):
    widget = forms.DateInput({"type": "date"})
    input_formats = ["%Y-%m-%d"]  # in any other, a day could be taken for a month
    default_error_messages = {"invalid": "Write a date as 2027-01-31."}


class Choice(forms.Form):
    """Reads the orchestration and days asked for, and defaults to the busy one and the `days` up to today."""

    orchestration = forms.ChoiceField(error_messages={"invalid_choice": "There is no such published orchestration."})
    first = DayField(label="From")
    last = DayField(label="To")

    def __init__(self, workspace: Workspace, query: QueryDict) -> None:
        self.offered = {row.slug: row for row in reading.reportable(workspace)}
        self.today = times.local(now_ms()).date()
        slug = query.get("orchestration") or reading.last_started(workspace) or min(self.offered, default="")
        days = next((days for days in OFFERED_DAYS if str(days) == query.get("days")), USUAL_DAYS)
        usual = {
            "orchestration": slug,
            "first": query.get("first") or str(self.today - timedelta(days - 1)),
            "last": query.get("last") or str(self.today),
        }
        super().__init__(usual, label_suffix="")
        names = {slug: (row.name or slug) + " (archived)" * row.archived for slug, row in self.offered.items()}
        set_choices(self, "orchestration", told_apart(names).items())

    def clean(self) -> dict[str, Any]:
        first, last = self.cleaned_data.get("first"), self.cleaned_data.get("last")
        if first and last and (problem := problem_with(first, last)):
            self.add_error("last", problem)
        return self.cleaned_data

    @property
    def chosen(self) -> Orchestration:
        return self.offered[self.cleaned_data["orchestration"]]

    @property
    def period(self) -> Period:
        return Period(self.cleaned_data["first"], self.cleaned_data["last"], timezone.get_current_timezone())

    @property
    def recent_days(self) -> int | None:
        """Counts the days covered, if they end today."""
        return len(self.period.dates) if self.is_valid() and self.period.last == self.today else None
