"""Makes, changes and reads a workspace's schedules."""

import json
import secrets
from dataclasses import replace
from itertools import islice

from django.db import transaction
from django.db.models import QuerySet

from goals import engine
from goals.kernel.refusals import InvalidRequest
from goals.live import wakes
from goals.models import Goal
from goals.schedules import history, starting
from goals.schedules.models import Occurrence, Outcome, Overlap, Schedule
from orchestrations import library, plans
from orchestrations.authoring import as_document, next_stamp_ms, require_author, require_unchanged
from orchestrations.clock import now_ms
from orchestrations.errors import Conflict, Forbidden, NotFound, OrchestrationArchived, OrchestrationNotFound
from orchestrations.models import Orchestration
from orchestrations.spec.documents import Json, digest, oversize
from orchestrations.spec.recurrence import Recurrence
from orchestrations.spec.shapes import Key, Millis, Reason, Shape, Word
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Workspace


class ScheduleNotFound(NotFound):
    code = "schedule_not_found"


class ScheduleConflict(Conflict):
    code = "schedule_conflict"


class ScheduleForbidden(Forbidden):
    code = "schedule_forbidden"


class ScheduleSettings(Shape):
    """What is left out or null stays as it is, except that a null `metadata` clears it."""

    name: Key | None = None
    orchestration_id: Key | None = None
    objective: Reason | None = None
    metadata: Json = None
    cron: Word | None = None
    every_ms: Millis | None = None
    timezone: Word | None = None
    overlap: Overlap | None = None
    paused: bool | None = None


def all_of(workspace: Workspace) -> QuerySet[Schedule]:
    rows: QuerySet[Schedule] = Schedule.objects.of(workspace).select_related("orchestration", "workflow")
    return rows.defer("orchestration__document").order_by("name", "pk")


def get(workspace: Workspace, schedule_id: str, *, lock: bool = False) -> Schedule:
    rows = Schedule.objects.of(workspace).select_for_update() if lock else all_of(workspace)
    found: Schedule | None = rows.filter(schedule_id=schedule_id).first()
    if found is None:
        raise ScheduleNotFound(f"There is no schedule `{schedule_id}`.")
    return found


def times(schedule: Schedule, after_ms: int, count: int) -> list[int]:
    return list(islice(schedule.recurrence.times_after(after_ms, schedule.since_ms), count))


def obstacle(schedule: Schedule) -> str | None:
    """Says why the next time would start nothing, where that is known already."""
    if schedule.workspace.held_since_ms is not None:
        return "The workspace is held, so no schedule starts anything until it is released."
    if schedule.workflow and schedule.workflow.definition.status != "active":
        return "Its workflow is not active, so its times are skipped."
    if schedule.orchestration and schedule.orchestration.archived:
        return "Its orchestration is archived, so it starts no goal."
    return None


@transaction.atomic
def create(caller: Caller, settings: ScheduleSettings, idempotency_key: str | None = None) -> Schedule:
    """Makes a schedule, or returns the one that this key has made for the same orchestration."""
    require_author(caller)
    if settings.name is None or settings.orchestration_id is None:
        raise InvalidRequest("A schedule needs a `name` and an `orchestration_id`.")
    stamp_ms = now_ms()
    schedule = Schedule(workspace=caller.workspace, since_ms=stamp_ms, created_at_ms=stamp_ms, updated_at_ms=0)
    _apply(schedule, settings)
    recurrence = _recurrence(schedule, settings)
    if idempotency_key is not None:
        row = library.get(caller.workspace, settings.orchestration_id, lock=True)  # so that a repeat waits its turn
        schedule.schedule_id = f"schedule-{digest([row.pk, idempotency_key])[:20]}"
        if made := all_of(caller.workspace).filter(schedule_id=schedule.schedule_id).first():
            if (_content(made), made.recurrence) != (_content(schedule), recurrence):
                raise ScheduleConflict(f"This key has made `{made.schedule_id}`, which differs. Change it with PATCH.")
            return made
    save(schedule, recurrence, paused=bool(settings.paused))
    _record(caller, "Added", schedule)
    return schedule


@transaction.atomic
def update(
    caller: Caller, schedule_id: str, settings: ScheduleSettings, expected_updated_at_ms: int | None = None
) -> Schedule:
    require_author(caller)
    schedule = get(caller.workspace, schedule_id, lock=True)
    require_unchanged(schedule.updated_at_ms, expected_updated_at_ms)
    if schedule.workflow and (fixed := settings.model_fields_set - {"overlap", "paused"}):
        raise ScheduleConflict(f"`{min(fixed)}` follows the workflow. Change the workflow's `schedule` instead.")
    was_paused = schedule.paused
    _apply(schedule, settings)
    save(schedule, _recurrence(schedule, settings), paused=was_paused if settings.paused is None else settings.paused)
    if schedule.paused != was_paused:
        _record(caller, "Paused" if schedule.paused else "Turned on", schedule)
    if settings.model_fields_set & ScheduleSettings.model_fields.keys() - {"paused"}:
        _record(caller, "Changed", schedule)
    return schedule


@transaction.atomic
def delete(caller: Caller, schedule_id: str) -> None:
    require_author(caller)
    schedule = get(caller.workspace, schedule_id, lock=True)
    if schedule.workflow:
        raise ScheduleConflict("This is a workflow's own `schedule`. Pause it, or take it out of the workflow.")
    _record(caller, "Deleted", schedule)
    schedule.delete()


@transaction.atomic
def run_now(caller: Caller, schedule_id: str, idempotency_key: str | None = None) -> engine.Committed:
    """Starts the goal, even of a paused schedule, unless that would be an overlap which it does not allow."""
    if not caller.actor.at_least(Role.OPERATOR):
        raise ScheduleForbidden("Only an operator or an admin can run a schedule now.")
    schedule = get(caller.workspace, schedule_id, lock=True)
    if schedule.workspace.held_since_ms is not None:
        raise ScheduleConflict("The workspace is held, so no schedule starts anything until it is released.")
    key = f"now:{idempotency_key or secrets.token_hex(10)}"
    if schedule.overlap != "allow" and (open_id := history.open_goal_id(schedule)):
        is_repeat = Goal.objects.filter(goal_id=open_id, start_key=f"{schedule_id}:{key}").exists()
        if not is_repeat:
            raise ScheduleConflict("The goal that it last started is still open, and it allows no overlap.")
    done = starting.start(schedule, caller.actor, key)
    if not done.repeated:
        goal_id, by = done.view.state.goal_id, caller.actor.name
        history.add(Occurrence(schedule=schedule, at_ms=now_ms(), outcome=Outcome.STARTED, goal_id=goal_id, run_by=by))
        _record(caller, "Ran", schedule)
    return done


def save(schedule: Schedule, recurrence: Recurrence, *, paused: bool) -> None:
    """Saves a new or locked schedule. With a new rule or after a pause, its times begin from now."""
    at_ms, is_new_rule = now_ms(), recurrence != schedule.recurrence
    if recurrence.every_ms != schedule.every_ms:
        schedule.since_ms = at_ms
    schedule.cron, schedule.every_ms, schedule.timezone = recurrence.cron, recurrence.every_ms, recurrence.timezone
    if paused:
        schedule.next_at_ms = None
    elif is_new_rule or schedule.paused:
        schedule.next_at_ms = recurrence.next_after(at_ms, schedule.since_ms)
    schedule.updated_at_ms = next_stamp_ms(schedule.updated_at_ms)
    schedule.save()
    if paused or schedule.overlap != "queue":
        reason = f"The schedule was {'paused' if paused else 'changed'} while this time was queued."
        history.queued(schedule).update(outcome=Outcome.SKIPPED, reason=reason)
    starting.set_due_row(schedule)
    wakes.wake_pages(schedule.workspace_id)


def _apply(schedule: Schedule, settings: ScheduleSettings) -> None:
    if settings.name is not None:
        if not settings.name.strip():
            raise InvalidRequest("`name` cannot be blank.")
        schedule.name = settings.name.strip()
    if settings.orchestration_id not in (None, schedule.orchestration and schedule.orchestration.slug):
        schedule.orchestration = _startable(schedule.workspace, str(settings.orchestration_id))
    if settings.objective is not None:
        schedule.objective = settings.objective
    if "metadata" in settings.model_fields_set:
        if too_large := oversize("`metadata`", settings.metadata):
            raise InvalidRequest(too_large)
        schedule.metadata = as_document(settings.metadata)
    schedule.overlap = settings.overlap or schedule.overlap


def _content(schedule: Schedule) -> Json:
    return schedule.name, schedule.orchestration_id, schedule.objective, json.loads(schedule.metadata), schedule.overlap


def _recurrence(schedule: Schedule, settings: ScheduleSettings) -> Recurrence:
    found = schedule.recurrence
    if settings.cron is not None or settings.every_ms is not None:
        found = replace(found, cron=" ".join((settings.cron or "").split()), every_ms=settings.every_ms)
    if settings.timezone is not None:
        found = replace(found, timezone=settings.timezone)
    if problem := found.problem():
        raise InvalidRequest(problem)
    return found


def _startable(workspace: Workspace, orchestration_id: str) -> Orchestration:
    row = library.get(workspace, orchestration_id)
    if row.archived:
        raise OrchestrationArchived(f"`{orchestration_id}` is archived, so it starts no goal.")
    if not row.latest_version:
        raise OrchestrationNotFound(f"`{orchestration_id}` has no published version. Publish it first.")
    if plans.of(row, row.latest_version).graph.case:
        raise InvalidRequest(f"`{orchestration_id}` makes cases, which begin with an event and not at a time.")
    return row


def _record(caller: Caller, did: str, schedule: Schedule) -> None:
    audit.record(caller.workspace, caller.actor.name, f"{did} the schedule “{schedule.name}”")
