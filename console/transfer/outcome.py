"""How an export or an import tells of its progress, of what it leaves out, and of why it stops."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from orchestrations.errors import Invalid
from orchestrations.tenancy.models import Workspace

Progress: TypeAlias = Callable[[str], None]


class CannotTransfer(Invalid):
    code = "cannot_transfer"


def workspace_named(slug: str) -> Workspace:
    if (found := Workspace.objects.filter(slug=slug).first()) is None:
        raise CannotTransfer(f"There is no workspace `{slug}`. `create_token` makes one.")
    return found


@dataclass(frozen=True)
class SetAside:
    place: str  # in the source
    reason: str
    record: object = None


Shelf: TypeAlias = Callable[[SetAside], None]
