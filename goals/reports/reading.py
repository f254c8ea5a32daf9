"""Makes a report from the tallies of its period."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
from django.db.models import QuerySet

from goals.kernel.values import Usage
from goals.models import Case, Tally
from goals.queries import goal_queries
from goals.reports import keeping
from goals.reports.facts import BLOCK_MS, QUARTER_MS, Totals, parts_of
from goals.reports.figures import Period, Report, Sums
from orchestrations import library, plans
from orchestrations.clock import now_ms
from orchestrations.errors import OrchestrationNotFound
from orchestrations.models import Orchestration
from orchestrations.tenancy.models import Workspace

CATCH_UP_S = 5

_read_totals = msgspec.json.Decoder(Totals).decode


class StillCounting(Exception):
    """More goals have changed than a request can count, as after an upgrade or an import."""

    RETRY_IN_S = 60

    def __init__(self) -> None:
        super().__init__("This orchestration's goals are still being counted. Try again in a minute.")


def reportable(workspace: Workspace) -> QuerySet[Orchestration]:
    return library.all_of(workspace).filter(latest_version__gt=0).defer("document").order_by("archived", "name", "slug")


def published(workspace: Workspace, orchestration_id: str) -> Orchestration:
    if (found := reportable(workspace).filter(slug=orchestration_id).first()) is None:
        raise OrchestrationNotFound(f"There is no published orchestration `{orchestration_id}`.")
    return found


def last_started(workspace: Workspace) -> str | None:
    """Returns the id of the orchestration that has the newest goal."""
    found: str | None = goal_queries.listed(workspace).values_list("orchestration__slug", flat=True).first()
    return found


def report_on(orchestration: Orchestration, period: Period) -> Report:
    report = Report(period, now_ms())
    if not keeping.catch_up(orchestration.pk, CATCH_UP_S):
        raise StillCounting
    days: list[list[str]] = [[] for _ in period.dates]
    for start_ms, figures in _tallies(orchestration, period):
        days[period.place_of(start_ms) or 0].append(figures)
    for sums, tallies in zip(report.days, days, strict=True):  # a day at a time, which fits the processor's cache
        totals = defaultdict[str, list[int]](list)
        for figures in tallies:
            for name, values in _read_totals(figures).items():
                totals[name] += values
        for name, values in totals.items():
            _add(report, sums, values, *parts_of(name))
    latest = plans.published(orchestration.pk, orchestration.latest_version)
    report.of_cases = latest.graph.case is not None or Case.objects.filter(orchestration=orchestration).exists()
    _name_parts(report, orchestration)
    return report


def _tallies(orchestration: Orchestration, period: Period) -> Iterator[tuple[int, str]]:
    """Reads the blocks that lie within one day, and the quarters of those in which a day begins or ends."""
    split = {edge_ms - edge_ms % BLOCK_MS for edge_ms in period.edges_ms if edge_ms % BLOCK_MS}
    quarters = [start_ms for block_ms in split for start_ms in range(block_ms, block_ms + BLOCK_MS, QUARTER_MS)]
    rows = Tally.objects.filter(orchestration=orchestration)
    blocks = rows.filter(span_ms=BLOCK_MS, start_ms__gte=period.start_ms, start_ms__lt=period.end_ms)
    edges = rows.filter(span_ms=QUARTER_MS, start_ms__in=[ms for ms in quarters if period.place_of(ms) is not None])
    columns = ("start_ms", "figures")
    # In one statement, so that both are of one moment.
    yield from blocks.exclude(start_ms__in=split).values_list(*columns).union(edges.values_list(*columns), all=True)


def _add(report: Report, day: Sums, values: list[int], figure: Any, subject: str, subject_id: str) -> None:
    """Adds a day's values of one figure where the report shows them."""
    if figure in ("tokens", "cost"):
        by_id: Any = report.nodes if subject == "node" else report.workflows
        spender = day if subject == "all" else by_id[subject_id]
        spender.usage += Usage(tokens=sum(values)) if figure == "tokens" else Usage(cost_nano_usd=sum(values))
    elif figure == "stay":
        report.nodes[subject_id].stays.extend(values)
    elif figure == "case":
        report.workflows[subject_id].case_pks.update(values)
    elif figure in ("first_reply", "reply", "resolution"):
        getattr(day, figure).extend(values)
    elif subject == "workflow":
        report.workflows[subject_id].counts[figure] += sum(values)
    else:
        day.counts[figure] += sum(values)
        if figure == "clocks_met":
            report.clocks[subject_id].met += sum(values)
        elif figure == "clocks_breached":
            report.clocks[subject_id].breached += sum(values)


def _name_parts(report: Report, orchestration: Orchestration) -> None:
    """Names each node and workflow as the newest version that has it does."""
    nodes, workflows = set(report.nodes), set(report.workflows)
    for version in range(orchestration.latest_version, 0, -1):
        if not (nodes or workflows):
            return
        plan = plans.published(orchestration.pk, version)
        for node_id in nodes & plan.nodes.keys():
            report.nodes[node_id].title = plan.nodes[node_id].title
        for workflow_id in workflows & plan.workflows.keys():
            report.workflows[workflow_id].title = plan.workflows[workflow_id].name or workflow_id
        nodes -= plan.nodes.keys()
        workflows -= plan.workflows.keys()
