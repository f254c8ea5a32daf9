"""An upper bound on the work of checking a value against a JSON Schema, found before the library is asked.

The library cannot be interrupted, and a few lines of schema can keep it busy for years: references that fan out,
alternatives that each go down the same value, patterns with large repeats. A unit is about a byte read.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NoReturn

import jsonschema_rs
from jsonschema_rs import Resolver

from orchestrations import limits
from orchestrations.spec.documents import Json, size_bytes

BACKTRACKS = 100_000  # for one match of a pattern that looks around or refers back

_VISIT, _VALUE, _ERROR = 1_500, 10, 60  # a subschema entered, a value under it, and a failure kept for the report
_DEPTH = 4 * limits.JSON_DEPTH
_BASE = "https://schema.invalid/"

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_ALTERNATIVES = ("anyOf", "oneOf")
_ON_THE_VALUE = ("allOf", *_ALTERNATIVES, "not", "if", "then", "else", "contentSchema")
_ON_THE_VALUE_BY_NAME = ("dependentSchemas", "dependencies")
_ON_ITEMS = ("items", "additionalItems", "contains", "unevaluatedItems")
_ON_MEMBERS = ("additionalProperties", "unevaluatedProperties")
_LISTS = ("enum", "const", "required", "dependentRequired", "dependencies")

_PATTERN_PART = re.compile(r"\\[pP]\{[^}]*\}|\\.|\[(?:\\.|[^\]\\])*\]|\{(\d{1,9})(?:,(\d{0,9}))?\}|.", re.DOTALL)
_BACKTRACKING = re.compile(r"\(\?(?:<?[=!]|>)|\\[1-9k]")


class TooCostly(ValueError):
    """A schema would take more work than is allowed. The text names the limit."""


def require_buildable(schema: Json) -> None:
    """Refuses a schema whose patterns would take too much to compile.

    Each pattern is compiled, with its repeats written out. A class of Unicode letters is a large table.
    """
    sizes = (_states(pattern) * (300 if "\\p" in pattern.lower() else 1) + 100 for pattern in set(_patterns(schema)))
    if sum(sizes) > limits.SCHEMA_PATTERN_STATES:
        raise TooCostly(f"its patterns, written out, are past the limit of {limits.SCHEMA_PATTERN_STATES:,} states")


def resolver_of(schema: Json) -> Resolver:
    return jsonschema_rs.Registry([(_BASE, schema)], retriever=_no_fetching).resolver(_BASE)


def require_affordable(schema: Json, resolver: Resolver, value: Json) -> None:
    _Walk().visit(schema, resolver, [value], depth=0, times=1, reports=False)


class _Walk:
    """Follows every branch that the library might, with all the values that reach a subschema at once."""

    def __init__(self) -> None:
        self._left = limits.SCHEMA_WORK

    def _spend(self, units: int) -> None:
        self._left -= units
        if self._left < 0:
            raise TooCostly(f"checking it could take more than the limit of {limits.SCHEMA_WORK:,} steps")

    def visit(
        self, schema: Json, resolver: Resolver, values: list[Json], *, depth: int, times: int, reports: bool
    ) -> None:
        """Adds up the work of checking these values against a schema.

        `reports` is set under alternatives, where the library keeps every failure with a copy of its value.
        """
        if not values:
            return
        self._spend(_VISIT + times * len(values) * _VALUE)
        if reports:
            self._spend(len(values) * _ERROR + size_bytes(values))
        if not isinstance(schema, dict):
            return
        if depth > _DEPTH:
            raise TooCostly(f"its references go round in a circle, or deeper than the limit of {_DEPTH}")
        if "unevaluatedProperties" in schema or "unevaluatedItems" in schema:
            times *= 2  # what lies below is checked once more, to learn what it has evaluated
        self._spend(times * _own_work(schema, values))
        if isinstance(schema.get("$id"), str):
            with suppress(jsonschema_rs.ReferencingError):  # a reference that led here has applied it already
                resolver = resolver.lookup(schema["$id"]).resolver
        for keyword in _REFERENCES:
            if isinstance(schema.get(keyword), str):
                with suppress(jsonschema_rs.ReferencingError):  # a keyword of another draft, which is ignored
                    found = resolver.lookup(schema[keyword])
                    self._spend(size_bytes(target := found.contents))
                    self.visit(target, found.resolver, values, depth=depth + 1, times=times, reports=reports)
        for keyword, below, parts in _below(schema, values):
            branching = reports or keyword in _ALTERNATIVES
            self.visit(below, resolver, parts, depth=depth + 1, times=times, reports=branching)


def _own_work(schema: dict[str, Json], values: list[Json]) -> int:
    listed = sum(size_bytes(schema[keyword]) for keyword in _LISTS if keyword in schema)
    named = sum(len(part) for key in ("properties", "prefixItems") if isinstance(part := schema.get(key), dict | list))
    work = len(values) * (listed // 2 + named * _VALUE)
    if schema.keys() & {"uniqueItems", "minLength", "maxLength", "format", "contentMediaType", "contentEncoding"}:
        work += size_bytes(values) * (_VALUE if "uniqueItems" in schema else 1)
    if isinstance(pattern := schema.get("pattern"), str):
        work += _matching(pattern, [value for value in values if isinstance(value, str)])
    if patterns := _named(schema, "patternProperties"):
        names = [name for value in values if isinstance(value, dict) for name in value]
        work += sum(_matching(pattern, names) for pattern in patterns)
    return work


def _below(schema: dict[str, Json], values: list[Json]) -> Iterator[tuple[str, Json, list[Json]]]:
    """Lists each subschema, with the values that it may be applied to."""
    for keyword, below in schema.items():
        if keyword in _ON_THE_VALUE:
            yield from ((keyword, each, values) for each in (below if isinstance(below, list) else [below]))
        elif keyword in _ON_THE_VALUE_BY_NAME:
            yield from ((keyword, each, values) for each in _named(schema, keyword).values())
        elif keyword in ("items", "prefixItems") and isinstance(below, list):
            lists = _only(list, values)
            yield from ((keyword, each, [one[at] for one in lists if at < len(one)]) for at, each in enumerate(below))
        elif keyword in _ON_ITEMS:
            yield keyword, below, [item for one in _only(list, values) for item in one]
        elif keyword == "properties":
            objects = _only(dict, values)
            for name, each in _named(schema, keyword).items():
                yield keyword, each, [one[name] for one in objects if name in one]
        elif keyword == "propertyNames":
            yield keyword, below, [name for one in _only(dict, values) for name in one]
        elif keyword in _ON_MEMBERS:
            known = _named(schema, "properties")
            yield keyword, below, [one[name] for one in _only(dict, values) for name in one if name not in known]
        elif keyword == "patternProperties":
            members = [member for one in _only(dict, values) for member in one.values()]
            yield from ((keyword, each, members) for each in _named(schema, keyword).values())


def _only(kind: type, values: list[Json]) -> list[Json]:
    return [value for value in values if isinstance(value, kind)]


def _named(schema: dict[str, Json], keyword: str) -> dict[str, Json]:
    return found if isinstance(found := schema.get(keyword), dict) else {}


def _patterns(part: Json) -> Iterator[str]:
    if isinstance(part, dict):
        if isinstance(part.get("pattern"), str):
            yield part["pattern"]
        yield from _named(part, "patternProperties")
    for below in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        yield from _patterns(below)


def _matching(pattern: str, texts: list[str]) -> int:
    """Bounds the work of matching a pattern.

    Each character may meet every state. One that backtracks may also start again at each.
    """
    work = _states(pattern) * sum(map(len, texts))
    if _BACKTRACKING.search(pattern):
        work += sum(len(text) ** 2 + min(2 ** min(len(text), 20), BACKTRACKS) for text in texts)
    return work


def _states(pattern: str) -> int:
    """Gives its length once counted repeats are written out."""
    groups: list[list[int]] = [[]]
    for part in _PATTERN_PART.finditer(pattern):
        if part[0] == "(":
            groups.append([])
        elif part[0] == ")" and len(groups) > 1:
            inside = sum(groups.pop())
            groups[-1].append(inside + 1)
        elif part[1] and groups[-1]:
            groups[-1][-1] = min(groups[-1][-1] * max(int(part[2] or part[1]), 1), limits.COUNT)
        else:
            groups[-1].append(1)
    return sum(map(sum, groups))


def _no_fetching(uri: str) -> NoReturn:
    raise LookupError(f"{uri} is outside the schema")
