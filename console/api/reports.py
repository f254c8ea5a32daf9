"""A report's tables, as its CSV files have them. Every member may read them."""

from datetime import date
from decimal import Decimal
from zoneinfo import ZoneInfo

from django.http import HttpResponse
from ninja import Router

from console.api.http import ApiRequest, answer, error
from console.pages.reports import sheets
from goals.kernel.refusals import InvalidRequest
from goals.reports import reading
from goals.reports.figures import Grouping, Period, problem_with
from orchestrations.spec.calendar import zone_names

router = Router()


@router.get("/{orchestration_id}")
def get_report(
    request: ApiRequest,
    orchestration_id: str,
    first: date,
    last: date,
    zone: str = "UTC",
    group_by: Grouping | None = None,
) -> HttpResponse:
    """Answers `{summary, days, clocks, workflows, nodes}` for the days from `first` to `last` in a time zone.

    With `group_by` it also answers `groups`.
    """
    orchestration = reading.published(request.auth.workspace, orchestration_id)
    if zone not in zone_names():
        raise InvalidRequest("`zone` is not the name of a time zone, such as Europe/Berlin.")
    if problem := problem_with(first, last):
        raise InvalidRequest(problem)
    try:
        report = reading.report_on(orchestration, Period(first, last, ZoneInfo(zone)))
        groups = reading.groups_in(orchestration, report.period, group_by) if group_by else {}
    except reading.StillCounting as unready:
        response = error(503, "still_counting", str(unready))
        response["Retry-After"] = str(unready.RETRY_IN_S)
        return response
    tables = {name: [_as_json(row) for row in rows_of(report)] for name, (rows_of, _) in sheets.TABLES.items()}
    if group_by:
        tables["groups"] = [_as_json(sheets.group_row(group_by, *group)) for group in groups.items()]
    return answer(tables | {"summary": tables["summary"][0]})


def _as_json(row: sheets.Row) -> sheets.Row:
    return {name: float(cell) if isinstance(cell, Decimal) else cell for name, cell in row.items()}
