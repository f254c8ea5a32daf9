import json
import re
from typing import Any

from django import forms

from console.pages.forms import ONE_LINE, DurationField, TextField, set_choices
from console.pages.pairs import PairsField
from console.pages.phrases import plain, told_apart
from goals.schedules.keeping import ScheduleSettings
from goals.schedules.models import Schedule
from orchestrations import library, limits, plans
from orchestrations.spec.calendar import zone_names
from orchestrations.spec.durations import SECOND_MS
from orchestrations.spec.recurrence import Recurrence
from orchestrations.tenancy.models import Workspace

DAYS = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"]
OVERLAPS = {"skip": "Skip the time", "queue": "Start when it ends", "allow": "Start another beside it"}

_NEEDED = {"daily": ("at", "days"), "interval": ("every_ms",), "cron": ("cron",)}
_DAILY = re.compile(rf"([0-9]+) ([0-9]+) \* \* (\*|(?:{'|'.join(DAYS)})(?:,(?:{'|'.join(DAYS)}))*)")


class OverlapForm(forms.Form):
    """Holds all that can be changed of a workflow's own schedule."""

    overlap = forms.ChoiceField(label="If the last goal is still open", choices=OVERLAPS.items(), initial="skip")
    seen = forms.IntegerField(widget=forms.HiddenInput, required=False)  # `updated_at_ms`, as the form was drawn

    def settings(self) -> ScheduleSettings:
        return ScheduleSettings(overlap=self.cleaned_data["overlap"])


class ScheduleForm(OverlapForm):
    name = forms.CharField(max_length=limits.KEY_CHARS, validators=[ONE_LINE])
    orchestration_id = forms.ChoiceField(label="Orchestration", help_text="Each goal takes its latest version.")
    repeats = forms.ChoiceField(
        choices=[("daily", "At a time of day"), ("interval", "At an interval"), ("cron", "By a cron expression")],
        initial="daily",
    )
    at = forms.TimeField(required=False, initial="09:00", widget=forms.TimeInput({"type": "time", "class": "short"}))
    days = forms.MultipleChoiceField(
        required=False, choices=[(day, day.title()) for day in DAYS], initial=DAYS, widget=forms.CheckboxSelectMultiple
    )
    every_ms = DurationField(label="Every", required=False, min_ms=SECOND_MS)
    cron = forms.CharField(
        label="Cron expression",
        required=False,
        max_length=limits.KEY_CHARS,
        help_text="Minute, hour, day of the month, month and day of the week. 0 6 1 * * is 06:00 on each first.",
    )
    timezone = forms.ChoiceField(label="Time zone", choices=lambda: [(name, name) for name in sorted(zone_names())])
    objective = TextField(required=False, max_length=limits.REASON_CHARS, help_text="Without one, it is the name.")
    metadata = PairsField(label="Input", required=False, help_text="The first node gets these as its input.")
    field_order = ["name", "orchestration_id", "repeats", "at", "days", "every_ms", "cron", "timezone", "overlap"]

    def offer(self, workspace: Workspace, current: Schedule | None = None) -> None:
        """Offers the orchestrations that can start a goal, and the one that the schedule has."""
        published = library.all_of(workspace).filter(archived=False, latest_version__gt=0).defer("document")
        rows = [row for row in published if not plans.published(row.pk, row.latest_version).graph.case]
        rows += [current.orchestration] if current and current.orchestration else []
        names = told_apart({row.slug: row.name for row in rows})
        set_choices(self, "orchestration_id", [("", "Choose…"), *sorted(names.items(), key=lambda it: it[1].lower())])
        for name in ("at", "days", "every_ms", "cron"):
            self.fields[name].looks_required = True  # type: ignore[attr-defined]
        if not isinstance(self.initial.get("metadata") or {}, dict):  # which rows cannot show, so it stays as it is
            del self.fields["metadata"]

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        needed = _NEEDED.get(given.get("repeats", ""), ())
        for name in (name for names in _NEEDED.values() for name in names):
            if name not in needed:
                self.errors.pop(name, None)  # it is not shown
                given[name] = None
            elif name not in self.errors and given[name] in (None, "", []):
                self.add_error(name, "This field is required.")
        if given.get("at") is not None and given.get("days"):
            days = "*" if set(given["days"]) == set(DAYS) else ",".join(given["days"])
            given["cron"] = f"{given['at'].minute} {given['at'].hour} * * {days}"
        if given.get("cron") and (problem := Recurrence(given["cron"]).problem()):
            self.add_error("cron", plain(problem))
        return given

    def settings(self) -> ScheduleSettings:
        given = {name: value for name, value in self.cleaned_data.items() if name in ScheduleSettings.model_fields}
        if given.get("metadata") == {}:
            given["metadata"] = self.initial.get("metadata") if self.initial.get("metadata") == {} else None
        return ScheduleSettings(**given)


def initial_of(schedule: Schedule) -> dict[str, object]:
    found = {name: getattr(schedule, name) for name in ("name", "objective", "cron", "every_ms", "timezone", "overlap")}
    found |= {
        "orchestration_id": schedule.orchestration and schedule.orchestration.slug,
        "metadata": json.loads(schedule.metadata),
        "repeats": "cron" if schedule.cron else "interval",
        "seen": schedule.updated_at_ms,
    }
    if daily := _DAILY.fullmatch(schedule.cron):
        minute, hour, days = daily.groups()
        at = f"{int(hour):02}:{int(minute):02}"
        found |= {"repeats": "daily", "at": at, "days": DAYS if days == "*" else days.split(",")}
    return found
