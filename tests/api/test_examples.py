import pytest

from console.examples import catalogue, demo
from goals.models import Goal
from orchestrations.tenancy import access
from tests.support.definitions import MINUTE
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
    assert needs == {"approval", "budget", "customer", "failed", "task", "uncertain"}
    assert [key for key, case in cases.items() if any(clock["breached"] for clock in case["clocks"])] == ["ticket-1004"]
    assert (cases["ticket-994"]["generation"], cases["ticket-1001"]["last_seq"]) == (2, 4)
