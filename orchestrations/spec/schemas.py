"""JSON Schemas that authors put on outputs, artifacts and payloads."""

import json
from functools import lru_cache

import jsonschema_rs

from orchestrations.spec.documents import Json, canonical, storable


@lru_cache(maxsize=1024)
def _validator(schema: bytes) -> jsonschema_rs.Validator:
    # Without `offline` a `$ref` would be fetched from the network.
    return jsonschema_rs.validator_for(json.loads(schema), offline=True)


def problem_in(schema: Json) -> str | None:
    if not isinstance(schema, dict | bool):
        return "it is not a JSON Schema, which is an object"
    try:
        _validator(canonical(schema))
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        return f"it is not a usable JSON Schema: {_brief(str(error))}"
    return None


def mismatch(schema: Json, value: Json) -> str | None:
    """Where and how a value misses a schema, if there is one and it does."""
    if schema is None:
        return None
    try:
        _validator(canonical(schema)).validate(value)
    except jsonschema_rs.ValidationError as error:
        place = "/".join(map(str, error.instance_path))
        return _brief(f"at {place}: {error.message}" if place else error.message)
    except ValueError as error:
        return _brief(str(error))
    return None


def _brief(message: str) -> str:
    """The library quotes the whole value before it says what is wrong with it."""
    line = storable(message.split("\n")[0])
    return line if len(line) <= 300 else f"{line[:150]}…{line[-150:]}"
