"""Tags, teams, the queue's filters and saved tabs."""

import re
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from goals import models
from goals.queries import filters, queue
from goals.store import refreshing, verify
from orchestrations.tenancy import access, members
from tests.desk.test_queue import opened
from tests.support.definitions import MINUTE
from tests.support.driving import ok, refusal
from tests.support.people import person

MARKUP = '<b id="made">&x=1'


@pytest.fixture
def cases(api, maya, pass_time):
    members.add_team(access.caller_for(person("admin")), "Billing", [])
    a, b, c, d, e = opened(api, *"abcde")
    for case, tags in ((a, "vip, refund"), (b, "VIP"), (c, "refund"), (e, "vip")):
        ok(case.update("tag", add=tags))
    ok(a.update("assign_team", team="Billing"))
    ok(b.update("assign", assignee="maya"))
    ok(b.update("set", priority="urgent", fields={"plan": "Gold", "seats": 12, "history": "x" * 600}))
    ok(c.update("set", priority="high", fields={"plan": "free"}))
    ok(c.update("reply", text="Your invoice", seen_seq=1))
    ok(e.update("close", seen_seq=1))
    ok(e.update("rate", score="bad"))
    return a, b, c, d, e


@pytest.mark.usefixtures("each_database")
@pytest.mark.parametrize("few", [1, 1_000])  # so that each way of answering is taken
def test_filters_combine_with_each_other_with_views_and_with_search(api, maya, cases, monkeypatch, few):
    for module in (filters, queue):
        monkeypatch.setattr(module, "FEW_CASES", few)
    expected = {
        "tag=Vip": "ba",
        "tag=vip&tag=refund": "a",
        "tag=vi": "",
        "priority=urgent&priority=high": "bc",
        "assignee=MAYA": "b",
        "assignee=(nobody)&tag=refund": "ac",
        "team=billing": "a",
        "field.plan=gold&field.seats=12": "b",
        "field.plan=gold&field.plan=free": "bc",
        f"orchestration={cases[0].address['orchestration_id']}": "badc",
        "orchestration=other": "",
        "view=mine&tag=vip": "b",
        "view=needs_reply&tag=refund": "a",
        "view=closed&tag=vip": "e",
        "q=help&tag=vip": "eba",
        "q=invo&tag=refund": "c",
        "q=voice&tag=refund": "",
        "q=d&tag=vip": "",
        "q=help&rating=bad": "e",
    }

    assert {query: listed(maya, query) for query in expected} == expected

    def by_api(query):
        return "".join(case["key"] for case in ok(api.client.get(f"/cases?{query}"))["cases"])

    assert by_api("tag=vip") == "eba"
    assert by_api("tag=vip&status=open&q=help&limit=1") == "b"
    assert by_api("priority=high&priority=urgent&field.plan=free") == "c"
    assert by_api("team=Billing") + by_api("rating=bad") == "ae"


def listed(visitor, query):
    return "".join(re.findall(r'data-row-link href="[^"]+"><bdi>([^<]+)', visitor.client.get(f"/cases?{query}").text))


@pytest.mark.usefixtures("each_database")
def test_labels_follow_a_case_through_its_life(api, maya, cases, pass_time):
    a, b, c, _, e = cases
    ok(a.update("tag", remove="vip"))
    ok(b.update("set", fields={"plan": None}))
    ok(b.update("reply", text="Done", seen_seq=1))
    pass_time(MINUTE)
    e.say("Again")
    c.say("And?")
    ok(c.goal().act("cancel"))
    ok(a.update("snooze", until_ms=4_000_000_000_000, seen_seq=1))

    def faults():
        goals = models.Goal.objects.values_list("workspace", "goal_id")
        return [fault for goal in goals for fault in verify.differences(*goal)]

    assert [listed(maya, query) for query in ("tag=vip", "field.plan=gold", "view=snoozed&tag=refund")] == [
        "eb",
        "",
        "a",
    ]
    assert listed(maya, "view=needs_reply&tag=refund") == listed(maya, "view=closed&tag=refund") == "c"
    assert faults() == []
    models.Label.objects.all().delete()
    assert len(faults()) == 5
    refreshing.refresh(models.Goal.objects.all())
    assert faults() == []


def test_a_filter_lasts_through_pages_and_from_case_to_case(api, maya, cases, monkeypatch):
    monkeypatch.setattr(queue, "PAGE_CASES", 1)
    met, query = "", "priority=normal&priority=urgent"
    while query:
        met += listed(maya, query)
        query = "".join(re.findall(r'href="\?([^"]+)" rel="next"', unescape(maya.client.get(f"/cases?{query}").text)))
    assert met == "bad"

    link = unescape(re.search(r'data-row-link href="([^"]+)"', maya.html("/cases", tag="refund"))[1])
    for then in (f"/cases/{cases[2].record()['case_id']}", "/cases"):
        way_on = re.search(r'id="next-case" class="button" href="([^"]+)"', maya.client.get(link).text)[1]
        link = maya.client.get(unescape(way_on)).url
        assert link == f"{then}?view=open&tag=refund"


def test_a_renamed_team_keeps_its_cases(maya, cases):
    caller = access.caller_for(person("admin"))
    members.change_team(caller, members.teams(caller.workspace).get().pk, "Money", [])

    assert listed(maya, "team=Money") == listed(maya, "team=Billing") == "a"
    assert "Team: Money" in maya.read("/cases")


def test_the_dialog_leads_to_an_address(maya, cases):
    chosen = {"tag": "VIP, refund", "priority": "(several)", "team": "Billing", "field": "plan", "value": "a&b"}
    there = maya.post("/cases/filter?view=mine&priority=low&priority=high&assignee=maya", **chosen)["HX-Redirect"]

    assert there == "/cases?view=mine&tag=refund&tag=vip&priority=high&priority=low&team=Billing&field.plan=a%26b"
    assert "Give both" in maya.post("/cases/filter", field="plan").text


def test_too_many_conditions_and_unknown_priorities_are_refused(api, maya):
    many = "&".join(f"tag={number}" for number in range(21))

    assert "at most 20 conditions" in maya.client.get(f"/cases?{many}").text
    assert refusal(api.client.get(f"/cases?{many}"))[0] == refusal(api.client.get("/cases?priority=x"))[0] == 400


def tabs_of(visitor, query="", **headers):
    html = visitor.client.get(f"/cases?{query}", headers=headers).text
    nav = html.partition('aria-label="Views">')[2].partition("</nav>")[0].partition("Closed</a>")[2]
    return [unescape(re.sub(r"<[^>]*>", "", tab)) for tab in re.findall(r"<a .*?</a>", nav)]


def test_a_tab_is_one_persons_or_everyones(visit, maya, cases):
    viewer, stranger = visit("viewer"), visit("admin", "other", "elsewhere")
    for _ in range(2):
        assert maya.post("/cases/tabs?tag=vip", name="VIPs", for_everyone="on").status_code == 204
    assert maya.post("/cases/tabs?q=help", name=MARKUP).status_code == 204
    assert viewer.post("/cases/tabs?view=mine&tag=vip", name="My VIPs").status_code == 204

    assert "already a tab" in maya.post("/cases/tabs?tag=refund", name="vips", for_everyone="on").text
    assert viewer.post("/cases/tabs?tag=x", name="X", for_everyone="on").status_code == 403
    for headers in ({}, {"Live-Refresh": "1", "HX-Request": "true"}):
        assert [tabs_of(one, **headers) for one in (maya, viewer, stranger)] == [
            ["VIPs 2", MARKUP],
            ["VIPs 2", "My VIPs"],
            [],
        ]
    shared, own, _ = (
        f"/cases/tabs/{pk}/remove" for pk in models.SavedTab.objects.order_by("pk").values_list("pk", flat=True)
    )
    assert [viewer.post(shared).status_code, viewer.post(own).status_code, stranger.post(shared).status_code] == [
        403,
        404,
        404,
    ]
    assert maya.post(shared).status_code == 204
    assert tabs_of(viewer) == ["My VIPs"]


def test_many_cases_are_tagged_and_given_a_team_at_once(maya, cases):
    a, _, c, d, _ = cases
    chosen = [case.record()["case_id"] for case in (a, c, d)]

    assert maya.post("/cases/bulk", case=chosen, add="Late, vip", remove="refund", team="Billing").status_code == 204
    assert [(case.record()["tags"], case.record()["team"]) for case in (a, c, d)] == [(["late", "vip"], "Billing")] * 3
    assert maya.post("/cases/bulk", case=chosen, team="(nobody)").status_code == 204
    assert a.record()["team"] is None
    assert maya.post("/cases/bulk", case=chosen, team="Gone", add="new").text == "No team has that name now."
    assert "at most 100 characters" in maya.post("/cases/bulk", case=chosen, add="x" * 101).text


def test_tags_teams_and_filters_stay_text(api, maya):
    (case,) = opened(api, "a")
    ok(case.update("tag", add=MARKUP))
    ok(case.update("assign_team", team=MARKUP))
    query = {"tag": MARKUP, "team": MARKUP, f"field.{MARKUP}": MARKUP}
    pages = [maya.html(f"/cases/{case.record()['case_id']}"), maya.html("/cases")]
    pages += [maya.html(path, **query) for path in ("/cases", "/cases/filter")]

    assert all("&lt;b id=" in page and "<b id=" not in page for page in pages)
    assert maya.keys(tag=MARKUP, team=MARKUP) == ["a"]
    assert maya.keys(tag="\x00'%", **{"field.\x00": "%s"}) == []


@pytest.mark.parametrize(
    ("query", "index"),
    [
        ("tag=vip&priority=normal", "labels_open"),
        ("view=unassigned&team=Billing", "labels_open"),
        ("view=closed&tag=vip", "labels_closed"),
        ("view=mine&priority=normal", "cases_of_someone"),
    ],
)
def test_a_filter_walks_the_smallest_index_in_order_and_tests_the_rest_by_key(maya, cases, query, index):
    with CaptureQueriesContext(connection) as queries:
        listed(maya, f"{query}&after=5.5")
    (statement,) = [one["sql"] for one in queries if "goals_label" in one["sql"] and "LIMIT 51" in one["sql"]]

    with connection.cursor() as cursor:
        steps = [row[-1] for row in cursor.execute(f"EXPLAIN QUERY PLAN {statement}").fetchall()]

    walk, *tests = [step for step in steps if "SUBQUERY" not in step]
    assert f"INDEX {index} " in walk
    assert tests
    assert all("(rowid=?)" in step or "(case_id=? AND kind=? AND value=?)" in step for step in tests), steps
