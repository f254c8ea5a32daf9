"""Settings: subscriptions."""

from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from console.accounts.guard import PageRequest, signed_in
from console.pages.deliveries.destinations import health_of, refuse_namesake_of
from console.pages.deliveries.forms import SubscriptionForm
from console.pages.forms import posted
from console.pages.responses import done, form_dialog
from goals.deliveries import destinations
from goals.deliveries.models import Kind
from orchestrations.tenancy.actor import Role


@signed_in(Role.ADMIN)
def page(request: PageRequest) -> HttpResponse:
    rows = [health_of(one) for one in destinations.all_of(request.caller, Kind.SUBSCRIPTION)]
    return render(request, "deliveries/subscriptions.html", {"rows": rows})


@signed_in(Role.ADMIN)
def add(request: PageRequest) -> HttpResponse:
    form = SubscriptionForm(posted(request), initial={"events": ["replies", "escalations", "goal_ends"]})
    with transaction.atomic():
        if made := form.attempt(lambda: destinations.subscribe(request.caller, form.settings())):
            refuse_namesake_of(request.caller, "a subscription", made[0])
            return render(request, "deliveries/secret_dialog.html", {"secret": made[1]})
    return form_dialog(request, form, "New subscription", "Subscribe", wide=True)


@signed_in(Role.ADMIN)
def edit(request: PageRequest, public_id: str) -> HttpResponse:
    subscription = destinations.find(request.caller, public_id, Kind.SUBSCRIPTION)
    initial = {"url": subscription.url, "name": subscription.name, "events": subscription.events}
    form = SubscriptionForm(posted(request), initial=initial)
    form.attempt(lambda: destinations.change(request.caller, subscription, form.settings()))
    return done("Saved") if form.is_valid() else form_dialog(request, form, "Edit subscription", "Save", wide=True)


@require_POST
@signed_in(Role.ADMIN)
def replace_secret(request: PageRequest, public_id: str) -> HttpResponse:
    subscription = destinations.find(request.caller, public_id, Kind.SUBSCRIPTION)
    return render(
        request, "deliveries/secret_dialog.html", {"secret": destinations.replace_secret(request.caller, subscription)}
    )
