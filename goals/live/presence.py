"""Knows who has a case open, and who is typing on it.

It is kept in each web process's memory, and the processes tell each other through `wakes`. A tab says every few
seconds that it is still there, so whatever is lost or forgotten is soon right again.
"""

import threading
import time
from typing import Literal, TypeAlias

import msgspec

from goals.live import wakes

LIFE_S = 20.0

Doing: TypeAlias = Literal["gone", "open", "note", "reply"]
DOINGS: tuple[Doing, ...] = ("gone", "open", "note", "reply")  # of a person's tabs, the one latest in this counts


class Sign(msgspec.Struct, frozen=True, array_like=True):
    workspace_pk: int
    case_id: str
    name: str
    tab: str
    number: int  # rises with each change in the tab, so that a sign which was held up cannot undo a later one
    doing: Doing


class Room:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cases: dict[tuple[int, str], dict[tuple[str, str], tuple[Sign, float]]] = {}
        self._sweep_at_s = 0.0

    def take(self, sign: Sign, now_s: float) -> None:
        with self._lock:
            if now_s >= self._sweep_at_s:
                self._sweep(now_s)
            tabs = self._cases.setdefault((sign.workspace_pk, sign.case_id), {})
            earlier = tabs.get((sign.name, sign.tab))
            if earlier is None or earlier[0].number <= sign.number:
                tabs[sign.name, sign.tab] = sign, now_s + LIFE_S

    def beside(self, sign: Sign, now_s: float) -> dict[str, Doing]:
        """Says what each other person on the same case is doing."""
        with self._lock:
            tabs = self._cases.get((sign.workspace_pk, sign.case_id), {})
            there = [one for one, until_s in tabs.values() if now_s < until_s and one.doing != "gone"]
        there.sort(key=lambda one: (one.name.casefold(), DOINGS.index(one.doing)))
        return {one.name: one.doing for one in there if one.name != sign.name}

    def _sweep(self, now_s: float) -> None:
        self._cases = {
            case: left
            for case, tabs in self._cases.items()
            if (left := {tab: held for tab, held in tabs.items() if now_s < held[1]})
        }
        self._sweep_at_s = now_s + LIFE_S


_room = Room()
wakes.overhear(lambda news: _room.take(msgspec.json.decode(news, type=Sign), time.monotonic()))


def exchange(sign: Sign) -> dict[str, Doing]:
    """Takes a tab's sign, and answers with who else is there. It waits for neither the database nor Redis."""
    now_s = time.monotonic()
    _room.take(sign, now_s)
    wakes.tell_other_processes(msgspec.json.encode(sign).decode())
    return _room.beside(sign, now_s)
