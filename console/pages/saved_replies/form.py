"""The form of a saved reply. It has fields for the usual updates, and keeps any other that the API gave."""

from django import forms
from django.http import QueryDict

from console.pages.cases.updates import TagsField
from console.pages.forms import ONE_LINE, DurationField, TextField, set_choices
from console.pages.phrases import words
from console.pages.saved_replies.wording import TO_SENDER
from goals.answering import saved
from goals.models import SavedReply
from goals.queries.filters import NOBODY
from orchestrations.spec import updates as u
from orchestrations.spec.case_policy import PRIORITIES
from orchestrations.spec.documents import Json
from orchestrations.spec.durations import MINUTE_MS
from orchestrations.tenancy import members
from orchestrations.tenancy.models import Workspace

_AFTERWARDS = {"": "It stays open", "close": "Close the case", "snooze": "Snooze the case"}
_HELP = "Markdown, with expressions such as {{ customer.name }}, {{ case.key }}, {{ case.fields.order }} and {{ me }}."


class SavedReplyForm(forms.Form):
    revision = forms.IntegerField(widget=forms.HiddenInput, min_value=0)
    name = forms.CharField(max_length=saved.NAME_CHARS, validators=[ONE_LINE])
    text = TextField(max_length=saved.TEXT_CHARS, help_text=_HELP, widget=forms.Textarea({"rows": 7, "dir": "auto"}))
    add = TagsField(label="Add tags")
    remove = TagsField(label="Remove tags")
    assignee = forms.ChoiceField(required=False)
    team = forms.ChoiceField(required=False)
    priority = forms.ChoiceField(required=False)
    afterwards = forms.ChoiceField(required=False, choices=_AFTERWARDS)
    snooze_ms = DurationField(label="Snooze it for", required=False, min_ms=MINUTE_MS)

    def __init__(self, data: QueryDict | None, workspace: Workspace, reply: SavedReply | None) -> None:
        initial: dict[str, Json] = {name: getattr(reply, name, "") for name in ("name", "text")}
        initial["revision"], self.others = reply.revision if reply else 0, []
        for update in reply.updates if reply else ():
            if (fields := _as_fields(update)) and not fields.keys() & initial.keys():
                initial |= fields
            else:
                self.others.append(update)
        super().__init__(data, initial=initial, label_suffix="")
        people, teams = members.assignable(workspace), members.team_names(workspace)
        offers: dict[str, dict[str, str]] = {
            "assignee": {TO_SENDER: "Whoever sends it", **{name: name for name in people}, NOBODY: "Nobody"},
            "team": {**{name: name for name in teams}, NOBODY: "No team"},
            "priority": {level: words(level) for level in PRIORITIES[::-1]},
        }
        for name, offered in offers.items():
            held = initial.get(name, "")
            set_choices(self, name, ({"": "", held: held} | offered | {"": "Stays as it is"}).items())
        for field in self.fields.values():  # all that follows the text is optional, so none says so
            field.looks_required = True  # type: ignore[attr-defined]

    def clean(self) -> None:
        given = self.cleaned_data
        if given.get("afterwards") == "snooze" and given.get("snooze_ms", True) is None:
            self.add_error("snooze_ms", "Say for how long.")
        if both := {*given.get("add", ())} & {*given.get("remove", ())}:
            self.add_error("remove", f"“{min(both)}” is also among those to add.")

    def content(self) -> saved.Content:
        given = self.cleaned_data
        made: list[dict[str, Json]] = []
        if tags := {name: given[name] for name in ("add", "remove") if given[name]}:
            made.append({"type": "tag", **tags})
        for kind, name in (("assign", "assignee"), ("assign_team", "team"), ("set", "priority")):
            if given[name]:
                made.append({"type": kind, name: None if given[name] == NOBODY else given[name]})
        made += self.others
        if given["afterwards"] == "snooze":
            made.append({"type": "snooze", "until_ms": u.snooze_for(given["snooze_ms"])})
        if given["afterwards"] == "close":
            made.append({"type": "close"})
        return saved.Content(name=given["name"], text=given["text"], updates=u.closing_last(made))


def _as_fields(update: dict[str, Json]) -> dict[str, Json] | None:
    """Gives the fields that say all of an update, if there are such."""
    given = {name: value for name, value in update.items() if value is not None}
    match given.pop("type"), given:
        case "tag", _ if "{{" not in str(given):
            return {name: tags if isinstance(tags, str) else ", ".join(tags) for name, tags in given.items()}
        case "assign", _:
            return {"assignee": given.get("assignee", NOBODY)}
        case "assign_team", _:
            return {"team": given.get("team", NOBODY)}
        case "set", {"priority": _} if len(given) == 1:
            return given
        case "snooze", {"until_ms": until} if span_ms := u.snooze_span_ms(until):
            return {"afterwards": "snooze", "snooze_ms": span_ms}
        case "close", _ if not given:
            return {"afterwards": "close"}
    return None
