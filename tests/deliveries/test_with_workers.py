"""A running server with its own workers and sweep, on SQLite and on PostgreSQL with Redis."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from standardwebhooks import Webhook

from tests.support.definitions import desk
from tests.support.delivering import Receiver
from tests.support.driving import Api, ok, unique
from tests.support.installations import BACKENDS, running
from tests.support.waiting import wait_until


@pytest.fixture(scope="module", params=BACKENDS)
def installation(request, installer):
    for server in running(installer.install(request.param, env={"OUTLAST_ALLOWED_PRIVATE_HOSTS": "127.0.0.1"})):
        yield server
        server.manage("verify")
        assert server.logged_errors() == []


@pytest.fixture
def served(installation, workspace):
    return Api(installation.api(workspace=workspace))


def mail(api, orchestration_id, sender="ada@example.com"):
    raw = f"From: {sender}\r\nTo: help@acme.example\r\nSubject: Help\r\nMessage-ID: <{unique()}@example.com>\r\n\r\nHi"
    headers, params = {"Content-Type": "message/rfc822"}, {"orchestration_id": orchestration_id}
    answer = ok(api.client.post("/cases/mail", params=params, headers=headers, content=raw))
    return api.case(orchestration_id, answer["case"]["key"])


def deliveries(case):
    return [message["delivery"] for message in case.messages() if message["type"] == "reply"]


def at_once(count, work):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


def test_a_reply_followed_by_a_close_is_delivered_once_when_the_mail_server_is_back(served, smtp):
    smtp.use_for(served)
    smtp.stop()
    case = mail(served, served.publish(desk(quiet_window_ms=10**9, max_wait_ms=10**9)))
    ok(case.update("reply", text="Fixed", seen_seq=1))
    ok(case.update("close", seen_seq=2))
    wait_until(lambda: deliveries(case)[0]["error"])

    smtp.start()

    wait_until(lambda: deliveries(case)[0]["state"] == "sent")
    assert [sent.text for sent in smtp.received] == ["Fixed"]
    assert case.record()["status"] == "closed"


def test_racing_cases_send_one_address_ten_automatic_replies(served, smtp):
    smtp.use_for(served)
    orchestration_id = served.publish(desk(quiet_window_ms=0))

    cases = at_once(16, lambda _: mail(served, orchestration_id, "robot@example.com"))

    for case in cases:
        wait_until(lambda case=case: [one for one in deliveries(case) if one["state"] != "sending"])
    assert sorted(deliveries(case)[0]["state"] for case in cases) == ["failed"] * 6 + ["sent"] * 10
    assert len(smtp.received) == 10


def test_after_an_outage_a_subscriber_gets_every_event_in_order(served, subscriber):
    made = served.do("/subscriptions", url=subscriber.url, events=["messages"])
    orchestration_id = served.publish(desk(quiet_window_ms=10**9, max_wait_ms=10**9))
    cases = [served.case(orchestration_id) for _ in range(3)]

    def write():
        """Two writers to each case, so that commits race within a case and between cases."""
        at_once(6, lambda writer: [cases[writer % 3].say("Hello") for _ in range(4)])

    subscriber.stop()
    write()
    wait_until(lambda: served.get("/subscriptions")["subscriptions"][0]["error"])
    subscriber.start()
    write()

    events = [Webhook(made["secret"]).verify(one.body, one.headers)["data"] for one in subscriber.wait_for(48)]
    for case in cases:
        seqs = [event["message"]["seq"] for event in events if event["case"]["key"] == case.address["key"]]
        assert seqs == list(range(1, 17))


def test_a_subscriber_that_hangs_holds_few_workers_and_delays_no_other(served, subscriber, request):
    hanging, released = Receiver().start(), threading.Event()
    request.addfinalizer(hanging.stop)
    request.addfinalizer(released.set)
    hanging.answer = lambda posted: released.wait() and 200
    for receiver in (hanging, subscriber):
        served.do("/subscriptions", url=receiver.url, events=["messages"])
    orchestration_id = served.publish(desk(quiet_window_ms=10**9, max_wait_ms=10**9))

    at_once(12, lambda _: served.case(orchestration_id).say("Hello"))

    subscriber.wait_for(12)
    assert len(hanging.asked) < 12
    released.set()
    wait_until(lambda: len({one.headers["webhook-id"] for one in hanging.received}) == 12)
