"""A report as its page shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from console.pages.phrases import exact_usd, usd
from console.pages.reports.charts import DECIMAL_STEPS, DURATION_STEPS_MS, Chart, Series, chart
from goals.kernel.state import END_STATUSES
from goals.reports.figures import DRAFT_ENDS, ClockSums, Counted, NodeSums, Report, Sums, WorkflowSums, percent
from orchestrations.spec.durations import format_duration

GROUPS_SHOWN = 200
_COST_STEPS = [step for step in DECIMAL_STEPS if step >= 10**5]  # the least that `usd` shows


@dataclass(frozen=True)
class Line:
    """Holds the figures of a day, or of the whole period."""

    day: date | None
    sums: Sums

    @property
    def ended(self) -> int:
        return sum(self.sums.counts[status] for status in END_STATUSES)

    @property
    def clocks(self) -> ClockSums:
        return ClockSums(self.sums.counts["clocks_met"], self.sums.counts["clocks_breached"])

    @property
    def ratings(self) -> int:
        return self.sums.counts["rated_good"] + self.sums.counts["rated_bad"]

    @property
    def cost(self) -> str:
        return usd(self.sums.usage.cost_nano_usd)


@dataclass(frozen=True)
class NodeLine:
    id: str
    sums: NodeSums
    share: str  # of the time at the node that took most
    cost: str


@dataclass(frozen=True)
class DraftShare:
    end: str
    count: int
    percent: float
    before: float  # the shares to its left in the bar


@dataclass(frozen=True)
class WorkflowLine:
    id: str
    sums: WorkflowSums

    @property
    def shares(self) -> list[DraftShare]:
        """Gives the drafts that were sent unedited, edited and discarded, or nothing if there were none."""
        counts, drafts = [self.sums.counts[end] for end in DRAFT_ENDS], self.sums.drafts
        return [
            DraftShare(DRAFT_ENDS[place], count, percent(count, drafts) or 0, percent(sum(counts[:place]), drafts) or 0)
            for place, count in enumerate(counts)
            if drafts
        ]

    @property
    def cost_per_case(self) -> str:
        """Gives the cost to a hundredth of a cent, since a case often costs only a few."""
        return exact_usd(round(self.sums.nano_usd_per_case or 0, -5))


def context_of(report: Report) -> dict[str, object]:
    days = [Line(day, sums) for day, sums in zip(report.period.dates, report.days, strict=True)]
    total = Line(None, report.total())
    nodes = sorted(report.nodes.items(), key=lambda it: (-it[1].stays.total_ms, it[1].title))
    workflows = sorted(report.workflows.items(), key=lambda it: (-it[1].drafts, -it[1].cases, it[1].title))
    most_ms = max([1, *(node.stays.total_ms for _, node in nodes)])
    return {
        "report": report,
        "is_empty": not (total.sums.counts or nodes or workflows),
        "total": total,
        "days": days[::-1],
        "clocks": sorted(report.clocks.items()),
        "nodes": [
            NodeLine(name, it, f"{it.stays.total_ms / most_ms:.1%}", usd(it.usage.cost_nano_usd)) for name, it in nodes
        ],
        "workflows": [WorkflowLine(*it) for it in workflows],
        "charts": _charts(report, days),
    }


def of_groups(groups: dict[str, Sums]) -> dict[str, object]:
    lines = [(name, Line(None, sums)) for name, sums in list(groups.items())[:GROUPS_SHOWN]]
    return {"groups": lines, "groups_left_out": len(groups) - len(lines), "is_empty": not lines}


def _charts(report: Report, lines: Sequence[Line]) -> dict[str, Chart | None]:
    dates, days = report.period.dates, report.days

    def counted(label: str, tone: str, *names: Counted) -> Series:
        return Series(label, tone, [sum(day.counts[name] for name in names) for day in days])

    def timed(title: str, values: list[int | None]) -> Chart | None:
        return chart(title, dates, [Series("Median", "accent", values)], _briefly, DURATION_STEPS_MS)

    began, ended = ("Opened or reopened", "Closed") if report.of_cases else ("Started", "Ended")
    volume = [counted(began, "accent", "started", "reopened"), Series(ended, "success", [it.ended for it in lines])]
    talk = [counted("From customers", "accent", "messages"), counted("Replies", "success", "replies")]
    clocks = [counted("Met", "success", "clocks_met"), counted("Breached", "danger", "clocks_breached")]
    cost = [Series("Cost", "violet", [day.usage.cost_nano_usd for day in days])]
    return {
        "volume": chart("Cases each day" if report.of_cases else "Goals each day", dates, volume),
        "messages": chart("Messages each day", dates, talk),
        "reply": timed("Reply time each day", [day.reply.median_ms for day in days]),
        "resolution": timed("Resolution time each day", [day.resolution.median_ms for day in days]),
        "clocks": chart("Clocks each day", dates, clocks),
        "cost": chart("Cost each day", dates, cost, usd, _COST_STEPS),
    }


def _briefly(ms: int) -> str:
    return format_duration(ms, units=2)
