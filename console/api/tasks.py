"""Steps that an outside worker or a person does."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

from django.http import HttpResponse
from ninja import Router
from ninja.errors import AuthenticationError
from pydantic import Field

from console.api.http import ApiRequest, Limit, answer, answer_exception, caller_now, clamped
from console.api.wire import results
from console.server.responses import LongPoll
from goals.batching import batches, shared_commits
from goals.kernel import commands as c
from goals.kernel import ids
from goals.kernel.permissions import authorize
from goals.kernel.refusals import GoalNotFound, InvalidRequest, TaskNotFound
from goals.kernel.values import NO_USAGE, Usage, to_nano_usd
from goals.live import topics
from goals.queries import goal_queries
from goals.workers import claims
from goals.workers.pool import OUTAGE
from orchestrations import limits
from orchestrations.spec import documents
from orchestrations.spec.documents import Json, oversize
from orchestrations.spec.shapes import Key, Shape, Word
from orchestrations.tenancy.access import Caller

router = Router()

LONGEST_POLL_MS = 30_000
TASKS_AT_ONCE = 100


class NextClaim(Shape):
    queue: Key = "default"
    lease_ms: Annotated[int, Field(ge=1, le=limits.DURATION_MS)] = 60_000


class Claim(NextClaim):
    wait_ms: Annotated[int, Field(ge=0)] = 0


class Spent(Shape):
    total_tokens: Annotated[int, Field(ge=0, le=10**12)] = 0
    cost_usd: Annotated[float, Field(ge=0, le=limits.COST_USD)] = 0.0


class Held(Shape):
    lease: Word | None = None


class Report(Held):
    usage: Spent | None = None

    def spent(self) -> Usage:
        return Usage(self.usage.total_tokens, to_nano_usd(self.usage.cost_usd)) if self.usage else NO_USAGE


class Output(Report):
    output: Json = None


class Result(Output):
    claim: NextClaim | None = None


class Completed(Output):
    task_id: Word


class Claims(Claim):
    count: Annotated[int, Field(ge=1, le=TASKS_AT_ONCE)] = 1


class Exchange(Shape):
    completed: Annotated[list[Completed], Field(max_length=TASKS_AT_ONCE)] = []
    claim: Claims | None = None


class Failure(Report):
    error: str = "The task failed."
    retryable: bool = True
    did_nothing: bool = False


@router.get("")
def list_tasks(
    request: ApiRequest, goal_id: str | None = None, queue: str | None = None, limit: Limit = 100
) -> HttpResponse:
    """Answers `{tasks, count}`: the open ones, oldest first, held or not."""
    found = goal_queries.open_tasks(request.auth, clamped(limit, 500), goal_id=goal_id, queue=queue)
    return answer({"tasks": [results.task(job) for job in found], "count": len(found)})


@router.post("/claim")
def claim_task(request: ApiRequest, body: Claim) -> HttpResponse:
    """Answers `{task}` with its `lease`, or `{task: null}` after waiting up to `wait_ms` (30,000 at most)."""
    return _claiming(request, body, 1, lambda tasks: {"task": tasks[0] if tasks else None})


@router.post("/batch")
def exchange_tasks(request: ApiRequest, body: Exchange) -> HttpResponse:
    """Completes several tasks and claims several, with one flush to disk for each of the two.

    Answers `{results, tasks}`. Each result is what `/complete` would answer, or has its `status`, `error` and `detail`.
    A call that completes anything does not wait for tasks.
    """
    authorize(request.auth.actor, c.ClaimJob)
    reports = _completed(request, body.completed)
    if body.claim is None:
        return answer({"results": reports, "tasks": []})
    claim = body.claim.model_copy(update={"wait_ms": 0}) if reports else body.claim
    return _claiming(request, claim, claim.count, lambda tasks: {"results": reports, "tasks": tasks})


def _completed(request: ApiRequest, completed: list[Completed]) -> list[Json]:
    orders: dict[int, batches.Order] = {}
    for place, one in enumerate(completed):
        with suppress(InvalidRequest):  # which it meets again below
            orders[place] = _completion(one.task_id, one)
    done = batches.execute_on_free_goals(request.auth.actor, request.auth.workspace.pk, list(orders.values()))
    together, reports = dict(zip(orders, done, strict=True)), []
    for place, one in enumerate(completed):
        try:
            if committed := together.get(place):
                reports.append(results.reported(one.task_id, committed.or_raise()))
            else:
                reports.append(_report(request, one.task_id, *_completion(one.task_id, one)))
        except OUTAGE:
            raise
        except Exception as raised:  # noqa: BLE001 - one task's trouble is no other's
            refusal = answer_exception(request, raised)
            reports.append({"task_id": one.task_id, "status": refusal.status_code, **documents.parse(refusal.content)})
    return reports


def _claiming(request: ApiRequest, claim: Claim, count: int, body: Callable[[list[Json]], Json]) -> HttpResponse:
    if (tasks := _claim(request.auth, claim, count)) or not claim.wait_ms:
        return answer(body(tasks))

    def attempt() -> HttpResponse | None:
        try:
            if (caller := caller_now(request)) is None:
                raise AuthenticationError
            tasks = _claim(caller, claim, count)
        except Exception as raised:  # noqa: BLE001 - this runs outside the API's own handler
            return answer_exception(request, raised)
        return answer(body(tasks)) if tasks else None

    queue = topics.queue(request.auth.workspace.pk, claim.queue)
    return LongPoll([queue], attempt, min(claim.wait_ms, LONGEST_POLL_MS), lambda: answer(body([])))


def _claim(caller: Caller, claim: NextClaim, count: int) -> list[Json]:
    asked = caller, claim.queue, claim.lease_ms
    claimed = shared_commits.claim_task(*asked) if count == 1 else claims.claim_tasks(*asked, count)
    return [results.task(*one) for one in claimed]


@router.post("/{task_id}/complete")
def complete_task(request: ApiRequest, task_id: str, body: Result) -> HttpResponse:
    """Completes a task. `outcome` is `completed`, or `rejected` where the output misses the step's schema.

    A rejection is a failed attempt. With `claim`, it also answers the worker's next `task`, or null, which spares a
    round trip for each.
    """
    result = _report(request, task_id, *_completion(task_id, body))
    if body.claim:
        result["task"] = next(iter(_claim(request.auth, body.claim, 1)), None)
    return answer(result)


def _completion(task_id: str, body: Output) -> batches.Order:
    if too_large := oversize("`output`", body.output):
        raise InvalidRequest(too_large)
    goal_id, job = _located(task_id)
    return batches.Order(goal_id, c.CompleteJob(job, body.lease, body.output, body.spent()))


@router.post("/{task_id}/fail")
def fail_task(request: ApiRequest, task_id: str, body: Failure) -> HttpResponse:
    """Fails a task's attempt.

    An acting task is then uncertain, unless `did_nothing` says that the attempt plainly changed nothing.
    """
    goal_id, job = _located(task_id)
    failure = c.FailJob(job, body.lease, body.error, body.retryable, body.did_nothing, usage=body.spent())
    return answer(_report(request, task_id, goal_id, failure))


@router.post("/{task_id}/heartbeat")
def renew_lease(request: ApiRequest, task_id: str, body: Held) -> HttpResponse:
    """Makes the lease last for another `lease_ms`."""
    goal_id, job = _located(task_id)
    return answer(_report(request, task_id, goal_id, c.RenewLease(job, body.lease)))


def _located(task_id: str) -> tuple[str, int]:
    return ids.parse("task", task_id) or ("", 0)


def _report(request: ApiRequest, task_id: str, goal_id: int | str, command: c.Command) -> Json:
    try:
        done = shared_commits.execute(request.auth, str(goal_id), command)
    except GoalNotFound:
        raise TaskNotFound("There is no such task.") from None
    return results.reported(task_id, done)
