"""JSON as it is accepted, measured and hashed."""

import hashlib
import json
import math
import re
from typing import Any, TypeAlias

import msgspec

from orchestrations import limits

Json: TypeAlias = Any

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CANONICAL = msgspec.json.Encoder(order="sorted")


class NotJson(ValueError):
    """Says, to whoever sent it, why this is not JSON that can be kept."""


def storable(text: str) -> str:
    """Makes text that every database can store.

    PostgreSQL cannot hold U+0000 and UTF-8 cannot hold half a surrogate pair.
    """
    return text if text.isascii() and "\x00" not in text else _UNSTORABLE.sub("\ufffd", text)


def parse(source: bytes | str) -> Json:
    try:
        return cleaned(json.loads(source))
    except json.JSONDecodeError as error:
        raise NotJson(f"This is not JSON: {error.msg} at line {error.lineno}, column {error.colno}.") from None
    except RecursionError:
        raise _too_deep() from None
    except UnicodeDecodeError:
        raise NotJson("This is not JSON: it is not UTF-8 text.") from None
    except NotJson:
        raise
    except ValueError:
        raise NotJson("A number has too many digits.") from None


def cleaned(value: object, depth: int = 0) -> Json:
    """Makes a copy that every database stores alike. Raises `NotJson` for what JSON cannot say."""
    if isinstance(value, str):
        return storable(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        if not math.isfinite(value):
            raise NotJson("NaN and Infinity are not JSON numbers.")
        return value
    if depth >= limits.JSON_DEPTH:
        raise _too_deep()
    if isinstance(value, list):
        return [cleaned(item, depth + 1) for item in value]
    if isinstance(value, dict):
        try:
            keys = "".join(value)
        except TypeError:
            raise NotJson("The keys of a JSON object must be text.") from None
        items = [storable(item) if type(item) is str else cleaned(item, depth + 1) for item in value.values()]
        return dict(zip(value if storable(keys) is keys else map(storable, value), items, strict=True))
    raise NotJson(f"A {type(value).__name__} is not JSON.")


def _too_deep() -> NotJson:
    return NotJson(f"JSON nesting is deeper than the limit of {limits.JSON_DEPTH}.")


def canonical(value: Json) -> bytes:
    """Gives the same bytes for the same value, whatever the order of its keys. `2.0` stays apart from `2`."""
    return _CANONICAL.encode(value)


def digest(value: Json) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def without_nulls(fields: dict[str, Json]) -> dict[str, Json]:
    return {name: value for name, value in fields.items() if value is not None}


def size_bytes(value: Json) -> int:
    return len(msgspec.json.encode(value))


def oversize(what: str, value: Json, limit_bytes: int = limits.VALUE_BYTES) -> str | None:
    """Gives a sentence that names the limit, if the value is past it. Text counts as its UTF-8 bytes."""
    size = len(value.encode()) if isinstance(value, str) else size_bytes(value)
    if size <= limit_bytes:
        return None
    return f"{what} is {size:,} bytes, past the limit of {limit_bytes // limits.KIB} KiB."


def as_text(value: Json) -> str:
    """Writes a value inside text: a string as it is, null as nothing, and the rest as JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else canonical(value).decode()
