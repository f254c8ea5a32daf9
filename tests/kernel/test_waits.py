import pytest

from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel.refusals import GoalEnded, InvalidRequest, WaitConflict
from tests.support.definitions import (
    DAY,
    HOUR,
    approval,
    compute,
    end,
    graph,
    hold,
    link,
    one_run,
    signal,
    step,
    task,
    timeout,
    timer,
    work,
)


def waiting(wait):
    return one_run(step("hold", wait=wait), task("next", after=["hold"]))


def test_a_timeout_can_resume(play):
    goal = play(waiting(signal(timeout=timeout(HOUR, "resume"))))
    goal.wait(HOUR)

    assert (goal.output("hold"), goal.open_steps()) == ({"timed_out": True}, ["next"])


@pytest.mark.parametrize(("then", "status"), [("cancel", "cancelled"), ("resume", "active")])
def test_a_late_answer_is_refused_and_the_timeout_still_happens(play, then, status):
    goal = play(waiting(signal(timeout=timeout(HOUR, then))))
    goal.wait(HOUR, sweeping=False)

    with pytest.raises(WaitConflict):
        goal.do(c.ResolveWait(1, {}, "late"))
    assert goal.state.status == status


def test_missed_reminders_collapse_into_one(play):
    goal = play(waiting(approval(timeout=timeout(HOUR, "remind", remind_every_ms=2 * HOUR))))
    goal.wait(10 * HOUR, sweeping=False)
    goal.wait(4 * HOUR)

    assert goal.times(e.Notified) == [10 * HOUR, 11 * HOUR, 13 * HOUR]


def test_an_escalated_wait_notifies_once_and_can_still_be_answered(play):
    goal = play(waiting(approval(timeout=timeout(HOUR, "escalate", escalate_to="tier-2"))))
    goal.wait(DAY)
    assert ([event.to for event in goal.events(e.Notified)], goal.state.waits[1].status) == (["tier-2"], "escalated")

    goal.do(c.DecideApproval(1, "approve", "Fine"))

    assert goal.output("hold") == {"decision": "approve", "reason": "Fine", "actor": "admin"}


def test_tandems_short_form_of_an_approvals_timeout_cancels(play):
    goal = play(waiting({"kind": "approval", "decisions": ["approve"], "expiresAfterMs": HOUR}))
    goal.wait(HOUR)

    assert goal.state.status == "cancelled"


def test_a_timer_that_rings_during_a_pause_takes_effect_on_resume(play):
    goal = play(waiting(timer(HOUR)))
    goal.do(c.Pause())
    goal.wait(DAY)
    assert goal.open_steps() == []

    goal.do(c.Resume())

    assert goal.open_steps() == ["next"]


def test_a_timeout_keeps_running_during_a_pause(play):
    goal = play(waiting(signal(timeout=timeout(HOUR))))
    goal.do(c.Pause())
    goal.wait(DAY)

    assert (goal.state.status, goal.times(e.Ended)) == ("cancelled", [HOUR])


def test_only_an_external_condition_is_resolved_by_a_caller(play):
    goal = play(waiting(timer(HOUR)))
    with pytest.raises(WaitConflict, match="timer"):
        goal.do(c.ResolveWait(1, {}, "key"))
    goal.do(c.Cancel())
    with pytest.raises(GoalEnded):
        goal.do(c.ResolveWait(1, {}, "key"))


def test_a_binding_that_finds_no_time_fails_its_step(play):
    wake_at = {"source": "node_output", "node_id": "when", "json_pointer": "/at"}
    goal = play(
        one_run(compute("when", {"at": "soon"}), step("hold", ["when"], wait={"kind": "timer", "wake_at": wake_at}))
    )

    assert "not a time" in goal.step("hold").failures[0].error


def test_a_wait_node_hands_on_its_result_and_counts_hops_as_documented(play):
    nodes = [hold("first", timer(1)), hold("second", signal()), work("use", task("see")), end()]
    edges = [link("first", "woken", "second"), link("second", "woken", "use"), link("use", "ok", "done")]
    goal = play(graph(nodes, edges))
    goal.wait(1)
    goal.do(c.ResolveWait(2, {"n": 1}, "key"))

    assert goal.view().read(goal.step("see").job.request) == {"payload": {"n": 1}}
    assert goal.state.hop_count == 1  # from wait to wait; the first run is no hop


def test_a_root_wait_that_cannot_open_refuses_the_start(play):
    wait = {"kind": "timer", "wake_at": {"source": "literal", "value": "{{ input.at }}"}}

    with pytest.raises(InvalidRequest, match="at"):
        play(graph([hold("first", wait), end()], [link("first", "woken", "done")]))
