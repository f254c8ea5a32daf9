"""Tells mail addresses apart: which are the same, and which nobody reads."""

import re
import unicodedata
from collections.abc import Iterable

import idna

OWN_HEADER = "X-Outlast-Sent"  # tells the desk's own mail from that of a form which borrows its address

_DAEMON = re.compile(r"m(ail(er)?[-_. ]?)?daemon|mail[-_.]?delivery[-_.]?((sub)?system|service)|microsoftexchange\w*")
_SERVER = re.compile(
    r"post[-_.]?(master|mast|daemon)|mail[-_.]?(system|admin|delivery|master|server)|mailer|daemon|mta|smtp|"
    r"(double-)?bounces?([-_.=].*)?|.*-bounces?"
)
_NO_REPLY = re.compile(
    r"(^|[-_.])((do[-_.]?not|don'?t|no|not)[-_.]?(reply|replies|respond)|ne[-_.]?pas[-_.]?repondre|"
    r"(no|nao)[-_.]?respond(er|a)|non[-_.]?rispondere|(nicht[-_.]?antworten|keine[-_.]?antwort)|"
    r"niet[-_.]?beantwoorden|(ikke[-_.]?svar|svar[-_.]?ikke|svara[-_.]?(inte|ej))|ala[-_.]?vastaa|"
    r"nie[-_.]?odpowiadaj|neodpovidat)($|[-_.\d])|noreply|donotreply"
)


def canonical(address: str) -> str:
    """Writes an international domain in Punycode, so that its two spellings are one address."""
    local, at, domain = unicodedata.normalize("NFC", address).rpartition("@")
    try:
        return local + at + (domain if domain.isascii() else idna.encode(domain, uts46=True).decode())
    except idna.IDNAError:
        return address


def spellings(address: str) -> set[str]:
    """Returns the address in lower case, with its domain both in Punycode and in Unicode."""
    local, at, domain = (written := canonical(address).lower()).rpartition("@")
    try:
        return {written, local + at + idna.decode(domain)}
    except UnicodeError:
        return {written}


def is_same(address: str, other: str) -> bool:
    return canonical(address).lower() == canonical(other).lower()


def is_among(address: str, others: Iterable[str]) -> bool:
    """Says whether mail to this address reaches one of those, whatever `+tag` either has."""
    return _mailbox(address) in map(_mailbox, others)


def is_daemon(address: str) -> bool:
    """Says whether only a mail server writes from this address."""
    return bool(_DAEMON.fullmatch(_local(address)))


def is_of_a_server(address: str) -> bool:
    """Says whether mail servers report from this address. An administrator may write from it too."""
    return is_daemon(address) or bool(_SERVER.fullmatch(_local(address)))


def takes_no_replies(address: str) -> bool:
    host = address.lower().rpartition("@")[2].partition(".")[0]
    return is_daemon(address) or bool(_NO_REPLY.search(_local(address))) or host in ("noreply", "no-reply")


def _local(address: str) -> str:
    return address.lower().partition("@")[0].partition("+")[0]


def _mailbox(address: str) -> tuple[str, str]:
    written = canonical(address).lower()
    return _local(written), written.rpartition("@")[2]


def key_of(address: str) -> str:
    """Writes an address so that all its spellings are one."""
    return canonical(address).lower()
