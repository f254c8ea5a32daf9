"""Editors for any JSON value and for a JSON Schema. What is too deep or too long for them is edited as JSON."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeAlias

from console.pages.json_kinds import KINDS, kind_of, labels
from console.pages.studio.forms import inputs
from console.pages.studio.forms.parts import Control, Group, Part, Slot, row
from orchestrations.editing import names
from orchestrations.spec import documents
from orchestrations.spec.documents import Json

TextControl: TypeAlias = Callable[[Slot, str], Control]

MAX_DEPTH = 4
MAX_ENTRIES = 40

_KINDS = labels("null", "string", "number", "boolean", "object", "array")
_TYPES = {"": "Anything", **labels("object", "string", "integer", "number", "boolean", "array")}


def value(slot: Slot, label: str, nothing: str = "Nothing", only: tuple[str, ...] = tuple(_KINDS)) -> Group:
    kinds = _KINDS | {"null": nothing, "string": "Text or an expression"}
    kind = _kind(slot, label, {name: kinds[name] for name in only}, slot.put)
    return Group("", [kind, *content(slot, label, _text), _as_json(slot, label)], "plain", slot.name)


def _as_json(slot: Slot, label: str) -> Group:
    control = inputs.raw(slot, f"{label}, as JSON")
    control.name, control.bare = f"{slot.name}.$all", True
    return Group("Edit as JSON", [control], "folded", f"{slot.name}.$fold")


def _kind(slot: Slot, label: str, kinds: Mapping[str, str], store: Callable[[Json], None]) -> Control:
    def change(kind: str) -> None:
        was = slot.get()
        as_text = "" if isinstance(was, dict | list) else documents.as_text(was)
        fresh = {"string": as_text, "number": 0, "boolean": True, "object": {"field": ""}, "array": [""]}.get(kind)
        with suppress(ValueError):  # what was there cannot be read as the new kind
            fresh = KINDS[kind].read(as_text) if kind in ("number", "boolean") else fresh
        store(fresh)

    return inputs.chooser(f"{slot.name}.$kind", label, kind_of(slot.get()), kinds, change)


def content(slot: Slot, label: str, text: TextControl, depth: int = 0) -> list[Part]:
    """Edits what a value holds, but not its kind."""
    held, label = slot.get(), f"{label}: value"
    if isinstance(held, dict | list) and (depth >= MAX_DEPTH or len(held) > MAX_ENTRIES):
        return [inputs.raw(slot, label)]

    def entry(item: Slot, name: str, *lead: Part) -> Group:
        kind = _kind(item, f"{name}: kind", _KINDS, item.set)
        kind.bare = True
        inner = Group("", content(item, name, text, depth + 1), "plain", item.name)
        return Group("", [*lead, kind, inner, inputs.remover(item, f"Remove {name}")], "entry")

    match held:
        case bool():
            choices = {"yes": "Yes", "no": "No"}
            shown = KINDS["boolean"].show(held)
            return [inputs.chooser(slot.name, label, shown, choices, lambda it: slot.set(it == "yes"), bare=True)]
        case int() | float():
            control = inputs.number(slot, label, bare=True)
            control.apply = lambda typed: slot.set(KINDS["number"].read(typed))
            return [control]
        case str():
            return [text(slot, label)]
        case list():
            items = [entry(item, f"Item {place}") for place, item in enumerate(slot.entries(), 1)]
            return [*items, inputs.adder(slot, "Add an item", "")]
        case dict():
            fields = [entry(item, key, _key(slot, item, key)) for key, item in _fields(slot)]
            return [*fields, _field_adder(slot, "Add a field", "")]
    return []


def plain_text(slot: Slot, label: str) -> Control:
    return Control(slot.name, label, "area", slot.set, slot.get(), placeholder="Value", bare=True)


def _text(slot: Slot, label: str) -> Control:
    control = inputs.template(slot, label, bare=True, placeholder="Text, or {{ an expression }}")
    control.apply = slot.set  # empty text is a value
    return control


def _fields(slot: Slot) -> list[tuple[str, Slot]]:
    """Lists an object's fields, named by their places, so that a control keeps its name when one is renamed."""
    return [(key, slot.child(key, str(place))) for place, key in enumerate(slot.get({}))]


def _key(holder: Slot, entry: Slot, key: str, then: Callable[[str], None] = lambda _: None) -> Control:
    def rename(typed: str) -> None:
        new = typed.strip()
        if not new or (new != key and new in holder.get()):
            raise ValueError(f"“{new}” is there already." if new else "It needs a name.")
        holder.set({new if name == key else name: item for name, item in holder.get().items()})
        then(new)

    return Control(f"{entry.name}.$name", "Field name", "text", rename, key, lazy=True, bare=True)


def _field_adder(slot: Slot, label: str, fresh: Json, name: str = "field") -> Control:
    def add() -> None:
        slot[names.unused(name, slot.get({}))].set(fresh)

    return inputs.button(f"{slot.name}.$add", label, add, "plus")


def headers(slot: Slot) -> Group:
    rows: list[Part] = [
        Group(
            "", [row(_key(slot, item, key), inputs.remover(item, f"Remove {key}")), _text(item, f"{key}: value")], "box"
        )
        for key, item in _fields(slot)
    ]
    return Group("Headers", [*rows, _field_adder(slot, "Add a header", "", "X-Header")], "plain", slot.name)


def schema(slot: Slot, label: str) -> Group:
    return Group("", [*_schema(slot, label, 0), _as_json(slot, label)], "plain", slot.name)


def _is_plain(held: Json) -> bool:
    """Tells whether controls can edit a schema. Keywords that have none, such as `minimum`, stay as they are."""
    return (
        isinstance(held, dict)
        and held.get("type", "") in list(_TYPES)
        and isinstance(held.get("title", ""), str)
        and isinstance(held.get("properties", {}), dict)
        and len(held.get("properties", {})) <= MAX_ENTRIES
        and isinstance(held.get("required", []), list)
    )


def _schema(slot: Slot, label: str, depth: int, lead: Control | None = None, end: Control | None = None) -> list[Part]:
    held = slot.get({})
    if depth > MAX_DEPTH or not _is_plain(held):
        return [*([row(lead, end)] if lead and end else []), inputs.raw(slot, label)]

    def retype(chosen: str) -> None:
        kept = {
            key: item for key, item in held.items() if key not in ("type", "properties", "required", "items", "enum")
        }
        slot.put({"type": chosen, **kept} if chosen else kept or ({} if lead else None))

    kind = inputs.chooser(f"{slot.name}.type", label, held.get("type", ""), _TYPES, retype, bare=lead is not None)
    parts: list[Part] = [row(lead, kind, end) if lead and end else kind]
    if held.get("type") == "object" or "properties" in held:
        parts += [_property(slot, key, item, depth) for key, item in _fields(slot["properties"])]
        parts.append(_field_adder(slot["properties"], "Add a field", {"type": "string"}))
    elif held.get("type") == "array":
        parts += _schema(slot["items"], "Each item is", depth + 1)
    elif held.get("type") == "string" and _is_words(held.get("enum", [])):
        parts.append(inputs.words(slot["enum"], "One of", placeholder="Any text, or choices with commas", bare=True))
    return parts


def _is_words(held: Json) -> bool:
    return isinstance(held, list) and all(isinstance(item, str) for item in held)


def _property(owner: Slot, key: str, slot: Slot, depth: int) -> Group:
    required = owner["required"]

    def require_as(name: str | None) -> None:
        required.put([name if other == key else other for other in required.get([]) if name or other != key] or None)

    def remove() -> None:
        slot.clear()
        require_as(None)

    lead = _key(owner["properties"], slot, key, require_as)
    end = inputs.button(f"{slot.name}.$remove", f"Remove {key}", remove, "x", bare=True)
    is_required = key in required.get([])
    need = inputs.switch(
        f"{slot.name}.$required", "Required", is_required, lambda on: required.append(key) if on else require_as(None)
    )
    head, *rest = _schema(slot, f"{key}: type", depth + 1, lead, end)
    title = (
        [inputs.text(slot["title"], f"{key}: label", placeholder="Label", bare=True)] if _is_plain(slot.get()) else []
    )
    return Group("", [head, row(*title, need), *rest], "box")
