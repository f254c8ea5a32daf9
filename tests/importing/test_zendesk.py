import gzip
import json
import zipfile
from datetime import UTC, datetime

import pytest
from django.core.management import CommandError
from django.test import Client

from goals.deliveries.models import Delivery, Destination, MailedReply
from goals.desk import importing
from goals.models import BellItem, Case, Customer, Due, Goal, Receipt, Tally
from goals.reports import keeping
from goals.reports.facts import QUARTER_MS
from goals.retention import expiry
from orchestrations.clock import now_ms
from orchestrations.tenancy import access
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Team, Workspace
from tests.support.archives import ANNA, ANSWERED, ASKED, NOTED, SAM, comment, ndjson, ticket
from tests.support.definitions import DAY, HOUR, SECOND, desk
from tests.support.driving import ok
from tests.support.mails import mail

CONVERSATION = [
    ("message", "anna@example.com", "My kettle leaks. Grüße"),
    ("note", "Sam Okafor", "Third from this batch"),
    ("reply", "Sam Okafor", "A new one is on its way"),
]
AGAIN = comment(5, ANNA, "This one leaks too")
THANKED = comment(6, SAM, "Refunded")


def march(day):
    return int(datetime(2021, 3, day, 9, tzinfo=UTC).timestamp() * 1000)


def said(case):
    return [(one["type"], one["author"], one["text"]) for one in case.messages()]


@pytest.fixture
def case(api, door):
    return api.case(door.id, "zendesk-1")


def test_a_ticket_is_a_closed_searchable_case_with_its_own_dates_and_people(each_database, api, load, case, outlast):
    access.ensure_member("acme", SAM["email"], Role.OPERATOR)
    Team.objects.create(workspace=Workspace.objects.get(), name="Returns")
    printed = load(ndjson(ticket(satisfaction_rating={"score": "good", "comment": "Quick"})))

    assert "Read 1 tickets" in printed
    assert "new cases: 1, updated: 0, already here: 0, messages added: 3" in printed
    record = case.record()
    assert (record["status"], record["close_reason"], record["created_at_ms"]) == ("closed", "imported", march(1))
    assert (record["subject"], record["priority"], record["tags"]) == ("Leaking kettle", "high", ["kettle", "warranty"])
    assert (record["requester"], record["rating"]["score"]) == ("anna@example.com", "good")
    assert (record["fields"]["zendesk_77"], record["fields"]["zendesk_group"]) == ("A-1042", "Returns")
    assert (record["assignee"], record["team"]) == (SAM["email"], "Returns")
    assert said(case) == CONVERSATION
    assert [one["created_at_ms"] for one in case.messages()] == [march(1), march(2), march(3)]
    assert list(Customer.objects.values_list("address", "name")) == [("anna@example.com", "Anna Berg")]
    assert [found["key"] for found in api.get("/cases", q="grüße")["cases"]] == ["zendesk-1"]
    outlast("verify")


def test_nothing_runs_and_nothing_is_sent(api, load, case, smtp, pass_time, deliver):
    smtp.use_for(api)
    groups = ["messages", "replies", "goal_ends"]
    Destination.objects.create(workspace=Workspace.objects.get(), kind="subscription", events=groups)
    access.ensure_member("acme", SAM["email"], Role.OPERATOR)  # who is the assignee
    mention = comment(7, SAM, f"For @{SAM['email']}") | {"public": False}

    load(ndjson(ticket(status="open")))
    load(ndjson(ticket(comments=[ASKED, NOTED, ANSWERED, AGAIN, mention], status="open")))

    assert [model.objects.count() for model in (Delivery, MailedReply, BellItem, Due)] == [0, 0, 0, 0]
    pass_time(DAY)
    deliver()
    assert (smtp.received, len(case.replies()), case.record()["clocks"][0]["state"]) == ([], 1, "idle")


def test_a_repeat_adds_only_what_is_new_and_an_older_export_undoes_nothing(load, case, outlast):
    first = ndjson(ticket(comments=[ASKED], status="new"))
    assert "in Needs a reply since the customer waits: 1" in load(first)
    assert (case.record()["status"], Case.objects.get().unanswered) == ("closed", 1)
    assert "open-when-imported" in case.record()["tags"]
    assert "already here: 1, messages added: 0" in load(first)

    assert "updated: 1, already here: 0, messages added: 2" in load(ndjson(ticket(subject="Kettle")))
    before = case.record()
    assert "already here: 1" in load(first)

    assert (case.record(), said(case)) == (before, CONVERSATION)
    assert (before["subject"], before["tags"], Case.objects.get().unanswered) == ("Kettle", ["kettle", "warranty"], 0)
    outlast("verify")


def test_an_interrupted_import_keeps_whole_cases_and_the_same_command_does_the_rest(door, load, monkeypatch):
    source, attach = ndjson(*map(ticket, (1, 2, 3))), importing._attach

    def stop_in_the_second(*args, **named):
        if Case.objects.count() == 2:
            raise KeyboardInterrupt
        attach(*args, **named)

    with monkeypatch.context() as patch:
        patch.setattr(importing, "_attach", stop_in_the_second)
        with pytest.raises(CommandError, match="the same command does the rest"):
            load(source)

    assert "new cases: 2, updated: 0, already here: 1" in load(source)
    assert [said(case) for case in door.cases()] == [CONVERSATION] * 3


def test_bad_records_are_set_aside_with_their_reasons(api, door, load, set_aside):
    api.case(door.id, "zendesk-5").say("Mine")
    unsure = {name: value for name, value in NOTED.items() if name != "public"}
    records = [ticket(1), '{"id": 2, "subj', ticket(3, created_at="03/01/2021"), ticket(4, [ASKED, unsure]), ticket(5)]

    found = set_aside(ndjson(*records, "[7]", ticket(6)))

    assert [(one["place"], one["reason"][:31]) for one in sorted(found, key=lambda one: one["place"])] == [
        ("source, line 2", "This is not JSON: Unterminated "),
        ("source, line 3", "`created_at` is '03/01/2021': I"),
        ("source, line 4", "`comments.1.public` is missing."),
        ("source, line 5", "Another case has the key `zende"),
        ("source, line 6[0]", "This is not a ticket or a user:"),
    ]
    assert records[3] in [one["record"] for one in found]
    assert sorted(Case.objects.values_list("key", flat=True)) == ["zendesk-1", "zendesk-5", "zendesk-6"]


def test_comments_that_zendesk_left_out_are_reported_and_can_follow(load, set_aside, case):
    (found,) = set_aside(ndjson(ticket() | {"comments": [{"error": "MaximumCommentsSizeExceeded"}]}))
    assert "MaximumCommentsSizeExceeded" in found["reason"]
    assert said(case) == CONVERSATION[:1]
    load(ndjson(ticket()))
    assert said(case) == CONVERSATION


def _as_the_api_gives_it():
    flat = {name: value for name, value in ticket().items() if name not in ("requester", "submitter", "assignee")}
    return json.dumps({"tickets": [flat | {"requester_id": 11, "assignee_id": 21}], "users": [ANNA, SAM]}, indent=2)


@pytest.mark.parametrize(
    "source",
    [
        gzip.compress(ndjson(ticket())),
        ndjson(ticket()).decode().replace("\n", "\r\n").encode("utf-16"),
        json.dumps([ticket()], indent=1).encode("utf-8-sig"),
        _as_the_api_gives_it().encode(),
    ],
    ids=["gzip", "windows", "array", "api"],
)
def test_other_forms_of_the_export_give_the_same_case(load, case, source):
    load(source)
    assert said(case) == CONVERSATION


def test_the_export_of_users_tells_a_customers_colleague_from_an_agent(case, outlast, tmp_path):
    ben = {"id": 12, "name": "Ben", "email": "ben@example.com", "role": "end-user"}
    with zipfile.ZipFile(tmp_path / "tickets.zip", "w") as bundle:
        bundle.writestr("export.json", ndjson(ticket(comments=[ASKED, comment(2, ben, "Mine too")])))
    (tmp_path / "users.json").write_bytes(ndjson(ben))
    outlast("import", "--workspace", "acme", tmp_path / "tickets.zip", tmp_path / "users.json")
    assert said(case)[1] == ("message", "ben@example.com", "Mine too")


def test_later_mail_reopens_the_case_with_a_fresh_clock_and_only_that_is_reported(door, load, case, pass_time, outlast):
    load(ndjson(ticket(comments=[ASKED, NOTED, ANSWERED, AGAIN], status="open"), ticket(2, [AGAIN, THANKED])))
    began_ms = now_ms()

    assert door.send(mail("Hello?", references="<asked@example.com> <x@zendesk.com>")).address == case.address

    assert case.record()["clocks"][0]["deadline_at_ms"] >= began_ms + HOUR
    pass_time(2 * SECOND)
    assert said(case)[-1][::2] == ("reply", "Re: Hello?")
    outlast("verify")
    keeping.take_turn()
    tallies = Tally.objects.filter(span_ms=QUARTER_MS)
    assert list(tallies.filter(start_ms__lt=began_ms - HOUR).values_list("figures")) == []
    counted = {name.split()[0] for tally in tallies for name in json.loads(tally.figures)}
    assert counted & {"started", "reopened", "messages", "first_reply", "resolution"} == {"reopened", "messages"}


def test_only_what_comes_after_the_import_says_whether_its_sender_is_verified(door, load, case):
    load(ndjson(ticket(comments=[ASKED, ANSWERED, AGAIN])))
    client, path = Client(), f"/cases/{case.record()['case_id']}"
    client.force_login(access.find_member("acme", "admin").user)
    assert "verified" not in client.get(path).text

    door.send(mail("Hello?", references="<asked@example.com>"))

    assert client.get(path).text.count("Sender not verified") == 1


def test_a_later_export_adds_notes_to_a_case_that_has_gone_on_here(load, case, pass_time, outlast):
    load(ndjson(ticket()))
    case.say("Hello?")
    assert "added as notes" in load(ndjson(ticket(comments=[ASKED, NOTED, ANSWERED, THANKED])))
    assert said(case)[-1] == ("note", "Sam Okafor", "[A reply imported from Zendesk]\n\nRefunded")
    assert Case.objects.get().unanswered == 1
    outlast("verify")


def test_a_person_can_answer_a_customer_who_was_still_waiting(api, load, case, smtp, deliver, outlast):
    smtp.use_for(api)
    load(ndjson(ticket(comments=[ASKED], status="open")))

    ok(case.update("reply", text="Sorry for the wait", seen_seq=1))
    deliver()

    (sent,) = smtp.received
    assert (sent.message["In-Reply-To"].strip(), case.record()["unanswered"]) == ("<asked@example.com>", 0)
    assert not case.record()["clocks"][0]["breached"]
    outlast("verify")


def test_a_draft_can_be_tried_on_an_imported_case_and_a_backtest_leaves_it_out(api, door, load, case):
    load(ndjson(ticket()))
    tried = api.do(f"/orchestrations/{door.id}/try", case_id=case.record()["case_id"])
    assert [deed["text"] for deed in tried["deeds"]] == ["Re: My kettle leaks. Grüße"]
    assert api.do(f"/orchestrations/{door.id}/backtest")["total"] == 0


def test_retention_counts_from_the_import_and_what_was_erased_does_not_come_back(api, load, case):
    load(ndjson(ticket()))
    workspace_pk = Workspace.objects.get().pk
    assert [expiry.expired_cases(workspace_pk, now_ms() + span).count() for span in (-DAY, DAY)] == [0, 1]

    ok(api.client.delete(f"/cases/{case.record()['case_id']}"))

    assert "deleted here before: 1" in load(ndjson(ticket()))
    assert not Case.objects.exists()


def test_imported_cases_move_with_their_workspace(api_as, door, load, outlast, tmp_path):
    load(ndjson(ticket()))
    outlast("export", "--workspace", "acme", tmp_path / "acme.jsonl")
    Workspace.objects.all().delete()
    Receipt.objects.all().delete()
    outlast("import", tmp_path / "acme.jsonl")
    assert "already here: 1" in load(ndjson(ticket()))
    outlast("verify")


def test_the_case_and_its_goal_can_be_shown_at_every_cursor(load, case):
    load(ndjson(ticket(comments=[ASKED], status="open")))
    load(ndjson(ticket(satisfaction_rating={"score": "bad"})))
    client, goal = Client(), Goal.objects.get()
    client.force_login(access.find_member("acme", "admin").user)
    for cursor in range(1, goal.cursor + 1):
        assert case.goal().projection(cursor=cursor)["cursor"] == cursor
        assert client.get(f"/goals/{goal.goal_id}", {"cursor": cursor}).status_code == 200
        page = client.get(f"/cases/{case.record()['case_id']}", {"cursor": cursor}).text
        assert ("My kettle leaks" in page) == (cursor > 1)


def test_it_says_what_is_missing_before_it_imports_anything(api, door, load):
    with pytest.raises(CommandError, match="no ticket and no mail"):
        load(ndjson(ANNA))
    api.publish(desk(), "second")
    with pytest.raises(CommandError, match="Pass --orchestration"):
        load(ndjson(ticket()))
    assert "Imported into `second`" in load(ndjson(ticket()), "--orchestration", "second")
