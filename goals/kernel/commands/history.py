"""The command that brings in what was said in another system."""

from dataclasses import dataclass

from goals.kernel.case_state import Details, Message
from goals.kernel.commands.base import Command
from orchestrations.spec.documents import Json
from orchestrations.tenancy.actor import Role

# These tags say how a case stood where it came from, until a later export says otherwise.
OPEN_ELSEWHERE = "open-when-imported"
UNANSWERED = "unanswered-when-imported"


@dataclass(frozen=True)
class Import(Command):
    """Opens a case and closes it, all in the past, or adds to a case what it lacks."""

    role = Role.ADMIN
    addresses_case = True
    source: str  # in words, such as "Zendesk"
    details: Details
    fields: dict[str, Json]
    messages: tuple[Message, ...]  # oldest first; each gets its `seq` here
    closed_at_ms: int
    as_of_ms: int  # when the source last changed it, so that an older export undoes nothing
    customer_name: str = ""
    is_waiting: bool = False  # the customer is still owed an answer to whatever has none
