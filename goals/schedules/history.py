"""Keeps a bounded record of what became of a schedule's times."""

from collections.abc import Iterable

from django.db.models import OuterRef, QuerySet, Subquery

from goals.kernel.state import OPEN_STATUSES
from goals.models import Goal
from goals.schedules.models import Occurrence, Outcome, Schedule
from orchestrations.tenancy.models import Workspace

LINES_KEPT = 100


def of(schedule: Schedule) -> QuerySet[Occurrence]:
    """Returns the lines, newest first."""
    return schedule.history.order_by("-pk")


def queued(schedule: Schedule) -> QuerySet[Occurrence]:
    """Returns the times that wait for a goal to end, oldest first."""
    return schedule.history.filter(outcome=Outcome.QUEUED).order_by("pk")


def last_refusals(workspace: Workspace) -> QuerySet[Occurrence]:
    """Returns the newest line of each schedule that is on, where that is a refusal."""
    newest = Occurrence.objects.filter(schedule=OuterRef("pk")).order_by("-pk").values("pk")[:1]
    schedules = Schedule.objects.of(workspace).filter(next_at_ms__isnull=False).annotate(newest=Subquery(newest))
    return Occurrence.objects.filter(pk__in=schedules.values("newest"), outcome=Outcome.REFUSED)


def open_goal_id(schedule: Schedule) -> str | None:
    started = schedule.history.filter(outcome=Outcome.STARTED).values("goal_id")
    found = Goal.objects.filter(goal_id__in=started, status__in=OPEN_STATUSES)
    return found.values_list("goal_id", flat=True).first()


def goal_statuses(lines: Iterable[Occurrence]) -> dict[str, str]:
    """Finds how the goals of these lines stand, by id. One that has been deleted is left out."""
    return dict(Goal.objects.filter(goal_id__in=[line.goal_id for line in lines]).values_list("goal_id", "status"))


def add(line: Occurrence) -> None:
    """Adds a line, or counts it into the one before if that says the same. The oldest lines then go."""
    lines = of(line.schedule)
    last = lines.first() if line.outcome in (Outcome.SKIPPED, Outcome.REFUSED) else None
    if last and last.count and (last.outcome, last.reason) == (line.outcome, line.reason):
        last.count += 1
        last.save()
        return
    line.save()
    if old := list(lines.exclude(outcome=Outcome.QUEUED).values_list("pk", flat=True)[LINES_KEPT:]):
        newest_start = lines.filter(outcome=Outcome.STARTED).values("pk")[:1]  # its goal may still be open
        lines.filter(pk__in=old).exclude(pk__in=newest_start).delete()
