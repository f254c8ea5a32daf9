"""Settings: notifications by mail and in chat rooms."""

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render

from console.accounts.guard import PageRequest, signed_in
from console.pages.deliveries.acting import back_to, button
from console.pages.deliveries.destinations import health_of
from console.pages.deliveries.forms import ChatForm, NotificationMailForm
from console.pages.responses import done
from goals.deliveries import destinations, mail, notices
from goals.deliveries.models import Kind
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Membership, Team


@signed_in(Role.ADMIN)
def page(request: PageRequest) -> HttpResponse:
    caller = request.caller
    context = {
        "server": mail.server_of(caller.workspace.pk),
        "form": _mail_form(request),
        "by_mail": [health_of(one) for one in destinations.all_of(caller, Kind.MAIL)],
        "rooms": [health_of(one) for one in destinations.all_of(caller, Kind.CHAT)],
        "has_links": bool(settings.PUBLIC_URL),
    }
    return render(request, "deliveries/notifications.html", context)


@button()
def save_mail(request: PageRequest) -> HttpResponse:
    caller, form = request.caller, _mail_form(request)
    form.attempt(lambda: destinations.set_notification_mail(caller, form.addresses(), on=form.cleaned_data["on"]))
    if form.is_valid():
        return back_to(request, "settings_notifications", "Saved")
    return render(request, "deliveries/notifications.html#form", {"form": form}, status=422)


@signed_in(Role.ADMIN)
def add_chat(request: PageRequest) -> HttpResponse:
    teams = Team.objects.of(request.caller.workspace).order_by("name").values_list("name", flat=True)
    form = ChatForm(request.POST or None, [*teams, *(member.user.username for member in _people(request.caller))])
    if form.attempt(lambda: destinations.add_chat(request.caller, **form.cleaned_data)):
        return done("Added. Send a test to see that it works.")
    context = {"form": form, "title": "Add a chat room", "verb": "Add"}
    return render(request, "deliveries/form_dialog.html", context, status=422 if form.is_bound else 200)


def _people(caller: Caller) -> list[Membership]:
    members = Membership.objects.of(caller.workspace).exclude(role=Role.SERVICE).filter(user__is_active=True)
    return list(members.select_related("user").order_by("user__username"))


def _mail_form(request: PageRequest) -> NotificationMailForm:
    people, on = _people(request.caller), bool(destinations.all_of(request.caller, Kind.MAIL))
    data = request.POST if request.method == "POST" else None
    return NotificationMailForm(data, people, notices.addresses_of(people), on=on)
