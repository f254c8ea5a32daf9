"""The items that goals and cases put on Needs attention."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from django.urls import reverse

from console.pages.attention.items import Item, Source
from console.pages.goals import controls, items
from console.pages.goals.names import node_title
from console.pages.phrases import counted, plain
from goals import engine
from goals.kernel import commands as c
from goals.kernel import drafts
from goals.kernel.attention import Need
from goals.kernel.attention import needs as needs_of
from goals.kernel.decide import refusal_of
from goals.kernel.refusals import InvalidRequest
from goals.queries import lost_triggers, needs, queue
from goals.queries.goal_queries import GoalView
from orchestrations.spec import documents
from orchestrations.spec import updates as u
from orchestrations.tenancy.access import Caller

# The kernel's kind → the page's.
_KINDS = {
    "approval": "approval",
    "handoff": "approval",
    "held": "held",
    "draft": "draft",
    "customer": "customer",
    "task": "task",
    "failed": "failed",
    "uncertain": "uncertain",
    "budget": "budget",
    "edge": "stuck",
    "review": "stuck",
    needs.FAULT: "stuck",
}


def _counts(caller: Caller, up_to: int) -> Mapping[str, int]:
    found = Counter[str]()
    for kind, count in needs.counts(caller, up_to).items():
        found[_KINDS[kind]] += count
    return found


def _items(caller: Caller, kind: str, limit: int) -> list[Item]:
    wanted = [theirs for theirs, ours in _KINDS.items() if kind in (ours, "")]
    views = needs.oldest(caller, wanted if kind else (), limit) if wanted else []
    previews = queue.previews([view for view in views if view.state.case], of_customer=True)
    found = (_of_goal(view, previews.get(view.stored.keys.case_pk or 0)) for view in views)
    return [item for item in found if item and kind in (item.kind, "")]


def _place(view: GoalView) -> tuple[str, str]:
    """Gives the address of a goal's page or its case's, and what a row calls it."""
    if (case := view.state.case) is None:
        return reverse("goal", args=[view.state.goal_id]), view.state.objective
    url = (
        reverse("goal", args=[view.state.goal_id]) if case.superseded else reverse("case", args=[case.details.case_id])
    )
    return url, " · ".join(filter(None, [case.details.key, case.details.subject]))


def _of_goal(view: GoalView, last_message: queue.Preview | None) -> Item | None:
    """Makes a goal's one row. It is named for the most pressing need, and has the buttons of every other too."""
    state, (url, about) = view.state, _place(view)
    item_id = documents.digest(state.goal_id)[:16]
    if fault := view.stored.fault:
        return Item(item_id, "stuck", state.at_ms, "Outlast keeps failing on this, and keeps trying", url, about, fault)
    if not (found := sorted(needs_of(state), key=lambda need: needs.MOST_PRESSING_FIRST.index(need.kind))):
        return None
    need, offered = found[0], controls.for_need(view, found[0])
    _, *rest = items.first_of_each(found, lambda each: (each.kind, each.step_id or ""))
    others = {
        it.action.id: replace(it, left_out=left_out)
        for other, left_out in rest
        for it in controls.for_need(view, other)
    }
    for control in offered:
        others.pop(control.action.id, None)
    can_retry = need.kind == "failed" and any(control.disabled_reason is None for control in offered)
    draft = drafts.current(state) if need.kind == "draft" else None
    dismissal = c.Update("", u.Dismiss(seen_seq=view.last_seq))
    return Item(
        id=item_id,
        kind=_KINDS[need.kind],
        since_ms=min(each.since_ms for each in found),
        title=_title(view, need, offered),
        url=url,
        about=about,
        detail=_detail(view, need, offered),
        retry=json.dumps([state.goal_id, need.number]) if can_retry else "",
        template=f"attention/{need.kind if need.kind in ('customer', 'draft') else 'decision'}.html",
        context={
            "view": view,
            "controls": offered,
            "others": others.values(),
            "last_message": last_message,
            "draft": draft and view.read(draft.draft.text),
            "cannot_dismiss": need.kind == "customer" and refusal_of(view, dismissal),
        },
        has_buttons=True,
    )


def _title(view: GoalView, need: Need, offered: list[controls.Control]) -> str:
    here = node_title(view, view.state.node_id)
    match need.kind:
        case "customer":
            return f"{counted(view.case.tally.unanswered, 'message')} waiting for a person to answer"
        case "draft":
            draft = drafts.current(view.state)
            return f"A draft to review{', older than the last message' if draft and draft.is_outdated else ''}"
        case "budget":
            return f"The budget is spent, at {here}"
        case "review":
            return f"Paused for review at {here}"
        case "edge":
            return f"The way on from {here} failed" if view.state.pause else f"Choose the way on from {here}"
    return offered[0].title if offered else here


def _detail(view: GoalView, need: Need, offered: list[controls.Control]) -> str:
    if need.kind in ("budget", "edge") and view.state.pause:
        return plain(view.state.pause.reason or "")
    return offered[0].error if offered else ""


def _retry(caller: Caller, which: str) -> str | None:
    try:
        named = documents.parse(which)
    except documents.NotJson:
        named = None
    match named:
        case [str(goal_id), int(run)] if 0 < run < 2**31:
            after = engine.execute(caller, goal_id, c.RetrySteps(run)).view.state.runs.get(run)
            if after and after.held_steps:
                return "held, since the conversation has moved on"
            return "failed again" if after and after.steps_in("failed") else None
        case _:
            raise InvalidRequest("That is not a failed step. Reload the page and try again.")


def _count_stranded(caller: Caller, up_to: int) -> Mapping[str, int]:
    return {"stuck": len(lost_triggers.stranded(caller, up_to))}


def _stranded(caller: Caller, kind: str, limit: int) -> list[Item]:
    return [
        Item(
            documents.digest(view.state.goal_id)[:16],
            "stuck",
            wait.created_at_ms,
            f"No delivery can come for {wait.title}",
            *_place(view),
            detail="The webhook trigger that it waits for has been deleted.",
            template="attention/decision.html",
            context={"controls": [control for control in controls.of(view) if control.wait is wait]},
            has_buttons=True,
        )
        for view, wait in (lost_triggers.stranded(caller, limit) if kind in ("", "stuck") else [])
    ]


SOURCE = Source(_counts, _items, _retry)
STRANDED = Source(_count_stranded, _stranded)
