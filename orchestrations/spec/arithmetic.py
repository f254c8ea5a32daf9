"""JSON's numbers in CEL.

JSON has one kind of number, of any length. CEL has three of 64 bits, which its operators do not mix. Here they mix,
and a whole number that is too long for CEL passes through it as a map that holds its digits.
"""

import math
import operator
import re
from collections.abc import Callable
from functools import partial
from itertools import product

from cel_expr_python import cel

from orchestrations.spec.documents import Json

_DIGITS = -(2**63)  # no data has this key, since the keys of JSON are text
_AS_FORMATTED = re.compile(rf'\{{{_DIGITS}: ?"?(-?\d+)"?\}}')  # by `format`, which writes it as a map
_RESULT_BITS = 1024
_KINDS = {"int": cel.Type.INT, "uint": cel.Type.UINT, "double": cel.Type.DOUBLE, "long": cel.Type.MAP}


def for_cel(value: Json) -> Json:
    """Copies JSON into what CEL can hold, losing no digit."""
    if isinstance(value, dict):
        return {key: for_cel(item) for key, item in value.items()}
    if isinstance(value, list):
        return [for_cel(item) for item in value]
    return {_DIGITS: str(value)} if isinstance(value, int) and not -(2**63) <= value < 2**64 else value


def from_cel(value: Json) -> Json:
    """Undoes `for_cel`."""
    if isinstance(value, dict):
        return int(value[_DIGITS]) if _DIGITS in value else {key: from_cel(item) for key, item in value.items()}
    if isinstance(value, list):
        return [from_cel(item) for item in value]
    return _AS_FORMATTED.sub(r"\1", value) if isinstance(value, str) and "{-" in value else value


def _quotient(left: float, right: float) -> float:
    """Divides as CEL does: two whole numbers give one, rounded towards zero."""
    if isinstance(left, int) and isinstance(right, int):
        return abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)
    return left / right


def _remainder(left: float, right: float) -> float:
    if right and not (isinstance(left, int) and isinstance(right, int)):
        return math.fmod(left, right)
    return left - right * _quotient(left, right)


def _applied(function: Callable[..., Json], *operands: Json) -> Json:
    """Calls a function on numbers. The library makes what this raises the expression's error."""
    numbers = [from_cel(operand) for operand in operands]
    if any(isinstance(number, dict) for number in numbers):
        raise TypeError("a map is not a number")
    result = function(*numbers)
    if isinstance(result, int) and result.bit_length() > _RESULT_BITS:
        raise OverflowError(f"a result is past the limit of {_RESULT_BITS:,} bits")
    return for_cel(result)


def _declared(name: str, function: Callable[..., Json], signatures: list[tuple[str, ...]]) -> cel.FunctionDecl:
    overloads = [
        cel.Overload(
            "_".join((name, *kinds)), cel.Type.DYN, [_KINDS[kind] for kind in kinds], impl=partial(_applied, function)
        )
        for kinds in signatures
    ]
    return cel.FunctionDecl(name, overloads)


# CEL has the rest itself.
_WITH_LONG = [pair for pair in product(_KINDS, repeat=2) if "long" in pair]
_MIXED = [pair for pair in product(_KINDS, repeat=2) if "long" in pair or pair[0] != pair[1]]

EXTENSION = cel.CelExtension(
    "json_numbers",
    [
        _declared("_+_", operator.add, _MIXED),
        _declared("_-_", operator.sub, _MIXED),
        _declared("_*_", operator.mul, _MIXED),
        _declared("_/_", _quotient, _MIXED),
        _declared("_%_", _remainder, [*_MIXED, ("double", "double")]),
        _declared("-_", operator.neg, [("uint",), ("long",)]),
        _declared("_<_", operator.lt, _WITH_LONG),
        _declared("_<=_", operator.le, _WITH_LONG),
        _declared("_>_", operator.gt, _WITH_LONG),
        _declared("_>=_", operator.ge, _WITH_LONG),
        _declared("string", str, [("long",)]),
        _declared("double", float, [("long",)]),
    ],
)
