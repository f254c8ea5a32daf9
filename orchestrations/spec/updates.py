"""The updates that change a case. Each is declared here once, for the API, the pages and rehearsal scripts.

A new one also needs its rule in `goals.kernel.updates`, and words for its event in `console.pages.goals.wording_case`.
"""

import re
from email.utils import getaddresses
from typing import Annotated, Any, ClassVar, Literal, TypeAlias, get_args

from pydantic import AfterValidator, Field, ValidationError
from pydantic_core import ErrorDetails

from orchestrations import limits
from orchestrations.errors import Invalid
from orchestrations.spec.case_policy import Priority
from orchestrations.spec.documents import Json
from orchestrations.spec.shapes import Instant, Key, Line, Reason, Shape, Word, described
from orchestrations.spec.tags import Tags

_ADDRESS = re.compile(r"[^\s\x00-\x1f@<>()\[\],;:\\\"]{1,64}@[^\s\x00-\x1f@<>()\[\],;:\\\"]{1,253}")


def one_address(text: str) -> str:
    """Takes the address out of `Ida <ida@example.com>` too, as it is copied from a mail program."""
    found = [address for _, address in getaddresses([text.strip()])]
    if len(found) != 1 or not _ADDRESS.fullmatch(found[0]) or found[0] not in text:
        raise ValueError("it must be one mail address, such as ida@example.com")
    return found[0]


Seq = Annotated[int, Field(ge=0, le=limits.COUNT)]
Address = Annotated[Line, AfterValidator(one_address)]
Addresses = Annotated[list[Address], Field(max_length=limits.IN_COPY)]
Score: TypeAlias = Literal["good", "bad"]
SCORES: tuple[Score, ...] = get_args(Score)


class InvalidUpdate(Invalid):
    code = "invalid_goal_request"


class Update(Shape):
    name: ClassVar[str]  # its `type`
    label: ClassVar[str]  # as an entry of a rehearsal's script
    done: ClassVar[str]  # what a page says once it has been made
    icon: ClassVar[str]
    by_workflow: ClassVar[bool] = True  # whether an `update` step may make it
    as_step: ClassVar[str] = ""  # what such a step will do

    def having_seen(self, seq: int) -> "Update":
        return self


class Informed(Update):
    """An update that is refused over a message or a reply which its maker has not seen."""

    by_workflow = False
    seen_seq: Seq = 0

    def having_seen(self, seq: int) -> Update:
        return self.model_copy(update={"seen_seq": seq})


class Reply(Informed):
    name, label, done, icon = "reply", "A person replies", "Reply added", "reply"
    text: str = Field(title="Reply")
    draft_id: Key | None = None
    cc: Addresses | None = None  # for this reply alone, in place of those whom it would reach
    reopen: bool | None = None  # a closed case first
    ask_rating: bool | None = None  # unless it is given, as the draft does
    markdown: bool | None = None  # without it the text is plain, and is shown and mailed as it is
    signature: Line | None = None

    @property
    def signed_text(self) -> str:
        return f"{self.text.rstrip()}\n\n{self.signature}" if self.signature else self.text


class Note(Update):
    name, label, done, icon = "note", "A person adds a note", "Note added", "sticky-note"
    as_step = "Add a note"
    text: str = Field(title="Note")


class Assign(Update):
    name, label, done, icon = "assign", "It is assigned", "Assignee changed", "user"
    as_step = "Assign the case"
    assignee: Word | None = Field(title="To")


class AssignTeam(Update):
    name, label, done, icon = "assign_team", "It is assigned to a team", "Team changed", "users"
    as_step = "Assign it to a team"
    team: Word | None = Field(title="Team")


class Tag(Update):
    """Names what changes and not the whole list, so two people who tag at once lose nothing."""

    name, label, done, icon = "tag", "It is tagged", "Tags changed", "tag"
    as_step = "Change its tags"
    add: Tags | None = None
    remove: Tags | None = None


class Rate(Update):
    name, label, done, icon = "rate", "The customer rates it", "Rating recorded", "gauge"
    as_step = "Record the customer's rating"
    score: Score = Field(title="Rating")
    comment: Line | None = None


class Escalate(Update):
    name, label, done, icon = "escalate", "It is escalated", "Escalated", "chevrons-up"
    as_step = "Escalate the case"
    to: Key = Field(title="To")


class SetDetails(Update):
    name, label, done, icon = "set", "Its details change", "Saved", "pencil"
    as_step = "Change its details"
    priority: Priority | None = None
    subject: Line | None = None
    fields: dict[str, Any] | None = None  # merged into those that are there; null removes one
    summary: str | None = None
    # An empty one removes it.
    requester: Annotated[Line, AfterValidator(lambda text: text.strip() and one_address(text))] | None = None
    cc: Addresses | None = None


class TakeOver(Update):
    name, label, done, icon = "take_over", "A person takes over", "Taken over: messages wake no workflow now", "hand"
    as_step = "Hand it to people"


class HandBack(Update):
    name, label, done, icon = "hand_back", "They hand it back", "Handed back to the workflow", "bot"
    as_step = "Hand it back to the workflow"


class Dismiss(Informed):
    name, label, done, icon = "dismiss", "The messages are dismissed", "Marked as needing no reply", "check-check"


class Close(Informed):
    name, label, done, icon = "close", "A person closes it", "Case closed", "circle-check"
    reason: Reason | None = None


class Merge(Update):
    """Is made on the duplicate. Its unanswered messages move, so it drops nothing that its maker has not seen."""

    name, label, done, icon = "merge", "It is merged into another case", "Merged", "git-branch"
    as_step = "Merge it into another case"
    into: Key = Field(title="Into")  # a case's id, or its key in the same orchestration
    different_customers: bool | None = None


class DiscardDraft(Update):
    name, label, done, icon = "discard_draft", "A person discards the draft", "Draft discarded", "trash"
    by_workflow = False
    draft_id: Key | None = None


class Reopen(Update):
    name, label, done, icon = "reopen", "A person reopens it", "Case reopened", "inbox"
    by_workflow = False


class FromPerson(Update):
    name, label, done, icon = "from_person", "Machine mail is a person's", "It now waits for an answer", "user"
    by_workflow = False
    seq: Seq | None = None  # of the mail; by default the first since the last customer message


class Snooze(Update):
    name, label, done, icon = "snooze", "It is snoozed", "Snoozed", "alarm-clock"
    as_step = "Snooze the case"
    until_ms: Instant | None = Field(title="Until")  # null ends a snooze
    seen_seq: Seq | None = None


def snooze_for(span_ms: int) -> str:
    """Writes the `until_ms` of a step that snoozes its case for so long."""
    return f"{{{{ now_ms + {span_ms} }}}}"


def snooze_span_ms(until: Json) -> int | None:
    """Reads what `snooze_for` wrote, and nothing else."""
    found = re.fullmatch(r"\{\{ now_ms \+ (\d{1,15}) \}\}", str(until))
    return int(found[1]) if found else None


def _declared(kind: type[Update]) -> list[type[Update]]:
    return [leaf for branch in kind.__subclasses__() for leaf in _declared(branch)] or [kind]


UPDATES = {kind.name: kind for kind in _declared(Update)}
FIELDS = {name for kind in UPDATES.values() for name in kind.model_fields}


def read(body: dict[str, Json]) -> Update:
    """Reads an update's `type` and fields. A client may send `seen_seq`, and other types' fields as null, with any."""
    kind = _kind_of(body)
    try:
        return kind.model_validate({name: body[name] for name in kind.model_fields if name in body})
    except ValidationError as error:
        raise _refusal(kind, error.errors(), body) from None


def following(bodies: list[dict[str, Json]]) -> tuple[Update, ...]:
    """Reads the updates that go with a reply."""
    if problem := problem_in_following(bodies):
        raise InvalidUpdate(problem)
    return tuple(map(read, bodies))


def problem_in_following(bodies: list[dict[str, Json]]) -> str | None:
    """Finds what is wrong with the updates that go with a reply, before their `{{ }}` are filled in."""
    if len(bodies) > limits.FOLLOWING_UPDATES:
        return f"At most {limits.FOLLOWING_UPDATES} updates can follow another."
    for place, body in enumerate(bodies, 1):
        kind = UPDATES.get(str(body.get("type")))
        if kind and not kind.by_workflow and not (kind is Close and place == len(bodies)):
            return f"An update of type `{kind.name}` {'must come last' if kind is Close else 'cannot follow another'}."
    return next(filter(None, map(_problem_in_template, bodies)), None)


def closing_last(bodies: list[dict[str, Json]]) -> list[dict[str, Json]]:
    """Puts updates from several sources in an order that can be made."""
    closings = [body for body in bodies if body.get("type") == Close.name]
    return [body for body in bodies if body not in closings] + closings[:1]


def problem_as_step(body: dict[str, Json]) -> str | None:
    """Finds what is wrong with the body of an `update` step, before its `{{ }}` are filled in."""
    if (kind := UPDATES.get(str(body.get("type")))) and not kind.by_workflow:
        return f"a workflow cannot make the update `{kind.name}`. Use a reply step to answer, and an end to close"
    return _problem_in_template(body)


def _problem_in_template(body: dict[str, Json]) -> str | None:
    try:
        kind = _kind_of(body)
        kind.model_validate({name: body[name] for name in kind.model_fields if name in body})
    except InvalidUpdate as refusal:
        return refusal.detail
    except ValidationError as error:
        settled = [each for each in error.errors() if "{{" not in str(body.get(str(each["loc"][0])))]
        return _refusal(kind, settled, body).detail if settled else None
    return None


def _kind_of(body: dict[str, Json]) -> type[Update]:
    if (kind := UPDATES.get(str(body.get("type")))) is None:
        raise InvalidUpdate(f"An update's `type` must be one of {', '.join(UPDATES)}.")
    for name in sorted(body.keys() - kind.model_fields.keys() - {"type", "seen_seq"}):
        if body[name] is not None or name not in FIELDS:
            raise InvalidUpdate(f"An update of type `{kind.name}` has no `{name[:80]}`.")
    return kind


def _refusal(kind: type[Update], errors: list[ErrorDetails], body: dict[str, Json]) -> InvalidUpdate:
    last = errors[-1]
    if last["type"] == "missing" or (last["input"] is None and len(last["loc"]) == 1):
        return InvalidUpdate(f"An update of type `{kind.name}` needs `{last['loc'][0]}`.")
    return InvalidUpdate(described(errors, body))
