"""The case page, live or replayed at a cursor."""

from functools import partial

from django import forms
from django.conf import settings
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from console.accounts.guard import PageRequest, signed_in
from console.downloads import download
from console.pages.cases import both, clocks, recipients, snoozing, thread
from console.pages.cases.listing import BY_VIEW, Listing
from console.pages.cases.updates import obstacles
from console.pages.customers.of_case import whose
from console.pages.goals import controls, replay, timeline
from console.pages.phrases import spending
from console.pages.responses import page_or_partial, unchanged
from console.server.responses import Pieces
from goals.kernel import drafts, interruptions, journal
from goals.queries import bell, case_queries, conversation, mentions, merges
from goals.queries.conversation import PAGE_MESSAGES
from goals.queries.goal_queries import GoalView
from goals.queries.queue import place_of
from goals.retention import merged
from goals.store import labels
from orchestrations import limits
from orchestrations.errors import Gone, Refusal
from orchestrations.spec.case_policy import PRIORITIES
from orchestrations.spec.documents import digest
from orchestrations.spec.durations import MINUTE_MS
from orchestrations.tenancy import connections, members
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role

GENERATIONS_SHOWN = 10


class Address(forms.Form):
    generation = forms.IntegerField(min_value=1, max_value=limits.COUNT, required=False)
    through = forms.IntegerField(min_value=1, max_value=limits.COUNT, required=False)  # the last message shown


@require_safe
@signed_in()
def case(request: PageRequest, case_id: str) -> HttpResponse:
    caller, address = request.caller, Address(request.GET)
    if not address.is_valid():
        raise Http404
    live = case_queries.case(caller, case_id, address.cleaned_data["generation"])
    try:
        cursor = replay.cursor_in(request)
        cursor = live.state.cursor if cursor is None and live.case.superseded else cursor
        view = live if cursor is None else live.at(cursor)
    except Refusal as refusal:
        status = 410 if isinstance(refusal, Gone) else 400
        return render(request, "cases/no_replay.html", {"refusal": refusal, "case_id": case_id}, status=status)
    through_seq = min(address.cleaned_data["through"] or view.last_seq, view.last_seq)
    shown = thread.stretch(view, through_seq)
    footers = thread.footers_of(view, shown.messages)
    reaches, customer = recipients.of(view), whose(caller.workspace, view)
    # Deliveries, the mail server and the customer change without an event, and meters with time alone.
    seen = [live.state.goal_id, live.state.cursor, cursor, through_seq, caller.actor.role, live.stored.fault]
    duplicates, merge = merges.duplicates_of(caller, view), view.case.merge
    seen += [one.view.state.cursor for one in duplicates]
    version = digest([*seen, view.now_ms // MINUTE_MS, str(footers), str(reaches), str(customer)])
    if same := unchanged(request, version):
        return same
    if cursor is None and through_seq == view.last_seq:
        bell.mark_case_read(caller, case_id)
    context = {
        "version": version,
        "items": both.items(caller, view, thread.items(caller, view, shown, footers), duplicates),
        "duplicates": duplicates,
        "survivor_key": merge and merges.keys_of(caller, {merge.into}).get(merge.into),
        "erased_with": merged.keys_erased_with(live) if caller.actor.role == "admin" else {},
        "first_seq": shown.messages[0].seq if shown.messages else 1,
        "through_seq": through_seq,
        "settled_seq": thread.settled_seq(view, shown.messages),
        "recipients": reaches,
        "whose": customer,
        "can_redact": cursor is None and caller.actor.at_least(Role.OPERATOR),
        **_way_on(request, live),
        "page_messages": PAGE_MESSAGES,
        "timeline": timeline.stored(live, cursor),
        "is_earlier_generation": live.case.superseded,
        **_about(caller, view, is_replay=cursor is not None),
    }
    return page_or_partial(request, "cases/case.html", "case", context)


def _way_on(request: PageRequest, live: GoalView) -> dict[str, object]:
    """Works out which view of the queue Back and Next go through. From a draft, Next leads to the next one."""
    listing = Listing.at(request.GET)
    came_from = listing if request.GET.get("view") in BY_VIEW and listing.is_worked_through else None
    tab = came_from or Listing(BY_VIEW["drafts" if drafts.current(live.state) else "open"])
    return {"came_from": came_from, "next_tab": tab, "place": "{}.{}".format(*place_of(live))}


def _about(caller: Caller, view: GoalView, *, is_replay: bool) -> dict[str, object]:
    details, started = view.case.details, [clock for clock in view.case.clocks.values() if clock.state != "idle"]
    draft, cut_short = drafts.current(view.state), conversation.clocks_stopped_by_the_end(view)
    return {
        "view": view,
        "is_snoozed": details.snoozed_until_ms is not None and view.state.ending is None,
        "draft": draft,
        "draft_text": draft and view.read(draft.draft.text),
        "draft_articles": draft and journal.articles_read(view, view.state.runs[draft.run]),
        "has_model": bool(connections.names(caller.workspace, "model")),
        "spent": spending(view.state.usage) if view.state.usage.tokens else "",
        "owed": interruptions.lost_by_closing(view),
        "snooze_times": snoozing.choices(view.now_ms),
        "details": details,
        "frozen_at_ms": view.now_ms if is_replay else None,
        "cannot": obstacles(view, is_replay=is_replay),
        "decisions": controls.decisions(view, is_replay) + _ways_to_resume(view, is_replay),
        "sums": [clocks.arithmetic_of(view, one, stopped_by_the_end=one.clock_id in cut_short) for one in started],
        "idle_clocks": [clock for clock in view.case.clocks.values() if clock.state == "idle"],
        "summary": view.read(details.summary),
        "fields": view.read(details.fields),
        "generations": case_queries.generations(caller, view, GENERATIONS_SHOWN),
        "colleagues": members.assignable(caller.workspace),
        "teams": members.team_names(caller.workspace),
        "team": details.team and members.present_name(caller.workspace.pk, details.team),
        "tags_in_use": labels.tags_in_use(caller.workspace.pk),
        "lacks_public_url": bool(details.requester) and not settings.PUBLIC_URL,
        "mentionable": partial(mentions.offered, caller.workspace),  # which a refresh does not draw
        "priorities": PRIORITIES[::-1],
    }


def _ways_to_resume(view: GoalView, is_replay: bool) -> list[controls.Control]:
    """Lists the controls that set a paused case going again."""
    if (pause := view.state.pause) is None:
        return []
    kind = "extend_budget" if pause.cause == "limit" else "resume"
    return [control for control in controls.of(view, is_replay) if control.action.kind == kind]


@require_safe
@signed_in()
def attachment(request: PageRequest, case_id: str, attachment_id: str) -> Pieces:
    return download(case_queries.attachment(request.caller, case_id, attachment_id))
