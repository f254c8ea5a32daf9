"""Pages make no second thing of one name, so pressing again after a lost answer does not make it twice."""

from collections.abc import Iterable

from orchestrations.tenancy.members import NameTaken


def refuse_namesake(kind: str, name: str, taken: Iterable[str]) -> None:
    """Raises `NameTaken` if the name is taken. `kind` has its article, as in "a schedule"."""
    if name in taken:
        raise NameTaken(f"There is already {kind} “{name}”. If you want a second one, give it another name.")
