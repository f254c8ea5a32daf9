import re
from datetime import datetime
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from goals.models import Case
from goals.queries import queue
from goals.store import search
from orchestrations.clock import now_ms
from tests.support.definitions import HOUR, MINUTE, compute, desk
from tests.support.driving import ok

REPLY_CLOCK = {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": 4 * HOUR}
SILENT = desk(compute("nothing"), clocks=[REPLY_CLOCK | {"by_priority": {"urgent": 30 * MINUTE}}])


def opened(api, *keys):
    name = api.publish(SILENT)
    cases = [api.case(name, key) for key in keys]
    for case in cases:
        case.say("Help")
    return cases


def test_each_view_lists_its_cases_by_next_deadline(api, maya, pass_time):
    answered, mine, urgent, closed, cancelled = opened(api, "answered", "mine", "urgent", "closed", "cancelled")
    ok(answered.update("reply", text="Done", seen_seq=1))
    ok(mine.update("assign", assignee="maya"))
    ok(urgent.update("set", priority="urgent"))
    for case in (urgent, closed):
        ok(case.update("escalate", to="tier-2"))
    ok(closed.update("close", seen_seq=1))
    pass_time(22 * MINUTE)
    ok(cancelled.goal().act("cancel"))
    assert maya.keys(view="at_risk") == []
    pass_time(MINUTE)

    views = ("open", "mine", "unassigned", "needs_reply", "at_risk", "escalated", "closed")
    assert {view: maya.keys(view=view) for view in views} == {
        "open": ["urgent", "mine", "answered"],
        "mine": ["mine"],
        "unassigned": ["urgent", "answered"],
        "needs_reply": ["urgent", "mine", "cancelled"],
        "at_risk": ["urgent"],
        "escalated": ["urgent"],
        "closed": ["cancelled", "closed"],
    }
    assert "urgent Escalated Help A reply from us Urgent Unassigned At risk: " in maya.read("/cases")
    countdown = re.search(
        r'At risk:.*?datetime="(.*?)" data-time="countdown"', maya.client.get("/cases").text, re.DOTALL
    )
    assert (datetime.fromisoformat(countdown[1]).timestamp() * 1_000 - now_ms()) // 60_000 == 7
    assert maya.client.get("/").url == "/cases"


@pytest.mark.parametrize("query", [{}, {"view": "at_risk"}, {"q": "help"}])
def test_paging_meets_each_case_once_though_deadlines_tie(api, maya, pass_time, monkeypatch, query):
    monkeypatch.setattr(queue, "PAGE_CASES", 2)
    monkeypatch.setattr(search, "RECENT_CASES", 1)
    opened(api, *"abcde")
    pass_time(4 * HOUR)

    met, more = maya.keys(**query), query
    while link := re.search(r'after=([0-9.]+)" rel="next"', unescape(maya.html("/cases", **more))):
        more = query | {"after": link[1]}
        met += maya.keys(**more)

    assert met == sorted("abcde", reverse="q" in query)


def test_a_search_puts_the_very_key_first_and_stays_in_its_workspace(api, maya, visit):
    opened(api, "t-1", "t-10", "t-2")

    assert maya.keys(q=" t-1 ") == ["t-1", "t-10"]
    assert visit(user="stranger", workspace="other").keys(q="t-1") == []


@pytest.mark.parametrize("query", [{"after": "9" * 19 + ".1"}, {"after": "x", "view": "?"}, {"q": '\x00"*'}])
def test_a_mangled_address_still_gives_a_queue(maya, query):
    assert maya.keys(**query) == []


def test_a_bulk_change_does_what_it_can_and_names_the_rest(api, maya, visit):
    first, second, closed = cases = opened(api, "a", "b", "c")
    ok(closed.update("close", seen_seq=1))
    chosen = [case.record()["case_id"] for case in cases]

    assert visit("viewer").post("/cases/bulk", case=chosen, priority="low").status_code == 409
    assert first.record()["priority"] == "normal"
    answer = maya.post("/cases/bulk", case=chosen, assignee="maya", priority="high")

    assert answer.text == "Changed 2 of 3. c: This case is closed."
    assert [(case.record()["assignee"], case.record()["priority"]) for case in (first, second)] == [
        ("maya", "high")
    ] * 2


def queries_of(visitor, path, **query):
    visitor.html(path, **query)  # definitions are cached after the first
    with CaptureQueriesContext(connection) as captured:
        visitor.html(path, **query)
    return [entry["sql"] for entry in captured]


def test_an_admin_is_shown_the_first_steps_until_there_is_a_case(api, visit, maya):
    admin = visit("admin")
    assert "Invite your team" in admin.read("/cases")
    assert "No open cases" in maya.read("/cases")

    case = api.case(SILENT)
    case.say("Help")
    case.update("close", seen_seq=1)

    assert "No open cases" in admin.read("/cases")


def test_pages_take_a_fixed_number_of_queries(api, maya, pass_time):
    name = api.publish(desk(clocks=[REPLY_CLOCK]))
    long, waiting = api.case(name), api.publish(SILENT)

    def counts_after(rounds):
        for _ in range(rounds):
            api.case(waiting).say("Help")
            case_id = long.say("Help")["case"]["case_id"]
            pass_time(MINUTE)
        pages = [("/cases", {}), ("/cases", {"q": "help"}), (f"/cases/{case_id}", {}), ("/attention", {})]
        return [len(queries_of(maya, path, **query)) for path, query in pages]

    queue_page, searching, case_page, attention = counts_after(3)
    # A search that fills its page from the recent cases does not look at the older ones.
    assert counts_after(55) == [queue_page, searching - 1, case_page, attention]


@pytest.mark.parametrize(
    ("view", "index"),
    [
        ("open", "cases_open"),
        ("mine", "cases_of_someone"),
        ("unassigned", "cases_of_someone"),
        ("needs_reply", "cases_unanswered"),
        ("drafts", "cases_drafted"),
        ("at_risk", "cases_at_risk"),
        ("escalated", "cases_escalated"),
        ("closed", "cases_closed"),
    ],
)
def test_each_view_walks_its_own_index(maya, view, index):
    (statement,) = [sql for sql in queries_of(maya, "/cases", view=view, after="5.5") if '"place"' in sql]

    with connection.cursor() as cursor:
        plan = " ".join(row[-1] for row in cursor.execute(f"EXPLAIN QUERY PLAN {statement}").fetchall())

    assert f"USING INDEX {index} " in plan
    assert ("TEMP B-TREE" in plan) == (view == "at_risk")


@pytest.mark.parametrize("query", [{}, {"view": "drafts"}, {"view": "escalated", "tag": "vip"}])
def test_no_count_or_page_reads_every_case_of_the_workspace(api, maya, query):
    opened(api, "a")
    statements = [sql for sql in queries_of(maya, "/cases", **query) if 'FROM "goals_case"' in sql]

    with connection.cursor() as cursor:
        steps = [row[-1] for sql in statements for row in cursor.execute(f"EXPLAIN QUERY PLAN {sql}").fetchall()]

    walked = {found[1] for step in steps if (found := re.search(r"INDEX (cases_\w+) \(workspace_id=\?\)", step))}
    assert walked
    assert walked <= {index.name for index in Case._meta.indexes if index.condition}
