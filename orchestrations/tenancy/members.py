"""What an admin does with a workspace's people, service accounts and teams."""

from collections.abc import Collection
from contextlib import suppress

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.db.models.functions import Lower

from orchestrations import errors
from orchestrations.spec.case_policy import ASSIGNEE
from orchestrations.tenancy import access, audit
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Names, Role, name_key
from orchestrations.tenancy.models import Membership, Team, User, Workspace


class AdminNeeded(errors.Forbidden):
    code = "access_forbidden"


class Missing(errors.NotFound):
    code = "access_not_found"


class NameTaken(errors.Conflict):
    code = "name_taken"


class LastAdmin(errors.Conflict):
    code = "last_admin"


def all_of(workspace: Workspace) -> QuerySet[Membership]:
    rows: QuerySet[Membership] = Membership.objects.of(workspace)
    return rows.select_related("user", "workspace").order_by(Lower("user__username"))


def people(workspace: Workspace) -> QuerySet[Membership]:
    return all_of(workspace).exclude(user__home=workspace)


def service_accounts(workspace: Workspace) -> QuerySet[Membership]:
    return all_of(workspace).filter(user__home=workspace)


def get(workspace: Workspace, member_id: int) -> Membership:
    if found := all_of(workspace).filter(pk=member_id).first():
        return found
    raise Missing("There is no such member.")


def of_caller(caller: Caller) -> Membership:
    if found := all_of(caller.workspace).filter(user__username=caller.actor.name).first():
        return found
    raise Missing("You are no longer a member.")


def new_user(username: str, email: str = "", password: str | None = None, home: Workspace | None = None) -> User:
    """Makes an account. It never returns one that exists already, whoever asks."""
    user = User(username=User.normalize_username(username), email=email.lower(), home=home)
    user.set_password(password)
    access.check_name(user, "username", "user")
    if access.find_user(username) is None:
        with suppress(IntegrityError), transaction.atomic():
            user.save()
            return user
    raise NameTaken(f"The name {username} is taken. Choose another.")


@transaction.atomic
def add_service_account(caller: Caller, name: str, role: Role) -> Membership:
    """Adds a service account. One that was removed comes back under its name, without its tokens."""
    take_turn(caller)
    user = access.find_user(name)
    if user is None or user.home_id != caller.workspace.pk or user.memberships.exists():
        user = new_user(name, home=caller.workspace)
    audit.record(caller.workspace, caller.actor.name, f"Added the service account {user.username} as {role}")
    return Membership.objects.create(workspace=caller.workspace, user=user, role=role)


@transaction.atomic
def change_role(caller: Caller, member_id: int, role: Role) -> None:
    take_turn(caller)
    member = get(caller.workspace, member_id)
    if role != Role.ADMIN:
        _require_another_admin(member)
    access.give_role(member, role, caller.actor.name)


@transaction.atomic
def remove(caller: Caller, member_id: int) -> None:
    """Removes a member with their tokens, links and invitations. Sessions, streams and long polls then end."""
    take_turn(caller)
    member = get(caller.workspace, member_id)
    _require_another_admin(member)
    audit.record(caller.workspace, caller.actor.name, f"Removed {member.user.username}")
    member.delete()


def teams(workspace: Workspace) -> QuerySet[Team]:
    rows: QuerySet[Team] = Team.objects.of(workspace)
    return rows.prefetch_related("members__user").order_by(Lower("name"))


def team_names(workspace: Workspace) -> list[str]:
    return sorted(Team.objects.of(workspace).values_list("name", flat=True), key=str.casefold)


def names_of_teams(workspace: Workspace) -> Names:
    """Gives every name that a definition can call a team by."""
    return Names(name for one in Team.objects.of(workspace) for name in one.names)


def known_names(workspace: Workspace) -> Names:
    """Gives the names of a workspace's members and teams."""
    return Names([*all_of(workspace).values_list("user__username", flat=True), *names_of_teams(workspace)])


def teams_called(workspace_pk: int, name: str) -> list[Team]:
    return [one for one in Team.objects.filter(workspace=workspace_pk) if name in one.names]


def present_name(workspace_pk: int, name: str) -> str:
    """Gives the name that a team has today. Any other name is returned as it is."""
    return next((one.name for one in teams_called(workspace_pk, name)), name)


def present_names(workspace: Workspace) -> dict[str, str]:
    """Gives each team's name today, by the key of every name that it has had."""
    return {key: one.name for one in Team.objects.of(workspace) for key in one.names}


def assignable(workspace: Workspace) -> list[str]:
    """Lists the people who can work on a case."""
    able = people(workspace).filter(role__in=(Role.OPERATOR, Role.ADMIN), user__is_active=True)
    return sorted(able.values_list("user__username", flat=True), key=str.casefold)


def team(workspace: Workspace, team_id: int) -> Team:
    if found := teams(workspace).filter(pk=team_id).first():
        return found
    raise Missing("There is no such team.")


@transaction.atomic
def add_team(caller: Caller, name: str, member_ids: Collection[int]) -> None:
    take_turn(caller)
    _require_free(caller.workspace, name)
    audit.record(caller.workspace, caller.actor.name, f"Made the team “{name}”")
    seat(caller, Team.objects.create(workspace=caller.workspace, name=name).pk, member_ids)


@transaction.atomic
def change_team(caller: Caller, team_id: int, name: str, member_ids: Collection[int]) -> None:
    """Sets a team's name and members. It goes on answering to its former names, so nothing that uses one is lost."""
    take_turn(caller)
    found = team(caller.workspace, team_id)
    if name != found.name:
        _require_free(caller.workspace, name, found)
        audit.record(caller.workspace, caller.actor.name, f"Renamed the team “{found.name}” to “{name}”")
        found.former_names = [one for one in (*found.former_names, found.name) if name_key(one) != name_key(name)]
        found.name = name
        found.save(update_fields=["name", "former_names"])
    seat(caller, team_id, member_ids)


def _require_free(workspace: Workspace, name: str, renamed: Team | None = None) -> None:
    if name_key(name) == ASSIGNEE:
        raise NameTaken(f"In an orchestration, “{ASSIGNEE}” means whoever has the case. Choose another name.")
    for other in teams_called(workspace.pk, name):
        if other != renamed and name_key(other.name) == name_key(name):
            raise NameTaken(f"There is already a team “{other.name}”.")
        if other != renamed:
            raise NameTaken(f"The team “{other.name}” had this name, and orchestrations may still call it so.")


@transaction.atomic
def seat(caller: Caller, team_id: int, member_ids: Collection[int]) -> None:
    """Gives a team exactly these members."""
    take_turn(caller)
    found = team(caller.workspace, team_id)
    before, after = set(found.members.all()), set(all_of(caller.workspace).filter(pk__in=member_ids))
    for member in sorted(before ^ after, key=lambda one: one.user.username):
        change = "Added {} to the team “{}”" if member in after else "Took {} out of the team “{}”"
        audit.record(caller.workspace, caller.actor.name, change.format(member.user.username, found.name))
    found.members.set(after)


@transaction.atomic
def delete_team(caller: Caller, team_id: int) -> None:
    take_turn(caller)
    found = team(caller.workspace, team_id)
    audit.record(caller.workspace, caller.actor.name, f"Deleted the team “{found.name}”")
    found.delete()


def take_turn(caller: Caller) -> None:
    """Locks out other changes to members and reads the caller's role anew, so two admins cannot remove each other."""
    caller.workspace.lock()
    if not all_of(caller.workspace).filter(user__username=caller.actor.name, role=Role.ADMIN).exists():
        raise AdminNeeded("Only an admin can do this.")


def _require_another_admin(member: Membership) -> None:
    """Refuses to lose the last admin. A service account does not count, since it cannot sign in to invite anyone."""
    admins = people(member.workspace).filter(role=Role.ADMIN, user__is_active=True)
    if list(admins[:2]) == [member]:
        raise LastAdmin(f"{member.user.username} is the only admin. Make someone else an admin first.")
