from typing import Any

from django.core.management import CommandParser

from console.accounts.links import new_login_path
from console.management.base import ROLES, MemberCommand


class Command(MemberCommand):
    help = "Prints a short-lived path that signs a user in once."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--workspace", required=True, help="the workspace's slug, such as acme")
        parser.add_argument("--user", required=True)
        parser.add_argument("--role", choices=ROLES, help="give the user this role, creating what is missing")

    def handle(self, *, workspace: str, user: str, role: str | None, **_: Any) -> str:
        return new_login_path(self.member(workspace, user, role))
