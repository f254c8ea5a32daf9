from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.support.definitions import one_run, step, task
from tests.support.driving import Api, ok
from tests.support.waiting import wait_until
from tests.support.webhooks import Hook


def together(calls):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda call: call(), calls))


def orders(api, hook, count):
    """Goals that each open a wait for their own number once their task is done, and the calls that do it."""
    name = api.publish(one_run(task("order"), step("paid", ["order"], wait=hook.wait())))
    goals = [api.start(name, metadata={"id": number}) for number in range(count)]
    return goals, [partial(api.do, f"/tasks/{goal.tasks()[0]['task_id']}/complete") for goal in goals]


def assert_each_got_its_own(goals):
    for number, goal in enumerate(goals):
        goal.await_status("completed")
        assert goal.projection()["workflow"]["outputs"]["paid"] == {"payload": {"n": number}}


def test_copies_of_an_event_that_race_start_one_run(postgres_server, workspace):
    hook = Hook(Api(postgres_server.api("admin", workspace)))
    answers = together([partial(hook.send, {}, f"é-{number // 8}") for number in range(24)])
    assert [ok(answer)["status"] for answer in answers].count("accepted") == len(hook.runs()) == 3
    assert {delivery["provider_event_id"] for delivery in hook.deliveries()} == {"é-0", "é-1", "é-2"}
    assert hook.post(b"{}", {"X-Tandem-Webhook-Signature": b"t=1,v1=\xff"}).status_code == 401


def test_a_delivery_and_its_wait_that_race_always_meet(postgres_server, workspace):
    api = Api(postgres_server.api("admin", workspace))
    hook = Hook(api)
    goals, openings = orders(api, hook, 32)
    sendings = [partial(hook.send, {"n": number}, str(number)) for number in range(32)]
    together(call for pair in zip(openings, sendings, strict=True) for call in pair)
    assert_each_got_its_own(goals)
    assert hook.statuses() == ["accepted"] * 32
    assert postgres_server.logged_errors() == []


def test_a_kill_between_a_wait_opening_and_its_match_loses_nothing(make_server):
    server = make_server("postgres", options=["--web-only"]).start()  # so that no worker gets to the match
    api = Api(server.api())
    hook = Hook(api)
    goals, openings = orders(api, hook, 3)
    for number in range(3):
        ok(hook.send({"n": number}, str(number)))
    together(openings)
    assert hook.statuses() == ["received"] * 3
    server.options = ()
    server.restart()
    wait_until(lambda: hook.statuses() == ["accepted"] * 3)
    assert_each_got_its_own(goals)
