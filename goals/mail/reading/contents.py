"""Collects what a mail's parts hold: text, HTML and files."""

import mimetypes
import re
from dataclasses import dataclass, field

from goals.mail.reading import headers, markup, mime, wrapped
from goals.mail.reading.charsets import decoded
from goals.mail.reading.mime import File, Part
from orchestrations import limits

TEXT_PART_BYTES = 8 * limits.MIB
FILE_NAME_CHARS = 255
MOST_WRAPPINGS = 4

_META_CHARSET = re.compile(rb"""<meta[^>]{0,200}?charset\s*=\s*["']?([\w.-]+)""", re.IGNORECASE)


@dataclass
class Contents:
    texts: list[str] = field(default_factory=list)
    pages: list[str] = field(default_factory=list)  # HTML as it was sent
    files: list[File] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n\n".join(text.strip("\n") for text in self.texts if text.strip())


class Collector:
    """Reads the parts of one mail and of those attached to it. Past a few wrappings, the rest stay files."""

    def __init__(self) -> None:
        self._wrappings_left = MOST_WRAPPINGS

    def contents(self, part: Part, charset: str | None) -> Contents:
        if not part.is_multipart():
            return self._leaf(part, charset)
        inner = [self.contents(child, charset) for child in part.children]
        files = [file for each in inner for file in each.files]
        if part.media_type == "multipart/encrypted":
            return Contents([_unreadable("This mail", "encrypted")], [], files)
        if part.media_type != "multipart/alternative":
            return Contents(_without_repeats(inner), [page for each in inner for page in each.pages], files)
        plain = next((each for each in inner if each.text and not each.pages), Contents())
        rich = next((each for each in reversed(inner) if each.pages), Contents())
        points_to_html = len(plain.text) < 300 and "html" in plain.text.lower() and "html" not in rich.text.lower()
        chosen = rich if rich.text and (not plain.text or points_to_html) else plain
        return Contents(chosen.texts, rich.pages, files)

    def _leaf(self, part: Part, charset: str | None) -> Contents:
        kind, content = part.media_type, part.content
        if kind.startswith("multipart/"):  # whose boundary never came
            kind = "text/plain"
        name = part.parameter("filename", "content-disposition", charset) or part.parameter("name", charset=charset)
        is_attached = part.get_content_disposition() == "attachment" or (name and not part.comes_first)
        label, content_id = part.parameter("charset"), headers.line(part.raw("content-id")).strip("<> ")
        file = File(_file_name(name, kind), kind, content, content_id, label)
        if is_attached or kind not in ("text/plain", "text/html", "text/enriched") or len(content) > TEXT_PART_BYTES:
            return self._unwrapped(file, is_body=part.comes_first)
        files = [file] if name else []
        if kind == "text/html":
            declared = None if label else _META_CHARSET.search(content[:4_000])
            page = decoded(content, declared[1].decode() if declared else label)
            return Contents([markup.as_text(page)], [page], files)
        text, uuencoded = wrapped.uuencoded_in(decoded(content, label).replace("\r\n", "\n").replace("\r", "\n"))
        if part.parameter("format").lower() == "flowed":
            text = _unflowed(text, delete_space=part.parameter("delsp").lower() == "yes")
        return _joined(Contents([text], [], files), *(self._unwrapped(_named(*each)) for each in uuencoded))

    def _unwrapped(self, file: File, *, is_body: bool = False) -> Contents:
        """Returns what a file wraps, or else the file. A signed document such as `invoice.pdf.p7m` stays whole."""
        name, kind = file.name.lower(), file.content_type
        is_winmail = file.content.startswith(wrapped.WINMAIL_SIGNATURE) or kind.endswith("ms-tnef")
        is_smime = name in ("smime.p7m", "smime.p7z") or (kind.endswith("pkcs7-mime") and is_body)
        if not (is_winmail or is_smime) or not self._wrappings_left:
            return Contents(files=[file])
        self._wrappings_left -= 1
        try:
            return self._from_winmail(file) if is_winmail else self._from_smime(file)
        except wrapped.Sealed as sealed:
            return Contents([_unreadable(file.name if is_winmail else "This mail", str(sealed))], [], [file])

    def _from_winmail(self, file: File) -> Contents:
        found = wrapped.from_winmail(file.content)
        body = Contents([found.text.strip() or markup.as_text(found.page)], [found.page] if found.page else [])
        files = [_named(name, content, content_id) for name, content_id, content in found.files[: mime.MAX_PARTS]]
        return _joined(body, *map(self._unwrapped, files))

    def _from_smime(self, file: File) -> Contents:
        inner = wrapped.from_smime(file.content)
        head, rest = mime.split(inner)
        if b"content-" not in head.lower():  # signed as it stood, with no headers of its own
            if b"\x00" in inner or inner.startswith(b"%PDF"):
                return Contents(files=[file])
            head, rest = b"", b"\n" + inner
        root = mime.tree(head + rest)
        return self.contents(root, mime.charset_of(root))


def _unreadable(what: str, why: str) -> str:
    return f"[{what} could not be read: it is {why}.]"


def _joined(*all_of: Contents) -> Contents:
    return Contents(
        [text for each in all_of for text in each.texts],
        [page for each in all_of for page in each.pages],
        [file for each in all_of for file in each.files],
    )


def _without_repeats(inner: list[Contents]) -> list[str]:
    """Returns the parts' texts, each once. Outlook sends its body both as a part and inside winmail.dat."""
    texts: dict[str, str] = {}
    for text in _joined(*inner).texts:
        texts.setdefault("".join(text.split()), text)
    return list(texts.values())


def _named(name: str, content: bytes, content_id: str = "") -> File:
    name = headers.without_controls(name)
    kind = mimetypes.guess_type(f"/{name}")[0] or "application/octet-stream"
    return File(_file_name(name, kind), kind, content, headers.without_controls(content_id))


def _file_name(given: str, kind: str) -> str:
    if not given:
        stem = {"image": "image", "message": "message"}.get(kind.partition("/")[0], "attachment")
        return stem + (mimetypes.guess_extension(kind) or (".txt" if kind.startswith(("text/", "message/")) else ""))
    return given if len(given) <= FILE_NAME_CHARS else f"{given[: FILE_NAME_CHARS - 21]}…{given[-20:]}"


def _unflowed(text: str, *, delete_space: bool) -> str:
    """Joins the lines of RFC 3676, where one that ends in a space goes on in the next of the same quote depth."""
    pieces: list[str] = []
    open_depth = None
    for line in text.split("\n", mime.MAX_LINES):
        said = line.lstrip(">")
        depth, said = len(line) - len(said), said.removeprefix(" ")
        if depth != open_depth or said == "-- ":
            pieces.append("\n" + ">" * depth + " " * bool(depth))
        flows = said.endswith(" ") and said != "-- "
        pieces.append(said[:-1] if flows and delete_space else said)
        open_depth = depth if flows else None
    return "".join(pieces)[1:]
