"""Whose case it is: its requester's or, where it has none, that of whoever first wrote in it."""

from email.utils import parseaddr

from goals.kernel.case_state import Message
from goals.kernel.ledger import Who
from goals.kernel.turn import Turn
from orchestrations import limits
from orchestrations.spec.case_policy import AUTOMATIC, MESSAGE
from orchestrations.spec.updates import one_address


def who(turn: Turn) -> Who:
    """Finds the customer in the conversation as it stands."""
    first = turn.envelopes(MESSAGE, 1, 1)
    said = turn.messages([first[0].seq if first else 1])
    author, requester = _author_of(said[0]) if said else Who(), turn.case.details.requester
    if requester is None:
        return author
    return Who(requester, author.name if author.address.lower() == requester.lower() else "")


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
