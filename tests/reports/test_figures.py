"""Every expected value here was worked out from the story, and none was copied from a report."""

import random
import re
from datetime import date
from html import unescape
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goals import engine
from goals.kernel import commands as c
from goals.models import Event, Goal
from goals.reports import keeping
from goals.reports.figures import Durations, Period
from orchestrations.spec.durations import format_duration
from orchestrations.tenancy.actor import ENGINE
from tests.support.definitions import DAY, HOUR, desk, one_run, reply, task
from tests.support.driving import ok

CLOCKS = [
    {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": HOUR},
    {"clock_id": "resolve", "starts": "open", "stops": "close", "target_ms": DAY},
]


def support(clocks=CLOCKS):
    return desk(task("draft"), reply("Here you are", after=["draft"]), quiet_window_ms=0, clocks=clocks)


def drafted(case, tokens, usd):
    case.goal().finish_task(usage={"total_tokens": tokens, "cost_usd": usd})


@pytest.fixture
def story(api, at, monkeypatch):
    monkeypatch.setattr(keeping, "BATCH", 2)
    at(26, 20)
    name = api.publish(support())
    old, quick, slow, dropped = (api.case(name) for _ in range(4))
    old.say("From before the period")
    at(26, 20, 5)
    drafted(old, 7, 7.0)

    at(27, 10)
    quick.say("Help")
    api.case(support()).say("In another orchestration")
    at(27, 10, 10)
    drafted(quick, 100, 0.25)  # a reply after 10 min
    at(27, 12)
    ok(quick.update("close", seen_seq=99))  # after 2 h
    at(27, 23, 30)  # at 20:00, `old` breached its day
    slow.say("Help")

    at(28, 0, 15)
    slow.say("Anyone?")
    at(28, 1)  # at 00:30, it breached its hour
    ok(slow.update("reply", text="Sorry", seen_seq=99))  # after 90 min
    ok(slow.update("note", text="No message"))
    at(28, 1, 30)
    drafted(slow, 200, 0.5)  # held back, since a person has answered
    at(28, 12)
    ok(slow.update("close", seen_seq=99))  # after 11 h 30 min, since the night was an hour short

    at(29, 0, 10)
    quick.say("Broken again")
    at(29, 0, 40)
    drafted(quick, 100, 0.25)  # a reply after 30 min, but not its first
    at(29, 9)
    dropped.say("Help")
    at(29, 9, 20)
    ok(dropped.goal().post("/cancel"))
    at(29, 10)
    ok(old.update("close", seen_seq=99))  # after 61 h
    at(30, 12)  # at 00:10, `quick` breached its day, after the period
    return name


def test_a_weekend_of_cases(story, reader):
    (whole,) = reader.table("summary", orchestration=story)

    assert whole == {
        "rated_good": "0", "rated_bad": "0", "good_percent": "",
        "first_day": "2027-03-27", "last_day": "2027-03-29",
        "started": "3", "reopened": "1", "completed": "3", "failed": "0", "cancelled": "1", "expired": "0",
        "messages": "5", "replies": "3", "automatic_replies": "2", "clocks_met": "5", "clocks_breached": "2",
        "first_reply_count": "2", "first_reply_median_s": "600", "first_reply_p90_s": "5400",
        "first_reply_mean_s": "3000", "first_reply_longest_s": "5400",
        "reply_count": "3", "reply_median_s": "1800", "reply_p90_s": "5400",
        "reply_mean_s": "2600", "reply_longest_s": "5400",
        "resolution_count": "3", "resolution_median_s": "41400", "resolution_p90_s": "219600",
        "resolution_mean_s": "89400", "resolution_longest_s": "219600",
        "tokens": "400", "cost_usd": "1",
    }  # fmt: skip
    by_day = ("day", "started", "reopened", "messages", "clocks_met", "clocks_breached", "reply_median_s", "cost_usd")
    assert reader.columns("days", *by_day, orchestration=story) == [
        ("2027-03-27", "2", "0", "2", "2", "1", "600", "0.25"),
        ("2027-03-28", "0", "0", "1", "1", "1", "5400", "0.5"),
        ("2027-03-29", "1", "1", "2", "2", "0", "1800", "0.25"),
    ]
    assert reader.columns("clocks", "clock", "met", "breached", "met_percent", orchestration=story) == [
        ("reply", "2", "1", "66.6"),
        ("resolve", "3", "1", "75.0"),
    ]
    # Answer: 10, 120, 30 and 20 min. Inbox: four times at once, then 1 h 50 min, 9 h 30 min and 60 h 55 min.
    assert reader.columns("nodes", "node", "count", "total_s", "median_s", "cost_usd", orchestration=story) == [
        ("Answer", "4", "10800", "1200", "1"),
        ("Inbox", "7", "260100", "0", "0"),
    ]

    words = " ".join(unescape(re.sub(r"<[^>]*>", " ", reader.get(orchestration=story).text)).split())
    assert "Days are those of Europe/Berlin" in words
    assert "Cases opened 3 Cases closed 4 Median first reply 10 min Median resolution 11 h 30 min" in words
    assert "Clocks met 71.4% Missed SLAs 2 Rated good – No ratings Cost $1.00" in words
    assert "Any reply 3 30 min 1 h 30 min 43 min 20 s 1 h 30 min" in words

    reader.client.cookies["outlast_zone"] = "UTC"
    in_utc = reader.columns("days", "messages", "clocks_breached", orchestration=story)
    assert in_utc == [("3", "2"), ("1", "0"), ("1", "1")]


@pytest.mark.parametrize("starts", ["open", "message"])
def test_a_reply_that_never_arrived_meets_no_clock_and_ends_no_wait(api, at, reader, starts):
    at(27, 10)
    case = api.case(support([{**CLOCKS[0], "starts": starts}]))
    case.say("Help")
    at(27, 10, 5)
    drafted(case, 0, 0)
    assert reader.columns("summary", "clocks_met", "reply_median_s") == [("1", "300")]

    at(27, 10, 10)
    workspace_pk = Goal.objects.get().workspace_id
    engine.execute_on_case_as(ENGINE, workspace_pk, *case.address.values(), c.FailReply(2, "It bounced."))
    at(27, 12)
    ok(case.update("reply", text="By hand", seen_seq=99))

    figures = ("clocks_met", "clocks_breached", "reply_count", "first_reply_median_s")
    assert reader.columns("summary", *figures) == [("0", "1", "1", "7200")]


def test_a_case_that_ends_by_lying_idle_has_no_resolution_time(api, at, reader):
    at(27, 10)
    api.case(desk(idle_end_ms=DAY)).say("Help")
    at(29, 10)

    assert reader.columns("summary", "completed", "resolution_count") == [("1", "0")]


def test_goals_count_the_cost_of_failed_attempts_and_survive_the_loss_of_early_events(api, at, reader):
    at(27, 10)
    goal = api.start(one_run(task("try", retry_policy={"max_attempts": 2})))
    claimed = api.do("/tasks/claim", queue="default")["task"]
    usage = {"total_tokens": 5, "cost_usd": 0.000000001}
    api.do(f"/tasks/{claimed['task_id']}/fail", lease=claimed["lease"], error="No", retryable=True, usage=usage)
    at(28, 10)
    goal.finish_task(usage={"total_tokens": 10, "cost_usd": 2})

    assert reader.columns("days", "cost_usd", "resolution_mean_s")[:2] == [("0.000000001", ""), ("2", "82800")]
    assert "Goals started" in reader.get().text

    early = list(Event.objects.filter(cursor__lte=2))
    Event.objects.filter(cursor__lte=2).delete()
    Goal.objects.update(is_counted=False)
    assert reader.columns("summary", "started", "completed", "resolution_count", "tokens") == [("0", "1", "0", "15")]
    Event.objects.bulk_create(early)


@given(st.lists(st.integers(60_000, 400 * DAY) | st.integers(60_000, 2 * HOUR), min_size=1, max_size=30))
def test_percentiles_read_as_those_of_the_exact_times(times_ms):
    halves = Durations(), Durations()
    for place, ms in enumerate(times_ms):
        halves[place % 2].extend([ms])
    whole, ordered = Durations.of_all(halves), sorted(times_ms)

    for found_ms, percent in ((whole.median_ms, 50), (whole.ninetieth_ms, 90)):
        exact_ms = ordered[-(-len(ordered) * percent // 100) - 1]
        assert format_duration(found_ms, units=2) == format_duration(exact_ms, units=2)


@pytest.mark.parametrize("each", [1, 70, 450])
def test_the_figures_of_many_days_are_those_of_all_their_times_in_order(each):
    chance, whole = random.Random(each), Durations()
    days = [[chance.randrange(1_000) for _ in range(chance.randint(0, each))] for _ in range(30)]
    for times_ms in days:
        whole.extend(times_ms)
    ordered = sorted(ms for times_ms in days for ms in times_ms)

    exact = [ordered[-(-len(ordered) * percent // 100) - 1] for percent in (50, 90, 100)]
    assert [whole.median_ms, whole.ninetieth_ms, whole.longest_ms] == exact
    assert (whole.count, whole.mean_ms) == (len(ordered), sum(ordered) // len(ordered))


def test_a_day_whose_midnight_is_skipped_begins_when_the_one_before_ends():
    period = Period(date(2027, 9, 5), date(2027, 9, 5), ZoneInfo("America/Santiago"))

    assert period.end_ms - period.start_ms == 23 * HOUR
    assert [period.place_of(period.start_ms + ms) for ms in (-1, 0, 23 * HOUR - 1, 23 * HOUR)] == [None, 0, 0, None]
