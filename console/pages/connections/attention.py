"""Services that are down, for Needs attention: one line for each, however many steps wait."""

from django.urls import reverse

from console.pages.attention.items import Item, Source
from console.pages.phrases import counted
from goals.kernel import services
from goals.kernel.refusals import GoalForbidden
from goals.queries import outages
from goals.workers import gates
from orchestrations.spec.documents import digest
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role

KIND = "outage"


def _counts(caller: Caller, _most: int) -> dict[str, int]:
    return {KIND: len(outages.in_workspace(caller.workspace))}


def _items(caller: Caller, kind: str, most: int) -> list[Item]:
    found = outages.in_workspace(caller.workspace) if kind in ("", KIND) else []
    return [_item(caller, outage) for outage in found[:most]]


def _item(caller: Caller, outage: outages.Outage) -> Item:
    name, title = outage.gate.service, services.title_of(outage.gate.service)
    can_edit = name == title and caller.actor.at_least(Role.ADMIN)
    return Item(
        id=f"outage-{digest(name)[:16]}",
        kind=KIND,
        since_ms=outage.gate.failing_since_ms or 0,
        title=f"“{title}” is not taking calls",
        url=reverse("settings_connections" if can_edit else "attention"),
        about=f"{counted(outage.waiting, 'step')} waiting",
        detail=f"{outage.gate.error} Outlast keeps trying, and the steps go on by themselves once it is back.",
        retry=name if caller.actor.at_least(Role.OPERATOR) else "",
    )


def _try_now(caller: Caller, name: str) -> None:
    if not caller.actor.at_least(Role.OPERATOR):
        raise GoalForbidden("Only an operator or an admin can have a service tried again.")
    gates.try_now(caller.workspace.pk, name)


SOURCE = Source(_counts, _items, _try_now)
