from console.examples import demo
from tests.support.definitions import MINUTE
from tests.support.driving import GoalAt, ok


def test_the_support_desk_answers_refunds_and_passes_on(api_as, pass_time):
    demo.load()
    api = api_as(workspace="demo")
    exchange, refund, other = (api.case("support", f"ticket-{number}") for number in (1001, 1002, 1003))
    pass_time(MINUTE)
    assert ["exchange it" in text for text in exchange.replies()] == [True]
    assert (len(other.replies()), other.record()["unanswered"]) == (1, 1)
    assert refund.replies() == refund.goal().tasks() == []

    ok(refund.goal().act("approval", decision="approve"))
    refund.goal().finish_task({"reference": "R-17"})

    assert refund.replies() == ["Your refund is on its way, under the reference R-17."]


def test_the_delivery_loop_replans_until_it_is_signed_off(api_as, pass_time):
    demo.load()
    demo.load()
    api = api_as(workspace="demo")
    looping, _ = (GoalAt(api, goal["goal_id"]) for goal in api.get("/goals", orchestration_id="delivery")["goals"])
    pass_time(MINUTE)

    ok(looping.act("approval", decision="approve"))

    visited = [run["link"]["orchestration_node_id"] for run in looping.get("/runs")["runs"]]
    assert visited == ["plan", *["execute", "verify", "replan"] * 2, "execute", "verify"]
    assert looping.get()["goal"]["final_artifact"]["value"]["signed_off_by"] == "admin"
