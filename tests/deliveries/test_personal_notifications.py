"""The bell and mail for an assignment, a mention and a customer's message."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from goals.deliveries import destinations
from goals.deliveries.models import Delivery
from goals.models import BellItem, Notification
from goals.queries import mentions
from goals.store.notifications import BURST_MS
from orchestrations.clock import now_ms
from orchestrations.tenancy import access, members
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Team, User
from tests.support.definitions import HOUR, desk, step
from tests.support.driving import ok
from tests.support.marks import MARKER, MERGED_LATER, marked_tables

ASSIGNED, WROTE = "admin assigned this case to you", "The customer wrote on your case"


@pytest.fixture
def admin(api):
    """With bo and cy, who are the team “Tier 2” and have addresses."""
    caller = access.caller_for(access.ensure_member("acme", "admin", Role.ADMIN))
    people = [access.ensure_member("acme", name, Role.OPERATOR) for name in ("bo", "cy")]
    Team.objects.create(workspace=caller.workspace, name="Tier 2").members.set(people)
    for name in ("bo", "cy"):
        User.objects.filter(username=name).update(email=f"{name}@acme.example")
    return caller


@pytest.fixture
def case(admin, new_case):
    opened = new_case()
    opened.say("Help", subject="Broken\r\nBcc: spy@example.net")
    return opened


def unread():
    rows = BellItem.objects.filter(is_read=False).order_by("notification", "membership")
    return list(rows.values_list("membership__user__username", "notification__text"))


def path_of(case):
    return f"/cases/{case.record()['case_id']}"


def test_an_assignment_rings_once_and_only_for_someone_else(case):
    for assignee in ("admin", "nobody"):
        ok(case.update("assign", assignee=assignee))
    assert not Notification.objects.exists()

    for assignee in ("bo", "Bo"):
        ok(case.update("assign", assignee=assignee))
    assert (unread(), Notification.objects.count()) == ([("bo", ASSIGNED)], 1)

    ok(case.update("assign", assignee="cy"))
    assert unread() == [("cy", ASSIGNED)]


def test_a_team_is_told_until_someone_takes_the_case(case):
    ok(case.update("assign_team", team="tier 2"))
    assert [name for name, _ in unread()] == ["bo", "cy"]

    ok(case.update("assign", assignee="admin"))
    for team in (None, "Tier 2"):
        ok(case.update("assign_team", team=team))
    assert unread() == []


def test_a_workflow_rings_even_for_whoever_set_it_going(api, admin):
    updates = [{"type": "assign", "assignee": "admin"}, {"type": "note", "text": "For @bo"}]
    steps = [step(f"s{n}", action={"kind": "update", "update": one}) for n, one in enumerate(updates)]
    api.case(desk(*steps, quiet_window_ms=0)).say("Help")
    assert sorted(unread()) == [
        ("admin", "The workflow “Answer” assigned this case to you"),
        ("bo", "The workflow “Answer” mentioned you in a note"),
    ]


@pytest.mark.parametrize(
    ("note", "people", "unknown", "unable"),
    [
        ("@bo, and (@CY). Thanks @bo.", ["bo", "cy"], [], []),
        ("@tier-2: @bo", ["bo", "cy"], [], []),
        ("Ask @di@acme.example...", ["di@acme.example"], [], []),
        ("bo@cy.example https://example.com/@bo `@bo` ```\n@cy\n``` @ 5", [], [], []),
        ("@bob. @stranger @robot @bob", [], ["bob", "stranger"], ["robot"]),
    ],
)
def test_whom_a_note_mentions(admin, note, people, unknown, unable):
    access.ensure_member("acme", "di@acme.example", Role.VIEWER)
    access.ensure_member("other", "stranger", Role.ADMIN)
    members.add_service_account(admin, "robot", Role.SERVICE)
    found = mentions.in_note(admin.workspace.pk, note)
    assert (sorted(one.user.username for one in found.people), found.unknown, found.unable) == (people, unknown, unable)


def test_only_a_note_mentions(case):
    case.say("@bo")
    case.answer("@bo")
    ok(case.update("note", text="@admin @cy"))
    assert unread() == [("cy", "admin mentioned you in a note")]


@pytest.mark.usefixtures("each_database")
def test_a_burst_rings_once(case, pass_time):
    ok(case.update("assign", assignee="admin"))
    case.say("Paid", type="payment")
    assert unread() == []
    for text in ("One", "Two"):
        case.say(text)
    assert (unread(), Notification.objects.count()) == ([("admin", WROTE)], 1)

    pass_time(BURST_MS)
    case.say("Anyone?")
    assert (unread(), Notification.objects.count()) == ([("admin", WROTE)], 2)


@pytest.mark.parametrize("update", ["snooze", "close"])
def test_a_message_that_brings_a_case_back_rings_once(case, update):
    ok(case.update("assign", assignee="admin"))
    ok(case.update(update, seen_seq=1, **({"until_ms": now_ms() + HOUR} if update == "snooze" else {})))
    for text in ("One", "Two"):
        case.say(text)
    assert [name for name, _ in unread()] == ["admin"]


def test_a_message_on_a_case_that_nobody_has_asks_nothing_about_people(case):
    with CaptureQueriesContext(connection) as asked:
        case.say("More")
    assert [one for one in asked if "goals_message" in one["sql"]]
    assert not [one for one in asked if "notification" in one["sql"] or "deliveries_contact" in one["sql"]]


@pytest.mark.usefixtures("each_database")
def test_mail_goes_only_to_who_chose_it(admin, case, mail_server, subscriber, deliver, console_as):
    destinations.add_chat(admin, "", subscriber.url, "")
    bo = console_as("operator", user="bo")
    bo.post("/notifications/mail", {"wanted": "on"})
    assert "bo@acme.example" in bo.get("/notifications").text
    ok(case.update("assign", assignee="bo"))
    ok(case.update("note", text="@Tier-2 SECRET"))
    case.say("SECRET")
    bo.post("/notifications/read", {"through": 10**6})
    case.say("More of the same burst")
    deliver()

    assert [sent.text.splitlines()[0] for sent in mail_server.received] == [
        ASSIGNED,
        "admin mentioned you in a note",
        WROTE,
    ]
    for sent in mail_server.received:
        assert (sent.recipients, sent.message["Bcc"]) == (["bo@acme.example"], None)
        assert sent.message["Subject"] == "Notification: Broken Bcc: spy@example.net"
        assert b"SECRET" not in sent.raw
    assert subscriber.received == []

    bo.post("/notifications/mail")
    ok(case.update("note", text="@bo"))
    assert not Delivery.objects.exists()


def test_a_notification_quotes_nobody_and_its_mail_is_erased_with_the_case(admin, new_case, mail_server, console_as):
    console_as("operator", user="bo").post("/notifications/mail", {"wanted": "on"})
    case = new_case()
    case.say("Help", subject=MARKER)
    ok(case.update("assign", assignee="bo"))
    ok(case.update("note", text=f"@bo {MARKER}"))
    case.say(MARKER, author=MARKER)
    assert (len(unread()), marked_tables() & {"goals_notification", "deliveries_delivery"}) == (
        3,
        {"deliveries_delivery"},
    )

    console_as().post(f"{path_of(case)}/erase")
    assert (unread(), marked_tables() - MERGED_LATER) == ([], set())
