"""Tags, a case's team and its rating."""

import pytest

from goals.kernel import agenda, attention
from goals.kernel import events as e
from goals.kernel.refusals import InvalidRequest
from orchestrations.spec import updates as u
from tests.support.definitions import HOUR, MINUTE, desk, reply, step


@pytest.fixture
def case(play):
    case = play(desk(reply("Hello")))
    case.say()
    case.wait(MINUTE)
    return case


def test_tags_are_added_and_removed_one_by_one_in_one_spelling(case):
    case.update(u.Tag, add=["VIP", " Late  Order "])
    case.update(u.Tag, add=["billing", "vip"])
    case.update(u.Tag, remove=["Late order", "absent"])
    case.update(u.Tag, add=["vip"])

    assert case.case()["tags"] == ["billing", "vip"]
    assert [event.parts for event in case.events(e.DetailsChanged)] == [
        ("late order", "vip"),
        ("billing",),
        ("late order",),
    ]


@pytest.mark.parametrize("tag", ["", " ", "a,b", "a\x00", "x" * 101, 7])
def test_what_cannot_be_a_tag_is_refused(tag):
    with pytest.raises(u.InvalidUpdate, match=r"`add\[0\]`"):
        u.read({"type": "tag", "add": [tag]})


def test_a_refused_change_of_tags_changes_none(case):
    case.update(u.Tag, add=[str(number) for number in range(100)])
    with pytest.raises(InvalidRequest, match="at most 100 tags"):
        case.update(u.Tag, add=["one", "two"], remove=["0"])
    with pytest.raises(InvalidRequest, match="both"):
        case.update(u.Tag, add=["0"], remove=["0"])
    assert len(case.case()["tags"]) == 100


def test_a_closed_case_is_tagged_and_rated_without_reopening_and_keeps_both_when_it_does(case):
    case.update(u.AssignTeam, "tier-2")
    case.update(u.Close)
    case.update(u.Tag, add=["vip"])
    case.update(u.Rate, "bad", comment="Slow")
    assert (case.case()["status"], case.case()["unanswered"], list(attention.needs(case.state))) == ("closed", 0, [])
    assert agenda.agenda(case.state) == []

    case.say("Again")
    record = case.case()
    assert (record["generation"], record["team"], record["tags"]) == (2, "tier-2", ["vip"])
    assert (record["rating"]["score"], record["rating"]["comment"]) == ("bad", "Slow")


def test_a_rating_moves_no_deadline_and_the_same_one_again_is_no_event(case):
    due = agenda.agenda(case.state)
    for score in ("good", "good", "bad"):
        case.wait(HOUR)
        case.update(u.Rate, score)

    assert [event.details.rating.score for event in case.events(e.DetailsChanged)] == ["good", "bad"]
    assert agenda.agenda(case.state) == due


def test_a_step_tags_with_a_list_or_with_one_text(play):
    body = {"type": "tag", "add": "{{ case.batch[0].text }}", "remove": "{{ case.tags }}"}
    case = play(desk(step("tag", [], action={"kind": "update", "update": body})))
    case.say("Billing, refund")
    case.wait(MINUTE)
    assert case.case()["tags"] == ["billing", "refund"]


def test_what_is_meant_for_the_assignee_goes_to_the_team_while_there_is_none(case):
    case.update(u.AssignTeam, "tier-2")
    case.update(u.Escalate, "assignee")
    case.update(u.Assign, "ann")
    case.update(u.Escalate, "assignee")
    assert [event.to for event in case.events(e.Notified) if event.escalation] == ["tier-2", "ann"]
