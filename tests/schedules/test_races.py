from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

from tests.support.definitions import compute, one_run
from tests.support.driving import Api

# Each thread is a worker that believes that it holds the row, as after a lease has run out under a frozen one.
RACE = dedent("""
    from concurrent.futures import ThreadPoolExecutor
    from threading import Barrier
    from django.db import connection
    from goals.schedules import starting
    from goals.schedules.models import Schedule
    from orchestrations.clock import now_ms

    def work(schedule, barrier=Barrier(2), starting=starting, connection=connection):
        barrier.wait()
        starting.take_turn(schedule, None)
        connection.close()

    for number in range(10):
        Schedule.objects.update(next_at_ms=now_ms() - 100 + number)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(work, [Schedule.objects.get(), Schedule.objects.get()]))
""")


def test_racing_callers_make_one_schedule_and_racing_workers_one_goal_for_each_time(make_server):
    server = make_server("postgres", options=["--web-only"]).start()
    api = Api(server.api())
    name = api.publish(one_run(compute("echo")))
    asked = {"name": "Yearly", "orchestration_id": name, "cron": "@yearly", "overlap": "allow", "idempotency_key": "y"}
    with ThreadPoolExecutor(4) as pool:
        made, *repeats = pool.map(lambda _: api.do("/schedules", **asked), range(4))
    assert repeats == [made] * 3

    server.manage("shell", "-c", RACE)

    lines = api.get(f"/schedules/{made['schedule']['schedule_id']}")["history"]
    assert [line["outcome"] for line in lines] == ["started"] * 10
    assert [line["goal_id"] for line in lines] == [goal["goal_id"] for goal in api.get("/goals")["goals"]]
