"""The form that confirms an action: its reason, and its payload as fields."""

import secrets
from typing import Any

from django import forms
from django.http import QueryDict

from console.pages.forms import DurationField, MomentField, TextField
from console.pages.goals.controls import Control
from console.pages.phrases import plain
from console.pages.schema_form import SchemaForm
from goals.kernel import commands as c
from goals.kernel import moves
from goals.kernel.turn import Turn
from orchestrations.spec.actions import ACTIONS
from orchestrations.spec.documents import Json
from orchestrations.spec.workflow import Step, item_in

REASON_CHARS = 2_000
VERSIONS_OFFERED = 20

_PREFIX = "payload"
_DEADLINE = "deadline_at_ms"
_KEEPS_NO_REASON = ("wait", "transition", "complete_task", "upgrade")
_PAYLOAD_LABELS = {"wait": "Answer", "transition": "What to hand over"}
_ACTION_FIELDS = {
    kind: {field.alias or name: field.title for name, field in action.model_fields.items() if field.title}
    for kind, action in ACTIONS.items()
}


class Sighting(forms.Form):
    """Carries what the person was looking at, and the key that makes a second click a repeat of the first."""

    action = forms.CharField(strip=False)
    decision = forms.CharField(strip=False, required=False)
    seen = forms.IntegerField()
    seen_cursor = forms.IntegerField(min_value=0, max_value=2**53)
    key = forms.CharField(max_length=64)
    seen_seq = forms.IntegerField(min_value=0, required=False)  # the last message that was on their screen
    shown_seq = forms.IntegerField(min_value=0, required=False)  # the last that a refusal has shown them since

    @property
    def read_through_seq(self) -> int:
        return max(self.cleaned_data["seen_seq"] or 0, self.cleaned_data["shown_seq"] or 0)


def new_key() -> str:
    return secrets.token_urlsafe(16)


class ActionForm(forms.Form):
    def __init__(self, control: Control, decision: str, data: QueryDict | None = None) -> None:
        super().__init__(data, prefix="confirm")
        self.control, self.decision = control, decision
        action = control.action
        self.payload = _payload_form(control, decision, data)
        if action.kind == "upgrade":
            choices = _versions(control.view)
            self.fields["version"] = forms.TypedChoiceField(choices=choices, coerce=int, widget=forms.RadioSelect)
            self.initial["version"] = choices[0][0] if choices else None
        if action.kind == "repair":
            self.fields["timeout"] = DurationField(label="Time limit of an attempt", min_ms=1, required=False)
            self.initial["timeout"] = _step_of(control).timeout_ms
        if action.kind == "extend_budget" and _DEADLINE in action.payload_schema["properties"]:
            self.fields["deadline"] = MomentField(required=False, help_text="Leave it empty for none.")
            self.initial["deadline"] = control.view.state.policy.deadline_at_ms
        if action.kind not in _KEEPS_NO_REASON:
            label = "What went wrong" if action.kind == "fail_task" else "Reason"
            self.fields["reason"] = TextField(label=label, required=action.reason_required, max_length=REASON_CHARS)

    def is_valid(self) -> bool:
        return all([super().is_valid(), self.payload is None or self.payload.is_valid()])

    def command(self, seen_updated_at_ms: int, key: str) -> c.Act:
        kind = c.Act if self.control.is_advertised else c.Intervene
        reason = self.cleaned_data.get("reason") or None
        return kind(self.control.action.id, seen_updated_at_ms, key, reason, self.decision or None, self._value())

    def _value(self) -> Json:
        if self.control.action.kind == "upgrade":
            return self.cleaned_data["version"]
        if self.payload is None:
            return None
        if self.control.action.kind == "repair":
            return {**self.payload.value, "timeout_ms": self.cleaned_data["timeout"]}
        if "deadline" in self.fields:
            return {**self.payload.value, _DEADLINE: self.cleaned_data["deadline"]}
        return self.payload.value


def _payload_form(control: Control, decision: str, data: QueryDict | None) -> SchemaForm | None:
    kind, schema = control.action.kind, control.action.payload_schema
    if schema is None or kind == "upgrade" or (kind == "effect" and decision != "it_happened"):
        return None
    if kind == "repair":
        step = _step_of(control).written()
        return SchemaForm(_repair_schema(step), data, value=step, prefix=_PREFIX)
    if kind == "extend_budget":
        return _limits_form(schema, data)
    label = _PAYLOAD_LABELS.get(kind, "Output")
    if kind == "correct" and control.step:
        return SchemaForm(schema, data, value=control.view.read(control.step.output), label=label, prefix=_PREFIX)
    if kind != "transition":
        return SchemaForm(schema, data, label=label, prefix=_PREFIX)
    form = _Handover(schema, data, label=label, prefix=_PREFIX)
    form.empty_permitted, form.use_required_attribute = True, False
    return form


def _limits_form(schema: dict[str, Json], data: QueryDict | None) -> SchemaForm:
    """Asks for the limits. One that is set must stay set, and one that is not has no default."""
    limits = {name: _without_nulls(limit) for name, limit in schema["properties"].items() if name != _DEADLINE}
    required = [name for name, limit in limits.items() if "default" in limit]
    form = SchemaForm({**schema, "properties": limits, "required": required}, data, prefix=_PREFIX)
    for field in form.fields.values():
        field.error_messages["required"] = "Enter a limit. Emptying the field does not lift it."
    return form


class _Handover(SchemaForm):
    """Asks what a transition carries.

    Left empty, it carries what its edge works out, and the kernel says if that will not do.
    """

    value = None

    def has_changed(self) -> bool:
        assert isinstance(self.data, QueryDict)
        typed = (texts for name, texts in self.data.lists() if name.startswith(_PREFIX))
        return any(text.strip() for texts in typed for text in texts)


def _without_nulls(mapping: dict[str, Json]) -> dict[str, Json]:
    return {name: value for name, value in mapping.items() if value is not None}


def _step_of(control: Control) -> Step:
    assert control.run is not None
    step_id = str(control.action.target_id)
    return control.view.step(control.run, (item_in(step_id) or (step_id, 0))[0])


def _repair_schema(step: dict[str, Any]) -> Json:
    """Describes the fields that can make a step fail. The form keeps all others as they are."""
    action = step.get("action") or {}
    fields = {
        name: {
            "title": title,
            **({"type": "object"} if name == "headers" or isinstance(action.get(name), dict) else {}),
        }
        for name, title in _ACTION_FIELDS.get(action.get("kind", ""), {}).items()
    }
    properties: dict[str, Json] = {"objective": {"title": "Objective"}, "when": {"title": "Runs only if"}}
    if fields:
        properties["action"] = {"type": "object", "title": "What it does", "properties": fields}
    return {"type": "object", "properties": properties, "required": ["action"] if fields else []}


def _versions(view: Turn) -> list[tuple[int, str]]:
    latest = view.lookup.latest_version()
    choices = []
    for number in range(latest, max(0, latest - VERSIONS_OFFERED), -1):
        if number != view.state.version:
            obstacle = moves.upgrade_obstacle(view, view.lookup.plan(number))
            label = f"Version {number}{' (the latest)' if number == latest else ''}"
            choices.append((number, f"{label}. Not now: {plain(obstacle)}" if obstacle else label))
    return choices
