"""Zendesk's JSON. The full export has a ticket on each line, with its people and comments inside. The API has ids."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from io import TextIOWrapper
from itertools import chain, islice
from typing import Annotated, Any, TextIO

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from console.transfer.cases.sources import Source
from console.transfer.outcome import SetAside, Shelf
from orchestrations import limits
from orchestrations.spec import documents
from orchestrations.spec.documents import Json

_LISTS = ("tickets", "results", "users", "groups", "organizations", "ticket_fields")
_SINGLES = ("ticket", "user")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_SPACE = re.compile(r"\s*")


def _since_1970(moment: datetime) -> datetime:
    moment = moment.replace(tzinfo=moment.tzinfo or UTC)
    if moment.timestamp() < 0:
        raise ValueError("it is before 1970")
    return moment


Id = Annotated[int, Field(ge=-limits.COUNT, le=limits.COUNT)]
Moment = Annotated[datetime, AfterValidator(_since_1970)]
Lower = Annotated[str, BeforeValidator(lambda text: text.strip().lower() if isinstance(text, str) else text)]


class Shape(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {name: value for name, value in given.items() if value not in (None, "")}
        return {"id": given} if isinstance(given, int) else given  # in place of the user or the group


class Named(Shape):
    """A user, a group, an organization or a ticket field."""

    id: Id
    name: str = ""
    title: str = ""
    email: str = ""
    role: Lower = ""


class File(Shape):
    file_name: str = "attachment"
    content_url: str = ""


class Comment(Shape):
    id: Id | None = None
    author_id: Id | None = None
    author: Named | None = None
    public: bool  # which is never guessed: a private comment must not pass for a reply
    created_at: Moment
    body: str = ""
    plain_body: str = ""
    html_body: str = ""
    attachments: list[File] = []
    via: Json = None
    metadata: Json = None


class CustomField(Shape):
    id: Id
    value: Json = None


class Satisfaction(Shape):
    score: Lower = ""
    comment: str = ""


class Dates(Shape):
    solved_at: Moment | None = None


class Ticket(Shape):
    id: Id
    created_at: Moment
    updated_at: Moment | None = None
    status: Lower = ""
    subject: str = ""
    description: str = ""
    is_public: bool = True
    priority: Lower = ""
    type: str = ""
    external_id: str = ""
    via: Json = None
    tags: list[str] = []
    requester: Named | None = None
    requester_id: Id | None = None
    submitter: Named | None = None
    submitter_id: Id | None = None
    assignee: Named | None = None
    assignee_id: Id | None = None
    group: Named | None = None
    group_id: Id | None = None
    organization: Named | None = None
    organization_id: Id | None = None
    collaborator: list[Named] = []
    collaborator_ids: list[Id] = []
    email_cc_ids: list[Id] = []
    custom_fields: list[CustomField] = []
    fields: list[CustomField] = []
    satisfaction_rating: Satisfaction = Satisfaction()
    dates: Dates = Dates()
    metric_set: Dates = Dates()
    comments: list[Comment] = []


def records(source: Source, shelf: Shelf) -> Iterator[tuple[str, str, Json]]:
    """Yields each record with its place and its kind, which is the name of the API's list of them."""
    with TextIOWrapper(source.stream, json.detect_encoding(source.head), "surrogateescape") as text:
        for place, document in _documents(source.name, text, shelf):
            yield from _unwrapped(place, document)


def _unwrapped(place: str, document: Json) -> Iterator[tuple[str, str, Json]]:
    if isinstance(document, list):
        for index, item in enumerate(document):
            yield from _unwrapped(f"{place}[{index}]", item)
    elif isinstance(document, dict) and "id" not in document and document.keys() & {*_LISTS, *_SINGLES}:
        for name in _LISTS:
            for index, item in enumerate(listed if isinstance(listed := document.get(name) or [], list) else [listed]):
                yield f"{place}, {name}[{index}]", _kind_of(item) if name == "results" else name, item
        for name in _SINGLES:
            if isinstance(single := document.get(name), dict):
                beside = {"comments": document["comments"]} if "comments" in document else {}
                yield place, f"{name}s", beside | single
    else:
        yield place, _kind_of(document), document


def _kind_of(record: Json) -> str:
    if isinstance(record, dict) and not record.keys() & {"subject", "description", "comments", "status"}:
        if "role" in record:
            return "users"
        if "domain_names" in record:
            return "organizations"
    return "groups" if isinstance(record, dict) and record.get("result_type") == "group" else "tickets"


def _documents(name: str, text: TextIO, shelf: Shelf) -> Iterator[tuple[str, Json]]:
    """Reads a line at a time. A file whose documents are laid out over many lines is read whole."""
    lines = ((number, line) for number, line in enumerate(text, 1) if line.strip())
    first = list(islice(lines, 2))
    if len(first) == 2 and _is_laid_out(first[0][1].strip(), first[1][1].rstrip()):
        (number, start), (next_number, second) = first
        whole = "".join(["\n" * (number - 1), start, "\n" * (next_number - number - 1), second, text.read()])
        yield from _whole(name, whole, shelf)
        return
    for number, line in chain(first, lines):
        place = f"{name}, line {number:,}"
        try:
            if _NOT_UTF8.search(line):
                raise documents.NotJson("This is not JSON: it is not UTF-8 text.")
            yield place, documents.parse(line.lstrip("\ufeff").rstrip())
        except documents.NotJson as error:
            shelf(SetAside(place, str(error).replace("line 1, ", ""), documents.storable(line.strip())))


def _is_laid_out(first: str, second: str) -> bool:
    is_unfinished = first.startswith(("{", "[")) and not first.endswith(("}", "]"))
    return is_unfinished and (first.endswith("[") or first.startswith("[") or not second.startswith("{"))


def _whole(name: str, text: str, shelf: Shelf) -> Iterator[tuple[str, Json]]:
    decoder, start, line = json.JSONDecoder(), 0, 1
    try:
        if _NOT_UTF8.search(text):
            raise ValueError("it is not UTF-8 text")
        while (space := _SPACE.match(text, start)) and space.end() < len(text):
            line += space[0].count("\n")
            document, start = decoder.raw_decode(text, space.end())
            yield f"{name}, line {line:,}", documents.cleaned(document)
            line += text.count("\n", space.end(), start)
    except (ValueError, RecursionError) as error:
        shelf(SetAside(f"{name}, from line {line:,} on", f"This is not JSON: {error}."))
