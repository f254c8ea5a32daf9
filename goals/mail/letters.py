"""Composes a mail. Whatever its fields hold, they stay text: none can add a header or a recipient."""

import re
import secrets
from dataclasses import dataclass
from email import encoders
from email.mime.base import MIMEBase
from email.utils import formataddr
from typing import Literal

from django.core.mail import EmailMessage, EmailMultiAlternatives

from goals.deliveries.failures import Rejected
from goals.mail import addresses

HEADER_CHARS = 200
ALIAS_PREFIX = "ref."  # before a Message-ID, it names the same mail
ID_IN_REPORTS = "outlast_mail"  # the key under which a provider repeats a mail's Message-ID
ID_IN_REPORTS_CHARS = 80  # the most that Postmark takes

_ADDRESS = re.compile(
    r"[\w.!#$%&'*+/=?^`{|}~\xa1-\U0010ffff-]{1,128}@[A-Za-z0-9-]{1,63}(\.[A-Za-z0-9-]{1,63}){0,20}", re.ASCII
)
_MESSAGE_ID = re.compile(r"[!-;=?-~]+")
_CONTENT_TYPE = re.compile(r"(?!multipart/|message/)[\w.+-]{1,100}/[\w.+-]{1,100}", re.ASCII)
_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


@dataclass(frozen=True)
class File:
    name: str
    content_type: str
    content: bytes


@dataclass(frozen=True)
class Letter:
    to: str
    subject: str
    text: str
    message_id: str
    from_address: str
    from_name: str = ""
    references: tuple[str, ...] = ()  # oldest first, and last the mail that it answers
    auto_submitted: Literal["auto-replied", "auto-generated"] | None = None
    files: tuple[File, ...] = ()
    cc: tuple[str, ...] = ()  # plain addresses
    is_id_replaced: bool = False  # by the service that sends it
    html: str = ""  # the same as `text`, for mail programs that show it


def new_message_id(from_address: str) -> str:
    """Makes an id that cannot be guessed, since whoever knows a reply's id can write to its case."""
    return f"{secrets.token_hex(16)}@{from_address.rpartition('@')[2]}"


def plain_address(address: str) -> str | None:
    """Returns the address with its domain in ASCII, if it is exactly one address."""
    written = addresses.canonical(address.strip())
    return written if _ADDRESS.fullmatch(written) and written.isprintable() and "=?" not in written else None


def composed(letter: Letter) -> EmailMessage:
    if (to := plain_address(letter.to)) is None:
        raise Rejected(f"Mail cannot be sent to “{letter.to[:HEADER_CHARS]}”, which is not a plain mail address.")
    headers = {"Message-ID": f"<{letter.message_id}>", addresses.OWN_HEADER: "yes"}
    if thread := [f"<{one}>" for one in letter.references if _MESSAGE_ID.fullmatch(one) and "=?" not in one]:
        headers |= {"In-Reply-To": thread[-1], "References": " ".join(thread)}
    if letter.is_id_replaced:  # an answer repeats these, and so still names this mail
        headers["References"] = " ".join([*thread[:-1], f"<{ALIAS_PREFIX}{letter.message_id}>", *thread[-1:]])
    if letter.auto_submitted:
        headers |= {"Auto-Submitted": letter.auto_submitted, "X-Auto-Response-Suppress": "OOF, AutoReply"}
    sender = formataddr((_line(letter.from_name), letter.from_address))
    message = EmailMultiAlternatives(_line(letter.subject), letter.text, sender, [to], cc=letter.cc, headers=headers)
    if letter.html:
        message.attach_alternative(f'<div dir="auto">{letter.html}</div>', "text/html")
    for file in letter.files:
        message.attach(_part(file))
    return message


def _line(text: str) -> str:
    """Makes text fit for a header. `=?` would begin an encoded word, which can stand for any text at all."""
    return _BREAKS.sub(" ", text).replace("=?", "= ?").strip()[:HEADER_CHARS]


def _part(file: File) -> MIMEBase:
    """Encodes a file in base64, so that a text file too arrives byte for byte."""
    stated = file.content_type.partition(";")[0].strip().lower()
    part = MIMEBase(*(stated if _CONTENT_TYPE.fullmatch(stated) else "application/octet-stream").split("/"))
    part.set_payload(file.content)
    encoders.encode_base64(part)
    part.add_header("Content-Disposition", "attachment", filename=_line(file.name[-HEADER_CHARS // 2 :]))
    return part
