import time

from django.core.cache.backends.locmem import LocMemCache
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_safe

from console.accounts.guard import PageRequest, signed_in
from console.pages.reports import drawing, sheets
from console.pages.reports.choosing import OFFERED_DAYS, Choice
from console.pages.responses import refused_form
from goals.reports import reading
from goals.reports.figures import Report

# A slow report is kept, so that its downloads and a reload cost nothing. The page says when it was counted.
SLOW_S = 2
_slow_reports = LocMemCache("reports", {"TIMEOUT": 300, "OPTIONS": {"MAX_ENTRIES": 10}})


@require_safe
@signed_in()
def page(request: PageRequest) -> HttpResponse:
    choice = Choice(request.caller.workspace, request.GET)
    context: dict[str, object] = {"choice": choice, "offered_days": OFFERED_DAYS}
    if choice.is_valid():
        context |= drawing.context_of(_report(choice))
    return render(request, "reports/page.html", context, status=400 if choice.offered and choice.errors else 200)


@require_safe
@signed_in()
def download(request: PageRequest, table: str) -> HttpResponse:
    choice = Choice(request.caller.workspace, request.GET)
    if table not in sheets.TABLES or choice.has_error("orchestration"):
        raise Http404
    if not choice.is_valid():
        return refused_form(choice, 400)
    report = _report(choice)
    name = f"{slugify(choice.chosen.name) or 'report'}-{table}-{report.period.first}-to-{report.period.last}.csv"
    response = HttpResponse(sheets.as_csv(report, table), "text/csv; charset=utf-8")
    response["Content-Disposition"] = content_disposition_header(as_attachment=True, filename=name) or "attachment"
    return response


def _report(choice: Choice) -> Report:
    period, started_s = choice.period, time.monotonic()
    key = f"{choice.chosen.pk}:{timezone.get_current_timezone_name()}:{period.first}:{period.last}"
    report: Report = _slow_reports.get(key) or reading.report_on(choice.chosen, period)
    if time.monotonic() - started_s > SLOW_S:
        _slow_reports.add(key, report)
    return report
