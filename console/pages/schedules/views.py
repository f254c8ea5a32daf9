import json
import secrets

from django.db.models import Max
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_POST

from console.accounts.guard import PageRequest, signed_in
from console.pages.forms import posted
from console.pages.namesakes import refuse_namesake
from console.pages.paging import page_of
from console.pages.phrases import plain
from console.pages.responses import back_to, done, form_dialog
from console.pages.schedules.forms import OVERLAPS, OverlapForm, ScheduleForm, initial_of
from goals.schedules import history, keeping
from goals.schedules.models import Occurrence
from orchestrations import limits
from orchestrations.clock import now_ms
from orchestrations.errors import DraftConflict, Refusal
from orchestrations.tenancy.actor import Role

TIMES_SHOWN = 5


@signed_in()
def index(request: PageRequest) -> HttpResponse:
    found = keeping.all_of(request.caller.workspace).select_related("workspace")
    page = page_of(request, found)
    newest = Occurrence.objects.filter(schedule__in=list(page)).values("schedule").annotate(last=Max("pk"))
    lines = {line.schedule_id: line for line in Occurrence.objects.filter(pk__in=newest.values("last"))}
    statuses = history.goal_statuses(lines.values())
    rows = [
        (schedule, keeping.obstacle(schedule), line := lines.get(schedule.pk), line and statuses.get(line.goal_id))
        for schedule in page
    ]
    context = {"page": page, "rows": rows, "is_admin": request.caller.actor.at_least(Role.ADMIN)}
    return render(request, "schedules/index.html", context)


@signed_in()
def detail(request: PageRequest, schedule_id: str) -> HttpResponse:
    schedule = keeping.get(request.caller.workspace, schedule_id)
    page = page_of(request, history.of(schedule))
    statuses = history.goal_statuses(page)
    context = {
        "schedule": schedule,
        "metadata": json.loads(schedule.metadata),
        "overlap": OVERLAPS[schedule.overlap],
        "obstacle": keeping.obstacle(schedule),
        "blocking_goal_id": schedule.overlap != "allow" and history.open_goal_id(schedule),
        "times": keeping.times(schedule, now_ms(), TIMES_SHOWN),
        "page": page,
        "lines": [(line, statuses.get(line.goal_id), plain(line.reason)) for line in page],
        "once": secrets.token_hex(12),
        "is_admin": request.caller.actor.at_least(Role.ADMIN),
        "is_operator": request.caller.actor.at_least(Role.OPERATOR),
    }
    return render(request, "schedules/schedule.html", context)


@signed_in(Role.ADMIN)
def create(request: PageRequest) -> HttpResponse:
    form = ScheduleForm(posted(request), initial={"timezone": timezone.get_current_timezone_name()})
    form.offer(request.caller.workspace)
    if form.is_valid():
        try:
            taken = keeping.all_of(request.caller.workspace).values_list("name", flat=True)
            refuse_namesake("a schedule", form.cleaned_data["name"], taken)
            made = keeping.create(request.caller, form.settings())
            return back_to(request, "schedule", "The schedule is on", made.schedule_id)
        except Refusal as refusal:
            form.add_error(None, plain(refusal.detail))
    return form_dialog(request, form, "New schedule", "Create", wide=True)


@signed_in(Role.ADMIN)
def edit(request: PageRequest, schedule_id: str) -> HttpResponse:
    schedule = keeping.get(request.caller.workspace, schedule_id)
    form = (OverlapForm if schedule.workflow else ScheduleForm)(posted(request), initial=initial_of(schedule))
    if isinstance(form, ScheduleForm):
        form.offer(request.caller.workspace, schedule)
    if form.is_valid():
        try:
            keeping.update(request.caller, schedule_id, form.settings(), form.cleaned_data["seen"])
            return done("Saved")
        except DraftConflict:
            form.add_error(None, "Someone has changed this schedule meanwhile. Cancel, and edit it again.")
        except Refusal as refusal:
            form.add_error(None, plain(refusal.detail))
    lead = "Its name and its times follow the workflow." if schedule.workflow else ""
    return form_dialog(request, form, "Edit the schedule", "Save", lead, wide=not schedule.workflow)


@require_POST
@signed_in(Role.ADMIN)
def switch(request: PageRequest, schedule_id: str, paused: bool) -> HttpResponse:
    keeping.update(request.caller, schedule_id, keeping.ScheduleSettings(paused=paused))
    return done("The schedule is paused" if paused else "The schedule is on")


@require_POST
@signed_in(Role.OPERATOR)
def run_now(request: PageRequest, schedule_id: str) -> HttpResponse:
    started = keeping.run_now(request.caller, schedule_id, request.POST.get("once", "")[: limits.KEY_CHARS])
    return done("It was started already" if started.repeated else "Started")


@require_POST
@signed_in(Role.ADMIN)
def delete(request: PageRequest, schedule_id: str) -> HttpResponse:
    keeping.delete(request.caller, schedule_id)
    return back_to(request, "schedules", "The schedule is deleted")
