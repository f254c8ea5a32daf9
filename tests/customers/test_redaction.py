import base64
import json

import pytest
from django.conf import settings

from goals.changes.scenarios import from_case
from goals.deliveries import feed
from goals.mail.models import Mail
from goals.mail.reading.parse import read_mail
from goals.reports import keeping
from goals.retention.masking import Mask
from goals.workers import merges
from orchestrations.tenancy import access
from orchestrations.tenancy.models import Workspace
from tests.effects.agent_desk import LOOK_UP, shown
from tests.effects.helpers import connect_model, connect_tools
from tests.engine.test_children import carry_word
from tests.support import definitions as d
from tests.support.driving import ok, refusal
from tests.support.mails import Door, attached, mail, multipart, part
from tests.support.marks import MARKER, MERGED_LATER, SOUGHT, files_holding_the_marker, marked_tables
from tests.support.outside import calls, says

SECRET = f"Hello,\nmy password is {MARKER} and it does not work any more."


def redact(case, seq, **body):
    return case.api.post(f"/cases/{case.record()['case_id']}/messages/{seq}/redact", **body)


def update(node_id, **body):
    return d.step(node_id, action={"kind": "update", "update": body})


def copying_desk(api):
    """Copies the conversation, whole and in part, by each means that a workflow has."""
    child = api.publish(d.one_run(d.compute("echo", "{{ input }}")))
    call = {"kind": "goal", "orchestration_id": child, "input": {"said": "{{ case.transcript }}"}}
    ask = {"kind": "agent", "conversation": True, "tools": [LOOK_UP]}
    return d.desk(
        d.compute("copy", "{{ case.recent }}"),
        d.compute("each", "{{ item }}", for_each="{{ case.recent.map(one, one.text) }}"),
        update("keep", type="set", summary="{{ case.transcript }}", fields={"last": "{{ case.batch[0].text }}"}),
        d.step("call", action=call),
        d.step("ask", action=ask, after=["call"]),
        d.reply("{{ steps.ask.text }}", after=["ask"]),
        quiet_window_ms=0,
    )


@pytest.mark.usefixtures("each_database")
def test_a_redacted_message_is_in_no_table_whatever_had_copied_it(api, model, tools, subscriber, run_effects, deliver):
    def work(*script):
        model.script = list(script)
        carry_word()
        run_effects()

    subscriber.answer = lambda posted: (400, f"No {MARKER} here")
    api.do("/subscriptions", url=subscriber.url, events=list(feed.GROUPS))
    connect_model(api, model)
    connect_tools(api, tools)
    door = Door(api, api.publish(copying_desk(api)))
    case = door.send(mail("My order 8823 is late", message_id="<one@x>"))
    work(says("Sorry about 8823."))
    log = attached(f"login {MARKER}2 failed".encode(), "text/plain", f"attachment; filename={MARKER}.txt")
    secret = mail(*multipart("mixed", part(f"{SECRET} It is for 8823."), log), in_reply_to="<one@x>", subject=MARKER)
    door.send(secret)
    work(calls(("orders_find", {"id": MARKER.upper()})), says(f"Never send us {MARKER}, or {MARKER}2. 8823 is coming."))
    quoting = base64.encodebytes(f"Any news?\n\nOn Monday Anna wrote:\n> my password is\n> {MARKER}".encode())
    door.send(mail(quoting, in_reply_to="<one@x>", content_transfer_encoding="base64"))
    work(says("None."))
    for number in range(30):  # as far as a snapshot
        ok(case.update("assign", assignee=f"engineer{number}"))
    ok(case.update("tag", add=[MARKER, "late"]))
    ok(case.update("escalate", to="admin"))
    ok(case.update("close", seen_seq=6, reason=f"They sent {MARKER}"))
    case.say("Thanks")
    work(says("Welcome."))
    deliver()
    keeping.take_turn()
    copies = ("goal", "event", "snapshot", "record", "value", "message", "memory", "attachment", "searchtext")
    copies += ("label", "tally")
    assert marked_tables() >= {"mail_mail", "deliveries_delivery", *(f"goals_{name}" for name in copies)}

    assert 4 in ok(redact(case, 3))["also_changed"]

    assert marked_tables() <= MERGED_LATER
    assert api.get("/cases", q=MARKER)["cases"] == []
    assert not any(SOUGHT in read_mail(bytes(one.original)).text for one in Mail.objects.all())
    assert "8823" in read_mail(bytes(Mail.objects.get(seq=1).original)).text
    assert [one["text"] for one in case.messages()[:4]] == [
        "My order 8823 is late",
        "Sorry about 8823.",
        "[redacted]",
        "Never send us [redacted], or [redacted]. 8823 is coming.",
    ]
    assert case.goal().event_types()[-1] == "case.redacted"
    assert ok(api.client.post("/cases/mail", params=case.address, content=secret))["duplicate"]

    case.say("One more thing")
    work(says("Yes?"))
    assert case.replies()[-1] == "Yes?"
    assert ("user", "[redacted]") in shown(model.asked[-1])
    assert SOUGHT not in json.dumps(model.asked[-1].json).lower()


@pytest.mark.django_db(transaction=True)
def test_it_leaves_the_search_index_and_the_files_of_sqlite(api):
    case = api.case(d.desk(quiet_window_ms=0))
    case.say(f"{SECRET} " * 200, subject=f"Password {MARKER}", payload={MARKER: {"card": 4111111111111111}})
    keeping.take_turn()
    assert marked_tables() >= {"goals_case", "goals_search_data", "goals_goalsearch_data"}

    assert not ok(redact(case, 1))["scrub_pending"]

    assert marked_tables() == set()
    assert files_holding_the_marker(settings.DATA_DIR) == []
    assert case.record()["subject"] == "Password [redacted]"
    assert len(api.get("/cases", q="password")["cases"]) == len(api.get("/goals", q="password")["goals"]) == 1


def test_one_file_goes_and_the_message_keeps_its_text_and_its_other_file(api):
    files = (attached(text.encode(), "text/plain", f"attachment; filename={text[:4]}.txt") for text in (MARKER, "kept"))
    case = Door(api, api.publish(d.desk())).send(mail(*multipart("mixed", part("See these"), *files)))
    going, kept = case.messages()[0]["attachments"]

    ok(redact(case, 1, attachment_id=going["id"]))

    assert marked_tables() == set()
    assert [(one["text"], one["attachments"]) for one in case.messages()] == [("See these", [kept])]
    assert read_mail(bytes(Mail.objects.get().original)).files == []
    assert refusal(redact(case, 1, attachment_id=going["id"])) == (404, "attachment_not_found")


def test_a_plain_word_goes_when_it_is_named_and_a_second_press_adds_no_line(api):
    case = api.case(d.desk())
    case.say("I am locked out and my password is swordfish")
    ok(case.update("note", text="Tried Swordfish, no luck"))

    assert [ok(redact(case, 1))["also_changed"] for _ in range(2)] == [[], []]
    assert case.goal().event_types().count("case.redacted") == 1
    assert ok(redact(case, 1, also=["swordfish"]))["also_changed"] == [2]
    assert case.messages()[1]["text"] == "Tried [redacted], no luck"
    assert refusal(redact(case, 3)) == (404, "message_not_found")


def test_it_waits_for_a_step_that_could_write_the_text_back(api):
    case = api.case(d.desk(d.task("look"), quiet_window_ms=0))
    case.say(SECRET)
    task = api.do("/tasks/claim")["task"]

    assert refusal(redact(case, 1))[0] == 409
    assert "case.redacted" not in case.goal().event_types()

    api.do(f"/tasks/{task['task_id']}/complete", lease=task["lease"], output={"found": MARKER})
    ok(redact(case, 1))
    assert marked_tables() <= MERGED_LATER


def test_a_reply_that_is_redacted_before_it_leaves_fails_in_plain_sight(api, smtp, deliver):
    smtp.use_for(api)
    case = Door(api, api.publish(d.desk())).send(mail())
    ok(case.update("reply", text=SECRET, seen_seq=1))

    ok(redact(case, 2))
    deliver()

    assert smtp.received == []
    assert (case.messages()[1]["delivery"]["state"], case.record()["unanswered"]) == ("failed", 1)


def test_a_scenario_that_was_made_of_it_goes_and_no_backtest_reads_the_rest(api):
    case = api.case(desk := api.publish(d.desk(quiet_window_ms=0)))
    case_id = case.say(SECRET)["case"]["case_id"]
    from_case.make(access.caller_for(access.find_member("acme", "admin")), case_id)
    assert "changes_storedscenario" in marked_tables()

    ok(redact(case, 1))

    assert marked_tables() <= MERGED_LATER
    assert [one["verdict"] for one in api.do(f"/orchestrations/{desk}/backtest")["results"]] == ["unknown"]


@pytest.mark.parametrize("pressed_in", [0, 1])
def test_a_message_that_a_merge_has_carried_goes_from_both_cases(api, pressed_in):
    door = Door(api, api.publish(d.desk()))
    file = attached(MARKER.encode(), "text/plain")
    cases = duplicate, survivor = door.send(mail(*multipart("mixed", part(SECRET), file))), door.send(mail())
    ok(duplicate.update("merge", into=survivor.record()["case_id"], seen_seq=1))
    merges.carry(Workspace.objects.get().pk, duplicate.record()["goal_id"])
    assert survivor.messages()[1]["text"] == SECRET

    ok(redact(cases[pressed_in], pressed_in + 1))

    assert marked_tables() <= MERGED_LATER
    assert [case.goal().event_types().count("case.redacted") for case in cases] == [1, 1]


def test_machine_mail_goes_with_the_message_that_was_made_of_it(api):
    case = Door(api, api.publish(d.desk())).send(mail(SECRET, auto_submitted="auto-replied"))
    ok(case.update("from_person"))

    assert ok(redact(case, 2))["also_changed"] == [1]
    assert marked_tables() <= MERGED_LATER


@pytest.mark.parametrize("text", ["message", "tool_started results_through_seq", "model_turn", "orders/find"])
def test_a_message_made_of_the_engines_own_words_breaks_nothing(text):
    mask = Mask()
    mask.add(text)
    own = [{"type": "message"}, {"type": "tool_started", "tool": "orders/find"}, {"results_through_seq": 1}]

    assert mask.json(own) == own


@pytest.mark.parametrize(
    ("said", "copy", "left"),
    [
        ("Card 4111 1111 1111 1111, thanks", "Charged 4111-1111-1111-1111.", "Charged [redacted]."),
        ("Use p@ss-w0rd! to sign in", "Is it P@ss-w0rd?", "Is it [redacted]?"),
        ("I was told that I have diabetes", "> i was told\n> that I have diabetes\nSorry", "> [redacted]\nSorry"),
        ("I was told that I have diabetes", "I have news", "I have news"),
        (
            "Mein Kennwort ist ganz schön geheim",
            "?q=Mein%20Kennwort%20ist%20ganz%20sch%C3%B6n%20geheim",
            "?q=[redacted]",
        ),
        ("Pin 9912", '{"a": "x\\n9912", "b": "9912"}', '{"a":"x\\n[redacted]","b":"[redacted]"}'),
        ("私の暗証番号は1234です", "暗証番号は1234", "[redacted]"),
    ],
)
def test_what_counts_as_a_copy(said, copy, left):
    mask = Mask()
    mask.add(said)

    assert mask.json(copy) == left
