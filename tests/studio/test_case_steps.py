"""The forms for what workflows and people do to a case together."""

import json
import re
from html import unescape

import pytest

from orchestrations import workflows
from orchestrations.spec import diff
from orchestrations.spec.updates import UPDATES
from orchestrations.spec.workflow import Workflow
from tests.support.studio import Sheet


@pytest.fixture
def steps(author, examples):
    return Sheet(author, "support-answer", "workflow")


FILLED_IN = {
    "note": ({"text": "Topic: {{ input }}"}, {"text": "Topic: {{ input }}"}),
    "assign": ({"assignee": "admin"}, {"assignee": "admin"}),
    "escalate": ({"to": "admin"}, {"to": "admin"}),
    "set": (
        {"priority.$mode": "$expression", "priority": "{{ input.p }}", "cc": "a@x.org, {{ ['b', 'c'][0] }}@x.org"},
        {"priority": "{{ input.p }}", "cc": ["a@x.org", "{{ ['b', 'c'][0] }}@x.org"]},
    ),
    "assign_team": ({"team": "{{ input.team }}"}, {"team": "{{ input.team }}"}),
    "tag": (
        {"add": "vip, {{ input.topic }}", "remove": "new"},
        {"add": ["vip", "{{ input.topic }}"], "remove": ["new"]},
    ),
    "rate": ({"score": "good", "comment": "{{ input }}"}, {"score": "good", "comment": "{{ input }}"}),
    "merge": ({"into": "{{ input.key }}"}, {"into": "{{ input.key }}"}),
    "take_over": ({}, {}),
    "hand_back": ({}, {}),
    "snooze": ({"until_ms": "2 h"}, {"until_ms": "{{ now_ms + 7200000 }}"}),
}


@pytest.mark.parametrize("kind", [name for name, kind in UPDATES.items() if kind.by_workflow])
def test_each_update_that_a_workflow_may_make_has_a_form(steps, kind):
    typed, stored = FILLED_IN[kind]
    (handle,) = steps.edit("add", name="update")
    for name, value in {"type": kind, **typed}.items():
        steps.set(handle, f"action.update.{name}", value)
    assert steps.node("update")["action"]["update"] == {"type": kind, **stored}
    assert "No issues" in steps.state["html"]["issues"]
    assert steps.post("set", handle, name="action.update.type", value="close").status_code == 422


def test_a_new_reply_is_reviewed_until_its_author_says_otherwise(steps):
    (handle,) = steps.edit("add", name="reply")
    assert steps.node("reply")["action"]["review"] is True
    steps.set(handle, "action.text", "Hello")
    steps.set(handle, "action.review", "if")
    assert "No issues" not in steps.state["html"]["issues"]
    steps.set(handle, "action.review.$if", "case.priority == 'urgent'")
    assert steps.node("reply")["action"]["review"] == "{{ case.priority == 'urgent' }}"
    assert "No issues" in steps.state["html"]["issues"]
    steps.set(handle, "action.review", "never")
    assert "review" not in steps.node("reply")["action"]


def test_a_renamed_step_is_followed_into_an_approvals_condition(steps):
    (handle,) = steps.edit("add", name="approval")
    steps.edit("connect", "node:draft", handle)
    steps.set(handle, "wait.needed_when", "size(steps.draft.text) > 9")
    steps.set("node:draft", "node_id", "write")
    assert steps.node("approval")["wait"]["needed_when"] == "size(steps.write.text) > 9"


def test_completion_knows_the_cases_new_names_and_a_continued_steps_error(steps):
    steps.set("node:draft", "on_failure", "continue")
    names = json.loads(unescape(re.search(r'data-names="(.*?)"', steps.look("node:send"))[1]))
    case = [f"case.{it}" for it in ("transcript", "requester", "cc", "draft", "snoozed_until_ms")]
    assert {*case, "steps.draft.error", "steps.draft.status"} <= set(names)
    assert "steps.answers.error" not in names


def test_an_inboxs_edge_reacts_to_a_person_only_once_that_is_chosen(author, examples):
    sheet = Sheet(author, "support")
    (end,) = sheet.edit("add", name="terminal")
    sheet.set(end, "name", "Close")
    (edge,) = sheet.edit("connect", "node:inbox", end)
    assert sheet.document["edges"][-1]["transition_key"] not in ("reply", "close")
    assert all(words in sheet.look(edge) for words in ("A person replies", "A person closes the case"))
    sheet.set(edge, "$event", "close")
    assert sheet.document["edges"][-1]["transition_key"] == "close"


def test_the_difference_between_versions_says_it_in_words(steps, examples):
    steps.set("node:send", "action.review", "never")
    steps.edit("apply")
    was = workflows.get(examples.workspace, "support-answer").definition
    steps.set("node:draft", "on_failure", "continue")
    steps.set("node:send", "action.review", "if")
    steps.set("node:send", "action.review.$if", "case.priority == 'urgent'")
    steps.set(*steps.edit("add", name="update"), "action.update.type", "snooze")
    steps.set(*steps.edit("add", name="approval"), "wait.needed_when", "input.large")
    said = {str(it) for change in diff.of_workflow(was, Workflow.read(steps.document)) for it in change.details}
    assert {
        "If it fails for good: the run fails → the run goes on",
        "A person reviews it: never → if case.priority == 'urgent'",
        "Update: not set → Snooze the case",
        "Update › until: not set → 1 d later",
        "Wait › needed only if: not set → input.large",
    } <= said
