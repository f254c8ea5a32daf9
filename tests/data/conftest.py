import io

import pytest
from django.core.management import call_command
from django.test import Client

from orchestrations.tenancy import access
from orchestrations.tenancy.actor import Role


@pytest.fixture
def outlast(db):
    """Runs a command in this process, and returns all that it printed."""

    def run(*arguments):
        printed = io.StringIO()
        call_command(*map(str, arguments), stdout=printed, stderr=printed)
        return printed.getvalue()

    return run


@pytest.fixture
def console_as(db):
    def sign_in(role="admin", workspace="acme"):
        client = Client()
        client.force_login(access.ensure_member(workspace, f"{role}-of-{workspace}", Role(role)).user)
        return client

    return sign_in
