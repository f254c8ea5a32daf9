import csv
import io
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from django.test import Client

from orchestrations.clock import now_ms
from orchestrations.tenancy import access
from orchestrations.tenancy.actor import Role


class Reader:
    """A viewer in Berlin, who asks about 27 to 29 March 2027. The clocks there go forward on the 28th."""

    def __init__(self, workspace):
        self.client, self.user = Client(), access.ensure_member(workspace, f"vera-{workspace}", Role.VIEWER).user
        self.client.cookies["outlast_zone"] = "Europe/Berlin"

    def get(self, path="/reports", **query):
        self.client.force_login(self.user)  # the last session may have expired since
        return self.client.get(path, {"first": "2027-03-27", "last": "2027-03-29", **query})

    def table(self, name, **query):
        response = self.get(f"/reports/{name}.csv", **query)
        assert response.status_code == 200
        return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline="")))

    def columns(self, name, *columns, **query):
        return [tuple(row[column] for column in columns) for row in self.table(name, **query)]


@pytest.fixture
def reader_of(api):
    return Reader


@pytest.fixture
def reader(reader_of):
    return reader_of("acme")


@pytest.fixture
def at(pass_time):
    """Moves on to a day of March 2027, at a time in Berlin."""

    def move(day, hour, minute=0):
        moment = datetime(2027, 3, day, hour, minute, tzinfo=ZoneInfo("Europe/Berlin"))
        pass_time(int(moment.timestamp()) * 1000 - now_ms())

    return move
