from typing import Any

from django.core.management import BaseCommand, CommandError

from console.database.startup import CannotStart, prepare_database
from orchestrations.errors import Refusal
from orchestrations.tenancy import access
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Membership

ROLES = [role.value for role in Role]


class OutlastCommand(BaseCommand):
    """Reports a refusal as a sentence, without a traceback."""

    requires_system_checks = []  # they import every view, which takes longer than most commands do

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except (CannotStart, Refusal) as error:
            raise CommandError(error) from error


class MemberCommand(OutlastCommand):
    def member(self, workspace: str, user: str, role: str | None) -> Membership:
        """With a role, creates what is missing."""
        prepare_database()
        existing = access.find_member(workspace, user)
        if role is None:
            if existing is None:
                raise CommandError(f"{user} is not a member of {workspace}. Add --role to make them one.")
            return existing
        membership = access.ensure_member(workspace, user, Role(role))
        if existing is not None and existing.role != role:
            self.stderr.write(f"The role of {user} in {workspace} changed from {existing.role} to {role}.")
        return membership
