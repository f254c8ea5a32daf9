"""The tabs that people add to the queue, for themselves or for everyone."""

from collections import defaultdict

from django.db import transaction
from django.db.models import Q

from goals.kernel.refusals import GoalForbidden, InvalidRequest
from goals.models import SavedTab
from orchestrations.errors import NotFound
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role, name_key

MOST_TABS = 20  # of one person, and of everyone
NAME_CHARS = 40


class TabNotFound(NotFound):
    code = "tab_not_found"


def shown_to(people: set[tuple[int, int]]) -> dict[tuple[int, int], list[SavedTab]]:
    """Reads the tabs of many people in one query, everyone's first. Each is a workspace's row and a membership's."""
    theirs = Q(owner=None) | Q(owner__in={member_pk for _, member_pk in people})
    owned = defaultdict[tuple[int, int | None], list[SavedTab]](list)
    for tab in SavedTab.objects.filter(theirs, workspace__in={pk for pk, _ in people}).order_by("pk"):
        owned[tab.workspace_id, tab.owner_id].append(tab)
    return {person: [*owned[person[0], None], *owned[person]] for person in people}


def may_share(caller: Caller) -> bool:
    return caller.actor.at_least(Role.OPERATOR)


@transaction.atomic
def save(caller: Caller, member_pk: int, name: str, query: str, *, for_everyone: bool) -> None:
    """Adds a tab. Saving the same one again changes nothing."""
    if for_everyone and not may_share(caller):
        raise GoalForbidden("Only operators and admins add tabs for everyone.")
    caller.workspace.lock()
    owner_pk = None if for_everyone else member_pk
    others = list(SavedTab.objects.of(caller.workspace).filter(owner=owner_pk))
    if namesake := next((tab for tab in others if name_key(tab.name) == name_key(name)), None):
        if namesake.query == query:
            return
        raise InvalidRequest(f"There is already a tab “{namesake.name}”.")
    if len(others) >= MOST_TABS:
        raise InvalidRequest(f"There are already {MOST_TABS} such tabs. Remove one first.")
    SavedTab.objects.create(workspace=caller.workspace, owner_id=owner_pk, name=name, query=query)
    if for_everyone:
        audit.record(caller.workspace, caller.actor.name, f"Added the tab “{name}” to everyone's queue")


def find(caller: Caller, member_pk: int, tab_pk: int) -> SavedTab:
    tabs = shown_to({(caller.workspace.pk, member_pk)})[caller.workspace.pk, member_pk]
    if (tab := next((tab for tab in tabs if tab.pk == tab_pk), None)) is None:
        raise TabNotFound("There is no such tab.")
    return tab


@transaction.atomic
def remove(caller: Caller, tab: SavedTab) -> None:
    if tab.owner_id is None:
        if not may_share(caller):
            raise GoalForbidden("Only operators and admins remove everyone's tabs.")
        audit.record(caller.workspace, caller.actor.name, f"Removed the tab “{tab.name}” from everyone's queue")
    tab.delete()
