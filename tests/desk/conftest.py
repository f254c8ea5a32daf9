import re
from html import unescape

import pytest


class Visitor:
    """Someone signed in to the pages, in this process."""

    def __init__(self, client):
        self.client = client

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
def visit(api, console_as):
    return lambda role="operator", user=None, workspace="acme": Visitor(console_as(role, workspace, user or role))


@pytest.fixture
def maya(visit):
    return visit("operator", "maya")
