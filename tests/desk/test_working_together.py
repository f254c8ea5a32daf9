"""What the case page does for colleagues: it reads their notifications, and knows who else is there."""

import json

import pytest

from goals.live.presence import LIFE_S, Room, Sign
from goals.models import BellItem
from tests.support.definitions import compute, desk
from tests.support.driving import ok
from tests.support.waiting import wait_until


@pytest.fixture
def case(api):
    opened = api.case(desk(compute("nothing")))
    opened.path = f"/cases/{opened.say('Help')['case']['case_id']}"
    return opened


def test_opening_a_case_reads_ones_own_notifications_but_a_replay_does_not(case, console_as):
    bo, _ = (console_as("operator", user=name) for name in ("bo", "cy"))
    ok(case.update("assign", assignee="bo"))
    ok(case.update("note", text="@bo @cy"))
    case.say("Well?")
    unread = BellItem.objects.filter(is_read=False).values_list("membership__user__username", flat=True)

    assert bo.get(f"{case.path}?cursor=1").status_code == 200
    assert unread.count() == 4
    bo.get(case.path)
    assert list(unread) == ["cy"]


def test_the_author_is_told_whom_a_note_did_not_reach(case, console_as):
    console_as("viewer", user="bo")
    answer = console_as().post(f"{case.path}/updates/note", {"text": "@bo @bob, @cyd."})
    assert json.loads(answer["HX-Trigger"])["toast"] == {
        "message": "The note is added, but not everyone was told. Nobody in this workspace is called @bob or @cyd.",
        "tone": "warning",
    }


def test_a_tab_is_there_until_it_leaves_or_falls_silent():
    room, me = Room(), Sign(1, "case", "me", "a", 1, "reply")
    signs = [("bo", "a", 1, "reply"), ("bo", "b", 1, "open"), ("cy", "a", 2, "gone"), ("cy", "a", 1, "open")]
    for sign in [me, Sign(2, "case", "stranger", "a", 1, "open"), *(Sign(1, "case", *one) for one in signs)]:
        room.take(sign, 0)
    assert room.beside(me, 1) == {"bo": "reply"}

    room.take(Sign(1, "case", "bo", "b", 1, "open"), 5)
    assert [room.beside(me, LIFE_S + late_s) for late_s in (0, 5)] == [{"bo": "open"}, {}]


def test_web_processes_tell_each_other_who_is_there(make_server):
    one = make_server("postgres", options=["--web-only"]).start()
    shared = {name: one.env[name] for name in ("DATABASE_URL", "REDIS_URL", "OUTLAST_DATA_DIR")}
    other = make_server("empty", shared, ["--web-only"]).start()

    def tab(server, user):
        client = server.client()
        client.get(path := one.login_path("operator", user=user))
        client.post(path, data={"csrfmiddlewaretoken": client.cookies["outlast_csrf"]})
        return lambda sign: client.get("/live/presence", headers={"Live-Refresh": "true", "Presence": sign}).text

    bo, cy = tab(one, "bo"), tab(other, "cy")
    wait_until(lambda: "bo is typing a reply" in bo("case-1 a 1 reply") + cy("case-1 b 1 open"))
    assert cy("case-2 c 1 open") == ""
    bo("case-1 a 2 gone")
    wait_until(lambda: cy("case-1 b 1 open") == "")
