"""Holds a restored or imported workspace, so that it repeats nothing that its original has done meanwhile.

Work leaves only once it is claimed, and both claims respect `Workspace.held_since_ms`: of a due row and of a task.
The kernel knows nothing of it: commands and deadlines go on, and what they cause waits.
"""

from django.db import transaction
from django.db.models import QuerySet

from goals import engine
from goals.deliveries.models import Delivery, MailedReply, ReplyState
from goals.kernel.commands import FailReply
from goals.live import topics, wakes
from goals.store import reading
from orchestrations.clock import now_ms
from orchestrations.errors import Conflict
from orchestrations.tenancy import audit
from orchestrations.tenancy.actor import ENGINE
from orchestrations.tenancy.models import Workspace

SET_ASIDE = "It was set aside when this copy of the workspace was released, since the original may have sent it."


class NotHeld(Conflict):
    code = "not_held"


def hold(workspace: Workspace, why: str) -> None:
    Workspace.objects.filter(pk=workspace.pk).update(held_since_ms=now_ms())
    audit.record(workspace, audit.COMMAND_LINE, f"{why}, and held it")


def unsent_replies(workspace: Workspace) -> QuerySet[MailedReply]:
    rows: QuerySet[MailedReply] = MailedReply.objects.of(workspace).filter(state=ReplyState.SENDING)
    return rows.select_related("case__orchestration").defer("case__orchestration__document").order_by("pk")


def waiting_deliveries(workspace: Workspace) -> QuerySet[Delivery]:
    return Delivery.objects.filter(destination__workspace=workspace, due_at_ms__isnull=False)


def release(workspace: Workspace, by: str, *, set_aside: bool = False) -> None:
    """Lets everything go on. With `set_aside`, the replies and deliveries that wait are left for a person to send."""
    held = Workspace.objects.filter(pk=workspace.pk, held_since_ms__isnull=False)
    if not held.exists():
        raise NotHeld("This workspace is not held.")
    if set_aside:
        for reply in unsent_replies(workspace):
            _set_aside(reply)
    with transaction.atomic():
        if not held.update(held_since_ms=None):
            raise NotHeld("Someone has just released this workspace.")
        if set_aside:
            waiting_deliveries(workspace).update(due_at_ms=None, error=SET_ASIDE)
        waiting_deliveries(workspace).update(since_ms=now_ms())  # their day of tries begins now
        aside = ", and set its waiting replies and deliveries aside" if set_aside else ""
        audit.record(workspace, by, f"Released the workspace{aside}")
    wakes.wake([topics.workspace(workspace.pk)])


@transaction.atomic
def _set_aside(reply: MailedReply) -> None:
    address = (reply.workspace_id, reply.case.orchestration.slug, reply.case.key)
    reading.lock_case(*address)
    if MailedReply.objects.filter(pk=reply.pk, state=ReplyState.SENDING).exists():
        engine.execute_on_case_as(ENGINE, *address, FailReply(reply.seq, SET_ASIDE))
