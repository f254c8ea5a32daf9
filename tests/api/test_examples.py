import pytest

from console.examples import catalogue, demo
from goals.models import Goal
from orchestrations.tenancy import access
from tests.support.definitions import DAY, MINUTE
from tests.support.driving import ok


def publish(example):
    catalogue.publish(access.caller_for(access.find_member("acme", "admin")), example)
    return example


def test_the_support_desk_answers_refunds_and_passes_on(api, pass_time):
    publish("support")
    exchange, refund, other = (api.case("support") for _ in range(3))
    exchange.say("I would like a refund.")
    exchange.say("Sorry, I mean an exchange.")
    refund.say("I was charged twice.")
    other.say("Do you ship to Iceland?")
    pass_time(MINUTE)
    assert ["exchange it" in text for text in exchange.replies()] == [True]
    assert (len(other.replies()), other.record()["unanswered"]) == (1, 1)
    assert refund.replies() == refund.goal().tasks() == []

    ok(refund.goal().act("approval", decision="approve"))
    refund.goal().finish_task({"reference": "R-17"})

    assert refund.replies() == ["Your refund is on its way, under the reference R-17."]


def test_the_support_desk_pays_one_small_refund_unasked(api, pass_time):
    small, large = api.case(publish("support")), api.case("support")
    small.say("Please refund it.", payload={"amount_eur": 50})
    large.say("I was charged twice.", payload={"amount_eur": 50.01})
    pass_time(MINUTE)
    assert (large.goal().tasks(), large.record()["priority"]) == ([], "high")

    small.goal().finish_task({"reference": "R-1"})
    small.say("Please refund it again.", payload={"amount_eur": 50})
    pass_time(MINUTE)

    assert (small.goal().tasks(), small.goal().status()) == ([], "waiting")


def test_the_support_desk_ends_a_withdrawn_request_drafts_and_hands_over(api, pass_time):
    publish("support")
    withdrawn, late, warranty, angry = (api.case("support") for _ in range(4))
    withdrawn.say("Please refund it.", payload={"amount_eur": 10})
    withdrawn.say("Never mind.")
    late.say("I don’t want the refund after all.")
    warranty.say("Is it under warranty?")
    angry.say("This is urgent. Get me a real person.")
    pass_time(MINUTE)

    assert (["dropped your request" in text for text in withdrawn.replies()], withdrawn.goal().tasks()) == ([True], [])
    for case, words in ((late, "dropped your request"), (warranty, "two years")):
        assert (case.replies(), words in case.record()["draft"]["text"]) == ([], True)
    handed = angry.record()
    assert [handed[name] for name in ("priority", "taken_over", "escalated_to")] == ["urgent", True, "tier-2"]
    assert (len(angry.replies()), handed["unanswered"]) == (1, 1)


def test_the_support_desk_nudges_after_three_days_of_silence_and_closes_after_seven(api, pass_time):
    silent, waiting = api.case(publish("support")), api.case("support")
    silent.say("Where is my parcel?")
    waiting.say("Do you ship to Iceland?")
    seen = []
    for wait_ms in (MINUTE, 3 * DAY - 2 * MINUTE, 2 * MINUTE, 4 * DAY - 2 * MINUTE, 2 * MINUTE):
        pass_time(wait_ms)
        seen.append((len(silent.replies()), silent.record()["status"]))

    assert seen == [(1, "open"), (1, "open"), (2, "open"), (2, "open"), (2, "closed")]
    assert (len(waiting.replies()), waiting.record()["status"]) == (1, "open")


def test_only_a_reply_after_the_nudge_starts_the_support_desks_seven_days_again(api, pass_time):
    case = api.case(publish("support"))
    case.say("Do you ship to Iceland?")
    seen = []
    for _ in range(2):
        pass_time(MINUTE)
        ok(case.update("reply", text="Yes", seen_seq=case.record()["last_seq"]))
        for _ in range(2):
            pass_time(3 * DAY + MINUTE)
            seen.append((sum("anything more" in text for text in case.replies()), case.record()["status"]))

    assert seen == [(1, "open"), (1, "open"), (2, "open"), (2, "open")]


def test_the_delivery_loop_replans_until_it_is_signed_off(api, pass_time):
    looping = api.start(publish("delivery"), metadata={"passes_in_round": 3})
    pass_time(MINUTE)

    ok(looping.act("approval", decision="approve"))

    visited = [run["link"]["orchestration_node_id"] for run in looping.get("/runs")["runs"]]
    assert visited == ["plan", *["execute", "verify", "replan"] * 2, "execute", "verify"]
    assert looping.get()["goal"]["final_artifact"]["value"]["signed_off_by"] == "admin"


@pytest.mark.parametrize("now", ["2027-01-03T03:00:00+00:00", "2027-03-30T11:00:00+00:00"])
def test_the_demo_has_something_of_each_kind_whenever_it_is_loaded(api_as, time_machine, now):
    time_machine.move_to(now)
    demo.load()
    demo.load()

    cases = {case["key"]: case for case in api_as(workspace="demo").get("/cases")["cases"]}
    needs = {kind for kinds in Goal.objects.values_list("needs", flat=True) for kind in kinds.split()}
    assert needs == {"approval", "budget", "customer", "draft", "failed", "held", "task", "uncertain"}
    assert [key for key, case in cases.items() if any(clock["breached"] for clock in case["clocks"])] == ["ticket-1004"]
    assert [key for key, case in cases.items() if case["snoozed_until_ms"]] == ["ticket-1013"]
    assert (cases["ticket-987"]["generation"], cases["ticket-989"]["status"]) == (1, "closed")
    assert (cases["ticket-994"]["generation"], cases["ticket-1001"]["last_seq"]) == (2, 4)
    assert (cases["ticket-991"]["rating"]["score"], cases["ticket-1002"]["tags"]) == ("good", ["billing"])
