"""Whose case it is: its requester's or, where it has none, that of whoever first wrote in it."""

from email.utils import parseaddr

from goals.kernel import events as e
from goals.kernel.case_state import Message
from goals.kernel.ledger import Who
from goals.kernel.turn import Turn
from orchestrations import limits
from orchestrations.spec.case_policy import AUTOMATIC, MESSAGE
from orchestrations.spec.documents import Json
from orchestrations.spec.updates import one_address


def who(turn: Turn) -> Who:
    """Finds the customer in the conversation as it stands."""
    first = turn.envelopes(MESSAGE, 1, 1)
    said = turn.messages([first[0].seq if first else 1])
    author, requester = _author_of(said[0]) if said else Who(), turn.case.details.requester
    if requester is None:
        return author
    return Who(requester, author.name if author.address.lower() == requester.lower() else "")


def in_expressions(turn: Turn) -> dict[str, Json]:
    """Gives the customer's record. It is read once for a command, unless the case changes hands in it."""
    found, read = who(turn), turn.ledger.customer
    if (first := turn.ledger.introduction) and first.address == found.address:
        found = first
    if read is None or read["address"] != (found.address or None):
        kept = (turn.lookup.customer(found.address) if found.address else None) or {}
        read = turn.ledger.customer = {
            "name": kept.get("name") or found.name,
            "address": found.address or None,
            "fields": kept.get("fields", {}),
            "notes": kept.get("notes", ""),
        }
    return read


def note_reading(turn: Turn) -> None:
    """Logs the record that a command has gone by, if it is new. People edit it outside any goal's log."""
    read = turn.ledger.customer
    if read is not None and turn.ledger.entries and read != turn.read(turn.case.customer):
        with turn.as_engine():
            turn.emit(e.CustomerRead(turn.keep(read)))


def introduced_by(message: Message, requester: str | None, name: str | None = None) -> Who:
    """Reads the customer from the event that first tells of them. An author who is no address is their name."""
    author = _author_of(message)
    is_another = bool(requester and author.address and author.address.lower() != requester.lower())
    return Who(requester or author.address, one_line(name or ("" if is_another else author.name)))


def one_line(name: str) -> str:
    return " ".join(name.split())[: limits.LINE_CHARS]


def _author_of(message: Message) -> Who:
    if message.type not in (MESSAGE, AUTOMATIC) or not message.author:
        return Who()
    try:
        address = one_address(message.author)
    except ValueError:
        return Who("", one_line(message.author))
    match message.payload:
        case {"mail": {"name": str(name)}}:
            return Who(address, one_line(name))
    return Who(address, one_line(parseaddr(message.author)[0]))
