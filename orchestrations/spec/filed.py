"""A definition as a file holds it: with its id, and without the pins and times that a server adds."""

from typing import Literal, TypeAlias

from orchestrations.spec.documents import Json, digest
from orchestrations.spec.graph import Graph
from orchestrations.spec.scenario import Scenario
from orchestrations.spec.shapes import Id
from orchestrations.spec.workflow import Workflow

Kind: TypeAlias = Literal["orchestrations", "workflows", "scenarios"]
Filed: TypeAlias = Graph | Workflow | Scenario


class NamedGraph(Graph):
    orchestration_id: Id | None = None


class NamedScenario(Scenario):
    orchestration_id: Id | None = None
    scenario_id: Id | None = None


SHAPES: dict[Kind, type[NamedGraph | Workflow | NamedScenario]] = {
    "orchestrations": NamedGraph,
    "workflows": Workflow,
    "scenarios": NamedScenario,
}
ID_FIELDS: dict[Kind, tuple[str, ...]] = {
    "orchestrations": ("orchestration_id",),
    "workflows": ("automation_id",),
    "scenarios": ("orchestration_id", "scenario_id"),
}


def name_in(document: Json, kind: Kind) -> str:
    """Gives a definition's id. A scenario's is `orchestration_id/scenario_id`, and no id holds a slash of its own."""
    return "/".join(document[field] for field in ID_FIELDS[kind])


def unnamed(scenario: Filed) -> Scenario:
    return Scenario.read({name: it for name, it in scenario.written().items() if name not in ID_FIELDS["scenarios"]})


def document_of(definition: Filed, name: str) -> dict[str, Json]:
    written = definition.written()
    for node in written.get("nodes", []):
        node.pop("pinned_definition_hash", None)
    kept = {field: value for field, value in written.items() if field not in ("created_at_ms", "updated_at_ms")}
    if isinstance(definition, Scenario):
        ids = dict(zip(ID_FIELDS["scenarios"], name.split("/"), strict=True))
    else:
        ids = {ID_FIELDS["workflows" if isinstance(definition, Workflow) else "orchestrations"][0]: name}
    return ids | kept | ids


def digest_of(definition: Filed, name: str) -> str:
    return digest(document_of(definition, name))[:32]
