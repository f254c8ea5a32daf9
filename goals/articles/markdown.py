"""Turns an article's Markdown into HTML that is safe in a page, or into plain text."""

import re
import textwrap

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

# With `html` off, a tag in an article is shown as the text that it is.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_OUTSIDE = re.compile(r"(https?://|mailto:|tel:)", re.IGNORECASE)


def html_of(body: str) -> str:
    """Renders an article. A picture becomes a link, so that opening an article fetches nothing."""
    tokens = _PARSER.parse(body)
    for token in tokens:
        if token.children:
            token.children = [part for child in token.children for part in _without_picture(child)]
    html = _PARSER.renderer.render(tokens, _PARSER.options, {})
    return nh3.clean(html, attribute_filter=_unless_a_dead_link, url_schemes={"http", "https", "mailto", "tel"})


def text_of(body: str, *, with_addresses: bool = False) -> str:
    """Returns an article without its markup. Only links that a customer can follow may keep their addresses."""
    return text_from(_PARSER.parse(body), with_addresses=with_addresses)


def text_from(tokens: list[Token], *, with_addresses: bool, quote_mark: str = "") -> str:
    for token in tokens:
        if token.children:  # flattened first: the parser bounds the depth of blocks, and not that of emphasis
            token.content, token.children = _inline(token, with_addresses), None
    return "\n\n".join(filter(None, (_block(node, quote_mark) for node in SyntaxTreeNode(tokens).children)))


def split_title(body: str) -> tuple[str, str]:
    """Takes off the heading that a text begins with. Without one, the title is empty."""
    match _PARSER.parse(body)[:2]:
        case [Token(type="heading_open", tag="h1" | "h2", map=[_, int(end)]), words]:
            return _inline(words, with_addresses=False), "\n".join(body.split("\n")[end:])
    return "", body


def _without_picture(token: Token) -> list[Token]:
    if token.type != "image":
        return [token]
    label = Token("text", "", 0, content=f"[Picture: {token.content}]" if token.content else "[Picture]")
    return [Token("link_open", "a", 1, attrs={"href": token.attrs["src"]}), label, Token("link_close", "a", -1)]


def _unless_a_dead_link(_tag: str, attribute: str, value: str) -> str | None:
    """Drops a relative address, which was meant for the site that the article came from."""
    return None if attribute == "href" and not (_OUTSIDE.match(value) or value.startswith("/articles/")) else value


def _block(node: SyntaxTreeNode, quote_mark: str) -> str:
    if node.token:
        return node.content.rstrip()
    parts = [_block(child, quote_mark) for child in node.children]
    if node.type == "blockquote":
        return textwrap.indent("\n".join(parts), quote_mark)
    if node.type.endswith("_list"):
        for place, part in enumerate(parts):
            mark = f"{int(node.attrs.get('start', 1)) + place}. " if node.type == "ordered_list" else "- "
            parts[place] = mark + textwrap.indent(part, " " * len(mark)).lstrip()
    return (" | " if node.type == "tr" else "\n").join(parts)


def _inline(token: Token, with_addresses: bool) -> str:
    parts, address = [], ""
    for each in token.children or ():
        if each.type == "link_open":
            address = str(each.attrs["href"]) if with_addresses and each.markup != "autolink" else ""
        elif each.type == "link_close" and _OUTSIDE.match(address):
            parts.append(f" ({address.removeprefix('mailto:').removeprefix('tel:')})")
        elif each.type.startswith("s_"):
            parts.append("~~")  # what is struck out must not read as if it held
        else:
            parts.append({"softbreak": " ", "hardbreak": "\n"}.get(each.type, each.content))
    return "".join(parts)
