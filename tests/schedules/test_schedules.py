import importlib

import pytest
from django.apps import apps
from django.core.management import call_command

from goals import tasks
from goals.models import NO_GOAL, Due, Goal
from goals.retention import removal
from goals.schedules import history, starting
from goals.schedules.models import Schedule
from goals.workers import holding
from goals.workers.leases import LEASE_MS
from orchestrations.clock import now_ms
from orchestrations.tenancy import access
from orchestrations.tenancy.models import AuditLine, Workspace
from tests.support.definitions import DAY, HOUR, MINUTE, compute, desk, one_run, task
from tests.support.driving import GoalAt, ok, refusal

pytestmark = pytest.mark.usefixtures("each_database")

HOURLY = {"type": "interval", "interval_seconds": 3600, "timezone": "UTC", "misfire_policy": {"type": "run_once"}}


@pytest.fixture
def after(pass_time):
    """Moves the clock, and then lets a worker come to each schedule once."""

    def move(by_ms):
        pass_time(by_ms)
        for number in Due.objects.filter(kind="schedule").values_list("number", flat=True):
            tasks.meet_schedule(NO_GOAL, number)

    return move


def hourly(api, step=None, **fields):
    name = api.publish(one_run(step or compute("echo", "{{ input }}")), "sweep")
    made = api.do("/schedules", name="Hourly", orchestration_id=name, every_ms=HOUR, **fields)
    return f"/schedules/{made['schedule']['schedule_id']}"


def outcomes(api, path):
    return [(line["outcome"], line["count"]) for line in reversed(api.get(path)["history"])]


def finish_the_open_goal(api):
    GoalAt(api, Goal.objects.latest("pk").goal_id).finish_task()


def test_a_key_makes_one_schedule(api):
    name = api.publish(one_run(compute("echo")))
    asked = {"name": "Nightly", "orchestration_id": name, "cron": "@daily", "idempotency_key": "nightly"}
    first = api.do("/schedules", **asked)["schedule"]["schedule_id"]
    api.do(f"/schedules/{first}/pause")

    again = api.do("/schedules", **asked)["schedule"]
    assert (again["schedule_id"], again["paused"]) == (first, True)
    for other in ({"cron": "@hourly"}, {"metadata": {"days": 30}}):
        assert refusal(api.post("/schedules", **asked | other)) == (409, "schedule_conflict")
    assert api.get("/schedules")["count"] == 1
    assert api.do("/schedules", **asked | {"idempotency_key": "other"})["schedule"]["schedule_id"] != first


def test_a_time_starts_one_goal_with_the_objective_and_metadata(api, after):
    path = hourly(api, objective="Sweep up", metadata={"n": 2.0})
    after(HOUR - 1_000)
    assert outcomes(api, path) == []

    after(1_000)
    after(0)

    (goal,), (line,) = api.get("/goals")["goals"], api.get(path)["history"]
    assert (line["goal_id"], line["at_ms"], goal["objective"]) == (goal["goal_id"], now_ms(), "Sweep up")
    assert goal["metadata"]["n"] == 2
    assert api.get(path)["schedule"]["next_at_ms"] == Due.objects.get().at_ms == now_ms() + HOUR


def test_a_worker_that_dies_after_the_start_leaves_the_time_to_the_next(api, after, monkeypatch):
    path = hourly(api)
    with monkeypatch.context() as patch:
        patch.setattr(history, "add", lambda _: 1 / 0)
        after(HOUR)
    assert not Goal.objects.exists()

    after(LEASE_MS)

    assert (outcomes(api, path), Goal.objects.count()) == ([("started", 1)], 1)


def test_times_are_skipped_while_the_last_goal_is_open(api, after):
    path = hourly(api, task("slow"))
    for _ in range(3):
        after(HOUR)
    finish_the_open_goal(api)
    after(HOUR)
    assert outcomes(api, path) == [("started", 1), ("skipped", 2), ("started", 1)]


def test_queued_times_start_one_by_one_up_to_a_limit_and_a_pause_drops_them(api, after, monkeypatch):
    monkeypatch.setattr(starting, "MOST_QUEUED", 2)
    path = hourly(api, task("slow"), overlap="queue")
    for _ in range(4):
        after(HOUR)
    finish_the_open_goal(api)
    for _ in range(2):
        after(starting.LATEST_LOOK_MS)
    assert outcomes(api, path) == [("started", 1), ("started", 1), ("queued", 1), ("skipped", 1)]

    api.do(f"{path}/pause")

    assert outcomes(api, path)[2] == ("skipped", 1)


def test_overlap_can_be_allowed_and_history_is_bounded(api, after, monkeypatch):
    monkeypatch.setattr(history, "LINES_KEPT", 2)
    path = hourly(api, task("slow"), overlap="allow")
    for _ in range(4):
        after(HOUR)
    assert (len(outcomes(api, path)), Goal.objects.count()) == (2, 4)

    ok(api.client.patch(path, json={"overlap": "skip"}))
    for _ in range(3):
        after(2 * HOUR)
    assert (len(outcomes(api, path)), Goal.objects.count()) == (3, 4)


def test_a_held_workspace_starts_nothing_and_then_only_the_latest_time(api, after):
    path, workspace = hourly(api), Workspace.objects.get()
    holding.hold(workspace, "Restored")
    after(10 * DAY + MINUTE)
    assert refusal(api.post(f"{path}/run_now")) == (409, "schedule_conflict")
    assert outcomes(api, path) == []

    holding.release(workspace, "admin")
    after(0)

    assert outcomes(api, path) == [("missed", 239), ("started", 1)]
    assert api.get(path)["history"][0]["at_ms"] == now_ms() - MINUTE


def test_a_pause_makes_up_nothing_and_only_a_new_rule_moves_the_next_time(api, after):
    path = hourly(api)
    api.do(f"{path}/pause")
    after(5 * HOUR + MINUTE)
    next_at_ms = api.do(f"{path}/resume")["schedule"]["next_at_ms"]
    after(0)
    assert (outcomes(api, path), next_at_ms) == ([], now_ms() + 59 * MINUTE)
    assert ok(api.client.patch(path, json={"name": "Renamed"}))["schedule"]["next_at_ms"] == next_at_ms

    changed = ok(api.client.patch(path, json={"cron": "0 9 * * *", "timezone": "Asia/Tokyo"}))["schedule"]

    assert (changed["every_ms"], changed["description"]) == (None, "At 09:00 every day (Asia/Tokyo)")
    assert changed["next_at_ms"] == Due.objects.get().at_ms == (now_ms() // DAY + 1) * DAY
    ok(api.client.delete(path))
    after(DAY)
    assert not Due.objects.exists()
    logged = AuditLine.objects.filter(text__contains="the schedule").order_by("pk")
    assert [line.text.split()[0] for line in logged] == ["Added", "Paused", "Turned", "Changed", "Changed", "Deleted"]


def test_run_now_acts_once_for_a_key_and_respects_overlap(api):
    path = hourly(api, task("slow"), paused=True)
    first = api.do(f"{path}/run_now", idempotency_key="once")

    assert api.do(f"{path}/run_now", idempotency_key="once") == first | {"replayed": True}
    assert refusal(api.post(f"{path}/run_now")) == (409, "schedule_conflict")
    assert [line["run_by"] for line in api.get(path)["history"]] == ["admin"]


def test_what_cannot_start_is_refused_at_creation_and_is_the_outcome_later(api, after):
    path = hourly(api)
    api.do("/orchestrations/sweep/archive")
    after(HOUR)
    after(HOUR)
    assert outcomes(api, path) == [("refused", 2)]
    assert "archived" in api.get(path)["history"][0]["reason"]

    for name, status in {"sweep": 409, api.draft(one_run(task("a"))): 404, api.publish(desk()): 400}.items():
        assert api.post("/schedules", name="No", orchestration_id=name, cron="@daily").status_code == status


def test_a_schedule_that_cannot_start_needs_attention_until_it_is_paused(api, after, client):
    client.force_login(access.find_member("acme", "admin").user)

    def is_listed():
        return "Hourly could not start its goal" in client.get("/attention").text

    path = hourly(api)
    after(HOUR)
    assert not is_listed()
    api.do("/orchestrations/sweep/archive")
    after(HOUR)
    assert is_listed()
    api.do(f"{path}/pause")
    assert not is_listed()


def test_a_bad_rule_is_refused_with_its_cause(api):
    name = api.publish(one_run(task("a")))
    for fields, cause in [
        ({}, "either"),
        ({"cron": "@daily", "every_ms": HOUR}, "either"),
        ({"every_ms": 999}, "at least 1 s"),
        ({"cron": "61 * * * *"}, "bad minute"),
        ({"cron": "0 0 30 2 *"}, "bad day-of-month"),
        ({"cron": "0 0 */20 * 1#2"}, "never comes"),
        ({"cron": "@daily", "timezone": "Mars"}, "not a time zone"),
        ({"cron": "@daily", "overlap": "never"}, "`overlap`"),
    ]:
        answer = api.post("/schedules", name="No", orchestration_id=name, **fields)
        assert (answer.status_code, cause in answer.json()["detail"]) == (400, True), answer.text


def scheduled_workflow(api):
    flow = {"nodes": [compute("echo")]}
    assert api.do("/automations/v2", automation_id="report", flow=flow, schedule=HOURLY)["warnings"] == []
    return "/automations/v2/report"


def only_schedule(api):
    (found,) = api.get("/schedules")["schedules"]
    return f"/schedules/{found['schedule_id']}"


def test_a_workflows_schedule_runs_it_while_it_is_active_and_goes_with_the_field(api, after):
    workflow, path = scheduled_workflow(api), only_schedule(api)
    after(HOUR)
    api.do(f"{workflow}/pause")
    after(HOUR)
    assert outcomes(api, path) == [("started", 1), ("skipped", 1)]
    assert len(api.get(f"{workflow}/runs")["runs"]) == 1
    assert refusal(api.client.patch(path, json={"cron": "@daily"})) == (409, "schedule_conflict")

    changed = ok(api.client.patch(workflow, json={"schedule": {"type": "cron", "cron_expression": "soon"}}))

    assert "not a cron expression" in changed["warnings"][0]
    assert not Schedule.objects.exists()


def test_a_schedule_that_was_stored_without_effect_stays_off_until_it_is_turned_on(api, after):
    workflow = scheduled_workflow(api)
    Schedule.objects.all().delete()
    migration = importlib.import_module("goals.schedules.migrations.0001_initial")
    migration.add_paused_schedules(apps, None)

    saved_again = ok(api.client.patch(workflow, json={"name": "Report", "schedule": HOURLY}))
    after(HOUR)
    assert "is off until" in saved_again["warnings"][0]
    assert not Goal.objects.exists()

    api.do(f"{only_schedule(api)}/resume")
    after(HOUR)
    assert Goal.objects.count() == 1


def test_schedules_move_with_their_workspace(api, after, tmp_path):
    path = hourly(api)
    after(HOUR)
    scheduled_workflow(api)
    before = api.get(path)
    Schedule.objects.exclude(workflow=None).delete()  # as in an export of the first format
    call_command("export", "--workspace", "acme", tmp_path / "acme.jsonl")
    Due.objects.all().delete()
    removal.remove_goals(Workspace.objects.get().pk, list(Goal.objects.values_list("pk", flat=True)))
    Workspace.objects.all().delete()

    call_command("import", tmp_path / "acme.jsonl")

    assert api.get(path) == before
    assert [schedule["paused"] for schedule in api.get("/schedules")["schedules"]] == [False, True]
    holding.release(Workspace.objects.get(), "admin")
    after(HOUR)
    assert outcomes(api, path) == [("started", 1)] * 2
