"""How a case's tags are spelled."""

import unicodedata
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from orchestrations import limits
from orchestrations.spec.shapes import Word


def tag_of(text: str) -> str:
    """Gives the one spelling of a tag: in lower case, with single spaces."""
    return " ".join(unicodedata.normalize("NFC", text.lower()).split())


def tags_in(typed: str) -> list[str]:
    """Reads tags with commas between them."""
    return list(dict.fromkeys(filter(None, map(tag_of, typed.split(",")))))


def checked_tag(text: str) -> str:
    tag = tag_of(text)
    if not tag or "," in tag or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in tag):
        raise ValueError("a tag cannot be blank, or hold a comma or a control character")
    if len(tag) > limits.TAG_CHARS:
        raise ValueError(f"a tag has at most {limits.TAG_CHARS} characters")
    return tag


# A text is read as tags with commas, so that an expression may give one tag or a list.
Tags = Annotated[
    list[Annotated[Word, AfterValidator(checked_tag)]],
    Field(max_length=limits.TAGS),
    BeforeValidator(lambda given: tags_in(given) if isinstance(given, str) else given),
]
