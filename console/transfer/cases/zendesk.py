"""Makes cases of Zendesk's tickets."""

import html
from contextlib import suppress
from datetime import datetime
from typing import cast, get_args

import msgspec
from pydantic import ValidationError

from console.transfer.cases import zendesk_format
from console.transfer.cases.run import Run
from console.transfer.cases.sources import Source
from console.transfer.cases.zendesk_format import Comment, Named, Ticket
from console.transfer.outcome import CannotTransfer, SetAside
from goals.desk import importing
from goals.desk.importing import Said
from goals.kernel import commands as c
from goals.kernel.case_state import Details, Message, Rating
from goals.kernel.commands.history import OPEN_ELSEWHERE
from goals.mail.letters import plain_address
from goals.mail.reading import markup
from orchestrations import limits
from orchestrations.errors import Refusal
from orchestrations.spec.case_policy import MESSAGE, NOTE, REPLY, Priority
from orchestrations.spec.documents import Json, digest
from orchestrations.spec.tags import checked_tag
from orchestrations.tenancy.actor import name_key
from orchestrations.tenancy.models import Membership, Team

SYSTEM_USER = -1  # who writes for Zendesk itself
FIRST = "first"  # another id of the first comment, which a ticket without comments still has as its description

_ENDED = ("solved", "closed")
_PEOPLE = ("requester", "submitter", "assignee")
_STRANGERS = "Comments by someone whom no file describes, as the export of users would: {}."
_TOO_LARGE = (
    "Zendesk left out this ticket's comments ({}), as it does past 1 MB. The rest of the ticket is imported. "
    "Put its comments from Zendesk's API under `comments`, and import it again."
)


class Tickets:
    """Imports tickets. It indexes all files first, since any later record may explain the id of a comment's author."""

    def __init__(self, run: Run) -> None:
        self.run, self.scratch, self.total = run, run.scratch, 0
        self.scratch.execute("CREATE TABLE tickets (place, json)")
        self.scratch.execute("CREATE TABLE named (kind, id, json, PRIMARY KEY (kind, id))")
        members = Membership.objects.filter(workspace=run.door.workspace_id, user__is_active=True)
        self.members = {
            name_key(called): username
            for username, address in members.values_list("user__username", "user__email")
            for called in (address, username)
            if called
        }
        self.teams = list(Team.objects.filter(workspace=run.door.workspace_id))

    def index(self, source: Source) -> None:
        for place, kind, record in zendesk_format.records(source, self.run.shelf):
            if kind != "tickets":
                try:
                    self._learn(kind, record)
                except ValidationError as error:
                    self.run.shelf(SetAside(place, _in_words(error), record))
                continue
            self.total += 1
            self.scratch.execute("INSERT INTO tickets VALUES (?, ?)", [place, msgspec.json.encode(record)])
            for role in _PEOPLE if isinstance(record, dict) else ():
                with suppress(ValidationError):  # the ticket is set aside for it
                    self._learn("users", record.get(role))
            self.run.progress(f"Read {self.total:,} tickets")

    def _learn(self, kind: str, record: Json) -> None:
        named = Named.model_validate(record)
        if named.name or named.title or named.email:
            row = [kind, named.id, named.model_dump_json()]
            self.scratch.execute("INSERT OR REPLACE INTO named VALUES (?, ?, ?)", row)

    def _named(self, kind: str, given: Named | None, known_as: int | None) -> Named | None:
        if given and (given.name or given.email):
            return given
        if (number := given.id if given else known_as) is None:
            return None
        row = self.scratch.execute("SELECT json FROM named WHERE kind = ? AND id = ?", [kind, number]).fetchone()
        return Named.model_validate_json(row[0]) if row else Named(id=number)

    def store(self) -> None:
        for done, (place, text) in enumerate(self.scratch.execute("SELECT * FROM tickets ORDER BY rowid"), 1):
            record = msgspec.json.decode(text)
            try:
                self._store(place, record)
            except ValidationError as error:
                self.run.shelf(SetAside(place, _in_words(error), record))
            except Refusal as refusal:
                self.run.shelf(SetAside(place, str(refusal), record))
            self.run.progress(f"Imported {done:,} of {self.total:,} tickets")

    def _store(self, place: str, record: Json) -> None:
        if not isinstance(record, dict) or "id" not in record:
            raise CannotTransfer("This is not a ticket or a user: it has no `id`.")
        missing = _why_no_comments(record)
        ticket, remarks = Ticket.model_validate(record | {"comments": []} if missing else record), self.run.remarks
        if ticket.status == "deleted":
            remarks["Tickets left out, since they were deleted in Zendesk: {}."] += 1
            return
        requester = self._requester(ticket)
        said = self._conversation(ticket, requester)
        stored = importing.store(self.run.door, self._command(ticket, requester, said), said)
        self.run.count(stored)
        if stored.was_erased:
            return
        if missing:
            self.run.shelf(SetAside(place, _TOO_LARGE.format(missing), record))
        elif not ticket.comments:
            remarks["Tickets that came without comments, and so with only their description: {}."] += 1
        if _is_open(ticket) and not stored.as_notes:
            remarks[f"Tickets still open in Zendesk, which are closed here and tagged `{OPEN_ELSEWHERE}`: {{}}."] += 1
            remarks["Of those, in Needs a reply since the customer waits: {}."] += bool(stored.unanswered)
        if not requester.email:
            remarks["Tickets whose requester has no known address, so that replies are not mailed: {}."] += 1
        files = sum(len(comment.attachments) for comment in ticket.comments)
        remarks["Attachments that are only links, and stay in Zendesk: {}."] += files

    def _requester(self, ticket: Ticket) -> Named:
        requester = self._named("users", ticket.requester, ticket.requester_id) or Named(id=0)
        submitter_id = ticket.submitter.id if ticket.submitter else ticket.submitter_id
        return _completed(requester, ticket.via) if submitter_id in (None, requester.id) else requester

    def _copied(self, ticket: Ticket) -> dict[int, Named]:
        ids = (*ticket.collaborator_ids, *ticket.email_cc_ids)
        found = [
            *(self._named("users", None, one) for one in ids),
            *(self._named("users", one, None) for one in ticket.collaborator),
        ]
        return {one.id: one for one in found if one}

    def _conversation(self, ticket: Ticket, requester: Named) -> list[Said]:
        comments = sorted(ticket.comments, key=lambda comment: comment.created_at)
        if not comments and ticket.description:
            author = self._named("users", ticket.submitter, ticket.submitter_id) or requester
            text, is_public = ticket.description, ticket.is_public
            comments = [Comment(author=author, public=is_public, created_at=ticket.created_at, body=text)]
        copied, said = self._copied(ticket), list[Said]()
        for comment in comments:
            message = self._message(comment, requester, copied)
            ids = [str(comment.id or digest([comment.author_id, message.created_at_ms, message.text]))]
            if not said and (comment.created_at == ticket.created_at or comment.body == ticket.description):
                ids.append(FIRST)
            match comment.metadata:
                case {"system": {"message_id": str(message_id)}} if message.type == MESSAGE:
                    said.append(Said(tuple(ids), message, message_id=message_id))
                case _:
                    said.append(Said(tuple(ids), message))
        return said

    def _message(self, comment: Comment, requester: Named, copied: dict[int, Named]) -> Message:
        author = self._named("users", comment.author, comment.author_id) or requester
        author = _completed(requester if author.id == requester.id else copied.get(author.id, author), comment.via)
        # Of someone whom no file describes, only those in copy and those who wrote a mail are taken for customers.
        is_theirs = author.role == "end-user" if author.role else author.id in copied or bool(author.email)
        is_automatic = author.id == SYSTEM_USER
        self.run.remarks[_STRANGERS] += not (author.role or is_automatic or author.id == requester.id)
        kind = MESSAGE if author.id == requester.id or (is_theirs and not is_automatic) else REPLY
        text = comment.body or html.unescape(comment.plain_body) or markup.as_text(comment.html_body)
        files = [f"[Left in Zendesk: {f'{file.file_name} {file.content_url}'.strip()}]" for file in comment.attachments]
        is_mailed = kind == MESSAGE and comment.public and bool(author.email)
        return Message(
            seq=0,
            type=kind if comment.public else NOTE,
            created_at_ms=_ms(comment.created_at),
            author=(author.email if is_mailed else _name_of(author))[: limits.LINE_CHARS],
            text="\n\n".join(filter(None, [text, "\n".join(files)])),
            payload={"mail": {"name": author.name[: limits.LINE_CHARS]}} if is_mailed else None,
            automatic=is_automatic and kind == REPLY,
        )

    def _command(self, ticket: Ticket, requester: Named, said: list[Said]) -> c.Import:
        assignee = self._named("users", ticket.assignee, ticket.assignee_id)
        group = self._named("groups", ticket.group, ticket.group_id)
        organization = self._named("organizations", ticket.organization, ticket.organization_id)
        created_at_ms, rated = _ms(ticket.created_at), ticket.satisfaction_rating
        last_ms = max([created_at_ms, *(one.message.created_at_ms for one in said)])
        as_of_ms = max(last_ms, _ms(ticket.updated_at or ticket.created_at))
        solved_at = None if _is_open(ticket) else ticket.dates.solved_at or ticket.metric_set.solved_at
        copied = (one.email for one in self._copied(ticket).values() if one.role in ("", "end-user"))
        rating = Rating("good" if rated.score.startswith("good") else "bad", as_of_ms, rated.comment)
        details = Details(
            case_id="",
            key=f"zendesk-{ticket.id}",
            created_at_ms=created_at_ms,
            subject=" ".join(ticket.subject.split())[: limits.LINE_CHARS] or None,
            priority=cast(Priority, ticket.priority) if ticket.priority in get_args(Priority) else "normal",
            assignee=self._member(assignee) if assignee else None,
            team=next((team.name for team in self.teams if group and group.name in team.names), None),
            requester=plain_address(requester.email),
            cc=tuple(filter(None, map(plain_address, copied))),
            tags=_tags(ticket),
            rating=rating if rated.score.startswith(("good", "bad")) else None,
        )
        about = {"status": ticket.status, "type": ticket.type, "external_id": ticket.external_id} | {
            part: named.name or named.email or str(named.id)
            for part, named in {"assignee": assignee, "group": group, "organization": organization}.items()
            if named
        }
        fields = self._custom_fields(ticket) | {f"zendesk_{name}": value for name, value in about.items() if value}
        closed_at_ms = _ms(solved_at) if solved_at else as_of_ms
        return c.Import("Zendesk", details, fields, (), closed_at_ms, as_of_ms, requester.name, _is_open(ticket))

    def _member(self, agent: Named) -> str | None:
        """Finds an agent among the members. A case that reopened for anyone else would be in nobody's queue."""
        return self.members.get(name_key(agent.email)) or self.members.get(name_key(agent.name))

    def _custom_fields(self, ticket: Ticket) -> dict[str, Json]:
        found: dict[str, Json] = {}
        for field in ticket.custom_fields or ticket.fields:
            if field.value not in (None, []):
                title = known.title if (known := self._named("ticket_fields", None, field.id)) else ""
                found[title if title and title not in found else f"zendesk_{field.id}"] = field.value
        return found


def _is_open(ticket: Ticket) -> bool:
    return ticket.status not in _ENDED


def _why_no_comments(record: dict[str, Json]) -> str | None:
    match record.get("comments"):
        case [{"error": error}] | {"error": error}:
            return str(error)
    return None


def _completed(user: Named, via: Json) -> Named:
    """Takes the address of a user whom no file describes from the mail that they wrote."""
    match via:
        case {"source": {"from": {"address": str(address), **sender}}} if not (user.email or user.role):
            return user.model_copy(update={"email": address, "name": user.name or str(sender.get("name") or "")})
    return user


def _name_of(user: Named) -> str:
    return user.name or user.email or ("Zendesk" if user.id == SYSTEM_USER else f"Zendesk user {user.id}")


def _tags(ticket: Ticket) -> tuple[str, ...]:
    try:
        tags = {checked_tag(tag.replace(",", " ")[: limits.TAG_CHARS]) for tag in ticket.tags if tag.strip(" ,")}
    except ValueError as error:
        raise CannotTransfer(f"`tags`: {error}.") from None
    return tuple(sorted(tags | {OPEN_ELSEWHERE} if _is_open(ticket) else tags))


def _ms(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def _in_words(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"`{where}` is missing."
    return f"`{where or 'The record'}` is {str(problem['input'])[:60]!r}: {problem['msg']}."
