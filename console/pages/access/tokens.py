"""Settings: API tokens."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe

from console.accounts import links
from console.accounts.guard import PageRequest, signed_in
from console.pages.access.forms import TokenForm
from console.pages.forms import posted
from console.pages.namesakes import refuse_namesake
from console.pages.paging import page_of
from console.pages.responses import done, form_dialog
from orchestrations.tenancy import members, tokens
from orchestrations.tenancy.actor import Role


@require_safe
@signed_in()
def page(request: PageRequest) -> HttpResponse:
    caller = request.caller
    is_admin = caller.actor.at_least(Role.ADMIN)
    context = {
        "tokens": page_of(request, tokens.visible_to(caller)),
        "is_admin": is_admin,
        "service_accounts": members.service_accounts(caller.workspace) if is_admin else [],
    }
    return render(request, "access/tokens.html", context)


@signed_in()
def make_own(request: PageRequest) -> HttpResponse:
    return _make(request, None)


@signed_in(Role.ADMIN)
def make_for_service_account(request: PageRequest, member_id: int) -> HttpResponse:
    return _make(request, member_id)


@require_POST
@signed_in()
def revoke(request: PageRequest, token_id: int) -> HttpResponse:
    tokens.revoke(request.caller, token_id)
    return done("The token no longer works")


def _make(request: PageRequest, member_id: int | None) -> HttpResponse:
    holder, form = tokens.holder(request.caller, member_id), TokenForm(posted(request))
    if not form.is_valid():
        lead = f"It acts as {holder.user.username}, with the role of {holder.role}, in this workspace only."
        return form_dialog(request, form, "New token", "Create", lead)
    taken = tokens.visible_to(request.caller).filter(membership=holder).values_list("name", flat=True)
    refuse_namesake("a token", form.cleaned_data["name"], taken)
    token = tokens.make(request.caller, member_id, **form.cleaned_data)
    return render(request, "access/token_made.html", {"token": token, "url": links.absolute(request, "/api/goals")})
