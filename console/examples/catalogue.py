"""The examples. This folder holds them as `outlast pull` would, so `outlast test` and `apply` take it as it is."""

from functools import cache
from pathlib import Path

from django.db import transaction

from console.folders.reading import read_file
from goals.changes.scenarios import keeping
from orchestrations import bundles, library
from orchestrations.spec import filed
from orchestrations.spec.graph import Graph
from orchestrations.tenancy.access import Caller

FOLDER = Path(__file__).parent


@cache
def graphs() -> dict[str, Graph]:
    """Returns the example graphs, by the name that `read` takes."""
    files = (read_file(path, "orchestrations") for path in (FOLDER / "orchestrations").glob("*.yaml"))
    found = {file.id: file.definition for file in files if isinstance(file.definition, Graph)}
    return dict(sorted(found.items()))


@cache
def read(name: str) -> bundles.Bundle:
    graph = graphs()[name]
    used = dict.fromkeys(node.automation_id for node in graph.workflow_nodes)
    workflows = [read_file(FOLDER / "workflows" / f"{each}.yaml", "workflows").definition for each in used]
    scenarios = {
        path.stem: read_file(path, "scenarios") for path in sorted((FOLDER / "scenarios" / name).glob("*.yaml"))
    }
    return bundles.Bundle.read(
        {
            "orchestration": graph.written(),
            "workflows": [workflow.written() for workflow in workflows],
            "scenarios": {stem: filed.unnamed(file.definition).written() for stem, file in scenarios.items()},
        }
    )


@transaction.atomic
def publish(caller: Caller, name: str) -> None:
    added = keeping.add_bundle(caller, read(name)).orchestration
    assert added is not None
    library.publish(caller, added.slug, note="The example, as it comes.")
