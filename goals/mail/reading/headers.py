"""Decodes header values. Each function takes a raw value, whose 8-bit bytes are still surrogates."""

import binascii
import re
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from itertools import groupby

from goals.mail import addresses
from goals.mail.reading.charsets import decoded
from orchestrations import limits

ADDRESS_CHARS = 254
NAME_CHARS = 200

# Groups are atomic rather than possessive, which Python before 3.11.5 matches wrongly.
_WORD = r"=\?([^?\s*]+)(?:\*[^?\s]*)?\?([bBqQ])\?((?>(?:[^?]|(?<!=)\?(?!=))*))\?="
_WORDS = re.compile(rf"{_WORD}(?:\s*{_WORD})*")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]+")
_PIECES = re.compile(rf'{_WORD}|"(?>(?:[^"\\]|\\.)*)"|\((?>(?:[^()]|\([^()]*+\))*)\)|<[^<>]*+>|[^"(<,;=]+|.')
_ADDRESS = re.compile(r'(?:"[^"]{1,64}"|[^\s<>()\[\],;:@"]{1,128})@(?:\[[^\s<>\[\]]+\]|[^\s<>()\[\],;:@"]+)')
_COMMENT = re.compile(r"\([^()]*\)")
_AROUND_AT = re.compile(r" *@ *")


@dataclass(frozen=True)
class Person:
    address: str = ""
    name: str = ""


def original_bytes(raw: str) -> bytes:
    return raw.encode("ascii", "surrogateescape")


def line(raw: str, charset: str | None = None) -> str:
    """Returns one line of text. `charset` is the body's, which is what unencoded bytes are in unless they are UTF-8."""
    content = original_bytes(raw)
    is_utf_8 = content.decode(errors="ignore").encode() == content and b"\x1b" not in content
    text = _WORDS.sub(_decoded_words, decoded(content, None if is_utf_8 else charset))
    return without_controls(text)


def without_controls(text: str) -> str:
    return _CONTROLS.sub(" ", text).strip()


def _decoded_words(run: re.Match[str]) -> str:
    """Joins neighbouring words as bytes, since some programs cut a character in two between them."""
    words = groupby(re.findall(_WORD, run[0]), key=lambda word: word[0].lower())
    try:
        return "".join(decoded(b"".join(_word_bytes(*word[1:]) for word in same), label) for label, same in words)
    except binascii.Error:
        return run[0]


def _word_bytes(encoding: str, text: str) -> bytes:
    return (
        binascii.a2b_qp(text.encode(), header=True) if encoding in "qQ" else binascii.a2b_base64(text.encode() + b"==")
    )


def people(raw: str, charset: str | None = None) -> list[Person]:
    """Returns the people that a header lists. An address inside a display name is never taken for the real one."""
    found: list[Person] = []
    pieces: list[str] = []
    for piece in [*(match[0] for match in _PIECES.finditer(raw)), ","]:
        if piece in ",;" and (person := _person(pieces[-40:], charset)):
            found.append(person)
            pieces = []
        elif pieces or piece not in ",;":  # after a comma with no address before it, the name goes on: Berg, Anna
            pieces.append(piece)
    if not found and (whole := _ADDRESS.search(line(raw, charset)[: limits.LINE_CHARS])):  # encoded, address and all
        found.append(Person(whole[0]))
    return [Person(addresses.canonical(one.address), one.name) for one in found if len(one.address) <= ADDRESS_CHARS]


def _person(pieces: list[str], charset: str | None) -> Person | None:
    bracketed = [piece for piece in pieces if piece.startswith("<") and "@" in piece]
    bare = "".join(
        piece for piece in pieces if not piece.startswith(("(", "=?")) and not re.fullmatch('".*@.*"', piece)
    )
    written = (bracketed[-1] if bracketed else bare)[: limits.LINE_CHARS]
    address = _ADDRESS.search(_AROUND_AT.sub("@", _COMMENT.sub("", written)) if bracketed else written)
    if address is None:
        return None
    named_by = [piece for piece in pieces if (piece not in bracketed if bracketed else piece.startswith("("))]
    name = line(re.sub(r'\\(.)|"', r"\1", "".join(named_by)), charset)
    name = name if bracketed else name.strip("()")
    return Person(without_controls(decoded(original_bytes(address[0]), None)).strip("'"), name[:NAME_CHARS])


def message_ids(raw: str) -> list[str]:
    """Returns the ids in a header, each in angle brackets, which some programs leave out."""
    text = without_controls(decoded(original_bytes(raw), None) if "=?" not in raw else line(raw))
    found = re.findall(r"<([^<>]+)>", text) or [word for word in re.split(r"[\s,<>]+", text) if "@" in word]
    return [f"<{compact}>" for given in found if (compact := "".join(given.split()))]


def moment_ms(raw: str) -> int | None:
    try:
        moment = parsedate_to_datetime(raw)
        at_ms = int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)
    except (ValueError, OverflowError, IndexError):
        return None
    return at_ms if 0 <= at_ms <= limits.TIME_MS else None
