"""Parents and children under random callers, with word between them late, repeated and cut off half way."""

import random

import pytest

from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel.family import Family
from goals.kernel.sandbox import Sandbox
from orchestrations.errors import OrchestrationNotFound
from tests.simulation import invariants
from tests.simulation.callers import ADMIN, EVERYONE, STARTER, Callers
from tests.simulation.graphs import SPANS_MS, random_graph
from tests.simulation.test_simulation import COMMANDS, SEEDS, START_MS
from tests.support.definitions import plan_of


def calling_plan(rng, *, in_case=False):
    while "'goal'" not in str(spec := random_graph(rng, in_case=in_case, may_call=True)):
        pass
    return plan_of(spec)


def steps_out(box):
    steps = (step for run in box.state.runs.values() for step in run.steps.values() if step.has_child_out)
    return {step.child.goal_id: step for step in steps}


def descendants(box):
    return [box, *(one for child in box.children.values() for one in descendants(child))]


def shares_fit_the_budget(box, seen):
    """What a child is given is never more than is left beside what its siblings hold."""
    state, out = box.state, steps_out(box)
    fresh = [step.child for goal_id, step in out.items() if goal_id not in seen and step.child.share[0]]
    seen |= out.keys()
    if fresh and state.policy.max_tokens is not None:
        assert sum(step.child.share[0] or 0 for step in out.values()) <= state.policy.max_tokens


def children_are_accounted_for(box):
    """With all word carried, a child is open exactly while its step waits for it, unless it is detached."""
    out = steps_out(box)
    entries = [entry for generation in box.generations for entry in generation.entries]
    called = [entry.event.child.goal_id for entry in entries if isinstance(entry.event, e.ChildCalled)]
    assert len(set(called)) == len(called)
    assert out.keys() <= box.children.keys() <= set(called)
    for goal_id, child in box.children.items():
        assert len(child.generations) == 1
        if child.state.ending is None and child.state.parent.is_waiting:
            assert goal_id in out
            assert box.state.ending is None
        else:
            assert goal_id not in out


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_families(seed):
    rng = random.Random(seed)
    plans = [calling_plan(rng), plan_of(random_graph(rng, in_case=False))]

    def plan_for(orchestration_id):
        if orchestration_id != "child" or len(descendants(root)) > 30:
            raise OrchestrationNotFound("There is none.")
        return rng.choice(plans)

    root = Sandbox(calling_plan(rng), START_MS)
    root.start(STARTER, "Objective", {"n": 0})
    family, callers, witnesses, seen = Family(root, plan_for), {}, {}, set()
    for _ in range(COMMANDS):
        until_ms = root.now_ms + rng.choice([0] * 12 + SPANS_MS)
        family.tick_by(until_ms)
        family.move_clock(until_ms)
        box = rng.choice([root, *family.boxes])
        if rng.random() < 0.5 and (words := list(family.words())):
            box, due = rng.choice(words)
            family.carry(box, due, to_the_end=rng.random() < 0.7)
        else:
            box.execute(*callers.setdefault(box, Callers(rng, box)).next())
        invariants.an_open_goal_waits_on_something_that_can_happen(box)
        invariants.actions_are_enabled_exactly_when_accepted(box, rng.choice(EVERYONE))
        shares_fit_the_budget(box, seen)

    for command in (c.Tick(), c.Cancel()):
        root.execute(ADMIN, command)
        for _ in range(500):  # a graph can loop through children for ever
            if word := next(family.words(), None):
                family.carry(*word)
        for box in descendants(root):
            witnesses.setdefault(box, invariants.Witness(box, box.generations[0])).catch_up()
            if word is None:
                children_are_accounted_for(box)
    assert not steps_out(root)
