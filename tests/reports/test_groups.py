"""Ratings, groups, and the cases behind each figure."""

import re
from html import unescape

import pytest

from console.pages.reports import behind
from goals.models import Goal, Tally
from goals.reports import keeping, sources
from goals.retention import removal
from orchestrations.tenancy import access, members
from tests.support.definitions import HOUR, compute, desk
from tests.support.driving import ok
from tests.support.people import person

CLOCK = {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": HOUR}
FORMULA = '=cmd|"<b id=made>%_\\'
COLUMNS = ("started", "completed", "first_reply_median_s", "clocks_breached", "rated_good", "rated_bad")


@pytest.fixture
def cases(api, at):
    at(26, 23, 59)
    person("Maya", "operator")
    members.add_team(access.caller_for(person("admin")), "Billing", [])
    name = api.publish(desk(compute("nothing"), quiet_window_ms=0, clocks=[CLOCK]), "desk")
    early, quick, slow = (api.case(name, key) for key in ("early", "quick", "slow"))
    early.say("Help")
    ok(early.update("reply", text="Done", seen_seq=1))
    at(27, 10)
    for case, tags in ((quick, ["vip", FORMULA]), (slow, ["vip"])):
        case.say("Help")
        ok(case.update("tag", add=tags))
        ok(case.update("assign", assignee="maya"))
    ok(slow.update("assign_team", team="Billing"))
    keeping.take_turn()
    for case, hour, score in ((quick, 10, "good"), (slow, 12, "bad")):
        at(27, hour, 30)
        ok(case.update("reply", text="Done", seen_seq=1))
        ok(case.update("close", seen_seq=2))
        ok(case.update("rate", score=score, comment=f"Very {score}"))
    at(28, 9)
    ok(early.update("rate", score="good"))
    return early, quick, slow


def listed(reader, url):
    html = reader.client.get(url).text
    rows = re.findall(r"data-row-link [^>]*><bdi>(\w+).*?<td.*?<td[^>]*>(.*?)</td>", html, re.DOTALL)
    more = re.search(r'href="([^"]+)" rel="next"', html)
    found = [(key, " ".join(re.sub("<[^>]*>", " ", added).split())) for key, added in rows]
    return found + (listed(reader, f"/reports/cases{unescape(more[1])}") if more else [])


def links_on(reader, **query):
    found = re.findall(r'<a href="(/reports/cases[^"]+)">([^<]+)', reader.get(**query).text)
    return {unescape(url): text for url, text in found}


@pytest.mark.usefixtures("each_database")
def test_groups_follow_their_cases(api, cases, reader):
    _, quick, slow = cases
    assert reader.columns("summary", "rated_good", "rated_bad", "good_percent") == [("2", "1", "66.6")]
    assert reader.columns("assignee", "assignee", *COLUMNS) == [
        ("Maya", "2", "2", "1800", "1", "1", "1"),
        ("", "0", "0", "", "0", "1", "0"),
    ]
    assert reader.columns("tag", "tag", "started") == [("vip", "2"), (f"'{FORMULA}", "1"), ("", "0")]
    assert "<b id" not in reader.get(by="tag").text

    caller = access.caller_for(person("admin"))
    members.change_team(caller, members.teams(caller.workspace).get().pk, "Money", [])
    ok(quick.update("tag", remove=[FORMULA, "vip"]))
    slow.say("Again")
    ok(slow.update("assign", assignee=None))
    ok(slow.update("rate", score="good"))
    assert reader.columns("team", "team", "completed", "rated_good", "rated_bad") == [
        ("Money", "1", "1", "0"),
        ("", "1", "2", "0"),
    ]
    assert reader.columns("assignee", "assignee", "completed", "rated_good") == [("Maya", "2", "1"), ("", "0", "2")]
    asked = {"first": "2027-03-27", "last": "2027-03-27", "group_by": "tag"}
    assert [(row["tag"], row["started"]) for row in api.get("/reports/desk", **asked)["groups"]] == [
        ("vip", 1),
        ("", 1),
    ]
    (url,) = [url for url in links_on(reader, by="team") if "figure=started&of=team&name=Money" in url]
    assert listed(reader, url) == [("slow", "1")]

    removal.remove_cases(caller.workspace.pk, list(Goal.objects.values_list("case", flat=True)))
    assert list(Tally.objects.values_list("figures", flat=True)) == ["{}"]


def test_every_count_is_the_sum_of_the_cases_that_it_leads_to(cases, at, reader, monkeypatch):
    monkeypatch.setattr(sources, "_GOALS_PER_READ", 1)
    _, _, slow = cases
    slow.say("Again")
    ok(slow.update("close", seen_seq=3))
    links = links_on(reader) | links_on(reader, by="tag")
    counts = {
        url: int(text)
        for url, text in links.items()
        if text.isdigit() and not re.search("rated|reply&|reply$|resolution|stay", url)
    }

    assert len(counts) > 20
    assert {url: sum(int(added) for _, added in listed(reader, url)) for url in counts} == counts

    monkeypatch.setattr(behind, "PAGE_ROWS", 1)
    period = "/reports/cases?orchestration=desk&first=2027-03-27&last=2027-03-29&figure="
    assert {
        figure: listed(reader, period + figure) for figure in ("ended", "first_reply", "rated", "clocks_breached")
    } == {
        "ended": [("slow", "2"), ("quick", "1")],
        "first_reply": [("slow", "2 h 30 min"), ("quick", "30 min")],
        "rated": [("slow", "Bad Very bad"), ("quick", "Good Very good"), ("early", "Good")],
        "clocks_breached": [("slow", "1")],
    }
    assert (links[period + "rated"], links[period + "clocks_breached"]) == ("66.6%", "1")
