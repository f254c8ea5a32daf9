from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from console.accounts.guard import PageRequest, signed_in
from console.pages.goals import listing, replay
from console.pages.goals.page import GoalPage
from console.pages.goals.runs import RunRow
from console.pages.responses import page_or_partial, unchanged
from goals.kernel.refusals import CursorNotRetained, InvalidRequest
from goals.kernel.run_state import Run
from goals.queries import goal_queries
from goals.queries.goal_queries import GoalView
from orchestrations.spec.durations import MINUTE_MS


@require_safe
@signed_in()
def goals(request: PageRequest) -> HttpResponse:
    filters = listing.Filters(request.caller, request.GET)
    page = listing.page_of(request.caller, filters) if filters.is_valid() else None
    context: dict[str, object] = {"filters": filters, "page": page, "is_filtered": any(request.GET.values())}
    if page and (parent_id := filters.cleaned_data["parent"]):
        context["parent_title"] = goal_queries.title_of(request.caller.workspace, parent_id)
    response = page_or_partial(request, "goals/list.html", "goals", context)
    response.status_code = 200 if page else 400
    return response


@require_safe
@signed_in()
def goal(request: PageRequest, goal_id: str) -> HttpResponse:
    live = goal_queries.goal(request.caller, goal_id)
    version = _version(request, live)
    if same := unchanged(request, version):
        return same
    try:
        cursor = replay.cursor_in(request)
        view = live if cursor is None else live.at(cursor)
    except (InvalidRequest, CursorNotRetained) as error:
        is_gone = isinstance(error, CursorNotRetained) and live.stored.retained_from_cursor > 1
        context = {"live": live, "is_gone": is_gone}
        return render(request, "goals/no_such_moment.html", context, status=410 if is_gone else 400)
    until = {
        kind: _number(request.GET[kind]) for kind in ("runs", "waits", "handoffs") if _number(request.GET.get(kind))
    }
    page = GoalPage(live, view, cursor, until, bool(request.GET.get("items_shown")))
    shown = {"page": page, "state": view.state, "version": version, "frozen_at_ms": cursor and view.state.at_ms}
    return page_or_partial(request, "goals/goal.html", "goal", shown)


def _version(request: PageRequest, live: GoalView) -> str:
    """Makes the page's version, from the cursor and all that changes the page with no event."""
    state = live.state
    quiet_minutes = 0 if state.ending else (live.now_ms - state.at_ms) // MINUTE_MS
    offered = (live.lookup.latest_version(), live.actor.role, len(live.actor.teams))
    shown = (request.GET.urlencode(), len(live.stored.fault), sum(state.renewals.values()), quiet_minutes)
    return ":".join(map(str, (state.cursor, *offered, *shown)))


def _number(text: str | None) -> int:
    return int(text) if text and text.isascii() and text.isdecimal() and len(text) < 10 else 0


@require_safe
@signed_in()
def run(request: PageRequest, goal_id: str, number: int) -> HttpResponse:
    """Shows one run's steps, for the goal page to unfold or as a page of their own."""
    view = goal_queries.goal(request.caller, goal_id)
    found = view.record(Run, number) if number <= view.state.run_count else None
    if found is None:
        raise Http404
    view.prefetch([found])
    return page_or_partial(request, "goals/run.html", "run", {"row": RunRow(view, found), "state": view.state})
