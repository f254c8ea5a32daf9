"""Pages make no second thing of one name, so pressing again after a lost answer does not make it twice."""

from collections.abc import Iterable

from orchestrations.errors import Conflict


class Namesake(Conflict):
    code = "name_taken"


def refuse_namesake(kind: str, name: str, taken: Iterable[str]) -> None:
    """Raises `Namesake` if the name is taken. `kind` has its article, as in "a schedule"."""
    if name in taken:
        raise Namesake(f"There is already {kind} “{name}”. If you want a second one, give it another name.")
