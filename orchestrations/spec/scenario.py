"""A scenario: a rehearsal's script, with what must come of it."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from orchestrations import limits
from orchestrations.spec import formats, updates
from orchestrations.spec.case_policy import MESSAGE
from orchestrations.spec.documents import Json
from orchestrations.spec.durations import DAY_MS
from orchestrations.spec.shapes import Definition, Instant, Key, Line, Word

MAX_ENTRIES = 200
MAX_SCENARIOS = 100  # of one orchestration
USUAL_START_MS = 1_799_056_800_000  # Monday 4 January 2027, 10:00 UTC. It is fixed, so that a result is too.

Span = Annotated[int, Field(ge=0, le=limits.DURATION_MS)]


class Answer(Definition):
    """What a stand-in says. Whatever is left out is as that stand-in usually has it."""

    choice: Word | None = Field(None, description="A decision, a transition's key, `fails` or `uncertain`")
    value: Json = Field(None, description="An output, a payload, an artifact, a child's value, or `{error, status}`")
    after_ms: Span | None = Field(None, description="Counted from when it is asked")
    never: bool = Field(False, description="Nothing comes")

    @model_validator(mode="after")
    def _note_what_to_write(self) -> Self:
        """Keeps a `value` of null, which is not the same as none."""
        self.model_fields_set.difference_update(name for name in ("choice", "after_ms") if getattr(self, name) is None)
        return self


class Event(Definition):
    type: Key = MESSAGE
    author: Line | None = None
    text: str = ""
    subject: Line | None = None
    payload: Json = None
    requester: Line | None = None
    cc: list[Line] = []
    passed_dmarc: bool = False
    for_person: bool = Field(False, description="No workflow may answer it")


def _an_update(body: dict[str, Any]) -> dict[str, Any]:
    try:
        updates.read({"until_ms": None} | body if body.get("type") == "snooze" else body)
    except updates.InvalidUpdate as refusal:
        raise ValueError(refusal.detail.rstrip(".")) from None
    return body


class Entry(Definition):
    after_ms: Span = Field(0, description="Counted from the start")
    event: Event | None = None
    update: Annotated[dict[str, Any], AfterValidator(_an_update)] | None = None
    for_ms: Span | None = Field(None, description="How long a snooze lasts")
    stand_ins: dict[str, Answer] | None = Field(None, description="Those that answer otherwise from then on")

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if [self.event, self.update, self.stand_ins].count(None) != 2:
            raise ValueError("it needs exactly one of `event`, `update` and `stand_ins`")
        if self.for_ms is not None and (self.update or {}).get("type") != "snooze":
            raise ValueError("only a snooze has `for_ms`")
        return self


class Saying(Definition):
    """What a reply must say."""

    exactly: str | None = None
    contains: str | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if (self.exactly is None) == (self.contains is None):
            raise ValueError("it needs either `exactly` or `contains`")
        return self


class Expectations(Definition):
    """What is left out may be anything."""

    path: list[Word] | None = Field(None, description="Every node that is entered, in order")
    replies: list[Saying] | None = Field(None, description="Every reply that is sent, in order")
    breaches: list[Word] | None = Field(None, description="The clock of every breach")
    must_act: list[str] | None = Field(None, description="Steps, each as automation_id.node_id")
    must_not_act: list[str] | None = Field(None, description="Steps, each as automation_id.node_id")
    status: Literal["active", "waiting", "paused", "completed", "failed", "cancelled", "expired"] | None = None


class Scenario(Definition):
    name: Word = ""
    start_at_ms: Instant = USUAL_START_MS
    length_ms: Span = DAY_MS
    metadata: Json = None
    script: Annotated[list[Entry], Field(max_length=MAX_ENTRIES)] = []
    stand_ins: dict[str, Answer] = {}
    expect: Expectations = Expectations()

    @classmethod
    def stored(cls, document: Json, written_in: int = formats.FORMAT) -> Self:
        return cls.model_validate(document)

    @property
    def expects_something(self) -> bool:
        return bool(self.expect.written())

    def changed(self, **fields: Json) -> "Scenario":
        return Scenario.read(self.written() | fields)
