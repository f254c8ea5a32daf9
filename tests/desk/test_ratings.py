"""A reply asks for a rating, and the customer gives it at a signed link."""

import json
import re

import pytest
from django.test import Client

from goals.models import Event
from tests.desk.test_queue import opened
from tests.support.definitions import DAY, MINUTE, desk, reply
from tests.support.driving import ok

MARKUP = '<b id="made">=1+1'


def link_in(case):
    return case.messages()[-1].get("rating_url", "").removeprefix("http://localhost")


@pytest.fixture
def closed(api):
    (case,) = opened(api, "a")
    ok(case.update("reply", text="Done", seen_seq=1, ask_rating=True))
    ok(case.update("close", seen_seq=2))
    return case


@pytest.fixture
def customer():
    return Client(enforce_csrf_checks=True)


def test_opening_records_nothing_and_rating_reopens_nothing(closed, customer, maya):
    link, events = link_in(closed), Event.objects.count()
    assert [customer.get(link).status_code, customer.get(f"{link}?score=bad").status_code] == [200, 200]
    assert "Choose Good or Bad" in customer.post(link, {"comment": "Hm"}).text
    assert Event.objects.count() == events

    for score in ("good", "bad", "bad"):
        assert "Thank you" in customer.post(link, {"score": score, "comment": MARKUP}).text

    record = closed.record()
    assert (record["status"], record["generation"], record["unanswered"]) == ("closed", 1, 0)
    assert (record["rating"]["score"], record["rating"]["comment"]) == ("bad", MARKUP)
    assert Event.objects.count() == events + 2
    page = f"/cases/{record['case_id']}"
    assert "<b id=" not in maya.html(page)
    assert all(words in maya.read(page) for words in ("Asks for a rating", "The customer rated it bad", "Rating Bad"))
    assert "made" not in customer.get(link).text


def test_a_link_ends_when_it_is_altered_is_old_or_its_case_is_erased(api, closed, customer, pass_time):
    link = link_in(closed)
    (other,) = opened(api, "b")
    altered = link.replace(closed.record()["case_id"], other.record()["case_id"])
    assert [customer.post(one, {"score": "bad"}).status_code for one in (altered, link[:-3] + "/")] == [404, 404]

    ok(api.client.delete(f"/cases/{closed.record()['case_id']}"))
    pass_time(MINUTE)
    closed.say("Help")
    ok(closed.update("reply", text="Done", seen_seq=1, ask_rating=True))
    assert [customer.get(one).status_code for one in (link, link_in(closed))] == [404, 200]
    pass_time(90 * DAY)
    assert "no longer works" in customer.get(link_in(closed)).text


def test_a_link_cannot_grow_a_log_without_end(closed, customer):
    link = link_in(closed)
    answers = [customer.post(link, {"score": "good", "comment": number}).status_code for number in range(21)]

    assert answers == [200] * 20 + [422]


@pytest.mark.parametrize(("given", "asks"), [({}, True), ({"ask_rating": False}, False)])
def test_a_draft_passes_its_question_on_unless_the_sender_says_otherwise(api, pass_time, given, asks):
    case = api.case(desk(reply("Solved", review=True, ask_rating=True)))
    case.say("Help")
    pass_time(MINUTE)

    ok(case.update("reply", text="Solved", seen_seq=1, draft_id=case.record()["draft"]["draft_id"], **given))

    assert bool(link_in(case)) == asks


def test_a_workflows_reply_takes_its_link_to_the_mail_and_to_subscribers(
    api, pass_time, smtp, subscriber, deliver, settings, customer, maya
):
    settings.PUBLIC_URL = "https://help.example.com"
    smtp.use_for(api)
    api.do("/subscriptions", url=subscriber.url, events=["replies"])
    case = api.case(desk(reply("Solved", ask_rating=True)))
    case.say("Help", requester="ida@example.com")
    pass_time(MINUTE)
    deliver()

    (mail,), (posted,) = smtp.wait_for(1), subscriber.wait_for(1)
    (url,) = re.findall(r"https://\S+", mail.text)
    assert mail.text.startswith("Solved")
    assert url == json.loads(posted.body)["data"]["message"]["rating_url"] == link_in(case)
    assert customer.post(url.removeprefix(settings.PUBLIC_URL), {"score": "good"}).status_code == 200
    assert case.record()["rating"]["score"] == "good"
    settings.PUBLIC_URL = ""
    assert "has no rating link" in maya.read(f"/cases/{case.record()['case_id']}")


def test_a_viewer_is_not_given_the_link(closed, api_as):
    messages = api_as("viewer").get(f"/cases/{closed.record()['case_id']}/messages")["messages"]

    assert messages[-1]["payload"] == {"ask_rating": True}
    assert "rating_url" not in messages[-1]
