from dataclasses import replace
from typing import Annotated, Literal

from django.core.files.uploadedfile import UploadedFile
from django.http import HttpResponse
from django.utils.encoding import force_str
from ninja import Query, Router
from pydantic import BeforeValidator, ConfigDict, Field

from console.accounts.links import absolute
from console.api.http import ApiRequest, Limit, Position, answer, clamped, read
from console.api.wire.deliveries import message_records
from console.downloads import download
from console.server.responses import Pieces
from goals import engine
from goals.batching import shared_commits
from goals.deliveries import rating_links
from goals.desk import opening
from goals.kernel import commands as c
from goals.kernel.case_state import Attachment
from goals.kernel.refusals import InvalidRequest
from goals.kernel.scope import case_record
from goals.queries import case_queries, filters
from goals.retention import erasure, redaction
from goals.store.labels import FIELD
from goals.store.uploads import uploads_of
from orchestrations import limits
from orchestrations.spec import documents, updates
from orchestrations.spec.case_policy import MESSAGE, Priority
from orchestrations.spec.documents import Json
from orchestrations.spec.shapes import Instant, Key, Line, Shape
from orchestrations.tenancy.actor import Role

router = Router()


def _digits(given: Json) -> Json:
    """Reads a number as a key.

    8823.0 is the key 8823. A number that parsing may have rounded stays one, and so is refused.
    """
    if type(given) is float and "e" not in (digits := f"{given:.15g}") and float(digits) == given:
        return digits
    return str(given) if type(given) is int else given


KeyOrNumber = Annotated[Key, BeforeValidator(_digits)]


class Said(Shape):
    type: Key = MESSAGE
    author: Line | None = None
    text: str | None = None
    subject: Line | None = None
    payload: Json = None
    sent_at_ms: Instant | None = None
    requester: updates.Address | None = None
    cc: updates.Addresses | None = None
    name: Line | None = None

    def command(self, event_id: str, attachments: tuple[Attachment, ...] = ()) -> c.Receive:
        said = (self.type, self.author, self.text or "", self.subject, self.payload, self.sent_at_ms, attachments)
        return c.Receive(event_id, *said, self.requester, tuple(self.cc or ()), name=self.name)


class CaseEvent(Said):
    orchestration_id: Key
    key: KeyOrNumber
    event_id: KeyOrNumber


def _with_every_updates_fields(schema: dict[str, Json]) -> None:
    schema["additionalProperties"], schema["properties"]["type"]["enum"] = False, list(updates.UPDATES)
    for kind in updates.UPDATES.values():
        schema["properties"] |= kind.model_json_schema()["properties"]


class Change(Shape):
    """An update without its address. Each type takes only its own fields, and `seen_seq`."""

    model_config = ConfigDict(extra="allow", json_schema_extra=_with_every_updates_fields)
    type: str

    def command(self, key: str) -> c.Update:
        return c.Update(key, updates.read({"type": self.type, **(self.model_extra or {})}))


class CaseUpdate(Change):
    orchestration_id: Key
    key: KeyOrNumber
    idempotency_key: Key
    then: list[dict[str, Json]] | None = None

    def command(self, key: str) -> c.Update:
        return replace(super().command(key), then=updates.following(self.then or []))


class NewCase(Shape):
    orchestration_id: Key
    idempotency_key: Key
    key: KeyOrNumber | None = None
    requester: updates.Address
    cc: updates.Addresses | None = None
    subject: Annotated[Line, Field(min_length=1)]
    text: str


class Redacting(Shape):
    attachment_id: Key | None = None
    also: Annotated[list[Line], Field(max_length=limits.REDACTED_WITH)] | None = None


_EVENT_BODIES = {
    "application/json": {"schema": CaseEvent.model_json_schema()},
    "multipart/form-data": {
        "schema": {
            "type": "object",
            "required": ["event"],
            "properties": {
                "event": {"type": "string", "description": "The same JSON"},
                "files": {"type": "array", "items": {"type": "string", "format": "binary"}},
            },
        }
    },
}


@router.post("/events", openapi_extra={"requestBody": {"required": True, "content": _EVENT_BODIES}})
def send_event(request: ApiRequest) -> HttpResponse:
    """Answers 202 `{case, created, duplicate}`. Whichever event comes first creates the case."""
    source, files = _parts(request) if request.content_type == "multipart/form-data" else (request.body, [])
    event, uploads = read(CaseEvent, documents.parse(source)), uploads_of(files)
    command = event.command(event.event_id, tuple(upload.attachment for upload in uploads))
    asked = request.auth, event.orchestration_id, event.key, command
    return accepted(engine.execute_on_case(*asked, uploads) if uploads else shared_commits.execute_on_case(*asked))


def accepted(done: engine.Committed) -> HttpResponse:
    return answer({"case": case_record(done.view), "created": done.created, "duplicate": done.repeated}, 202)


def _parts(request: ApiRequest) -> tuple[bytes, list[tuple[str, str, bytes]]]:
    """Reads a multipart request's event and files.

    Some clients send the part `event` as a field, and some as a file.
    """
    events = [text.encode() for text in request.POST.getlist("event")]
    events += [file.read() for file in request.FILES.getlist("event")]
    if len(events) != 1 or request.POST.keys() - {"event"}:
        raise InvalidRequest("A multipart event has one part `event`, and its other parts are files with names.")
    if too_large := documents.oversize("The part `event`", events[0].decode(errors="replace"), limits.BODY_BYTES):
        raise InvalidRequest(too_large)
    files = [file for part, sent in request.FILES.lists() if part != "event" for file in sent]
    return events[0], [(file.name or "", _type_of(file), file.read()) for file in files]


def _type_of(file: UploadedFile) -> str:
    """Joins again the type and the charset that Django has parted. It leaves the charset as bytes."""
    return f"{file.content_type or ''}; charset={force_str(file.charset or '', errors='replace')}"


@router.post("/updates")
def update_case(request: ApiRequest, body: CaseUpdate) -> HttpResponse:
    """Answers `{case}` once it is applied. `reply`, `dismiss` and `close` need the `seen_seq` of what was read.

    The updates in `then` are made next, all or none. `"then": [{"type": "close"}]` on a reply sends and closes.
    """
    done = engine.execute_on_case(request.auth, body.orchestration_id, body.key, body.command(body.idempotency_key))
    return answer({"case": case_record(done.view)})


@router.post("")
def open_case(request: ApiRequest, body: NewCase) -> HttpResponse:
    """Opens a case with a person's first reply. Answers 201 `{case, created, duplicate}`, or 200 for a repeat."""
    first = opening.FirstReply(body.requester, body.subject, body.text, tuple(body.cc or ()), body.key)
    view, created = opening.open_case(request.auth, body.orchestration_id, body.idempotency_key, first)
    return answer({"case": case_record(view), "created": created, "duplicate": not created}, 201 if created else 200)


@router.get("")
def list_cases(
    request: ApiRequest,
    orchestration_id: str | None = None,
    key: str | None = None,
    status: Literal["open", "closed"] | None = None,
    assignee: str | None = None,
    tag: Query[list[str] | None] = None,
    priority: Query[list[Priority] | None] = None,
    team: Query[list[str] | None] = None,
    rating: Query[list[updates.Score] | None] = None,
    q: str | None = None,
    after: str | None = None,
    limit: Limit = 100,
) -> HttpResponse:
    """Answers `{cases, count}`, newest first. `after` is the last `case_id` of the page before.

    `field.NAME=value` filters by a field. A case must have every `tag`, and one of the values of any other filter.
    """
    exact = {"orchestration_id": orchestration_id, "key": key, "status": status, "assignee": assignee, "q": q}
    fields = {name: values for name, values in request.GET.lists() if name.startswith(FIELD)}
    named = {"tag": tag, "priority": priority, "team": team, "rating": rating, **fields}
    conditions = filters.conditions_in((name, values or ()) for name, values in named.items())
    having = filters.Filter.of(request.auth.workspace, conditions)
    views = case_queries.cases(request.auth, clamped(limit, 500), after=after, having=having, **exact)
    return answer({"cases": [case_record(view) for view in views], "count": len(views)})


@router.get("/{case_id}")
def get_case(request: ApiRequest, case_id: str) -> HttpResponse:
    return answer({"case": case_record(case_queries.case(request.auth, case_id))})


@router.delete("/{case_id}")
def erase_case(request: ApiRequest, case_id: str) -> HttpResponse:
    """Erases a case for good, for admins.

    Answers `{erased, scrub_pending}`: whether SQLite's files are yet to be scrubbed.
    """
    return answer({"erased": True, "scrub_pending": not erasure.erase_case(request.auth, case_id)})


@router.get("/{case_id}/messages")
def list_messages(request: ApiRequest, case_id: str, after: Position = 0, limit: Limit = 250) -> HttpResponse:
    """Answers `{messages, count}`: those after the `seq` given, oldest first."""
    view = case_queries.case(request.auth, case_id)
    messages = case_queries.messages_in(case_queries.conversation(view).filter(seq__gt=after)[: clamped(limit, 1_000)])
    records = message_records(view.stored.keys, messages)
    for record, message in zip(records, messages, strict=True):
        if message.asks_rating and request.auth.actor.at_least(Role.SERVICE):  # a viewer could rate with it
            record["rating_url"] = absolute(request, rating_links.path_of(case_id, message))
    return answer({"messages": records, "count": len(messages)})


@router.post("/{case_id}/messages/{seq}/redact")
def redact_message(request: ApiRequest, case_id: str, seq: Position, body: Redacting) -> HttpResponse:
    """Takes a message, or only one of its files, out of the case for good, with its copies.

    Answers `{redacted, also_changed, scrub_pending}`, with the `seq` of each other message that quoted it.
    """
    done = redaction.redact(request.auth, case_id, seq, body.attachment_id, body.also or ())
    return answer({"redacted": True, "also_changed": done.also_changed, "scrub_pending": not done.is_scrubbed})


@router.get("/{case_id}/attachments/{attachment_id}")
def download_attachment(request: ApiRequest, case_id: str, attachment_id: str) -> Pieces:
    return download(case_queries.attachment(request.auth, case_id, attachment_id))
