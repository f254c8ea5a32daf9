"""Updates that go with a reply: all are made, or none."""

import json

import pytest

from goals.deliveries.models import MailedReply
from orchestrations.spec.updates import UPDATES
from tests.desk.test_case_page import path_of
from tests.desk.test_queue import opened
from tests.support.definitions import approval, desk, step, task
from tests.support.driving import ok, refusal

TAG, CLOSE = {"type": "tag", "add": ["refund"]}, {"type": "close"}


def test_send_and_close_is_refused_whole_over_an_unseen_message_and_acts_once(each_database, api):
    (case,) = opened(api, "a")
    case.say("And another thing")
    sent = {"text": "Done", "then": [TAG, {"type": "note", "text": "Refunded"}, CLOSE], "idempotency_key": "once"}

    assert refusal(case.update("reply", seen_seq=1, **sent)) == (409, "unseen_messages")
    assert (case.replies(), case.record()["tags"], case.record()["status"]) == ([], [], "open")

    record = ok(case.update("reply", seen_seq=2, **sent))["case"]
    assert (record["status"], record["tags"]) == ("closed", ["refund"])
    assert [message.get("answered_by") for message in case.messages()] == [3, 3, None, None]

    case.say("Back again")
    assert ok(case.update("reply", seen_seq=2, **sent))["case"]["status"] == "open"
    assert case.update("reply", seen_seq=2, **sent | {"then": [CLOSE]}).status_code == 409
    assert case.replies() == ["Done"]


def test_send_and_close_calls_off_no_step_that_was_approved_or_handed_out(api, maya):
    asking = api.publish(desk(step("ask", wait=approval()), task("pay", after=["ask"], acts=True), quiet_window_ms=0))
    approved, undecided, listed = (
        api.case(asking),
        api.case(asking),
        api.case(desk(task("pay", acts=True), quiet_window_ms=0)),
    )
    for case in (approved, listed, undecided):
        case.say("Refund it")
    ok(approved.goal().act("approval", decision="approve"))

    for case in (approved, listed):
        refused = case.update("reply", text="Done", seen_seq=1, then=[CLOSE])
        assert "” has not finished" in refused.json()["detail"]
        pressed = maya.post(f"{path_of(case)}/updates/reply", text="Done", seen_seq=1, closing="true")
        assert "Not sent, and not changed" in pressed.text
        assert (case.replies(), len(case.goal().tasks())) == ([], 1)
        assert "has not been done yet, and closing calls it off" in maya.read(path_of(case))
    assert ok(undecided.update("reply", text="No", seen_seq=1, then=[CLOSE]))["case"]["status"] == "closed"


def test_a_refusal_of_a_later_update_takes_the_reply_back(new_case):
    case = new_case().mail("Help")
    refused = case.update("reply", text="Done", seen_seq=1, then=[TAG, {"type": "snooze", "until_ms": 1}])
    assert "has already passed" in refused.json()["detail"]
    assert (case.replies(), case.record()["tags"], MailedReply.objects.count()) == ([], [], 0)


@pytest.mark.parametrize(
    ("then", "cause"),
    [
        ([CLOSE, TAG], "must come last"),
        ([{"type": "reply", "text": "Again"}], "cannot follow"),
        ([{"type": "set", "priority": "{{ 1 }}"}], "`priority`"),
        ([{"type": "shout"}], ", ".join(UPDATES)),
        ([TAG] * 21, "At most 20"),
    ],
)
def test_what_cannot_follow_is_named(api, then, cause):
    (case,) = opened(api, "a")
    refused = case.update("reply", text="Done", seen_seq=1, then=then)
    assert (refused.status_code, cause in refused.json()["detail"], case.replies()) == (400, True, [])


def test_the_page_does_not_say_closed_of_a_reply_that_had_gone_without_closing(api, maya):
    (case,) = opened(api, "a")
    path, form = f"{path_of(case)}/updates/reply", {"text": "Done", "seen_seq": 1, "once": "1"}
    assert maya.post(path, then="{", **form).status_code == 422
    maya.post(path, **form)

    again = maya.post(path, closing="true", then=json.dumps([TAG]), **form)

    assert "had already gone through. The case is open" in again["HX-Trigger"]
    assert (case.replies(), case.record()["status"]) == (["Done"], "open")
