"""Keeps a step with a thousand items from putting a thousand rows on a page."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar

from orchestrations.spec.workflow import item_in

T = TypeVar("T")

FEW = 3
MANY = 50  # for a person who asks to see more


def first_of_each(rows: Sequence[T], about: Callable[[T], tuple[str, str]], most: int = FEW) -> Iterator[tuple[T, int]]:
    """Picks the first rows of each kind about one step's items, and all other rows.

    `about` gives a row's kind and its step. The last that is picked comes with the number of those left out.
    """
    groups: list[Hashable] = [
        (kind, item[0]) if (item := item_in(step_id)) else place
        for place, (kind, step_id) in enumerate(map(about, rows))
    ]
    sizes, seen = Counter(groups), Counter[Hashable]()
    for row, group in zip(rows, groups, strict=True):
        seen[group] += 1
        if seen[group] <= most:
            yield row, sizes[group] - most if seen[group] == most else 0
