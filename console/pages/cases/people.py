"""Whom a case can be given to."""

from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Membership, Team


def colleagues(caller: Caller) -> list[str]:
    members = Membership.objects.of(caller.workspace).filter(role__in=(Role.OPERATOR, Role.ADMIN), user__is_active=True)
    return sorted(members.values_list("user__username", flat=True), key=str.casefold)


def teams(caller: Caller) -> list[str]:
    return sorted(Team.objects.of(caller.workspace).values_list("name", flat=True), key=str.casefold)
