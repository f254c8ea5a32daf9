"""A mailed reply on its case's page."""

from collections.abc import Sequence

from django.http import HttpResponse
from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from django.views.decorators.http import require_POST

from console.accounts.guard import PageRequest, signed_in
from console.pages.responses import done
from goals.kernel.case_state import Message
from goals.mail import copies, replies
from goals.queries.goal_queries import GoalView
from goals.workers import mailing
from orchestrations.spec.case_policy import REPLY
from orchestrations.tenancy.actor import Role


def footers(view: GoalView, messages: Sequence[Message], *, with_buttons: bool = True) -> dict[int, SafeString]:
    messages = [message for message in messages if message.type == REPLY]
    is_replay = view.state.cursor < view.stored.state.cursor
    context = {
        "case_id": view.case.details.case_id,
        "is_replay": is_replay,
        "may_act": with_buttons and view.actor.at_least(Role.OPERATOR) and not is_replay,
    }
    # A row holds only the latest state, so a replay shows nothing of one that has changed since.
    return {
        seq: render_to_string("deliveries/reply.html", context | {"reply": reply, "copies": copies.shown(reply)})
        for seq, reply in replies.by_seq(view.stored.keys, messages).items()
        if not is_replay or reply.since_ms <= view.now_ms
    }


@require_POST
@signed_in(Role.OPERATOR)
def resend(request: PageRequest, case_id: str, seq: int) -> HttpResponse:
    mailing.send_again(request.caller, case_id, seq)
    return done("Sending it again")


@require_POST
@signed_in(Role.OPERATOR)
def let_go(request: PageRequest, case_id: str, seq: int) -> HttpResponse:
    replies.let_go(request.caller, case_id, seq)
    return done("It will not be sent again.")
