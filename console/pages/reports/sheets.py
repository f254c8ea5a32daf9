"""A report's tables as CSV, for spreadsheets. Times are seconds and money is dollars."""

import csv
import io
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from decimal import Decimal
from typing import TypeAlias, get_args

from goals.kernel.values import NANO_PER_USD, Usage
from goals.reports.facts import GROUPED
from goals.reports.figures import (
    DRAFT_ENDS,
    ClockSums,
    Counted,
    Durations,
    NodeSums,
    OfWorkflow,
    Rated,
    Report,
    Sums,
    WorkflowSums,
    percent,
)

Cell: TypeAlias = str | int | float | Decimal | date | None
Row: TypeAlias = dict[str, Cell]

_FORMULA_SIGNS = "=+-@"
# A spreadsheet may be set to split at these, and then ignores the quotes that we put around a cell.
_SEPARATORS = ",;\t\r\n"


def as_csv(blank: Row, rows: Iterable[Row]) -> bytes:
    """Writes a table as CSV, with the byte order mark without which Excel would not read it as UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(blank.keys())
    writer.writerows([_written(cell) for cell in row.values()] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def inert(text: str) -> str:
    """Keeps a text from being read as a formula.

    An apostrophe goes before each sign that could begin one, wherever a cell could be taken to begin.
    """
    kept, at_start = [], True
    for character in text:
        plain = unicodedata.normalize("NFKC", character)[0]
        if at_start and plain in _FORMULA_SIGNS:
            kept.append("'")
        kept.append(character)
        is_skipped = plain == '"' or plain.isspace() or not plain.isprintable()
        at_start = plain in _SEPARATORS or (at_start and is_skipped)
    return "".join(kept)


def _written(cell: Cell) -> Cell:
    return inert(cell) if isinstance(cell, str) else f"{cell:f}" if isinstance(cell, Decimal) else cell


def _seconds(ms: int | None) -> Decimal | None:
    return None if ms is None else Decimal(ms) / 1000


def _spread(durations: Durations, prefix: str = "") -> Row:
    return {
        f"{prefix}count": durations.count,
        f"{prefix}median_s": _seconds(durations.median_ms),
        f"{prefix}p90_s": _seconds(durations.ninetieth_ms),
        f"{prefix}mean_s": _seconds(durations.mean_ms),
        f"{prefix}longest_s": _seconds(durations.longest_ms),
    }


def _spent(usage: Usage) -> Row:
    return {"tokens": usage.tokens, "cost_usd": Decimal(usage.cost_nano_usd) / NANO_PER_USD}


def _figures(sums: Sums) -> Row:
    return {
        **{name: sums.counts[name] for name in get_args(Counted)},
        **_spread(sums.first_reply, "first_reply_"),
        **_spread(sums.reply, "reply_"),
        **_spread(sums.resolution, "resolution_"),
        **_spent(sums.usage),
        **_ratings(sums),
    }


def _ratings(sums: Sums) -> Row:
    return {**{name: sums.counts[name] for name in get_args(Rated)}, "good_percent": sums.good_percent}


def group_row(grouping: str, name: str, sums: Sums) -> Row:
    return {
        grouping: name,
        **{figure: sums.counts[figure] for figure in get_args(Counted) if figure in GROUPED},
        **_spread(sums.first_reply, "first_reply_"),
        **_spread(sums.resolution, "resolution_"),
        **_ratings(sums),
    }


def _summary(report: Report) -> Iterator[Row]:
    yield {"first_day": report.period.first, "last_day": report.period.last, **_figures(report.total())}


def _days(report: Report) -> Iterator[Row]:
    for day, sums in zip(report.period.dates, report.days, strict=True):
        yield {"day": day, **_figures(sums)}


def _clocks(report: Report) -> Iterator[Row]:
    for clock_id, sums in sorted(report.clocks.items()):
        yield _clock(clock_id, sums)


def _clock(clock_id: str, sums: ClockSums) -> Row:
    return {"clock": clock_id, "met": sums.met, "breached": sums.breached, "met_percent": sums.met_percent}


def _nodes(report: Report) -> Iterator[Row]:
    for node_id, sums in sorted(report.nodes.items()):
        yield _node(node_id, sums)


def _node(node_id: str, sums: NodeSums) -> Row:
    times = {**_spread(sums.stays), "total_s": _seconds(sums.stays.total_ms)}
    return {"node_id": node_id, "node": sums.title, **times, **_spent(sums.usage)}


def _workflows(report: Report) -> Iterator[Row]:
    for workflow_id, sums in sorted(report.workflows.items()):
        yield _workflow(workflow_id, sums)


def _workflow(workflow_id: str, sums: WorkflowSums) -> Row:
    per_case = sums.nano_usd_per_case
    return {
        "automation_id": workflow_id,
        "workflow": sums.title,
        "cases": sums.cases,
        **{name: sums.counts[name] for name in get_args(OfWorkflow)},
        **{f"{end}_percent": percent(sums.counts[end], sums.drafts) for end in DRAFT_ENDS},
        **_spent(sums.usage),
        "cost_per_case_usd": None if per_case is None else Decimal(per_case) / NANO_PER_USD,
    }


# Each with a blank row, whose keys are the header even when there are no rows.
TABLES: dict[str, tuple[Callable[[Report], Iterable[Row]], Row]] = {
    "summary": (_summary, {"first_day": None, "last_day": None, **_figures(Sums())}),
    "days": (_days, {"day": None, **_figures(Sums())}),
    "clocks": (_clocks, _clock("", ClockSums())),
    "workflows": (_workflows, _workflow("", WorkflowSums())),
    "nodes": (_nodes, _node("", NodeSums())),
}
