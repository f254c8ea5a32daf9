import csv
import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from goals.desk import customers
from goals.models import Customer
from orchestrations import limits
from orchestrations.tenancy.models import AuditLine, Workspace
from tests.support import definitions as d
from tests.support.driving import ok, refusal
from tests.support.mails import Door, mail
from tests.support.marks import MARKER, MERGED_LATER, marked_tables

HOSTILE = '=cmd|"<script>alert(1)</script>{{ 7 * 7 }}'


def anna(api):
    (found,) = api.get("/customers", address="ANNA@example.com")["customers"]
    return f"/customers/{found['customer_id']}"


def send(api, desk, raw):
    return ok(api.client.post("/cases/mail", params={"orchestration_id": desk}, content=raw))


def test_a_customer_has_their_cases_and_their_fields_are_merged(api, api_as):
    desk = api.publish(d.desk())
    first, second = (Door(api, desk).send(mail(text)).record()["case_id"] for text in ("One", "Two"))
    Door(api, desk).send(mail(sender="bo@example.com"))
    ok(api.client.patch(anna(api), json={"fields": {"plan": "gold", "seats": 3}, "notes": "Prefers mail"}))

    changed = ok(api.client.patch(anna(api), json={"fields": {"seats": None}}))["customer"]

    assert (changed["name"], changed["fields"], changed["notes"]) == ("Anna Berg", {"plan": "gold"}, "Prefers mail")
    assert [case["case_id"] for case in api.get(f"{anna(api)}/cases")["cases"]] == [second, first]
    assert [case["case_id"] for case in api.get(f"{anna(api)}/cases", after=second)["cases"]] == [first]
    assert (
        api.get("/customers", q="berg")["customers"] == api.get("/customers", case_id=first)["customers"] == [changed]
    )
    assert api_as("service").get(anna(api))["customer"]["notes"] is None


def test_notes_are_not_saved_over_unseen_ones_or_past_the_limit(api):
    api.do("/customers", address="anna@example.com", notes="Theirs")

    stale = api.client.patch(anna(api), json={"notes": "Mine", "expected_notes": "", "name": "Lost"})
    long = api.client.patch(anna(api), json={"notes": "x" * (limits.CUSTOMER_BYTES + 1)})

    assert (refusal(stale)[0], refusal(long)[0]) == (409, 400)
    assert Customer.objects.values_list("name", "notes").get() == ("", "Theirs")


@pytest.mark.usefixtures("each_database")
def test_erasing_a_customer_erases_all_their_cases_and_nobody_elses(api):
    desk, sender = api.publish(d.desk(quiet_window_ms=0)), f"{MARKER} <{MARKER}@example.com>"
    for text in ("One", "Two"):
        Door(api, desk).send(mail(text, sender=sender))
    kept = Door(api, desk).send(mail())
    saved = api.do("/customers", address=f"{MARKER}@example.com", notes=MARKER, blocked=True)["customer"]
    assert send(api, desk, third := mail("Three", sender=sender))["blocked"]

    assert ok(api.client.delete(f"/customers/{saved['customer_id']}"))["cases"] == 2

    assert marked_tables() <= MERGED_LATER
    assert [case["key"] for case in api.get("/cases")["cases"]] == [kept.address["key"]]
    assert AuditLine.objects.filter(text=f"Erased the customer {saved['customer_id']}").exists()
    assert send(api, desk, third)["case"] is None


@pytest.mark.usefixtures("each_database")
def test_blocked_mail_waits_in_sight_until_it_is_let_in(api, console_as):
    desk = api.publish(d.desk(quiet_window_ms=0))
    case = Door(api, desk).send(mail("First", message_id="<one@example.com>"))
    ok(api.client.patch(anna(api), json={"blocked": True}))
    follow_up = mail("Second", in_reply_to="<one@example.com>")

    answers = [send(api, desk, raw) for raw in (follow_up, follow_up, mail("Third", sender="ANNA@example.com"))]

    assert [(one["case"], one["blocked"], one["duplicate"]) for one in answers] == [
        (None, True, False),
        (None, True, True),
        (None, True, False),
    ]
    assert len(case.messages()) == 2
    assert "2 mails from blocked senders" in console_as("viewer").get("/attention?kind=mailbox").text

    third, second = api.get("/blocked-mail")["mails"]
    assert api.do(f"/blocked-mail/{second['mail_id']}/let-in")["case"]["key"] == case.address["key"]
    assert case.messages()[2]["text"] == "Second"
    assert refusal(api.post(f"/blocked-mail/{second['mail_id']}/let-in")) == (404, "blocked_mail_not_found")
    assert send(api, desk, follow_up)["duplicate"]

    ok(api.client.patch(anna(api), json={"blocked": False}))
    assert send(api, desk, mail("Fourth"))["created"]
    assert api.get("/blocked-mail")["mails"] == [third]
    ok(api.client.delete(f"/blocked-mail/{third['mail_id']}"))
    assert "blocked senders" not in console_as("viewer").get("/attention").text


def test_a_name_stays_text_in_pages_mail_headers_and_csv(api, console_as, smtp, deliver):
    smtp.use_for(api)
    subject = d.step("name", action={"kind": "update", "update": {"type": "set", "subject": "For {{ customer.name }}"}})
    api.do("/customers", address="anna@example.com", name=f"{HOSTILE}\r\nBcc: eve@example.com")
    case = Door(api, api.publish(d.desk(subject, d.reply("Hello", after=["name"]), quiet_window_ms=0))).send(mail())
    deliver()

    for path in ("/cases", f"/cases/{case.record()['case_id']}", "/customers", anna(api), f"{anna(api)}/edit"):
        page = console_as("admin").get(path).text
        assert "&lt;script&gt;alert(1)&lt;/script&gt;{{ 7 * 7 }}" in page
        assert "<script>alert" not in page
    ok(case.update("assign", assignee=api.get(anna(api))["customer"]["name"]))  # the one way for a name into a sheet
    sheet = console_as("admin").get("/reports/assignee.csv").content.decode("utf-8-sig")
    assert [row[0][:6] for row in csv.reader(sheet.splitlines())][1:] == ["'=cmd|"]
    (sent,) = smtp.received
    assert (sent.message["To"], sent.message["Bcc"]) == ("anna@example.com", None)
    assert sent.message["Subject"] == f"Re: For {HOSTILE} Bcc: eve@example.com"


def test_notes_that_are_only_put_on_separate_lines_are_saved(api, console_as):
    api.do("/customers", address="anna@example.com", notes="Pays late. Prefers mail.")
    before = json.dumps({"name": "", "notes": "Pays late. Prefers mail.", "values": {}})

    console_as("operator").post(f"{anna(api)}/edit", {"before": before, "notes": "Pays late.\r\nPrefers mail."})

    assert api.get(anna(api))["customer"]["notes"] == "Pays late.\nPrefers mail."


def test_a_customers_page_takes_the_same_queries_for_any_number_of_cases_and_walks_their_index(api, console_as):
    desk, console, counts = api.publish(d.desk()), console_as("admin"), []
    for more in (2, 6):
        for _ in range(more):
            api.case(desk).say("Help", author="anna@example.com")
        path = anna(api)
        with CaptureQueriesContext(connection) as queries:
            assert console.get(path).status_code == 200
        counts.append(len(queries))

    plan = customers.cases_of(Workspace.objects.get(), Customer.objects.get())[:51].explain()

    assert counts[1] <= counts[0]
    assert "cases_of_a_customer" in plan
    assert "TEMP B-TREE" not in plan


def test_adding_a_known_address_renames_nobody(api, console_as):
    console = console_as("operator")
    for name in ("Anna", "Someone else"):
        console.post("/customers/new", {"address": "anna@example.com", "name": name})

    assert list(Customer.objects.values_list("name", flat=True)) == ["Anna"]
