"""Cuts an mbox into mails as it streams. The standard library's `mailbox` needs a file, and memory for each mail."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from console.transfer.cases.sources import Source
from goals.mail.reading import headers
from orchestrations import limits

MAIL_BYTES = limits.PROVIDER_MAIL_BYTES

# Not every program escapes a "From " in a body, so a separator needs a date, or else nothing after it.
_SEPARATOR = re.compile(
    rb"From (?:.{0,320}? ??(?P<date>\w{3},? +\w{1,3} +\w{1,3} +(?:\d{4} +)?\d?\d:\d\d.{0,40})|-?)\s*"
)
_ESCAPED = re.compile(rb">+From ")
_HEADER = re.compile(rb"[!-9;-~]+:")
_ZONE_BEFORE_YEAR = re.compile(r"([-+]\d{4}) (\d{4})")  # as Gmail writes it


@dataclass
class Entry:
    line: int
    separator: bytes
    content: bytearray = field(default_factory=bytearray)
    size_bytes: int = 0  # of which `content` holds no more than the limit

    def add(self, line: bytes) -> None:
        self.size_bytes += len(line)
        if self.size_bytes <= MAIL_BYTES:
            self.content += line[1:] if _ESCAPED.match(line) else line

    @property
    def original(self) -> bytes:
        """Gives the mail without the blank line that ends it in the file."""
        gap = next((len(end) for end in (b"\r\n", b"\n") if self.content.endswith(b"\n" + end)), 0)
        return bytes(self.content[: len(self.content) - gap])

    @property
    def filed_at_ms(self) -> int | None:
        found = _SEPARATOR.fullmatch(self.separator)
        date = (found["date"] or b"").decode("latin-1") if found else ""
        return headers.moment_ms(_ZONE_BEFORE_YEAR.sub(r"\2 \1", date))


def entries(source: Source) -> Iterator[Entry]:
    entry: Entry | None = None
    following: Entry | None = None  # a separator, if the next line is a header
    for number, line in enumerate(iter(partial(source.stream.readline, MAIL_BYTES), b""), 1):
        if entry is None:
            entry = Entry(number, line.removeprefix(BOM_UTF8)) if line.removeprefix(BOM_UTF8).strip() else None
            continue
        if following and (_HEADER.match(line) or following.filed_at_ms is not None):
            yield entry
            entry = following
        elif following:
            entry.add(following.separator)
        following = Entry(number, line) if _SEPARATOR.fullmatch(line) else None
        if following is None:
            entry.add(line)
    if entry:
        if following:
            entry.add(following.separator)
        yield entry
