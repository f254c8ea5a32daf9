"""The editor's page, and the one address through which its script looks and edits."""

from typing import Any
from urllib.parse import urlencode

from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRedirect

from console.accounts.guard import PageRequest, signed_in
from console.pages.responses import refused, unchanged
from console.pages.studio import session, wording
from console.pages.studio.scenes import Scene, choices_in
from console.pages.studio.sheets import SHEETS, OrchestrationSheet, Sheet, WorkflowSheet
from orchestrations import library, workflows
from orchestrations.editing.clashes import Clashes
from orchestrations.errors import Invalid
from orchestrations.spec import documents
from orchestrations.tenancy.actor import Role


def _named(request: PageRequest, kind: str, name: str) -> Sheet:
    if kind not in SHEETS:
        raise Http404
    return SHEETS[kind](request.caller, name)


@require_GET
@signed_in()
def orchestration(request: PageRequest, orchestration_id: str) -> HttpResponse:
    sheet = OrchestrationSheet(request.caller, orchestration_id)
    return _page(request, sheet, {"orchestration": sheet.row})


@require_GET
@signed_in()
def workflow(request: PageRequest, automation_id: str) -> HttpResponse:
    sheet = WorkflowSheet(request.caller, automation_id)
    origin = library.all_of(request.caller.workspace).filter(slug=request.GET.get("from", "")).first()
    back_url = origin and _node_url(origin.slug, request.GET.get("at", ""))
    return _page(request, sheet, {"origin": origin, "back_url": back_url})


def _node_url(orchestration_id: str, node_id: str) -> str:
    return f"{reverse('studio', kwargs={'orchestration_id': orchestration_id})}?{urlencode({'node': node_id})}"


def _page(request: PageRequest, sheet: Sheet, context: dict[str, object]) -> HttpResponse:
    selected = [f"{kind}:{name}" for kind in ("node", "edge") for name in request.GET.getlist(kind)]
    state = _state(request, sheet, selected, with_outline=request.GET.get("view") == "outline")
    palette = {kind: wording.KINDS[kind] for kind in sheet.palette}
    context |= {"sheet": sheet, "state": state, "palette": palette, "name": state["name"], "stamp": state["stamp"]}
    response = render(request, "studio/editor.html", context)
    response["Cache-Control"] = "no-store"  # or Back would show the draft as it was when the page was first opened
    return response


def _state(request: PageRequest, sheet: Sheet, selected: list[str], *, with_outline: bool) -> dict[str, Any]:
    scene = Scene(sheet, selected)
    context = {"sheet": sheet, "scene": scene, "inspector": scene.inspector()}
    partials = ["inspector", "issues", *(["outline"] if with_outline else [])]
    return {
        "token": sheet.token,
        "stamp": _stamp(sheet),
        "document": session.as_text(sheet.tree),
        "identities": scene.identities,
        "name": scene.editor.document["name"] or sheet.name,
        "selected": scene.selected,
        "drawing": scene.drawing(),
        "html": {name: render_to_string(f"studio/{name}.html", context, request) for name in partials},
    }


@require_http_methods(["GET", "POST"])
@signed_in()
def sheet(request: PageRequest, kind: str, name: str) -> HttpResponse:
    """Answers with the editor's state, after applying the edit if one is posted.

    A refusal is 422 if the edit is at fault. With any other, the browser keeps the edit.
    """
    selected, with_outline = request.GET.getlist("selected"), "outline" in request.GET
    found = _named(request, kind, name)
    try:
        if found.identity != request.GET.get("identity"):
            raise session.Replaced
        if request.method == "GET":
            return JsonResponse(_state(request, found, selected, with_outline=with_outline))
        edit = session.Edit.read(documents.parse(request.POST.get("edit", "")))
        basis = session.Basis(found.identity, request.POST.get("token", ""), request.POST.get("document", ""))
        saved = session.save(request.caller, kind, name, basis, edit)
    except Clashes as conflict:
        return render(request, "studio/conflict.html", {"clashes": choices_in(conflict), "edit": edit}, status=409)
    except (Invalid, documents.NotJson) as error:
        return refused(wording.fault(str(error)), 422)
    state = _state(
        request, saved.sheet, selected if saved.selected is None else saved.selected, with_outline=with_outline
    )
    return JsonResponse(state | {"change": saved.change, "unmerged": saved.unmerged, "made": saved.selected})


def _stamp(sheet: Sheet) -> str:
    """Makes a stamp that changes when the sheet does, or a workflow that it may pin."""
    return f"{sheet.token}-{workflows.last_change_ms(sheet.caller.workspace)}"


@require_GET
@signed_in()
def stamp(request: PageRequest, kind: str, name: str) -> HttpResponse:
    found = _named(request, kind, name)
    context = {"sheet": found, "stamp": _stamp(found)}
    return unchanged(request, _stamp(found)) or render(request, "studio/editor.html#stamp", context)


@require_POST
@signed_in(Role.ADMIN)
def new_workflow(request: PageRequest, orchestration_id: str) -> HttpResponse:
    """Makes an empty workflow for a node, and opens it."""
    node_id = request.GET.get("node", "")
    made = session.give_new_workflow(request.caller, orchestration_id, node_id, request.GET.get("replaces", ""))
    return HttpResponseClientRedirect(f"{made.url}?{urlencode({'from': orchestration_id, 'at': node_id})}")
