"""The dialogs in which a rehearsal's script is edited."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from console.accounts.guard import PageRequest, signed_in
from console.pages.changes import scripts
from console.pages.changes.scripts import KINDS, SENDER, Cue, Opened
from console.pages.forms import DurationField, MomentField, TextField, posted, set_choices
from console.pages.pairs import PairsField
from console.pages.responses import done, refused
from console.pages.schema_form import SchemaForm
from goals.changes import publishing
from goals.changes.scenarios import keeping
from orchestrations import library, limits
from orchestrations.errors import DraftConflict
from orchestrations.spec.case_policy import MESSAGE, PRIORITIES
from orchestrations.spec.documents import Json
from orchestrations.spec.durations import DAY_MS, format_duration
from orchestrations.spec.scenario import Scenario
from orchestrations.spec.updates import SCORES

_GONE = "That entry is no longer in the script."
LONGEST_MS = 3_660 * DAY_MS


class SettingForm(forms.Form):
    start_at_ms = MomentField(label="Starts")
    length_ms = DurationField(label="Length", min_ms=1, max_ms=LONGEST_MS)
    metadata = PairsField(label="Input", required=False, help_text="The goal’s metadata, as a caller would send it.")


class _DurationAsText(DurationField):
    def clean(self, value: Any) -> str:
        return format_duration(super().clean(value))


class CueForm(forms.Form):
    after_ms = DurationField(label="After", max_ms=LONGEST_MS, help_text="Counted from the start.")

    def __init__(self, data: Mapping[str, Any] | None, cue: Cue) -> None:
        event, kind = cue.entry and cue.entry.event, cue.looks
        sender = {name: getattr(event, name) for name in SENDER} if event else {"author": "Customer"}
        super().__init__(data, initial={"after_ms": cue.after_ms, "text": cue.text, "values": cue.values, **sender})
        if kind.text_is == "priority":
            self.fields["text"] = forms.ChoiceField(choices=[(level, level.capitalize()) for level in PRIORITIES])
        elif kind.text_is == "score":
            self.fields["text"] = forms.ChoiceField(choices=[(score, score.capitalize()) for score in SCORES])
        elif kind.text_is == "prose":
            self.fields["text"] = TextField(max_length=limits.REASON_CHARS)
        elif kind.text_is == "duration":
            self.fields["text"] = _DurationAsText(min_ms=1, max_ms=LONGEST_MS)
        elif kind.text_label:
            self.fields["text"] = forms.CharField(max_length=limits.KEY_CHARS)
        if kind.text_label:
            self.fields["text"].label = kind.text_label
        for name in (name for name, value in sender.items() if value and (event or cue.kind == MESSAGE)):
            self.fields[name] = forms.CharField(required=False, max_length=limits.LINE_CHARS)
        if kind.values_label and isinstance(cue.values, dict | None):
            self.fields["values"] = PairsField(label=kind.values_label, required=False)


class AnswerForm(forms.Form):
    choice = forms.ChoiceField(label="What happens", required=False, widget=forms.RadioSelect)
    after_ms = DurationField(label="After", max_ms=LONGEST_MS, help_text="Counted from when it is asked.")


@signed_in()
def setting(request: PageRequest, orchestration_id: str) -> HttpResponse:
    opened = Opened(request, orchestration_id)
    initial = {name: getattr(opened.scenario, name) for name in SettingForm.base_fields}
    form = SettingForm(posted(request), initial=initial)
    if not isinstance(opened.scenario.metadata, dict | None):
        del form.fields["metadata"]
    if not form.is_valid():
        return _dialog(request, "Start and length", [form])
    given = {name: None if value == {} else value for name, value in form.cleaned_data.items()}
    opened.change(lambda scenario: scenario.changed(**given))
    return done()


@signed_in()
def cue(request: PageRequest, orchestration_id: str) -> HttpResponse:
    """Adds an entry of the `kind` given, or edits or removes the one with that `key`."""
    opened = Opened(request, orchestration_id)
    cues, key, kind = scripts.cues_of(opened.scenario), request.GET.get("key"), request.GET.get("kind", "")
    shown = next((cue for cue in cues if cue.key == key), None)
    if shown is None and kind in KINDS:
        shown = Cue(kind, cues[-1].after_ms + DAY_MS if cues else 0, request.GET.get("text", ""))
    if shown and shown.key and "remove" in request.POST:
        opened.change(lambda scenario: _put(scenario, shown.key, None))
        return done()
    if shown is None or shown.kind == "stand_ins":
        return refused(_GONE)
    form = CueForm(posted(request), shown)
    if not form.is_valid():
        return _dialog(request, shown.looks.words, [form])
    opened.change(lambda scenario: _put(scenario, shown.key, shown.written(form.cleaned_data)))
    return done()


def _put(scenario: Scenario, key: str, entry: Json) -> Scenario:
    by_key = {cue.key: cue.entry.written() for cue in scripts.cues_of(scenario) if cue.entry}
    if key and key not in by_key:
        raise DraftConflict(_GONE)
    entries = filter(None, (by_key | {key: entry}).values())
    return scenario.changed(script=sorted(entries, key=lambda entry: entry.get("after_ms", 0)))


@signed_in()
def stand_in(request: PageRequest, orchestration_id: str) -> HttpResponse:
    """Edits how a stand-in answers from the start or, with a `key`, from that entry of the script on."""
    opened, name, key = Opened(request, orchestration_id), request.GET.get("name", ""), request.GET.get("key")
    if (found := publishing.stage_of(opened.row).stand_in(name)) is None:
        raise Http404
    entry = next((cue.entry for cue in scripts.cues_of(opened.scenario) if cue.key == key), None)
    if key and not (entry and entry.stand_ins):
        return refused(_GONE)
    answer = found.filled(((entry or opened.scenario).stand_ins or {}).get(name))
    initial = {"choice": "" if answer.never else answer.choice, "after_ms": answer.after_ms}
    form = AnswerForm(posted(request), initial=initial)
    set_choices(form, "choice", [(one, scripts.label_of(found, one)) for one in (*found.choices, "")])
    if found.kind == "decision":
        value = None
    else:
        label = {"output": "Output", "payload": "Data sent", "caller": "Artifact", "child": "Value"}[found.kind]
        shown = found.filled(None) if found.fails_with(answer.choice) else answer
        value = SchemaForm(found.schema, posted(request), value=shown.value, label=label, prefix="value")
    choice = form.cleaned_data["choice"] if form.is_valid() else ""
    if not form.is_valid() or (value and choice and not found.fails_with(choice) and not value.is_valid()):
        return _dialog(request, found.title, [form, *([value] if value else [])])
    new = {"after_ms": form.cleaned_data["after_ms"], **({"choice": choice} if choice else {"never": True})}
    if found.fails_with(choice):
        new["value"] = answer.value if found.fails_with(answer.choice) else None
    elif value:
        new["value"] = value.value if value.is_valid() else shown.value

    def change(scenario: Scenario) -> Scenario:
        written = (entry or scenario).written()
        answers = written.get("stand_ins", {}) | {name: new}
        return _put(scenario, key, written | {"stand_ins": answers}) if key else scenario.changed(stand_ins=answers)

    opened.change(change)
    return done()


@signed_in()
@require_POST
def reset(request: PageRequest, orchestration_id: str) -> HttpResponse:
    keeping.own(library.get(request.caller.workspace, orchestration_id), request.user.pk or 0).delete()
    return done("The script is back to its default.")


def _dialog(request: PageRequest, title: str, parts: list[forms.Form]) -> HttpResponse:
    is_post = request.method == "POST"
    template = "changes/script_dialog.html" + ("#form" if is_post else "")
    return render(request, template, {"title": title, "parts": parts}, status=422 if is_post else 200)
