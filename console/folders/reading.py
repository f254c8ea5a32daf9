"""Reads definitions from YAML or JSON as people write it, and says at which line a mistake is."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from orchestrations import limits
from orchestrations.spec import documents, filed, shapes
from orchestrations.spec.calendar import ms_of
from orchestrations.spec.documents import Json
from orchestrations.spec.durations import parse_duration
from orchestrations.spec.filed import Filed, Kind
from orchestrations.spec.issues import Issue

SUFFIXES = (".yaml", ".yml", ".json")


_Place = Sequence[str | int]
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|\t', re.DOTALL)


class Mistakes(Exception):
    """Reports the mistakes in a folder, each as a line of text."""


class _Constructor(SafeConstructor):
    """Leaves dates as text, and joins the two halves in which JSON escapes an emoji."""

    def text(self, node: Node) -> str:
        return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


for _tag in ("str", "timestamp", "value"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", _Constructor.text)


@dataclass(frozen=True)
class File:
    path: Path
    kind: Kind
    id: str
    definition: Filed
    tree: Node

    @property
    def key(self) -> str:
        return f"{self.kind}/{self.id}"

    @property
    def digest(self) -> str:
        return filed.digest_of(self.definition, self.id)

    def at(self, place: _Place) -> str:
        return f"{self.path}:{self.line_of(place)}"

    def line_of(self, place: _Place) -> int:
        return _line(self.tree, place)

    def says(self, issue: Issue) -> str:
        document, place = self.definition.written(), list[str | int]()
        lists = {"node_id": ["flow", "nodes"] if self.kind == "workflows" else ["nodes"], "edge_id": ["edges"]}
        for id_field, path in lists.items():
            ids = [one[id_field] for one in _at(document, path)] if path[0] in document else []
            if (name := getattr(issue, id_field)) in ids:
                place = [*path, ids.index(name)]
        return f"{self.at([*place, *(issue.field or '').split('.')])}: {issue.message}"


def read_folder(folder: Path) -> dict[str, File]:
    found: dict[str, File] = {}
    mistakes: list[str] = []
    for kind, path in _paths(folder):
        try:
            file = read_file(path, kind)
        except Mistakes as error:
            mistakes += error.args
            continue
        if (first := found.setdefault(file.key, file)) is not file:
            mistakes.append(f"{path}:1: `{file.id}` is also in {first.path}.")
    if mistakes:
        raise Mistakes(*mistakes)
    return found


def _paths(folder: Path) -> Iterator[tuple[Kind, Path]]:
    for kind in filed.SHAPES:
        paths = sorted((folder / kind).rglob("[!.]*"))
        yield from ((kind, path) for path in paths if path.suffix.lower() in SUFFIXES and path.is_file())


def read_file(path: Path, kind: Kind) -> File:
    tree, document = _parsed(path)
    if not isinstance(document, dict):
        raise Mistakes(f"{path}:1: It must hold one definition, as fields with values.")
    document.pop("$schema", None)
    document.setdefault(filed.ID_FIELDS[kind][-1], path.stem)
    if kind == "scenarios" and path.parent.name != kind:
        document.setdefault("orchestration_id", path.parent.name)
    if missing := [field for field in filed.ID_FIELDS[kind] if document.get(field) is None]:
        raise Mistakes(f"{path}:{_line(tree, missing)}: `{missing[0]}` is required.")
    mistakes: list[str] = []
    for error in _errors(kind, document):
        try:
            _mend_number(document, error)
        except ValueError as why:
            mistakes.append(f"{path}:{_line(tree, error['loc'])}: `{error['loc'][-1]}`: {why}")
    mistakes = mistakes or [
        f"{path}:{_line(tree, error['loc'])}: {shapes.described([error], document)}"
        for error in _errors(kind, document)
    ]
    if mistakes:
        raise Mistakes(*mistakes)
    return File(path, kind, filed.name_in(document, kind), filed.SHAPES[kind].model_validate(document), tree)


def _parsed(path: Path) -> tuple[Node, Json]:
    if path.stat().st_size > limits.BODY_BYTES:
        raise Mistakes(f"{path}:1: It is larger than the limit of {limits.BODY_BYTES // limits.MIB} MiB.")
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".json":  # which is YAML, once its comments and tabs are spaces
            text = _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)
        tree = yaml.compose(text)
        return tree, documents.cleaned(tree and yaml.constructor.construct_document(tree))
    except UnicodeDecodeError:
        raise Mistakes(f"{path}:1: It is not UTF-8 text. Save it as that.") from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise Mistakes(f"{path}:{mark.line + 1 if mark else 1}: {error.problem or error.context}") from None
    except (YAMLError, documents.NotJson, RecursionError, TypeError) as error:
        raise Mistakes(f"{path}:1: {error}") from None


def _errors(kind: Kind, document: Json) -> list[ErrorDetails]:
    try:
        filed.SHAPES[kind].model_validate(document)
    except ValidationError as error:
        return error.errors()
    return []


def _mend_number(document: Json, error: ErrorDetails) -> None:
    """Reads `100.0`, `4 h` and `2027-01-04T09:00Z` where a whole number is due."""
    *above, name = error["loc"] or [""]
    holder, given = _at(document, above), error["input"]
    if error["type"] != "int_type" or not isinstance(holder, dict):
        return
    if isinstance(given, float) and given.is_integer():
        holder[name] = int(given)
    elif isinstance(given, str) and error["loc"] == ("start_at_ms",):
        holder[name] = _instant(given)
    elif isinstance(given, str) and (above[-1:] == ["by_priority"] or re.search(r"(?<!_at)(_ms|Ms)$", str(name))):
        clock = _at(document, above[:3]) if above[:2] == ["case", "clocks"] else {}
        if clock.get("business_hours") and parse_duration(given) != parse_duration(given, day_ms=1, week_ms=1):
            raise ValueError("on a clock that counts business hours, a day could mean two things. Write hours.")
        holder[name] = parse_duration(given)


def _instant(text: str) -> int:
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(text.strip())).tzinfo:
            return ms_of(moment)
    raise ValueError("write a date and a time with its offset, like 2027-01-04T09:00+01:00 or 2027-01-04T08:00Z.")


def _at(document: Json, place: _Place) -> Json:
    """Follows a place as far as it leads. It passes over the names that pydantic gives the members of a union."""
    for part in place:
        if isinstance(document, dict):
            document = document.get(part, document)
        elif isinstance(document, list) and isinstance(part, int):
            document = document[part]
    return document


def _line(node: Node, place: _Place) -> int:
    line = node.start_mark.line
    for part in place:
        if isinstance(node, SequenceNode) and isinstance(part, int) and part < len(node.value):
            node = node.value[part]
            line = node.start_mark.line
        elif isinstance(node, MappingNode) and (found := [pair for pair in node.value if pair[0].value == part]):
            line, node = found[0][0].start_mark.line, found[0][1]
    return int(line) + 1
