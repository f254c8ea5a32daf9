import json

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import OuterRef, Subquery
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from console.accounts.guard import PageRequest, signed_in
from console.api.wire.webhooks import callback_url
from console.pages.responses import done
from console.pages.webhooks.forms import ChangeTriggerForm, NewTriggerForm, SecretForm
from goals.webhooks import triggers
from goals.webhooks.models import Delivery, Trigger
from goals.webhooks.signatures import SCHEMES
from orchestrations import workflows
from orchestrations.errors import NotFound, Refusal
from orchestrations.tenancy.actor import Role

DELIVERIES_PER_PAGE = 25


@signed_in(Role.ADMIN)
def index(request: PageRequest) -> HttpResponse:
    latest = Delivery.objects.filter(trigger=OuterRef("pk")).order_by("-pk")[:1]
    found = triggers.all_of(request.caller.workspace).annotate(
        last_at_ms=Subquery(latest.values("received_at_ms")), last_status=Subquery(latest.values("status"))
    )
    names = _workflow_names(request)
    rows = [(trigger, names.get(trigger.automation_id)) for trigger in found]
    return render(request, "webhooks/index.html", {"rows": rows, "has_workflows": bool(names)})


@signed_in(Role.ADMIN)
def detail(request: PageRequest, trigger_id: str) -> HttpResponse:
    trigger = _trigger(request, trigger_id)
    workflow = workflows.definitions(request.caller.workspace, [trigger.automation_id]).get(trigger.automation_id)
    context = {
        "trigger": trigger,
        "workflow": workflow,
        "url": callback_url(request, trigger),
        "scheme": SCHEMES[trigger.signature_scheme],
        "deliveries": Paginator(triggers.deliveries(trigger), DELIVERIES_PER_PAGE).get_page(request.GET.get("page")),
    }
    return render(request, "webhooks/trigger.html", context)


@signed_in(Role.ADMIN)
def delivery(request: PageRequest, trigger_id: str, delivery_id: str) -> HttpResponse:
    try:
        found = triggers.delivery(_trigger(request, trigger_id), delivery_id)
    except NotFound:
        raise Http404 from None
    return render(request, "webhooks/delivery.html", {"delivery": found, "preview": json.loads(found.preview or "{}")})


@never_cache
@signed_in(Role.ADMIN)
def create(request: PageRequest) -> HttpResponse:
    form = NewTriggerForm(request.POST or None)
    form.offer(_workflow_names(request))
    if form.is_valid():
        given = form.cleaned_data
        try:
            made = triggers.create(request.caller, given["workflow"], form.settings(), given["secret"] or None)
            return _secret_dialog(request, *made)
        except Refusal as refusal:
            form.add_error("workflow" if isinstance(refusal, NotFound) else "secret", _plain(refusal))
    return _form_dialog(request, form, "New webhook trigger", "Create")


@signed_in(Role.ADMIN)
def edit(request: PageRequest, trigger_id: str) -> HttpResponse:
    trigger = _trigger(request, trigger_id)
    initial = {name: getattr(trigger, name) for name in ChangeTriggerForm.base_fields}
    form = ChangeTriggerForm(request.POST or None, initial=initial)
    if form.is_valid():
        try:
            triggers.update(request.caller, trigger, form.settings())
            return done("Saved")
        except Refusal as refusal:
            form.add_error("signature_scheme", _plain(refusal))
    return _form_dialog(request, form, "Edit the trigger", "Save")


@never_cache
@signed_in(Role.ADMIN)
def rotate(request: PageRequest, trigger_id: str) -> HttpResponse:
    trigger, form = _trigger(request, trigger_id), SecretForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            rotated = triggers.rotate(request.caller, trigger, form.cleaned_data["secret"] or None)
            return _secret_dialog(request, *rotated)
        except Refusal as refusal:
            form.add_error("secret", _plain(refusal))
    warning = "The old secret stops working at once. Deliveries are rejected until the sender has the new one."
    return _form_dialog(request, form, "Replace the secret", "Replace", warning)


@require_POST
@signed_in(Role.ADMIN)
def delete(request: PageRequest, trigger_id: str) -> HttpResponse:
    triggers.delete(request.caller, _trigger(request, trigger_id))
    messages.success(request, "The trigger is deleted")
    return HttpResponseClientRedirect(reverse("settings_webhooks"))


def _trigger(request: PageRequest, trigger_id: str) -> Trigger:
    try:
        return triggers.get(request.caller.workspace, trigger_id)
    except NotFound:
        raise Http404 from None


def _workflow_names(request: PageRequest) -> dict[str, str]:
    rows = workflows.all_of(request.caller.workspace)
    return {row.automation_id: row.definition.name or row.automation_id for row in rows}


def _plain(refusal: Refusal) -> str:
    return refusal.detail.replace("`", "")


def _form_dialog(request: PageRequest, form: forms.Form, title: str, verb: str, warning: str = "") -> HttpResponse:
    context = {"form": form, "title": title, "verb": verb, "warning": warning}
    return render(request, "webhooks/form.html", context, status=422 if form.errors else 200)


def _secret_dialog(request: PageRequest, trigger: Trigger, secret: str) -> HttpResponse:
    return render(request, "webhooks/secret.html", {"url": callback_url(request, trigger), "secret": secret})
