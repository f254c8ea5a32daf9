"""Finds what a person changed in a form, so that saving it undoes nobody else's change."""

from typing import Any

from django import forms

from console.pages.forms import unix_lines
from orchestrations.spec.documents import Json, digest


def changed_text(form: forms.Form, name: str, shown: str) -> str | None:
    """Gives a field's text, or None if it came back as shown. A browser drops line breaks from an input of one line."""
    untouched, typed = unix_lines(shown), form.cleaned_data[name]
    if not isinstance(form.fields[name].widget, forms.Textarea):
        untouched = untouched.replace("\n", "")
    return None if typed == untouched.strip() else str(typed)


def changed_fields(shown: dict[str, Any], typed: dict[str, Any]) -> dict[str, Json] | None:
    """Gives the fields of an object that differ, with null for one that was removed, or None if there are none."""
    return {key: typed.get(key) for key in shown | typed if digest(typed.get(key)) != digest(shown.get(key))} or None
