from django.contrib import messages
from django.db import transaction
from django.db.models import Q
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect

from console.accounts.guard import PageRequest, signed_in
from console.examples import catalogue
from console.pages.library import listing
from console.pages.namesakes import refuse_namesake
from console.pages.paging import page_of
from console.pages.phrases import counted, plain
from console.pages.responses import back_to, done, refused, unchanged
from goals.changes.scenarios import keeping
from orchestrations import bundles, library, notices, workflows
from orchestrations.editing import names
from orchestrations.errors import InvalidDefinition
from orchestrations.spec import documents
from orchestrations.spec.graph import Graph
from orchestrations.spec.scenario import Scenario
from orchestrations.spec.workflow import Workflow
from orchestrations.tenancy.actor import Role

_ALREADY_HERE = "All that the file holds is already here, so nothing was added."


@require_GET
@signed_in()
def orchestrations(request: PageRequest) -> HttpResponse:
    workspace, query, archived = request.caller.workspace, request.GET.get("q", "").strip(), "archived" in request.GET
    if answer := unchanged(request, version := listing.version(workspace)):
        return answer
    everything = library.all_of(workspace)
    rows = everything.filter(Q(name__icontains=query) | Q(slug__icontains=query), archived=archived)
    page = page_of(request, rows)
    context = {
        "version": version,
        "page": page,
        "rows": listing.orchestration_rows(workspace, list(page)),
        "query": query,
        "archived": archived,
        "archived_count": everything.filter(archived=True).count(),
        "examples": catalogue.graphs(),
        "is_admin": request.caller.actor.at_least(Role.ADMIN),
    }
    return render(request, "library/orchestrations.html", context)


@require_GET
@signed_in()
def all_workflows(request: PageRequest) -> HttpResponse:
    workspace, query = request.caller.workspace, request.GET.get("q", "").strip()
    if answer := unchanged(request, version := listing.version(workspace)):
        return answer
    page = page_of(request, listing.matching_workflows(workspace, query))
    rows, is_admin = listing.workflow_rows(workspace, list(page)), request.caller.actor.at_least(Role.ADMIN)
    context = {"version": version, "page": page, "rows": rows, "query": query, "is_admin": is_admin}
    return render(request, "library/workflows.html", context)


def _name(request: PageRequest) -> str:
    if not (name := documents.storable(request.POST.get("name", "").strip())):
        raise InvalidDefinition("Give it a name.")
    return name


def _open_orchestration(orchestration_id: str) -> HttpResponse:
    return HttpResponseClientRedirect(reverse("studio", kwargs={"orchestration_id": orchestration_id}))


@transaction.atomic
def _add_orchestration(request: PageRequest, graph: Graph, scenarios: dict[str, Scenario]) -> HttpResponse:
    slug = bundles.unused_orchestration_id(request.caller.workspace, names.slug(graph.name, "orchestration", "-"))
    row = library.create(request.caller, slug, graph)
    for scenario_id, scenario in scenarios.items():
        keeping.add(request.caller, row, scenario_id, scenario)
    return _open_orchestration(row.slug)


def _add_workflow(request: PageRequest, name: str, like: Workflow, draft: names.Document | None = None) -> HttpResponse:
    automation_id = bundles.unused_workflow_id(request.caller.workspace, names.slug(name, "workflow", "-"))
    bundles.add_workflow(request.caller, like, draft, {"automation_id": automation_id, "name": name})
    return HttpResponseClientRedirect(reverse("workflow_studio", kwargs={"automation_id": automation_id}))


def _warn_about(request: PageRequest, added: bundles.Imported) -> None:
    """Says what the import still needs. An orchestration opens in the Studio, which has the list."""
    if added.orchestration:
        if count := len(notices.of_draft(added.orchestration)):
            messages.info(request, f"Added, with {counted(count, 'warning')}. See under the canvas what to set up.")
        return
    workspace = request.caller.workspace
    for name, workflow in workflows.definitions(workspace, added.workflow_ids).items():
        if warnings := notices.as_warnings(workspace, workflow):
            more = f" Open it for {len(warnings) - 1} more." if len(warnings) > 1 else ""
            messages.warning(request, plain(f"`{name}`: {warnings[0]}{more}"))


def _open_added(request: PageRequest, added: bundles.Imported) -> HttpResponse:
    if not added.is_new:
        if added.orchestration is None:
            return back_to(request, "workflows", _ALREADY_HERE)
        messages.info(request, _ALREADY_HERE)
        return _open_orchestration(added.orchestration.slug)
    if added.renamed:
        pairs = ", ".join(f"{old} as {new}" for old, new in added.renamed.items())
        messages.warning(request, f"Other workflows here have the same ids, and were left as they are. Added {pairs}.")
    _warn_about(request, added)
    if added.orchestration:
        return _open_orchestration(added.orchestration.slug)
    return back_to(request, "workflows", f"Imported {', '.join(added.workflow_ids)}.")


@require_POST
@signed_in(Role.ADMIN)
def new_orchestration(request: PageRequest) -> HttpResponse:
    if "example" not in request.POST:
        name, taken = _name(request), library.all_of(request.caller.workspace).filter(archived=False)
        refuse_namesake("an orchestration", name, taken.values_list("name", flat=True))
        return _add_orchestration(request, Graph.read({"name": name}), {})
    if request.POST["example"] not in catalogue.graphs():
        raise Http404
    return _open_added(request, keeping.add_bundle(request.caller, catalogue.read(request.POST["example"])))


@require_POST
@signed_in(Role.ADMIN)
def new_workflow(request: PageRequest) -> HttpResponse:
    name = _name(request)
    refuse_namesake("a workflow", name, (row.definition.name for row in workflows.all_of(request.caller.workspace)))
    return _add_workflow(request, name, Workflow())


@require_POST
@signed_in(Role.ADMIN)
def import_file(request: PageRequest) -> HttpResponse:
    if "file" not in request.FILES:
        raise InvalidDefinition("Choose a file.")
    bundle = bundles.read(request.FILES.getlist("file")[0].read())
    return _open_added(request, keeping.add_bundle(request.caller, bundle, only_once=True))


@require_POST
@signed_in(Role.ADMIN)
def duplicate_orchestration(request: PageRequest, orchestration_id: str) -> HttpResponse:
    row = library.get(request.caller.workspace, orchestration_id)
    graph = Graph.read(row.draft.written() | {"name": f"{(row.name or row.slug)[:240]} (copy)"})
    return _add_orchestration(request, graph, keeping.portable(row))


@require_POST
@signed_in(Role.ADMIN)
def duplicate_workflow(request: PageRequest, automation_id: str) -> HttpResponse:
    row = workflows.get(request.caller.workspace, automation_id)
    name = f"{(row.definition.name or automation_id)[:240]} (copy)"
    return _add_workflow(request, name, row.definition, bundles.draft_of(row))


@require_POST
@signed_in(Role.ADMIN)
def archive(request: PageRequest, orchestration_id: str) -> HttpResponse:
    return done(f"Archived {library.archive(request.caller, orchestration_id).name or orchestration_id}")


@require_POST
@signed_in(Role.ADMIN)
def delete_workflow(request: PageRequest, automation_id: str) -> HttpResponse:
    if users := listing.users_of(request.caller.workspace)[automation_id]:
        return refused(f"It is in use by {', '.join(user.name or user.slug for user in users)}.")
    workflows.delete(request.caller, automation_id)
    return done("Deleted")


def _download(name: str, text: str) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=f"{names.slug(name, 'export', '-')}.json")
    return HttpResponse(text, "application/json", headers={"Content-Disposition": disposition})


@require_GET
@signed_in()
def export_orchestration(request: PageRequest, orchestration_id: str) -> HttpResponse:
    row = library.get(request.caller.workspace, orchestration_id)
    return _download(orchestration_id, bundles.of_orchestration(row, keeping.portable(row)))


@require_GET
@signed_in()
def export_workflow(request: PageRequest, automation_id: str) -> HttpResponse:
    return _download(automation_id, bundles.of_workflow(workflows.get(request.caller.workspace, automation_id)))
