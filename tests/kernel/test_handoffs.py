import pytest

from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel.refusals import GoalEnded, GoalForbidden, InvalidRequest, LimitReached, StateConflict
from goals.kernel.state import Handoff
from goals.kernel.values import Usage
from orchestrations import limits
from orchestrations.tenancy.actor import Actor, Role
from tests.support.definitions import (
    HOUR,
    compute,
    end,
    graph,
    hold,
    link,
    one_run,
    signal,
    task,
    timer,
    two_nodes,
    work,
)

SERVICE, OPERATOR = Actor("service", Role.SERVICE), Actor("operator", Role.OPERATOR)
APPROVED = {"approval": {"required": True, "expires_after_ms": HOUR}}


def on(key="key", transition_key="on"):
    return c.Transition(transition_key, c.Offering("note", 1), key)


def test_the_first_edge_whose_condition_holds_is_taken(play):
    nodes = [work("pick", compute("n", 2)), end("one"), end("two"), end("other")]
    edges = [link("pick", name, name, when=when) for name, when in [("one", "steps.n == 1"), ("two", "steps.n == 2")]]

    goal = play(graph(nodes, [*edges, link("pick", "other", "other", when="true")]))

    assert (goal.state.node_id, goal.state.exit.artifact, goal.state.hop_count) == ("two", None, 0)


def test_only_an_operator_takes_an_edge_against_its_condition(play):
    goal = play(two_nodes({"when": "false"}), actor=SERVICE)

    with pytest.raises(GoalForbidden):
        goal.do(on(), SERVICE)
    assert goal.do(on(), OPERATOR) == "committed"


def test_an_approved_automatic_handoff_commits_by_itself_but_not_while_paused(play):
    goal = play(two_nodes({"when": "true", **APPROVED}))
    goal.do(c.Pause())
    goal.do(c.DecideHandoff(1, approve=True))
    assert goal.state.node_id == "first"

    goal.do(c.Resume())

    assert goal.state.node_id == "second"


def test_a_rejected_automatic_handoff_is_not_proposed_again(play):
    goal = play(two_nodes({"when": "true", **APPROVED}))
    goal.do(c.DecideHandoff(1, approve=False))
    goal.publish(two_nodes({"when": "true"}))
    goal.do(c.Upgrade(2, "key"))

    assert (goal.state.node_id, goal.state.handoff, goal.state.status) == ("first", None, "waiting")
    assert goal.do(c.DecideHandoff(1, approve=False)) == "already_decided"
    with pytest.raises(StateConflict):
        goal.do(c.DecideHandoff(1, approve=True))


def test_an_expired_handoff_is_dead_lettered_and_its_key_is_spent(play):
    goal = play(two_nodes(APPROVED))
    goal.do(on())
    goal.wait(HOUR, sweeping=False)

    for late in (c.DecideHandoff(1, approve=True), on()):
        with pytest.raises(StateConflict):
            goal.do(late)
    assert goal.record(Handoff, 1).status == "dead_lettered"
    assert goal.do(on("another")) == "pending_approval"


def test_only_the_named_team_and_admins_decide(play):
    goal = play(two_nodes({"when": "true", "approval": {"required": True, "approver_scope": "reviewers"}}))

    with pytest.raises(GoalForbidden):
        goal.do(c.DecideHandoff(1, approve=True), OPERATOR)
    assert (
        goal.do(c.DecideHandoff(1, approve=True), Actor("ann", Role.OPERATOR, frozenset({"reviewers"}))) == "approved"
    )


def test_a_key_reports_its_handoff_after_the_goal_has_ended(play):
    goal = play(two_nodes())
    goal.do(on())
    goal.do(c.Cancel())

    assert goal.do(on()) == "already_committed"
    with pytest.raises(GoalEnded):
        goal.do(on("another"))


def test_a_refused_call_does_not_use_up_its_key(play):
    goal = play(two_nodes())
    with pytest.raises(InvalidRequest):
        goal.do(on(transition_key="nowhere"))

    assert goal.do(on()) == "committed"


@pytest.mark.parametrize(
    "edge",
    [
        {"when": "steps.echo.absent"},
        {"when": "true", "artifact_contract": {"artifact_type": "plan", "required": True}},
        {"when": "true", "artifact": 1, "artifact_contract": {"artifact_type": "plan", "schema": {"type": "string"}}},
    ],
)
def test_an_edge_that_cannot_be_followed_pauses_and_then_leaves_the_choice_to_a_person(play, edge):
    goal = play(two_nodes(edge))
    assert (goal.state.status, len(goal.events(e.EdgeFailed))) == ("paused", 1)

    goal.do(c.Resume())

    assert goal.state.status == "waiting"
    assert goal.do(c.TakeEdge("first.on", "By hand")) == "committed"


def test_a_new_version_can_mend_an_edge(play):
    goal = play(two_nodes({"when": "steps.echo.absent"}))
    goal.publish(two_nodes({"when": "true"}))
    goal.do(c.Upgrade(2, "key"))
    goal.do(c.Resume())

    assert goal.state.node_id == "second"


def test_a_pause_terminal_returns_to_the_node_before(play):
    edges = [link("work", "review", "review", when="true"), link("work", "ok", "done")]
    goal = play(graph([work("work"), end("review", "pause"), end()], edges))
    assert (goal.state.status, goal.state.node_id) == ("paused", "review")

    goal.do(c.Resume())

    assert (goal.state.status, goal.state.node_id) == ("waiting", "work")
    assert [goal.do(c.Complete("ok")) for _ in range(2)] == ["terminal"] * 2
    with pytest.raises(GoalEnded):
        goal.do(c.Complete("review"))


@pytest.mark.parametrize("policy", [{"max_total_tokens": 100}, {"max_total_cost_usd": 0.3}])
def test_a_spent_budget_bars_a_transition_until_it_is_extended(play, policy):
    spec = two_nodes(goal_policy=policy)
    spec["nodes"][0]["steps"] = [task("a"), task("b"), task("c")]
    goal = play(spec)
    for name, tokens in [("a", 50), ("b", 25), ("c", 25)]:
        goal.finish(name, usage=Usage(tokens, 100_000_000))

    with pytest.raises(LimitReached):
        goal.do(on())
    assert goal.state.status == "paused"
    goal.do(c.ExtendBudget(dict.fromkeys(policy, 1000)))
    assert goal.do(on()) == "committed"


@pytest.mark.parametrize(
    "numbers", [None, {}, {"max_hop": 3}, {"max_hops": True}, {"max_hops": 0}, {"deadline_at_ms": 1}]
)
def test_a_budget_is_extended_only_by_numbers_that_make_sense(play, numbers):
    with pytest.raises(InvalidRequest):
        play(two_nodes()).do(c.ExtendBudget(numbers))


def test_nothing_starts_after_an_outage_that_outlasted_the_deadline(play):
    spec = graph(
        [hold("wait", timer(HOUR)), work("pay", task("pay")), end()],
        [link("wait", "woken", "pay"), link("pay", "ok", "done")],
    )
    spec["goal_policy"] = {"deadline_at_ms": play(one_run()).now_ms + 2 * HOUR}
    goal = play(spec)
    goal.wait(3 * HOUR, sweeping=False)
    goal.wait(0)

    assert (goal.state.status, goal.events(e.StepOffered)) == ("expired", [])


def test_an_upgrade_keeps_an_open_deadline_and_says_why_it_cannot_move(play):
    def sleeping(delay_ms, name="wait"):
        return graph([hold(name, timer(delay_ms)), end()], [link(name, "woken", "done")])

    goal = play(sleeping(HOUR))
    goal.publish(sleeping(1, "renamed"))
    goal.publish(sleeping(1))
    with pytest.raises(StateConflict, match="version 2 does not have"):
        goal.do(c.Upgrade(2, "key"))
    goal.do(c.Upgrade(3, "key"))
    goal.wait(2 * HOUR)

    assert goal.times(e.Ended) == [HOUR]


def after_a_signal(**edge):
    edges = [link("signal", "woken", "next", **edge), link("next", "finish", "done")]
    return graph([hold("signal", signal()), work("next", task("look")), end()], edges)


def test_a_payload_of_the_largest_size_leaves_its_wait_node(play):
    goal, payload = play(after_a_signal()), "x" * limits.VALUE_BYTES

    goal.do(c.ResolveWait(1, payload, "key"))

    assert (goal.state.status, goal.state.node_id) == ("active", "next")
    assert goal.view().read(goal.state.run.input) == {"payload": payload}


def test_a_person_who_gives_no_artifact_passes_on_the_waits_result(play):
    goal = play(after_a_signal(when="false"))
    goal.do(c.ResolveWait(1, 7, "key"))

    goal.do(c.TakeEdge("signal.woken"))

    assert goal.view().read(goal.state.run.input) == {"payload": 7}


def test_a_handoff_that_is_open_across_an_upgrade_names_the_workflow_that_it_started(play):
    goal, later = play(two_nodes(APPROVED)), two_nodes(APPROVED)
    later["nodes"][1] = work("second", automation_id="first", allowed_transition_keys=["back", "finish"])
    del later["nodes"][1]["steps"]
    goal.do(on())
    goal.publish(later)
    goal.do(c.Upgrade(2, "key"))

    goal.do(c.DecideHandoff(1, True))
    goal.do(on())

    assert goal.view().record(Handoff, 1).target_automation_id == goal.state.run.automation_id == "first"
