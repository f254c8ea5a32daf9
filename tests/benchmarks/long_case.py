"""One case, taken past 100,000 events by a sender who never pauses, against one stopped at 10,000.

It goes through the API in this process, with durable commits, on a clock that moves a second for each message. The
cases are then measured in turns, by median CPU time, which on SQLite includes the database's. A projection lists the
latest 100 runs, waits and handoffs, and both cases have that many, so their answers are alike in size.
"""

import os
import random
import statistics
import tempfile
import time

import django
import httpx
import time_machine

SMALL_EVENTS, LARGE_EVENTS = 10_000, 100_000
ROUNDS = 200
ALLOWED_RATIO, ALLOWED_STATE_BYTES = 1.5, 64_000


def main():
    with tempfile.TemporaryDirectory() as folder, time_machine.travel(1_800_000_000, tick=False) as clock:
        os.environ.update(DJANGO_SETTINGS_MODULE="console.settings", OUTLAST_DATA_DIR=folder)
        django.setup()
        return 0 if measure(clock) else 1


def connect():
    from django.core.handlers.wsgi import WSGIHandler

    from console.database.startup import prepare_database
    from orchestrations.tenancy import access
    from tests.support.driving import Api, unique

    prepare_database()
    headers = {"Authorization": f"Bearer {access.issue_token(access.ensure_member(unique(), 'admin', 'admin'))}"}
    transport = httpx.WSGITransport(WSGIHandler())
    return Api(httpx.Client(transport=transport, base_url="http://localhost/api", headers=headers))


def measure(clock):
    from goals.models import Goal
    from tests.support.definitions import HOUR, desk, reply

    api, rng = connect(), random.Random(0)
    sla = {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": HOUR}
    name = api.publish(
        desk(reply("We have {{ size(case.batch) }} messages", summary="{{ case.last_seq }}"), clocks=[sla])
    )
    cases, largest_state = {}, 0

    def say(case):
        clock.shift(1)
        return case.say("Is anyone there? " * 6)["case"]["goal_id"]

    for events in (SMALL_EVENTS, LARGE_EVENTS):
        case, cursor = api.case(name), 0
        while cursor < events:
            goal_id = [say(case) for _ in range(50)][-1]
            cursor, state = Goal.objects.values_list("cursor", "state").get(goal_id=goal_id)
            largest_state = max(largest_state, len(state.encode()))
        cases[events] = case, f"/goals/{goal_id}/projection", cursor

    # The server's answer is timed, not the client's parsing of it. A replay is of the later half of each log.
    operations = {
        "reading the live projection": lambda _, path, __: api.client.get(path),
        "replaying a cursor": lambda _, path, last: api.client.get(
            path, params={"cursor": rng.randint(last // 2, last)}
        ),
        "taking an event": lambda case, *_: say(case),
    }
    ratios = [compare(label, operation, cases) for label, operation in operations.items()]
    print("bytes of a live projection:", [len(api.client.get(path).content) for _, path, _ in cases.values()])
    print(f"largest stored state: {largest_state:,} bytes")
    return max(ratios) <= ALLOWED_RATIO and largest_state < ALLOWED_STATE_BYTES


def compare(label, operation, cases):
    samples = {events: [] for events in cases}
    for _ in range(ROUNDS):
        for events, arguments in cases.items():
            began = time.process_time()
            operation(*arguments)
            samples[events].append(time.process_time() - began)
    medians_ms = {events: statistics.median(taken) * 1000 for events, taken in samples.items()}
    ratio = medians_ms[LARGE_EVENTS] / medians_ms[SMALL_EVENTS]
    print(f"{label}:", *(f"{ms:.2f} ms at {events:,} events," for events, ms in medians_ms.items()), f"{ratio:.2f}x")
    return ratio
