"""Naming a script and saying what must come of it, which makes it a scenario that guards publishing."""

import json

from django import forms
from django.http import HttpResponse
from django.views.decorators.http import require_POST

from console.accounts.guard import PageRequest, signed_in
from console.pages.changes.scripts import Opened
from console.pages.forms import posted
from console.pages.goals.names import clock_title, title_of
from console.pages.phrases import plain, words
from console.pages.responses import back_to, done, form_dialog, refused
from goals.changes import publishing
from goals.changes.models import StoredScenario
from goals.changes.scenarios import from_case, judging, keeping, playing
from goals.changes.scenarios.playing import Stage
from orchestrations import library, limits
from orchestrations.editing import names
from orchestrations.errors import DraftConflict
from orchestrations.spec.documents import digest
from orchestrations.spec.scenario import Expectations, Scenario
from orchestrations.tenancy.actor import Role

_PARTS = {
    "path": "The path",
    "replies": "The replies",
    "breaches": "Breaches",
    "must_act": "Steps that must act",
    "must_not_act": "Steps that must not act",
    "status": "The status at the end",
}
_CHANGED = "The draft or the script has changed since this dialog was opened. Close it, and look again."


def in_words(stage: Stage, expect: Expectations) -> list[tuple[str, list[str]]]:
    nodes = {node.node_id: title_of(node) for node in stage.plan.graph.nodes}
    steps = {name: step.title for name, step in judging.steps_of(stage).items()}
    lines = {
        "path": [" → ".join(nodes.get(node_id, node_id) for node_id in expect.path or ())],
        "replies": [
            f"“{it.exactly}”" if it.contains is None else f"With “{it.contains}”" for it in expect.replies or ()
        ],
        "breaches": [", ".join(map(clock_title, expect.breaches or ()))],
        "must_act": [steps.get(name, name) for name in expect.must_act or ()],
        "must_not_act": [steps.get(name, name) for name in expect.must_not_act or ()],
        "status": [words(expect.status or "")],
    }
    given = expect.written()
    return [(title, list(filter(None, lines[part])) or ["None"]) for part, title in _PARTS.items() if part in given]


class ExpectForm(forms.Form):
    name = forms.CharField(max_length=limits.KEY_CHARS)
    seen = forms.CharField(widget=forms.HiddenInput)

    def offer(self, now: Expectations, written: Expectations, *, is_new: bool) -> None:
        for part, title in _PARTS.items():
            happens, was = getattr(now, part), getattr(written, part)
            if happens is not None or was is not None:
                offered = {"kept": was not in (None, happens), "now": happens is not None, "any": True}
                labels = {"kept": "As expected so far", "now": "As it happens now", "any": "Not checked"}
                choices = [(choice, labels[choice]) for choice, is_offered in offered.items() if is_offered]
                initial = "any" if was is None and not is_new else choices[0][0]
                self.fields[part] = forms.ChoiceField(label=title, choices=choices, initial=initial)


@signed_in(Role.ADMIN)
def expect(request: PageRequest, orchestration_id: str) -> HttpResponse:
    """Saves a person's own script as a scenario, or changes what a scenario expects."""
    opened = Opened(request, orchestration_id)
    stage, shown = publishing.stage_of(opened.row), opened.scenario
    scenario = _without_the_unplayed(stage, shown, is_new=not opened.id)
    if (played := playing.play(stage, scenario)).box is None:
        return refused(f"The script cannot be played. {plain(played.refusal)}")
    now = judging.outcome_of(played.box).as_expected(stage)
    seen = digest([scenario.written(), now.written()])
    form = ExpectForm(posted(request), initial={"name": scenario.name or opened.id, "seen": seen})
    form.offer(now, scenario.expect, is_new=not opened.id)
    if request.method == "POST" and request.POST.get("seen") != seen:
        return refused(_CHANGED)
    if not form.is_valid():
        title = "What it expects" if opened.id else "Save as a scenario"
        return form_dialog(request, form, title, "Save", "A draft that does otherwise is published only with a reason.")
    sources = {"kept": scenario.expect.written(), "now": now.written(), "any": {}}
    expected = {part: sources[form.cleaned_data.get(part, "any")].get(part) for part in _PARTS}
    new = scenario.changed(name=form.cleaned_data["name"], expect=expected)
    if not opened.id:
        twin = next((stored for stored in keeping.all_of(opened.row) if stored.scenario == new), None)  # a second press
        added = twin or keeping.add(request.caller, opened.row, names.slug(new.name, "scenario", "-"), new)
        return _open(request, added, "Saved. It is played before each publish.")

    def unless_changed(present: Scenario) -> Scenario:
        if present != shown:
            raise DraftConflict(_CHANGED)
        return new

    opened.change(unless_changed)
    return done("Saved")


def _without_the_unplayed(stage: Stage, scenario: Scenario, *, is_new: bool) -> Scenario:
    """Drops the stand-ins that the draft has no place for, and from a new scenario the entries that were not played."""
    answers = {
        name: answer.written() | ({} if answer.choice in stand_in.choices else {"choice": None})
        for name, answer in scenario.stand_ins.items()
        if (stand_in := stage.stand_in(name))
    }
    unplayed = playing.play(stage, scenario).refused if is_new else {}
    script = [entry.written() for place, entry in enumerate(scenario.script) if place not in unplayed]
    return scenario.changed(stand_ins=answers, script=script)


def _open(request: PageRequest, stored: StoredScenario, message: str) -> HttpResponse:
    return back_to(request, "scenario", message, stored.orchestration.slug, stored.scenario_id)


@signed_in(Role.ADMIN)
@require_POST
def from_a_case(request: PageRequest, orchestration_id: str) -> HttpResponse:
    library.get(request.caller.workspace, orchestration_id)
    stored = from_case.make(request.caller, request.GET.get("case", ""))
    return _open(request, stored, "The case is now a scenario, which expects what really happened.")


class UntieForm(forms.Form):
    whole = forms.CharField(
        label="All that it holds", required=False, disabled=True, widget=forms.Textarea({"rows": 14})
    )
    checked = forms.BooleanField(label="Nothing in it is personal")


@signed_in(Role.ADMIN)
def untie(request: PageRequest, orchestration_id: str) -> HttpResponse:
    opened = Opened(request, orchestration_id)
    whole = json.dumps(opened.scenario.written(), indent=2, ensure_ascii=False)
    form = UntieForm(posted(request), initial={"whole": whole})
    if not form.is_valid():
        lead = "It will then outlive the case, and be copied into files, where no erasure reaches it."
        return form_dialog(request, form, "Untie it from its case?", "Untie it", lead, wide=True, danger=True)
    keeping.untie(request.caller, opened.row, opened.id)
    return done("It is no longer tied to the case.")


@signed_in(Role.ADMIN)
@require_POST
def delete(request: PageRequest, orchestration_id: str) -> HttpResponse:
    opened = Opened(request, orchestration_id)
    keeping.delete(request.caller, opened.row, opened.id)
    return back_to(request, "rehearse", "The scenario is deleted.", orchestration_id)
