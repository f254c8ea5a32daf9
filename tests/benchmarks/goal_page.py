"""The goal page, live and replayed, for a goal of 100,000 events against one of 1,000. Both go round a loop."""

import os
import random
import tempfile

import django

from tests.benchmarks.long_case import ALLOWED_RATIO, LARGE_EVENTS, SMALL_EVENTS, compare, connect


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(DJANGO_SETTINGS_MODULE="console.settings", OUTLAST_DATA_DIR=folder)
        django.setup()
        return 0 if measure() else 1


def measure():
    from django.test import Client

    from goals import engine
    from goals.kernel.commands import Tick
    from goals.models import Goal
    from orchestrations.tenancy import access
    from tests.support.definitions import two_nodes

    api, rng, client = connect(), random.Random(0), Client(headers={"Host": "localhost"})
    spec = two_nodes({"when": "true"}, goal_policy={"max_hops": LARGE_EVENTS})
    spec["edges"][1]["when"] = "true"
    name, goals = api.publish(spec), {}
    for events in (SMALL_EVENTS, LARGE_EVENTS):
        goal, cursor = api.start(name), 0
        member = access.ensure_member(Goal.objects.get(goal_id=goal.id).workspace.slug, "admin", "admin")
        while cursor < events:
            cursor = engine.execute(access.caller_for(member), goal.id, Tick()).view.state.cursor
        goals[events] = goal.path, cursor
    client.force_login(member.user)

    def show(path, **query):
        assert client.get(path, query).status_code == 200

    operations = {
        "the goal page": lambda path, _: show(path),
        "the goal page at a cursor": lambda path, last: show(path, cursor=rng.randint(last // 2, last)),
    }
    return max(compare(label, operation, goals) for label, operation in operations.items()) <= ALLOWED_RATIO
