"""People and their browsers, in this process."""

import re
import time

import pytest
from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value
from django.test import Client

from console.accounts.links import new_login_path
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import ensure_member
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Workspace

PASSWORD = "correct horse battery"


def person(name, role="admin", workspace="acme"):
    """A member with a password and an address."""
    member = ensure_member(workspace, name, Role(role))
    if not member.user.has_usable_password():
        member.user.email = f"{name}@example.com"
        member.user.set_password(PASSWORD)
        member.user.save()
    return member


@pytest.fixture
def console_as(db):
    """Django's client, signed in. Accounts are shared by workspaces, so the usual name says whose this is."""

    def sign_in(role="admin", workspace="acme", user=None, headers=None):
        client = Client(headers={"Host": "localhost", **(headers or {})})
        client.force_login(ensure_member(workspace, user or f"{role}-of-{workspace}", Role(role)).user)
        return client

    return sign_in


def browser_of(member):
    client = Client()
    client.post(new_login_path(member))
    return client


def log_in(client, name, password=PASSWORD):
    return client.post("/accounts/login/", {"login": name, "password": password})


def who(client):
    """The visitor's name and workspace, or None."""
    response = client.get("/settings/account")
    if response.status_code != 200:
        return None
    return response.context["caller"].actor.name, response.context["caller"].workspace.slug


def shown(response, element_id):
    return re.search(f'id="{element_id}"[^>]*>([^<]+)<', response.text)[1].strip()


def invite(admin_client, email="grace@example.com", role="operator"):
    """The path of the link."""
    made = admin_client.post("/settings/members/invite", {"email": email, "role": role})
    return shown(made, "invitation-link").removeprefix("http://testserver")


def totp_code(key, steps_ahead=0):
    return format_hotp_value(hotp_value(key, int(time.time()) // 30 + steps_ahead))


def audit_log(workspace="acme"):
    """Oldest first, without what tests set up through the command line."""
    lines = audit.lines(Workspace.objects.get(slug=workspace)).exclude(who=audit.COMMAND_LINE).reverse()
    return [f"{line.who}: {line.text}" for line in lines]
