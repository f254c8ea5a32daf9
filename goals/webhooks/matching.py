"""Brings a kept delivery and its wait together, whichever of them came first.

An open wait is a due row, which the sweep sends here until a look finds nothing for it. Keeping a delivery puts its
waits back into the sweep. Both happen under the trigger's lock, so neither can miss the other, and both are committed,
so a process that dies between them loses nothing.
"""

import json

from django.db import transaction
from django.db.models import QuerySet

from goals import engine
from goals.kernel import commands as c
from goals.kernel import ids
from goals.kernel.arrivals import hook_digest
from goals.kernel.refusals import GoalEnded, WaitConflict
from goals.models import Due
from goals.store import due, reading
from goals.webhooks.models import Correlation, Delivery, Trigger
from orchestrations.clock import now_ms
from orchestrations.tenancy.actor import Actor, Role

ACTOR_PREFIX = "webhook: "  # no user's name holds a colon
KEPT_MS = 30 * 86_400_000
EXPIRY_BATCH = 1_000


def actor_of(trigger: Trigger) -> Actor:
    return Actor(ACTOR_PREFIX + trigger.name, Role.OPERATOR)


def digests_of(trigger: Trigger, delivery: Delivery) -> set[str]:
    values = [
        ("provider_event_id", delivery.provider_event_id),
        ("idempotency_key", delivery.idempotency_key),
        ("body_digest", delivery.body_digest),
        ("body_digest", delivery.body_digest.removeprefix("sha256:")),
    ]
    return {hook_digest(trigger.trigger_id, field, value) for field, value in values if value}


def open_waits(trigger: Trigger, delivery: Delivery) -> QuerySet[Due]:
    """Those that it would wake, oldest first."""
    rows: QuerySet[Due] = Due.objects.filter(workspace=trigger.workspace_id, kind="webhook").exclude(queue="")
    return rows.filter(queue__in=digests_of(trigger, delivery)).order_by("at_ms", "goal", "number")


def keep(trigger: Trigger, delivery: Delivery) -> None:
    """Called under the trigger's lock."""
    Correlation.objects.bulk_create(
        Correlation(delivery=delivery, digest=digest) for digest in digests_of(trigger, delivery)
    )
    # A moment off, since whoever keeps it tries the match at once.
    open_waits(trigger, delivery).update(sweep_at_ms=now_ms() + due.LOOKAHEAD_MS + due.RESEND_HINT_MS)


@transaction.atomic
def match(goal_pk: int, number: int) -> bool:
    """Wakes the wait with the oldest delivery that is kept for it, and says whether there was one."""
    if (found := due.still_due(goal_pk, "webhook", number)) is None:
        return False
    workspace_pk, goal_id, _ = found
    goal = reading.lock_goal(workspace_pk, goal_id)
    wait = goal.state.waits.get(number) if goal else None
    if wait is None or wait.hook is None:
        return False
    named = Trigger.objects.filter(workspace=workspace_pk, trigger_id=wait.hook.trigger_id)
    trigger = named.select_for_update(no_key=True).first()
    named.filter(feeds_waits=False).update(feeds_waits=True)  # a repair can bring a wait that no definition holds
    kept = Delivery.objects.filter(correlations__digest=wait.hook.digest, received_at_ms__gt=now_ms() - KEPT_MS)
    if trigger is None or (delivery := kept.order_by("pk").first()) is None:
        Due.objects.filter(goal=goal_pk, kind="webhook", number=number).update(sweep_at_ms=None)
        return False
    command = c.DeliverWebhook(number, json.loads(delivery.payload), delivery.delivery_id)
    try:
        engine.execute_as(actor_of(trigger), workspace_pk, goal_id, command)
    except (WaitConflict, GoalEnded):
        return False  # its deadline had passed, which now commits. The delivery stays kept.
    delivery.status, delivery.settled_at_ms, delivery.payload, delivery.goal_id = "accepted", now_ms(), "", goal_id
    delivery.run_id, delivery.wait_id = ids.of("run", goal_id, wait.run), ids.of("wait", goal_id, number)
    delivery.save()
    delivery.correlations.all().delete()
    return True


def expire() -> None:
    """Gives up the deliveries for which no wait has opened in time."""
    overdue = Delivery.objects.filter(status="received", received_at_ms__lte=now_ms() - KEPT_MS)
    while some := list(overdue.values_list("pk", flat=True)[:EXPIRY_BATCH]):
        with transaction.atomic():
            overdue.filter(pk__in=some).update(
                status="failed",
                reason_code="no_wait_opened",
                reason="No wait for it opened in 30 days.",
                settled_at_ms=now_ms(),
                payload="",
            )
            Correlation.objects.filter(delivery__in=some).delete()
