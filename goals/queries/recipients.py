"""Whom a notification reaches."""

from django.db.models import QuerySet

from orchestrations.tenancy.actor import Role, name_key
from orchestrations.tenancy.members import teams_called
from orchestrations.tenancy.models import Membership


def recipients(workspace_pk: int, to: str) -> list[Membership]:
    """Finds the user and the team of that name. A name that matches nobody goes to the workspace's admins."""
    return named(workspace_pk, to) or list(_active(workspace_pk).filter(role=Role.ADMIN))


def named(workspace_pk: int, to: str) -> list[Membership]:
    members = _active(workspace_pk)
    seated = set(members.filter(teams__in=teams_called(workspace_pk, to)).values_list("pk", flat=True))
    return [one for one in members if one.pk in seated or name_key(one.user.username) == name_key(to)]


def _active(workspace_pk: int) -> QuerySet[Membership]:
    return Membership.objects.filter(workspace=workspace_pk, user__is_active=True).select_related("user").order_by("pk")


def is_same_addressee(workspace_pk: int, one: str, other: str) -> bool:
    return name_key(one) == name_key(other) or any(other in team.names for team in teams_called(workspace_pk, one))
