"""Needs attention: every source's items in one list, the longest waiting first."""

from collections import Counter

from django.http import HttpResponse
from django.views.decorators.http import require_POST, require_safe

from console.accounts.guard import PageRequest, signed_in
from console.pages.attention import of_goals
from console.pages.attention.items import KINDS
from console.pages.connections import attention as outages
from console.pages.deliveries import attention as deliveries
from console.pages.mail import attention as mailboxes
from console.pages.paging import PAGE_ROWS
from console.pages.phrases import COUNT_SHOWN, plain
from console.pages.responses import done, page_or_partial, refused
from console.pages.schedules import attention as schedules
from orchestrations.errors import Refusal
from orchestrations.spec.documents import storable
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role

SOURCES = (
    of_goals.SOURCE,
    deliveries.REPLIES,
    deliveries.DESTINATIONS,
    mailboxes.SOURCE,
    of_goals.STRANDED,
    outages.SOURCE,
    schedules.SOURCE,
)
MOST_ITEMS = 500
COUNTED = 2_000


def count(caller: Caller) -> int:
    return _counts(caller, COUNT_SHOWN + 1).total()


def _counts(caller: Caller, up_to: int) -> Counter[str]:
    found = Counter[str]()
    for source in SOURCES:
        found.update(source.counts(caller, up_to))
    return found


@require_safe
@signed_in()
def attention(request: PageRequest) -> HttpResponse:
    caller, asked = request.caller, request.GET.get("kind", "")
    kind = asked if asked in KINDS else ""
    limit = MOST_ITEMS if "all" in request.GET else PAGE_ROWS
    found = [
        (item, KINDS[item.kind], f"{number} {item.retry}")
        for number, source in enumerate(SOURCES)
        for item in source.items(caller, kind, limit + 1)
    ]
    rows = sorted(found, key=lambda row: (row[0].since_ms, row[0].id))[:limit]
    counts = _counts(caller, COUNTED)
    # Once counting has stopped, a kind that it never reached may still have items.
    more = "+" if counts.total() >= COUNTED else ""
    tabs = [
        (name, each.label, f"{counts[name]}{more}" if counts[name] else "", name == kind)
        for name, each in KINDS.items()
        if counts[name] or more or name == kind
    ]
    context = {
        "kind": kind,
        "tabs": tabs,
        "total": f"{counts.total()}{more}" if counts.total() else "",
        "rows": rows,
        "has_more": len(found) > limit,
        "can_show_more": limit < MOST_ITEMS,
        "can_retry": caller.actor.at_least(Role.SERVICE) and any(item.retry for item, _, _ in rows),
    }
    return page_or_partial(request, "attention/attention.html", "list", context)


@require_POST
@signed_in()
def retry(request: PageRequest) -> HttpResponse:
    """Retries one item, from its own button, or all that are selected."""
    chosen = request.POST.getlist("only") or request.POST.getlist("item")
    retries = {str(number): source.retry for number, source in enumerate(SOURCES)}
    problems, stops = [], Counter[str | None]()
    for number, _, which in (storable(text).partition(" ") for text in chosen):
        if (try_again := retries.get(number)) is None:
            problems.append("That cannot be retried.")
            continue
        try:
            stops[try_again(request.caller, which)] += 1
        except Refusal as refusal:
            problems.append(plain(str(refusal)))
    if problems:
        return refused(f"Retried {len(chosen) - len(problems)} of {len(chosen)}. {' '.join(dict.fromkeys(problems))}")
    if stopped := [f"{count} {how}" for how, count in stops.items() if how]:
        return done(f"Retried {len(chosen)}: {'; '.join(stopped)}.", "warning")
    return done(f"Retrying {len(chosen)}") if chosen else refused("Select what to retry.", 422)
