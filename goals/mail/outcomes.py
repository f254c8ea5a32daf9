"""Records what a report says of a reply that has left: a bounce by mail, or an event from the provider."""

from typing import Literal, TypeAlias

from django.db import transaction

from goals import engine
from goals.deliveries.failures import ERROR_CHARS
from goals.deliveries.models import MailedReply, ReplyState, Report
from goals.kernel import commands as c
from goals.live import topics, wakes
from goals.mail import addresses, copies
from goals.mail.copies import Copy
from goals.store import reading
from orchestrations.spec.documents import storable
from orchestrations.tenancy.actor import ENGINE

Outcome: TypeAlias = Report | Literal["bounced"]

# Reports come twice and out of order, so one never replaces another that is further on.
_IN_ORDER = ("", Report.UNCONFIRMED, Report.DELAYED, Report.DELIVERED, Report.COMPLAINED)


def recipients_of(reply: MailedReply) -> list[str]:
    return [reply.address, *(copy.to for copy in copies.stored(reply))]


@transaction.atomic
def record(reply: MailedReply, address: str, outcome: Outcome, reason: str = "") -> None:
    """Records how a reply fared at one address. Only the requester's bounce fails the reply."""
    place = (reply.workspace_id, reply.case.orchestration.slug, reply.case.key)
    goal = reading.lock_case(*place)
    row = MailedReply.objects.filter(pk=reply.pk)
    if goal is None or (now := row.first()) is None:
        return
    error = " ".join(storable(f"It bounced: {reason or 'no reason was given.'}").split())[:ERROR_CHARS]
    if not addresses.is_same(address, now.address):
        row.update(copies=copies.encoded(_after(one, address, outcome, error) for one in copies.stored(now)))
    elif outcome != "bounced":
        if now.state != ReplyState.FAILED or now.report:  # which is then for the person who decides on it to see
            row.update(report=max(now.report, outcome, key=_IN_ORDER.index))
    elif now.state == ReplyState.FAILED:
        row.filter(report=Report.UNCONFIRMED).update(error=error, report="")
    else:
        engine.execute_on_case_as(ENGINE, *place, c.FailReply(now.seq, error))
    wakes.wake_on_commit(topics.goal(goal.state.goal_id), topics.workspace(reply.workspace_id))


def _after(copy: Copy, address: str, outcome: Outcome, error: str) -> Copy:
    if copy.state == ReplyState.FAILED or not addresses.is_same(copy.to, address):
        return copy
    if outcome == "bounced":
        return Copy(copy.to, ReplyState.FAILED, error=error)
    return Copy(copy.to, ReplyState.SENT, max(copy.report, outcome, key=_IN_ORDER.index))
