"""The queue."""

from dataclasses import dataclass

from django.contrib import messages
from django.http import Http404, HttpResponse, JsonResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.views.decorators.http import require_safe

from console.accounts.guard import PageRequest, signed_in
from console.pages import live
from console.pages.cases import clocks, filtering
from console.pages.cases.listing import BY_VIEW, TABS, Listing, Tab, place_in
from console.pages.cases.standing import Standing, standing_of
from console.pages.phrases import capped
from console.pages.responses import is_refresh, page_or_partial
from console.pages.templatetags.ui import tab_count
from console.server.sharing import Watcher, shared
from goals.desk import customers, tabs
from goals.kernel import commands as c
from goals.kernel import drafts
from goals.kernel.decide import refusal_of
from goals.models import Customer, SavedTab
from goals.queries import case_queries, filters
from goals.queries import queue as cases
from goals.queries.goal_queries import GoalView
from goals.store import labels
from orchestrations.spec import updates as u
from orchestrations.spec.case_policy import PRIORITIES
from orchestrations.tenancy import members
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role, name_key

# These stand for each person's own count and tabs in what they share. No user's text can hold them.
_MINE, _SAVED = SafeString("<!--mine-->"), SafeString("<!--saved-->")

_assigned, _saved = Watcher(cases.counts_by_assignee), Watcher(tabs.shown_to)


@dataclass(frozen=True)
class Row:
    view: GoalView
    preview: cases.Preview | None
    customer: str
    standing: Standing
    clock: clocks.Face | None
    can_change: bool
    draft: str
    team: str


@require_safe
@signed_in()
def queue(request: PageRequest) -> HttpResponse:
    caller, name, listing = request.caller, request.caller.actor.name, Listing.at(request.GET)
    saved = _saved.watch((caller.workspace.pk, request.member.pk))

    def saved_tabs() -> tuple[SavedTab | None, str]:
        shown = saved.now() or []
        current = next((tab for tab in reversed(shown) if tab.query == listing.query), None)
        return current, filtering.tab_links(caller, shown, current)

    if not is_refresh(request):
        context = _context(caller, request.GET, filtering.count(caller, Listing(BY_VIEW["mine"])), *saved_tabs())
        return page_or_partial(request, "cases/queue.html", "list", context)
    mine = _assigned.watch((caller.workspace.pk, name_key(name)))
    option = format_html('<option value="{0}">{0}', name)

    def draw() -> str:
        current, links = saved_tabs()
        is_own = listing.tab.view == "mine" or (current and current.owner_id)
        seen_as = caller if is_own else live.anyone_like(caller)
        html = live.render_shared(
            request, seen_as, "cases/queue.html#list", lambda: _context(seen_as, request.GET, _MINE, current, _SAVED)
        )
        html = html.replace(tab_count(_MINE), tab_count(capped(mine.now() or 0)), 1).replace(_SAVED, links, 1)
        return html.replace(f"{option}</option>", f"{option} (you)</option>", 1)

    return live.redrawable(request, draw)


def _context(
    caller: Caller, query: QueryDict, count_of_mine: str, saved_as: SavedTab | None, saved_links: str
) -> dict[str, object]:
    listing, after, workspace = Listing.at(query), place_in(query.get("after", "")), caller.workspace
    page = cases.page(caller, listing.selection(caller), after)
    previews, whose = cases.previews(page.cases), customers.of_cases(caller.workspace, page.cases)
    teams = shared(("teams", workspace.pk), lambda: members.present_names(workspace))
    rows = [_row(view, previews, whose, teams) for view in page.cases]

    def link_to(tab: Tab) -> tuple[str, str, bool, str]:
        """Links to a view, with any unsaved filter. That is counted only here, since it may be slow elsewhere."""
        there = (listing.unfiltered if saved_as else listing).in_view(tab)
        if there.conditions:
            count = filtering.count(caller, there) if there == listing else ""
        else:
            count = count_of_mine if tab.view == "mine" else filtering.count(caller, there)
        return tab.label, f"?{there.query}", there == listing and not saved_as, count

    return {
        "listing": listing,
        "q": listing.typed,
        "tab": listing.tab,
        "tabs": [link_to(tab) for tab in TABS],
        "saved_as": saved_as,
        "saved_links": saved_links,
        "can_remove_tab": saved_as and (saved_as.owner_id or tabs.may_share(caller)),
        "chips": filtering.chips(caller, listing),
        "rows": rows,
        "row_query": f"?{listing.query}" if listing.is_worked_through and listing != Listing() else "",
        "can_open": caller.actor.at_least(Role.OPERATOR),
        "can_change": any(row.can_change for row in rows),
        "is_new_desk": not rows and _is_new_desk(caller),
        "is_first_page": after is None,
        "next_after": "{}.{}".format(*page.next_after) if page.next_after else "",
        "colleagues": shared(("assignable", workspace.pk), lambda: members.assignable(workspace)),
        "teams": sorted(set(teams.values()), key=str.casefold),
        "tags_in_use": shared(("tags", workspace.pk), lambda: labels.tags_in_use(workspace.pk)),
        "priorities": PRIORITIES[::-1],
        "nobody": filters.NOBODY,
    }


def _row(view: GoalView, previews: dict[int, cases.Preview], whose: dict[int, Customer], teams: dict[str, str]) -> Row:
    clock = view.case.next_clock
    can_change = refusal_of(view, c.Update("", u.Assign(assignee=None))) is None
    face, waiting = clocks.face_of(clock, view.now_ms) if clock else None, drafts.current(view.state)
    draft = view.read(waiting.draft.text)[: cases.PREVIEW_CHARS] if waiting else ""
    team = view.case.details.team or ""
    case_pk = view.stored.keys.case_pk or 0
    return Row(
        view,
        previews.get(case_pk),
        str(whose.get(case_pk, "")),
        standing_of(view.state),
        face,
        can_change,
        draft,
        teams.get(name_key(team), team),
    )


def _is_new_desk(caller: Caller) -> bool:
    """Tells whether this is an admin whose workspace holds no case at all."""
    return caller.actor.at_least(Role.ADMIN) and not case_queries.all_of(caller.workspace).exists()


@require_safe
@signed_in()
def next_case(request: PageRequest) -> HttpResponse:
    listing, place = Listing.at(request.GET), place_in(request.GET.get("after", ""))
    if request.GET.get("view") not in BY_VIEW or not listing.is_worked_through or place is None:
        raise Http404
    if case_id := cases.following(request.caller, listing.selection(request.caller), place):
        return redirect(f"{reverse('case', args=[case_id])}?{listing.query}")
    messages.info(request, f"That was the last case in {listing.label}.")
    return redirect(listing.url)


@require_safe
@signed_in()
def gone(request: PageRequest) -> HttpResponse:
    """Tells a browser which of the cases that it keeps unsent text for have been erased."""
    asked = set(request.GET.getlist("case"))
    kept = case_queries.all_of(request.caller.workspace).filter(case_id__in=asked).values_list("case_id", flat=True)
    return JsonResponse({"gone": sorted(asked - set(kept))})
