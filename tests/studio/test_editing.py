import json
from copy import deepcopy

import pytest
from django.utils.html import strip_tags

from console.pages.studio import session, wording
from console.pages.studio.forms.parts import controls_in
from console.pages.studio.sheets import SHEETS
from orchestrations import library, workflows
from orchestrations.editing import names
from orchestrations.errors import Refusal
from orchestrations.models import PastWorkflow
from tests.support.studio import Sheet

pytestmark = pytest.mark.usefixtures("examples")


def edge(sheet, edge_id):
    return next(it for it in sheet.document["edges"] if it["edge_id"] == edge_id)


def test_allowed_keys_follow_the_edges(author):
    sheet = Sheet(author, "support")
    (added,) = sheet.edit("connect", "node:triage", "node:solved")
    assert sheet.node("triage")["allowed_transition_keys"] == ["refund", "known", "other", "solved"]
    leaving = [it["transition_key"] for it in sheet.document["edges"] if it["from_node_id"] == "triage"]
    assert leaving == ["refund", "known", "solved", "other"]
    sheet.set(added, "transition_key", "spam")
    sheet.edit("remove", "node:refund")
    assert sheet.node("triage")["allowed_transition_keys"] == ["known", "other", "spam"]
    sheet.set(added, "from_node_id", "answer")
    assert sheet.node("triage")["allowed_transition_keys"] == ["known", "other"]
    assert sheet.node("answer")["allowed_transition_keys"] == ["answered", "spam"]


@pytest.mark.parametrize("kind", ["task", "goal"])
def test_a_step_for_each_item_says_that_it_is_given_the_item(author, kind):
    steps = Sheet(author, "support-answer", "workflow")
    (handle,) = steps.edit("add", name=kind)
    assert ">The item<" not in steps.look(handle)

    steps.set(handle, "for_each.$on", "on")
    assert ">The item<" in steps.look(handle)


def test_a_renamed_node_keeps_its_edges_and_the_start(author):
    sheet = Sheet(author, "support")
    sheet.set("edge:inbox-message", "artifact.$all", '"{{ steps.inbox.seqs }}"')
    assert sheet.set("node:inbox", "node_id", "listen") == ["node:listen"]
    assert edge(sheet, "inbox-message")["artifact"] == "{{ steps.listen.seqs }}"
    assert "No issues" in sheet.state["html"]["issues"]
    assert sheet.post("set", "node:listen", name="node_id", value="triage").text == "The id “triage” is already in use."


@pytest.mark.parametrize(
    ("written", "renamed"),
    [
        ("steps.a is {{steps.a.x}} {{ steps.ab }}", "steps.a is {{steps.b.x}} {{ steps.ab }}"),
        (
            "{{ steps['a'] + steps.?a + 'steps.a' + input.steps.a }}",
            "{{ steps.b + steps.?b + 'steps.a' + input.steps.a }}",
        ),
        ("{{ {'k': steps.a} }} {{ steps.a", "{{ {'k': steps.b} }} {{ steps.a"),
    ],
)
def test_a_renamed_step_is_followed_into_expressions_and_not_into_text(written, renamed):
    step = {"action": {"kind": "set", "value": written}}
    names.follow_step(step, "a", "b")
    assert step["action"]["value"] == renamed


def test_a_stale_pin_shows_what_changed_and_refreshing_it_follows_a_renamed_step(author):
    steps = Sheet(author, "support-triage", "workflow")
    steps.set("node:topic", "node_id", "the topic")
    steps.set("node:mentions", "objective", "Look for keywords")
    steps.edit("apply")
    assert PastWorkflow.objects.count() == 1

    sheet = Sheet(author, "support")
    shown = " ".join(strip_tags(sheet.look("node:triage")).split())
    assert "Find the topics in each message → Look for keywords" in shown
    sheet.edit("pin", "node:triage")
    assert edge(sheet, "triage-refund")["when"] == """steps["the topic"] == 'refund'"""
    assert "No issues" in sheet.state["html"]["issues"]


def test_a_workflow_that_cannot_run_is_kept_as_a_draft_that_no_caller_or_version_sees(author, examples):
    before = workflows.get(examples.workspace, "support-answer")
    steps = Sheet(author, "support-answer", "workflow")
    (handle,) = steps.edit("add", name="http")
    assert "it needs a URL" in steps.state["html"]["issues"]
    assert Sheet(author, "support-answer", "workflow").node("http")["action"] == {"kind": "http"}
    after = workflows.get(examples.workspace, "support-answer")
    assert (after.document, after.updated_at_ms) == (before.document, before.updated_at_ms)
    assert "http" not in library.publish(examples, "support").workflows

    workflows.update(examples, "support-answer", {"name": "Renamed by a caller"})
    steps.set(handle, "action.url", "https://example.com/")
    steps.edit("apply")
    live = workflows.get(examples.workspace, "support-answer").definition
    assert (live.name, live.steps["http"].action.url) == ("Renamed by a caller", "https://example.com/")


def test_a_workflows_draft_is_discarded_and_undo_brings_it_back(author):
    steps = Sheet(author, "support-answer", "workflow")
    runnable = steps.document
    steps.edit("add", name="http")
    assert "Discard the draft" in steps.state["html"]["issues"]

    steps.edit("discard")
    assert steps.document == runnable
    assert "Edits not applied" not in author.get("/workflows").text

    steps.edit("revert", **steps.undoing())
    assert steps.node("http")["action"] == {"kind": "http"}


def test_steps_cannot_be_joined_into_a_loop(author):
    refusal = Sheet(author, "support-answer", "workflow").post("connect", "node:send", "node:answers")
    assert (refusal.status_code, "loop" in refusal.text) == (422, True)


def test_copies_of_steps_read_each_other(author):
    steps = Sheet(author, "support-answer", "workflow")
    assert steps.edit("duplicate", "node:draft", "node:send") == ["node:draft_2", "node:send_2"]
    assert steps.node("draft_2")["depends_on"] == ["answers"]
    assert steps.node("send_2")["action"]["text"] == "{{ steps.draft_2.text }}"


def test_a_schema_is_edited_by_its_fields_and_keeps_keywords_that_have_none(author):
    steps = Sheet(author, "support-refund", "workflow")
    schema = {"type": "object", "required": ["n"], "properties": {"n": {"type": "number", "minimum": 2.0}}}
    steps.set("node:pay", "output_schema.$all", json.dumps(schema))
    for name, value in [("0.$name", "amount"), ("$add", ""), ("1.enum", "card, cash"), ("1.$required", "on")]:
        steps.set("node:pay", f"output_schema.properties.{name}", value)
    assert json.dumps(steps.node("pay")["output_schema"]) == json.dumps(
        {
            "type": "object",
            "required": ["amount", "field"],
            "properties": {
                "amount": {"type": "number", "minimum": 2.0},
                "field": {"type": "string", "enum": ["card", "cash"]},
            },
        }
    )


@pytest.mark.parametrize(
    ("name", "typed", "reason"),
    [
        ("case.calendar.hours.mon", "9-5", "afternoon"),
        ("case.clocks.0.ladder.0.offset_ms", "15 min", "Before or after"),
        ("case.quiet_window_ms", "4", "needs a unit"),
        ("goal_policy.max_hops", "1.5", "integer"),
        ("metadata.$all", "{\n,", "line 2"),
    ],
)
def test_what_is_unclear_is_refused_with_the_reason(author, name, typed, reason):
    refusal = Sheet(author, "support").post("set", "settings", name=name, value=typed)
    assert (refusal.status_code, reason in refusal.text) == (422, True), refusal.text


def test_the_second_node_with_an_id_can_be_found_and_mended(author, api):
    twins = [{"node_id": "a", "name": name, "kind": "terminal"} for name in ("First", "Second")]
    api.do("/orchestrations", orchestration_id="twins", nodes=twins)
    sheet = Sheet(author, "twins")
    assert 'data-select="node:a:2" data-go-to="node_id"' in sheet.state["html"]["issues"]
    sheet.set("node:a:2", "node_id", "b")
    assert sheet.node("b")["name"] == "Second"


def subjects_of_every_kind(author, caller):
    for kind, name in [("orchestration", "support"), ("workflow", "support-refund")]:
        sheet = Sheet(author, name, kind)
        for palette_kind in SHEETS[kind].palette:
            sheet.edit("add", name=palette_kind)
    every = [("orchestration", "support"), ("orchestration", "delivery")]
    for kind, name in [*every, ("workflow", "support-refund"), ("workflow", "delivery-verify")]:
        sheet = SHEETS[kind](caller, name)
        yield from ((sheet, handle) for handle in ["settings", *sheet.editor.nodes, *sheet.editor.edges])


def test_every_control_gives_back_what_it_shows(author, examples):
    tried = 0
    for sheet, handle in subjects_of_every_kind(author, examples):
        editor = sheet.open(json.loads(sheet.text))
        for control in controls_in(session.form_of(sheet, editor, handle)):
            if control.text and control.widget not in ("button", "pick"):
                control.apply(control.text)
                assert json.dumps(sheet.open(editor.document).document) == json.dumps(json.loads(sheet.text)), (
                    control.name
                )
                tried += 1
    assert tried > 300


def test_whatever_is_chosen_or_typed_gives_a_refusal_or_a_draft_whose_form_opens(author, examples):
    seen = set()
    for sheet, handle in subjects_of_every_kind(author, examples):
        subject = session.subject_of(sheet.editor, handle)
        for control in controls_in(session.form_of(sheet, sheet.editor, handle)):
            if (identity := (sheet.kind, wording.kind_of(subject), control.name)) in seen:
                continue
            seen.add(identity)
            for value in list(control.choices)[:10] or ["", "-1", "[1]"]:
                editor = type(sheet.editor)(deepcopy(sheet.editor.document))
                edit = session.Edit(op="set", targets=[handle], name=control.name, value=value)
                try:
                    session.apply(sheet, editor, edit)
                    editor = sheet.open(editor.document)
                except Refusal:
                    continue
                names_there = [it.name for it in controls_in(session.form_of(sheet, editor, handle))]
                assert len(names_there) == len(set(names_there))
    assert len(seen) > 200


def test_fields_that_have_no_control_survive_an_edit(author, api):
    step = {
        "node_id": "ask",
        "agent_id": "writer",
        "stage_kind": "review",
        "gate": {"required": False, "rework_targets": ["ask"]},
        "metadata": {"big": 2**70, "whole": 2.0, "nothing": None},
    }
    api.do("/automations/v2", automation_id="old", agents=[{"agent_id": "writer"}], flow={"nodes": [step]})
    steps = Sheet(author, "old", "workflow")
    expected = steps.state["document"].replace('"objective":""', '"objective":"Ask"')
    steps.look("node:ask")
    steps.set("node:ask", "objective", "Ask")
    assert steps.state["document"] == expected


def test_only_an_admin_of_the_workspace_edits_and_only_the_graph_that_was_opened(author, console_as, examples):
    sheet = Sheet(author, "support")
    before = library.get(examples.workspace, "support").document
    sheet.client = console_as("operator")
    assert sheet.post("remove", "node:inbox").status_code == 403
    sheet.client = console_as(workspace="other")
    assert sheet.post("remove", "node:inbox").status_code == 404
    sheet.client.post("/library/orchestrations", {"name": "Support"})
    assert sheet.post("remove", "node:inbox").status_code == 409
    library.archive(examples, "support")
    sheet.client = author
    assert "archived" in sheet.post("remove", "node:inbox").text
    assert library.get(examples.workspace, "support").document == before


def test_names_stay_text(author):
    sheet = Sheet(author, "support")
    sheet.set("node:triage", "name", "`<img src=x>`")
    sheet.edit("remove", "edge:inbox-message", "edge:last_call-message")
    sheet.look("node:triage")
    for html in [*sheet.state["html"].values(), author.get("/orchestrations/support").text]:
        assert "<img src=x>" not in html
    assert "&lt;img src=x&gt;" in sheet.state["html"]["issues"]


@pytest.mark.parametrize(("is_business", "hours", "shown"), [("on", 40, "40 h"), ("", 120, "5 d")])
def test_a_day_on_a_clock_that_counts_business_hours_is_a_working_day(author, api, is_business, hours, shown):
    api.do("/orchestrations", orchestration_id="desk", case={"clocks": [{"clock_id": "solve"}]})
    sheet = Sheet(author, "desk")
    sheet.set("settings", "case.calendar.$on", "on")
    sheet.set("settings", "case.clocks.0.business_hours", is_business)
    sheet.set("settings", "case.clocks.0.target_ms", "5 d")
    assert sheet.document["case"]["clocks"][0]["target_ms"] == hours * 3_600_000
    assert f'value="{shown}"' in sheet.look("settings")


def test_refreshing_a_pin_follows_a_renamed_step_that_is_no_longer_in_its_place(author):
    steps = Sheet(author, "support-triage", "workflow")
    steps.edit("add", name="set")
    steps.edit("duplicate", "node:topic")
    steps.edit("remove", "node:topic")
    steps.edit("apply")
    sheet = Sheet(author, "support")
    sheet.edit("pin", "node:triage")
    assert edge(sheet, "triage-refund")["when"] == "steps.topic_2 == 'refund'"
