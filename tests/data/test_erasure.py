import os
import sqlite3
from contextlib import closing

import pytest
from django.apps import apps
from django.conf import settings as django_settings
from django.db import connection, models
from psycopg import sql

from console.database import backups
from goals import tasks
from goals.deliveries import feed
from goals.models import Case, Due
from goals.reports import keeping
from goals.retention import expiry, scrubbing, upgrade_copies
from orchestrations.clock import now_ms
from orchestrations.tenancy import access
from orchestrations.tenancy.models import AuditLine, User
from tests.support import definitions as d
from tests.support.driving import Api, ok, refusal
from tests.support.mails import Door, mail, multipart, part
from tests.support.marks import MARKER, files_holding_the_marker, holding_the_marker, marked_tables
from tests.support.waiting import wait_until
from tests.support.webhooks import Hook, sweep_waits

# `removal` finds these by a goal's or a case's public id.
FOUND_BY_ID = {"goals.receipt", "deliveries.delivery", "deliveries.destination", "webhooks.incomingdelivery"}
# These go with a customer, and an unedited customer goes with their last case.
FOUND_BY_ID |= {"goals.customer", "mail.blockedmail"}
# Nothing that a customer wrote is copied into these apps and tables.
FREE_OF_CASES = {
    "articles",
    "schedules",
    *("tenancy", "orchestrations", "account", "mfa", "socialaccount", "auth", "contenttypes", "sessions", "health"),
    *("data.import", "data.residue", "data.retention", "mail.counter", "mail.mailbox"),
    *("deliveries.contact", "deliveries.mailserver", "webhooks.trigger", "webhooks.correlation"),
    "goals.gate",  # the name of a service, and nothing that it said
    "goals.refreshedformat",
    "goals.savedreply",
    "goals.savedtab",
    "changes.livebacktest",  # sums alone
    "goals.tally",  # numbers and tags, from which `removal` takes the case's
    "mail.erasedmail",  # digests alone
    "mail.mailaccount",
    *("mail.refuseddelivery", "deliveries.reporthook"),
}


def goes_with(model):
    found = {model._meta.label_lower}
    for relation in model._meta.get_fields(include_hidden=True):
        if relation.auto_created and getattr(relation, "on_delete", None) is models.CASCADE:
            found |= goes_with(relation.related_model)
    return found


def test_every_table_goes_with_its_case_or_is_known_to_hold_nothing_of_one():
    labels = {model._meta.label_lower for model in apps.get_models()} - goes_with(Case) - FOUND_BY_ID

    assert [label for label in labels if not {label, label.partition(".")[0]} & FREE_OF_CASES] == []


def marked_case(api, subscriber, work=lambda: True):
    """Two generations, with the marker in all that a case can hold. And a neighbour that must not be touched."""
    subscriber.answer = lambda posted: (400, f"No {MARKER} here")
    api.do("/subscriptions", url=subscriber.url, events=list(feed.GROUPS))
    hook = Hook(api)
    steps = [
        d.compute("copy", "{{ case.batch }}"),
        d.step("callback", wait=hook.wait("{{ case.batch[0].text }}"), when="case.batch[0].text.startsWith('Hook')"),
        d.reply("You wrote: {{ case.batch[0].text }}", after=["copy"]),
    ]
    name = api.publish(d.desk(*steps, quiet_window_ms=0))
    neighbour = api.case(name, "neighbour")
    neighbour.say("Leave me be")
    body = multipart(
        "mixed", part(f"{MARKER} " * 2_000), part(MARKER, content_disposition=f"attachment; filename={MARKER}")
    )
    case = Door(api, name).send(mail(*body, sender=f"{MARKER}@example.com", subject=MARKER, message_id=f"<{MARKER}@x>"))
    wait_until(case.replies)
    for number in range(12):
        ok(case.update("note", text=f"{MARKER} {number}", idempotency_key=f"{MARKER}-{number}"))
        case.say(f"{MARKER} again", payload={MARKER: number}, event_id=f"{MARKER}-{number}")
        neighbour.say(f"Message {number}")
    ok(case.update("set", summary=MARKER * 50, fields={"name": MARKER}))
    ok(case.update("escalate", to="admin"))
    ok(case.goal().post("/cancel", reason=MARKER))
    for _ in range(2):
        ok(hook.send({"about": MARKER}, f"Hook {MARKER}"))
    case.say(f"Hook {MARKER}")
    wait_until(lambda: work() and hook.statuses()[0] == "accepted" and subscriber.asked)
    return case, neighbour


def erase(api, case, neighbour):
    case_id, before = case.record()["case_id"], neighbour.messages()
    assert ok(api.client.delete(f"/cases/{case_id}")) == {"erased": True, "scrub_pending": False}
    assert refusal(api.client.get(f"/cases/{case_id}")) == (404, "case_not_found")
    assert neighbour.messages()[: len(before)] == before
    assert [found["key"] for found in api.get("/cases", q="leave")["cases"]] == ["neighbour"]
    return case_id


MARKED_TABLES = {
    *(f"goals_{name}" for name in ("case", "goal", "event", "snapshot", "record", "value", "receipt", "message")),
    *("goals_attachment", "goals_searchtext", "mail_mail", "webhooks_delivery"),
    *("deliveries_delivery", "deliveries_mailedreply", "deliveries_receivedmail"),
}


@pytest.mark.django_db(transaction=True)
def test_an_erased_case_is_in_no_table_and_no_file_of_sqlite(api, subscriber, deliver):
    connection.cursor().execute("PRAGMA secure_delete=OFF")  # as most builds of SQLite have it
    case, neighbour = marked_case(api, subscriber, lambda: (sweep_waits(), deliver()))
    keeping.take_turn()
    assert marked_tables() >= MARKED_TABLES | {"goals_search_data", "goals_goalsearch_data"}
    assert files_holding_the_marker(django_settings.DATA_DIR)

    case_id = erase(api, case, neighbour)

    assert marked_tables() == set()
    assert files_holding_the_marker(django_settings.DATA_DIR) == []
    assert (
        AuditLine.objects.filter(who="admin", text=f"Erased the case “mail-1001” ({case_id}) of “Example”").count() == 1
    )


def test_an_erased_case_is_in_no_table_of_postgresql_and_in_no_log(make_server, postgres, subscriber):
    server = make_server("postgres", env={"OUTLAST_ALLOWED_PRIVATE_HOSTS": "127.0.0.1"}).start()
    api, database = Api(server.api()), server.env["DATABASE_URL"].rpartition("/")[2]

    def marked_tables():
        tables = postgres.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", database=database)
        everything = sql.SQL("SELECT * FROM {}").format
        return holding_the_marker(
            [name for (name,) in tables],
            lambda name: postgres.execute(everything(sql.Identifier(name)), None, database),
        )

    case, neighbour = marked_case(api, subscriber)
    assert marked_tables() >= MARKED_TABLES

    erase(api, case, neighbour)

    assert marked_tables() == set()
    assert files_holding_the_marker(server.data_dir.parent) == []
    assert server.logged_errors() == []


@pytest.mark.django_db(transaction=True)
def test_scrubbing_waits_for_a_long_reader(api, monkeypatch):
    case = api.case(d.desk())
    case.say(MARKER)
    monkeypatch.setattr(scrubbing, "PATIENCE_S", 0)
    with closing(sqlite3.connect(connection.settings_dict["NAME"], isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM goals_case").fetchall()
        assert ok(api.client.delete(f"/cases/{case.record()['case_id']}"))["scrub_pending"]

    tasks.tidy()

    assert files_holding_the_marker(django_settings.DATA_DIR) == []


@pytest.mark.django_db(transaction=True)
def test_a_large_file_is_scrubbed_in_steps_and_never_rewritten(api, monkeypatch):
    connection.close()  # an earlier test may have changed its settings
    desk = api.publish(d.desk())
    for number in range(30):
        case = api.case(desk)
        case.say(" ".join(f"word{number}x{more}" for more in range(500)))
    case.say(f"{MARKER} " * 2_000)
    monkeypatch.setattr(scrubbing, "REWRITTEN_UP_TO_BYTES", 0)
    monkeypatch.setattr(scrubbing, "PAGES_PER_MERGE", 2)
    assert ok(api.client.delete(f"/cases/{case.record()['case_id']}"))["scrub_pending"]

    assert scrubbing.scrub_if_due()

    assert files_holding_the_marker(django_settings.DATA_DIR) == []
    assert connection.cursor().execute("PRAGMA freelist_count").fetchone()[0] > 0  # a rewrite leaves no free page
    assert len(api.get("/cases", q="word3x499")["cases"]) == 1


@pytest.mark.django_db(transaction=True)
def test_what_retention_deletes_leaves_the_files(api, pass_time):
    case = api.case(d.desk(quiet_window_ms=0))
    case.say(MARKER)
    ok(case.update("close", seen_seq=case.record()["last_seq"]))
    admin = access.caller_for(access.find_member("acme", "admin"))
    expiry.configure(admin, d.DAY, None)
    pass_time(2 * d.DAY)

    tasks.apply_retention(0, admin.workspace.pk)
    tasks.tidy()

    assert files_holding_the_marker(django_settings.DATA_DIR) == []


@pytest.mark.django_db(transaction=True)
def test_an_upgrades_copy_goes_with_a_case_that_it_holds_or_after_two_weeks(api, settings, tmp_path):
    def copy():
        backups.copy_sqlite(path := upgrade_copies.new_path())
        return path

    settings.DATA_DIR = tmp_path
    upgrade_copies.folder().mkdir()
    (mine := upgrade_copies.folder() / "mine.sqlite3").touch()
    case, earlier = api.case(d.desk()), copy()
    case.say(MARKER)
    copy()

    ok(api.client.delete(f"/cases/{case.record()['case_id']}"))
    tasks.tidy()
    assert set(upgrade_copies.folder().iterdir()) == {mine, earlier}

    for path in (mine, earlier):
        os.utime(path, (0, (now_ms() - 15 * d.DAY) / 1000))
    tasks.tidy()
    assert list(upgrade_copies.folder().iterdir()) == [mine]


def test_cases_that_its_notification_mail_opened_go_with_it(api, smtp, deliver):
    smtp.use_for(api)
    User.objects.update(email="team@acme.example")
    desk = api.publish(d.desk(quiet_window_ms=10**9, max_wait_ms=10**9))
    door, (case, namesake) = Door(api, desk), (api.case(desk, key) for key in ("erased", "namesake"))
    for each in (case, namesake):
        each.say("Help", subject="Refund")
        ok(each.update("escalate", to="admin"))
        deliver()
    ours, theirs = smtp.received
    sender, subject = ours.message["From"], "Re: Escalation: Refund"
    door.send(ours.raw)
    door.send(mail("On it", sender="bo@acme.example", subject=subject, in_reply_to=ours.message["Message-ID"]))
    door.send(mail("Before ids", sender=sender, subject="Escalation: Refund", auto_submitted="auto-generated"))
    kept = [namesake, door.send(theirs.raw), door.send(mail("I am a customer", subject=subject))]

    ok(api.client.delete(f"/cases/{case.record()['case_id']}"))

    assert [each.address for each in door.cases()] == [each.address for each in kept]


def test_only_an_admin_of_its_workspace_can_erase_a_case(api, api_as, console_as):
    case = api.case(d.desk())
    case_id = case.say("Forget me")["case"]["case_id"]

    assert refusal(api_as("operator").client.delete(f"/cases/{case_id}")) == (403, "goal_forbidden")
    assert refusal(api_as("admin", "other").client.delete(f"/cases/{case_id}")) == (404, "case_not_found")
    assert console_as("operator").post(f"/cases/{case_id}/erase").status_code == 403
    assert "Erase" not in console_as("operator").get(f"/cases/{case_id}").text
    assert console_as("admin", "other").post(f"/cases/{case_id}/erase").status_code == 404
    assert len(case.messages()) == 1


def test_a_worker_that_finds_its_case_erased_says_nothing_and_the_key_starts_afresh(api, monkeypatch, caplog):
    case = api.case(d.desk())
    case_id = case.say("Forget me", event_id="one")["case"]["case_id"]
    due = Due.objects.get()
    found = tasks.due.find(due.goal_pk, "timer", 0)
    ok(api.client.delete(f"/cases/{case_id}"))
    monkeypatch.setattr(tasks.due, "find", lambda *_: found._replace(at_ms=0))

    tasks.wake(due.goal_pk, 0)

    assert caplog.records == []
    assert case.say("Hello again", event_id="one")["created"]
