"""Parses a mail into the tree of its parts, within bounds."""

import re
from dataclasses import dataclass
from email import message_from_bytes
from email.message import Message
from email.policy import Compat32
from typing import Any, cast

from goals.mail.reading import headers, wrapped
from goals.mail.reading.charsets import decoded
from goals.mail.reading.transfer import from_base64
from orchestrations import limits

MAX_LINES = 1_000_000  # 25 MiB of base64 has a third of that
MAX_PARTS = 1_000
MAX_DEPTH = 30
HEADER_CHARS = 32_000
CONTENT_HEADER_CHARS = 4_000
MAX_PARAMETERS = 60  # the library's time for them grows with their number times their length

_FIELD = re.compile(rb"([!-9;-~]{1,100})[ \t]*:")
_ENCODING = re.compile(r"base64|quoted.printable", re.IGNORECASE)
_NO_SEMICOLON = re.compile(r"^([\w.+/-]+)[ ,]+(?=[\w*]+=)")
_FIRST_BOUNDARY = re.compile(rb'^--([^\s"\\]{1,200})[ \t\r]*+\ncontent-', re.IGNORECASE | re.MULTILINE)


class Unreadable(Exception):
    """A mail is past reading. The message ends the sentence "This mail could not be read: …"."""


class _RawHeaders(Compat32):
    """Hands headers over undecoded. The modern policy raises on many a real one, and takes minutes over a long one."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        kept = value[-HEADER_CHARS:] if name.lower() == "references" else value[:HEADER_CHARS]
        kept = re.sub(r"[\r\n]+[ \t]?", " ", kept).strip()
        if name.lower() == "content-transfer-encoding" and (named := _ENCODING.search(kept)):
            return "base64" if named[0].lower() == "base64" else "quoted-printable"
        if name.lower().startswith("content-"):
            return ";".join(_NO_SEMICOLON.sub(r"\1; ", kept[:CONTENT_HEADER_CHARS]).split(";")[:MAX_PARAMETERS])
        return kept


class Part(Message):
    depth = 0
    comes_first = True  # in the place of the body, which some programs give a file name
    count = 0  # on the root: of all the parts below it
    root: "Part | None" = None
    _payload: "str | list[Message] | None"

    def attach(self, payload: "Message | str") -> None:
        assert isinstance(payload, Part)
        root = payload.root = self if self.root is None else self.root
        root.count, payload.depth = root.count + 1, self.depth + 1
        payload.comes_first = self.comes_first and not self.children
        if root.count > MAX_PARTS:
            raise Unreadable(f"it has more than {MAX_PARTS:,} parts")
        if payload.depth > MAX_DEPTH:
            raise Unreadable(f"its parts are nested more than {MAX_DEPTH} deep")
        super().attach(payload)

    def get_content_type(self) -> str:
        """Keeps the parser out of an attached mail, which so stays byte for byte as it was sent."""
        return "application/octet-stream" if self.media_type.startswith("message/") else self.media_type

    @property
    def media_type(self) -> str:
        named = re.match(r"[a-z0-9.+_-]{1,60}/[a-z0-9.+_-]{1,120}", super().get_content_type())
        return named[0] if named else "text/plain"

    @property
    def children(self) -> list["Part"]:
        return cast("list[Part]", self.get_payload()) if self.is_multipart() else []

    @property
    def content(self) -> bytes:
        if isinstance(self._payload, str) and self.raw("content-transfer-encoding") == "base64":
            return from_base64(headers.original_bytes(self._payload))
        if isinstance(self._payload, str) and "uue" in self.raw("content-transfer-encoding").lower():
            return wrapped.from_uuencode(headers.original_bytes(self._payload))
        return cast("bytes | None", self.get_payload(decode=True)) or b""

    def raw(self, name: str) -> str:
        return self.get(name, "")

    def parameter(self, name: str, header: str = "content-type", charset: str | None = None) -> str:
        """Returns a header's parameter, and prefers one that names its charset (RFC 2231) to a plain one beside it."""
        given: list[Any] = [value for key, value in self.get_params([], header) if key.lower() == name]
        for value in given:
            if isinstance(value, tuple):
                return headers.without_controls(decoded(value[2].encode("latin-1", "surrogateescape"), value[0]))
        return headers.line(given[0], charset) if given else ""


@dataclass(frozen=True)
class File:
    name: str
    content_type: str
    content: bytes
    content_id: str = ""
    charset: str = ""


def split(original: bytes) -> tuple[bytes, bytes]:
    """Returns the header block, mended, and the rest. One broken line would turn the later headers into text."""
    source = original.removeprefix(b"\xef\xbb\xbf").lstrip()
    gap = re.search(rb"\n\r?\n|\r\r", source)
    end = min(gap.start() if gap else len(source), limits.MIB)
    lines = source[:end].splitlines(keepends=True)
    fields = [place for place, line in enumerate(lines) if _FIELD.match(line)]
    if not fields or fields[0] > 1:  # a first line may be an mbox's
        return b"", b"\n" + source
    for place in range(fields[0], fields[-1] + 1):
        named = _FIELD.match(line := lines[place])
        lines[place] = named[1] + line[named.end() - 1 :] if named else line if line[:1].isspace() else b" " + line
    return b"".join(lines[fields[0] :]), source[end:]


def tree(source: bytes) -> Part:
    if max(source.count(b"\n"), source.count(b"\r")) > MAX_LINES:
        raise Unreadable(f"it has more than {MAX_LINES:,} lines")
    root = _parsed(source)
    if root.media_type.startswith("multipart/"):
        _regroup(root)
        _adopt_strays(root)
    return root


def _parsed(source: bytes) -> Part:
    return cast(Part, message_from_bytes(source, Part, policy=_RawHeaders()))


def _regroup(root: Part) -> None:
    """Gives an inner multipart its parts back, where it shares the outer boundary and they seem to follow it."""
    parts = root.children
    for place, inner in enumerate(parts, 1):
        if inner.media_type.startswith("multipart/") and inner.get_boundary() == root.get_boundary():
            inner.set_payload([*parts[place:]])
            root.set_payload([*parts[:place]])
            return


def _adopt_strays(root: Part) -> None:
    """Adds the parts that follow a boundary which closed too early, or stand under one that was never named."""
    rest = headers.original_bytes(root.epilogue or "") if root.is_multipart() else root.content
    if found := _FIRST_BOUNDARY.search(rest):
        strays = _parsed(b'Content-Type: multipart/mixed; boundary="%b"\n\n%b' % (found[1], rest))
        root.set_payload([*root.children])
        for stray in strays.children:
            root.attach(stray)


def headers_only(head: bytes) -> Part:
    """Parses the headers without those on the content, so that nothing in there can trouble the parser."""
    return tree(re.sub(rb"(?im)^content-", b"x-content-", head)[: limits.MIB // 2])


def charset_of(root: Part) -> str | None:
    return next(filter(None, (part.parameter("charset") for part in root.walk())), None)
