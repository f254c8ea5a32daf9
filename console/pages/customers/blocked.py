"""The mail of blocked senders: its page, and its line in Needs attention."""

from django.http import HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from console.accounts.guard import PageRequest, signed_in
from console.pages.attention.items import Item
from console.pages.paging import page_of
from console.pages.phrases import counted
from console.pages.responses import done, page_or_partial, refused
from goals.mail import blocked
from orchestrations.spec.documents import storable
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role


@require_safe
@signed_in()
def index(request: PageRequest) -> HttpResponse:
    context = {
        "page": page_of(request, blocked.all_of(request.caller.workspace)),
        "can_change": request.caller.actor.at_least(Role.OPERATOR),
    }
    return page_or_partial(request, "customers/blocked_mail.html", "list", context)


@require_POST
@signed_in(Role.OPERATOR)
def let_in(request: PageRequest, mail_id: str) -> HttpResponse:
    got = blocked.let_in(request.caller, mail_id)
    if got.duplicate:
        return done("That mail had come in before", "info")
    return done("It has opened a case" if got.created else "It has been added to its case")


@require_POST
@signed_in(Role.OPERATOR)
def delete(request: PageRequest) -> HttpResponse:
    if not (chosen := [storable(text) for text in request.POST.getlist("mail")]):
        return refused("Select what to delete.", 422)
    return done(f"Deleted {counted(blocked.delete(request.caller, chosen), 'mail')}")


def items(caller: Caller, kind: str) -> list[Item]:
    """Gives Needs attention one item for all blocked mail, so that a flood of spam takes one line."""
    mails = blocked.all_of(caller.workspace)
    if (oldest := mails.last()) is None:
        return []
    title = f"{counted(mails.count(), 'mail')} from blocked senders"
    return [Item("blocked-mail", kind, oldest.received_at_ms, title, reverse("blocked_mail"), "Let in or delete")]
