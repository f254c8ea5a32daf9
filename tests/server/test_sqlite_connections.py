"""Each connection to SQLite costs memory, so a crowd of workers shares a few."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from goals.workers.pool import in_turn, release_connection

pytestmark = pytest.mark.usefixtures("db")


def test_threads_that_all_stay_at_work_have_shared_a_few_connections():
    stalled = Barrier(32, timeout=30)

    def work(_):
        with in_turn():
            connection.ensure_connection()
            used = connection.connection
        stalled.wait()
        return used

    with ThreadPoolExecutor(stalled.parties) as pool:
        assert len(set(pool.map(work, range(stalled.parties)))) <= 2


def test_a_transaction_that_was_left_open_is_not_passed_on():
    def work():
        connection.cursor().execute("BEGIN")
        release_connection()
        connection.ensure_connection()
        try:
            return connection.connection.in_transaction
        finally:
            release_connection()

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(work).result() is False
