"""Settings: the audit log."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from console.accounts.guard import PageRequest, signed_in
from console.pages.paging import page_of
from orchestrations.tenancy import audit
from orchestrations.tenancy.actor import Role


@require_safe
@signed_in(Role.ADMIN)
def page(request: PageRequest) -> HttpResponse:
    search = request.GET.get("q", "")[:200]
    lines = page_of(request, audit.lines(request.caller.workspace, search))
    return render(request, "access/audit.html", {"lines": lines, "search": search})
