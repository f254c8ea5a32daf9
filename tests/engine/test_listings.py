"""No listing reads a whole workspace. SQLite counts the steps that its statements take, which is how that is seen."""

from contextlib import contextmanager

import pytest
from django.db import connection

from console.pages.library import listing
from goals.models import Goal, Record
from goals.queries import goal_list, run_queries
from goals.queries.goal_list import Wanted
from goals.reports import keeping
from orchestrations.tenancy import access
from orchestrations.tenancy.models import Membership
from tests.support.definitions import HOUR, desk, one_run, task
from tests.support.driving import ok


@pytest.fixture
def caller(api, monkeypatch):
    monkeypatch.setattr(goal_list, "RECENT_GOALS", 3)
    return access.caller_for(Membership.objects.get())


@contextmanager
def steps_taken():
    steps = []
    connection.connection.set_progress_handler(lambda: steps.append(1), 1)
    yield steps
    connection.connection.set_progress_handler(None, 1)


def add_copies(goal, count):
    for _ in range(count):
        goal.pk, goal.goal_id, goal.start_key, goal.is_counted = None, f"copy-{goal.pk}", None, False
        goal.save(force_insert=True)
        neighbours_run = {"kind": "run", "automation_id": goal.automation_id, "workspace_id": 0, "created_at_ms": 0}
        Record.objects.create(goal=goal, number=9, cursor=0, **neighbours_run)
    keeping.take_turn()


def test_no_listing_takes_more_steps_for_more_goals(api, caller, pass_time):
    api.start(api.publish(one_run(task("step")), "quiet"), "Rare words")
    api.start(api.publish(one_run(task("step")), "busy"), "Common words")
    quiet, busy = Goal.objects.order_by("pk")
    busy.attention_since_ms, busy.needs = 1, "customer"
    pass_time(HOUR)
    filters = [
        (status, slug, "") for status in ("", "open", "stuck", "failed", "paused") for slug in ("", "quiet", "busy")
    ]
    filters += [(status, "", text) for status in ("", "open") for text in ("rare", "common", "none", quiet.goal_id)]
    listings = {it: lambda it=it: goal_list.page(caller, Wanted.as_shown(*it), 2) for it in filters} | {
        "rare runs": lambda: run_queries.runs_of(caller, quiet.automation_id, 2),
        "common runs": lambda: run_queries.runs_of(caller, busy.automation_id, 2),
        "counts": lambda: goal_list.open_by_version([quiet.orchestration_id, busy.orchestration_id], 5),
        "news": lambda: list(run_queries.Tail().read(caller)),
    }

    def costs():
        for name, read in listings.items():
            with steps_taken() as steps:
                read()
            yield name, len(steps)

    add_copies(busy, 10)
    few = dict(costs())
    add_copies(busy, 300)
    many = dict(costs())
    Goal.objects.filter(goal_id__startswith="copy").delete()  # which would not pass `verify`

    assert {name: (few[name], steps) for name, steps in many.items() if steps > few[name] + 300} == {}


@pytest.mark.usefixtures("each_database")
@pytest.mark.parametrize("is_counted", [True, False])
def test_a_search_finds_old_goals_as_it_finds_new_ones(api, caller, is_counted):
    old = api.start(name := api.publish(one_run(task("step"))), "Łódź: reorder #4711 東京都")
    (case := api.case(desk(), "ticket-9")).say("Help", subject="First subject")
    keeping.take_turn()
    ok(case.update("set", subject="Lost parcel"))
    for _ in range(3):
        api.start(name)
    Goal.objects.update(is_counted=False)
    if is_counted:
        keeping.take_turn()

    def found(text, status=""):
        return [view.state.goal_id for view in goal_list.page(caller, Wanted.as_shown(status, "", text), 5)]

    for text in ("ŁÓDŹ", "order 471", "#4711", "#", "京都", old.id, f"reorder {old.id}"):
        assert (text, found(text), found(text, "open"), found(text, "completed")) == (text, [old.id], [old.id], [])
    assert found("ticket-9") == found("arcel lost") == [case.goal().id]
    assert found("nothing") == found("reorder parcel") == []


def test_the_library_stops_counting_open_goals_and_says_so(api, console_as, monkeypatch):
    monkeypatch.setattr(listing, "MOST_COUNTED", 2)
    name = api.publish(one_run(task("step")))
    api.start(name), api.start(name)
    assert '2 <span class="muted">on version 1' in console_as().get("/orchestrations").text

    api.start(name)
    assert "More than" in console_as().get("/orchestrations").text
