from django.http import HttpResponse
from ninja import Router

from console.api.http import ApiRequest, answer
from console.api.wire.records import Records
from goals import queries

router = Router()


@router.get("/runs/{run_id}")
def get_run(request: ApiRequest, run_id: str) -> HttpResponse:
    """Answers `{run}`, with its checkpoint."""
    view, run = queries.run(request.auth, run_id)
    return answer({"run": Records(view, request.auth.workspace).automation_run(run)})
