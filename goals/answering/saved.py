"""Keeps a workspace's saved replies, and fills one in for a case."""

import json
import secrets
from dataclasses import dataclass
from typing import Annotated

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Lower
from pydantic import Field

from goals.answering import markdown
from goals.kernel.scope import scope
from goals.kernel.turn import Turn
from goals.kernel.values import NULL
from goals.models import SavedReply
from orchestrations import limits
from orchestrations.clock import now_ms
from orchestrations.errors import Conflict, Forbidden, Invalid, NotFound, Unprocessable
from orchestrations.spec import templates, updates
from orchestrations.spec.documents import Json, oversize, storable
from orchestrations.spec.expressions import SENDER, ExpressionError
from orchestrations.spec.shapes import Shape
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role, name_key
from orchestrations.tenancy.models import Workspace

SAVED_REPLIES = 1_000  # in a workspace
NAME_CHARS = 100
TEXT_CHARS = 10_000
UPDATES_BYTES = 16 * limits.KIB


class InvalidSavedReply(Invalid):
    code = "invalid_saved_reply"


class SavedReplyForbidden(Forbidden):
    code = "saved_reply_forbidden"


class SavedReplyNotFound(NotFound):
    code = "saved_reply_not_found"


class SavedReplyConflict(Conflict):
    code = "saved_reply_conflict"


class Unfillable(Unprocessable):
    code = "saved_reply_unfillable"


class Content(Shape):
    name: Annotated[str, Field(max_length=NAME_CHARS)]
    text: Annotated[str, Field(max_length=TEXT_CHARS)]
    updates: list[dict[str, Json]] = []


@dataclass(frozen=True)
class Filled:
    text: str  # Markdown
    updates: list[dict[str, Json]]


def all_of(workspace: Workspace) -> QuerySet[SavedReply]:
    found: QuerySet[SavedReply] = SavedReply.objects.of(workspace).order_by(Lower("name"), "pk")
    return found


def get(workspace: Workspace, reply_id: str) -> SavedReply:
    if (found := all_of(workspace).filter(reply_id=storable(reply_id)).first()) is None:
        raise SavedReplyNotFound("There is no such saved reply. It may have been deleted.")
    return found


def search(workspace: Workspace, typed: str) -> list[SavedReply]:
    """Finds those that hold every word, with the ones that have them all in their name first."""
    words = typed.casefold().split()

    def has_all(text: str) -> bool:
        folded = text.casefold()
        return all(word in folded for word in words)

    found = [reply for reply in all_of(workspace) if has_all(f"{reply.name} {reply.text}")]
    return sorted(found, key=lambda reply: not has_all(reply.name))


@transaction.atomic
def create(caller: Caller, content: Content) -> SavedReply:
    """Adds a saved reply. The same one again adds nothing."""
    _lock(caller)
    name, text, then = columns = _checked(content)
    if same := all_of(caller.workspace).filter(name=name, text=text, updates_json=then).first():
        return same
    if all_of(caller.workspace).count() >= SAVED_REPLIES:
        raise InvalidSavedReply(f"A workspace can hold {SAVED_REPLIES:,} saved replies, and this one is full.")
    reply = SavedReply(workspace=caller.workspace, reply_id=f"saved-{secrets.token_hex(10)}", revision=0)
    return _store(caller, reply, columns, "Wrote")


@transaction.atomic
def change(caller: Caller, reply_id: str, seen_revision: int, content: Content) -> SavedReply:
    """Replaces a saved reply, unless someone has changed it since `seen_revision`."""
    _lock(caller)
    reply, columns = get(caller.workspace, reply_id), _checked(content)
    if columns == (reply.name, reply.text, reply.updates_json):
        return reply
    if reply.revision != seen_revision:
        raise SavedReplyConflict(f"{reply.updated_by} has changed this saved reply meanwhile. Read that first.")
    return _store(caller, reply, columns, "Changed")


@transaction.atomic
def delete(caller: Caller, reply_id: str) -> None:
    _lock(caller)
    reply = get(caller.workspace, reply_id)
    reply.delete()
    audit.record(caller.workspace, caller.actor.name, f"Deleted the saved reply “{reply.name}”")


def filled(reply: SavedReply, view: Turn) -> Filled:
    """Fills in the `{{ }}` for a case and for whoever looks at it. What they give is never markup or a template."""
    of_case = scope(view, NULL, {})
    fill = templates.Filler(lambda name, fields: view.actor.name if name == SENDER else of_case(name, fields))
    try:
        result = Filled(fill.text(reply.text, markdown.literal), fill.value(reply.updates))
        updates.following(result.updates)
    except (ExpressionError, updates.InvalidUpdate) as error:
        raise Unfillable(f"“{reply.name}” does not fit this case. {error}") from None
    return result


def _lock(caller: Caller) -> None:
    """Lets operators in, one of a workspace at a time."""
    if not caller.actor.at_least(Role.OPERATOR):
        raise SavedReplyForbidden("Only operators and admins change saved replies.")
    caller.workspace.lock()


def _checked(content: Content) -> tuple[str, str, str]:
    name, text = " ".join(content.name.split()), content.text.strip()
    if not (name and text):
        raise InvalidSavedReply(f"A saved reply needs a {'text' if name else 'name'}.")
    problem = (
        oversize("`updates`", content.updates, UPDATES_BYTES)
        or updates.problem_in_following(content.updates)
        or next(templates.problems_in([text, content.updates], (SENDER,)), None)
    )
    if problem:
        raise InvalidSavedReply(problem)
    return name, text, json.dumps(content.updates, ensure_ascii=False)


def _store(caller: Caller, reply: SavedReply, columns: tuple[str, str, str], deed: str) -> SavedReply:
    reply.name, reply.text, reply.updates_json = columns
    others = all_of(caller.workspace).exclude(reply_id=reply.reply_id).values_list("name", flat=True)
    if name_key(reply.name) in map(name_key, others):
        raise SavedReplyConflict(f"There is already a saved reply “{reply.name}”.")
    reply.revision, reply.updated_at_ms, reply.updated_by = reply.revision + 1, now_ms(), caller.actor.name
    reply.save()
    audit.record(caller.workspace, caller.actor.name, f"{deed} the saved reply “{reply.name}”")
    return reply
