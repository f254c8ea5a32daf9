"""One row of an export, checked against its table. Whatever either database would refuse or misread is refused here."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from django.contrib.auth.hashers import make_password
from django.db import models

from console.transfer.tables import Table
from orchestrations.spec import documents
from orchestrations.spec.formats import FORMAT
from orchestrations.spec.graph import Graph
from orchestrations.spec.workflow import Workflow
from orchestrations.tenancy import vault

# A subclass comes before its base.
_TYPES: list[tuple[type, Any]] = [
    (models.BooleanField, bool),
    (models.BigIntegerField, Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]),
    (models.IntegerField, Annotated[int, msgspec.Meta(ge=-(2**31), le=2**31 - 1)]),
    (models.FloatField, float),
    (models.BinaryField, bytes),
    (models.DateTimeField, Annotated[datetime, msgspec.Meta(tz=True)]),
    (models.JSONField, Any),
    (models.Field, str),
]
_DEFINITIONS: dict[str, type[Graph | Workflow]] = {
    "orchestrations.storedworkflow": Workflow,
    "orchestrations.pastworkflow": Workflow,
    "orchestrations.orchestration": Graph,
    "orchestrations.version": Graph,
}


class Malformed(Exception):
    """Says why a row cannot be imported."""


def read(table: Table, row: dict[str, Any], source_key: str) -> dict[str, Any]:
    """Reads an exported row.

    A secret that no key here opens stays as it is, and whatever uses it asks for it to be entered again.
    """
    if unknown := row.keys() - table.columns.keys():
        raise Malformed(f"It has an unknown column `{min(unknown)}`.")
    values = {}
    for name, column in table.columns.items():
        if name in row:
            given = _unsealed(name, row[name], source_key) if name in table.private else row[name]
            values[name] = _typed(name, column, given)
            if isinstance(column, vault.SealedField):
                values[name] = vault.adopted(values[name], source_key)
        elif not _may_be_missing(column):
            raise Malformed(f"`{name}` is missing.")
    if kind := _DEFINITIONS.get(table.label):
        try:
            written_in = values.get("format", 1) if "format" in table.columns else FORMAT
            kind.stored(documents.parse(values["document"]), written_in).model_dump(warnings="error")
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise Malformed(f"`document` is not a definition: {error}") from None
    return values


def _may_be_missing(column: "models.Field[Any, Any]") -> bool:
    """Says whether an export may lack this column, as it would one that was added later."""
    has_default = column.has_default() or column.db_default is not models.NOT_PROVIDED
    return not column.primary_key and (has_default or column.null or column.blank)


def _unsealed(name: str, sealed: object, source_key: str) -> object:
    try:
        value = msgspec.json.decode(vault.unseal(vault.adopted(str(sealed), source_key)))
    except (vault.Unreadable, msgspec.DecodeError):
        if name == "password":
            return make_password(None)
        raise Malformed(f"`{name}` is sealed under another secret key.") from None
    if isinstance(value, dict):  # a second factor, whose own secret is sealed inside it
        return {key: vault.adopted(item, source_key) if isinstance(item, str) else item for key, item in value.items()}
    return value


def _typed(name: str, column: "models.Field[Any, Any]", given: object) -> Any:
    if given is None and column.null:
        return None
    stored_as = column.target_field if isinstance(column, models.ForeignKey) else column
    try:
        value = msgspec.convert(given, next(kind for base, kind in _TYPES if isinstance(stored_as, base)))
    except msgspec.ValidationError as error:
        raise Malformed(f"`{name}`: {error}.") from None
    if isinstance(value, str):
        if "\x00" in value:
            raise Malformed(f"`{name}` holds U+0000.")
        if column.max_length and len(value) > column.max_length:
            raise Malformed(f"`{name}` is longer than {column.max_length} characters.")
    if column.choices and (value or not column.blank) and value not in dict(column.flatchoices):
        raise Malformed(f"`{name}` cannot be {value!r}.")
    return value
