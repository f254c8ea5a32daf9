"""Makes a report from the tallies of its period."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from django.db.models import QuerySet

from goals.kernel.values import Usage
from goals.models import Case, Tally
from goals.queries import goal_queries
from goals.reports import keeping
from goals.reports.facts import QUARTER_MS, Totals, long_span_ms, parts_of
from goals.reports.figures import Grouping, Period, Report, Sums
from orchestrations import library, plans
from orchestrations.clock import now_ms
from orchestrations.errors import OrchestrationNotFound
from orchestrations.models import Orchestration
from orchestrations.tenancy import members
from orchestrations.tenancy.actor import name_key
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
    count_what_has_changed(orchestration)
    days: list[list[str]] = [[] for _ in period.dates]
    for start_ms, figures in _tallies(orchestration, period, period.edges_ms):
        days[period.place_of(start_ms) or 0].append(figures)
    for sums, tallies in zip(report.days, days, strict=True):  # a day at a time, which fits the processor's cache
        for name, values in _merged(tallies).items():
            _add(report, sums, values, *parts_of(name))
    report.of_cases = has_cases(orchestration)
    _name_parts(report, orchestration)
    return report


def groups_in(orchestration: Orchestration, period: Period, grouping: Grouping) -> dict[str, Sums]:
    """Sums a period for each group, by its name, the busiest first. Cases that are in none have the empty name."""
    count_what_has_changed(orchestration)
    names, groups = names_in(orchestration.workspace, grouping), defaultdict[str, Sums](Sums)
    tallies = _tallies(orchestration, period, [period.start_ms, period.end_ms], grouping)
    for name, values in _merged(figures for _, figures in tallies).items():
        figure: Any
        figure, _, key = parts_of(name)
        sums = groups[names.get(key, key)]
        if figure in ("first_reply", "resolution"):
            getattr(sums, figure).extend(values)
        else:
            sums.counts[figure] += sum(values)
    return dict(sorted(groups.items(), key=lambda it: (not it[0], -it[1].counts.total(), it[0])))


def names_in(workspace: Workspace, grouping: Grouping) -> dict[str, str]:
    """Gives the name that a group has today, by each key that it may have been counted under."""
    if grouping == "assignee":
        return {name_key(name): name for name in members.all_of(workspace).values_list("user__username", flat=True)}
    return members.present_names(workspace) if grouping == "team" else {}


def count_what_has_changed(orchestration: Orchestration) -> None:
    if not keeping.catch_up(orchestration.pk, CATCH_UP_S):
        raise StillCounting


def has_cases(orchestration: Orchestration) -> bool:
    latest = plans.published(orchestration.pk, orchestration.latest_version)
    return latest.graph.case is not None or Case.objects.filter(orchestration=orchestration).exists()


def _merged(tallies: Iterable[str]) -> Totals:
    totals = defaultdict[str, list[int]](list)
    for figures in tallies:
        for name, values in _read_totals(figures).items():
            totals[name] += values
    return totals


def _tallies(
    orchestration: Orchestration, period: Period, edges_ms: list[int], grouping: str = ""
) -> Iterator[tuple[int, str]]:
    """Reads the long spans that lie between two edges, and the quarters of those in which an edge falls."""
    span_ms = long_span_ms(grouping)
    split = {edge_ms - edge_ms % span_ms for edge_ms in edges_ms if edge_ms % span_ms}
    quarters = [start_ms for block_ms in split for start_ms in range(block_ms, block_ms + span_ms, QUARTER_MS)]
    rows = Tally.objects.filter(orchestration=orchestration, grouping=grouping)
    blocks = rows.filter(span_ms=span_ms, start_ms__gte=period.start_ms, start_ms__lt=period.end_ms)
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
