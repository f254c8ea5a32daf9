"""Who is acting, in the terms that guards need."""

import unicodedata
from collections.abc import Iterable
from enum import StrEnum
from typing import Self

from msgspec import Struct

from orchestrations.errors import Forbidden


class Role(StrEnum):
    """Ranks what a member may do. Each role may do all that the ones before it may."""

    VIEWER = "viewer"
    SERVICE = "service"
    OPERATOR = "operator"
    ADMIN = "admin"


_RANK = {role: rank for rank, role in enumerate(Role)}


def name_key(name: str) -> str:
    """Gives the form in which the names of people and teams are compared: whatever their case, spacing or encoding."""
    return " ".join(unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold()).split())


class Names(frozenset[str]):
    """Holds names of people or teams, so that `in` finds a name however it is written."""

    def __new__(cls, names: Iterable[str] = ()) -> Self:
        return super().__new__(cls, map(name_key, names))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and super().__contains__(name_key(name))


class Actor(Struct, frozen=True):
    name: str
    role: Role
    teams: frozenset[str] = Names()  # with their former names

    def at_least(self, role: Role) -> bool:
        return _RANK[self.role] >= _RANK[role]

    def require(self, role: Role, refusal: type[Forbidden]) -> None:
        if not self.at_least(role):
            raise refusal(f"This needs the role of {role}, and yours is {self.role}.")


# Timers and workers act under the empty name, which no user can have.
ENGINE = Actor("", Role.ADMIN)
# Whoever follows a rating's link. It is given nothing but that rating to make, and no user can have its name.
CUSTOMER = Actor("(customer)", Role.OPERATOR)
