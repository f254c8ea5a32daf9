"""The examples: each is one JSON file here, an orchestration with its workflows."""

from pathlib import Path

from django.db import transaction

from orchestrations import library, workflows
from orchestrations.spec import documents
from orchestrations.spec.graph import Graph
from orchestrations.spec.workflow import Workflow
from orchestrations.tenancy.access import Caller

FOLDER = Path(__file__).parent


@transaction.atomic
def publish(caller: Caller, name: str) -> None:
    example = documents.parse((FOLDER / f"{name}.json").read_bytes())
    for workflow in example["workflows"]:
        workflows.create(caller, Workflow.read(workflow))
    orchestration_id = example["orchestration"].pop("orchestration_id")
    library.create(caller, orchestration_id, Graph.read(example["orchestration"]))
    library.refresh_pins(caller, orchestration_id)
    library.publish(caller, orchestration_id, note="The example, as it comes.")
