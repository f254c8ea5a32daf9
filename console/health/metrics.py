"""What Prometheus is told. All of it is read from the database, so every web process gives the same answer."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, get_args

from django.conf import settings
from django.db import Error
from django.db.models import Count, QuerySet
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from console.health import status
from console.health.heartbeat import Role
from console.health.models import Total
from goals.deliveries.models import Delivery
from goals.models import Case, Due, Goal
from orchestrations.clock import now_ms
from orchestrations.tenancy.models import Workspace


def exposition() -> bytes:
    registry = CollectorRegistry(auto_describe=False)
    registry.register(_Installation())
    return generate_latest(registry)


class _Installation(Collector):
    def collect(self) -> Iterable[Metric]:
        try:
            found = [*_engine(), *_totals(), *_work()]
        except Error:
            found = []
        found.append(GaugeMetricFamily("outlast_database_up", "Whether the database answered.", bool(found)))
        if settings.REDIS_URL:
            found.append(
                GaugeMetricFamily("outlast_redis_up", "Whether Redis answered.", status.redis_ms() is not None)
            )
        return found


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"outlast_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _engine() -> Iterator[Metric]:
    running, swept_at_s = status.processes(), (status.last_sweep().at_ms or 0) / 1000
    queues = status.queues(running)
    yield GaugeMetricFamily("outlast_last_sweep_timestamp_seconds", "When beat last reached a worker.", swept_at_s)
    yield _gauge("processes", "Running processes.", "role", {it: status.having(it, running) for it in get_args(Role)})
    started = GaugeMetricFamily("outlast_process_start_seconds", "When each began.", labels=["host", "pid", "roles"])
    # In a container, a process that has just been restarted has the number of the one before it.
    for process in {(it.host, it.pid): it for it in running}.values():
        started.add_metric([process.host, str(process.pid), process.roles], process.started_at_ms / 1000)
    yield started
    yield _gauge("overdue", "Due work that has not been taken up.", "queue", {it.role: it.overdue for it in queues})
    yield _gauge("lateness_seconds", "How late its oldest is.", "queue", {it.role: it.late_ms / 1000 for it in queues})


def _totals() -> Iterator[Metric]:
    totals = list(Total.objects.order_by("name", "label"))
    for stored, name, meaning, label in (
        ("requests", "requests", "Requests answered.", "status"),
        ("tasks", "worker_tasks", "Celery tasks run.", "task"),
        ("task_failures", "worker_task_failures", "Celery tasks that raised.", "task"),
    ):
        family = CounterMetricFamily(f"outlast_{name}", meaning, labels=[label])
        for total in totals:
            if total.name == stored:
                family.add_metric([total.label], total.value)
        yield family
    took_s = sum(total.value for total in totals if total.name == "request_us") / 10**6
    yield CounterMetricFamily("outlast_request_seconds", "Time spent on requests, without their waiting.", took_s)


def _work() -> Iterator[Metric]:
    """Measures outstanding work, reading only partial indexes and tables that hold nothing else."""
    slugs, at_ms = dict(Workspace.objects.values_list("pk", "slug")), now_ms()

    def counted(name: str, meaning: str, rows: QuerySet[Any], owner: str = "workspace") -> Metric:
        counts = dict(rows.order_by().values_list(owner).annotate(count=Count("*")))
        return _gauge(name, meaning, "workspace", {slug: counts.get(pk, 0) for pk, slug in slugs.items()})

    mine = {"workspace__in": list(slugs)}  # which lets an index that begins with the workspace be searched
    cases, goals = Case.objects.filter(**mine), Goal.objects.filter(**mine)
    unanswered = cases.filter(unanswered__gt=0, due_at_ms__gte=0)  # the time, always true, leads SQLite to the index
    yield counted("cases_unanswered", "Cases with an unanswered message.", unanswered)
    yield counted("cases_overdue", "Open cases past a deadline.", cases.filter(status="open", due_at_ms__lt=at_ms))
    needy = goals.filter(attention_since_ms__isnull=False)
    yield counted("goals_needing_attention", "Goals that wait for a person.", needy)
    offered = Due.objects.filter(**mine, kind="task", ready=True).exclude(queue="")
    yield counted("tasks_offered", "Tasks that no worker has claimed.", offered)
    dead = Delivery.objects.filter(due_at_ms=None)
    yield counted("deliveries_failed", "Events and notifications given up on.", dead, "destination__workspace")
