"""Runs recurring work that belongs to no goal, such as polling a mailbox, from a due row under a lease."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from django.db import transaction
from django.db.models import F, Model, QuerySet

from goals.models import NO_GOAL, Due
from goals.store import due
from goals.workers.leases import LEASE_MS, Lease, renewer
from goals.workers.pool import patiently
from orchestrations.clock import now_ms

M = TypeVar("M", bound=Model)


class Again(NamedTuple):
    """When a routine next runs. Failures are counted until a run succeeds."""

    in_ms: int
    failed: bool = False


@dataclass(frozen=True)
class HeldRow:
    """A due row as it was when this worker claimed it."""

    claimed: Due

    def is_current(self) -> bool:
        """Says whether this worker still holds the row, and nobody has scheduled it anew."""
        return self._mine().filter(at_ms=self.claimed.at_ms).exists()

    @transaction.atomic
    def release(self, again: Again | None) -> None:
        """Sets the row's next time, or deletes it. A time that someone has scheduled meanwhile stands."""
        unmoved = self._mine().filter(at_ms=self.claimed.at_ms)
        if again is None:
            unmoved.delete()
        else:
            unmoved.update(at_ms=now_ms() + again.in_ms, failures=self.claimed.failures + 1 if again.failed else 0)
        self._mine().update(lease="", leased_until_ms=0, sweep_at_ms=F("at_ms"))

    def _mine(self) -> QuerySet[Due]:
        return _row(self.claimed.kind, self.claimed.number).filter(lease=self.claimed.lease)


@dataclass(frozen=True)
class Routine(Generic[M]):
    """A kind of due row, of which each of `owners` has one, numbered by the owner's key."""

    kind: str
    owners: QuerySet[M]  # of a model with a `workspace`. The row of one that has left is deleted when it comes due.
    work: Callable[[M, HeldRow], Again | None]  # None deletes the row
    first_in_ms: int = 0  # after an import

    def run(self, number: int) -> None:
        """Does the work under a lease, unless its time has not come or another worker holds it."""
        row, lease = _row(self.kind, number), secrets.token_urlsafe(18)
        until_ms = now_ms() + LEASE_MS
        row.filter(at_ms__lte=now_ms(), leased_until_ms__lte=now_ms()).update(
            lease=lease, leased_until_ms=until_ms, sweep_at_ms=until_ms
        )
        if (claimed := row.filter(lease=lease).first()) is None:
            return
        held, owner = HeldRow(claimed), self.owners.filter(pk=number).first()
        with renewer.keeping(Lease(NO_GOAL, lease)):
            again = self.work(owner, held) if owner else None
        patiently(lambda: held.release(again))

    def schedule_all(self, workspace_pk: int) -> None:
        """Gives each owner in a workspace that has just been imported its row."""
        for pk in self.owners.filter(workspace=workspace_pk).values_list("pk", flat=True):
            due.schedule(self.kind, pk, workspace_pk, now_ms() + self.first_in_ms)

    def unscheduled(self) -> QuerySet[M]:
        """Returns the owners that no worker would ever come to."""
        rows = Due.objects.filter(goal=NO_GOAL, kind=self.kind, sweep_at_ms__isnull=False)
        return self.owners.exclude(pk__in=rows.values("number"))


def next_at_ms(kind: str, number: int) -> int | None:
    return _row(kind, number).values_list("at_ms", flat=True).first()


def _row(kind: str, number: int) -> QuerySet[Due]:
    rows: QuerySet[Due] = Due.objects.filter(goal=NO_GOAL, kind=kind, number=number)
    return rows
