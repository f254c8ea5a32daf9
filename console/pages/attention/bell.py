"""The page behind the bell."""

from django import forms
from django.db.models import F
from django.http import Http404, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from console.accounts.guard import PageRequest, signed_in
from console.pages.paging import PAGE_ROWS
from console.pages.phrases import COUNT_SHOWN
from console.pages.responses import done, page_or_partial
from goals.deliveries import notification_mail
from goals.queries import bell
from orchestrations import limits
from orchestrations.tenancy.access import Caller


class Through(forms.Form):
    through = forms.IntegerField(min_value=0, max_value=limits.COUNT)

    def value(self) -> int | None:
        return self.cleaned_data["through"] if self.is_valid() else None


def unread(caller: Caller) -> int:
    return bell.unread(caller, COUNT_SHOWN + 1)


@require_safe
@signed_in()
def notifications(request: PageRequest) -> HttpResponse:
    through = Through(request.GET).value()
    rows = bell.items(request.caller).filter(notification__lte=through or limits.COUNT)
    fields = {name: F(f"notification__{name}") for name in ("text", "to", "escalation", "occasion", "created_at_ms")}
    about = {"title": F("notification__goal__title"), "subject": F("notification__goal__case__subject")}
    key = F("notification__goal__case__key")
    items = list(rows.values("notification", "is_read", **fields, **about, key=key)[: PAGE_ROWS + 1])
    context: dict[str, object] = {
        "items": items[:PAGE_ROWS],
        "older": items[PAGE_ROWS]["notification"] if len(items) > PAGE_ROWS else None,
        "is_first_page": through is None,
        "has_unread": bell.unread(request.caller, 1),
        "mail": notification_mail.personal(request.member),
    }
    return page_or_partial(request, "attention/notifications.html", "list", context)


@require_POST
@signed_in()
def read_all(request: PageRequest) -> HttpResponse:
    bell.mark_read(request.caller, 0, Through(request.POST).value() or 0)
    return done()


@require_POST
@signed_in()
def choose_mail(request: PageRequest) -> HttpResponse:
    wanted = "wanted" in request.POST
    notification_mail.choose_personal(request.member, wanted=wanted)
    return done("Saved")


@require_POST
@signed_in()
def follow(request: PageRequest, notification_pk: int) -> HttpResponse:
    """Marks a notification as read and leads to what it is about."""
    places = bell.items(request.caller).values_list("notification__goal__case__case_id", "notification__goal__goal_id")
    if notification_pk > limits.COUNT or (place := places.filter(notification=notification_pk).first()) is None:
        raise Http404
    case_id, goal_id = place
    bell.mark_read(request.caller, notification_pk, notification_pk)
    return redirect("case", case_id) if case_id else redirect("goal", goal_id)
