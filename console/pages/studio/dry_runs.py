"""Tries a transition against the draft, without a goal."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from console.accounts.guard import PageRequest, signed_in
from orchestrations import library
from orchestrations.spec.dry_run import dry_run

_OBJECTIONS = {
    "unknown_source_node": "There is no such node.",
    "transition_key_not_allowed": "The node does not allow the key “{0.transition_key}”.",
    "no_matching_edge": "No edge leaves the node with the key “{0.transition_key}”.",
    "artifact_required": "The edge needs an artifact of type “{0.expected}”.",
    "artifact_type_mismatch": "The edge carries “{0.expected}”, not “{0.provided}”.",
}


@require_GET
@signed_in()
def dialog(request: PageRequest, orchestration_id: str) -> HttpResponse:
    row = library.get(request.caller.workspace, orchestration_id)
    graph, asked = row.draft, request.GET
    source, key = asked.get("source", graph.root_node_id), asked.get("key", "")
    artifact_type = asked.get("type", "").strip()
    context: dict[str, object] = {
        "orchestration": row,
        "nodes": [node for node in graph.nodes if node.kind != "terminal"],
        "keys": [edge.transition_key for edge in graph.edges if edge.from_node_id == source],
        "source": source,
        "key": key,
        "type": artifact_type,
    }
    if key:
        result = dry_run(graph, source, key.strip(), artifact_type or None)
        context |= {"result": result, "objections": [_OBJECTIONS[it.code].format(it) for it in result.objections]}
    return render(request, "studio/dry_run.html#form" if "source" in asked else "studio/dry_run.html", context)
