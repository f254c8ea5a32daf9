"""The limits on a model's calls, which hold whatever it sends."""

from datetime import UTC, datetime, timedelta

import pytest

from goals.reports import reading
from goals.reports.figures import Period
from goals.steps.turns import RESULT_LOST
from orchestrations.clock import now_ms
from orchestrations.models import Orchestration
from orchestrations.spec.workflow import Workflow
from orchestrations.spec.workflow_checks import issues_in
from tests.effects.agent_desk import FIND, LOOK_UP, REFUND, agent_desk, offered, shown
from tests.effects.helpers import ask, call, connect_model, connect_tools, trouble
from tests.support.definitions import link, one_run, step, work
from tests.support.driving import ok
from tests.support.outside import Answer, calls, says

FREELY = {"tool": "shop/refund", "approval": False}


@pytest.fixture
def begin(api, model, tools, run_effects):
    connect_model(api, model)
    connect_tools(api, tools)

    def open_case(spec, *script):
        model.script, case = list(script), api.case(spec)
        case.say("Refund order 7")
        run_effects()
        return case

    return open_case


def decide(case, run_effects, kind="approval", **fields):
    case.goal().act(kind, **fields)
    run_effects()


def test_an_acting_call_waits_for_a_person_and_is_made_once(begin, model, tools, run_effects):
    case = begin(agent_desk(LOOK_UP, "shop/refund"), calls(FIND, REFUND))
    assert [name for name, _ in tools.called] == ["orders.find"]
    assert "Refund: order 7" in str(case.goal().projection()["actions"])

    decide(case, run_effects, decision="approve")
    assert (tools.called[1:], case.replies(), len(model.asked)) == ([REFUND], ["Hello."], 2)


def test_each_call_has_its_own_approval_and_none_costs_an_attempt(begin, model, tools, run_effects):
    case = begin(agent_desk("shop/refund"), *[calls(REFUND)] * 4, Answer(500))
    for decision in ("approve", "deny", "deny", "approve"):
        decide(case, run_effects, decision=decision, reason="Too late")

    assert (tools.called, case.replies()) == ([REFUND] * 2, ["Hello."])
    assert shown(model.asked[2])[-1] == ("tool", "Error: Not called: a person has denied this call. Too late")


@pytest.mark.parametrize(
    ("rule", "order", "asks"),
    [("arguments.order > 50", 7, False), ("arguments.order > 50", 51, True), ("arguments.absent > 50", 7, True)],
)
def test_a_rule_decides_and_one_that_breaks_asks(begin, tools, rule, order, asks):
    entry = {"tool": "shop/refund", "approval": f"{{{{ {rule} }}}}"}
    case = begin(agent_desk(entry), calls(("refund", {"order": order})))
    assert ("approval" in offered(case), len(tools.called)) == (asks, not asks)


def test_a_fixed_argument_is_hidden_and_wins(begin, model, tools):
    wanted = [("refund", {"order": 9}), ("refund", {"ORDER": 9})]
    begin(agent_desk(FREELY | {"fixed": {"order": "{{ size(case.batch) }}"}}), calls(*wanted))
    assert model.asked[0].json["tools"][0]["function"]["parameters"] == {
        "type": "object",
        "properties": {},
        "required": [],
    }
    assert tools.called == [("refund", {"order": 1})]


LATER = Answer(429, headers={"Retry-After": "1"})


@pytest.fixture
def go_on(pass_time, run_effects):
    def after_the_back_off():
        pass_time(5_000)
        run_effects()

    return after_the_back_off


@pytest.mark.parametrize("entry", [FREELY, "shop/refund"])
def test_a_message_overtakes_a_step_that_has_only_looked_things_up(go_on, begin, model, tools, entry):
    looking = calls(FIND)
    looking.body["choices"][0]["message"]["content"] = "I will refund that."
    case = begin(agent_desk(LOOK_UP, entry), looking, LATER, calls(REFUND))
    case.say("Never mind")
    go_on()

    assert (len(tools.called), case.replies()) == (1, ["Hello."])
    assert [text for _, text in shown(model.asked[-1])[2:]] == [["orders_find"], "It is done.", "Never mind"]
    assert "I will refund" not in str(model.asked[-1].json)


def test_a_second_call_is_held_over_a_message_that_came_after_the_first(go_on, begin, tools, run_effects):
    case = begin(agent_desk(FREELY), calls(REFUND), LATER, calls(REFUND))
    case.say("Only the one")
    go_on()
    assert (len(tools.called), "go_ahead" in offered(case)) == (1, True)

    decide(case, run_effects, "go_ahead")
    assert len(tools.called) == 2


def test_a_held_call_is_named_and_can_be_refused_although_the_run_has_acted(begin, model, tools, run_effects):
    case = begin(agent_desk("shop/refund"), calls(REFUND), calls(("refund", {"order": 8})))
    decide(case, run_effects, decision="approve")
    case.goal().act("approval", decision="approve")
    case.say("Only the one")
    run_effects()
    assert (offered(case)["go_ahead"]["label"], "drop" in offered(case)) == ("Go ahead: Refund: order 8", False)

    decide(case, run_effects, "refuse_call", reason="Withdrawn")
    assert (tools.called, case.replies()) == ([REFUND], ["Hello."])
    assert shown(model.asked[-1])[-1] == ("tool", "Error: Not called: a person has denied this call. Withdrawn")


def test_a_call_that_was_turned_away_has_not_acted(begin, go_on, model, tools):
    tools.results = [LATER]
    case = begin(agent_desk(FREELY), calls(REFUND))
    case.say("Never mind")
    go_on()
    assert (len(tools.called), case.replies()) == (1, ["Hello."])
    assert shown(model.asked[-1])[1:] == [("user", "Refund order 7"), ("user", "Never mind")]


def test_a_call_in_doubt_is_asked_about_by_its_name_and_key_and_is_not_forgotten(begin, model, tools, run_effects):
    tools.results = [Answer(raw=[])]
    case = begin(agent_desk(FREELY), calls(REFUND))
    (doubt,) = case.goal().projection()["recovery"]["uncertain_effects"]
    assert offered(case)["effect"]["label"] == "Did it happen? Refund: order 7"
    assert doubt["effect_key"] == tools.asked[-1].headers["Idempotency-Key"]

    decide(case, run_effects, "effect", decision="it_happened", payload={"text": "Refunded"})
    case.say("Has it been paid?")
    run_effects()
    assert shown(model.asked[-1])[2:4] == [("assistant", ["refund"]), ("tool", RESULT_LOST)]


def test_saying_that_a_failed_step_did_not_happen_repeats_no_finished_call(begin, model, tools, run_effects):
    case = begin(agent_desk(FREELY), calls(REFUND), Answer(401))
    model.otherwise = lambda asked: says("Done.") if shown(asked)[-1][0] == "tool" else calls(REFUND)
    decide(case, run_effects, "effect", decision="did_not_happen")
    decide(case, run_effects, "retry")
    assert (tools.called, case.replies()) == ([REFUND], ["Done."])


def test_a_case_that_is_handed_over_on_its_close_edge_is_no_longer_closing(api, begin, model, run_effects):
    spec = agent_desk()
    spec["nodes"].append(work("bye", *spec["nodes"][1]["steps"], allowed_transition_keys=["on"]))
    spec["edges"] += [link("inbox", "close", "bye"), link("bye", "on", "done", when="true")]
    case = begin(spec)
    model.script = [calls(("hand_over", {"reason": "Not solved"}))]
    ok(case.update("close", seen_seq=2, reason="Solved"))
    run_effects()
    ok(case.update("hand_back"))
    case.say("", type="solved")
    assert case.record()["close_reason"] == "completed"


@pytest.mark.parametrize(
    ("results", "status"), [([Answer(raw=[]), Answer(401)], "failed"), ([{"content": []}], "completed")]
)
def test_a_failed_step_continues_only_if_no_call_is_in_doubt(api, begin, model, tools, run_effects, results, status):
    model.script, tools.results = [calls(REFUND), Answer(401)], list(results)
    goal = api.start(one_run(ask({"tools": ["shop/refund"]}, idempotent=True, on_failure="continue")))
    run_effects()
    assert goal.get("/runs")["runs"][0]["run"]["status"] == status


def test_a_look_up_that_is_cut_off_is_repeated_and_an_acting_call_is_not(begin, tools):
    tools.results = [Answer(raw=[]), {"content": []}, Answer(raw=[])]
    case = begin(agent_desk(LOOK_UP, FREELY), calls(FIND, REFUND))
    assert [name for name, _ in tools.called] == ["orders.find", "orders.find", "refund"]
    assert trouble(case.goal())[0] == "uncertain"


def test_closing_a_case_ends_the_wait_of_its_call(begin, tools, run_effects):
    case = begin(agent_desk("shop/refund"), calls(REFUND), calls(REFUND))
    decide(case, run_effects, decision="approve")
    ok(case.update("close", seen_seq=1))
    assert ({"approval", "effect"} & set(offered(case)), len(tools.called)) == (set(), 1)


def test_an_http_action_is_a_tool(begin, model, service, run_effects):
    def tool(name, method):
        action = call(f"{service.url}/orders/{{{{ arguments.id }}}}", method)["action"]
        return {"name": name, "description": "An order", "schema": {"type": "object"}, "action": action}

    service.script = [Answer(404, {"error": "No such order"})]
    wanted = [("find", {"id": "../x"}), ("find", {}), ("cancel", {"id": 7})]
    case = begin(agent_desk(tool("find", "GET"), tool("cancel", "DELETE")), calls(*wanted))
    decide(case, run_effects, decision="approve")

    assert [(asked.method, asked.path) for asked in service.asked] == [
        ("GET", "/orders/..%2Fx"),
        ("DELETE", "/orders/7"),
    ]
    missing, unfilled, done = (text for _, text in shown(model.asked[1])[-3:])
    assert ("404" in missing, unfilled.startswith("Error: Not called"), done) == (True, True, '{"done":true}')


def hand_overs():
    today = datetime.fromtimestamp(now_ms() / 1000, UTC).date()
    report = reading.report_on(Orchestration.objects.get(), Period(today - timedelta(1), today, UTC))
    return [sums.counts["hand_overs"] for sums in report.workflows.values()]


def test_handing_over_takes_the_case_over_and_says_nothing_to_the_customer(begin, model):
    case = begin(agent_desk(), calls(("hand_over", {"reason": "They want a lawyer."})))
    record = case.record()
    assert (record["taken_over"], record["unanswered"], case.replies(), len(model.asked)) == (True, 1, [], 1)
    assert case.messages()[-1]["text"] == "Handed over to a person. They want a lawyer."
    assert hand_overs() == [1]


def test_handing_over_drops_no_step_that_was_to_follow_an_action(begin, service):
    spec = agent_desk(FREELY, then=[call(service.url, node_id="book", after=["think"])])
    case = begin(spec, calls(REFUND), calls(("hand_over", {"reason": "Unsure"})))
    assert (case.record()["taken_over"], service.asked) == (True, [])
    assert "later steps were still to act" in trouble(case.goal())[1]
    assert hand_overs() == [1]


@pytest.mark.parametrize(
    ("action", "said"),
    [
        ({"instructions": "They said {{ case.transcript }}"}, "cannot hold a customer's words"),
        ({"instructions": "{{ case }}"}, "cannot hold a customer's words"),
        ({"tools": [{"tool": "shop/refund", "fixed": {"a": "{{ arguments.b }}"}}]}, "known only in a tool's"),
        ({"tools": [{"tool": "shop/refund", "approval": "sometimes"}]}, "true, false or one"),
        ({"tools": ["shop/refund", FREELY]}, "listed twice"),
        ({"tools": [{"name": "get"}]}, "either `tool`"),
        ({"tools": [{"name": "get", "description": "", "action": call("{{ arguments.url }}")["action"]}]}, "its host"),
    ],
)
def test_a_step_whose_limits_would_not_hold_is_refused(action, said):
    workflow = Workflow.read({"flow": {"nodes": [step("think", action={"kind": "agent", **action})]}})
    assert said in " ".join(issue.message for issue in issues_in(workflow))


def test_outside_a_case_a_call_waits_only_if_it_is_told_to(api, begin, model, tools, run_effects):
    model.script = [calls(REFUND), calls(("wipe", {"order": 7}))]
    action = {"kind": "agent", "prompt": "Go", "tools": ["shop/refund", {"tool": "shop/wipe", "approval": True}]}
    goal = api.start(one_run(step("think", action=action)))
    run_effects()
    assert tools.called == [REFUND]

    goal.act("approval", decision="approve")
    run_effects()
    assert (len(tools.called), goal.status()) == (2, "completed")
