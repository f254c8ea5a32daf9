"""One subscription, chat room or the notification mail: how it is doing, and its dead letters."""

from dataclasses import dataclass

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from console.accounts.guard import PageRequest, signed_in
from console.pages.namesakes import refuse_namesake
from console.pages.paging import page_of
from console.pages.phrases import counted
from console.pages.responses import back_to, done, refused_form
from goals.deliveries import backlog, destinations, feed
from goals.deliveries.models import Destination, Kind
from orchestrations.spec.documents import storable
from orchestrations.tenancy import members
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role


@dataclass(frozen=True)
class Health:
    destination: Destination
    url: str
    waiting: int
    dead: int
    events: list[str]
    audience: str


class SeenForm(forms.Form):
    newest = forms.IntegerField()
    count = forms.IntegerField()


def url_of(destination: Destination) -> str:
    name = "subscription" if destination.kind == Kind.SUBSCRIPTION else "notification_destination"
    return reverse(name, args=[destination.public_id])


def refuse_namesake_of(caller: Caller, kind: str, new: Destination) -> None:
    """Call it in the transaction that adds `new`, since one that was given no name gets its host's only then."""
    others = [one.name for one in destinations.all_of(caller, Kind(new.kind)) if one.pk != new.pk]
    refuse_namesake(kind, new.name, others)


def health_of(destination: Destination) -> Health:
    waiting, dead = backlog.waiting(destination.pk).count(), destinations.dead_letters(destination).count()
    events = [feed.GROUPS[name].label for name in destination.events]
    audience = destination.audience and members.present_name(destination.workspace_id, destination.audience)
    return Health(destination, url_of(destination), waiting, dead, events, audience)


def list_of(destination: Destination) -> str:
    return "settings_subscriptions" if destination.kind == Kind.SUBSCRIPTION else "settings_notifications"


@signed_in(Role.ADMIN)
def page(request: PageRequest, public_id: str) -> HttpResponse:
    destination = destinations.find(request.caller, public_id)
    context = {
        "destination": destination,
        "health": health_of(destination),
        "list_url": reverse(list_of(destination)),
        "list_label": "Subscriptions" if destination.kind == Kind.SUBSCRIPTION else "Notifications",
        "dead_letters": page_of(request, destinations.dead_letters(destination).defer("body")),
        "newest_dead": destinations.dead_letters(destination).values_list("pk", flat=True).last(),
    }
    return render(request, "deliveries/destination.html", context)


@require_POST
@signed_in(Role.ADMIN)
def test(request: PageRequest, public_id: str) -> HttpResponse:
    destination = destinations.find(request.caller, public_id)
    destinations.send_test(request.caller, destination, storable(request.POST.get("to", "")))
    return done("The test got through.")


@require_POST
@signed_in(Role.ADMIN)
def resend(request: PageRequest, public_id: str) -> HttpResponse:
    chosen = [storable(event_id) for event_id in request.POST.getlist("id")] or None
    count = destinations.send_again(destinations.find(request.caller, public_id), chosen)
    return done(f"Sending {counted(count, 'dead letter')} again")


@require_POST
@signed_in(Role.ADMIN)
def discard(request: PageRequest, public_id: str) -> HttpResponse:
    destination, seen = destinations.find(request.caller, public_id), SeenForm(request.POST)
    if not seen.is_valid():
        return refused_form(seen)
    count = destinations.discard_seen(destination, **seen.cleaned_data)
    return done(f"Discarded {counted(count, 'dead letter')}")


@require_POST
@signed_in(Role.ADMIN)
def remove(request: PageRequest, public_id: str) -> HttpResponse:
    destination = destinations.find(request.caller, public_id)
    destinations.remove(request.caller, destination)
    return back_to(request, list_of(destination), "Removed")
