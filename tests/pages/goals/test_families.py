"""Items and children on the goal page, in the goals list and in Needs attention."""

import pytest

from goals.models import Goal
from goals.retention import removal
from orchestrations.tenancy import access
from tests.engine.test_children import carry_word, child, children, doubler
from tests.support.definitions import one_run, task
from tests.support.driving import ok


@pytest.fixture
def text_of(api, client):
    client.force_login(access.find_member("acme", "admin").user)
    return lambda path, **query: client.get(path, query).text


def test_many_items_that_wait_have_a_few_rows_and_a_count(api, text_of):
    each = task("each", for_each="{{ input.lines }}", max_parallel=200, retry_policy={"max_attempts": 1})
    goal = api.start(one_run(each, task("alone", queue="other")), metadata={"lines": [f"sku{n}" for n in range(300)]})
    claimed = api.do("/tasks/claim", queue="default")["task"]
    api.do(f"/tasks/{claimed['task_id']}/fail", lease=claimed["lease"], error="Out of stock")

    for text in (text_of(f"/goals/{goal.id}"), text_of("/attention")):
        assert (text.count("Task: Each (item"), text.count("Task: Alone")) == (3, 1)
        assert "And 196 more items like this." in text
    assert claimed["input"] in text_of("/attention")
    longer = text_of(f"/goals/{goal.id}", items_shown="many")
    assert (longer.count("Task: Each (item"), "And 149 more" in longer, "Show more" in longer) == (50, True, False)
    assert "0 of 300 items finished, 190 open and not listed" in longer


def test_a_parent_leads_to_all_its_children_and_each_leads_back(api, text_of):
    name = doubler(api)
    goal = api.start(one_run(child(name, for_each="{{ [1, 2] }}")), objective="Order 7")
    stranger = api.start(name)
    carry_word()
    own = [one for one in children(api, name) if one.id != stranger.id]

    assert f'?parent={goal.id}">2 child goals<' in text_of(f"/goals/{goal.id}")
    listed = text_of("/goals", parent=goal.id)
    assert [one.id in listed for one in (*own, stranger)] == [True, True, False]
    assert f'{goal.id}">Order 7<' in text_of(f"/goals/{own[0].id}")

    row = Goal.objects.get(goal_id=goal.id)
    removal.remove_goals(row.workspace_id, [row.pk])
    assert "It has been deleted." in text_of(f"/goals/{own[0].id}")


def test_a_failed_step_leads_to_its_child_only_if_there_was_one(api, text_of):
    name = doubler(api, task("slow"))
    with_one, with_none = api.start(one_run(child(name))), api.start(one_run(child("absent")))
    carry_word()
    ok(children(api, name)[0].act("cancel"))
    carry_word()
    assert [text_of(f"/goals/{goal.id}").count("Open its child goal") for goal in (with_one, with_none)] == [2, 0]
