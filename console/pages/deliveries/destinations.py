"""One subscription, chat room or the notification mail: how it is doing, and its dead letters."""

from dataclasses import dataclass

from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.template.defaultfilters import pluralize
from django.urls import reverse

from console.accounts.guard import PageRequest, signed_in
from console.pages.deliveries.acting import back_to, button
from console.pages.responses import done
from goals.deliveries import backlog, destinations, feed
from goals.deliveries.failures import DeliveryNotFound
from goals.deliveries.models import Destination, Kind
from orchestrations.spec.documents import storable
from orchestrations.tenancy.actor import Role

DEAD_LETTERS_PER_PAGE = 50


@dataclass(frozen=True)
class Health:
    destination: Destination
    url: str
    waiting: int
    dead: int
    events: list[str]


def url_of(destination: Destination) -> str:
    name = "subscription" if destination.kind == Kind.SUBSCRIPTION else "notification_destination"
    return reverse(name, args=[destination.public_id])


def health_of(destination: Destination) -> Health:
    waiting, dead = backlog.waiting(destination.pk).count(), destinations.dead_letters(destination).count()
    events = [feed.GROUPS[name].label for name in destination.events]
    return Health(destination, url_of(destination), waiting, dead, events)


def list_of(destination: Destination) -> str:
    return "settings_subscriptions" if destination.kind == Kind.SUBSCRIPTION else "settings_notifications"


@signed_in(Role.ADMIN)
def page(request: PageRequest, public_id: str) -> HttpResponse:
    try:
        destination = destinations.find(request.caller, public_id)
    except DeliveryNotFound:
        raise Http404 from None
    dead_letters = Paginator(destinations.dead_letters(destination).defer("body"), DEAD_LETTERS_PER_PAGE)
    context = {
        "destination": destination,
        "health": health_of(destination),
        "list_url": reverse(list_of(destination)),
        "list_label": "Subscriptions" if destination.kind == Kind.SUBSCRIPTION else "Notifications",
        "dead_letters": dead_letters.get_page(request.GET.get("page")),
    }
    return render(request, "deliveries/destination.html", context)


@button()
def test(request: PageRequest, public_id: str) -> HttpResponse:
    destination = destinations.find(request.caller, public_id)
    destinations.send_test(request.caller, destination, storable(request.POST.get("to", "")))
    return done("The test got through.")


@button()
def resend(request: PageRequest, public_id: str) -> HttpResponse:
    count = destinations.send_again(destinations.find(request.caller, public_id), _chosen(request))
    return done(f"Sending {count} dead letter{pluralize(count)} again")


@button()
def discard(request: PageRequest, public_id: str) -> HttpResponse:
    count = destinations.discard(destinations.find(request.caller, public_id), _chosen(request))
    return done(f"Discarded {count} dead letter{pluralize(count)}")


@button()
def remove(request: PageRequest, public_id: str) -> HttpResponse:
    destination = destinations.find(request.caller, public_id)
    destinations.remove(request.caller, destination)
    return back_to(request, list_of(destination), "Removed")


def _chosen(request: PageRequest) -> list[str] | None:
    return [storable(event_id) for event_id in request.POST.getlist("id")] or None
