from typing import Any

from django.core.management import CommandParser

from console.management.base import ROLES, MemberCommand
from orchestrations.tenancy.access import issue_token


class Command(MemberCommand):
    help = "Prints a new API token, creating the workspace and the user if they are missing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--workspace", required=True, help="the workspace's slug, such as acme")
        parser.add_argument("--user", required=True)
        parser.add_argument("--role", required=True, choices=ROLES, help="the user's role, for all their tokens")
        parser.add_argument("--name", default="", help="what the token is for")

    def handle(self, *, workspace: str, user: str, role: str, name: str, **_: Any) -> str:
        return issue_token(self.member(workspace, user, role), name)
