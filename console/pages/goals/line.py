"""An event in plain words."""

from dataclasses import dataclass

from goals.kernel.events import Entry


@dataclass(frozen=True, slots=True)
class Words:
    text: str
    icon: str = "circle"
    tone: str = "neutral"
    detail: str = ""  # a reason or an error
    significant: bool = True  # otherwise it is bookkeeping, which pages fold away


@dataclass(frozen=True, slots=True, kw_only=True)
class Line(Words):
    entry: Entry


def news(text: str, icon: str, tone: str = "neutral", detail: str | None = None) -> Words:
    return Words(text, icon, tone, detail or "")


def bookkeeping(text: str, detail: str | None = None) -> Words:
    return Words(text, detail=detail or "", significant=False)
