"""Reading cases and their conversations."""

from django.db.models import QuerySet

from goals import models
from goals.kernel import ids
from goals.kernel.case_state import Message
from goals.kernel.refusals import CaseNotFound, InvalidRequest
from goals.queries import goal_queries
from goals.queries.files import StoredFile, stored_in
from goals.queries.filters import Filter
from goals.queries.goal_queries import GoalView
from goals.store import rows as stored_rows
from goals.store import search
from goals.store.reading import GOAL_COLUMNS, StoredGoal
from orchestrations.errors import NotFound
from orchestrations.spec.case_policy import NOTE
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role, name_key
from orchestrations.tenancy.models import Workspace


class AttachmentNotFound(NotFound):
    code = "attachment_not_found"


def all_of(workspace: Workspace) -> QuerySet[models.Case]:
    rows: QuerySet[models.Case] = models.Case.objects.of(workspace)
    return rows.order_by("-pk")


def views(caller: Caller, rows: QuerySet[models.Case]) -> list[GoalView]:
    """Loads the newest generation of each case."""
    columns = [f"goal__{column}" for column in GOAL_COLUMNS]
    return [GoalView(caller, StoredGoal.from_row(row)) for row in rows.values_list(*columns)]


def case(caller: Caller, case_id: str, generation: int | None = None) -> GoalView:
    """Loads a case's newest generation, unless another is named."""
    if generation is not None:
        return goal_queries.goal(caller, ids.goal_of_case(case_id, generation))
    found = views(caller, all_of(caller.workspace).filter(case_id=case_id))
    if not found:
        raise CaseNotFound(f"There is no case `{case_id}`.")
    return found[0]


def cases(
    caller: Caller,
    limit: int,
    *,
    orchestration_id: str | None = None,
    key: str | None = None,
    status: str | None = None,
    assignee: str | None = None,
    q: str | None = None,
    after: str | None = None,
    having: Filter | None = None,
) -> list[GoalView]:
    rows = all_of(caller.workspace)
    if after is not None:
        last = rows.filter(case_id=after).values_list("pk", flat=True).first()
        if last is None:
            raise InvalidRequest("`after` is not the id of a case.")
        rows = rows.filter(pk__lt=last)
    if orchestration_id is not None:
        rows = rows.filter(orchestration__workspace=caller.workspace, orchestration__slug=orchestration_id)
    exact = {"key": key, "status": status, "assignee": assignee and name_key(assignee)}
    rows = rows.filter(**{column: value for column, value in exact.items() if value is not None})
    rows, are_few = having.narrowed(rows) if having else (rows, False)
    if q and q.strip():
        in_notes = caller.actor.role != Role.SERVICE
        found = search.newest_matching(rows, caller.workspace.pk, q, limit, in_notes=in_notes, are_few=are_few)
        rows = rows.filter(pk__in=found)
    return views(caller, rows[:limit])


def generations(caller: Caller, view: GoalView, limit: int) -> list[GoalView]:
    """Lists the generations before this one, the latest first."""
    keys = view.stored.keys
    earlier = models.Goal.objects.filter(case=keys.case_pk, pk__lt=keys.goal_pk).order_by("-pk")
    return goal_queries.views(caller, earlier[:limit])


def conversation(view: GoalView) -> QuerySet[models.Message]:
    """Finds the messages that the caller may read. Notes are for staff, and a service may relay whatever it reads."""
    rows = models.Message.objects.filter(case=view.stored.keys.case_pk or 0).order_by("seq")
    return rows.exclude(type=NOTE) if view.actor.role == Role.SERVICE else rows


def messages_in(rows: QuerySet[models.Message]) -> list[Message]:
    return [stored_rows.message_from(row) for row in rows.values_list(*stored_rows.MESSAGE_COLUMNS)]


def attachment(caller: Caller, case_id: str, attachment_id: str) -> StoredFile:
    view = case(caller, case_id)
    row = models.Attachment.objects.filter(case=view.stored.keys.case_pk or 0, attachment_id=attachment_id)
    found = stored_in(row, "content", row.values_list("name", flat=True).first() or "")
    if (
        caller.actor.role == Role.SERVICE
        and not conversation(view).filter(attachments__contains=attachment_id).exists()
    ):
        found = None
    if found is None:
        raise AttachmentNotFound("This case has no such attachment.")
    return found
