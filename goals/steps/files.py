"""How a message's attachments are shown to a model: as pictures, as text, or by name."""

import subprocess
import sys
from base64 import b64encode
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

import webencodings

from goals.kernel.case_state import Attachment
from orchestrations import limits
from orchestrations.spec.documents import Json, storable

TEXT_CHARS = 32_000
PICTURE_BYTES = 5 * limits.MIB  # the least that the large providers take
PDF_TIMEOUT_S = 20
PDFS_KEPT = 100

# By how their files begin. A provider refuses the whole request over one picture that is not what it claims.
_PICTURES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif", b"RIFF": "image/webp"}
_TEXT_SUFFIXES = (".txt", ".log", ".md", ".csv", ".json", ".xml", ".yaml", ".yml")
_PDF_TEXTS: dict[bytes, str] = {}  # by digest, since every turn of a case shows its files again


def is_picture(file: Attachment) -> bool:
    return file.content_type in _PICTURES.values() and file.size <= PICTURE_BYTES


def picture_tokens(file: Attachment) -> int:
    """Estimates a picture's cost. Its size counts too, which bounds the bytes of a request."""
    return 1_000 + file.size // 1_000


def as_picture(file: Attachment, content: bytes) -> Json:
    for start, kind in _PICTURES.items():
        if content.startswith(start):
            return {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{b64encode(content).decode()}"}}
    return {"type": "text", "text": not_shown(file)}


def not_shown(file: Attachment) -> str:
    return f"[Attached, and cannot be shown: {file.name} ({file.content_type})]"


def in_words(file: Attachment, read: Callable[[str], bytes]) -> str:
    name, text = file.name.lower(), ""
    if file.content_type == "application/pdf" or name.endswith(".pdf"):
        text = _pdf_text(read(file.id))
    elif file.content_type.startswith("text/") or file.content_type.endswith("json") or name.endswith(_TEXT_SUFFIXES):
        charset = file.charset or "UTF-8"
        try:
            text = webencodings.decode(read(file.id), charset, errors="strict")[0][: 4 * TEXT_CHARS]
        except (UnicodeError, LookupError):
            return f"[Attached, and cannot be shown, since it cannot be read as {charset} text: {file.name}]"
    if not (text := storable(text).strip()):
        return not_shown(file)
    return f"[Attached: {file.name}]\n{text[:TEXT_CHARS]}" + ("\n[The rest is cut off.]" if text[TEXT_CHARS:] else "")


def _pdf_text(content: bytes) -> str:
    key = sha256(content).digest()
    if (text := _PDF_TEXTS.get(key)) is None:
        program = [sys.executable, "-P", str(Path(__file__).with_name("pdf_text.py")), str(TEXT_CHARS)]
        try:
            done = subprocess.run(program, input=content, capture_output=True, timeout=PDF_TIMEOUT_S, check=True)  # noqa: S603
            text = done.stdout.decode()[: 2 * TEXT_CHARS]
        except subprocess.SubprocessError:
            text = ""
        if len(_PDF_TEXTS) >= PDFS_KEPT:
            _PDF_TEXTS.clear()
        _PDF_TEXTS[key] = text
    return text
