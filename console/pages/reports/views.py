from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import content_disposition_header, urlencode
from django.utils.text import slugify
from django.views.decorators.http import require_safe

from console.accounts.guard import PageRequest, signed_in
from console.pages.reports import drawing, sheets
from console.pages.reports.choosing import GROUPINGS, OFFERED_DAYS, Choice, Split
from console.pages.responses import refused_form
from goals.reports import reading
from goals.reports.figures import Sums


@require_safe
@signed_in()
def page(request: PageRequest) -> HttpResponse:
    choice = Choice(request.caller.workspace, request.GET)
    context: dict[str, object] = {"choice": choice, "offered_days": OFFERED_DAYS}
    if choice.is_valid():
        try:
            context |= _figures(choice, GROUPINGS.get(request.GET.get("by", "")))
        except reading.StillCounting:
            context["is_counting"] = True
    return render(request, "reports/page.html", context, status=400 if choice.offered and choice.errors else 200)


def _figures(choice: Choice, grouping: Split | None) -> dict[str, object]:
    chosen, period, has_cases = choice.chosen, choice.period, reading.has_cases(choice.chosen)
    context = {
        "has_cases": has_cases,
        "groupings": GROUPINGS,
        "behind_url": f"{reverse('behind_figure')}?{urlencode({'orchestration': chosen.slug})}",
        "period_query": f"first={period.first}&last={period.last}",
    }
    if grouping and has_cases:
        return context | {"grouping": grouping, **drawing.of_groups(reading.groups_in(chosen, period, grouping.name))}
    return context | drawing.context_of(reading.report_on(chosen, period))


@require_safe
@signed_in()
def download(request: PageRequest, table: str) -> HttpResponse:
    choice = Choice(request.caller.workspace, request.GET)
    if table not in (*sheets.TABLES, *GROUPINGS) or choice.has_error("orchestration"):
        raise Http404
    if not choice.is_valid():
        return refused_form(choice, 400)
    try:
        content = _csv(choice, table)
    except reading.StillCounting as unready:
        return HttpResponse(str(unready), "text/plain; charset=utf-8", 503, headers={"Retry-After": unready.RETRY_IN_S})
    name = f"{slugify(choice.chosen.name) or 'report'}-{table}-{choice.period.first}-to-{choice.period.last}.csv"
    response = HttpResponse(content, "text/csv; charset=utf-8")
    response["Content-Disposition"] = content_disposition_header(as_attachment=True, filename=name) or "attachment"
    return response


def _csv(choice: Choice, table: str) -> bytes:
    if grouping := GROUPINGS.get(table):
        groups = reading.groups_in(choice.chosen, choice.period, grouping.name)
        return sheets.as_csv(
            sheets.group_row(table, "", Sums()), (sheets.group_row(table, *it) for it in groups.items())
        )
    rows_of, blank = sheets.TABLES[table]
    return sheets.as_csv(blank, rows_of(reading.report_on(choice.chosen, choice.period)))
