"""Lets tests into a running server from their own process, where a fork for each token would cost ten times more."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest import mock

import environ
from django.core.management import call_command
from django.db import connections
from django.db.utils import load_backend

from console.environment import SQLITE_FILE
from tests.support.server import Server

# A thread has its own connection, so it is outside a test's transaction and outside Playwright's event loop.
_thread = ThreadPoolExecutor(1)


class AdmittingServer(Server):
    """Runs `create_token` and `login_link` here once `serve` has prepared the database, and as forks until then."""

    def __init__(self, folder, env, options, *, database_url, blocker):
        super().__init__(folder, env, options, warm=True)
        self._blocker = blocker
        on_sqlite = {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": self.data_dir / SQLITE_FILE,
            "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 60},
        }
        self._database = environ.Env.db_url_config(database_url) if database_url else on_sqlite

    def _admit(self, *arguments):
        if self.process is None or self.process.poll() is not None:
            return super()._admit(*arguments)
        with self._blocker.unblock():
            return _thread.submit(self._call, arguments).result()

    def _call(self, arguments):
        configured = connections.configure_settings({"default": self._database})["default"]
        connections["default"] = load_backend(configured["ENGINE"]).DatabaseWrapper(configured)
        with closing(connections["default"]), mock.patch("console.management.base.prepare_database"):
            return call_command(*arguments, stdout=io.StringIO())
