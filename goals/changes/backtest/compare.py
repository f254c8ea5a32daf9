"""Two courses side by side."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Generic, TypeVar

from goals.changes.backtest.course import Breach, Course, Stop

T = TypeVar("T")


@dataclass(frozen=True)
class Fork:
    """Where two paths part."""

    shared: list[Stop]
    before: list[Stop]
    after: list[Stop]


@dataclass(frozen=True)
class Exchange(Generic[T]):
    dropped: list[T]
    added: list[T]


@dataclass(frozen=True)
class Differences:
    """How a replay differs from what happened. A part that does not differ is None."""

    path: Fork | None = None
    replies: Exchange[str] | None = None
    breaches: Exchange[Breach] | None = None
    hops: tuple[int, int] | None = None

    def __bool__(self) -> bool:
        return any((self.path, self.replies, self.breaches, self.hops))


def compare(before: Course, after: Course, *, before_is_whole: bool = True, after_is_whole: bool = True) -> Differences:
    """Finds how two courses differ. Of one that stops short, only what it contradicts counts."""
    whole = before_is_whole, after_is_whole
    old_path, new_path = _comparable(before.path, after.path, *whole)
    shared = next(
        (place for place, (old, new) in enumerate(zip(old_path, new_path, strict=False)) if old != new),
        min(len(old_path), len(new_path)),
    )
    texts = ([said.text for said in course.replies.values()] for course in (before, after))
    dropped = list((Counter(before.breaches) - Counter(after.breaches)).elements()) if after_is_whole else []
    added = list((Counter(after.breaches) - Counter(before.breaches)).elements()) if before_is_whole else []
    return Differences(
        path=Fork(new_path[:shared], before.path[shared:], after.path[shared:]) if old_path != new_path else None,
        replies=_exchange(*_comparable(next(texts), next(texts), *whole)),
        breaches=Exchange(dropped, added) if dropped or added else None,
        hops=(before.hops, after.hops) if all(whole) and before.hops != after.hops else None,
    )


def _comparable(
    before: list[T], after: list[T], before_is_whole: bool, after_is_whole: bool
) -> tuple[list[T], list[T]]:
    return before if after_is_whole else before[: len(after)], after if before_is_whole else after[: len(before)]


def _exchange(before: Sequence[str], after: Sequence[str]) -> Exchange[str] | None:
    if before == after:
        return None
    edits = [edit for edit in SequenceMatcher(None, before, after).get_opcodes() if edit[0] != "equal"]
    return Exchange(
        dropped=[text for _, start, end, _, _ in edits for text in before[start:end]],
        added=[text for _, _, _, start, end in edits for text in after[start:end]],
    )
