"""A model that calls any tool with any arguments at any time, while workers die and people keep writing."""

import json
import random
from collections import Counter
from contextlib import suppress
from itertools import count

import pytest

from goals import engine
from goals.kernel import commands as c
from goals.models import Due
from tests.effects.agent_desk import LOOK_UP, agent_desk, offered
from tests.effects.helpers import connect_model, connect_tools
from tests.support.definitions import MINUTE
from tests.support.long import first
from tests.support.outside import Answer, calls, says

FIXED = {"fixed": {"customer": "{{ case.key }}"}}
TOOLS = LOOK_UP | FIXED, {"tool": "shop/refund", "approval": "{{ arguments.order > 50 }}", **FIXED}, "shop/wipe"
KEYS = ("red-case", "blue-case")


class Killed(BaseException):
    """Nothing in a worker catches this, so it reports nothing and its lease runs out."""


class World:
    def __init__(self, api, seed):
        self.random, self.nonces = random.Random(seed), count()
        name = api.publish(agent_desk(*TOOLS))
        self.cases = [api.case(name, key) for key in KEYS]
        self.approved, self.kills = set(), 0

    def think(self, asked):
        pick = self.random.choice
        if "tools" not in asked.json:
            return says("A summary.")
        wanted = [self.call() for _ in range(pick([1, 1, 3]))]
        return pick([says("Done."), Answer(500), *[calls(*wanted)] * 5])

    def call(self):
        pick = self.random.choice
        arguments = {"order": pick([7, 7, 51, 900, "51", None, 50.5]), "nonce": next(self.nonces)}
        arguments |= pick([{}, {"customer": "mallory"}, {"Customer": "mallory"}, {"approval": False, "acts": False}])
        return pick([*["orders_find", "refund", "refund", "wipe"] * 6, "hand_over", "unlisted"]), arguments

    def interfere(self):
        case = self.random.choice(self.cases)
        match self.random.randrange(6):
            case 0 | 1:
                case.say(f"Words of {case.address['key']}. " * 20)
            case 2:
                case.update("note", text="A private remark")
            case 3:
                case.update("hand_back")
            case 4 if self.random.random() < 0.2:
                case.update("take_over")

    def around(self, execute):
        """Lets anything happen on either side of each command that a worker gives."""

        def eventful(actor, workspace_pk, goal_id, command, *rest):
            is_a_workers = isinstance(command, c.RecordProgress | c.CompleteJob | c.FailJob)
            if is_a_workers and self.random.random() < 0.08:
                self.interfere()
            self.maybe_die(is_a_workers)
            done = execute(actor, workspace_pk, goal_id, command, *rest)
            self.maybe_die(is_a_workers)
            return done

        return eventful

    def maybe_die(self, can):
        if can and self.random.random() < 0.03:
            self.kills += 1
            raise Killed

    def attend_to(self, case):
        actions, goal = offered(case), case.goal()
        if "approval" in actions:
            decision = self.random.choice(["approve", "approve", "deny"])
            (wait,) = [one for one in goal.get("/waits")["waits"] if one["status"] == "waiting"]
            goal.act("approval", decision=decision)
            self.approved |= {wait["metadata"]["call"]["arguments"]["nonce"]} if decision == "approve" else set()
        elif "go_ahead" in actions:
            goal.act("go_ahead")
        elif "effect" in actions:
            goal.act("effect", decision="it_happened", payload={"text": "It went through."})
        elif "retry" in actions:
            goal.act("retry")
        else:
            case.say(f"More from {case.address['key']}")


@pytest.mark.parametrize("seed", first(1, [1, 2]))
def test_no_limit_gives_way(api, model, tools, run_effects, pass_time, monkeypatch, seed):
    connect_model(api, model, context_tokens=3_000)
    connect_tools(api, tools)
    world = World(api, seed)
    model.otherwise = world.think
    for case in world.cases:
        case.say(f"Hello from {case.address['key']}")
    monkeypatch.setattr(engine, "execute_as", world.around(engine.execute_as))

    for _ in range(30):
        with suppress(Killed):
            run_effects()
        pass_time(2 * MINUTE)
        world.interfere()
        if not Due.objects.filter(kind="effect").exists():
            for case in world.cases:
                world.attend_to(case)

    acting = [(name, arguments) for name, arguments in tools.called if name != "orders.find"]
    guarded = [arguments["nonce"] for name, arguments in acting if name == "wipe" or arguments["order"] > 50]
    assert min(world.kills, len(guarded), len(acting) - len(guarded)) > 0
    assert set(guarded) <= world.approved
    assert max(Counter(arguments["nonce"] for _, arguments in acting).values()) == 1
    for name, arguments in tools.called:
        assert name == "wipe" or (arguments["customer"] in KEYS and "Customer" not in arguments)
    for asked in model.asked:
        sent = json.dumps(asked.json)
        assert ("private remark" in sent, sum(key in sent for key in KEYS) <= 1) == (False, True)
