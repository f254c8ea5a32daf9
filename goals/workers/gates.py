"""Lets calls through to a service as fast as it can take them, across all workers.

A gate says when the next call may begin. That one time spaces calls under a limit for each minute, rests a failing
service between probes, and eases it back in afterwards. A healthy service with no limit costs no write.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from http.client import responses
from math import ceil

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.signals import post_save
from django.dispatch import receiver

from goals.kernel import services
from goals.kernel.rules.jobs import OUTAGE_MS
from goals.live import wakes
from goals.models import Gate
from goals.steps.work import Failed
from goals.store import due, sql
from goals.store.lanes import Waiting
from goals.workers.kinds import Room
from orchestrations.clock import now_ms
from orchestrations.tenancy.models import Connection

FAILURES_TO_CLOSE = 3  # in a row
SHORTEST_REST_MS, LONGEST_REST_MS = 250, 10_000
LONGEST_ASKED_REST_MS = 60_000  # by `Retry-After`, which may speak for one path alone
# Easing in begins at two calls a second, and doubles every two seconds.
EASING_FIRST_GAP_MS, EASING_DOUBLES_MS, EASING_MS = 500, 2_000, 16_000
SLACK_MS = 200  # a worker that is this late for a call may make it up
IDLE_MS = 2 * OUTAGE_MS
ANY_NUMBER = 1_000_000

_STATE = ("next_at_ms", "failures", "failing_since_ms", "easing_since_ms")
_LIMITS_AND_GATES = """
    SELECT name, kind, is_default, max_calls_at_once, max_calls_per_minute, 0, 0, 0, 0
    FROM tenancy_connection WHERE workspace_id = %s
    UNION ALL SELECT service, NULL, NULL, NULL, NULL, next_at_ms, failures, failing_since_ms, easing_since_ms
    FROM goals_gate WHERE workspace_id = %s
"""


@dataclass(frozen=True)
class Service:
    """A service's limits, and how its gate stands."""

    name: str
    at_once: int | None = None
    per_minute: int | None = None
    next_at_ms: int = 0
    failures: int = 0
    failing_since_ms: int | None = None
    easing_since_ms: int | None = None

    @property
    def is_failing(self) -> bool:
        return self.failures >= FAILURES_TO_CLOSE

    def gap_ms(self, at_ms: int) -> int:
        """Gives the time between two calls, for a service that is not failing."""
        limited_ms = ceil((60_000 + SLACK_MS) / self.per_minute) if self.per_minute else 0
        if self.easing_since_ms is None or not 0 <= at_ms - self.easing_since_ms < EASING_MS:
            return limited_ms
        return max(limited_ms, EASING_FIRST_GAP_MS >> (at_ms - self.easing_since_ms) // EASING_DOUBLES_MS)

    def is_metered(self, at_ms: int) -> bool:
        return self.is_failing or self.at_once is not None or self.gap_ms(at_ms) > 0

    def down_for_ms(self, waiting_since_ms: int, at_ms: int) -> int:
        """Says for how long a row has waited because the service was failing."""
        return max(0, at_ms - max(waiting_since_ms, self.failing_since_ms or at_ms)) if self.is_failing else 0

    def room(self, running: int, waiting_since_ms: int, at_ms: int) -> Room:
        free = ANY_NUMBER if self.at_once is None else max(0, self.at_once - running)
        # A row that has waited out its hour has its last try with no rest before it.
        is_probe = self.is_failing and self.down_for_ms(waiting_since_ms, at_ms) < OUTAGE_MS
        gap_ms = LONGEST_REST_MS if is_probe else self.gap_ms(at_ms)
        if gap_ms == 0:
            return Room(free)
        first_ms = max(self.next_at_ms, at_ms - SLACK_MS)
        calls = max(0, (at_ms - first_ms) // gap_ms + 1)
        return Room(min(free, calls), first_ms + calls * gap_ms)

    def after_a_call(self, at_ms: int) -> int:
        """Gives the time of the call after one that takes its turn now."""
        gap_ms = self.gap_ms(at_ms)
        if self.is_failing:  # the probe's answer moves it again
            return at_ms + max(gap_ms, LONGEST_REST_MS)
        return max(self.next_at_ms, at_ms - SLACK_MS) + gap_ms


class Services:
    """A workspace's services at one moment, from one query."""

    def __init__(self, workspace_pk: int) -> None:
        self.workspace_pk = workspace_pk
        self._aliases: dict[str, str] = {}
        self._known: dict[str, Service] = {}
        rows = sql.run(_LIMITS_AND_GATES, [workspace_pk] * 2)
        for name, kind, is_default, at_once, per_minute, *state in rows:
            found = {"at_once": at_once, "per_minute": per_minute} if kind else dict(zip(_STATE, state, strict=True))
            self._known[name] = replace(self[name], **found)
            if is_default:
                self._aliases[services.DEFAULT_MODEL] = name
        if len(servers := [row[0] for row in rows if row[1] == "mcp"]) == 1:
            self._aliases[services.ONLY_MCP_SERVER] = servers[0]

    def __getitem__(self, name: str) -> Service:
        return self._known.get(name) or Service(name)

    def names_in(self, queue: str) -> list[str]:
        return list(dict.fromkeys(self._aliases.get(name, name) for name in services.split(queue)))

    def of(self, queue: str) -> list[Service]:
        return [self[name] for name in self.names_in(queue)]

    def room(self, queue: str, waiting_since_ms: int) -> Room | None:
        """Says how many steps of a lane may begin, or None if nothing limits them."""
        at_ms = now_ms()
        if not (metered := [service for service in self.of(queue) if service.is_metered(at_ms)]):
            return None
        running = self._running() if any(service.at_once for service in metered) else []
        rooms = [service.room(running.count(service.name), waiting_since_ms, at_ms) for service in metered]
        return min(rooms, key=lambda room: room.rows)

    def _running(self) -> list[str]:
        statement = "SELECT queue FROM goals_due WHERE lane = %s AND sweep_at_ms IS NOT NULL"
        leases = sql.run(statement, [due.lane_of("lease", self.workspace_pk)])
        return [name for (queue,) in leases for name in self.names_in(queue)]


def room_for(row: Waiting) -> Room | None:
    return Services(row.workspace_pk).room(row.queue, row.at_ms)


def admit(workspace_pk: int, queue: str, waiting_since_ms: int) -> Services | None:
    """Takes a step's turn at its services, in the transaction that claims it. Returns None if it must wait."""
    known, at_ms = Services(workspace_pk), now_ms()
    gated = [
        service.name for service in known.of(queue) if service.name == services.RETRIED or service.is_metered(at_ms)
    ]
    if not gated:
        return known
    known, at_ms = _locked(workspace_pk, gated), now_ms()
    if (room := known.room(queue, waiting_since_ms)) and room.rows == 0:
        return None
    for place, service in enumerate(known.of(queue)):
        begins_a_burst = service.name == services.RETRIED and at_ms - service.next_at_ms > LONGEST_REST_MS
        eased = replace(service, easing_since_ms=at_ms) if begins_a_burst else service
        # The others' limits count their calls as those are made.
        if service.name in gated and (place == 0 or service.is_failing or not service.per_minute):
            _gate(workspace_pk, service.name).update(
                next_at_ms=eased.after_a_call(at_ms), easing_since_ms=eased.easing_since_ms
            )
    return known


@transaction.atomic
def book_call(workspace_pk: int, name: str, within_ms: int) -> int:
    """Books one more call for a step under way, and returns the wait for it. A longer wait than allowed books none."""
    service, at_ms = _locked(workspace_pk, [name])[name], now_ms()
    if service.is_failing:  # this step is the probe, or began before
        return 0
    if (wait_ms := max(0, service.next_at_ms - at_ms)) < within_ms:
        _gate(workspace_pk, name).update(next_at_ms=service.after_a_call(at_ms))
    return wait_ms


def note_answers(workspace_pk: int, names: Iterable[str]) -> None:
    """Records that services have answered. One that was failing is eased in."""
    known = Services(workspace_pk)
    for name in [name for name in names if known[name].failures]:
        with transaction.atomic():
            service, at_ms = _locked(workspace_pk, [name])[name], now_ms()
            _gate(workspace_pk, name).update(failures=0, failing_since_ms=None, error="")
            if service.is_failing:
                next_at_ms = min(service.next_at_ms, at_ms + service.gap_ms(at_ms))
                _gate(workspace_pk, name).update(easing_since_ms=at_ms, next_at_ms=next_at_ms)
                wakes.wake_pages(workspace_pk)


@transaction.atomic
def note_outage(workspace_pk: int, name: str, failure: Failed) -> None:
    """Records that a service has turned a call away. The longer it has been failing, the longer it rests."""
    service, at_ms = _locked(workspace_pk, [name])[name], now_ms()
    service = replace(service, failures=service.failures + 1, failing_since_ms=service.failing_since_ms or at_ms)
    next_at_ms = max(service.next_at_ms, at_ms - SLACK_MS)
    if service.is_failing:
        rest_ms = min(max((at_ms - (service.failing_since_ms or at_ms)) // 2, SHORTEST_REST_MS), LONGEST_REST_MS)
        next_at_ms = at_ms + max(rest_ms, min(failure.retry_after_ms, LONGEST_ASKED_REST_MS), service.gap_ms(at_ms))
        wakes.wake_pages(workspace_pk)
    _gate(workspace_pk, name).update(
        failures=service.failures,
        failing_since_ms=service.failing_since_ms,
        next_at_ms=next_at_ms,
        error=_in_words(failure),
    )


def try_now(workspace_pk: int, name: str) -> None:
    """Ends a failing service's rest, so that the next probe goes at once."""
    _gate(workspace_pk, name).filter(failures__gte=FAILURES_TO_CLOSE).update(next_at_ms=now_ms())


@receiver(post_save, sender=Connection)
def _start_afresh(instance: Connection, **_: object) -> None:
    """Ends a wait that was set under a connection's old address or limits."""
    _gate(instance.workspace_id, instance.name).filter(next_at_ms__gt=now_ms()).update(next_at_ms=now_ms())


def forget_idle() -> None:
    if (idle := Gate.objects.filter(next_at_ms__lt=now_ms() - IDLE_MS)).exists():
        idle.delete()


def _in_words(failure: Failed) -> str:
    """Leaves out what the service said, which can quote a case and would outlive its erasure."""
    if failure.http_status:
        return f"It answers {failure.http_status} {responses.get(failure.http_status, '')}".strip() + "."
    return "It cannot be reached, or is overloaded."


def _locked(workspace_pk: int, names: list[str]) -> Services:
    """Makes or locks the gates, in one order, and reads how all then stand."""
    rows = [{"workspace_id": workspace_pk, "service": name} for name in sorted(names)]
    sql.insert("goals_gate", rows, "ON CONFLICT (workspace_id, service) DO UPDATE SET service = excluded.service")
    return Services(workspace_pk)


def _gate(workspace_pk: int, name: str) -> QuerySet[Gate]:
    return Gate.objects.filter(workspace=workspace_pk, service=name)
