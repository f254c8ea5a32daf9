"""A duplicate closes, and its survivor goes on for both."""

import json
import re

import pytest
from django.db import connection

from goals import tasks
from goals.kernel.parcels import WITHHELD
from goals.models import NO_GOAL, Case, Due
from goals.retention import expiry
from orchestrations.clock import now_ms
from orchestrations.tenancy import access
from orchestrations.tenancy.models import Workspace
from tests.support.definitions import DAY, HOUR, MINUTE, SECOND, compute, desk, reply, step
from tests.support.driving import ok, refusal
from tests.support.mails import Door, answer_to, attached, mail, multipart, part

ANNA, BOB = {"requester": "anna@example.com"}, {"requester": "bob@example.com"}
REPLY_CLOCK = {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": 4 * HOUR}
SILENT = desk(compute("nothing"), clocks=[REPLY_CLOCK | {"by_priority": {"low": 9 * HOUR}}])


def carry():
    while due := Due.objects.filter(kind="merge").order_by("goal").first():
        assert due.failures == 0
        tasks.carry_merge(due.goal_pk, due.number)


def merge(duplicate, survivor, **fields):
    ok(duplicate.update("merge", into=survivor.record()["case_id"], **fields))
    carry()


def cases(api, spec, **customers):
    """Cases by their keys, each with one message, which is its key."""
    name = api.publish(spec)
    opened = [api.case(name, key) for key in customers]
    for case, (key, customer) in zip(opened, customers.items(), strict=True):
        case.say(key, **customer)
    return opened


def waiting(case):
    theirs = [one for one in case.messages() if one["type"] == "message"]
    return [one["text"] for one in theirs if not (one["answered_by"] or one["dismissed"] or one.get("moved_to"))]


def answer(case, text):
    return case.update("reply", text=text, seen_seq=case.record()["last_seq"])


def page(case):
    return f"/cases/{case.record()['case_id']}"


def erase(api, case):
    assert api.client.delete(page(case)).is_success


def test_the_survivor_answers_both_threads_once_with_their_files(api, smtp, pass_time, deliver, maya):
    smtp.use_for(api)
    door = Door(api, api.publish(desk(quiet_window_ms=1_000)))
    first = door.send(mail("First"))
    pass_time(2 * SECOND)
    deliver()
    second = door.send(mail("Second"))

    merge(first, second)
    files = multipart("mixed", part("Third"), attached(b"bytes", "text/plain; name=log.txt"))
    door.send(mail(*files, in_reply_to=smtp.received[0].message["Message-ID"].strip()))
    carry()
    pass_time(2 * SECOND)
    deliver()

    closed = first.record()
    assert (closed["close_reason"], closed["merged_into"]) == ("merged", second.record()["case_id"])
    assert (closed["generation"], closed["unanswered"], second.record()["unanswered"]) == (1, 0, 0)
    assert [sent.text for sent in smtp.received] == ["Re: First", "Re: Second + Third"]
    (file,) = second.messages()[1]["attachments"]
    assert api.client.get(f"{page(second)}/attachments/{file['id']}").content == b"bytes"
    shown = maya.read(page(second))
    assert (shown.count("Re: First"), shown.count("log.txt")) == (1, 1)
    assert f"admin merged {closed['key']} into this case" in shown
    assert f"Moved to {second.address['key']}" in maya.read(page(first))
    assert refusal(answer(first, "Here")) == (409, "case_merged")


def test_events_go_on_down_a_chain_and_reopen_a_survivor_that_has_closed(api, pass_time):
    a, b, c = cases(api, SILENT, a=ANNA, b=ANNA, c=ANNA)
    ok(a.update("merge", into="b"))
    carry()
    ok(b.update("merge", into="c"))
    ok(c.update("close", seen_seq=1))
    carry()
    assert (c.record()["status"], waiting(c)) == ("open", ["b", "a"])

    ok(c.update("close", seen_seq=3))
    for _ in range(2):
        a.say("Late", event_id="late")
    a.say("", type="solved")
    carry()

    assert [(one["type"], one["text"]) for one in c.messages()[3:]] == [("message", "Late"), ("solved", "")]
    assert [case.record()["unanswered"] for case in (a, b, c)] == [0, 0, 1]


def test_more_than_one_parcel_arrives_in_order(api, monkeypatch):
    monkeypatch.setattr("goals.kernel.parcels.MESSAGES_PER_PARCEL", 2)
    a, b = cases(api, SILENT, a=ANNA, b=ANNA)
    for text in "123":
        a.say(text)
    ok(a.update("merge", into="b"))
    for text, kind in zip("456", ["unheard_of", "message", "unheard_of"], strict=True):
        a.say(text, type=kind)
    carry()

    assert "".join(one["text"] for one in b.messages()) == "ba123456"


def test_the_earlier_deadline_holds_until_its_message_is_answered(api, pass_time):
    (old,) = cases(api, SILENT, old=ANNA)
    owed_at_ms = now_ms() + 4 * HOUR
    pass_time(HOUR)
    new = api.case(old.address["orchestration_id"])
    new.say("Again", **ANNA)

    merge(old, new)
    ok(new.update("set", priority="low"))
    assert new.record()["clocks"][0]["deadline_at_ms"] == owed_at_ms

    ok(answer(new, "Both"))
    new.say("More")
    assert new.record()["clocks"][0]["deadline_at_ms"] == now_ms() + 9 * HOUR


def test_a_first_reply_clock_runs_again_for_a_duplicate_that_had_no_reply(api, pass_time):
    duplicate, survivor = cases(
        api, desk(compute("nothing"), clocks=[REPLY_CLOCK | {"starts": "open"}]), a=ANNA, b=ANNA
    )
    owed = duplicate.record()["clocks"]
    ok(answer(survivor, "Yours"))
    pass_time(HOUR)

    merge(duplicate, survivor)

    assert survivor.record()["clocks"] == owed


def test_different_customers_are_merged_only_knowingly_and_never_shown_each_others_words(
    api, api_as, smtp, pass_time, deliver, maya
):
    smtp.use_for(api)
    door = Door(api, api.publish(desk(reply("{{ case.transcript }}"), quiet_window_ms=1_000)))
    annas, bobs = door.send(mail("Mine")), door.send(mail("Secret one", sender=BOB["requester"], subject="Secret"))
    assert refusal(bobs.update("merge", into=annas.address["key"])) == (409, "different_customers")

    merge(bobs, annas, different_customers=True)
    record = annas.record()
    assert (record["taken_over"], record["cc"], record["unanswered"]) == (True, [], 2)
    assert "Secret one" in maya.read(page(annas))
    closing = annas.update("reply", text="Done", seen_seq=2, then=[{"type": "close"}])
    assert refusal(closing) == (409, "goal_state_conflict")
    ok(answer(annas, "For Anna"))
    assert annas.record()["unanswered"] == 1
    ok(answer(bobs, "Secret reply"))
    carry()
    deliver()
    assert (annas.record()["unanswered"], bobs.record()["status"]) == (0, "closed")

    door.send(answer_to(smtp.received[1], "Secret two", sender=BOB["requester"]))
    carry()
    ok(annas.update("hand_back"))
    door.send(answer_to(smtp.received[0], "Thanks"))
    pass_time(2 * SECOND)
    deliver()

    assert [sent.recipients for sent in smtp.received] == [[who["requester"]] for who in (ANNA, BOB, ANNA)]
    assert "Thanks" in smtp.received[2].text
    assert b"Secret" not in smtp.received[0].raw + smtp.received[2].raw
    held = json.dumps([annas.record(), annas.messages(), annas.goal().get("/events", limit=1000)])
    assert ("Secret" in held, "bob@" in held, annas.record()["unanswered"]) == (False, False, 1)


def test_the_survivors_page_is_true_to_what_happens_in_the_duplicate(api, pass_time, deliver, maya):
    resolution = {"clock_id": "resolution", "starts": "open", "stops": "close", "target_ms": DAY}
    annas, bobs = cases(api, desk(compute("nothing"), clocks=[resolution]), a=ANNA, b=BOB)
    bobs.say("Pin 4711")
    pass_time(SECOND)
    ok(answer(bobs, "Never mailed"))
    deliver()
    merge(bobs, annas, different_customers=True)
    ok(bobs.update("rate", score="bad"))

    assert re.search(r"Pin 4711 .* Never mailed .* Failed to bob@.* Rated Bad", maya.read(page(annas)))
    assert "as the case was merged. It counts as neither" in maya.read(page(bobs))
    saved = api.do("/saved-replies", name="Hello", text="Hello")["saved_reply"]
    selected = {"case": annas.record()["case_id"], "reply": saved["reply_id"]}
    assert "Left out: Another customer is waiting" in maya.html("/saved-replies/send", **selected)

    def version():
        return re.search(r'data-version="([^"]+)', maya.html(page(annas)))[1]

    before = version()
    api.do(f"{page(bobs)}/messages/2/redact")
    assert (version() != before, "Pin 4711" in maya.read(page(annas))) == (True, False)


def test_each_into_the_other_leaves_one_survivor(api):
    a, b = cases(api, SILENT, a=ANNA, b=ANNA)
    ok(a.update("merge", into="b"))
    assert refusal(b.update("merge", into="a")) == (409, "case_merged")
    assert refusal(b.update("merge", into="b")) == (400, "invalid_goal_request")
    assert refusal(b.update("merge", into="nowhere")) == (404, "case_not_found")
    assert refusal(a.update("dismiss", seen_seq=1)) == (409, "goal_state_conflict")
    ok(a.update("merge", into="b"))
    carry()

    assert waiting(b) == ["b", "a"]


def test_another_workspaces_case_is_not_found(api, api_as):
    (ours,), (theirs,) = cases(api, SILENT, a=ANNA), cases(api_as("admin", "other", "stranger"), SILENT, b=ANNA)

    assert refusal(ours.update("merge", into=theirs.record()["case_id"])) == (404, "case_not_found")


def test_a_merge_whose_survivor_was_merged_first_comes_undone(api, maya):
    c, b, a = cases(api, SILENT, c=ANNA, b=ANNA, a=ANNA)
    ok(a.update("merge", into="b"))
    ok(b.update("merge", into="c"))
    carry()

    assert (a.record()["status"], a.record()["merged_into"]) == ("open", None)
    assert (waiting(a), waiting(c)) == (["a"], ["c", "b"])
    assert "It is not merged any more" in maya.read(page(a))


def test_reopening_separates_them(api):
    a, b = cases(api, SILENT, a=ANNA, b=ANNA)
    merge(a, b)

    ok(a.update("reopen"))
    a.say("Later")
    carry()

    assert (waiting(a), waiting(b)) == (["Later"], ["b", "a"])


def test_a_merge_made_the_wrong_way_round_can_be_turned(api):
    annas, bobs = cases(api, SILENT, a=ANNA, b=BOB)
    merge(annas, bobs, different_customers=True)
    ok(annas.update("reopen"))

    merge(bobs, annas, different_customers=True)

    assert waiting(annas) == [WITHHELD, "a"]


def test_a_workflow_merges_only_cases_of_one_customer(api, pass_time):
    merging = step("merge", action={"kind": "update", "update": {"type": "merge", "into": "main"}})
    spec = desk(merging, reply("Re: {{ case.batch.map(m, m.text).join('') }}", after=["merge"]), quiet_window_ms=0)
    main, second, other = cases(api, spec, main=ANNA, second=ANNA, other=BOB)
    carry()
    pass_time(MINUTE)

    assert (main.replies(), second.replies(), other.replies()) == (["Re: main", "Re: second"], [], [])
    assert (other.record()["status"], waiting(other)) == ("open", ["other"])
    assert "Only a person can merge them" in json.dumps(other.goal().get("/events"))


def test_a_backtest_repeats_both_sides(api, pass_time):
    a, b, c = cases(api, desk(quiet_window_ms=5_000, clocks=[REPLY_CLOCK]), a=ANNA, b=ANNA, c=BOB)
    merge(a, b)
    pass_time(MINUTE)
    merge(c, b, different_customers=True)
    for case in (a, c):
        case.say("Later")
    carry()
    ok(answer(c, "For Bob"))
    carry()
    pass_time(MINUTE)

    results = api.do(f"/orchestrations/{a.address['orchestration_id']}/backtest")["results"]

    assert [result["verdict"] for result in results] == ["same"] * 3


@pytest.mark.parametrize("erased", [0, 1], ids=["duplicate", "survivor"])
def test_erasing_takes_the_customers_whole_conversation_and_hands_anothers_back(api, visit, erased):
    *annas, bobs = cases(api, SILENT, marker1=ANNA, marker2=ANNA, bobs=BOB)
    merge(*annas)
    merge(bobs, annas[1], different_customers=True)
    assert f"conversation with marker{2 - erased} , which is erased too" in visit("admin").read(page(annas[erased]))

    erase(api, annas[erased])

    assert [case["key"] for case in api.get("/cases")["cases"]] == ["bobs"]
    assert (bobs.record()["status"], bobs.record()["merged_into"], waiting(bobs)) == ("open", None, ["bobs"])


def test_the_page_erases_no_case_that_was_merged_after_it_asked(api, console_as):
    a, b, c = cases(api, SILENT, a=ANNA, b=ANNA, c=ANNA)
    admin = console_as("admin")
    merge(b, a)
    named = re.findall(r'name="named" value="([^"]+)"', admin.get(page(a)).text)
    merge(c, a)

    refusal = admin.post(f"{page(a)}/erase", {"named": named})

    assert (refusal.status_code, refusal.text) == (409, "Nothing was erased. The case has since been merged with c.")
    assert len(api.get("/cases")["cases"]) == 3
    admin.post(f"{page(a)}/erase", {"named": [*named, c.record()["case_id"]]})
    assert api.get("/cases")["cases"] == []


def test_erasing_another_customers_duplicate_leaves_no_word_of_theirs(api, maya):
    annas, bobs = cases(api, SILENT, a=ANNA, b=BOB)
    bobs.say("Secret")
    merge(bobs, annas, different_customers=True)

    erase(api, bobs)

    assert "in a case that has been deleted" in maya.read(page(annas))
    with connection.cursor() as cursor:
        for table in ("goals_message", "goals_event", "goals_goal", "goals_searchtext", "goals_customer"):
            held = str(cursor.execute(f"SELECT * FROM {table}").fetchall()).lower()
            assert ("secret" in held, "bob@" in held) == (False, False)


def test_retention_keeps_a_duplicate_as_long_as_its_survivor(api, pass_time):
    a, b = cases(api, SILENT, a=ANNA, b=ANNA)
    merge(a, b)
    expiry.configure(access.caller_for(access.find_member("acme", "admin")), DAY, None)

    def after_a_pass():
        pass_time(2 * DAY)
        tasks.apply_retention(NO_GOAL, Workspace.objects.get().pk)
        return sorted(Case.objects.values_list("key", flat=True))

    assert after_a_pass() == ["a", "b"]
    ok(b.update("close", seen_seq=2))
    after_a_pass()
    assert after_a_pass() == []


def test_the_page_warns_again_if_the_customer_has_changed_since_it_asked(api, maya):
    a, b = cases(api, SILENT, a=ANNA, b=ANNA)
    path, into = f"{page(a)}/merge", b.record()["case_id"]
    assert into in maya.html(path)
    assert "same customer" not in maya.html(path, into=into)
    ok(b.update("set", **BOB))

    warned = maya.post(path, into=into)
    assert (warned.status_code, "not known to be the same customer" in warned.text) == (422, True)
    for _ in range(2):
        assert maya.post(path, into=into, different_customers="on")["HX-Redirect"] == page(b)
    assert b.record()["unanswered"] == 2
