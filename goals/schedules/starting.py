"""Meets a schedule's times. A goal, its line of history and the step to the next time are one transaction."""

import json

from django.db import transaction

from goals import engine, standalone
from goals.live import wakes
from goals.schedules import history
from goals.schedules.models import Occurrence, Outcome, Schedule
from goals.store import due
from goals.workers import dispatch
from goals.workers.routines import Again, HeldRow
from orchestrations.clock import now_ms
from orchestrations.errors import Refusal
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import ENGINE, Actor

TIME = "schedule"
SWITCHED_ON = Schedule.objects.filter(next_at_ms__isnull=False)
MOST_QUEUED = 100
# A queued time looks for the end of the goal before it: often at first, and less often as it goes on waiting.
SOONEST_LOOK_MS, LATEST_LOOK_MS = 500, 5_000


def take_turn(schedule: Schedule, _: HeldRow) -> Again:
    with transaction.atomic():
        locked = SWITCHED_ON.select_for_update(no_key=True).filter(pk=schedule.pk).first()
        again_at_ms = _meet_times(locked) if locked else None
    return Again(again_at_ms - now_ms() if again_at_ms else 0)


def start(schedule: Schedule, actor: Actor, key: str) -> engine.Committed:
    """Starts the schedule's goal, once for each key."""
    key = f"{schedule.schedule_id}:{key}"
    if schedule.workflow:
        return standalone.start(actor, schedule.workspace, schedule.workflow.automation_id, key=key)
    assert schedule.orchestration
    caller, metadata = Caller(schedule.workspace, actor), json.loads(schedule.metadata)
    return engine.start(caller, schedule.orchestration.slug, schedule.objective or schedule.name, key, metadata)


def set_due_row(schedule: Schedule) -> int | None:
    """Has a worker come when the schedule next needs one, and returns that time. A paused one's row lapses."""
    if (at_ms := schedule.next_at_ms) is None:
        return None
    if waiting := history.queued(schedule).first():
        waited_ms = now_ms() - waiting.at_ms
        at_ms = min(at_ms, now_ms() + min(max(waited_ms // 10, SOONEST_LOOK_MS), LATEST_LOOK_MS))
    due.schedule(TIME, schedule.pk, schedule.workspace_id, at_ms)
    if at_ms <= now_ms() + due.LOOKAHEAD_MS:
        wakes.wake_on_commit(dispatch.topic_of(TIME))
    return at_ms


def _meet_times(schedule: Schedule) -> int | None:
    if (waiting := history.queued(schedule).first()) and not history.open_goal_id(schedule):
        _try_to_start(waiting).save()
        wakes.wake_pages(schedule.workspace_id)
    if (first_ms := schedule.next_at_ms) is not None and first_ms <= (at_ms := now_ms()):
        latest_ms, earlier = schedule.recurrence.passed(first_ms, at_ms)
        if earlier != 0:
            reason = "No worker ran, or the workspace was held."
            history.add(
                Occurrence(schedule=schedule, at_ms=first_ms, count=earlier, outcome=Outcome.MISSED, reason=reason)
            )
        history.add(_decided(Occurrence(schedule=schedule, at_ms=latest_ms)))
        schedule.next_at_ms = schedule.recurrence.next_after(latest_ms, schedule.since_ms)
        schedule.save(update_fields=["next_at_ms"])
        wakes.wake_pages(schedule.workspace_id)
    return set_due_row(schedule)


def _decided(line: Occurrence) -> Occurrence:
    schedule, waiting = line.schedule, history.queued(line.schedule).count()
    if schedule.overlap == "allow" or not (waiting or history.open_goal_id(schedule)):
        return _try_to_start(line)
    if schedule.overlap == "skip":
        line.outcome, line.reason = Outcome.SKIPPED, "The goal before was still open."
    elif waiting >= MOST_QUEUED:
        line.outcome, line.reason = Outcome.SKIPPED, f"{MOST_QUEUED} times were queued already."
    else:
        line.outcome = Outcome.QUEUED
    return line


def _try_to_start(line: Occurrence) -> Occurrence:
    if (workflow := line.schedule.workflow) and workflow.definition.status != "active":
        line.outcome, line.reason = Outcome.SKIPPED, "The workflow was not active."
        return line
    try:
        line.goal_id = start(line.schedule, ENGINE, str(line.at_ms)).view.state.goal_id
        line.outcome = Outcome.STARTED
    except Refusal as refusal:
        line.outcome, line.reason = Outcome.REFUSED, refusal.detail
    return line
