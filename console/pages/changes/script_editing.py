"""The dialogs in which a rehearsal's script is edited."""

from collections.abc import Callable, Mapping
from typing import Any

from django import forms
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from console.accounts.guard import PageRequest, signed_in
from console.pages.changes import scripts, stand_ins
from console.pages.changes.scripts import KINDS, Answer, Cue, Kind, Script
from console.pages.forms import DurationField, MomentField, TextField, posted, set_choices
from console.pages.pairs import PairsField
from console.pages.responses import done, refused
from console.pages.schema_form import SchemaForm
from orchestrations import library, limits, plans
from orchestrations.models import Orchestration
from orchestrations.spec.case_policy import PRIORITIES
from orchestrations.spec.durations import DAY_MS, format_duration
from orchestrations.spec.updates import SCORES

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

    def __init__(self, data: Mapping[str, Any] | None, kind: Kind, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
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
        if kind.values_label:
            self.fields["values"] = PairsField(label=kind.values_label, required=False)


class AnswerForm(forms.Form):
    choice = forms.ChoiceField(label="What happens", required=False, widget=forms.RadioSelect)
    after_ms = DurationField(label="After", max_ms=LONGEST_MS, help_text="Counted from when it is asked.")


@signed_in()
def setting(request: PageRequest, orchestration_id: str) -> HttpResponse:
    row = library.get(request.caller.workspace, orchestration_id)
    script = scripts.load(request, row)
    form = SettingForm(posted(request), initial={name: getattr(script, name) for name in SettingForm.base_fields})

    def change(script: Script) -> None:
        for name, value in form.cleaned_data.items():
            setattr(script, name, value)

    return _save(request, row, change) if form.is_valid() else _dialog(request, "Start and length", [form])


@signed_in()
def cue(request: PageRequest, orchestration_id: str) -> HttpResponse:
    """Adds an entry of the `kind` given, or edits or removes the one with that `number`."""
    row = library.get(request.caller.workspace, orchestration_id)
    cues = scripts.load(request, row).cues
    old = next((cue for cue in cues if str(cue.number) == request.GET.get("number")), None)
    kind = old.kind if old else request.GET.get("kind", "")
    if kind not in KINDS:
        return refused("That entry is no longer in the script.")
    if old and "remove" in request.POST:
        return _save(request, row, lambda script: _put(script, old.number, None))
    shown = old or Cue(0, cues[-1].after_ms + DAY_MS if cues else 0, kind, request.GET.get("text", ""))
    form = CueForm(
        posted(request), KINDS[kind], {"after_ms": shown.after_ms, "text": shown.text, "values": shown.values}
    )
    if not form.is_valid():
        return _dialog(request, KINDS[kind].words, [form])

    def change(script: Script) -> None:
        script.last_number += old is None
        number = old.number if old else script.last_number
        _put(script, number, Cue(number, kind=kind, **form.cleaned_data))

    return _save(request, row, change)


def _put(script: Script, number: int, new: Cue | None) -> None:
    by_number = {cue.number: cue for cue in script.cues} | {number: new}
    script.cues = [cue for cue in by_number.values() if cue]


@signed_in()
def stand_in(request: PageRequest, orchestration_id: str) -> HttpResponse:
    row = library.get(request.caller.workspace, orchestration_id)
    try:
        found = stand_ins.of(plans.of_draft(row))[request.GET.get("name", "")]
    except KeyError:
        raise Http404 from None
    answer = found.answer_in(scripts.load(request, row))
    form = AnswerForm(posted(request), initial={"choice": answer.choice, "after_ms": answer.after_ms})
    set_choices(form, "choice", [(one, found.label_of(one)) for one in (*found.choices, "")])
    if found.kind == "decision":
        value = None
    else:
        label = {"output": "Output", "payload": "Data sent", "caller": "Artifact"}[found.kind]
        value = SchemaForm(found.schema, posted(request), value=answer.value, label=label, prefix="value")
    if not form.is_valid() or (value and form.cleaned_data["choice"] and not value.is_valid()):
        return _dialog(request, found.title, [form, *([value] if value else [])])
    new = Answer(**form.cleaned_data, value=value.value if value and value.is_valid() else answer.value)
    return _save(request, row, lambda script: script.answers.update({found.name: new}))


@signed_in()
@require_POST
def reset(request: PageRequest, orchestration_id: str) -> HttpResponse:
    scripts.forget(request, library.get(request.caller.workspace, orchestration_id))
    return done("The script is back to its default.")


def _save(request: PageRequest, row: Orchestration, change: Callable[[Script], None]) -> HttpResponse:
    with scripts.editing(request, row) as script:
        change(script)
    return done()


def _dialog(request: PageRequest, title: str, parts: list[forms.Form]) -> HttpResponse:
    is_post = request.method == "POST"
    template = "changes/script_dialog.html" + ("#form" if is_post else "")
    return render(request, template, {"title": title, "parts": parts}, status=422 if is_post else 200)
