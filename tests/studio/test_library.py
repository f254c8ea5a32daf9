import json
from threading import Event

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from console.examples import catalogue
from goals.live import topics, wakes
from orchestrations import library, workflows
from orchestrations.models import Orchestration, StoredWorkflow
from tests.support.studio import Sheet

SUPPORT = json.dumps(catalogue.read("support").written(), indent=2)


def upload(client, content):
    return client.post("/library/import", {"file": SimpleUploadedFile("export.json", content)})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_import_exports_as_it_came(author, encoding):
    assert upload(author, SUPPORT.replace("\n", "\r\n").encode(encoding))["HX-Redirect"] == "/orchestrations/support"
    exported, source = author.get("/library/orchestrations/support/export").json(), json.loads(SUPPORT)
    assert (exported["orchestration"], exported["scenarios"]) == (source["orchestration"], source["scenarios"])
    assert sorted(exported["workflows"], key=str) == sorted(source["workflows"], key=str)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("", "line 1"),
        ("[]", "not an export"),
        (SUPPORT.replace('"root_node_id"', '"root"'), "orchestration.root” is not a known field"),
        (SUPPORT.replace('"support-answer",\n      "name"', '"support-triage",\n      "name"'), "of its own"),
        (SUPPORT.replace("{{ steps.draft.text }}", "{{ steps. }}"), "Workflow “support-answer”: Step “send”"),
        (SUPPORT.replace("support-acknowledge", "runs"), "names a route"),
    ],
    ids=["empty", "list", "misspelt", "twice", "expression", "reserved"],
)
def test_a_faulty_file_is_refused_with_the_cause_and_leaves_nothing(author, content, reason):
    refusal = upload(author, content.encode())
    assert (refusal.status_code, reason in refusal.text) == (422, True), refusal.text
    assert not Orchestration.objects.exists()
    assert not StoredWorkflow.objects.exists()


def test_an_import_overwrites_nothing_and_says_what_it_renamed(author, examples):
    Sheet(author, "support-answer", "workflow").set_and_apply("node:send", "action.text", "Ours")
    assert upload(author, SUPPORT.encode())["HX-Redirect"] == "/orchestrations/support-2"
    assert "support-answer as support-answer-2" in author.get("/orchestrations").text
    assert workflows.get(examples.workspace, "support-answer").definition.steps["send"].action.text == "Ours"
    second = Sheet(author, "support-2")
    assert [second.node(name)["automation_id"] for name in ("triage", "answer")] == [
        "support-triage",
        "support-answer-2",
    ]
    assert "No issues" in second.state["html"]["issues"]


def test_importing_a_file_again_adds_nothing(author, examples):
    workflow_count = StoredWorkflow.objects.count()
    upload(author, SUPPORT.encode())  # which adds only the scenarios
    assert upload(author, SUPPORT.encode())["HX-Redirect"] == "/orchestrations/support"
    assert "already here" in author.get("/orchestrations").text
    changed = SUPPORT.replace("{{ steps.draft.text }}", "Theirs").encode()
    assert {upload(author, changed)["HX-Redirect"] for _ in range(2)} == {"/orchestrations/support-2"}
    assert StoredWorkflow.objects.count() == workflow_count + 1


@pytest.mark.parametrize("path", ["orchestrations/support", "workflows/support-answer"])
def test_an_export_and_a_duplicate_carry_edits_that_are_not_applied(author, console_as, examples, path):
    steps, elsewhere = Sheet(author, "support-answer", "workflow"), console_as(workspace="other")
    steps.edit("add", name="http")
    for _ in range(2):
        upload(elsewhere, author.get(f"/library/{path}/export").content)
    assert Sheet(elsewhere, "support-answer", "workflow").document == steps.document
    assert not StoredWorkflow.objects.filter(document__contains='"kind":"http"', automation_id="support-answer")
    assert not StoredWorkflow.objects.filter(automation_id="support-answer-2")
    copy = author.post("/library/workflows/support-answer/duplicate")["HX-Redirect"].rpartition("/")[2]
    assert Sheet(author, copy, "workflow").document["flow"] == steps.document["flow"]


def test_a_new_workflow_replaces_a_nodes_only_when_asked(author, examples):
    url = "/studio/orchestration/support/new-workflow?node=triage"
    assert "in place of “Triage”" in Sheet(author, "support").look("node:triage")
    assert author.post(url).status_code == 409
    assert [author.post(f"{url}&replaces=support-triage").status_code for _ in range(2)] == [200, 409]
    assert Sheet(author, "support").node("triage")["automation_id"] == "triage"


def test_the_lists_show_drafts_stale_pins_and_open_goals_by_version(author, api, examples):
    for starts in (2, 1):
        library.publish(examples, "delivery")
        goals = [api.start("delivery") for _ in range(starts + 1)]
        goals[0].act("cancel", reason="Not needed")
    Sheet(author, "support-answer", "workflow").set_and_apply("node:send", "action.text", "New")
    rows = {it.row.slug: it for it in author.get("/orchestrations").context["rows"]}
    assert (rows["delivery"].is_published, rows["delivery"].open_goals) == (True, [(2, 1), (1, 2)])
    assert (rows["support"].is_published, rows["support"].stale_pins) == (False, 1)
    assert author.get("/workflows").text.count("Stale pin") == 1
    assert author.get("/workflows?q=common").context["page"].paginator.count == 1


def test_every_change_to_a_definition_wakes_the_workspaces_pages(author, examples, django_capture_on_commit_callbacks):
    steps = Sheet(author, "support-answer", "workflow")
    for change in (
        lambda: Sheet(author, "support").set("settings", "name", "New"),
        lambda: library.publish(examples, "delivery"),
        lambda: steps.edit("add", name="http"),
        lambda: steps.edit("discard"),
        lambda: workflows.delete(examples, "support-answer"),
    ):
        woken = Event()
        with (
            wakes.subscribed([topics.workspace(examples.workspace.pk)], woken.set),
            django_capture_on_commit_callbacks(execute=True),
        ):
            change()
        assert woken.is_set()


def test_duplicating_archiving_and_deleting(author, examples):
    copy = author.post("/library/orchestrations/support/duplicate")["HX-Redirect"].rpartition("/")[2]
    assert Sheet(author, copy).document == Sheet(author, "support").document | {"name": "Support desk (copy)"}
    assert "in use by" in author.post("/library/workflows/delivery-plan/delete").text
    assert author.post("/library/workflows/delivery-plan/duplicate")["HX-Redirect"] == "/workflows/plan-copy"
    author.post("/library/orchestrations/delivery/archive")
    assert [it.row.slug for it in author.get("/orchestrations?archived").context["rows"]] == ["delivery"]
    assert "Read-only" in author.get("/orchestrations/delivery").text
    assert author.post("/library/workflows/delivery-plan/delete").status_code == 204


@pytest.mark.parametrize(
    "path",
    [
        "/library/orchestrations/support/duplicate",
        "/library/orchestrations/support/archive",
        "/library/workflows/support-answer/duplicate",
        "/library/workflows/support-answer/delete",
        "/studio/orchestration/support/new-workflow?node=triage",
    ],
)
def test_changes_need_an_admin_of_the_workspace_and_a_post(console_as, examples, path):
    assert console_as("operator").post(path).status_code == 403
    assert console_as(workspace="other").post(path).status_code == 404
    assert console_as().get(path).status_code == 405
