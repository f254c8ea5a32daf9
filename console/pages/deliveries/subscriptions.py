"""Settings: subscriptions."""

from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers

from console.accounts.guard import PageRequest, signed_in
from console.pages.deliveries.acting import button
from console.pages.deliveries.destinations import health_of
from console.pages.deliveries.forms import SubscriptionForm
from console.pages.responses import done
from goals.deliveries import destinations
from goals.deliveries.failures import DeliveryNotFound
from goals.deliveries.models import Kind
from orchestrations.tenancy.actor import Role


@signed_in(Role.ADMIN)
def page(request: PageRequest) -> HttpResponse:
    rows = [health_of(one) for one in destinations.all_of(request.caller, Kind.SUBSCRIPTION)]
    return render(request, "deliveries/subscriptions.html", {"rows": rows})


@signed_in(Role.ADMIN)
def add(request: PageRequest) -> HttpResponse:
    form = SubscriptionForm(request.POST or None, initial={"events": ["replies", "escalations", "goal_ends"]})
    if made := form.attempt(lambda: destinations.subscribe(request.caller, form.settings())):
        return _secret(request, made[1])
    return _dialog(request, form, "New subscription", "Subscribe")


@signed_in(Role.ADMIN)
def edit(request: PageRequest, public_id: str) -> HttpResponse:
    try:
        subscription = destinations.find(request.caller, public_id, Kind.SUBSCRIPTION)
    except DeliveryNotFound:
        raise Http404 from None
    initial = {"url": subscription.url, "name": subscription.name, "events": subscription.events}
    form = SubscriptionForm(request.POST or None, initial=initial)
    form.attempt(lambda: destinations.change(request.caller, subscription, form.settings()))
    return done("Saved") if form.is_valid() else _dialog(request, form, "Edit subscription", "Save")


@button()
def replace_secret(request: PageRequest, public_id: str) -> HttpResponse:
    subscription = destinations.find(request.caller, public_id, Kind.SUBSCRIPTION)
    return _secret(request, destinations.replace_secret(request.caller, subscription))


def _dialog(request: PageRequest, form: SubscriptionForm, title: str, verb: str) -> HttpResponse:
    context = {"form": form, "title": title, "verb": verb}
    return render(request, "deliveries/form_dialog.html", context, status=422 if form.is_bound else 200)


def _secret(request: PageRequest, secret: str) -> HttpResponse:
    response = render(request, "deliveries/secret_dialog.html", {"secret": secret})
    add_never_cache_headers(response)
    return response
