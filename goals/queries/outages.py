"""Reads which services are failing, and what waits for them."""

from dataclasses import dataclass

from django.db.models import Count

from goals.kernel import services
from goals.kernel.run_state import StepState
from goals.models import Due, Gate
from goals.store import lanes
from goals.workers.gates import FAILURES_TO_CLOSE, Services
from orchestrations.clock import now_ms
from orchestrations.tenancy.models import Workspace


@dataclass(frozen=True)
class Outage:
    gate: Gate
    waiting: int  # steps


def in_workspace(workspace: Workspace) -> list[Outage]:
    """Lists the failing services for which a step waits, the oldest first."""
    gates = list(Gate.objects.of(workspace).filter(failures__gte=FAILURES_TO_CLOSE).order_by("failing_since_ms"))
    if not gates:
        return []
    known, rows = Services(workspace.pk), Due.objects.of(workspace).exclude(queue="")
    queues = list(rows.filter(kind__in=("effect", "retry", "lease")).values_list("queue").annotate(count=Count("*")))
    found = [Outage(gate, sum(n for queue, n in queues if gate.service in known.names_in(queue))) for gate in gates]
    return [outage for outage in found if outage.waiting]


def awaited(workspace_pk: int, step: StepState) -> str | None:
    """Says what a step that no worker holds is waiting for, if that is a service."""
    if step.job is None or not step.job.services or step.lease:
        return None
    called = Services(workspace_pk).of(services.joined(step.job.services))
    if down := [service for service in called if service.is_failing]:
        return f"“{services.title_of(down[0].name)}” to take calls again"
    if step.status == "open" and (limited := [service for service in called if service.is_metered(now_ms())]):
        return f"its turn to call “{services.title_of(limited[0].name)}”"
    return None


def gated_lanes() -> list[str]:
    """Lists the lanes, of all workspaces, whose steps wait for a service and not for a worker."""
    found, _ = lanes.heads({"effect": 1}, now_ms())
    rooms = {lane: Services(row.workspace_pk).room(row.queue, row.at_ms) for lane, (row, *_) in found.items()}
    return [lane for lane, room in rooms.items() if room]
