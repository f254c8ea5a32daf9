"""A polled mailbox, against Dovecot."""

import json
import select
import socket
import sqlite3
import threading
import time
from contextlib import closing, suppress

import pytest

from console.pages.mail import attention
from goals import tasks
from goals.mail import mailboxes, polling
from goals.mail.models import Mailbox
from goals.models import NO_GOAL, Due
from orchestrations import limits
from orchestrations.models import Orchestration
from orchestrations.tenancy import access
from orchestrations.tenancy.actor import Role
from tests.support.definitions import MINUTE, desk
from tests.support.dovecot import PASSWORD
from tests.support.driving import Api, ok, unique
from tests.support.mails import Door, answer_to, mail
from tests.support.programs import free_port
from tests.support.waiting import wait_until


@pytest.fixture
def user():
    return unique("user")


@pytest.fixture
def form(door, dovecot, user, settings, monkeypatch):
    settings.ALLOWED_PRIVATE_HOSTS = ["127.0.0.1"]
    monkeypatch.setenv("SSL_CERT_FILE", str(dovecot.certificate))
    account = {"host": "127.0.0.1", "port": dovecot.tls_port, "security": "tls", "username": user, "password": PASSWORD}
    orchestration = Orchestration.objects.get(slug=door.id).pk
    return account | {
        "name": "Help",
        "orchestration": orchestration,
        "folder": "INBOX",
        "every_ms": "30 s",
        "enabled": "on",
    }


@pytest.fixture
def add(console_as, form):
    def add_mailbox(**changes):
        response = console_as().post("/settings/mailboxes/new/imap", form | changes)
        assert response.status_code == 302, response.context["form"].errors
        return Mailbox.objects.latest("pk")

    return add_mailbox


@pytest.fixture
def poll(pass_time):
    def poll_when_due(box):
        pass_time(10 * MINUTE)
        tasks.poll_mailbox(NO_GOAL, box.pk)
        box.refresh_from_db()

    return poll_when_due


def failures():
    caller = access.caller_for(access.ensure_member("acme", "admin", Role.ADMIN))
    items = attention.SOURCE.items(caller, "", 10)
    assert attention.SOURCE.counts(caller, 10) == {"mailbox": len(items)}
    return [item.detail for item in items]


@pytest.mark.parametrize("security", ["tls", "starttls", "none"])
def test_unread_mail_is_taken_and_marked_and_nothing_is_erased(door, dovecot, user, add, poll, security):
    dovecot.put(user, mail("Old and read"), flags=r"(\Seen)")
    dovecot.put(user, mail("In the bin"), flags=r"(\Deleted)")
    dovecot.put(user, mail("Waiting"))
    box = add(security=security, port=dovecot.tls_port if security == "tls" else dovecot.port)
    poll(box)
    dovecot.put(user, mail("Read on a phone first"), flags=r"(\Seen)")
    poll(box)
    poll(box)
    assert (box.error, door.texts()) == ("", [["Waiting"], ["Read on a phone first"]])
    assert (dovecot.count(user, "UNSEEN UNDELETED"), dovecot.count(user, "ALL")) == (0, 4)


def test_a_change_of_uidvalidity_loses_no_mail_and_repeats_none(door, dovecot, user, add, poll):
    dovecot.put(user, mail("Read before it was set up"), flags=r"(\Seen)", arrived_at_s=time.time() - 3_600)
    dovecot.put(user, mail("Taken"))
    poll(box := add())
    dovecot.put(user, mail("Read on a phone"), flags=r"(\Seen)", arrived_at_s=time.time() + 60)
    ancient = mail("Ancient, and moved here", date="Mon, 1 Jan 2018 10:00:00 +0000")
    dovecot.put(user, ancient, flags=r"(\Seen)", arrived_at_s=time.time() + 60)
    dovecot.put(user, mail("Unread"))
    dovecot.renumber(user)
    poll(box)
    dovecot.put(user, mail("Read later"), flags=r"(\Seen)")
    poll(box)
    assert sorted(door.texts()) == [["Read later"], ["Read on a phone"], ["Taken"], ["Unread"]]
    assert (box.error, dovecot.count(user)) == ("", 0)


def test_unreadable_and_oversized_mail_is_shown_and_blocks_nothing(door, dovecot, user, add, poll, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_BYTES", limits.MIB)
    many_parts = mail("--b\n\nx\n" * 2_000, "multipart/mixed; boundary=b")
    dovecot.put(user, many_parts, mail("long line\n" * 200_000), mail("Fine"))
    poll(add())
    assert door.texts() == [
        ["[This mail could not be read: it has more than 1,000 parts.]"],
        ["[This mail could not be read: it is larger than 1 MiB. The whole of it is still in Help.]"],
        ["Fine"],
    ]
    assert dovecot.count(user) == 0


def test_two_mails_under_one_id_are_both_kept(door, dovecot, user, add, poll):
    one, two = (mail(text, message_id="<same@example.com>", references="<same@example.com>") for text in ("One", "Two"))
    dovecot.put(user, one, two, two)
    poll(add())
    assert door.texts() == [["One", "Two"]]


def test_a_mail_that_is_not_stored_stays_unread_and_holds_no_other_back(door, dovecot, user, add, poll, monkeypatch):
    box, take = add(), mailboxes.take
    poll(box)
    dovecot.put(user, mail("Cursed"), mail("Fine"))
    with monkeypatch.context() as patch:
        patch.setattr(mailboxes, "take", lambda box, read, raw: take(box, read, raw) if read.text == "Fine" else 1 / 0)
        poll(box)
    assert (door.texts(), dovecot.count(user), len(failures())) == ([["Fine"]], 1, 1)
    poll(box)
    assert (door.texts(), dovecot.count(user), failures()) == ([["Fine"], ["Cursed"]], 0, [])


def test_mail_that_an_archived_orchestration_refuses_stays_unread_and_starves_no_open_case(
    api, door, dovecot, user, add, poll, monkeypatch
):
    box = add()
    dovecot.put(user, mail("One", message_id="<one@example.com>"))
    poll(box)
    api.do(f"/orchestrations/{door.id}/archive")
    monkeypatch.setattr(polling, "TURN_S", -1)  # each poll has time for one mail
    dovecot.put(user, mail("A stranger"), mail("Two", references="<one@example.com>"))
    for _ in range(3):
        poll(box)
    assert (door.texts(), dovecot.count(user), "archived" in box.error) == ([["One", "Two"]], 1, True)


def test_one_worker_polls_a_mailbox_at_a_time(door, dovecot, user, add, poll, monkeypatch):
    box, take, taken = add(), mailboxes.take, []

    def take_while_another_tries(*arguments):
        taken.append(take(*arguments))
        mailboxes.poll_soon(access.caller_for(access.find_member("acme", "admin")), box.mailbox_id)
        tasks.poll_mailbox(NO_GOAL, box.pk)

    monkeypatch.setattr(mailboxes, "take", take_while_another_tries)
    dovecot.put(user, mail())
    poll(box)
    assert (len(taken), box.attempt, Due.objects.get(kind="mailbox").leased_until_ms) == (1, 1, 0)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"password": "wröng"}, "refused the user name or password"),
        ({"password": "wrong"}, "refused the user name or password"),
        ({"folder": "Büro"}, "The folder Büro cannot be opened"),
        ({"host": "localhost"}, "cannot be trusted"),
    ],
)
def test_a_failure_needs_attention_and_the_test_button_names_it(console_as, add, poll, changes, said):
    box = add(**changes)
    poll(box)
    assert said in failures()[0]
    assert said in console_as().post(f"/settings/mailboxes/{box.mailbox_id}/test").content.decode()


def test_a_server_that_is_down_needs_attention(add, poll):
    poll(add(port=(port := free_port())))
    assert failures() == [f"Could not talk to 127.0.0.1:{port}: Connection refused."]


def test_an_unknown_authority_is_not_trusted(add, poll, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    poll(add())
    assert "cannot be trusted" in failures()[0]


def test_a_private_host_must_be_listed(console_as, form, add, poll, settings):
    box = add()
    settings.ALLOWED_PRIVATE_HOSTS = []
    poll(box)
    assert "OUTLAST_ALLOWED_PRIVATE_HOSTS" in failures()[0]
    assert "OUTLAST_ALLOWED_PRIVATE_HOSTS" in console_as().post("/settings/mailboxes/new/imap", form).content.decode()


def test_a_private_host_may_be_listed_with_its_port(add, form, settings):
    settings.ALLOWED_PRIVATE_HOSTS = [f"{form['host']}:{form['port']}"]
    assert add().port == form["port"]


def test_testing_a_form_saves_nothing_and_takes_nothing(console_as, door, dovecot, user, form):
    dovecot.put(user, mail())
    page = console_as().post("/settings/mailboxes/new/imap", form | {"test": ""}).content.decode()
    assert "INBOX has 1 unread mail." in page
    assert (Mailbox.objects.count(), dovecot.count(user), door.cases()) == (0, 1, [])


def test_a_saved_password_is_never_shown_nor_sent_to_another_server(console_as, dovecot, form, add):
    box, admin = add(), console_as()
    path = f"/settings/mailboxes/{box.mailbox_id}"
    assert "sesame" not in box.sealed_password + admin.get(path).content.decode()
    assert "Signed in" in admin.post(path, form | {"password": "", "test": ""}).content.decode()
    moved = form | {"password": "", "port": dovecot.port, "security": "none", "test": ""}
    assert "Enter the password again" in admin.post(path, moved).content.decode()
    assert (console_as("operator").get(path).status_code, console_as(workspace="other").get(path).status_code) == (
        403,
        404,
    )


def test_a_mailbox_that_is_off_is_not_polled(door, dovecot, user, add, poll):
    dovecot.put(user, mail())
    poll(add(enabled=""))
    assert door.cases() == []


def served_desk(server, port, user):
    api = Api(server.api())
    door = Door(api, api.publish(desk(quiet_window_ms=100)))
    box = {"name": "Help", "kind": "imap", "host": "127.0.0.1", "port": port, "security": "none", "username": user}
    server.manage(
        "shell",
        "-c",
        "from orchestrations.tenancy.vault import seal; flow = Orchestration.objects.get();"
        "box = Mailbox.objects.create(workspace=flow.workspace, orchestration=flow,"
        f" sealed_password=seal({PASSWORD!r}), every_ms=1000, **{json.dumps(box)});"
        "from goals.store import due; due.schedule('mailbox', box.pk, box.workspace_id, 0)",
    )
    return door


def test_a_round_trip(make_server, dovecot, smtp, user):
    server = make_server("postgres", env={"OUTLAST_ALLOWED_PRIVATE_HOSTS": "127.0.0.1"}).start()
    door = served_desk(server, dovecot.port, user)
    smtp.use_for(door.api)

    dovecot.put(user, mail("Where is it?", message_id="<first@example.com>"))
    (reply,) = smtp.wait_for(1)
    assert (reply.recipients, reply.text) == (["anna@example.com"], "Re: Where is it?")
    assert (reply.message["In-Reply-To"], reply.message["Subject"]) == ("<first@example.com>", "Re: My order")

    dovecot.put(user, answer_to(reply, "Found it."))
    smtp.wait_for(2)
    (case,) = door.cases()
    ok(case.update("close", seen_seq=4))

    dovecot.put(user, answer_to(smtp.received[1], "It is broken."))
    assert smtp.wait_for(3)[2].text == "Re: It is broken."
    assert door.texts() == [["Where is it?", "Found it.", "It is broken."]]
    assert (case.record()["status"], case.record()["generation"], server.logged_errors()) == ("open", 2, [])


def relay(listener, port, on_store):
    """Passes connections on to Dovecot, but for the first command that marks a mail."""
    with suppress(OSError):
        while True:
            with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:
                while data := (source := select.select([near, far], [], [])[0][0]).recv(65_536):
                    if on_store and b" STORE " in data:
                        on_store = on_store()
                        break
                    (far if source is near else near).sendall(data)


def test_a_kill_between_storing_and_marking_stores_the_mail_once(make_server, dovecot, user):
    server = make_server(env={"OUTLAST_ALLOWED_PRIVATE_HOSTS": "127.0.0.1"}).start()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        door = served_desk(server, listener.getsockname()[1], user)
        dovecot.put(user, mail("Once"))
        threading.Thread(target=relay, args=[listener, dovecot.port, server.process.kill], daemon=True).start()
        server.process.wait(60)
        assert dovecot.count(user) == 1
        with closing(sqlite3.connect(next(server.data_dir.glob("*.sqlite3")))) as database, database:
            assert database.execute("SELECT count(*) FROM mail_mail").fetchone() == (1,)
            database.execute("UPDATE goals_due SET leased_until_ms = 0, sweep_at_ms = 0 WHERE kind = 'mailbox'")
        server.start()
        wait_until(lambda: dovecot.count(user) == 0)
        assert door.texts() == [["Once"]]
        listener.shutdown(socket.SHUT_RDWR)
