"""Settings: the audit log."""

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from console.accounts.guard import PageRequest, signed_in
from orchestrations.tenancy import audit
from orchestrations.tenancy.actor import Role

LINES_PER_PAGE = 50


@require_safe
@signed_in(Role.ADMIN)
def page(request: PageRequest) -> HttpResponse:
    search = request.GET.get("q", "")[:200]
    lines = Paginator(audit.lines(request.caller.workspace, search), LINES_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "access/audit.html", {"lines": lines, "search": search})
