import re

import pytest

from orchestrations.editing.merge import Clashes, merged
from tests.support.studio import Sheet


@pytest.fixture
def both(author, examples):
    return Sheet(author, "support"), Sheet(author, "support")


def test_edits_to_different_fields_of_one_node_both_stand(both):
    ann, bob = both
    ann.set("node:triage", "name", "Sort")
    ann.edit("connect", "node:triage", "node:inbox")
    bob.edit("connect", "node:triage", "node:solved")
    assert bob.node("triage")["name"] == "Sort"
    leaving = [edge["transition_key"] for edge in bob.document["edges"] if edge["from_node_id"] == "triage"]
    assert leaving == ["refund", "known", "inbox", "solved", "other"]
    assert sorted(bob.node("triage")["allowed_transition_keys"]) == sorted(leaving)


def test_two_new_nodes_that_were_given_one_id_both_stand(both):
    ann, bob = both
    ann.edit("add", name="timer", at={"x": 1, "y": 1})
    assert bob.edit("add", name="timer", at={"x": 2, "y": 2}) == ["node:timer_2"]
    assert [bob.node(node_id)["position"]["x"] for node_id in ("timer", "timer_2")] == [1, 2]


def test_an_edit_that_is_sent_twice_acts_once(both):
    first, again = both
    for sheet in both:
        sheet.edit("duplicate", "node:triage")
    assert (again.state["document"], again.state["token"]) == (first.state["document"], first.state["token"])


def test_a_choice_holds_only_for_the_values_that_were_shown(both):
    ann, bob = both
    ann.set("settings", "case.clocks.0.target_ms", "2 h")
    edit = {"name": "case.clocks.0.target_ms", "value": "3 h"}

    def key_of(conflict, theirs):
        assert (conflict.status_code, theirs in conflict.text, "3 h" in conflict.text) == (409, True, True)
        return re.search(r'name="(\w+)" value="mine"', conflict.text)[1]

    key = key_of(bob.post("set", "settings", **edit), "2 h")
    ann.set("settings", "case.clocks.0.target_ms", "1 h")
    key = key_of(bob.post("set", "settings", **edit, choices={key: "mine"}), "1 h")
    bob.edit("set", "settings", **edit, choices={key: "theirs"})
    assert bob.document["case"]["clocks"][0]["target_ms"] == 3_600_000


def test_changing_what_someone_removed_is_a_conflict(both):
    ann, bob = both
    ann.edit("remove", "node:refund")
    conflict = bob.post("set", "node:refund", name="name", value="Pay back")
    assert (conflict.status_code, "Removed" in conflict.text, "Pay back" in conflict.text) == (409, True, True)


def test_values_that_python_holds_equal_are_told_apart():
    assert repr(merged({"metadata": 1}, {"metadata": True}, {"metadata": 1}, {})) == "{'metadata': True}"
    with pytest.raises(Clashes):
        merged({"metadata": 0}, {"metadata": 1.0}, {"metadata": 1}, {})
