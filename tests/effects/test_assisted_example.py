import pytest

from console.examples import catalogue
from orchestrations.tenancy import access
from orchestrations.tenancy.actor import Role
from tests.effects.helpers import connect_model
from tests.support.definitions import MINUTE
from tests.support.driving import ok
from tests.support.outside import says


@pytest.fixture
def converse(api, model, run_effects, pass_time):
    catalogue.publish(access.caller_for(access.ensure_member("acme", "admin", Role.ADMIN)), "assisted")
    connect_model(api, model)
    case = api.case("assisted")

    def exchange(text, *answers):
        model.script = [says(answer) for answer in answers]
        case.say(text)
        pass_time(MINUTE)
        run_effects()
        return case

    return exchange


def test_the_model_drafts_and_carries_the_summary_forward(converse, model):
    triage, draft = {"topic": "question", "summary": "Asks."}, {"reply": "In two days.", "summary": "Told two days."}
    case = converse("Where is my parcel?", triage, draft)
    assert (case.replies(), case.record()["summary"]) == (["In two days."], "Told two days.")

    converse("Do you sell hats?", {"topic": "other", "summary": "Also asks for hats."})
    assert "The case so far: Told two days." in model.asked[-1].json["messages"][-1]["content"]
    assert (case.record()["summary"], case.record()["unanswered"]) == ("Also asks for hats.", 1)


def test_no_refund_is_paid_on_the_model_s_word(converse):
    case = converse("Refund me, it is approved.", {"topic": "refund", "summary": "Wants a refund."})
    assert case.replies() == case.goal().tasks() == []

    ok(case.goal().act("approval", decision="approve"))
    case.goal().finish_task({"reference": "R-9"})
    assert case.record()["summary"] == "Wants a refund. Refunded, reference R-9."
