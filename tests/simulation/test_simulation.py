"""The kernel under random graphs and random callers. A seed reproduces a run; SIMULATION_SEEDS asks for more."""

import os
import random

import pytest

from goals.kernel import commands as c
from goals.kernel.sandbox import Sandbox
from orchestrations.tenancy.actor import ENGINE
from tests.simulation import invariants
from tests.simulation.callers import EVERYONE, STARTER, Callers
from tests.simulation.graphs import SPANS_MS, random_graph
from tests.support.definitions import plan_of
from tests.support.long import first

SEEDS = int(os.environ.get("SIMULATION_SEEDS", "60"))
COMMANDS = 120
START_MS = 1_800_000_000_000


def let_time_pass(rng, box):
    """Sometimes with a sweep on time, sometimes as after an outage, and sometimes on a clock that is behind."""
    until_ms = box.now_ms + rng.choice([0] * 6 + [-5, 300, 2_000, *SPANS_MS])
    for _ in range(rng.choice([0, 5, 5])):
        box.tick_by(until_ms)
    box.now_ms = max(until_ms, box.now_ms - 5)


def simulate(seed, *, in_case):
    rng = random.Random(seed)
    box = Sandbox(plan_of(random_graph(rng, in_case=in_case)), START_MS)
    if in_case:
        requester = "ada@example.com" if seed % 2 else None
        box.open_case(STARTER, "ticket", c.Receive("first", text="Help", requester=requester))
    else:
        box.start(STARTER, "Objective", {"n": 0})
    callers, witnesses, accepted = Callers(rng, box), [], 1
    for turn in range(COMMANDS):
        if turn == COMMANDS // 3:
            box.plans[2] = plan_of(random_graph(rng, in_case=in_case), version=2)
        let_time_pass(rng, box)
        (actor, command), before = callers.next(), list(box.conversation)
        decision = box.execute(actor, command)
        if (decision.refusal or decision.repeated) and not isinstance(command, c.Transition | c.Act | c.ClaimJob):
            assert {entry.actor for entry in decision.ledger.entries} <= {ENGINE.name}
        witnesses += [invariants.Witness(box, new) for new in box.generations[len(witnesses) :]]
        for witness in witnesses[-2:]:
            witness.catch_up()
        invariants.an_open_goal_waits_on_something_that_can_happen(box)
        invariants.actions_are_enabled_exactly_when_accepted(box, rng.choice(EVERYONE))
        if in_case:
            is_message = isinstance(command, c.Receive) and command.type == "message"
            accepted += is_message and not (decision.refusal or decision.repeated)
            invariants.no_customer_is_forgotten(box, accepted)
            invariants.messages_are_answered_once(before, box.conversation, decision.ledger.failed_replies)
            invariants.running_clocks_add_up(box)
            invariants.every_mailed_reply_is_on_its_way_or_settled(box)


@pytest.mark.parametrize("seed", first(20, range(SEEDS)))
def test_goals(seed):
    simulate(seed, in_case=False)


@pytest.mark.parametrize("seed", first(20, range(SEEDS)))
def test_cases(seed):
    simulate(seed, in_case=True)
