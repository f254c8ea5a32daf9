import re
from html import unescape

import pytest
from django.test import Client

from orchestrations.tenancy import access
from orchestrations.tenancy.actor import Role


class Visitor:
    """Someone signed in to the pages, in this process."""

    def __init__(self, membership):
        self.client = Client()
        self.client.force_login(membership.user)

    def html(self, path, **query):
        response = self.client.get(path, query)
        assert response.status_code == 200
        return response.text

    def read(self, path, **query):
        """The words of the page's main part."""
        return words(self.html(path, **query).partition("<main")[2])

    def post(self, path, target="", **fields):
        return self.client.post(path, fields, headers={"HX-Request": "true", "HX-Target": target})

    def keys(self, **query):
        """The cases that the queue lists, in order."""
        return re.findall(r'data-row-link href="[^"]+"><bdi>([^<]+)', self.html("/cases", **query))


def words(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


@pytest.fixture
def visit(api):
    return lambda role="operator", user=None, workspace="acme": Visitor(
        access.ensure_member(workspace, user or role, Role(role))
    )


@pytest.fixture
def maya(visit):
    return visit("operator", "maya")
