"""Finds whom the `@names` in a note stand for."""

import re
from dataclasses import dataclass

from orchestrations.tenancy import members
from orchestrations.tenancy.actor import name_key
from orchestrations.tenancy.models import Membership, Team, Workspace

_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
# It is not the middle of a mail address or of a URL, though a username may itself be a mail address.
_MENTION = re.compile(r"(?<![\w@.+/-])@(\w[\w@.+-]{0,255})")
_NOT_IN_A_NAME = re.compile(r"[^\w@.+-]+")
_ENDS_A_SENTENCE = "@.+-"


@dataclass(frozen=True)
class Mentioned:
    people: list[Membership]
    unknown: list[str]  # names that match nobody in the workspace
    unable: list[str]  # names behind which nobody can open a case: a service account, or an empty team


def handle_of(name: str) -> str:
    """Spells a name as it follows an `@`, so the team “Tier 2” is `Tier-2`."""
    return _NOT_IN_A_NAME.sub("-", name).strip("-")


def offered(workspace: Workspace) -> list[tuple[str, bool]]:
    """Lists what can follow an `@`, each with whether it is a team."""
    people = members.people(workspace).filter(user__is_active=True).values_list("user__username", flat=True)
    teams = filter(None, map(handle_of, members.team_names(workspace)))
    return [*((name, False) for name in people), *((name, True) for name in teams)]


def in_note(workspace_pk: int, text: str) -> Mentioned:
    """Reads a note's mentions, bar those in code. A note with none costs no query."""
    found = Mentioned([], [], [])
    if not (written := dict.fromkeys(_MENTION.findall(_CODE.sub(" ", text)))):
        return found
    known = _by_handle(workspace_pk)
    for word in written:
        name = word if name_key(word) in known else word.rstrip(_ENDS_A_SENTENCE)
        if (named := known.get(name_key(name))) is None:
            found.unknown.append(name)
        elif able := [one for one in named if can_open_cases(one)]:
            found.people.extend(able)
        else:
            found.unable.append(name)
    return Mentioned([*dict.fromkeys(found.people)], [*dict.fromkeys(found.unknown)], [*dict.fromkeys(found.unable)])


def can_open_cases(member: Membership) -> bool:
    return member.user.is_active and member.user.home_id != member.workspace_id


def _by_handle(workspace_pk: int) -> dict[str, list[Membership]]:
    """Gives the members behind each name. Where a person and a team share one, it is the person's."""
    teams = Team.objects.filter(workspace=workspace_pk).prefetch_related("members__user")
    everyone = Membership.objects.filter(workspace=workspace_pk).select_related("user")
    seated = {handle_of(name): list(team.members.all()) for team in teams for name in team.names}
    return seated | {name_key(one.user.username): [one] for one in everyone}
