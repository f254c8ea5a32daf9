"""A member's notifications, and which of them they have read."""

from django.db import transaction
from django.db.models import Count, QuerySet

from goals import models
from goals.live import topics, wakes
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.models import Membership


def items(caller: Caller) -> QuerySet[models.BellItem]:
    """Lists a person's notifications, newest first."""
    member = Membership.objects.of(caller.workspace).filter(user__username=caller.actor.name).values("pk")[:1]
    return models.BellItem.objects.filter(membership=member).order_by("-notification")


def unread(caller: Caller, up_to: int) -> int:
    return items(caller).filter(is_read=False).order_by()[:up_to].count()


def unread_of(member_pks: set[int]) -> dict[int, int]:
    """Counts the unread notifications of many members in one query."""
    rows = models.BellItem.objects.filter(membership__in=member_pks, is_read=False)
    return dict(rows.values_list("membership").annotate(count=Count("*")).order_by())


def mark_read(caller: Caller, first_pk: int, last_pk: int) -> None:
    """Marks a range of notifications as read, so that one which arrives meanwhile stays unread."""
    with transaction.atomic():
        items(caller).filter(is_read=False, notification__gte=first_pk, notification__lte=last_pk).update(is_read=True)
    wakes.wake([topics.workspace(caller.workspace.pk)])


def mark_case_read(caller: Caller, case_id: str) -> None:
    """Marks a case's personal notifications as read. It writes nothing, and wakes nobody, if there are none."""
    rows = items(caller).filter(is_read=False)
    of_case = rows.filter(notification__goal__case__case_id=case_id).exclude(notification__occasion="")
    if pks := list(of_case.values_list("notification", flat=True)):
        with transaction.atomic():
            rows.filter(notification__in=pks).update(is_read=True)
        wakes.wake([topics.workspace(caller.workspace.pk)])
