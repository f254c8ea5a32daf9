"""Whom a case can be given to."""

from orchestrations.tenancy import members
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Team


def colleagues(caller: Caller) -> list[str]:
    able = members.people(caller.workspace).filter(role__in=(Role.OPERATOR, Role.ADMIN), user__is_active=True)
    return sorted(able.values_list("user__username", flat=True), key=str.casefold)


def teams(caller: Caller) -> list[str]:
    return sorted(Team.objects.of(caller.workspace).values_list("name", flat=True), key=str.casefold)
