"""All of a workspace's definitions at once, for `outlast pull`, `diff` and `apply`."""

from dataclasses import asdict
from typing import Any

from django.http import HttpResponse
from ninja import Router

from console.api.http import ApiRequest, answer
from goals.changes import applying
from orchestrations.spec import filed
from orchestrations.spec.graph import Graph
from orchestrations.spec.shapes import Id, Reason, Shape
from orchestrations.spec.workflow import Workflow

router = Router()


class Application(Shape):
    orchestrations: dict[Id, dict[str, Any]] = {}
    workflows: dict[Id, dict[str, Any]] = {}
    scenarios: dict[Id, dict[Id, dict[str, Any]]] = {}  # by orchestration
    pulled: dict[str, str] = {}
    force: bool = False
    publish: bool = False
    override_reason: Reason | None = None
    dry_run: bool = False

    def files(self) -> applying.Files:
        graphs = {
            name: Graph.read({field: value for field, value in document.items() if field != "orchestration_id"})
            for name, document in self.orchestrations.items()
        }
        flows = {name: Workflow.read(document | {"automation_id": name}) for name, document in self.workflows.items()}
        scenarios = {
            f"{owner}/{name}": filed.unnamed(filed.NamedScenario.read(document))
            for owner, documents in self.scenarios.items()
            for name, document in documents.items()
        }
        return applying.Files(graphs, flows, scenarios, None if self.force else self.pulled)


@router.get("")
def get_definitions(request: ApiRequest) -> HttpResponse:
    """Answers every draft that is not archived, its scenarios and every workflow, as files hold them.

    `tied_scenarios` names those that are left out, since they hold the words of a case.
    """
    return answer(applying.documents_of(request.auth.workspace))


@router.post("/apply")
def apply_definitions(request: ApiRequest, body: Application) -> HttpResponse:
    """Adds or changes the definitions, which are given by id, all or none. A 422 lists the `problems`."""
    outcome = applying.apply(
        request.auth, body.files(), publish=body.publish, override_reason=body.override_reason, dry_run=body.dry_run
    )
    if outcome.problems:
        refusal = {"error": "definitions_not_applied", "detail": outcome.problems[0].issue.message}
        return answer(refusal | {"problems": [asdict(problem) for problem in outcome.problems]}, 422)
    return answer({"changes": [asdict(change) for change in outcome.changes]})
