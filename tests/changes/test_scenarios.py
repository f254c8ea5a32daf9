"""Scenarios: how they are judged, how they guard a publish, and how a real case becomes one."""

import json

import pytest
from django.core.management import call_command

from console.examples import demo
from console.transfer import cells, tables
from goals.changes import publishing
from goals.changes.models import StoredScenario
from goals.changes.scenarios import from_case, judging, keeping, playing
from goals.changes.scenarios.playing import Stage
from goals.models import Case
from goals.retention import removal
from orchestrations import library
from orchestrations.spec import formats
from orchestrations.spec.scenario import Scenario
from orchestrations.tenancy import access
from tests.api.test_mcp import call
from tests.changes.test_pages import hidden_in, latest, text_of
from tests.support.definitions import HOUR, MINUTE, approval, desk, plan_of, reply, step, task
from tests.support.driving import ok, refusal

HELP = [{"event": {"text": "Help"}}]
CLOCK = {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": HOUR}


def refunds(text="Paid {{ steps.pay.sum }}"):
    steps = [step("check", wait=approval()), task("pay", after=["check"], acts=True), reply(text, after=["pay"])]
    return desk(*steps, clocks=[CLOCK])


def stage(spec):
    return Stage((plan_of(spec),))


def add(name, scenario_id, **expect):
    caller = access.caller_for(access.find_member("acme", "admin"))
    scenario = Scenario.read({"script": HELP, "expect": expect})
    keeping.add(caller, library.get(caller.workspace, name), scenario_id, scenario)


@pytest.fixture
def failing(api):
    """Version 1 passes its scenario, and the draft does not."""
    name = api.draft(desk(reply("Hello")), "desk")
    add(name, "polite", replies=[{"exactly": "Hello"}])
    api.do(f"/orchestrations/{name}/publish", override_reason="None is needed")
    return api.draft(desk(reply("Go away")), name)


@pytest.mark.parametrize(
    ("check", "expect", "said"),
    [
        ({}, {"path": ["inbox", "answer", "inbox"], "replies": [{"exactly": "Paid  7\n"}], "breaches": []}, []),
        ({"choice": "deny"}, {"must_not_act": ["answer.pay"], "replies": []}, []),
        ({"after_ms": 2 * HOUR}, {"breaches": ["reply"], "must_act": ["answer.pay"], "status": "waiting"}, []),
        (
            {},
            {"path": ["inbox", "done"]},
            ["After inbox, expected the path to go to done, but it went to answer → inbox."],
        ),
        ({}, {"replies": []}, ["Expected no reply, but this was sent: “Paid 7”"]),
        ({}, {"replies": [{"contains": "8"}]}, ["Expected reply 1 to contain “8”, but it said “Paid 7”"]),
        ({}, {"must_not_act": ["answer.pay"]}, ["Expected `answer.pay` not to act, but it did."]),
        ({}, {"must_not_act": ["answer.pai"]}, ["There is no step `answer.pai`."]),
        ({"never": True}, {"must_act": ["answer.pay"]}, ["Expected `answer.pay` to act, but it did not."]),
        (
            {"never": True},
            {"breaches": []},
            ["Expected the clock `reply` not to be breached, but it was breached once."],
        ),
        ({}, {"status": "completed"}, ["Expected it to be completed at the end, but it was waiting."]),
    ],
)
def test_what_came_is_held_against_what_is_expected(check, expect, said):
    answers = {"answer.check": check, "answer.pay": {"value": {"sum": 7}}}
    scenario = Scenario.read({"script": HELP, "stand_ins": answers, "expect": expect})
    assert [failure.sentence for failure in judging.failures_of(stage(refunds()), scenario)] == said


def test_a_task_that_is_offered_has_acted_although_no_worker_answers():
    given = {"script": HELP, "stand_ins": {"answer.pay": {"never": True}}, "expect": {"must_not_act": ["answer.pay"]}}
    assert len(judging.failures_of(stage(refunds()), Scenario.read(given))) == 1


@pytest.mark.parametrize(
    ("answer", "replies"),
    [
        ({"choice": "fails", "value": {"error": "Declined", "status": 402}}, ["Declined, 402"]),
        ({"choice": "fails"}, ["The stand-in failed., none"]),
        ({"choice": "uncertain"}, []),
    ],
)
def test_a_stand_in_can_fail(answer, replies):
    told = reply(
        "{{ steps.pay.error }}, {{ steps.pay.status == null ? 'none' : string(steps.pay.status) }}", after=["pay"]
    )
    spec = desk(task("pay", acts=True, on_failure="continue"), told)
    played = playing.play(stage(spec), Scenario.read({"script": HELP, "stand_ins": {"answer.pay": answer}}))
    assert judging.outcome_of(played.box).replies == replies


def test_the_api_and_mcp_publish_past_a_failure_only_with_a_reason(api, failing):
    path, tool = f"/orchestrations/{failing}/publish", {"orchestration_id": failing, "idempotency_key": "k"}
    for body in ({}, {"override_reason": " "}):
        assert refusal(api.post(path, **body)) == (422, "scenarios_failed")
        assert "but it said “Go away”" in call(api, "orchestration_publish", **tool, **body)["detail"]

    api.do(path, override_reason="By API")
    assert [call(api, "orchestration_publish", **tool, override_reason="By MCP")["version"] for _ in range(2)] == [3, 3]

    versions = api.get(f"/orchestrations/{failing}/versions")["versions"]
    reasons = {version["version"]: version.get("override", {}).get("reason") for version in versions}
    assert reasons == {1: None, 2: "By API", 3: "By MCP"}


def test_on_the_page_a_reason_covers_only_the_failures_that_were_shown(api, console_as, failing):
    admin, url = console_as(), f"/orchestrations/{failing}/publish"
    shown = admin.get(url)
    assert "1 of 1 scenario fails polite Expected reply 1 to say “Hello”, but it said “Go away”" in text_of(shown)
    assert "A scenario fails." in text_of(admin.post(url, hidden_in(shown)), 409)

    add(failing, "silent", replies=[])
    again = admin.post(url, {**hidden_in(shown), "override_reason": "We <mean> it"})
    assert all(part in text_of(again, 409) for part in ("has begun to fail", "2 of 2 scenarios fail", "We <mean> it"))
    assert latest(api, failing) == 1

    versions = admin.post(url, {**hidden_in(again), "override_reason": "We <mean> it"}, follow=True)
    assert "although the scenarios polite, silent failed: We <mean> it" in text_of(versions)


def test_a_draft_that_changes_while_its_scenarios_are_played_is_judged_again(api, monkeypatch):
    name, play = api.draft(desk(reply("Hello"))), publishing.Guard.play
    add(name, "polite", replies=[{"exactly": "Hello"}])

    def while_someone_edits(guard, suites):
        play(guard, suites)
        api.draft(desk(reply("Go away")), name)

    monkeypatch.setattr(publishing.Guard, "play", while_someone_edits)
    assert refusal(api.post(f"/orchestrations/{name}/publish")) == (422, "scenarios_failed")


def test_an_admin_saves_their_script_as_a_scenario_which_only_admins_change(api, console_as):
    name, admin, viewer = api.draft(desk(reply("Hello"))), console_as(), console_as("viewer")
    url = f"/orchestrations/{name}/rehearse"
    sent = {**hidden_in(admin.get(f"{url}/expect")), "name": "Three weeks"}
    sent |= {"path": "any", "replies": "now", "breaches": "now", "status": "now"}
    (saved,) = {admin.post(f"{url}/expect", sent)["HX-Redirect"] for _ in range(2)}
    assert "Three weeks Passes" in text_of(viewer.get(saved))
    assert viewer.post(f"{url}/cue?scenario=three-weeks&kind=close", {"after_ms": "1 h"}).status_code == 403

    api.draft(desk(reply("Go away")), name)
    assert "Three weeks Fails" in text_of(viewer.get(saved))
    admin.post(f"{url}/delete?scenario=three-weeks")
    api.do(f"/orchestrations/{name}/publish")


@pytest.fixture
def refunded(api, pass_time):
    case = api.case(api.publish(refunds(), "desk"))
    case.say("I am Erika Muster", author="erika@example.com")
    pass_time(2 * HOUR)
    ok(case.goal().act("approval", decision="approve"))
    pass_time(MINUTE)
    case.goal().finish_task({"sum": 7})
    pass_time(MINUTE)
    return case.record()["case_id"]


def test_one_press_makes_a_case_a_scenario_which_is_erased_with_it(api, console_as, refunded):
    admin = console_as()
    (url,) = {admin.post(f"/orchestrations/desk/rehearse/from-case?case={refunded}")["HX-Redirect"] for _ in range(2)}
    assert all(part in text_of(admin.get(url)) for part in ("Passes", "Paid 7", "Erika", "Steps that must act Pay"))
    api.draft(refunds("Sent"), "desk")
    assert refusal(api.post("/orchestrations/desk/publish")) == (422, "scenarios_failed")
    copies = json.dumps(api.get("/definitions")), admin.get("/library/orchestrations/desk/export").text
    assert ["Erika" in copy for copy in copies] == [False, False]

    ok(api.client.delete(f"/cases/{refunded}"))

    assert not StoredScenario.objects.exists()
    assert f"Deleted the scenario {refunded}" in text_of(admin.get("/settings/audit"))


def test_an_untied_scenario_is_copied_and_outlives_its_case(api, console_as, refunded):
    admin, url = console_as(), "/orchestrations/desk/rehearse"
    admin.post(f"{url}/from-case?case={refunded}")
    assert "erika@example.com" in text_of(admin.post(f"{url}/untie?scenario={refunded}"), 422)
    admin.post(f"{url}/untie?scenario={refunded}", {"checked": "on"})

    admin.post(f"/cases/{refunded}/erase")

    assert "was made from it and untied, so it is kept" in text_of(admin.get("/cases"))
    assert [scenario["scenario_id"] for scenario in api.get("/definitions")["scenarios"]] == [refunded]


def test_a_duplicate_has_the_scenarios_that_are_tied_to_no_case(console_as, refunded):
    add("desk", "silent", replies=[])
    console_as().post(f"/orchestrations/desk/rehearse/from-case?case={refunded}")
    copy = console_as().post("/library/orchestrations/desk/duplicate")["HX-Redirect"].rpartition("/")[2]
    assert [stored.scenario_id for stored in StoredScenario.objects.filter(orchestration__slug=copy)] == ["silent"]


def test_a_scenario_moves_with_its_workspace_and_stays_tied(console_as, refunded, tmp_path):
    console_as().post(f"/orchestrations/desk/rehearse/from-case?case={refunded}")
    before, case = StoredScenario.objects.get(), Case.objects.get()
    call_command("export", "--workspace", "acme", tmp_path / "acme.jsonl")
    removal.remove_cases(case.workspace_id, [case.pk])
    case.workspace.delete()

    call_command("import", tmp_path / "acme.jsonl")

    assert StoredScenario.objects.get(case__case_id=refunded).document == before.document


def test_the_demos_cases_become_scenarios_that_pass(db):
    caller = access.caller_for(demo.load())
    for case in Case.objects.all():
        from_case.make(caller, case.case_id)
    verdicts = publishing.suite_of(library.get(caller.workspace, "support")).play()
    assert len(verdicts) > Case.objects.count() > 10
    assert {one.title: [it.sentence for it in one.failures] for one in verdicts if one.failures} == {}


def test_a_script_of_the_first_format_plays_as_a_scenario():
    kinds = {"message": "Help", "note": "Hm", "assign": "Kim", "escalate": "tier-2", "priority": "high", "fields": ""}
    kinds |= {"take_over": "", "reply": "Hello", "hand_back": "", "event": "solved"}
    cues = [
        {"number": number, "after_ms": number * HOUR, "kind": kind, "text": text, "values": {"order": 7}}
        for number, (kind, text) in enumerate(kinds.items())
    ]
    answers = {
        "answer.check": {"choice": "approve", "after_ms": 5, "value": None},
        "answer.pay": {"choice": "answers", "after_ms": 5, "value": {"sum": 7}},
        ".gone": {"choice": "", "after_ms": 0, "value": None},
    }
    script = {"start_at_ms": 0, "length_ms": 24 * HOUR, "cues": cues, "answers": answers, "metadata": {}}
    row = {"orchestration_id": "07a4", "user_id": 1, "body": json.dumps(script | {"last_number": 10})}

    formats.upgrade("changes.savedscript", row, 1)

    scenario = StoredScenario(**cells.read(tables.BY_LABEL["changes.savedscript"], row, "")).scenario
    played = playing.play(stage(refunds()), scenario)
    outcome = judging.outcome_of(played.box)
    assert (played.refused, outcome.replies, outcome.status) == ({}, ["Paid 7", "Hello"], "completed")
    assert (scenario.stand_ins[".gone"].never, scenario.expects_something) == (True, False)
