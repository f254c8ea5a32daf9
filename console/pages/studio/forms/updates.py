"""The forms for the steps that work on their case: a reply and an update."""

import re
from collections.abc import Callable
from typing import Any

from console.pages.phrases import words
from console.pages.studio.forms import inputs, values
from console.pages.studio.forms.offers import Offers
from console.pages.studio.forms.parts import Control, Part, Slot
from orchestrations.editing.steps import new_update
from orchestrations.spec import templates
from orchestrations.spec.case_policy import PRIORITIES
from orchestrations.spec.documents import Json, as_text
from orchestrations.spec.durations import DAY_MS, format_duration, parse_duration
from orchestrations.spec.updates import SCORES, UPDATES, snooze_for, snooze_span_ms

_REVIEW = {"always": "Always", "if": "If a condition holds", "never": "Never: it is sent at once"}
_SNOOZE = {"for": "For a time", "until": "Until a time from an expression", "end": "No longer: end the snooze"}
_KEPT = "Stays as it is"
_COMMA_OUTSIDE_BRACES = re.compile(r",(?!(?:(?!\{\{).)*\}\})")


def reply(slot: Slot) -> list[Part]:
    return [
        inputs.template(slot["text"], "Reply", placeholder="Text, with {{ expressions }}"),
        *_review(slot["review"]),
        inputs.template(slot["summary"], "New summary of the case"),
        inputs.flag(slot["interim"], "Interim", help="It is sent, but answers nothing and stops no clock."),
        inputs.flag(slot["ask_rating"], "Ask for a rating", help="It ends with a link at which the case is rated."),
    ]


def _review(slot: Slot) -> list[Part]:
    held = slot.get(False)
    mode = "if" if isinstance(held, str) else "always" if held else "never"
    fresh = {"always": True, "if": "{{  }}"}
    chooser = inputs.chooser(slot.name, "A person reviews it", mode, _REVIEW, lambda it: slot.put(fresh.get(it)))
    if mode != "never":
        chooser.help = "It waits in the case's reply box until a person sends it."
    if mode != "if":
        return [chooser]
    return [chooser, inputs.condition(slot, "Review it if", "case.priority == 'urgent'")]


def update(slot: Slot, offers: Offers) -> list[Part]:
    kinds = {name: kind.as_step for name, kind in UPDATES.items() if kind.by_workflow}
    chosen = str(slot["type"].get(""))
    parts: list[Part] = [
        inputs.chooser(slot["type"].name, "It will", chosen, kinds, lambda it: slot.set(new_update(it)))
    ]
    for name, field in UPDATES[chosen].model_fields.items() if chosen in kinds else ():
        parts += _field(slot[name], name, field.title or words(name), offers, is_required=field.is_required())
    return parts


def _field(slot: Slot, name: str, label: str, offers: Offers, *, is_required: bool) -> list[Part]:
    match name:
        case "seen_seq" | "different_customers":
            return []
        case "priority":
            return _priority(slot)
        case "until_ms":
            return _snooze(slot)
        case "fields":
            return [values.value(slot, label, "Stay as they are", only=("null", "object", "string"))]
        case "cc":
            return [_list(slot, "In copy", placeholder=_KEPT, help="Addresses, with commas.")]
        case "add" | "remove":
            return [_list(slot, label, placeholder="None", help="Tags, with commas.")]
        case "assignee" | "team":
            nobody, offered = ("Nobody", offers.people) if name == "assignee" else ("No team", offers.teams)
            control = _line(slot, label, as_text(slot.get()), str.strip, placeholder=nobody, suggestions=offered)
            control.apply = lambda typed: slot.set(typed.strip() or None)
            return [control]
        case "score":
            return [_line(slot, label, as_text(slot.get()), str.strip, suggestions=list(SCORES))]
        case "into":
            return [inputs.template(slot, label, placeholder="The key or id of a case of the same customer")]
        case "comment":
            return [inputs.template(slot, label, placeholder="None")]
        case "to":
            return [_line(slot, label, as_text(slot.get()), str.strip, suggestions=offers.addressees)]
    if not isinstance(slot.get(""), str):
        return [values.value(slot, label)]
    return [inputs.template(slot, label, placeholder="Text, with {{ expressions }}" if is_required else _KEPT)]


def _line(slot: Slot, label: str, shown: str, read: Callable[[str], Json], **options: Any) -> Control:
    problem = next(templates.problems_in(slot.get(""), inputs.ANYWHERE), "")
    return inputs.parsed(slot, label, shown, read, code="template", problem=problem, **options)


def _list(slot: Slot, label: str, **options: Any) -> Control:
    shown = ", ".join(map(as_text, held)) if isinstance(held := slot.get(""), list) else as_text(held)
    return _line(slot, label, shown, _entries, **options)


def _entries(typed: str) -> Json:
    """Reads a list with commas. One expression by itself gives the whole list."""
    if templates.is_one_expression(typed.strip()):
        return typed.strip()
    return [it.strip() for it in _COMMA_OUTSIDE_BRACES.split(typed) if it.strip()]


def _priority(slot: Slot) -> list[Part]:
    held = slot.get()
    mode = "" if held is None else held if held in PRIORITIES else "$expression"
    levels: dict[str, str] = {it: it.capitalize() for it in PRIORITIES}
    choices = {"": _KEPT, **levels, "$expression": "From an expression"}

    def choose(chosen: str) -> None:
        slot.put("{{ case.priority }}" if chosen == "$expression" else chosen or None)

    chooser = inputs.chooser(f"{slot.name}.$mode", "Priority", mode, choices, choose)
    return [chooser, _expression(slot, "Priority from")] if mode == "$expression" else [chooser]


def _snooze(slot: Slot) -> list[Part]:
    span_ms = snooze_span_ms(slot.get())
    mode = "for" if span_ms else "end" if slot.get() is None else "until"
    fresh = {"for": snooze_for(DAY_MS), "until": "{{ now_ms }}"}
    chooser = inputs.chooser(f"{slot.name}.$mode", "Snoozed", mode, _SNOOZE, lambda it: slot.set(fresh.get(it)))
    if span_ms:
        shown = format_duration(span_ms)
        return [chooser, Control(slot.name, "For", "text", lambda it: slot.set(_snoozed(it)), shown, slow=True)]
    return [chooser] if mode == "end" else [chooser, _expression(slot, "Until", help="In milliseconds since 1970.")]


def _snoozed(typed: str) -> str:
    if (span_ms := parse_duration(typed)) <= 0:
        raise ValueError("It must be longer than no time.")
    return snooze_for(span_ms)


def _expression(slot: Slot, label: str, **options: Any) -> Control:
    """Edits a value that comes from an expression. It is sent when it is left, since the form follows from it."""
    shown = as_text(slot.get())
    return _line(
        slot, label, shown, lambda typed: slot.get() if typed == shown else typed.strip(), lazy=True, **options
    )
