"""The small pieces that state and events are made of. They form trees, so the cycle collector need not track them."""

import hashlib
from typing import Any, dataclass_transform

from msgspec import Struct

NANO_PER_USD = 10**9


@dataclass_transform(frozen_default=True)  # mypy does not see that subclasses are frozen too
class Frozen(Struct, frozen=True, omit_defaults=True, gc=False):
    """Events carry only frozen things, so that folding one can never change it."""


class Mutable(Struct, omit_defaults=True, gc=False):
    """Changed by `fold`, and by nothing else."""


class Value(Frozen):
    """Any JSON. A small one is held here. A large one is a row of its own, and this is its digest."""

    inline: Any = None
    digest: str | None = None
    items: tuple[int, int] | None = None  # or it is the list of some items' outputs: the first's number, and how many


NULL = Value()


class Artifact(Frozen):
    artifact_type: str
    value: Value = NULL
    content_path: str | None = None
    content_digest: str | None = None


class Usage(Frozen):
    tokens: int = 0
    cost_nano_usd: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.tokens + other.tokens, self.cost_nano_usd + other.cost_nano_usd)


NO_USAGE = Usage()


def to_nano_usd(usd: float) -> int:
    return round(usd * NANO_PER_USD)


def to_usd(nano_usd: int) -> float:
    return nano_usd / NANO_PER_USD


def digest_of(encoded: bytes) -> str:
    """Names the row that holds a large value."""
    return hashlib.sha256(encoded).hexdigest()[:32]
