"""What every command has: who may ask it, the key that keeps it from acting twice, and how it went."""

from dataclasses import dataclass
from typing import ClassVar

from goals.kernel.refusals import StateConflict
from goals.kernel.state import State
from goals.kernel.values import Frozen
from orchestrations.errors import Conflict
from orchestrations.tenancy.actor import Role


class Outcome(Frozen):
    """How a command went, in a word, with the number of the handoff, wait or job that it was about."""

    word: str = "applied"
    number: int = 0


APPLIED = Outcome()
REOPENS = Outcome("reopens")


@dataclass(frozen=True)
class IdempotencyKey:
    """An idempotency key on its route, and the digest of what was asked under it.

    Digests are stored, so each command names what its own covers, and a new field counts only where it is given.
    """

    route: str
    key: str
    content: str


class Receipt(Frozen):
    content: str
    outcome: Outcome


@dataclass(frozen=True)
class Command:
    role: ClassVar[Role] = Role.SERVICE
    drives: ClassVar[bool] = True  # a service may ask it only of a goal that it started
    addresses_case: ClassVar[bool] = False  # rather than one generation of it
    vital: ClassVar[bool] = False  # taken even by a goal whose rules throw, as it keeps words or stops the goal
    key_reused: ClassVar[type[Conflict]] = StateConflict

    def idempotency_key(self) -> IdempotencyKey | None:
        return None

    def is_vital(self) -> bool:
        return self.vital

    def uses_up_key(self, outcome: Outcome) -> bool:
        return True


def key_owner(state: State, command: Command) -> str:
    """Says whose keys a command's key is among.

    Event ids and the keys of updates belong to the case, and so outlast a generation.
    """
    return state.case.details.case_id if state.case and command.addresses_case else state.goal_id


@dataclass(frozen=True)
class ForOperators(Command):
    role = Role.OPERATOR


@dataclass(frozen=True)
class FromAnyService(Command):
    drives = False
