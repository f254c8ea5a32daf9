"""CEL expressions: checked when saved, and evaluated within bounds."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from operator import getitem
from typing import TypeAlias

from cel_expr_python import cel
from cel_expr_python.ext import ext_optional, ext_strings

from orchestrations import limits
from orchestrations.spec import arithmetic, cost, documents, syntax
from orchestrations.spec.documents import Json

NAMES = ("goal", "input", "steps", "case", "customer", "now_ms")
ARGUMENTS = "arguments"  # of a model's call
OF_AN_ITEM = ("item", "index")
SENDER = "me"
# Names that are in scope only in some places, each with those places.
OCCASIONAL = {
    ARGUMENTS: "a tool's `approval` and `action`",
    **dict.fromkeys(OF_AN_ITEM, "a step with `for_each`"),
    SENDER: "a saved reply",
}

# Gives the value of a name. Where fields are listed only those are needed, which spares loading the others.
Scope: TypeAlias = Callable[[str, frozenset[str] | None], Json]

_PATH = re.compile(r"[a-z_]+(\.[A-Za-z_]\w*)*", re.ASCII)
_STATUS = re.compile(r"^[A-Z_]+: (ERROR: <input>:)?|\s*\[[A-Z_]+\]$")


@cache
def _environment(more: tuple[str, ...]) -> cel.Env:
    return cel.NewEnv(
        variables=dict.fromkeys((*NAMES, *more), cel.Type.DYN),
        extensions=[ext_strings.ExtStrings(), ext_optional.ExtOptional(), arithmetic.EXTENSION],
    )


class ExpressionError(Exception):
    def __init__(self, source: str, cause: str) -> None:
        shown = source if len(source) <= limits.EXPRESSION_CHARS else f"{source[:80]}…"
        super().__init__(f"`{shown}`: {cause}")
        self.source, self.cause = source, cause


@dataclass(frozen=True)
class Expression:
    source: str
    program: cel.Expression
    tree: syntax.Tree
    reads: dict[str, frozenset[str] | None]
    path: tuple[str, ...]  # where it only names a value, as in `steps.find.total`, which most do

    def evaluate(self, scope: Scope) -> Json:
        data = {name: scope(name, self.reads[name]) for name in (*NAMES, *OCCASIONAL) if name in self.reads}
        if self.path:
            with suppress(KeyError, TypeError, documents.NotJson):  # CEL then says what is wrong
                return documents.cleaned(reduce(getitem, self.path, data))
        if cost.work_bytes(self.tree, data) > limits.EXPRESSION_WORK_BYTES:
            limit_mib = limits.EXPRESSION_WORK_BYTES // limits.MIB
            raise ExpressionError(self.source, f"on this data it could need more than the limit of {limit_mib} MiB")
        try:
            result = self.program.eval(data=arithmetic.for_cel(data))
        except RuntimeError as error:
            raise ExpressionError(self.source, _explained(str(error))) from None
        return self._as_json(result)

    def holds(self, scope: Scope) -> bool:
        result = self.evaluate(scope)
        if not isinstance(result, bool):
            shown = documents.canonical(result)[:80].decode(errors="ignore")
            raise ExpressionError(self.source, f"a condition must be true or false, and this is {shown}")
        return result

    def _as_json(self, result: cel.Value) -> Json:
        try:
            if result.type() == cel.Type.ERROR:
                raise ExpressionError(self.source, _explained(result.value()))
            return documents.cleaned(arithmetic.from_cel(result.plain_value()))
        except documents.NotJson as error:
            raise ExpressionError(self.source, f"its result is not JSON. {error}") from None
        except (RuntimeError, SystemError, ValueError, OverflowError):  # how the library meets what it cannot convert
            cause = "its result is not JSON. An optional needs `orValue()`, and a time needs `string()`."
            raise ExpressionError(self.source, cause) from None


@lru_cache(maxsize=4096)
def compiled(source: str) -> Expression:
    """Types are left to run time: the library's checker refuses sound expressions such as `a ? 'x' : null`."""
    try:
        program = _environment(tuple(OCCASIONAL)).compile(source, disable_check=True)
    except RuntimeError as error:
        raise ExpressionError(source, _explained(str(error))) from None
    tree = syntax.tree_of(program.serialize())
    path = tuple(source.split(".")) if _PATH.fullmatch(source) and not isinstance(tree, syntax.Constant) else ()
    return Expression(source, program, tree, syntax.names_read(tree), path)


@lru_cache(maxsize=4096)
def problem_in(source: str, more: tuple[str, ...] = ()) -> str | None:
    """Finds what is wrong before there is data. Limits on size apply here alone, so none can stop a stored version."""
    if not source.strip():
        return "an expression is empty"
    try:
        if len(source) > limits.EXPRESSION_CHARS:
            raise ExpressionError(source, f"it is longer than the limit of {limits.EXPRESSION_CHARS:,} characters")
        if cost.loop_depth(compiled(source).tree) > limits.EXPRESSION_LOOP_DEPTH:
            raise ExpressionError(source, f"it nests more than the limit of {limits.EXPRESSION_LOOP_DEPTH} loops")
        _environment(more).compile(source)
    except ExpressionError as error:
        return str(error)
    except RuntimeError as error:
        if unknown := re.search(r"undeclared reference to '([^'.]*)", str(error)):
            if unknown[1] in OCCASIONAL:
                return f"`{source}`: `{unknown[1]}` is known only in {OCCASIONAL[unknown[1]]}."
            return f"`{source}`: nothing is called `{unknown[1]}`. The names in scope are {', '.join(NAMES)}."
    return None


def _explained(message: str) -> str:
    cause = documents.storable(_STATUS.sub("", message.split("\n")[0]))[:500]
    if cause == "Iteration budget exceeded":
        return "its loops take more than the limit of 10,000 turns"
    return re.sub(r"^\d+:(\d+): (.*)", r"\2 (at character \1)", cause)
