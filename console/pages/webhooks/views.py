import json

from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from console.accounts.guard import PageRequest, signed_in
from console.api.wire.webhooks import callback_url
from console.pages.forms import posted
from console.pages.namesakes import refuse_namesake
from console.pages.paging import page_of
from console.pages.phrases import plain, told_apart
from console.pages.responses import back_to, done, form_dialog
from console.pages.webhooks.forms import RUNS, WAITS, ChangeTriggerForm, NewTriggerForm, SecretForm
from goals.webhooks import triggers
from goals.webhooks.models import NO_WORKFLOW, IncomingDelivery, Trigger
from goals.webhooks.refusals import TriggerInUse
from goals.webhooks.signatures import SCHEMES
from orchestrations import workflows
from orchestrations.errors import NotFound, Refusal
from orchestrations.tenancy.actor import Role


@signed_in(Role.ADMIN)
def index(request: PageRequest) -> HttpResponse:
    latest = IncomingDelivery.objects.filter(trigger=OuterRef("pk")).order_by("-pk")[:1]
    found = triggers.all_of(request.caller.workspace).annotate(
        last_at_ms=Subquery(latest.values("received_at_ms")), last_status=Subquery(latest.values("status"))
    )
    names = _workflow_names(request)
    rows = [(trigger, names.get(trigger.automation_id)) for trigger in found]
    return render(request, "webhooks/index.html", {"rows": rows})


@signed_in(Role.ADMIN)
def detail(request: PageRequest, trigger_id: str) -> HttpResponse:
    trigger = triggers.get(request.caller.workspace, trigger_id)
    workflow = workflows.definitions(request.caller.workspace, [trigger.automation_id]).get(trigger.automation_id)
    context = {
        "trigger": trigger,
        "workflow": workflow,
        "url": callback_url(request, trigger),
        "scheme": SCHEMES[trigger.signature_scheme],
        "deliveries": page_of(request, triggers.deliveries(trigger)),
    }
    return render(request, "webhooks/trigger.html", context)


@signed_in(Role.ADMIN)
def delivery(request: PageRequest, trigger_id: str, delivery_id: str) -> HttpResponse:
    found = triggers.delivery(triggers.get(request.caller.workspace, trigger_id), delivery_id)
    return render(request, "webhooks/delivery.html", {"delivery": found, "preview": json.loads(found.preview or "{}")})


@signed_in(Role.ADMIN)
def create(request: PageRequest) -> HttpResponse:
    form = NewTriggerForm(posted(request), initial={"purpose": RUNS})
    form.offer(_workflow_names(request))
    if form.is_valid():
        given, taken = form.cleaned_data, triggers.all_of(request.caller.workspace).values_list("name", flat=True)
        refuse_namesake("a trigger", given["name"], taken)
        try:
            made = triggers.create(request.caller, given["workflow"], form.settings(), given["secret"] or None)
            return _secret_dialog(request, *made)
        except Refusal as refusal:
            form.add_error("workflow" if isinstance(refusal, NotFound) else "secret", plain(refusal.detail))
    return form_dialog(request, form, "New webhook trigger", "Create")


@signed_in(Role.ADMIN)
def edit(request: PageRequest, trigger_id: str) -> HttpResponse:
    trigger = triggers.get(request.caller.workspace, trigger_id)
    initial = {name: getattr(trigger, name) for name in ("name", "signature_scheme", "enabled")}
    form = ChangeTriggerForm(posted(request), initial=initial | {"purpose": WAITS if trigger.feeds_waits else RUNS})
    if trigger.automation_id == NO_WORKFLOW or trigger.orphaned:
        del form.fields["purpose"]
    if form.is_valid():
        try:
            triggers.update(request.caller, trigger, form.settings())
            return done("Saved")
        except Refusal as refusal:
            form.add_error(
                "purpose" if isinstance(refusal, TriggerInUse) else "signature_scheme", plain(refusal.detail)
            )
    return form_dialog(request, form, "Edit the trigger", "Save")


@signed_in(Role.ADMIN)
def rotate(request: PageRequest, trigger_id: str) -> HttpResponse:
    trigger, form = triggers.get(request.caller.workspace, trigger_id), SecretForm(posted(request))
    if form.is_valid():
        try:
            rotated = triggers.rotate(request.caller, trigger, form.cleaned_data["secret"] or None)
            return _secret_dialog(request, *rotated)
        except Refusal as refusal:
            form.add_error("secret", plain(refusal.detail))
    warning = "The old secret stops working at once. Deliveries are rejected until the sender has the new one."
    return form_dialog(request, form, "Replace the secret", "Replace", warning, danger=True)


@require_POST
@signed_in(Role.ADMIN)
def delete(request: PageRequest, trigger_id: str) -> HttpResponse:
    triggers.delete(request.caller, triggers.get(request.caller.workspace, trigger_id))
    return back_to(request, "settings_webhooks", "The trigger is deleted")


def _workflow_names(request: PageRequest) -> dict[str, str]:
    rows = workflows.all_of(request.caller.workspace)
    return told_apart({row.automation_id: row.definition.name for row in rows})


def _secret_dialog(request: PageRequest, trigger: Trigger, secret: str) -> HttpResponse:
    return render(request, "webhooks/secret.html", {"url": callback_url(request, trigger), "secret": secret})
