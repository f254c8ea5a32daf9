"""Whom a reply goes to, which mail is a bounce of one, and what stays of an erased case's mail."""

from importlib import import_module

import pytest
from django.apps import apps

from goals.mail.models import ErasedMail, Mail
from goals.models import SearchText
from tests.support.definitions import HOUR, desk, reply
from tests.support.driving import ok
from tests.support.mails import Door, answer_to, delivery_report, mail, multipart, part
from tests.support.smtp import SmtpServer


def deliveries(case):
    return [message["delivery"]["state"] for message in case.messages() if message["type"] == "reply"]


def test_a_forms_customer_is_answered_and_joins_only_by_our_reply(door, smtp, settle):
    form = {"sender": "noreply@shop.example", "reply_to": "Anna <anna@example.com>"}
    case = door.send(mail("One", message_id="<one@shop.example>", **form))
    settle()
    door.send(mail("Forged", in_reply_to="<one@shop.example>", **form))
    door.send(answer_to(smtp.received[0], "Two", **form))
    assert (smtp.received[0].recipients, door.texts()) == (["anna@example.com"], [["One", "Two"], ["Forged"]])
    first, _, second = case.messages()
    assert (first["author"], first["payload"]["mail"]["relayed_by"]) == ("anna@example.com", "noreply@shop.example")
    assert [said["payload"]["mail"]["answers_our_reply"] for said in (first, second)] == [False, True]


@pytest.mark.parametrize("sender", ["Do_Not_Reply@shop.example", "Help+form@acme.example"])
def test_the_desk_mails_neither_itself_nor_a_no_reply_address(door, smtp, settle, sender):
    case = door.send(mail(sender=sender))
    settle()
    ok(case.update("reply", text="By hand", seen_seq=case.record()["last_seq"]))
    settle()
    assert (smtp.received, case.record()["unanswered"], deliveries(case)[-1]) == ([], 1, "failed")


def test_only_a_person_answers_a_mail_that_forbids_automatic_replies(door, smtp, settle):
    case = door.send(mail(auto_submitted="auto-generated"))
    settle()
    assert (smtp.received, case.record()["unanswered"]) == ([], 1)
    ok(case.update("reply", text="By hand", seen_seq=case.record()["last_seq"]))
    settle()
    assert [sent.text for sent in smtp.received] == ["By hand"]


def test_an_international_address_is_one_sender_and_is_answered(door, smtp, settle):
    door.send(mail("One", sender="Jörg <jörg@bücher.example>", message_id="<one@example.com>"))
    door.send(mail("Two", sender="jo\u0308rg@xn--bcher-kva.example", in_reply_to="<one@example.com>"))
    settle()
    assert (door.texts(), smtp.received[0].recipients) == ([["One", "Two"]], ["jörg@xn--bcher-kva.example"])
    assert "To: jörg@xn--bcher-kva.example\r\n".encode() in smtp.received[0].raw


def test_a_server_without_smtputf8_fails_the_reply_and_says_why(api, door, settle):
    old = SmtpServer(enable_SMTPUTF8=False).start()
    try:
        old.use_for(api)
        case = door.send(mail(sender="jörg@example.com"))
        settle()
    finally:
        old.stop()
    assert "SMTPUTF8" in case.messages()[1]["delivery"]["error"]


def test_history_is_what_the_case_holds_also_in_a_quotation_of_a_quotation(door, smtp, settle):
    door.send(mail("Where is my lamp?"))
    settle()
    head = "From: Acme <help@acme.example>\nSent: 4 January 2027 10:02\nTo: Anna Berg\nSubject: Re: My order"
    second = f"See below.\n\n{head}\n\n{smtp.received[0].text}\nOrder 5521"
    door.send(mail(second, message_id="<two@example.com>", in_reply_to=smtp.received[0].message["Message-ID"]))
    third = f"Well?\n\nAm 05.01.2027 um 09:00 schrieb Anna Berg:\n\n{second}"
    door.send(mail(third, in_reply_to="<two@example.com>"))
    assert door.texts() == [["Where is my lamp?", "See below.\n\nOrder 5521", "Well?"]]


def test_mail_that_names_our_reply_is_a_bounce_by_its_sender_in_any_language(door, smtp, settle):
    def enclosing(said, **headers):
        return lambda sent: mail(*multipart("mixed", part(said), part(sent.raw, "message/rfc822")), **headers)

    def answering(said, **headers):
        return lambda sent: mail(said, in_reply_to=sent.message["Message-ID"], **headers)

    def mentioning(said, **headers):
        return lambda sent: mail(f"{said} {sent.message['Message-ID'].strip('<> ')}.", **headers)

    mails = [
        ("failed", answering("Vastaanottajaa ei löydy.", sender="post_master@example.com")),
        ("failed", answering("宛先が見つかりません", sender="no-reply@example.com")),
        ("failed", enclosing("Adresat nie istnieje.", sender="Postmaster@example.com", reply_to="it@example.com")),
        ("failed", enclosing("Ukendt modtager.", sender="scanner@example.com", return_path="<>")),
        ("failed", mentioning("Não foi possível entregar", sender="<>")),
        ("failed", answering("Zu lange verzögert: 554 5.4.7", sender="postmaster@example.com")),
        ("sent", answering("Die Zustellung verzögert sich.", sender="postmaster@example.com")),
        ("sent", enclosing("Доставка задерживается.", sender="mailer-daemon@example.com")),
        ("sent", enclosing("Bado tunajaribu. 451 4.4.1", sender="mailer-daemon@example.com")),
        ("sent", answering("I am away.", return_path="<>")),
        ("sent", enclosing("Is this from you?", sender="bo@example.com")),
    ]
    cases = [door.send(mail(sender=f"customer{number}@example.com")) for number in range(len(mails))]
    settle()
    for number, (_, written) in enumerate(mails):
        door.send(written(next(sent for sent in smtp.received if sent.recipients == [f"customer{number}@example.com"])))
    assert [deliveries(case) for case in cases] == [[state] for state, _ in mails]


def test_a_postmaster_who_is_the_customer_can_answer_our_reply(door, smtp, settle):
    case = door.send(mail("One", sender="postmaster@example.com"))
    settle()
    door.send(answer_to(smtp.received[0], "It was not delivered.", sender="postmaster@example.com"))
    assert (door.texts(), deliveries(case)) == ([["One", "It was not delivered."]], ["sent"])


@pytest.mark.parametrize("query", ["marit solheim", "lodz", "ŁÓDŹ", "tromso", "bücher", "aero", "kirmizi"])
def test_search_finds_the_senders_name_and_plain_letters(api, door, query):
    door.send(mail("Łódź, Ærø, kırmızı", sender="Marit Solheim <ms@bücher.example>", subject="Tromsø"))
    door.send(mail())
    assert [case["key"] for case in api.get("/cases", q=query)["cases"]] == ["mail-1001"]


def test_the_migration_cuts_the_terms_of_stored_cases_as_new_ones_are_cut(door):
    door.send(mail("Łódź", sender="Marit Solheim <ms@example.com>", subject="Ærø"))
    door.send(mail())
    fresh = list(SearchText.objects.order_by("pk").values_list("terms", flat=True))
    SearchText.objects.exclude(terms__contains="_order").update(terms="stale")
    import_module("goals.migrations.0003_second_format").index_again(apps, None)
    assert list(SearchText.objects.order_by("pk").values_list("terms", flat=True)) == fresh


def stored_by_an_older_reader():
    Mail.objects.update(fingerprint="0" * 64)


def test_a_copy_of_a_mail_that_an_older_reader_stored_is_a_duplicate(door):
    door.send(raw := mail())
    stored_by_an_older_reader()
    assert ok(door.post(raw))["duplicate"]


@pytest.mark.parametrize("message_id", ["<one@example.com>", None])
def test_an_erased_cases_mail_stays_erased_and_the_customer_can_write_anew(api, door, smtp, settle, message_id):
    case = door.send(raw := mail(message_id=message_id))
    settle()
    stored_by_an_older_reader()
    assert api.client.delete(f"/cases/{case.record()['case_id']}").is_success
    for again in (b"Received: by mx\r\n" + raw, smtp.received[0].raw, delivery_report(smtp.received[0].raw)):
        assert ok(door.post(again)) == {"case": None, "created": False, "duplicate": True}
    assert "example" not in str(list(ErasedMail.objects.values()))
    door.send(mail("Something new", message_id=message_id))
    assert door.texts() == [["Something new"]]


def test_no_nudge_is_mailed_where_the_mail_forbids_an_automatic_reply(api, smtp, settle, pass_time):
    ping = {"clock_id": "reply", "starts": "open", "stops": "close", "target_ms": HOUR}
    graph = desk(reply("We are on it", interim=True), quiet_window_ms=0)
    graph["edges"].append({**graph["edges"][0], "edge_id": "late", "transition_key": "late"})
    graph["case"]["clocks"] = [ping | {"ladder": [{"offset_ms": 0, "raise": "late"}]}]
    door = Door(api, api.publish(graph))
    form = door.send(mail(auto_submitted="auto-generated"))
    door.send(mail(sender="bo@example.com"))
    pass_time(HOUR)
    settle()
    assert [sent.recipients for sent in smtp.received] == [["bo@example.com"]] * 2
    assert ([message["type"] for message in form.messages()], form.record()["unanswered"]) == (["message", "late"], 1)


@pytest.mark.parametrize("is_closed", [False, True])
def test_one_click_says_that_machine_mail_is_a_persons(api, door, smtp, settle, console_as, is_closed):
    case, operator = door.send(mail("My lamp broke", precedence="bulk", message_id="<m@x>")), console_as("operator")
    case_id = case.record()["case_id"]
    views = {view: case_id in operator.get(f"/cases?view={view}").text for view in ("open", "machines")}
    assert views == {"open": False, "machines": True}
    if is_closed:
        ok(case.update("close", seen_seq=1))
    assert "This is a person" in operator.get(f"/cases/{case_id}").text

    assert [operator.post(f"/cases/{case_id}/mails/1/person").status_code < 400 for _ in range(2)] == [True, True]

    settle()
    record = case.record()
    assert (record["status"], record["unanswered"], record["requester"]) == ("open", 1, "anna@example.com")
    assert "This is a person" not in operator.get(f"/cases/{case_id}").text
    assert case_id not in operator.get("/cases?view=machines").text
    assert case.update("from_person").status_code == 409
    ok(case.update("reply", text="Sorry", seen_seq=2))
    settle()
    assert [(sent.text, sent.message["In-Reply-To"]) for sent in smtp.received] == [("Sorry", "<m@x>")]
