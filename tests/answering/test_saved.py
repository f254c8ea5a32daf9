import re
from html import unescape

import pytest

from tests.desk.conftest import words
from tests.desk.test_case_page import SILENT, path_of
from tests.desk.test_queue import opened
from tests.support.driving import ok, refusal

TAG, CLOSE, MINE = {"type": "tag", "add": ["refund"]}, {"type": "close"}, {"type": "assign", "assignee": "{{ me }}"}
SEND = "/saved-replies/send"


def hidden_in(html):
    form = {}
    for name, value in re.findall(r'type="hidden" name="([^"]+)" value="([^"]*)"', html):
        form.setdefault(name, []).append(unescape(value))
    return form


def dialog_for(maya, reply_id, cases):
    chosen = {"case": [case.record()["case_id"] for case in cases], "reply": reply_id}
    html = maya.html(SEND, **chosen)
    return words(html), hidden_in(html) | chosen


@pytest.mark.parametrize("name", ["[x](http://evil.example)", "{{ 1 + 1 }}", "<b>*Ida*</b>", "http://evil.example"])
def test_a_customers_name_is_neither_markup_nor_evaluated(api, maya, save, name):
    case = api.case(SILENT)
    case.say("Help", author=name)
    reply_id = save("Dear **{{ customer.name }} 1**", {"type": "set", "subject": "For {{ customer.name }}"})

    update = api.get(f"/saved-replies/{reply_id}/filled", case_id=case.record()["case_id"])["update"]
    ok(case.update(update.pop("type"), seen_seq=1, **update))

    shown = re.search(
        '<div class="markdown" dir="auto"><p>Dear <strong>([^<]*) 1</strong></p>', maya.html(path_of(case))
    )
    assert (unescape(shown[1]), case.record()["subject"]) == (name, f"For {name}")


def test_each_selected_case_fares_on_its_own_and_a_second_press_sends_nothing(api, maya, save):
    _, writing, answered, talkative, moved = cases = opened(api, "quiet", "writing", "answered", "long", "moved")
    for _ in range(5):
        talkative.say("More")
    read, form = dialog_for(maya, save("Hi {{ case.key }}", TAG, MINE, CLOSE), cases)
    assert "Help Your reply Hi quiet" in read
    assert "long Left out: It has more to read" in read
    assert read.endswith("Send to 4 cases")
    writing.say("Stop!")
    ok(answered.update("reply", text="Mine", seen_seq=1))
    ok(moved.update("set", requester="other@example.com"))

    first, second = (words(maya.post(SEND, **form).text) for _ in range(2))

    assert "added to 1 of 5 cases" in first
    assert first.count("Not sent, and not changed. Someone has written since") == 2
    assert "moved Not sent, and not changed. Someone has changed whom" in first
    assert ("quiet Reply added" in first, "quiet That had already gone through" in second) == (True, True)
    assert [case.replies() for case in cases] == [["Hi quiet"], [], ["Mine"], [], []]
    states = [(record["status"], record["tags"], record["assignee"]) for record in (case.record() for case in cases)]
    assert states == [("closed", ["refund"], "maya")] + [("open", [], None)] * 4


def test_a_saved_reply_that_changed_after_it_was_shown_is_not_sent(api, maya, save):
    cases, reply_id = opened(api, "a"), save("Sorry")
    _, form = dialog_for(maya, reply_id, cases)
    ok(api.client.put(f"/saved-replies/{reply_id}", json={"name": "Refund", "text": "No", "expected_revision": 1}))
    assert (maya.post(SEND, **form).status_code, cases[0].replies()) == (409, [])


def test_one_that_does_not_fit_a_case_says_why(api, maya, save):
    (case,), reply_id = opened(api, "a"), save("Order {{ case.fields.order }}")
    save("Order {{ case.fields.?order.orValue(case.key) }}", name="Sturdy")
    found = words(maya.html(f"{path_of(case)}/saved-replies"))
    assert "“Refund” does not fit this case. “case.fields.order”" in found
    assert found.endswith("Sturdy Order a")
    assert "Left out: “Refund” does not fit" in dialog_for(maya, reply_id, [case])[0]


def test_a_match_in_the_name_comes_first(api, save):
    save("About your refund", name="Apology")
    save("Money back", name="REFUND done")
    save("Bye", name="Closing")
    assert [one["name"] for one in api.get("/saved-replies", q="refun")["saved_replies"]] == ["REFUND done", "Apology"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"text": "Hi {{ custmer.name }}"}, "nothing is called `custmer`"),
        ({"text": "Hi {{ me"}, "no `}}` closes"),
        ({"text": " "}, "needs a text"),
        ({"updates": [{"type": "set", "priority": "asap"}]}, "`priority`"),
        ({"updates": [{"type": "dismiss"}]}, "cannot follow"),
    ],
)
def test_a_faulty_one_is_refused_with_its_cause(api, given, cause):
    refused = api.client.post("/saved-replies", json={"name": "A", "text": "B"} | given)
    assert (refusal(refused), cause in refused.json()["detail"]) == ((400, "invalid_saved_reply"), True)


def test_nobody_overwrites_a_colleagues_change_or_takes_their_name(api, save):
    reply_id = save("One")
    assert save("One") == reply_id
    assert api.client.post("/saved-replies", json={"name": "refund", "text": "Other"}).status_code == 409
    path, edit = f"/saved-replies/{reply_id}", {"name": "Refund", "expected_revision": 1}
    assert ok(api.client.put(path, json=edit | {"text": "Two"}))["saved_reply"]["revision"] == 2
    assert refusal(api.client.put(path, json=edit | {"text": "Three"})) == (409, "saved_reply_conflict")
    ok(api.client.delete(path))
    assert api.get("/saved-replies")["saved_replies"] == []


def test_the_form_keeps_the_updates_that_it_has_no_field_for(api, maya, save):
    note = {"type": "note", "text": "Sent by {{ me }}"}
    reply_id = save("Hi", note, TAG, CLOSE)
    path = f"/saved-replies/{reply_id}/edit"
    assert "It keeps these updates from the API: Add a note: Sent by {{ me }}." in words(maya.html(path))

    typed = {"name": "Refund", "text": "Hi", "revision": 1, "add": "refund", "assignee": "{{ me }}"}
    assert maya.post(path, afterwards="snooze", snooze_ms="1 h", **typed).status_code == 204

    snooze = {"type": "snooze", "until_ms": "{{ now_ms + 3600000 }}"}
    assert api.get(f"/saved-replies/{reply_id}")["saved_reply"]["updates"] == [TAG, MINE, note, snooze]
    listed = maya.read("/saved-replies")
    assert "Tag refund Assign to whoever sends it Add a note: Sent by {{ me }} Snooze for 1 h" in listed
