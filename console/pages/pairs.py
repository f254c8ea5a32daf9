"""Puts the Studio's editor of JSON values into a form that is posted once.

The form carries the object that the editor was drawn for. What differs from it in a control is applied to it.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.views.decorators.http import require_POST

from console.accounts.guard import PageRequest, signed_in
from console.pages.forms import unix_lines
from console.pages.studio.forms import inputs, values
from console.pages.studio.forms.parts import Control, Part, Slot, controls_in
from orchestrations.spec import documents
from orchestrations.spec.documents import Json

MAX_CONTROLS = 400  # Django refuses a request of more than 1,000 fields


@dataclass
class Edited:
    name: str
    value: Json
    faults: dict[str, tuple[str, str]] = field(default_factory=dict)  # by control: what was typed, and its problem

    def parts(self, holder: dict[str, Json] | None = None) -> list[Part]:
        slot = Slot.root(holder or {self.name: self.value})[self.name]
        parts = values.content(slot, "Fields", values.plain_text) if isinstance(self.value, dict) else []
        return parts if 0 < len(list(controls_in(parts))) <= MAX_CONTROLS else [inputs.raw(slot)]

    def apply(self, name: str, typed: str) -> None:
        holder = {self.name: self.value}
        self.faults.pop(name, None)
        for control in controls_in(self.parts(holder)):
            if control.name == name:
                try:
                    control.apply(documents.storable(typed))
                except ValueError as error:
                    self.faults[name] = (typed, str(error))
        self.value = holder.get(self.name, {})


def _is_untouched(control: Control, typed: str) -> bool:
    """Tells whether a control came back as it was drawn. A browser drops line breaks from an input of one line."""
    shown = unix_lines(control.text)
    return typed == (shown.replace("\n", "") if control.widget == "text" else shown)


class PairsWidget(forms.Widget):
    template_name = "components/forms/pairs.html"
    use_fieldset = True

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        edited = value if isinstance(value, Edited) else Edited(name, value or {})
        parts = edited.parts()
        for control in controls_in(parts):
            control.text, control.problem = edited.faults.get(control.name, (control.text, ""))
        drawn_for = "" if edited.value == {} else json.dumps(edited.value)
        return super().get_context(name, drawn_for, attrs) | {"parts": parts}

    def value_from_datadict(self, data: Mapping[str, Any], files: object, name: str) -> Edited:
        try:
            edited = Edited(name, documents.parse(data.get(name) or "{}"))
        except documents.NotJson:
            return Edited(name, None)
        posted = [(it, unix_lines(data[it.name])) for it in controls_in(edited.parts()) if it.name in data]
        changed = [(it, typed) for it, typed in posted if it.widget == "button" or not _is_untouched(it, typed)]
        # A new kind converts the value that was typed, and a button moves the rows.
        for control, typed in sorted(changed, key=lambda one: (one[0].widget == "button", one[0].widget == "select")):
            edited.apply(control.name, typed)
            if control.name.endswith(".$remove"):
                edited.faults.clear()
        for faulty, (typed, _) in list(edited.faults.items()):  # a name may be free by now, or the kind another
            edited.apply(faulty, typed)
        return edited

    def value_omitted_from_data(self, data: object, files: object, name: str) -> bool:
        return False  # no rows is an answer

    def id_for_label(self, id_: str) -> str:
        return ""


class PairsField(forms.Field):
    """Edits a JSON object with no schema."""

    widget = PairsWidget

    def to_python(self, value: Any) -> dict[str, Json]:
        edited = value if isinstance(value, Edited) else Edited("", value or {})
        if edited.faults:
            raise ValidationError("Mend what is marked above.")
        if not isinstance(edited.value, dict):
            raise ValidationError("This must be a JSON object, in curly braces.")
        return edited.value


@require_POST
@signed_in()
def redraw(request: PageRequest) -> HttpResponse:
    """Draws an editor again, after one of its buttons or a change of kind. It stores nothing."""
    widget, name = PairsWidget(), request.GET.get("name", "value")
    return HttpResponse(widget.render(name, widget.value_from_datadict(request.POST, None, name)))
