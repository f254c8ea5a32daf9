import json
import re
from datetime import datetime

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from goals import engine
from goals.kernel.commands import FailReply
from orchestrations.clock import now_ms
from orchestrations.tenancy import access
from tests.desk.conftest import words
from tests.support.definitions import DAY, HOUR, MINUTE, approval, compute, desk, reply, step, task
from tests.support.driving import ok

SILENT = desk(compute("nothing"))
GATED = desk(step("refund", wait=approval()), reply("Refunded", after=["refund"]))


def path_of(case):
    return f"/cases/{case.record()['case_id']}"


def thread(visitor, case, **query):
    return words(re.search(r'<ol class="conversation">(.*)</ol>', visitor.html(path_of(case), **query), re.DOTALL)[1])


def statuses(visitor, case, **query):
    return re.findall(r"Answered|Needed no reply|has it|takes it up|needs a person", thread(visitor, case, **query))


def cursor_of(case):
    return case.goal().projection()["cursor"]


def test_closing_names_an_approved_step_that_it_would_call_off(api, maya, pass_time):
    case = api.case(desk(step("ask", wait=approval()), task("refund", after=["ask"], acts=True)))
    case.say("Refund, please")
    pass_time(MINUTE)
    assert "closing calls it off" not in maya.read(path_of(case))

    ok(case.goal().act("approval", decision="approve"))
    assert "Refund ” has not been done yet, and closing calls it off" in maya.read(path_of(case))


def test_each_message_says_what_became_of_it_and_a_replay_says_what_it_did_then(api, maya, pass_time):
    case, then = api.case(GATED), {}

    def expect(*expected):
        assert statuses(maya, case) == list(expected)
        then[cursor_of(case)] = list(expected)

    case.say("Refund, please")
    expect("takes it up")
    pass_time(MINUTE)
    case.say("Or rather not")
    expect("has it", "needs a person")
    ok(case.goal().act("drop"))
    ok(case.update("reply", text="Refunded", seen_seq=2))
    expect("Answered", "Answered")
    pass_time(MINUTE)
    admin = access.caller_for(access.find_member("acme", "admin"))
    engine.execute_on_case(admin, *case.address.values(), FailReply(3, "No such mailbox"))
    expect("needs a person", "needs a person")
    ok(case.update("dismiss", seen_seq=3))
    expect("Needed no reply", "Needed no reply")

    assert {cursor: statuses(maya, case, cursor=cursor) for cursor in then} == then
    told = ["Refunded", "answered 2 messages together", "No such mailbox"]
    assert re.search(".*".join(["Or rather not", *told]), thread(maya, case))


def test_a_clock_shows_the_hours_that_it_counted_and_what_it_skipped(api, visit, pass_time):
    pass_time(int(datetime.fromisoformat("2099-12-23T15:00Z").timestamp() * 1000) - now_ms())
    hours = {day: [["09:00", "17:00"]] for day in ("mon", "tue", "wed", "thu", "fri")}
    clock = {"clock_id": "resolve", "target_ms": 12 * HOUR, "business_hours": True, "pause_for_customer": True}
    calendar = {"timezone": "UTC", "hours": hours, "holidays": {"country": "DE"}}
    case = api.case(desk(compute("nothing"), calendar=calendar, clocks=[clock]))
    case.say("Help")
    pass_time(HOUR)
    ok(case.update("reply", text="Which order?", seen_seq=1))
    pass_time(DAY - 2 * HOUR)
    case.say("This one")

    assert (
        "Wed 23 Dec 15:00 – 16:00 1 h "
        "Wed 23 Dec 16:00 – Thu 24 Dec 14:00, waiting for the customer paused "
        "Thu 24 Dec 14:00 – 17:00 3 h "
        "Fri 25 Dec, Christmas Day skipped "
        "Mon 28 Dec 09:00 – 17:00 8 h "
        "Until the deadline 12 h"
    ) in visit().read(path_of(case))


def test_the_sum_still_comes_out_after_more_pauses_than_a_clock_remembers(api, maya, pass_time):
    clock = {"clock_id": "resolve", "target_ms": 2 * HOUR, "pause_for_customer": True}
    case = api.case(desk(compute("nothing"), clocks=[clock]))
    for _ in range(25):
        seen_seq = case.say("More")["case"]["last_seq"]
        pass_time(MINUTE)
        ok(case.update("reply", text="And?", seen_seq=seen_seq))
        pass_time(10 * MINUTE)
    case.say("More")

    assert "Earlier pauses −50 min Until the deadline 2 h" in maya.read(path_of(case))


def test_every_update_can_be_made_from_the_page(api, maya):
    case = api.case(SILENT)
    case.say("Help")
    steps = [
        ("assign", {"assignee": "maya"}, "assignee", "maya"),
        ("assign", {"assignee": ""}, "assignee", None),
        ("set", {"priority": "high"}, "priority", "high"),
        ("escalate", {"to": "tier-2"}, "escalated_to", "tier-2"),
        ("take_over", {}, "taken_over", True),
        ("hand_back", {}, "taken_over", False),
        ("note", {"text": "Looking"}, "last_seq", 2),
        ("dismiss", {"seen_seq": 1}, "unanswered", 0),
        ("reply", {"text": "Two\r\nlines", "seen_seq": 1}, "last_seq", 3),
        ("snooze", {"seen_seq": 3, "until_ms": "other", "until": "2099-01-01"}, "snoozed_until_ms", 4070908800000),
        ("snooze", {}, "snoozed_until_ms", None),
        ("close", {"seen_seq": 3, "reason": "Solved"}, "close_reason", "Solved"),
        ("reopen", {}, "status", "open"),
        ("close", {"seen_seq": 3}, "status", "closed"),
        ("note", {"text": "Late"}, "last_seq", 4),
    ]
    for kind, fields, name, value in steps:
        assert maya.post(f"{path_of(case)}/updates/{kind}", **fields).status_code == 204
        assert case.record()[name] == value

    assert case.replies() == ["Two\nlines"]
    assert maya.post(f"{path_of(case)}/updates/take_over").text == "This case is closed."


@pytest.mark.parametrize("kind", ["reply", "dismiss", "close", "snooze"])
def test_nothing_is_done_over_an_unseen_message(api, maya, kind):
    case = api.case(SILENT)
    case.say("Cancel my order")
    later = ["No, keep it", *(f"Thanks {count}!" for count in range(7))]
    for text in later:
        case.say(text)

    fields = {"text": "Cancelled", "until_ms": now_ms() + DAY, "seen_seq": 1}
    stopped = maya.post(f"{path_of(case)}/updates/{kind}", f"{kind}-seen", **fields)

    assert (stopped.status_code, case.record()["unanswered"]) == (409, 9)
    assert re.search(".*".join(later), words(stopped.text))
    assert json.loads(stopped["HX-Trigger"]) == {"case:seen": {"seq": 9}}


def test_a_form_sent_twice_acts_once_and_its_file_is_a_download(api, maya, visit):
    case = api.case(SILENT)
    case.say("Help")
    for _ in range(2):
        file = SimpleUploadedFile("läbel.html", b"<b>Return</b>", "text/html")
        sent = maya.post(f"{path_of(case)}/updates/reply", text="Attached", seen_seq=1, once="then", files=file)
        assert sent.status_code == 204

    (link,) = re.findall(r'href="([^"]*/attachments/[^"]*)"', maya.html(path_of(case)))
    download = maya.client.get(link)
    assert (case.replies(), download.getvalue()) == (["Attached"], b"<b>Return</b>")
    assert download["Content-Disposition"].startswith("attachment")
    stranger = visit("admin", "stranger", "other")
    for path in (link, path_of(case), f"{path_of(case)}?generation=1", f"{path_of(case)}/details"):
        assert stranger.client.get(path).status_code == 404
    assert stranger.post(f"{path_of(case)}/updates/take_over").status_code == 404


def test_editing_the_details_leaves_alone_what_someone_else_changed_meanwhile(api, maya):
    case = api.case(SILENT)
    case.say("Help", subject="Old")
    ok(case.update("set", fields={"order": 1, "stale": True}))
    opened_at = cursor_of(case)
    ok(case.update("set", summary="Theirs", fields={"order": 2, "plan": "Pro"}))

    rows = {"values": '{"order": 1, "stale": true}', "values.1.$name": "seats", "values.1": "yes"}
    maya.post(f"{path_of(case)}/details", generation=1, cursor=opened_at, subject="New", summary="", **rows)

    record = case.record()
    assert (record["subject"], record["summary"]) == ("New", "Theirs")
    assert record["fields"] == {"order": 2, "plan": "Pro", "seats": True}


def test_an_edit_of_line_breaks_alone_is_saved_and_a_browsers_own_are_no_edit(api, maya):
    case = api.case(SILENT)
    case.say("Help", subject="Late\nparcel")
    ok(case.update("set", summary="One. Two.\n"))

    def save(summary):
        opened_at = cursor_of(case)
        maya.post(f"{path_of(case)}/details", generation=1, cursor=opened_at, subject="Lateparcel", summary=summary)
        return cursor_of(case) - opened_at

    assert save("One. Two.\r\n") == 0
    assert save("One.\r\nTwo.") == 1
    assert (case.record()["subject"], case.record()["summary"]) == ("Late\nparcel", "One.\nTwo.")


def test_a_long_conversation_pages_backwards_across_generations(api, maya):
    case = api.case(SILENT)
    for seq in range(1, 61):
        case.say(f"Said {seq}.")
        if seq % 10 == 0 and seq < 60:
            ok(case.update("close", seen_seq=seq, reason=f"After {seq}."))

    def told(**query):
        return re.findall(r"(?:Said|After) \d+", thread(maya, case, **query))

    everything = [
        f"{word} {seq}" for seq in range(1, 61) for word in ["Said", "After"][: 1 + (seq in range(10, 60, 10))]
    ]
    assert "?through=10" in maya.html(path_of(case))
    assert told(through=10) + told() == everything
    assert told(generation=2) == everything[:22]
    assert "A replay is read-only." in maya.read(path_of(case), generation=2)


def test_every_moment_replays_with_no_control_enabled(api, maya, pass_time):
    clock = {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": MINUTE}
    case = api.case(desk(*GATED["nodes"][1]["steps"], clocks=[clock]))
    case.say("Refund, please")
    pass_time(HOUR)
    ok(case.goal().act("approval", decision="approve"))
    ok(case.update("close", seen_seq=2))

    for cursor in range(1, cursor_of(case) + 1):
        page = maya.html(path_of(case), cursor=cursor).partition("<main")[2].partition("</main>")[0]
        acting = re.findall(r"<button[^>]*(?:hx-get|hx-post|data-dialog|primary)[^>]*>", page)
        assert acting
        assert [button for button in acting if " disabled" not in button] == []


@pytest.mark.parametrize(
    ("query", "status"),
    [("cursor=999", 400), ("cursor=0", 410), ("cursor=x", 400), ("generation=9", 404), ("through=-1", 404)],
)
def test_an_address_that_names_no_moment_says_so(api, maya, query, status):
    case = api.case(SILENT)
    case.say("Help")

    assert maya.client.get(f"{path_of(case)}?{query}").status_code == status
