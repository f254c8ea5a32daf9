"""How forms are drawn, and the fields for durations, times and JSON."""

import json
import math
import re
import zlib
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest, QueryDict

from console.pages import times
from orchestrations import limits
from orchestrations.spec.calendar import ms_of
from orchestrations.spec.durations import MINUTE_MS, format_duration, parse_duration

ONE_LINE = RegexValidator(r"[\x00-\x1f\x7f]", "It cannot hold a line break or a control character.", inverse_match=True)


class BoundField(forms.BoundField):
    @property
    def is_optional(self) -> bool:
        return not self.field.required and not getattr(self.field, "looks_required", False)


class Renderer(TemplatesSetting):
    """Draws `{{ form }}` and `{{ form.name.as_field_group }}` as rows with a label, help and errors."""

    form_template_name = "components/forms/form.html"
    field_template_name = "components/forms/field.html"
    bound_field_class = BoundField


class EditForm(forms.Form):
    """Edits what is stored, given as `initial`, and refuses to overwrite a field that changed after it was drawn.

    A template that draws the fields one by one must also draw `form.drawn`.
    """

    def __init__(self, data: Any = None, **options: Any) -> None:
        super().__init__(data, **options)
        self.fields["drawn"] = forms.CharField(
            widget=forms.HiddenInput, required=False, initial=lambda: " ".join(map(self._stamp, self.fields))
        )

    def full_clean(self) -> None:
        super().full_clean()
        drawn = self.cleaned_data.pop("drawn", "").split() if self.is_bound else []
        for name in (stamp.partition(":")[0] for stamp in drawn):
            if name in self.changed_data and self._stamp(name) not in drawn:
                self.add_error(name, "Someone has changed this meanwhile, so nothing was saved. Open the form again.")

    def _stamp(self, name: str) -> str:
        return f"{name}:{zlib.crc32(ascii(self.initial.get(name)).encode())}"


class DurationField(forms.Field):
    """Takes a duration such as `1 h 30 min` and cleans it to milliseconds."""

    def __init__(self, *, min_ms: int = 0, max_ms: int = limits.DURATION_MS, **options: Any) -> None:
        self.min_ms, self.max_ms = min_ms, max_ms
        super().__init__(**options)

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        return {"class": "short", "autocomplete": "off", "placeholder": "e.g. 1 h 30 min"} | widget.attrs

    def prepare_value(self, value: object) -> object:
        return format_duration(value) if isinstance(value, int) else value

    def to_python(self, value: object) -> int | None:
        text = str(self.prepare_value(value) or "").strip()
        if not text:
            return None
        try:
            ms = parse_duration(text)
        except ValueError as error:
            raise ValidationError(str(error), code="invalid") from None
        if ms < self.min_ms:
            raise ValidationError(f"It must be at least {format_duration(self.min_ms)}.", code="min_value")
        if ms > self.max_ms:
            raise ValidationError(f"It must be at most {format_duration(self.max_ms)}.", code="max_value")
        return ms


class MomentField(forms.Field):
    """Takes a date and time in the viewer's zone and cleans it to milliseconds."""

    widget = forms.TextInput(attrs={"type": "datetime-local", "step": "any", "class": "short"})

    def prepare_value(self, value: object) -> object:
        if not isinstance(value, int):
            return value
        precision = "milliseconds" if value % MINUTE_MS else "minutes"
        return times.local(value).replace(tzinfo=None).isoformat(timespec=precision)

    def to_python(self, value: object) -> int | None:
        moment: datetime | None = forms.DateTimeField().to_python(str(self.prepare_value(value) or ""))
        if moment is None:
            return None
        at_ms = ms_of(moment)
        if not 0 <= at_ms <= limits.TIME_MS:
            raise ValidationError("Choose a date between the years 1970 and 8000.", code="invalid")
        return at_ms


class TextField(forms.CharField):
    """Takes text of any number of lines, and undoes the CRLF that browsers send for each line break."""

    widget = forms.Textarea(attrs={"rows": 3})

    def to_python(self, value: object) -> str | None:
        text = super().to_python(value)
        return text and unix_lines(text)


def posted(request: HttpRequest) -> QueryDict | None:
    """Returns the data to bind a form to. `request.POST or None` would miss a form with nothing ticked."""
    return request.POST if request.method == "POST" else None


def set_choices(form: forms.Form, name: str, choices: Iterable[tuple[object, str]]) -> None:
    field = form.fields[name]
    assert isinstance(field, forms.ChoiceField)
    field.choices = list(choices)


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def json_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


def read_number(text: str) -> int | float:
    """Reads a typed number, keeping a whole one whole. The `ValueError` is a sentence for whoever typed it."""
    typed = text.strip().replace("−", "-")
    if re.fullmatch(r"[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?", typed):
        typed = typed.replace(",", "")
    if "," in typed:
        raise ValueError("Write a point before any decimals, and commas only between thousands, like 1,000.5.")
    try:
        number = int(typed) if typed.lstrip("+-").isdecimal() else float(typed)
    except ValueError:
        number = math.nan
    if isinstance(number, float) and not math.isfinite(number):
        raise ValueError("Enter a number, like 12 or 0.5.")
    return number
