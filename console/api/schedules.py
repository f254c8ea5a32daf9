"""Schedules, and what became of their times."""

import json

from django.http import HttpResponse
from ninja import Router

from console.api.http import ApiRequest, Limit, answer, clamped
from goals.kernel.refusals import InvalidRequest
from goals.schedules import history, keeping
from goals.schedules.keeping import ScheduleSettings
from goals.schedules.models import Schedule
from orchestrations import limits
from orchestrations.clock import now_ms
from orchestrations.spec.documents import Json
from orchestrations.spec.shapes import Instant, Key, Shape

router = Router()


class NewSchedule(ScheduleSettings):
    name: Key
    orchestration_id: Key
    idempotency_key: Key | None = None


class SchedulePatch(ScheduleSettings):
    expected_updated_at_ms: Instant | None = None


class ScheduleRun(Shape):
    idempotency_key: Key | None = None


@router.post("")
def create_schedule(request: ApiRequest, body: NewSchedule) -> HttpResponse:
    """Makes a schedule, with either `cron` or `every_ms`."""
    return _whole(keeping.create(request.auth, body, body.idempotency_key), 201)


@router.get("")
def list_schedules(request: ApiRequest) -> HttpResponse:
    found = [_record(schedule) for schedule in keeping.all_of(request.auth.workspace)]
    return answer({"schedules": found, "count": len(found)})


@router.get("/{schedule_id}")
def get_schedule(request: ApiRequest, schedule_id: str) -> HttpResponse:
    """Answers with the schedule and what became of its last times, newest first."""
    return _whole(keeping.get(request.auth.workspace, schedule_id))


@router.patch("/{schedule_id}")
def change_schedule(request: ApiRequest, schedule_id: str, body: SchedulePatch) -> HttpResponse:
    """Changes the fields that are given. `cron` and `every_ms` replace each other."""
    return _whole(keeping.update(request.auth, schedule_id, body, body.expected_updated_at_ms))


@router.delete("/{schedule_id}")
def delete_schedule(request: ApiRequest, schedule_id: str) -> HttpResponse:
    """Deletes the schedule and its history. Its goals go on."""
    keeping.delete(request.auth, schedule_id)
    return answer({"deleted": True, "schedule_id": schedule_id})


@router.post("/{schedule_id}/pause")
def pause_schedule(request: ApiRequest, schedule_id: str) -> HttpResponse:
    return _whole(keeping.update(request.auth, schedule_id, ScheduleSettings(paused=True)))


@router.post("/{schedule_id}/resume")
def resume_schedule(request: ApiRequest, schedule_id: str) -> HttpResponse:
    """Goes on from the next time. Those that passed during the pause are not made up."""
    return _whole(keeping.update(request.auth, schedule_id, ScheduleSettings(paused=False)))


@router.post("/{schedule_id}/run_now")
def run_schedule_now(request: ApiRequest, schedule_id: str, body: ScheduleRun) -> HttpResponse:
    """Starts the goal at once. It is a 409 while the last is open, unless `overlap` is `allow`."""
    done = keeping.run_now(request.auth, schedule_id, body.idempotency_key)
    return answer({"goal_id": done.view.state.goal_id, "replayed": done.repeated})


@router.get("/{schedule_id}/times")
def list_schedule_times(
    request: ApiRequest, schedule_id: str, after_ms: int | None = None, count: Limit = 10
) -> HttpResponse:
    """Lists up to 1,000 of the rule's times after `after_ms`, or after now, even while it is paused."""
    schedule = keeping.get(request.auth.workspace, schedule_id)
    if after_ms is not None and not 0 <= after_ms <= limits.TIME_MS:
        raise InvalidRequest(f"`after_ms` must be between 0 and {limits.TIME_MS}.")
    found = keeping.times(schedule, now_ms() if after_ms is None else after_ms, clamped(count, 1_000))
    return answer({"times_ms": found})


def _record(schedule: Schedule) -> Json:
    shown = ("schedule_id", "name", "objective", "every_ms", "timezone", "overlap", "paused")
    return {
        **{name: getattr(schedule, name) for name in (*shown, "next_at_ms", "created_at_ms", "updated_at_ms")},
        "orchestration_id": schedule.orchestration and schedule.orchestration.slug,
        "automation_id": schedule.workflow and schedule.workflow.automation_id,
        "metadata": json.loads(schedule.metadata),
        "cron": schedule.cron or None,
        "description": schedule.recurrence.in_words(),
    }


def _whole(schedule: Schedule, status: int = 200) -> HttpResponse:
    lines = history.of(schedule).values("at_ms", "count", "outcome", "reason", "goal_id", "run_by")
    shown = [{name: None if value == "" else value for name, value in line.items()} for line in lines]
    return answer({"schedule": _record(schedule), "history": shown}, status)
