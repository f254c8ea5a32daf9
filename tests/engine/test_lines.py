"""Requests that arrive together."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from goals.batching import lines
from tests.support.waiting import wait_until


def behind_a_slow_one(together, items):
    """Gives the futures of items that join a line while another is at work."""
    at_work, may_end = Event(), Event()
    with ThreadPoolExecutor(len(items) + 1) as pool:
        pool.submit(lines.join, "line", 0, together, lambda: (at_work.set(), may_end.wait()))
        at_work.wait()
        joined = [pool.submit(lines.join, "line", item, together, lambda: "alone") for item in items]
        wait_until(lambda: "line" in lines._gathering and len(lines._gathering["line"].items) == len(items))
        may_end.set()
    return joined


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(lines, "LONGEST_WAIT_S", 60)


@pytest.mark.usefixtures("patient")
def test_those_that_wait_are_done_together_and_each_gets_its_own():
    joined = behind_a_slow_one(lambda items: [None if item == 2 else (item, len(items)) for item in items], [1, 2, 3])

    assert [one.result() for one in joined] == [(1, 3), "alone", (3, 3)]
    assert (lines._at_work, lines._gathering) == ({}, {})


@pytest.mark.usefixtures("patient")
def test_an_outage_reaches_all_of_them():
    joined = behind_a_slow_one(lambda _: 1 / 0, [1, 2])

    assert [type(one.exception()) for one in joined] == [ZeroDivisionError] * 2


def test_one_that_is_stuck_holds_up_no_other():
    def stuck():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(lines.join, "line", 2, list, lambda: "passed").result(30)

    assert lines.join("line", 1, list, stuck) == "passed"
