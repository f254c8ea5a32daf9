"""Sends a saved reply to the cases that are selected in the queue.

The queue shows only the start of a message. So a dialog first shows what each customer waits with, and that is what
its reader has seen.
"""

import secrets
from dataclasses import dataclass, field

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from console.accounts.guard import PageRequest, signed_in
from console.pages.cases import recipients
from console.pages.forms import posted
from console.pages.phrases import plain
from console.pages.responses import refused
from console.pages.saved_replies.wording import will
from goals import engine
from goals.answering import markdown, saved
from goals.kernel import commands as c
from goals.kernel.case_state import Message
from goals.kernel.decide import refusal_of
from goals.kernel.refusals import InvalidRequest, UnseenMessages
from goals.models import SavedReply
from goals.queries import case_queries, conversation
from goals.queries.goal_queries import GoalView
from orchestrations.errors import Refusal
from orchestrations.spec import updates as u
from orchestrations.spec.case_policy import MESSAGE, REPLY
from orchestrations.spec.documents import digest, storable
from orchestrations.tenancy.actor import Role

CASES = 100
MESSAGES_SHOWN = 5  # of one case
CHARS_SHOWN = 10_000

TOO_MUCH = "It has more to read than fits here. Answer it on its own page."
TWO_CUSTOMERS = "Another customer is waiting in it too. Answer it on its own page."
UNSEEN = "Someone has written since you read it."
CHANGED = "Not sent: the saved reply is no longer the one that is shown. Choose it again."


@dataclass(frozen=True)
class Row:
    view: GoalView
    problem: str = ""
    to_read: list[Message] = field(default_factory=list)
    html: str = ""
    reaches: recipients.Recipients | None = None
    was_sent_before: bool = False


@require_http_methods(["GET", "POST"])
@signed_in(Role.OPERATOR)
def send(request: PageRequest) -> HttpResponse:
    caller, given = request.caller, posted(request) or request.GET
    chosen = list(dict.fromkeys(map(storable, given.getlist("case"))))
    if not 0 < len(chosen) <= CASES:
        return refused(f"Select between 1 and {CASES} cases.", 422)
    views = case_queries.views(caller, case_queries.all_of(caller.workspace).filter(case_id__in=chosen))
    views.sort(key=lambda view: chosen.index(view.case.details.case_id))
    if request.method == "POST":
        return _send(request, views, missing=len(chosen) - len(views))
    reply = saved.get(caller.workspace, reply_id) if (reply_id := given.get("reply")) else None
    rows = [_preview(request, view, reply) for view in views] if reply else []
    context = {
        "chosen": chosen,
        "offered": saved.all_of(caller.workspace).values_list("reply_id", "name"),
        "reply": reply,
        "then": reply and list(map(will, reply.updates)),
        "rows": rows,
        "ready": sum(not row.problem for row in rows),
        "once": secrets.token_hex(16),
    }
    return render(request, "saved_replies/many.html" + ("#cases" if "reply" in given else ""), context)


def _command(request: PageRequest, view: GoalView, reply: SavedReply, seen_seq: int, key: str) -> c.Update:
    filled, signature = saved.filled(reply, view), request.member.signature or None
    change = u.Reply(text=filled.text, markdown=True, signature=signature, seen_seq=seen_seq)
    return c.Update(key, change, then=u.following(filled.updates))


def _preview(request: PageRequest, view: GoalView, reply: SavedReply) -> Row:
    tally = view.case.tally
    if tally.withheld:
        return Row(view, TWO_CUSTOMERS)
    from_seq = tally.oldest_unanswered.seq if tally.oldest_unanswered else tally.last_message_seq
    said = case_queries.conversation(view).filter(seq__range=(from_seq, view.last_seq), type__in=(MESSAGE, REPLY))
    to_read = case_queries.messages_in(said[: MESSAGES_SHOWN + 1])
    if len(to_read) > MESSAGES_SHOWN or sum(len(message.text) for message in to_read) > CHARS_SHOWN:
        return Row(view, TOO_MUCH)
    try:
        command = _command(request, view, reply, view.last_seq, "")
    except Refusal as refusal:
        return Row(view, plain(refusal.detail))
    if obstacle := refusal_of(view, command):
        return Row(view, plain(obstacle.detail))
    assert isinstance(command.change, u.Reply)
    return Row(view, "", to_read, markdown.html_of(command.change.signed_text), recipients.of(view))


def _send(request: PageRequest, views: list[GoalView], missing: int) -> HttpResponse:
    if not (once := request.POST.get("once")):
        raise InvalidRequest("This form has no `once`. Open it again.")
    reply = saved.get(request.caller.workspace, request.POST.get("reply", ""))
    if request.POST.get("shown") != f"{reply.reply_id} {reply.revision}":
        return refused(CHANGED)
    key = digest([request.caller.actor.name, storable(once)])
    rows = sorted((_send_one(request, view, reply, key) for view in views), key=lambda row: not row.problem)
    sent = sum(not row.problem for row in rows)
    context = {"reply": reply, "rows": rows, "sent": sent, "total": len(rows) + missing, "missing": missing}
    return render(request, "saved_replies/many.html#outcome", context)


def _send_one(request: PageRequest, view: GoalView, reply: SavedReply, key: str) -> Row:
    details = view.case.details
    if conversation.outcome_under(view, key):
        return Row(view, was_sent_before=True)
    if problem := request.POST.get(f"left-{details.case_id}"):
        return Row(view, problem)
    seen, _, reached = request.POST.get(f"seen-{details.case_id}", "").partition(" ")
    if not (seen.isdecimal() and len(seen) < 10):
        return Row(view, UNSEEN)
    try:
        command = _command(request, view, reply, int(seen), key)
        if obstacle := refusal_of(view, command):
            raise obstacle
        if reached.split() != [*filter(None, (details.requester, *details.cc))]:
            return Row(view, "Someone has changed whom its replies go to.")
        done = engine.execute_on_case(request.caller, view.state.orchestration_id, details.key, command)
    except Refusal as refusal:
        if conversation.outcome_under(view, key):  # another press has come between
            return Row(view, was_sent_before=True)
        return Row(view, UNSEEN if isinstance(refusal, UnseenMessages) else plain(refusal.detail))
    return Row(view, was_sent_before=done.repeated)
