"""What children spend is in the cost of the workflow that waits for them, and in one orchestration's total."""

import pytest

from tests.engine.test_children import carry_word, child, children
from tests.support.definitions import one_run, task
from tests.support.driving import ok


def tokens(reader, name, table):
    return sum(int(count) for (count,) in reader.columns(table, "tokens", orchestration=name))


@pytest.mark.parametrize("ending", ["completed", "child cancelled", "parent cancelled"])
def test_a_child_counts_for_its_parent_s_workflow_and_its_own_total(api, at, reader, ending):
    at(27, 10)
    name = api.publish(one_run(task("first"), task("second", after=["first"])))
    parent = api.publish(one_run(task("own"), child(name, after=["own"])))
    goal = api.start(parent)
    goal.finish_task(usage={"total_tokens": 5})
    carry_word()
    (started,) = children(api, name)
    started.finish_task(usage={"total_tokens": 70})
    if ending == "completed":
        started.finish_task()
    else:
        ok((goal if ending == "parent cancelled" else started).act("cancel"))
    carry_word()

    assert [tokens(reader, parent, table) for table in ("days", "nodes", "workflows")] == [5, 75, 75]
    assert tokens(reader, name, "days") == 70


def test_a_child_of_the_same_orchestration_counts_once(api, at, reader):
    at(27, 10)
    api.start(api.publish(one_run(child("again", 0, when="input.n > 0"), task("own")), "again"), metadata={"n": 1})
    carry_word()
    for goal in children(api, "again"):
        goal.finish_task(usage={"total_tokens": 10})
    carry_word()

    assert [tokens(reader, "again", table) for table in ("days", "nodes", "workflows")] == [20, 20, 20]
