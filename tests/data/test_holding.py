"""A restored or imported copy sends nothing until an admin releases it."""

import shutil

import pytest

from goals import tasks
from goals.deliveries import backlog
from goals.deliveries.models import Delivery
from goals.mail.models import Mailbox
from goals.models import NO_GOAL, Due
from goals.store import due
from goals.workers import holding
from orchestrations.clock import now_ms
from orchestrations.models import Orchestration
from orchestrations.tenancy.models import Workspace
from tests.support import definitions as d
from tests.support.driving import Api, refusal
from tests.support.long import long
from tests.support.mails import Door, mail

LOOPBACK = {"OUTLAST_ALLOWED_PRIVATE_HOSTS": "127.0.0.1"}


def start_a_payment(api, subscriber):
    action = {"kind": "http", "method": "POST", "url": f"{subscriber.url}/pay"}
    return api.start(d.one_run(d.step("pay", action=action)), "Refund Anna")


def counts(api):
    return {group["kind"]: group["count"] for group in api.get("/hold")["waiting"]}


def work():
    """Does what the workers would with all that is due."""
    backlog.hint(Delivery.objects.values_list("destination", flat=True))
    for row in Due.objects.filter(kind__in=("effect", "reply", "mailbox", backlog.TURN)):
        tasks.KINDS[row.kind](row.goal_pk, row.number)


@pytest.fixture
def held(api, smtp, subscriber, deliver):
    """A case in a held workspace, in which one of each thing waits to go out."""
    smtp.use_for(api)
    start_a_payment(api, subscriber)
    api.start(d.one_run(d.task("pack")))
    api.do("/subscriptions", url=subscriber.url, events=["replies"])
    case = Door(api, api.publish(d.desk(quiet_window_ms=0))).send(mail())
    holding.hold(Workspace.objects.get(), "Copied it")
    return case


@pytest.mark.usefixtures("each_database")
def test_nothing_leaves_until_it_is_released_and_then_all_of_it_once(api, api_as, held, smtp, subscriber):
    work()
    assert (smtp.received, subscriber.asked, api.do("/tasks/claim", queue="default")["task"]) == ([], [], None)
    assert counts(api) == {"replies": 1, "steps": 1, "tasks": 1, "deliveries": 1}
    assert refusal(api_as("operator").post("/hold/release"))[0] == 403

    api.do("/hold/release")
    work()

    assert (len(smtp.received), len(subscriber.asked)) == (1, 2)
    assert api.do("/tasks/claim", queue="default")["task"]
    assert refusal(api.post("/hold/release")) == (409, "not_held")


def test_a_mailbox_is_not_read(api, held):
    workspace = Workspace.objects.get()
    box = Mailbox.objects.create(
        workspace=workspace, orchestration=Orchestration.objects.last(), kind="imap", host="127.0.0.1", port=1
    )
    due.schedule("mailbox", box.pk, workspace.pk, now_ms())

    tasks.poll_mailbox(NO_GOAL, box.pk)

    assert (Mailbox.objects.get().attempt, counts(api)["mailboxes"]) == (0, 1)


def test_replies_and_deliveries_can_be_set_aside_for_a_person(api, held, smtp, subscriber, console_as):
    admin = console_as()
    assert "This workspace is held" in console_as("viewer").get("/cases").text
    page = admin.get("/settings/hold").text
    assert all(text in page for text in ("anna@example.com", "Refund Anna", "“pack”", "changes something outside"))

    admin.post("/settings/hold/release", {"set_aside": "on"})
    work()

    assert (smtp.received, [asked.path for asked in subscriber.asked]) == ([], ["/hook/pay"])
    assert held.messages()[-1]["delivery"]["state"] == "failed"
    assert "is held" not in admin.get("/cases").text
    api.do(f"/cases/{held.record()['case_id']}/messages/2/resend")
    work()
    assert len(smtp.received) == 1


@pytest.mark.parametrize("way", ["restore", long("import"), "by hand"])
def test_a_copy_starts_held_and_its_original_does_not(make_server, subscriber, tmp_path, way):
    first, second, file = make_server(env=LOOPBACK), make_server("empty", LOOPBACK), tmp_path / "copy"
    headers = first.api().headers
    first.manage(*(["export", "--workspace", "acme"] if way == "import" else ["backup"]), file)
    if way == "by hand":
        second.data_dir.mkdir()
        shutil.copy(file, second.data_dir / "outlast.sqlite3")
    else:
        assert "held" in second.manage(way, file)
    copy = Api(second.start().client(base_url=f"{second.url}/api", headers=headers))
    goal = start_a_payment(copy, subscriber)

    assert f"The step “pay”, which changes something outside  {goal.id}" in second.manage(
        "release", "--workspace", "acme"
    )
    assert "not held" in first.manage("release", "--workspace", "acme")
    assert subscriber.asked == []
    second.manage("release", "--workspace", "acme", "--yes")
    goal.await_status("completed")
    assert len(subscriber.asked) == 1
    assert "not held" in second.manage("release", "--workspace", "acme")
