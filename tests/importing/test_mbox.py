import pytest
from django.core.management import CommandError

from goals.models import Case, Due
from tests.support.archives import mbox
from tests.support.definitions import SECOND
from tests.support.mails import PNG, attached, mail, multipart, part

OURS = ("--ours", "acme.example")
ASKED_AT_MS = 1_614_589_200_000


def on(day):
    return f"{day} Mar 2021 10:00:00 +0100"


def ours(text, day, to="anna@example.com", **headers):
    return mail(text, sender="Sam <sam@acme.example>", to=to, date=on(day), **headers)


def said(case):
    return [(one["type"], one["author"], one["text"]) for one in case.messages()]


BODY = multipart("mixed", part("It is torn.\nFrom the start."), attached(PNG, "image/png"))
ASKED = mail(*BODY, message_id="<1@example.com>", date=on(1))
ANSWERED = ours(
    "We will mend it.\n\nOn Mon, 1 Mar 2021 at 10:00, Anna Berg <anna@example.com> wrote:\n> It is torn.\n",
    3,
    message_id="<2@acme.example>",
    in_reply_to="<1@example.com>",
)
FORWARDED = ours("Is she a fraud?", 2, to="boss@acme.example", references="<1@example.com>")
CONVERSATION = [
    ("message", "anna@example.com", "It is torn.\nFrom the start."),
    ("note", "sam@acme.example", "Is she a fraud?"),
    ("reply", "sam@acme.example", "We will mend it."),
]


def test_a_thread_is_one_closed_case_whatever_the_order_of_its_mails(each_database, api, door, load, outlast):
    load(mbox(ANSWERED, FORWARDED, ASKED, ASKED), *OURS)

    (case,) = door.cases()
    record, first = case.record(), case.messages()[0]
    assert (record["status"], record["subject"], record["requester"]) == ("closed", "My order", "anna@example.com")
    assert (record["created_at_ms"], first["created_at_ms"], record["tags"]) == (ASKED_AT_MS, ASKED_AT_MS, [])
    assert said(case) == CONVERSATION
    assert api.client.get(f"/cases/{record['case_id']}/attachments/{first['attachments'][0]['id']}").content == PNG
    assert len(api.get("/cases", q="mend")["cases"]) == 1
    assert not Due.objects.exists()
    outlast("verify")


def test_a_later_archive_adds_only_its_new_mails(door, load):
    load(mbox(ASKED), *OURS)
    assert door.cases()[0].record()["tags"] == ["unanswered-when-imported"]
    assert "new cases: 0, updated: 2, already here: 0, messages added: 2" in load(mbox(FORWARDED, ANSWERED), *OURS)
    assert "already here: 1, messages added: 0" in load(mbox(ASKED, FORWARDED, ANSWERED), *OURS)
    assert [(said(case), case.record()["tags"]) for case in door.cases()] == [(CONVERSATION, [])]


def test_the_customers_later_mail_reopens_the_case_and_is_answered(api, door, load, smtp, pass_time, deliver):
    smtp.use_for(api)
    load(mbox(ASKED, ANSWERED), *OURS)
    assert door.post(ASKED.replace(b"\r\n", b"\n")).json()["duplicate"]

    case = door.send(mail("Torn again", in_reply_to="<2@acme.example>", message_id="<3@example.com>"))
    stranger = door.send(mail("Me too", sender="eve@example.com", in_reply_to="<2@acme.example>"))
    pass_time(2 * SECOND)
    deliver()

    assert (case.record()["generation"], len(case.messages()), len(stranger.messages())) == (2, 4, 2)
    sent = {one.message["To"].addresses[0].addr_spec: one for one in smtp.received}
    assert (len(smtp.received), sent["anna@example.com"].message["In-Reply-To"].strip()) == (2, "<3@example.com>")


def test_mail_that_came_in_live_is_not_imported_again(door, load):
    door.send(ASKED)
    assert "new cases: 0, updated: 0, already here: 1" in load(mbox(ASKED), *OURS)


def test_those_who_answer_one_announcement_each_get_their_own_case(door, load):
    news = ours("We have moved", 1, to="anna@example.com, ben@example.com", message_id="<news@acme.example>")
    answers = [
        mail(f"From me, {name}", sender=f"{name}@example.com", in_reply_to="<news@acme.example>", date=on(2))
        for name in ("anna", "ben")
    ]
    load(mbox(news, *answers), *OURS)
    assert sorted(door.texts()) == [["From me, anna"], ["From me, ben"]]


def test_an_archive_is_refused_until_the_desk_is_known(load):
    with pytest.raises(CommandError, match=r"--ours\. The commonest address is help@acme\.example"):
        load(mbox(ASKED, mail(sender="ben@example.com")))
    assert not Case.objects.exists()


def test_a_bad_mail_is_set_aside_and_spam_is_left_out(door, set_aside):
    spam = mail("Buy", x_gmail_labels="Spam,Unread")
    (found,) = set_aside(mbox(mail("Nobody's", sender=None), spam, mail("No date")), *OURS)
    assert (found["place"], found["reason"]) == ("source, line 1", "This mail has no `From` header.")
    assert door.texts() == [["No date"]]


def test_old_cases_come_after_a_customers_live_ones_and_claim_no_decision(api, console_as, door, load):
    door.send(mail(subject="Today"))
    load(mbox(*(mail(subject=f"Day {day}", message_id=f"<{day}@example.com>", date=on(day)) for day in (2, 1))), *OURS)

    path, cases = f"/customers/{api.get('/customers')['customers'][0]['customer_id']}/cases", []
    while page := api.get(path, limit=1, **({"after": cases[-1]["case_id"]} if cases else {}))["cases"]:
        cases += page
    shown = console_as("admin").get(f"/cases/{cases[-1]['case_id']}").text

    assert [case["subject"] for case in cases] == ["Today", "Day 2", "Day 1"]
    assert "Imported without a reply" in shown
    assert "<strong><bdi>Anna Berg</bdi></strong>" in shown
