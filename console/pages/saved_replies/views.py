import json

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_safe

from console.accounts.guard import PageRequest, signed_in
from console.pages.forms import posted
from console.pages.phrases import plain
from console.pages.responses import done, form_dialog
from console.pages.saved_replies.form import SavedReplyForm
from console.pages.saved_replies.wording import will
from goals.answering import markdown, saved
from goals.models import SavedReply
from goals.queries import case_queries
from goals.queries.goal_queries import GoalView
from orchestrations.tenancy.actor import Role

HITS_IN_THE_COMPOSER = 8


@require_safe
@signed_in()
def index(request: PageRequest) -> HttpResponse:
    query = request.GET.get("q", "").strip()
    rows = [(reply, list(map(will, reply.updates))) for reply in saved.search(request.caller.workspace, query)]
    context = {"query": query, "rows": rows, "may_write": request.caller.actor.at_least(Role.OPERATOR)}
    return render(request, "saved_replies/list.html", context)


@require_http_methods(["GET", "POST"])
@signed_in(Role.OPERATOR)
def write(request: PageRequest, reply_id: str = "") -> HttpResponse:
    caller = request.caller
    reply = saved.get(caller.workspace, reply_id) if reply_id else None
    form = SavedReplyForm(posted(request), caller.workspace, reply)
    if form.is_valid():
        try:
            if reply:
                saved.change(caller, reply_id, form.cleaned_data["revision"], form.content())
            else:
                saved.create(caller, form.content())
            return done("Saved")
        except (saved.InvalidSavedReply, saved.SavedReplyConflict) as refusal:
            form.add_error(None, plain(refusal.detail))
    lead = f"It keeps these updates from the API: {'. '.join(map(will, form.others))}." if form.others else ""
    return form_dialog(request, form, "Edit the saved reply" if reply else "New saved reply", "Save", lead, wide=True)


@require_http_methods(["GET", "POST"])
@signed_in(Role.OPERATOR)
def delete(request: PageRequest, reply_id: str) -> HttpResponse:
    if request.method == "POST":
        saved.delete(request.caller, reply_id)
        return done("The saved reply is deleted")
    lead = f"“{saved.get(request.caller.workspace, reply_id).name}” goes for everyone. What was sent with it stays."
    return form_dialog(request, forms.Form(), "Delete this saved reply?", "Delete", lead, danger=True)


@require_safe
@signed_in()
def find(request: PageRequest, case_id: str) -> HttpResponse:
    view, query = case_queries.case(request.caller, case_id), request.GET.get("q", "").strip()
    found = saved.search(request.caller.workspace, query)
    hits = [_hit(reply, view) for reply in found[:HITS_IN_THE_COMPOSER]]
    context = {"query": query, "hits": hits, "more": len(found) - len(hits)}
    return render(request, "saved_replies/finder.html#hits", context)


def _hit(reply: SavedReply, view: GoalView) -> dict[str, object]:
    try:
        filled = saved.filled(reply, view)
    except saved.Unfillable as refusal:
        return {"name": reply.name, "problem": plain(refusal.detail)}
    then = [{"update": update, "words": will(update)} for update in filled.updates]
    excerpt = markdown.text_of(filled.text[: saved.TEXT_CHARS])
    return {"name": reply.name, "text": filled.text, "excerpt": excerpt, "then": then, "then_json": json.dumps(then)}
