"""The queue, the other lists and a long case: with 100,000 cases and 10,000 messages, against 1,000 cases and 100.

A figure is the median CPU time of a request, plus, on PostgreSQL, the time spent waiting for the database.
Each size has a database and a process of its own, and they are asked in turns, so that a busy machine slows both
alike. Three short cases and the end of the long one go through the engine. The other cases are copies of the three,
each with its own key, deadline and words to search. One in 20 mentions an invoice, and all say hello.
"""

import multiprocessing
import os
import statistics
import tempfile
import time
from contextlib import ExitStack

import django

from tests.support.programs import Postgres

SIZES = [(1_000, 100), (100_000, 10_000)]  # cases, and messages in the long one
ROUNDS = 15
ALLOWED_RATIO = 2
PAGES = {
    "the queue": "/cases",
    "the queue, unassigned": "/cases?view=unassigned",
    "the queue, closed": "/cases?view=closed",
    "a tag on 10% of cases": "/cases?tag=vip",
    "a tag on 60 old cases": "/cases?tag=rare",
    "a tag, a team and a priority": "/cases?tag=vip&team=Billing&priority=normal",
    "a field, among closed cases": "/cases?view=closed&field.plan=gold",
    "a tag on 10%, and a word in every case": "/cases?tag=vip&q=hello",
    "a tag on 60, and a word in every case": "/cases?tag=rare&q=hello",
    "a tag on 60, by the API": "/api/cases?tag=rare",
    "a search for a key": "/cases?q=ticket-100777",
    "a search for a word in 5% of cases": "/cases?q=invoice",
    "a search for a word in every case": "/cases?q=hello",
    "the long case": "/cases/{case_id}",
    "a customer with a third of the cases": "/customers/{customer_id}",
    "Needs attention": "/attention",
    "the goals list": "/goals",
    "goals of a status that none has": "/goals?status=failed",
    "open goals of an orchestration": "/goals?status=open&orchestration=support",
    "goals that are stuck": "/goals?status=stuck",
    "goals by a key": "/goals?q=ticket-100007",
    "goals by a word that none has": "/goals?q=nothing",
    "the library": "/orchestrations",
    "a workflow's runs, by the API": "/api/automations/v2/{automation_id}/runs",
}
SUBJECTS = ["Parcel is late", "Wrong size", "Cannot sign in"]
FIRST_COPY = 100_000


def main():
    return 0 if all([compare("SQLite"), compare("PostgreSQL")]) else 1


def compare(backend):
    with ExitStack() as stack:
        postgres = Postgres() if backend == "PostgreSQL" else None
        if postgres:
            postgres.start()
            stack.callback(postgres.remove)
        pipes = []
        for size in SIZES:
            env = {"OUTLAST_DATA_DIR": stack.enter_context(tempfile.TemporaryDirectory())}
            if postgres:
                env |= {"DATABASE_URL": postgres.url(postgres.new_database()), "OUTLAST_SECRET_KEY": "k" * 40}
            ours, theirs = multiprocessing.Pipe()
            process = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs, env, *size))
            process.start()
            theirs.close()
            stack.callback(process.join)
            stack.callback(process.kill)
            pipes.append(ours)
        return all([report(f"{backend}, {label}", path, pipes) for label, path in PAGES.items()])  # noqa: C419


def report(label, path, pipes):
    def ask(pipe):
        pipe.send(path)
        return pipe.recv()

    small, large = zip(*[[ask(pipe) for pipe in pipes] for _ in range(ROUNDS)], strict=True)
    small_ms, large_ms = (statistics.median(seconds for seconds, _ in taken) * 1000 for taken in (small, large))
    small_queries, large_queries = small[-1][1], large[-1][1]
    print(
        f"{label}: {small_ms:.0f} ms, then {large_ms:.0f} ms: {large_ms / small_ms:.2f}x, "
        f"in {small_queries} and {large_queries} queries",
        flush=True,
    )
    return large_ms <= ALLOWED_RATIO * small_ms and large_queries <= small_queries


def serve(pipe, env, cases, messages):
    os.environ.update(env, DJANGO_SETTINGS_MODULE="console.settings")
    django.setup()
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    from goals.models import Customer, Record
    from orchestrations.tenancy import access

    member, case_id = fill(cases, messages)
    names = {"case_id": case_id, "automation_id": Record.objects.filter(kind="run")[0].automation_id}
    names["customer_id"] = Customer.objects.get(address="customer1@example.com").customer_id
    client = Client(SERVER_NAME="localhost", headers={"Authorization": f"Bearer {access.issue_token(member)}"})
    client.force_login(member.user)
    while path := pipe.recv():
        connection.queries_log.clear()  # a full one counts none
        with CaptureQueriesContext(connection) as queries:
            began = time.process_time()
            response = client.get(path.format(**names))
            seconds = time.process_time() - began
        if connection.vendor == "postgresql":  # whose work is done in another process
            seconds += sum(float(query["time"]) for query in queries)
        assert response.status_code == 200
        assert not path.startswith("/cases") or b"data-row" in response.content or b"bubble" in response.content
        pipe.send((seconds, len(queries)))


def fill(cases, messages):
    from django.db import connection, transaction

    from console.database.startup import prepare_database
    from console.examples import catalogue
    from goals import engine
    from goals.kernel import commands as c
    from goals.models import Goal
    from goals.reports import keeping
    from orchestrations import clock
    from orchestrations.spec import updates as u
    from orchestrations.tenancy import access

    prepare_database()
    member = access.ensure_member("acme", "admin", "admin")
    caller, now_ms = access.caller_for(member), clock.now_ms()
    catalogue.publish(caller, "support")

    def tell(key, command, ago_s):
        with clock.set_to(now_ms - ago_s * 1000):
            return engine.execute_on_case(caller, "support", key, command)

    with transaction.atomic():
        lengthen(
            tell("long", c.Receive("first", author="customer1@example.com", text="Hello"), 1_000),
            (messages - 100) // 2 + 1,
        )
    for number in range(49, 0, -1):  # each gets an automatic reply
        done = tell("long", c.Receive(str(number), text="Where is my parcel?"), number * 10)
    tell("long", c.Tick(), 0)
    originals = []
    for number, then in enumerate(
        [
            c.Update("1", u.Assign(assignee="admin")),
            c.Update("1", u.Note(text="Seen")),
            c.Update("1", u.Close(seen_seq=2)),
        ]
    ):
        tell(f"original-{number}", c.Receive("1", author=f"customer{number}@example.com", text="Hello"), 60)
        originals.append(tell(f"original-{number}", then, 0))
    with transaction.atomic():
        copy(originals, cases - len(originals) - 1)
    while Goal.objects.filter(is_counted=False).exists():  # as a worker would have by now
        keeping.take_turn()
    if connection.vendor == "postgresql":  # as its autovacuum would have by now
        connection.cursor().execute("VACUUM ANALYZE")
    return member, done.view.case.details.case_id


def lengthen(done, pairs):
    """Messages and a person's replies, by the kernel's rules, stored as if by one command."""
    from goals import engine
    from goals.kernel import commands as c
    from goals.kernel import updates
    from goals.kernel.decide import Decision
    from goals.kernel.rules import inbox
    from goals.store.reading import StoredGoal
    from orchestrations.spec import updates as u

    turn = done.view
    for number in range(pairs):
        inbox.receive(turn, c.Receive("", text=f"Any news of parcel {number}?"))
        updates.apply(turn, c.Update("", u.Reply(text="Not yet.", seen_seq=turn.last_seq)))
    engine.write(
        [
            engine.Decided(
                done.keys, StoredGoal(done.keys, turn.state), Decision(turn.state, turn.ledger), c.Tick(), turn.actor
            )
        ]
    )


def copy(originals, count):
    from goals import models
    from goals.kernel.case_state import Details, Message
    from goals.store import search, sql

    numbers = range(FIRST_COPY, FIRST_COPY + count)
    for place, done in enumerate(originals):
        keys, details = done.keys, done.view.case.details
        key, case_id = "'ticket-' || n", "'case-' || n"
        state = f"replace(replace(state, '{details.case_id}', {case_id}), '{details.key}', {key})"
        case = {"id": "n", "goal_id": "n", "case_id": case_id, "key": key, "due_at_ms": "due_at_ms + n"}
        goal = {"id": "n", "goal_id": "'goal-' || n", "case_id": "n", "state": state}
        for model, where, own in [
            (models.Case, f"id = {keys.case_pk}", case),
            (models.Goal, f"id = {keys.goal_pk}", goal),
            (models.Message, f"case_id = {keys.case_pk} AND seq = 1", {"case_id": "n", "goal_pk": "n"}),
        ]:
            table, columns = model._meta.db_table, [f.column for f in model._meta.concrete_fields]
            values = ", ".join(own.get(column, f'"{column}"') for column in columns)
            counter = f"SELECT {numbers[place]} UNION ALL SELECT n + 3 FROM numbers WHERE n + 3 < {numbers.stop}"
            source = f"WITH RECURSIVE numbers(n) AS ({counter}) SELECT {values} FROM {table}, numbers WHERE {where}"
            sql.run(f"INSERT INTO {table} ({', '.join(columns)}) {source}")
    texts = []
    for n in numbers:
        text = f"Hello, about {'parcel' if n % 20 else 'invoice'} {n * 7919}"
        texts.append(search.heading_row(keys.workspace_pk, n, Details("", f"ticket-{n}", 0, subject=SUBJECTS[n % 3])))
        texts.append(search.message_row(keys.workspace_pk, n, Message(1, "message", 0, f"c{n}@example.com", text)))
    sql.insert("goals_searchtext", texts)
    label_copies()


def label_copies():
    from django.db import connection

    from goals.store import labels

    places = "CASE status WHEN 'open' THEN due_at_ms END, CASE status WHEN 'closed' THEN updated_at_ms END"
    for name, spelled, which in [
        ("orchestration", "support", "TRUE"),
        ("priority", "normal", "TRUE"),
        ("assignee", "admin", "assignee <> ''"),
        ("assignee", "", "assignee = ''"),
        ("tag", "vip", "id % 10 = 0"),
        ("tag", "rare", f"id < {FIRST_COPY + 60}"),
        ("team", "Billing", "id % 2 = 0"),
        ("field.plan", "gold", "id % 5 = 0"),
    ]:
        kind, value = labels.label(name, spelled)
        source = f"SELECT id, workspace_id, '{kind}', '{value}', {places} FROM goals_case"
        source += f" WHERE id >= {FIRST_COPY} AND {which}"
        columns = "case_id, workspace_id, kind, value, open_place, closed_place"
        connection.cursor().execute(f"INSERT INTO goals_label ({columns}) {source}")
