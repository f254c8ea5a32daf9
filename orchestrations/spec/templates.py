"""JSON values and text with `{{ expressions }}` in them. Only a definition is ever a template: data is not."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote

from orchestrations import limits
from orchestrations.spec import documents, expressions
from orchestrations.spec.documents import Json
from orchestrations.spec.expressions import ExpressionError, Scope

# Strings are passed over whole, so that braces in them or in a map do not end the expression.
_TOKEN = re.compile(
    r"""'{3}.*?'{3}|"{3}.*?"{3}|\b[rR](?:'[^']*'|"[^"]*")|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[{}]""", re.DOTALL
)
_SCANNED_CHARS = 4_000  # for the end of an expression. Stored versions rely on it, so it can only rise.
_IN_HOST = re.compile(r"[^/?#]*//[^/?#]*")


@lru_cache(maxsize=4096)
def _pieces(text: str) -> tuple[str, ...]:
    """Splits a template, with plain text at even places and the source of expressions at odd ones."""
    pieces, at = [], 0
    while (opening := text.find("{{", at)) >= 0:
        closing = _closing(text, opening + 2)
        pieces += [text[at:opening], text[opening + 2 : closing].strip()]
        at = closing + 2
    return (*pieces, text[at:])


def _closing(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start, start + _SCANNED_CHARS):
        if token[0] == "}" and depth == 0 and text.startswith("}}", token.start()):
            return token.start()
        depth += {"{": 1, "}": -1}.get(token[0], 0)
    cause = "no `}}` closes this"
    if len(text) - start > limits.EXPRESSION_CHARS:
        cause += f" within the limit of {limits.EXPRESSION_CHARS:,} characters"
    raise ExpressionError(text[start - 2 : start + 60], cause)


def is_one_expression(text: str) -> bool:
    """Says whether it gives a value of any kind, and not text."""
    with suppress(ExpressionError):
        return _pieces(text)[::2] == ("", "")
    return False


def problems_in(template: Json, more: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(template, dict | list):
        for item in template.values() if isinstance(template, dict) else template:
            yield from problems_in(item, more)
    elif isinstance(template, str) and "{{" in template:
        try:
            yield from filter(None, (expressions.problem_in(one, more) for one in _pieces(template)[1::2]))
        except ExpressionError as error:
            yield str(error)


def sources_in(template: Json) -> Iterator[str]:
    """Yields the source of each expression, but none from a text whose braces do not close."""
    if isinstance(template, dict | list):
        for item in template.values() if isinstance(template, dict) else template:
            yield from sources_in(item)
    elif isinstance(template, str) and "{{" in template:
        with suppress(ExpressionError):
            yield from _pieces(template)[1::2]


def rewritten(template: Json, change: Callable[[str], str]) -> Json:
    """Makes a copy with each expression changed, and the text around them as it was."""
    if isinstance(template, dict):
        return {key: rewritten(item, change) for key, item in template.items()}
    if isinstance(template, list):
        return [rewritten(item, change) for item in template]
    if not isinstance(template, str):
        return template
    text, at = "", 0
    while (opening := template.find("{{", at)) >= 0:
        try:
            closing = _closing(template, opening + 2)
        except ExpressionError:
            break
        text += template[at : opening + 2] + change(template[opening + 2 : closing]) + "}}"
        at = closing + 2
    return text + template[at:]


class Filler:
    """Fills the templates of one step or edge, and stops once together they pass a size that nothing may have."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._left_bytes = 2 * limits.BODY_BYTES

    def value(self, template: Json, depth: int = 0) -> Json:
        if isinstance(template, dict):
            return {key: self.value(item, depth + 1) for key, item in template.items()}
        if isinstance(template, list):
            return [self.value(item, depth + 1) for item in template]
        if not isinstance(template, str) or "{{" not in template:
            return template
        match _pieces(template):
            case ("", source, ""):
                return self._placed(source, depth)
        return self.text(template)

    def _placed(self, source: str, depth: int) -> Json:
        """Evaluates an expression for a place at this depth.

        A result that is within the nesting limit alone can pass it where the template puts it.
        """
        result = self._evaluate(source)
        try:
            return documents.cleaned(result, depth) if depth else result
        except documents.NotJson as error:
            raise ExpressionError(source, str(error).removesuffix(".")) from None

    def text(self, template: str, escaped: Callable[[str], str] = str) -> str:
        return "".join(
            escaped(documents.as_text(self._evaluate(piece))) if place % 2 else piece
            for place, piece in enumerate(_pieces(template))
        )

    def url(self, template: str) -> str:
        """Fills a URL. A value may give the start of the URL. Anywhere else it cannot leave the part that it fills."""
        url = ""
        for place, piece in enumerate(_pieces(template)):
            if place % 2 == 0:
                url += piece
                continue
            filled = documents.as_text(self._evaluate(piece))
            if not url:
                url = filled
            elif _IN_HOST.fullmatch(url):
                url += quote(filled, safe=":[]")
            else:
                url += filled.replace(".", "%2E") if filled in (".", "..") else quote(filled, safe="")
        return url

    def _evaluate(self, source: str) -> Json:
        result = expressions.compiled(source).evaluate(self._scope)
        self._left_bytes -= documents.size_bytes(result)
        if self._left_bytes < 0:
            raise ExpressionError(source, f"the result is past the limit of {limits.VALUE_BYTES // limits.KIB} KiB")
        return result
