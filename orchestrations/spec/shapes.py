"""What all definitions and requests have in common: no unknown field, no coercion, and errors that name the place."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from orchestrations import limits
from orchestrations.errors import InvalidDefinition
from orchestrations.spec.documents import Json


def _without_separators(text: str) -> str:
    if "/" in text or ":" in text:
        raise ValueError("an id cannot hold `/` or `:`")
    return text


def _addressable(text: str) -> str:
    if not text.strip() or text in (".", ".."):
        raise ValueError("an id cannot be blank, `.` or `..`")
    return text


Word = Annotated[str, Field(max_length=limits.KEY_CHARS)]
Key = Annotated[Word, Field(min_length=1)]
DraftId = Annotated[Word, AfterValidator(_without_separators)]
Id = Annotated[DraftId, AfterValidator(_addressable)]
# A draft may hold a number that makes no sense, which is then a validation issue, but none too large to store.
Millis = Annotated[int, Field(ge=-limits.DURATION_MS, le=limits.DURATION_MS)]
Instant = Annotated[int, Field(ge=0, le=limits.TIME_MS)]
Count = Annotated[int, Field(ge=-limits.COUNT, le=limits.COUNT)]
Usd = Annotated[float, Field(ge=-limits.COST_USD, le=limits.COST_USD)]


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


class Definition(Shape):
    """Written back as it was given, less its nulls, with the fields in `always` filled in."""

    always: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="after")
    def _note_what_to_write(self) -> Self:
        self.model_fields_set.update(self.always)
        self.model_fields_set.difference_update([name for name, value in self.__dict__.items() if value is None])
        return self

    @classmethod
    def read(cls, document: Json) -> Self:
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            raise InvalidDefinition(described(error.errors(), document)) from None

    def written(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True, by_alias=True)


class Position(Definition):
    always = ("x", "y")
    x: Annotated[float, Field(ge=-1e9, le=1e9)] = 0.0
    y: Annotated[float, Field(ge=-1e9, le=1e9)] = 0.0


_PLAIN_WORDS = {
    "extra_forbidden": "is not a known field",
    "missing": "is required",
    "model_type": "must be an object",
    "model_attributes_type": "must be an object",
    "dict_type": "must be an object",
}


def described(errors: list[ErrorDetails], document: Json) -> str:
    return " ".join(f"`{_place(error, document)}` {_fault(error)}." for error in errors[:5])


def _fault(error: ErrorDetails) -> str:
    if error["type"] == "too_long":
        return f"has more than the limit of {error['ctx']['max_length']:,} entries"
    message = error["msg"].removeprefix("Value error, ")
    return _PLAIN_WORDS.get(error["type"], f"is not valid: {message[0].lower()}{message[1:300]}")


def _place(error: ErrorDetails, document: Json) -> str:
    """A path through the document, with list entries named by their ids."""
    place, path = "", error["loc"]
    for depth, part in enumerate(path, 1):
        if isinstance(document, list) and isinstance(part, int):
            document = document[part]
            ids = document.get("node_id") or document.get("edge_id") if isinstance(document, dict) else None
            place += f"[{str(ids or part)[:80]}]"
        elif isinstance(document, dict) and (depth == len(path) or (part in document and part != document.get("kind"))):
            document = document.get(part)
            place += f".{str(part)[:80]}"
    return place.lstrip(".") or "body"
