import re
import time

import pytest

from console.pages.stream import PACE


@pytest.fixture
def member(sample_server, workspace):
    client = sample_server.client()
    client.get(f"/enter/{workspace}/admin-of-{workspace}")
    return client


def changes(response):
    return (line for line in response.iter_lines() if line == "event: changed")


def test_a_burst_of_wakes_is_paced_and_the_stream_ends_with_the_membership(member, control):
    started_s = time.monotonic()
    with member.stream("GET", "/live") as response:
        events = changes(response)
        next(events)
        for _ in range(30):
            control(wake=1)
        next(events)
        control(expel=1)
        count = 2 + len(list(events))
    assert count <= 1 + (time.monotonic() - started_s) / PACE.gap_s
    assert member.get("/live").status_code == 302


def test_the_stream_ends_on_signing_out(member, control):
    member.get("/sample")
    with member.stream("GET", "/live") as response:
        events = changes(response)
        next(events)
        member.post("/accounts/logout/", data={"csrfmiddlewaretoken": member.cookies["outlast_csrf"]})
        control(wake=1)
        assert list(events) == []
    assert member.get("/live").status_code == 302


def test_a_region_that_is_up_to_date_gets_no_markup(member):
    def ask(version):
        return member.get("/sample", headers={"HX-Request": "true", "Live-Version": version})

    assert ask("one%20two%20three").status_code == 204
    assert ask("one").text.strip().startswith('<div id="board"')
    assert "HX-Request" in member.get("/sample").headers["Vary"]


def test_static_files_are_kept_only_under_the_current_digest(member):
    (url,) = re.findall(r"/static/\w+/js/main\.js", member.get("/sample").text)
    assert "immutable" in member.get(url).headers["Cache-Control"]
    older = member.get("/static/000000000000/js/main.js")
    assert older.status_code == 200
    assert "max-age=0" in older.headers["Cache-Control"]
