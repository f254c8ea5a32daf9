import re
import time

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from standardwebhooks import Webhook, WebhookVerificationError

from goals import tasks
from goals.deliveries import backlog, destinations, feed
from goals.deliveries.models import Delivery, Destination
from goals.kernel import events as e
from goals.models import NO_GOAL, Due
from goals.store.outgoing import IS_SUBSCRIBED
from goals.workers.leases import LEASE_MS
from orchestrations.clock import now_ms
from orchestrations.tenancy.models import Workspace
from tests.support.definitions import DAY, HOUR, MINUTE, SECOND, approval, one_run, step
from tests.support.driving import ok, refusal
from tests.support.waiting import wait_until


@pytest.fixture
def subscribe(api, subscriber, deliver):
    def make(*events):
        made = api.do("/subscriptions", url=subscriber.url, events=list(events or feed.GROUPS))
        return f"/subscriptions/{made['subscription']['subscription_id']}", made["secret"]

    return make


def texts(posts):
    return [posted.json["data"]["message"]["text"] for posted in posts]


def test_a_subscriber_gets_what_it_chose_signed(new_case, subscribe, subscriber, deliver):
    _, secret = subscribe("replies", "escalations", "goal_ends")
    case = new_case(automatic=True)
    case.say("Grüße")
    ok(case.update("escalate", to="tier-2"))
    ok(case.update("close", seen_seq=2, reason="Solved"))
    deliver()

    replied, escalated, ended = [Webhook(secret).verify(one.body, one.headers) for one in subscriber.received]
    assert [replied["type"], escalated["type"], ended["type"]] == ["case.replied", "goal.escalated", "goal.ended"]
    assert replied["data"]["message"]["text"] == "Re: Grüße"
    assert replied["data"]["case"]["key"] == case.address["key"]
    assert (escalated["data"]["event"]["to"], ended["data"]["event"]["reason"]) == ("tier-2", "Solved")
    assert not Delivery.objects.exists()


def test_approvals_are_told_and_other_workspaces_are_not(api, api_as, subscribe, subscriber, deliver):
    subscribe("approvals")
    asking = one_run(step("sign", wait=approval()))
    api_as("admin", "other").start(asking)
    goal = api.start(asking)
    ok(goal.act("approval", decision="approve"))
    deliver()
    told = [(posted.json["type"], posted.json["data"]["goal_id"]) for posted in subscriber.received]
    assert told == [("approval.requested", goal.id), ("approval.decided", goal.id)]


def test_every_type_on_offer_can_happen():
    named_here = {"goal.escalated", "approval.requested", "approval.decided"}
    assert feed.GROUP_OF.keys() - named_here <= {kind.__struct_config__.tag for kind in e.KINDS}


def test_a_refused_event_holds_up_its_own_case_alone(new_case, subscribe, subscriber, deliver, pass_time):
    subscribe("messages")
    first, second = new_case(), new_case()
    for case, text in [(first, "a1"), (second, "b1"), (first, "a2"), (second, "b2")]:
        case.say(text)
    subscriber.answer = lambda posted: 400 if texts([posted]) == ["a1"] else 200
    deliver()
    assert texts(subscriber.received) == ["b1", "b2"]

    subscriber.answer = lambda posted: 204
    first.say("a3")
    pass_time(SECOND)
    deliver()

    assert texts(subscriber.received) == ["b1", "b2", "a1", "a2", "a3"]
    assert len({one.headers["webhook-id"] for one in subscriber.asked}) == 5 == len(subscriber.asked) - 1


def test_a_case_closes_before_it_reopens(new_case, subscribe, subscriber, deliver, pass_time):
    case = new_case()
    case.say("Help")
    subscribe("goal_starts", "goal_ends")
    ok(case.update("close", seen_seq=1))
    case.say("Again")
    subscriber.answer = lambda posted: 500 if len(subscriber.asked) == 1 else 200
    deliver()
    pass_time(SECOND)
    deliver()
    assert [posted.json["type"] for posted in subscriber.received] == ["goal.ended", "goal.started"]


def test_discarding_all_takes_only_the_dead_letters_that_the_page_counted(
    api, new_case, subscribe, subscriber, deliver, pass_time, console_as
):
    (path, _), admin = subscribe("messages"), console_as()
    subscriber.answer = lambda posted: 503
    page = f"/settings{path}"

    def let_die(text):
        new_case().say(text)
        deliver()
        pass_time(DAY)
        deliver()
        return dict(re.findall(r'name="(newest|count)" value="(\d+)"', admin.get(page).text))

    def discard(seen):
        status = admin.post(f"/settings/destinations/{path.split('/')[-1]}/discard", seen).status_code
        dead = api.get(f"{path}/dead-letters")["dead_letters"]
        return status, [letter["body"]["data"]["message"]["text"] for letter in dead]

    first, both = let_die("One"), let_die("Two")

    assert discard(both | {"count": 1}) == (409, ["One", "Two"])  # as if the earlier had died last
    assert discard(first) == (204, ["Two"])


def test_after_a_day_events_are_dead_letters_that_can_be_sent_again(
    api, new_case, subscribe, subscriber, deliver, pass_time
):
    (path, _), workspace = subscribe("messages"), Workspace.objects.get()
    subscriber.answer = lambda posted: 503
    case = new_case()
    for text in ("One", "Two", "Three"):
        case.say(text)
    new_case().say("Other")
    deliver()
    assert (len(subscriber.asked), destinations.in_trouble(workspace).count()) == (2, 0)  # one of each case
    pass_time(DAY - MINUTE)
    deliver()
    assert (api.get(path)["subscription"]["waiting"], destinations.in_trouble(workspace).count()) == (4, 1)
    pass_time(MINUTE)
    deliver()
    dead = api.get(f"{path}/dead-letters")["dead_letters"]
    assert [letter["body"]["data"]["message"]["text"] for letter in dead] == ["One", "Two", "Three", "Other"]

    subscriber.answer = lambda posted: 200
    assert api.do(f"{path}/dead-letters/discard", ids=[dead[3]["id"]]) == {"count": 1}
    assert api.do(f"{path}/dead-letters/resend") == {"count": 3}
    deliver()

    assert [one.headers["webhook-id"] for one in subscriber.received] == [letter["id"] for letter in dead[:3]]
    assert (api.get(path)["subscription"]["error"], destinations.in_trouble(workspace).count()) == (None, 0)


@pytest.mark.parametrize(("failing_since_ms", "at_once"), [(None, backlog.MOST_AT_ONCE), (1, 1)])
def test_a_subscriber_gets_four_at_once_and_one_while_it_fails(
    new_case, subscribe, subscriber, deliver, failing_since_ms, at_once
):
    subscribe("messages")
    for number in range(6):
        new_case().say(f"{number}")
    Destination.objects.update(failing_since_ms=failing_since_ms)
    crowds = []

    def answer(_):
        if not crowds:
            wait_until(lambda: len(subscriber.asked) >= at_once)
            time.sleep(0.3)  # for any that should not come
            crowds.append(len(subscriber.asked))
        return 200

    subscriber.answer = answer
    deliver()
    assert (crowds[0], sorted(texts(subscriber.received))) == (at_once, list("012345"))


def test_a_slow_answer_holds_up_only_its_own_case(new_case, subscribe, subscriber, deliver):
    subscribe("messages")
    slow, other = new_case(), new_case()
    for case, text in ((slow, "Slow"), (slow, "Behind"), *((other, f"{number}") for number in range(6))):
        case.say(text)
    subscriber.answer = lambda posted: 200 if texts([posted]) != ["Slow"] or subscriber.wait_for(6) else 500
    deliver()
    assert texts(subscriber.received) == [*"012345", "Slow", "Behind"]


def test_a_lost_workers_turn_passes_on_once_its_lease_has_run_out(new_case, subscribe, subscriber, pass_time):
    subscribe("messages")
    new_case().say("Help")
    backlog.hint([pk := Destination.objects.get().pk])
    Due.objects.filter(kind=backlog.TURN).update(lease="lost", leased_until_ms=now_ms() + LEASE_MS)
    for wait_ms, received in ((0, []), (LEASE_MS, ["Help"])):
        pass_time(wait_ms)
        tasks.deliver(NO_GOAL, pk)
        assert texts(subscriber.received) == received
    assert not Due.objects.filter(kind=backlog.TURN).exists()


def test_a_redirect_is_not_followed(api, subscribe, subscriber):
    path, _ = subscribe()
    subscriber.answer = lambda posted: 307
    assert "Redirects are not followed" in api.do(f"{path}/test")["error"]
    assert len(subscriber.asked) == 1


def test_a_secret_is_shown_once_and_can_be_replaced(api, subscribe, subscriber):
    path, old = subscribe()
    assert old not in api.client.get("/subscriptions").text + Destination.objects.get().secret
    new = api.do(f"{path}/secret")["secret"]
    assert api.do(f"{path}/test")["delivered"]
    (posted,) = subscriber.received
    assert Webhook(new).verify(posted.body, posted.headers)["type"] == "test"
    with pytest.raises(WebhookVerificationError):
        Webhook(old).verify(posted.body, posted.headers)


def test_a_mended_url_gets_what_was_waiting(api, new_case, subscribe, subscriber, deliver):
    path, _ = subscribe("messages")
    subscriber.answer = lambda posted: 200 if posted.path.endswith("/v2") else 404
    new_case().say("Help")
    deliver()
    ok(api.client.put(path, json={"url": f"{subscriber.url}/v2", "events": ["messages"]}))
    deliver()
    assert texts(subscriber.received) == ["Help"]


def test_bad_subscriptions_are_refused(api, api_as, subscribe, subscriber, settings):
    path, _ = subscribe()
    for given in ({"events": []}, {"events": ["notes"]}, {"url": "example.com"}):
        answer = api.post("/subscriptions", **{"url": subscriber.url, "events": ["replies"]} | given)
        assert refusal(answer) == (400, "invalid_delivery_setting")
    assert refusal(api_as("operator").client.get(path)) == (403, "delivery_forbidden")
    assert refusal(api_as("admin", "other").client.delete(path)) == (404, "delivery_not_found")
    settings.ALLOWED_PRIVATE_HOSTS = []
    assert "OUTLAST_ALLOWED_PRIVATE_HOSTS" in api.do(f"{path}/test")["error"]
    assert subscriber.asked == []


def test_without_subscriptions_a_command_only_asks_whether_there_are_any(new_case, mail_server):
    case = new_case(automatic=True)
    with CaptureQueriesContext(connection) as captured:
        case.say("Help")
        case.say("Again")
    touching = [query["sql"] for query in captured if "deliveries_" in query["sql"]]
    assert [IS_SUBSCRIBED.partition("%s")[0] in statement for statement in touching] == [True, True]


def test_the_sweep_reads_only_an_index_of_what_waits(db):
    with connection.cursor() as cursor:
        cursor.execute(f"EXPLAIN QUERY PLAN {backlog._DUE}", [HOUR, HOUR])
        plan = " ".join(row[-1] for row in cursor.fetchall())
    assert "SEARCH deliveries_delivery USING COVERING INDEX deliveries_due (destination_id=? AND due_at_ms<?)" in plan
