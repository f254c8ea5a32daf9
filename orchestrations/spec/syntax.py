"""The tree of a CEL expression.

The CEL library shows its tree only as a serialised `cel.expr.ParsedExpr`. The numbers below are that message's
field numbers, from `cel/expr/syntax.proto`.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Constant:
    text: str | None  # None for anything but a string or bytes


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Field:
    """Reads a field, as in `a.b`, `a.?b` and `a['b']`."""

    of: "Tree"
    name: str
    may_be_absent: bool = False  # as in `a.?b` and `has(a.b)`


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple["Tree", ...]  # a method's receiver comes first


@dataclass(frozen=True)
class Collection:
    parts: tuple["Tree", ...]


@dataclass(frozen=True)
class Loop:
    """What every macro expands to."""

    item: str
    over: "Tree"
    accumulator: str
    initial: "Tree"
    step: "Tree"
    result: "Tree"


Tree: TypeAlias = Constant | Name | Field | Call | Collection | Loop

_FIXED_WIDTHS = {1: 8, 5: 4}
_TEST_ONLY = b"\x18\x01"  # the last field of a selection, where `has` sets it


def tree_of(serialised: bytes) -> Tree:
    parsed = _fields(_fields(serialised)[2][0])
    return _expression(parsed[2][0])


def _expression(message: bytes) -> Tree:
    ((kind, (body,)),) = _fields(message).items()
    part = _fields(body)
    match kind:
        case 3:
            text = part[6] or part[7]
            return Constant(text[0].decode(errors="replace") if text else None)
        case 4:
            return Name(part[1][0].decode().removeprefix("."))
        case 5:
            return Field(_expression(part[1][0]), part[2][0].decode(), body.endswith(_TEST_ONLY))
        case 6:
            return _call(part[2][0].decode(), tuple(map(_expression, part[1] + part[3])))
        case 7:
            return Collection(tuple(map(_expression, part[1])))
        case 8:
            entries = map(_fields, part[2])
            return Collection(tuple(_expression(side) for entry in entries for side in entry[3] + entry[4]))
        case _:
            over, initial, step, result = (_expression(part[number][0]) for number in (2, 4, 6, 7))
            return Loop(part[1][0].decode(), over, part[3][0].decode(), initial, step, result)


def _call(function: str, arguments: tuple[Tree, ...]) -> Tree:
    match function, arguments:
        case "_[_]" | "_[?_]" | "_?._", (operand, Constant(str(name))):
            return Field(operand, name, "?" in function)
    return Call(function, arguments)


def _fields(message: bytes) -> defaultdict[int, list[bytes]]:
    """Reads the length-delimited fields of a protocol buffer. The tree's shape needs no others."""
    found: defaultdict[int, list[bytes]] = defaultdict(list)
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        if tag & 7 in _FIXED_WIDTHS:
            at += _FIXED_WIDTHS[tag & 7]
            continue
        number, at = _varint(message, at)
        if tag & 7 == 2:
            found[tag >> 3].append(message[at : at + number])
            at += number
    return found


def _varint(message: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while True:
        number |= (message[at] & 0x7F) << shift
        shift, at = shift + 7, at + 1
        if message[at - 1] < 0x80:
            return number, at


def branches(tree: Tree) -> tuple[Tree, ...]:
    match tree:
        case Field(operand, _):
            return (operand,)
        case Call(_, parts) | Collection(parts):
            return parts
        case Loop():
            return tree.over, tree.initial, tree.step, tree.result
    return ()


def names_read(tree: Tree) -> dict[str, frozenset[str] | None]:
    """Lists each name that an expression reads, with the fields that it reads, or None where it needs the whole."""
    read: dict[str, frozenset[str] | None] = {}

    def visit(branch: Tree) -> None:
        match branch:
            case Field(Name(name), field):
                known = read.get(name, frozenset())
                read[name] = None if known is None else known | {field}
            case Name(name):
                read[name] = None
            case _:
                for part in branches(branch):
                    visit(part)

    visit(tree)
    return read


def fields_needed(tree: Tree, name: str) -> set[str]:
    """Finds the fields of a name that an expression reads without testing for them or looking at the whole."""
    read, tested, wholes = set[str](), set[str](), []

    def visit(branch: Tree) -> None:
        match branch:
            case Field(Name(of), field, may_be_absent) if of == name:
                (tested if may_be_absent else read).add(field)
            case Name(of) if of == name:
                wholes.append(branch)
            case Loop(item=item) if item == name:
                visit(branch.over)
            case _:
                for part in branches(branch):
                    visit(part)

    visit(tree)
    return set() if wholes else read - tested
