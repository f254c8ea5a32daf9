"""State, events and records as stored text: `[format, body]`. An older format is upgraded here, as it is read."""

from collections.abc import Callable, Iterable
from functools import cache, reduce
from operator import or_
from typing import Any, TypeVar

import msgspec

from goals.kernel import events
from goals.kernel.events import Event

FORMAT = 1

T = TypeVar("T")

_ENCODER = msgspec.json.Encoder()
_decoder: Callable[[Any], "msgspec.json.Decoder[Any]"] = cache(msgspec.json.Decoder)
_CURRENT = f"[{FORMAT},"
_EVENT: msgspec.json.Decoder[Any] = msgspec.json.Decoder(reduce(or_, events.KINDS))


class UnknownFormat(Exception):
    pass


def encode(stored: object) -> str:
    return _ENCODER.encode((FORMAT, stored)).decode()


def decode(text: str, kind: type[T]) -> T:
    stored: T = _decoder(kind).decode(_current(text))
    return stored


def decode_all(texts: Iterable[str], kind: type[T]) -> list[T]:
    stored: list[T] = _decoder(kind).decode_lines("\n".join(map(_current, texts)))
    return stored


def decode_event(text: str) -> Event:
    event: Event = _EVENT.decode(_current(text))
    return event


def copy(stored: T) -> T:
    return msgspec.json.decode(_ENCODER.encode(stored), type=type(stored))


def _current(text: str) -> str:
    if not text.startswith(_CURRENT):
        written_in = text[1:].partition(",")[0]
        raise UnknownFormat(f"This was stored in format {written_in}, by a later release. This one reads {FORMAT}.")
    return text[len(_CURRENT) : -1]
