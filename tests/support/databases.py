"""The database of the test's own process: SQLite, or each of the two in turn for a test that asks."""

import math
import os
import shutil
from pathlib import Path
from unittest import mock

import pytest
from django.conf import settings
from django.db import connections

from console import environment
from orchestrations import clock
from tests.support.installations import BACKENDS


@pytest.fixture(scope="session")
def django_db_setup(django_test_environment, installer):
    """Copies the database that servers start from, where pytest-django would migrate another."""
    path = Path(connections["default"].settings_dict["NAME"])
    shutil.copy(installer.sqlite_template / path.name, path)
    # The thread that renews leases cannot see a test's transaction. It would wait for its end, and fail the next test.
    with mock.patch("goals.workers.leases.RENEW_AFTER_S", math.inf):
        yield
    connections["default"].close()


@pytest.fixture(scope="session")
def postgres_connection(postgres, installer, django_db_blocker):
    with mock.patch.dict(os.environ, DATABASE_URL=postgres.url(postgres.new_database(installer.postgres_template))):
        configured = connections.configure_settings({"default": environment.database(settings.DATA_DIR)})
    with mock.patch.dict(connections.settings, configured):
        connection = connections.create_connection("default")
    yield connection
    with django_db_blocker.unblock():
        connection.close()
        connection.close_pool()


@pytest.fixture(params=BACKENDS)
def each_database(request, django_db_setup, django_db_blocker):
    """Runs a test on both databases. It must come before `db` and `api`, as it does in a `usefixtures` mark."""
    usual = connections["default"]
    assert not usual.in_atomic_block, "Ask for each_database before the fixtures that use the database."
    chosen = usual if request.param == "sqlite" else request.getfixturevalue("postgres_connection")
    with django_db_blocker.unblock():
        if chosen.connection and not chosen.is_usable():  # an earlier test has restarted PostgreSQL
            chosen.close()
            chosen.close_pool()
    connections["default"] = chosen
    # The test moves the clock, which a command would otherwise hand over to the database.
    with mock.patch.dict(connections.settings, default=chosen.settings_dict), mock.patch.object(clock, "follow"):
        yield request.param
    connections["default"] = usual
