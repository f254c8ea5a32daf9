"""Saved replies. Every member may read them."""

from django.http import HttpResponse
from ninja import Router

from console.api.http import ApiRequest, answer
from goals.answering import saved
from goals.models import SavedReply
from goals.queries import case_queries
from orchestrations.spec.documents import Json

router = Router()


class Replacement(saved.Content):
    expected_revision: int


@router.get("")
def list_saved_replies(request: ApiRequest, q: str = "") -> HttpResponse:
    """Answers `{saved_replies}`, by name. With `q`, it gives those that hold every word."""
    return answer({"saved_replies": [_record(reply) for reply in saved.search(request.auth.workspace, q)]})


@router.post("")
def create_saved_reply(request: ApiRequest, body: saved.Content) -> HttpResponse:
    """Answers 201 `{saved_reply}`. The same one again adds nothing."""
    return answer({"saved_reply": _record(saved.create(request.auth, body))}, 201)


@router.get("/{reply_id}")
def get_saved_reply(request: ApiRequest, reply_id: str) -> HttpResponse:
    """Answers `{saved_reply}`."""
    return answer({"saved_reply": _record(saved.get(request.auth.workspace, reply_id))})


@router.put("/{reply_id}")
def replace_saved_reply(request: ApiRequest, reply_id: str, body: Replacement) -> HttpResponse:
    """Answers `{saved_reply}`. It is a 409 if someone has changed it since `expected_revision`."""
    return answer({"saved_reply": _record(saved.change(request.auth, reply_id, body.expected_revision, body))})


@router.delete("/{reply_id}")
def delete_saved_reply(request: ApiRequest, reply_id: str) -> HttpResponse:
    """Deletes a saved reply for good."""
    saved.delete(request.auth, reply_id)
    return answer({"ok": True, "deleted": True, "reply_id": reply_id})


@router.get("/{reply_id}/filled")
def fill_saved_reply(request: ApiRequest, reply_id: str, case_id: str) -> HttpResponse:
    """Answers `{update}`, filled in for a case and ready for `POST /cases/updates`. It sends nothing."""
    reply = saved.filled(saved.get(request.auth.workspace, reply_id), case_queries.case(request.auth, case_id))
    return answer({"update": {"type": "reply", "text": reply.text, "markdown": True, "then": reply.updates}})


def _record(reply: SavedReply) -> Json:
    shown = ("reply_id", "name", "text", "updates", "revision", "updated_at_ms", "updated_by")
    return {name: getattr(reply, name) for name in shown}
