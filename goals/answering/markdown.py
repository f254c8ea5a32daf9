"""The Markdown of replies, as HTML and as plain text, and the way to put other text into it unchanged."""

import re

import nh3
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

from goals.articles.markdown import text_from

_ADDRESS = re.compile(r"""(?:(?<!\S)|(?<=\s\())https?://[^\s<>]*[^\s<>.,;:!?)\]'"*_\\]""")
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")
_MARKUP = re.compile(r"[`*\[\]]|<(?=[^\s<>]*(?:[:@]|\Z))|\\(?![^\W_])|(?<![^\W_])_|_(?![^\W_])|~(?=~~)")
_BLOCK = re.compile(r"^([ \t\-+\d.)]*)(>|#+(?!\S))", re.MULTILINE)
_LIST_OR_LINK = re.compile(r"(?m)(^[ \t]*(?=[-+](?!\S))|^[ \t]*\d+(?=[.)](?!\S))|\A(?=\()|(?=://))")


def _bare_address(state: StateInline, silent: bool) -> bool:
    """Links an address that stands by itself. The parser comes to its colon with the scheme already taken for text."""
    scheme = "https" if state.pending.endswith("https") else "http"
    if silent or state.linkLevel or not state.pending.endswith(scheme):
        return False
    if (found := _ADDRESS.match(state.src, state.pos - len(scheme), state.posMax)) is None:
        return False
    state.pending, state.pos, address = state.pending.removesuffix(scheme), found.end(), _ESCAPE.sub(r"\1", found[0])
    opening = state.push("link_open", "a", 1)
    opening.attrs, opening.markup = {"href": state.md.normalizeLink(address)}, "autolink"
    state.push("text", "", 0).content = address
    state.push("link_close", "a", -1).markup = "autolink"
    return True


# Left out is what people type without meaning it as markup: tags, indents, lines of dashes, `&amp;` and `[1]: …`.
_PARSER = MarkdownIt("commonmark", {"html": False, "breaks": True})
_PARSER.disable(["code", "lheading", "hr", "entity", "reference", "image"])
_PARSER.inline.ruler.after("text", "bare_address", _bare_address)


def html_of(text: str) -> str:
    return nh3.clean(_PARSER.render(text), url_schemes={"http", "https", "mailto", "tel"}, url_relative="deny")


def text_of(text: str) -> str:
    """Returns what a mail program without HTML shows. Lines stay as they were typed, and a link keeps its address."""
    tokens = _PARSER.parse(text)
    for part in (part for token in tokens for part in token.children or ()):
        part.type = "hardbreak" if part.type == "softbreak" else part.type
    return text_from(tokens, with_addresses=True, quote_mark="> ")


def from_plain(text: str) -> str:
    """Writes a draft or an article's text as Markdown that reads the same. Its lists and bare addresses still work."""
    return _BLOCK.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", re.sub(r"\r\n?", "\n", text)))


def literal(text: str) -> str:
    """Writes a customer's name or words as Markdown in which nothing is markup or a link."""
    return _LIST_OR_LINK.sub(r"\1\\", from_plain(text))
