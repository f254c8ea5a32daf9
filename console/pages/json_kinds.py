"""Names each kind of JSON value and says how it is shown and read, for the editor and for schema forms."""

from collections.abc import Callable
from typing import NamedTuple

from console.pages.forms import json_text, read_number
from orchestrations.spec import documents
from orchestrations.spec.documents import Json


class Kind(NamedTuple):
    label: str
    read: Callable[[str], Json] = documents.parse
    show: Callable[[Json], str] = json_text


def _read_boolean(text: str) -> bool:
    word = text.strip().lower()
    if word not in ("yes", "no", "true", "false"):
        raise ValueError("Write yes or no.")
    return word in ("yes", "true")


# By their names in JSON Schema; "json" is any value, typed out.
KINDS = {
    "json": Kind("JSON"),
    "null": Kind("Nothing"),
    "string": Kind("Text", documents.storable, str),
    "integer": Kind("Whole number", read_number),
    "number": Kind("Number", read_number),
    "boolean": Kind("Yes or no", _read_boolean, lambda value: "yes" if value else "no"),
    "object": Kind("Fields"),
    "array": Kind("List"),
}
_NAMES = {str: "string", int: "number", float: "number", bool: "boolean", dict: "object", list: "array"}


def kind_of(value: Json) -> str:
    return _NAMES.get(type(value), "null")


def labels(*names: str) -> dict[str, str]:
    return {name: KINDS[name].label for name in names}
