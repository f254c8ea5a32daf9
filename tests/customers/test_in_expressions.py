import pytest

from tests.support import definitions as d
from tests.support.driving import ok, refusal
from tests.support.mails import Door, mail

GREETING = (
    "Hello {{ customer.name }}, {{ has(customer.fields.plan) ? customer.fields.plan : 'free' }}{{ customer.notes }}"
)


def desk():
    return d.desk(d.reply(GREETING), quiet_window_ms=0)


@pytest.mark.usefixtures("each_database")
def test_a_workflow_reads_the_record_as_it_stands_and_logs_each_new_reading(api):
    case = Door(api, api.publish(desk())).send(mail(sender="Anna Berg <Anna@Example.com>"))
    case.say("Again")
    api.do("/customers", address="anna@example.com", name="Dr Berg", fields={"plan": "gold"}, notes="!")
    case.say("And again")

    assert case.replies() == ["Hello Anna Berg, free", "Hello Anna Berg, free", "Hello Dr Berg, gold!"]
    assert case.goal().event_types().count("case.customer_read") == 2


def test_a_backtest_goes_by_what_was_read_then_and_not_by_todays_record(api, pass_time):
    name = api.publish(desk())
    case = api.case(name)
    for plan in ("bronze", "silver"):
        api.do("/customers", address="anna@example.com", fields={"plan": plan})
        case.say("Help", author="anna@example.com")
        pass_time(1_000)
    api.do("/customers", address="anna@example.com", name="Anna", fields={"plan": "gold"})

    found = api.do(f"/orchestrations/{name}/backtest")

    assert case.replies() == ["Hello , bronze", "Hello , silver"]
    assert [one["verdict"] for one in found["results"]] == ["same"]


def test_someone_without_an_address_has_a_name_and_nothing_else(api):
    case = api.case(desk())
    case.say("Help", author="Ida from the chat")

    assert case.replies() == ["Hello Ida from the chat, free"]


def test_the_event_that_opens_a_case_may_name_its_customer(api):
    case = api.case(desk())
    case.say("Help", requester="ida@example.com", name="Ida Lind")

    assert case.replies() == ["Hello Ida Lind, free"]


def test_a_name_cannot_stand_in_a_models_instructions_but_what_staff_keep_can(api):
    def saved(instructions):
        step = d.step("ask", action={"kind": "agent", "instructions": instructions})
        return api.post("/automations/v2", flow={"nodes": [step]})

    for theirs in ("{{ customer.name }}", "{{ customer }}"):
        assert refusal(saved(theirs))[0] == 400
    ok(saved("{{ customer.notes }} {{ customer.fields }}"))
