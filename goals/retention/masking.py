"""Finds a redacted text in whatever quotes it, and puts a mask in its place.

Texts are compared word by word, so a copy is found however it was cut, indented, quoted or capitalized. Two things
count as a copy: a run of the text's words, and a single word that looks like a number, a code or a password.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct, structs

from goals.kernel.case_state import REDACTED
from goals.kernel.values import Value
from goals.store.search import UNSPACED
from orchestrations.spec.documents import Json

Phrase: TypeAlias = tuple[str, ...]
T = TypeVar("T")

RUN_WORDS = 5
LEAST_CHARS = 4
LONG_CHARS = 14  # few words of a language are as long
LEAST_DIGITS = 7  # of a JSON number

# An escape of a URL, of JSON or of HTML parts words as a space does. A script without spaces has a word for each sign.
_WORDS = re.compile(rf"%[0-7][0-9A-F]|\\[nrt]|&#?\w{{2,6}};|\[redacted\]|([{UNSPACED}]|[^\W_{UNSPACED}]+)")
_CODE_LIKE = re.compile(r"\d|\w[@_!#$%^&*+=]+\w|[a-z][A-Z]")
_NAME = re.compile(r"[\w/.:-]+")
_ENGINE_LIKE = re.compile(r"[a-z_/]+")
# The fields of events, states and records that hold free text. All others hold names and numbers of the engine's.
_TEXTS = frozenset({"objective", "title", "subject", "text", "comment", "reason", "error", "fault", "content_path"})
# The keys under which the engine names things in JSON of its own, such as a model's journal.
_NAMING = frozenset({"type", "kind", "role", "method", "tool", "listed_as", "decision", "id", "node_id"})


def _words(text: str) -> Phrase:
    return tuple(word.casefold() for word in _WORDS.findall(text) if word)


def _is_odd(piece: str) -> bool:
    return len(piece) >= LONG_CHARS or (len(piece) >= LEAST_CHARS and _CODE_LIKE.search(piece) is not None)


def _runs(words: Phrase) -> Iterator[Phrase]:
    return (words[start : start + RUN_WORDS] for start in range(max(1, len(words) - RUN_WORDS + 1)))


def _odd_phrases(text: str) -> Iterator[Phrase]:
    for piece in re.sub(f"[{UNSPACED}]", " ", text).split():
        if _is_odd(piece.strip("\"'()[]<>.,;:!?")) and len("".join(words := _words(piece))) >= LEAST_CHARS:
            yield from _runs(words)
            yield from ((word.casefold(),) for word in _WORDS.findall(piece) if _is_odd(word))


def texts_in(json_value: Json, *, with_keys: bool = True) -> Iterator[str]:
    match json_value:
        case dict():
            yield from json_value if with_keys else ()
            yield from (text for item in json_value.values() for text in texts_in(item, with_keys=with_keys))
        case list():
            yield from (text for item in json_value for text in texts_in(item, with_keys=with_keys))
        case str() | int() if not isinstance(json_value, bool):
            yield str(json_value)


class Mask:
    def __init__(self) -> None:
        self._phrases: set[Phrase] = set()
        self._odd_phrases: set[Phrase] = set()
        self._odd_words: set[Phrase] = set()
        self._values: set[str] = set()
        self.new_digests: dict[str, str] = {}  # of the large values that it has changed

    def add(self, text: str, least_chars: int = LEAST_CHARS) -> None:
        """Looks for a text's runs of words, also as a URL or as JSON would spell them, and for its odd words."""
        self.add_odd_words(text)
        for spelling in [text] if text.isascii() else [text, quote(text, errors="replace"), json.dumps(text)]:
            if len("".join(words := _words(spelling))) >= least_chars:
                self._phrases.update(_runs(words))

    def add_odd_words(self, text: str) -> None:
        odd = set(_odd_phrases(text))
        self._phrases |= odd
        self._odd_phrases |= odd
        self._odd_words |= {phrase for phrase in odd if len(phrase) == 1 and _is_odd(phrase[0])}

    def add_data(self, data: Json) -> None:
        """Looks for what a payload holds. A short value, such as "chat", is a copy only where it is a whole value."""
        for text in texts_in(data):
            self.add_odd_words(text)
        for text in texts_in(data, with_keys=False):
            if len(_words(text)) >= RUN_WORDS:
                self.add(text)
            elif len(text) >= LEAST_CHARS:
                self._values.add(text)

    def spare(self, texts: Iterable[str]) -> None:
        """Stops looking for what these texts hold, since that was known without the redacted one."""
        for text in texts:
            words = _words(text)
            self._phrases -= {words[start:end] for start, end in self._found(words, self._phrases)}
            self._values.discard(text)
        self._odd_phrases &= self._phrases
        self._odd_words &= self._phrases

    @staticmethod
    def _found(words: Phrase, phrases: set[Phrase]) -> Iterator[tuple[int, int]]:
        for start in range(len(words)):
            for end in range(start + 1, min(start + RUN_WORDS, len(words)) + 1):
                if words[start:end] in phrases:
                    yield start, end

    def text(self, text: str) -> str:
        return self._without(text, self._phrases)

    def name(self, text: str) -> str:
        """Masks a name, a key or a tag. Only what is odd goes, so no message can break a name of the engine's."""
        return self._without(text, self._odd_words if _ENGINE_LIKE.fullmatch(text) else self._odd_phrases)

    def _without(self, text: str, phrases: set[Phrase]) -> str:
        places = [found for found in _WORDS.finditer(text) if found[1]]
        kept: list[str] = []
        kept_from, through = 0, -1
        for start, end in self._found(tuple(found[1].casefold() for found in places), phrases):
            gap = text[kept_from : places[start].start()]
            if start >= through and not (kept and gap.strip() in ("", "-")):
                kept += [gap, REDACTED]
            if end > through:
                kept_from, through = places[end - 1].end(), end
        return "".join(kept) + text[kept_from:]

    def json(self, value: Json, key: str = "") -> Json:
        match value:
            case dict():
                return {self._key(name): self.json(item, name) for name, item in value.items()}
            case list():
                return [self.json(item) for item in value]
            case str() if value in self.new_digests:
                return self.new_digests[value]
            case str() if key in _NAMING:
                return self._key(value)
            case str():
                return REDACTED if value in self._values else self.json_text(value)
            case int() if len(str(value)) >= LEAST_DIGITS and (str(value),) in self._phrases:
                return REDACTED
        return value

    def _key(self, text: str) -> str:
        return self.name(text) if _NAME.fullmatch(text) else self.text(text)

    def json_text(self, text: str) -> str:
        """Masks a text that may be JSON, as a model's arguments are, so that it stays JSON."""
        if text.lstrip()[:1] not in ("{", "["):
            return self.text(text)
        try:
            value = msgspec.json.decode(text)
            return text if (masked := self.json(value)) == value else msgspec.json.encode(masked).decode()
        except (msgspec.DecodeError, RecursionError):
            return self.text(text)

    def stored(self, stored: T) -> T:
        """Masks an event, a state or a record. A text is masked alike in each, so a masked log folds to its state."""
        masked: T = self._within(stored, "")
        return masked

    def _within(self, value: Any, field: str) -> Any:
        # A default is left out of stored JSON only if it is the very same object.
        return value if (masked := self._rebuilt(value, field)) == value else masked

    def _rebuilt(self, value: Any, field: str) -> Any:
        match value:
            case str():
                return self.text(value) if field in _TEXTS else value
            case Value():
                return Value(
                    self.json(value.inline), self.new_digests.get(value.digest or "", value.digest), value.items
                )
            case Struct():
                fields = structs.asdict(value)
                return structs.replace(value, **{name: self._within(item, name) for name, item in fields.items()})
            case tuple() if field in ("tags", "parts"):
                return tuple(dict.fromkeys(map(self.name, value)))
            case tuple():
                return tuple(self._within(item, "") for item in value)
            case dict():
                return {key: self._within(item, "") for key, item in value.items()}
        return value
