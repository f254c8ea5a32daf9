"""Works off what waits for subscribers, chat rooms and people's mailboxes.

A destination's deliveries fall into lanes, one for each goal or case. Only the oldest in a lane is ever sent, which
keeps their order. They were stored under that goal's lock, so within a lane the order of ids is the order of commits.
A destination with deliveries due has a routine's row, so one worker at a time sends them, under that row's lease.
Reports lock the destination's row for a moment. The engine never does.
"""

import logging
from collections.abc import Collection, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, QuerySet

from goals.deliveries import senders
from goals.deliveries.failures import Deferred, Down, Rejected, Undelivered
from goals.deliveries.models import Delivery, Destination, Kind, MailServer
from goals.kernel.backoff import backoff_ms
from goals.live import wakes
from goals.mail import servers
from goals.models import NO_GOAL, Due
from goals.store import due, sql
from goals.workers import dispatch
from goals.workers.pool import patiently
from goals.workers.routines import Again, HeldRow
from orchestrations.clock import now_ms

TURN = "deliveries"
RETRY_FOR_MS = 86_400_000
FIRST_RETRY_MS = 1_000
LONGEST_RETRY_MS = 600_000
LONGEST_REST_MS = 60_000
BEHIND_MS = 60_000  # unless the delivery ahead finishes sooner
MOST_AT_ONCE = 4
MOST_IN_A_TURN = 50  # then its row goes to the back of its lane, for others to have their turn
LANES_LOOKED_AT = 50
LOOK_EVERY_S = 0.25

# One look into an index for each destination, however many goals there are and however much waits.
_DUE = """
    SELECT id FROM deliveries_destination destination WHERE rests_until_ms <= %s
      AND EXISTS (SELECT 1 FROM deliveries_delivery WHERE destination_id = destination.id AND due_at_ms <= %s)
"""

logger = logging.getLogger(__name__)


def hint(destination_pks: Iterable[int]) -> None:
    """Gives these destinations a turn. One whose turn is just ending gets its next from the sweep."""
    has_turn = Exists(Due.objects.filter(goal=NO_GOAL, kind=TURN, number=OuterRef("pk")))
    for pk, workspace_pk in Destination.objects.filter(~has_turn, pk__in=destination_pks).values_list(
        "pk", "workspace"
    ):
        due.schedule(TURN, pk, workspace_pk, now_ms())
        wakes.wake([dispatch.topic_of(TURN)])


def due_destinations() -> list[int]:
    return [pk for (pk,) in sql.run(_DUE, [now_ms()] * 2)]


def take_turn(destination: Destination, held: HeldRow) -> Again | None:
    """Sends what is due, from several lanes at once."""
    server = servers.server_of(destination.workspace_id) if destination.kind == Kind.MAIL else None
    sending: dict[Future[Undelivered | None], Delivery] = {}
    left = MOST_IN_A_TURN
    with ThreadPoolExecutor(MOST_AT_ONCE, "deliveries") as pool:
        while True:
            while left and (head := patiently(partial(_next, destination.pk, held, sending.values()))):
                sending[pool.submit(_attempt, head, server)] = head
                left -= 1
            if not sending:
                return None if left else Again(0)
            for sent in wait(sending, LOOK_EVERY_S, FIRST_COMPLETED).done:
                patiently(partial(_report, sending.pop(sent), sent.result()))


def _attempt(delivery: Delivery, server: MailServer | None) -> Undelivered | None:
    try:
        senders.send(delivery.destination, delivery, server)
    except Undelivered as failure:
        return failure
    except Exception:  # it must still run out of tries, or it would hold up its lane for ever
        logger.exception("The delivery in row %d could not be sent", delivery.pk, extra={"goal_id": delivery.goal_id})
        return Deferred("Outlast failed on this delivery. The server's log has the cause.")
    finally:
        connection.close()  # which signing in by OAuth may have opened
    return None


def waiting(destination_pk: int) -> QuerySet[Delivery]:
    rows: QuerySet[Delivery] = Delivery.objects.filter(destination=destination_pk, due_at_ms__isnull=False)
    return rows


def _next(destination_pk: int, held: HeldRow, sending: Collection[Delivery]) -> Delivery | None:
    """Finds a lane whose oldest delivery can be sent now. Deliveries behind one that cannot are put off."""
    at_ms, rows = now_ms(), waiting(destination_pk)
    ready = Destination.objects.filter(pk=destination_pk, rests_until_ms__lte=at_ms)
    if len(sending) == MOST_AT_ONCE or not (destination := ready.first()) or (sending and destination.failing_since_ms):
        return None
    due_now = rows.filter(due_at_ms__lte=at_ms).exclude(pk__in=[one.pk for one in sending])
    for _ in range(LANES_LOOKED_AT):
        if (lane := due_now.order_by("due_at_ms").values_list("lane", flat=True).first()) is None:
            return None
        if (head := rows.filter(lane=lane).order_by("pk").first()) is None or head.due_at_ms is None:
            continue  # it has just been erased
        if head.due_at_ms <= at_ms and all(one.lane != lane for one in sending):
            head.destination = destination
            return head if held.is_current() else None
        due_now.filter(lane=lane).update(due_at_ms=max(head.due_at_ms, at_ms + BEHIND_MS))
    return None


@transaction.atomic
def _report(delivery: Delivery, failure: Undelivered | None) -> None:
    destination = Destination.objects.select_for_update(no_key=True).filter(pk=delivery.destination_id).first()
    if destination is None:
        return
    if failure is None:
        Delivery.objects.filter(pk=delivery.pk).delete()
        _release_next(delivery)
        _mark_working(destination)
    elif waiting(destination.pk).filter(pk=delivery.pk, attempts=delivery.attempts).exists():
        _put_off(delivery, failure)
        _mark_failing(destination, failure)


def _release_next(finished: Delivery) -> None:
    lane = waiting(finished.destination_id).filter(lane=finished.lane)
    Delivery.objects.filter(pk__in=lane.order_by("pk").values("pk")[:1]).update(due_at_ms=now_ms())


def _put_off(delivery: Delivery, failure: Undelivered) -> None:
    hopeless = isinstance(failure, Rejected) or now_ms() >= delivery.since_ms + RETRY_FOR_MS
    attempts = delivery.attempts + 1
    due_at_ms = None if hopeless else now_ms() + backoff_ms(FIRST_RETRY_MS, attempts, LONGEST_RETRY_MS)
    Delivery.objects.filter(pk=delivery.pk).update(due_at_ms=due_at_ms, attempts=attempts, error=str(failure))
    if hopeless:
        _release_next(delivery)


def _mark_failing(destination: Destination, failure: Undelivered) -> None:
    at_ms = now_ms()
    destination.error, destination.failing_since_ms = str(failure), destination.failing_since_ms or at_ms
    if isinstance(failure, Down):
        # One probe at a time speaks for all that waits, so what has waited a day need not be tried to be given up.
        destination.times_down += 1
        asked_ms = min(failure.retry_after_ms, LONGEST_RETRY_MS)
        rest_ms = backoff_ms(FIRST_RETRY_MS, destination.times_down, LONGEST_REST_MS)
        destination.rests_until_ms = at_ms + max(rest_ms, asked_ms)
        expired = waiting(destination.pk).filter(since_ms__lte=at_ms - RETRY_FOR_MS)
        expired.update(due_at_ms=None, error=destination.error)
    destination.save(update_fields=["error", "failing_since_ms", "times_down", "rests_until_ms"])
    wakes.wake_pages(destination.workspace_id)


def _mark_working(destination: Destination) -> None:
    Destination.objects.filter(pk=destination.pk).update(delivered_at_ms=now_ms())
    if destination.failing_since_ms:
        start_afresh(destination, hurry=destination.times_down > 0)


def start_afresh(destination: Destination, *, hurry: bool) -> None:
    """Forgets the failures of a locked destination. With `hurry`, nothing waits for the end of its back-off."""
    Destination.objects.filter(pk=destination.pk).update(
        error="", failing_since_ms=None, times_down=0, rests_until_ms=0
    )
    if hurry:
        waiting(destination.pk).filter(due_at_ms__gt=now_ms()).update(due_at_ms=now_ms())
    wakes.wake_pages(destination.workspace_id)
