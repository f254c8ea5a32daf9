"""Deletes what a workspace no longer keeps, in transactions short enough that no command waits for long."""

import time
from collections.abc import Iterator
from itertools import accumulate

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Sum

from goals.deliveries.models import Delivery, MailedReply
from goals.kernel.refusals import GoalForbidden
from goals.kernel.state import END_STATUSES
from goals.mail import blocked
from goals.mail.models import BlockedMail
from goals.models import Case, Due, Event, Goal, Snapshot
from goals.retention import removal, scrubbing
from goals.retention.models import Retention
from goals.store import due, reading, workspace_keys
from goals.webhooks.models import IncomingDelivery
from goals.workers.routines import Again, HeldRow
from orchestrations.clock import now_ms
from orchestrations.spec.durations import DAY_MS, HOUR_MS, format_duration
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Workspace

SHORTEST_MS = DAY_MS
EVERY_MS = HOUR_MS
TURN_S = 20
REST_MS = 40_000  # between the turns of a long pass
BATCH = 50  # goals or cases
BATCH_ROWS = 10_000

PASS = "retention"  # noqa: S105 - the kind of its due row
SWITCHED_ON = Retention.objects.exclude(ended_for_ms=None, events_for_ms=None)


def policy_of(workspace: Workspace) -> Retention:
    found: Retention | None = Retention.objects.of(workspace).first()
    return found or Retention(workspace=workspace)


@transaction.atomic
def configure(caller: Caller, ended_for_ms: int | None, events_for_ms: int | None) -> None:
    """Sets what a workspace keeps. The first pass is an hour away, which leaves time to take back a slip."""
    if not caller.actor.at_least(Role.ADMIN):
        raise GoalForbidden("Only an admin can change what is kept.")
    spans = {"ended_for_ms": ended_for_ms, "events_for_ms": events_for_ms}
    Retention.objects.update_or_create(workspace=caller.workspace, defaults=spans)
    due.schedule(PASS, caller.workspace.pk, caller.workspace.pk, now_ms() + EVERY_MS)
    ended, events = (f"for {format_duration(span_ms)}" if span_ms else "for ever" for span_ms in spans.values())
    audit.record(caller.workspace, caller.actor.name, f"Set retention: what has ended is kept {ended}, events {events}")


def take_turn(policy: Retention, held: HeldRow) -> Again:
    """Deletes for one turn. A change of settings moves the due row, which stops it after its current batch."""
    ends_at_s = time.monotonic() + TURN_S
    if not all(time.monotonic() < ends_at_s and held.is_current() for _ in _batches(policy)):
        return Again(REST_MS)
    Retention.objects.filter(pk=policy.pk).update(passed_at_ms=now_ms())
    return Again(EVERY_MS)


def _batches(policy: Retention) -> Iterator[None]:
    """Makes one pass, and yields after each transaction."""
    if policy.ended_for_ms:
        before_ms = now_ms() - policy.ended_for_ms
        yield from _remove_goals(policy.pk, before_ms)
        yield from _remove_cases(policy.pk, before_ms)
        yield from _remove_leftovers(policy.pk, before_ms)
    if policy.events_for_ms:
        yield from _trim_logs(policy.pk, now_ms() - policy.events_for_ms)


def _is_over(before_ms: int) -> Q:
    """Matches the goals that ended before then, need no attention, and have nothing left to run or send.

    A child stays while it has children, since erasing a case finds them through it.
    """
    return Q(
        Q(parent_id=None) | ~Exists(_children()),
        ~Exists(Due.objects.filter(goal=OuterRef("pk"))),
        ~Q(goal_id__in=Delivery.objects.filter(due_at_ms__isnull=False).values("goal_id")),
        status__in=END_STATUSES,
        updated_at_ms__lt=before_ms,
        attention_since_ms=None,
    )


def _children() -> QuerySet[Goal]:
    rows: QuerySet[Goal] = Goal.objects.filter(parent_id=OuterRef("goal_id"))
    return rows


def expired_goals(workspace_pk: int, before_ms: int) -> QuerySet[Goal]:
    """Returns the goals that a pass would delete. A case's generations go only with their case."""
    rows: QuerySet[Goal] = Goal.objects.filter(_is_over(before_ms), workspace=workspace_pk, case=None)
    return rows


def expired_cases(workspace_pk: int, before_ms: int) -> QuerySet[Case]:
    """Returns the cases that a pass would delete. Its children go with a case, so it waits until they are over too."""
    is_kept = ~_is_over(before_ms) | Exists(_children().filter(~_is_over(before_ms)))
    rows: QuerySet[Case] = Case.objects.filter(
        ~Exists(Goal.objects.filter(is_kept, case=OuterRef("pk"))),
        ~Exists(MailedReply.objects.filter(case=OuterRef("pk"), seen_to=False).exclude(error="")),
        ~Exists(Case.objects.filter(case_id=OuterRef("merged_into"))),  # a duplicate stays as long as its survivor
        workspace=workspace_pk,
        status="closed",
        updated_at_ms__lt=before_ms,
        imported_at_ms__lt=before_ms,
        unanswered=0,
    )
    return rows


def _remove_goals(workspace_pk: int, before_ms: int) -> Iterator[None]:
    """Deletes the newest first, so that a child's children have gone by its turn."""
    expired = left = expired_goals(workspace_pk, before_ms)
    while pks := _one_batch(list(left.order_by("-pk").values_list("pk", "cursor")[:BATCH])):
        with transaction.atomic():
            removal.remove_goals(workspace_pk, _still_among(expired, pks))
            scrubbing.call_for()
        left = expired.filter(pk__lt=pks[0])  # one that was passed over may have been a parent of these
        yield


def _remove_cases(workspace_pk: int, before_ms: int) -> Iterator[None]:
    expired, last_pk = expired_cases(workspace_pk, before_ms), 0
    while found := list(expired.filter(pk__gt=last_pk).order_by("pk").values_list("pk", flat=True)[:BATCH]):
        sizes = Goal.objects.filter(case__in=found).values_list("case").annotate(Sum("cursor"))
        pks = _one_batch(sorted(sizes)) or found
        with transaction.atomic():
            removal.remove_cases(workspace_pk, _still_among(expired, pks))
            scrubbing.call_for()
        last_pk = pks[-1]
        yield


def _one_batch(sized: list[tuple[int, int]]) -> list[int]:
    """Picks one transaction's keys by their numbers of events. The first is always taken, since it must go whole."""
    totals = accumulate(events for _, events in sized)
    return [pk for (pk, events), total in zip(sized, totals, strict=True) if total <= BATCH_ROWS or total == events]


def _still_among(expired: QuerySet[Goal] | QuerySet[Case], pks: list[int]) -> list[int]:
    """Locks the rows and returns those still expired: a customer may have written since they were found."""
    rows = expired.model._default_manager.filter(pk__in=pks)
    locked = list(rows.select_for_update(skip_locked=True).values_list("pk", flat=True))
    return list(expired.filter(pk__in=locked).values_list("pk", flat=True))


def _remove_leftovers(workspace_pk: int, before_ms: int) -> Iterator[None]:
    """Deletes old webhooks, dead letters, blocked mail and keys. A webhook kept for its wait has its own 30 days."""
    open_ids = Goal.objects.filter(workspace=workspace_pk).exclude(status__in=END_STATUSES).values("goal_id")
    webhooks = IncomingDelivery.objects.filter(trigger__workspace=workspace_pk, settled_at_ms__lt=before_ms)
    dead_letters = Delivery.objects.filter(destination__workspace=workspace_pk, due_at_ms=None, since_ms__lt=before_ms)
    for rows in (webhooks.exclude(goal_id__in=open_ids), dead_letters):
        while pks := list(rows.values_list("pk", flat=True)[: BATCH_ROWS // 10]):
            with transaction.atomic():
                rows.filter(pk__in=pks).only("pk").delete()
                scrubbing.call_for()
            yield
    old_mail = BlockedMail.objects.filter(workspace=workspace_pk, received_at_ms__lt=before_ms)
    while pks := list(old_mail.values_list("pk", flat=True)[:BATCH]):
        with transaction.atomic():
            blocked.forget(old_mail.filter(pk__in=pks))
            scrubbing.call_for()
        yield
    yield from workspace_keys.forget(workspace_pk, before_ms)


def _trim_logs(workspace_pk: int, before_ms: int) -> Iterator[None]:
    is_old = Exists(Event.objects.filter(goal=OuterRef("goal"), cursor=OuterRef("cursor"), at_ms__lt=before_ms))
    cuts = Snapshot.objects.filter(is_old, goal__workspace=workspace_pk, cursor__gt=F("goal__retained_from_cursor"))
    last_pk = 0
    while first := cuts.filter(goal__gte=last_pk).order_by("goal", "cursor").values_list("goal__pk", "cursor").first():
        last_pk, earliest = first
        within_batch = cuts.filter(goal=last_pk, cursor__lte=earliest + BATCH_ROWS).order_by("-cursor")
        if cut := within_batch.values_list("goal__goal_id", "cursor").first():
            _trim(workspace_pk, *cut)
        yield


@transaction.atomic
def _trim(workspace_pk: int, goal_id: str, cursor: int) -> None:
    """Deletes a log before a cursor. The snapshot and the event at the cursor stay, and now begin the timeline."""
    goal = reading.lock_goal(workspace_pk, goal_id)
    if goal and goal.retained_from_cursor < cursor:
        Goal.objects.filter(pk=goal.keys.goal_pk).update(retained_from_cursor=cursor, is_counted=False)
        Event.objects.filter(goal=goal.keys.goal_pk, cursor__lt=cursor).delete()
        Snapshot.objects.filter(goal=goal.keys.goal_pk, cursor__lt=cursor).delete()
        scrubbing.call_for()
