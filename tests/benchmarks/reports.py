"""The reports page over 100,000 cases that all lie in its period. One is run by the engine, and the rest are copies."""

import os
import resource
import tempfile
import time

import django

from tests.benchmarks.long_case import connect

CASES = 100_000


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(DJANGO_SETTINGS_MODULE="console.settings", OUTLAST_DATA_DIR=folder)
        django.setup()
        measure()


def copy(model, **changed):
    from django.db import connection

    columns = [field.column for field in model._meta.concrete_fields]
    listed, values = (", ".join(names.get(it, f'"{it}"') for it in columns) for names in ({}, changed))
    numbers = f"WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {CASES - 1})"
    table = model._meta.db_table
    with connection.cursor() as cursor:
        cursor.execute(f"{numbers} INSERT INTO {table} ({listed}) SELECT {values} FROM copies CROSS JOIN {table}")


def measure():
    from django.test import Client

    from goals.models import Case, Event, Goal, Message
    from orchestrations.tenancy.models import Membership
    from tests.support.definitions import DAY, HOUR, desk

    clocks = [
        {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": HOUR},
        {"clock_id": "resolve", "target_ms": DAY, "pause_for_customer": True},
    ]
    case = connect().case(desk(quiet_window_ms=0, clocks=clocks))
    case.say("Help")
    case.say("And one more thing")
    case.update("close", seen_seq=99)
    events = Event.objects.count()
    copy(Case, id="id + n", case_id="'case-' || n", key="'key-' || n", goal_id="goal_id + n")
    copy(Goal, id="id + n", goal_id="'goal-' || n", case_id="case_id + n")
    copy(Event, goal_id="goal_id + n")
    copy(Message, case_id="case_id + n")
    client = Client(headers={"Host": "localhost"})
    client.force_login(Membership.objects.get().user)
    client.get("/reports", {"first": "2001-01-01", "last": "2001-01-01"})

    before_kb, started_s = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    assert f">{CASES:,}<" in client.get("/reports").text
    took_s, grew_kb = time.process_time() - started_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before_kb
    print(f"{CASES:,} cases of {events} events: {took_s:.1f} s of CPU; peak memory rose by {grew_kb / 1024:.0f} MB")
