"""The reports page over 100,000 cases that all lie in its period, on both databases.

One case is run by the engine. The rest are copies, spread over the period, whose steps each take their own time.
Each has one of 20 assignees, one of 5 teams and two of 40 tags. The
reader is in Berlin, where no day begins with a block of the tallies. A figure is the median CPU time of five
requests, plus, on PostgreSQL, the time spent waiting for the database.
"""

import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

import django

from tests.benchmarks.long_case import connect
from tests.support.definitions import DAY, HOUR, desk
from tests.support.programs import Postgres

CASES = 100_000
DAYS = 365
ALLOWED_S = 1
PAGES = {
    "a report": ("/reports", f">{CASES:,}<"),
    "a report by assignee": ("/reports?by=assignee", f">{CASES // 20:,}<"),
    "a report by tag": ("/reports?by=tag", f">{CASES // 20:,}<"),
    "the cases behind a figure": ("/reports/cases?figure=ended&of=tag&name=first-7", "data-row"),
    "those behind a figure that none has": ("/reports/cases?figure=failed", "Nothing counts"),
}


def main():
    return 0 if all([on("SQLite"), on("PostgreSQL")]) else 1


def on(backend):
    with ExitStack() as stack:
        env = {"OUTLAST_DATA_DIR": stack.enter_context(tempfile.TemporaryDirectory())}
        if backend == "PostgreSQL":
            postgres = Postgres()
            postgres.start()
            stack.callback(postgres.remove)
            env |= {"DATABASE_URL": postgres.url(postgres.new_database()), "OUTLAST_SECRET_KEY": "k" * 40}
        apart = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        return apart.submit(measure, backend, env).result()


def copy(model, **changed):
    from django.db import connection

    columns = [field.column for field in model._meta.concrete_fields]
    listed, values = (", ".join(names.get(it, f'"{it}"') for it in columns) for names in ({}, changed))
    counter = f"SELECT CAST(1 AS bigint) UNION ALL SELECT n + 1 FROM copies WHERE n < {CASES - 1}"
    table = model._meta.db_table
    with connection.cursor() as cursor:
        source = f"SELECT {values} FROM copies CROSS JOIN {table}"
        cursor.execute(f"WITH RECURSIVE copies(n) AS ({counter}) INSERT INTO {table} ({listed}) {source}")


def fill():
    from django.db import connection, transaction

    from goals.models import Case, Event, Goal, Message

    clocks = [
        {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": HOUR},
        {"clock_id": "resolve", "target_ms": DAY, "pause_for_customer": True},
    ]
    case = connect().case(desk(quiet_window_ms=0, clocks=clocks))
    case.say("Help")
    case.say("And one more thing")
    case.update("tag", add=["first-0", "second-0"])
    case.update("assign", assignee="person-0")
    case.update("assign_team", team="team-0")
    case.update("close", seen_seq=99)
    earlier = f"- {DAY} - n * {(DAYS - 3) * DAY // CASES} + (n * 7919 % 1000003) *"
    state = "state"
    for name, number in {"first": "n % 20", "second": "n / 20 % 20", "person": "n % 20", "team": "n % 5"}.items():
        state = f"replace({state}, '{name}-0', '{name}-' || ({number}))"
    with transaction.atomic():
        copy(Case, id="id + n", case_id="'case-' || n", key="'key-' || n", goal_id="goal_id + n")
        copy(Goal, id="id + n", goal_id="'goal-' || n", case_id="case_id + n", state=state)
        copy(Event, goal_id="goal_id + n", at_ms=f'at_ms {earlier} "cursor"')
        copy(Message, case_id="case_id + n", created_at_ms=f'created_at_ms {earlier} "cursor"')
    if connection.vendor == "postgresql":  # as its autovacuum would have by now
        connection.cursor().execute("ANALYZE")


def measure(backend, env):
    os.environ.update(env, DJANGO_SETTINGS_MODULE="console.settings")
    django.setup()
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    from goals.models import Goal
    from goals.reports import keeping
    from orchestrations.tenancy.models import Membership

    fill()
    began_s = time.process_time()
    while Goal.objects.filter(is_counted=False).exists():
        keeping.take_turn()
    print(f"{backend}: counting {CASES:,} cases took {time.process_time() - began_s:.0f} s of CPU", flush=True)
    client = Client(headers={"Host": "localhost"})
    client.force_login(Membership.objects.get().user)
    client.cookies["outlast_zone"] = "Europe/Berlin"

    def time_of(path, expected):
        with CaptureQueriesContext(connection) as queries:
            began_s = time.process_time()
            assert expected in client.get(f"{path}{'&' if '?' in path else '?'}days={DAYS}").text
            cpu_s = time.process_time() - began_s
        return cpu_s + sum(float(query["time"]) for query in queries if backend == "PostgreSQL")

    took_s = {label: statistics.median(time_of(*page) for _ in range(5)) for label, page in PAGES.items()}
    for label, seconds in took_s.items():
        print(f"{backend}: {label} in {seconds:.2f} s", flush=True)
    return max(took_s.values()) < ALLOWED_S
