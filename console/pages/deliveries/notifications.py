"""Settings: notifications by mail and in chat rooms."""

from django.conf import settings
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from console.accounts.guard import PageRequest, signed_in
from console.pages.deliveries.destinations import health_of, refuse_namesake_of
from console.pages.deliveries.forms import ChatForm, NotificationMailForm
from console.pages.forms import posted
from console.pages.responses import back_to, done, form_dialog
from goals.deliveries import destinations, notices
from goals.deliveries.models import Kind
from goals.mail import servers
from orchestrations.tenancy import members
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Membership


@signed_in(Role.ADMIN)
def page(request: PageRequest) -> HttpResponse:
    caller = request.caller
    context = {
        "server": servers.server_of(caller.workspace.pk),
        "form": _mail_form(request),
        "by_mail": [health_of(one) for one in destinations.all_of(caller, Kind.MAIL)],
        "rooms": [health_of(one) for one in destinations.all_of(caller, Kind.CHAT)],
        "has_links": bool(settings.PUBLIC_URL),
    }
    return render(request, "deliveries/notifications.html", context)


@require_POST
@signed_in(Role.ADMIN)
def save_mail(request: PageRequest) -> HttpResponse:
    caller, form = request.caller, _mail_form(request)
    form.attempt(lambda: destinations.set_notification_mail(caller, form.addresses(), on=form.cleaned_data["on"]))
    if form.is_valid():
        return back_to(request, "settings_notifications", "Saved")
    return render(request, "deliveries/notifications.html#form", {"form": form}, status=422)


@signed_in(Role.ADMIN)
def add_chat(request: PageRequest) -> HttpResponse:
    teams = members.team_names(request.caller.workspace)
    form = ChatForm(posted(request), [*teams, *(member.user.username for member in _people(request.caller))])
    with transaction.atomic():
        if made := form.attempt(lambda: destinations.add_chat(request.caller, **form.cleaned_data)):
            refuse_namesake_of(request.caller, "a chat room", made)
            return done("Added. Send a test to see that it works.")
    return form_dialog(request, form, "Add a chat room", "Add", wide=True)


def _people(caller: Caller) -> list[Membership]:
    return list(members.all_of(caller.workspace).exclude(role=Role.SERVICE).filter(user__is_active=True))


def _mail_form(request: PageRequest) -> NotificationMailForm:
    people, on = _people(request.caller), any(one.is_on for one in destinations.all_of(request.caller, Kind.MAIL))
    return NotificationMailForm(posted(request), people, notices.addresses_of(people), on=on)
