"""Declares what Celery's workers run: each kind of due row, and what beat asks for."""

from collections.abc import Callable, Sequence
from typing import Any

from celery import shared_task
from django.conf import settings

from goals import engine
from goals.batching import batches
from goals.deliveries import backlog
from goals.deliveries.models import Destination
from goals.kernel.commands import Tick
from goals.mail import mailboxes, polling
from goals.reports import keeping
from goals.retention import expiry, scrubbing, upgrade_copies
from goals.schedules import starting
from goals.store import due
from goals.store.due import Found
from goals.store.lanes import Waiting
from goals.webhooks import matching, pending_deliveries
from goals.workers import dispatch, effects, family, gates, mailing, merges
from goals.workers.crew import Crew
from goals.workers.kinds import Kind
from goals.workers.pool import in_an_outage
from goals.workers.routines import Routine
from orchestrations.tenancy.actor import ENGINE

KINDS: dict[str, Kind] = {}
ROUTINES: list[Routine[Any]] = []


def _kind(name: str, work: Callable[[Found], object], **limits: Any) -> Kind:
    return KINDS.setdefault(name, Kind(name, work, **limits))


def _routine(routine: Routine[Any]) -> Kind:
    ROUTINES.append(routine)
    return _kind(routine.kind, lambda row: routine.run(row.number))


def _tick_all(rows: Sequence[Waiting]) -> list[Waiting]:
    orders = [batches.Order(row.goal_pk, Tick()) for row in rows]
    done = batches.execute_on_free_goals(ENGINE, rows[0].workspace_pk, orders)
    return [row for row, result in zip(rows, done, strict=True) if result is None]


wake = _kind("timer", lambda row: engine.execute_as(ENGINE, row.workspace_pk, row.goal_id, Tick()), together=_tick_all)
offer_again = _kind("task", lambda row: due.offer_again(row.goal_pk, row.number))  # only one that was put off is due
match_webhook = _kind("webhook", lambda row: matching.match(row.goal_pk, row.number))
reach_child = _kind("child", family.reach_child)
tell_parent = _kind("parent", family.tell_parent)
carry_merge = _kind("merge", lambda row: merges.carry(row.workspace_pk, row.goal_id))
lose_job = _kind("lease", effects.lose)
run_job = _kind("effect", effects.attempt, room=gates.room_for)
mail_reply = _kind(
    "reply",
    lambda row: mailing.mail_due_reply(row.workspace_pk, row.goal_id),
    most_per_lane=max(1, settings.STEP_THREADS // 8),  # mail servers refuse many connections at once
)
poll_mailbox = _routine(Routine(mailboxes.POLL, mailboxes.POLLED, polling.poll))
apply_retention = _routine(Routine(expiry.PASS, expiry.SWITCHED_ON, expiry.take_turn, first_in_ms=expiry.EVERY_MS))
meet_schedule = _routine(Routine(starting.TIME, starting.SWITCHED_ON, starting.take_turn))
# A destination has its row only while deliveries are due, so this is not among the routines that all owners have.
_deliveries = Routine(backlog.TURN, Destination.objects.all(), backlog.take_turn)
deliver = _kind(backlog.TURN, lambda row: _deliveries.run(row.number))


def crew_for(queue: str, threads: int) -> Crew:
    return Crew(queue, {name: kind for name, kind in KINDS.items() if dispatch.queue_of(name) == queue}, threads)


@shared_task(name="goals.sweep")
def sweep() -> None:
    with in_an_outage("The sweep"):
        backlog.hint(backlog.due_destinations())


@shared_task(name="goals.expire_webhooks")
def expire_webhooks() -> None:
    with in_an_outage("Expiry"):
        pending_deliveries.expire()


@shared_task(name="goals.count")
def count() -> None:
    with in_an_outage("Counting"):
        keeping.take_turn()


@shared_task(name="data.tidy")
def tidy() -> None:
    with in_an_outage("Scrubbing"):
        scrubbing.scrub_if_due()
        gates.forget_idle()
    upgrade_copies.prune()
