"""Makes one attempt at an `http`, `agent` or `mcp` step: claims it, does it outside any lock, and reports."""

import logging
import secrets
import time
from dataclasses import dataclass, replace
from functools import partial

from django.db import transaction

from goals import engine
from goals.kernel import commands as c
from goals.kernel import ids, journal
from goals.kernel.agenda import agenda
from goals.kernel.refusals import TaskConflict
from goals.kernel.rules import jobs
from goals.kernel.services import RETRIED
from goals.kernel.turn import Turn
from goals.kernel.values import NO_USAGE, Usage
from goals.models import Due
from goals.queries.goal_queries import OpenJob
from goals.steps import agent, http, mcp
from goals.steps.chat import Model
from goals.steps.probe import Verdict, probe
from goals.steps.work import Failed, History, ProgressRecorder, Released, Result, Work
from goals.store import reading
from goals.store.due import Found
from goals.workers import gates, reference
from goals.workers.leases import LEASE_MS, Lease, renewer
from goals.workers.pool import in_turn, patiently, release_connection
from orchestrations.clock import now_ms
from orchestrations.spec.actions import AgentAction, HttpAction, McpAction
from orchestrations.spec.documents import Json, storable
from orchestrations.tenancy import connections
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import ENGINE
from orchestrations.tenancy.models import Connection

CHECK_AFTER_S = LEASE_MS / 2_000

_STOPS = {
    "cancelled": "The run was cancelled",
    "paused": "The goal was paused",
    "budget_spent": "The budget ran out",
}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class HeldJob:
    workspace_pk: int
    goal_id: str
    job: int
    lease: str

    def execute(self, command: c.Command) -> engine.Committed:
        return engine.execute_as(ENGINE, self.workspace_pk, self.goal_id, command)

    def require_lease(self) -> None:
        self.execute(c.RenewLease(self.job, self.lease))


@dataclass
class Pace:
    """Spaces an attempt's calls. The first, to the step's own service, was booked with its claim."""

    workspace_pk: int
    booked: list[str]

    def __call__(self, connection: Connection, left_ms: int) -> None:
        if connection.name in self.booked:
            self.booked.clear()
            return
        wait_ms = patiently(partial(gates.book_call, self.workspace_pk, connection.name, left_ms))
        if wait_ms >= left_ms:
            raise _AtItsLimit(f"`{connection.name}` is at its limit of calls a minute.", True, True, wait_ms)
        time.sleep(wait_ms / 1000)


class _AtItsLimit(Failed):
    """The step waits as it does in an outage, though the service is well."""


def attempt(row: Found) -> None:
    held = HeldJob(row.workspace_pk, row.goal_id, row.number, secrets.token_urlsafe(18))
    with renewer.keeping(Lease(row.goal_pk, jobs.fingerprint(held.lease))):
        claimed_at_s = time.monotonic()
        with in_turn():
            claimed = _claim(held, row)
        if claimed is None:
            return
        view, called = claimed
        down_for_ms = max((service.down_for_ms(row.at_ms, now_ms()) for service in called), default=0)
        names = [service.name for service in called]
        try:
            work = replace(patiently(partial(_work, held, view)), pace=Pace(row.workspace_pk, names[:1]))
            if time.monotonic() - claimed_at_s > CHECK_AFTER_S:
                # After a freeze or an outage, a person may have had the step repeated. This raises if it is not ours.
                patiently(held.require_lease)
            outcome = outcome_of(work)
            patiently(partial(_tell_gates, row.workspace_pk, names, outcome))
            patiently(partial(held.execute, report_on(held.job, held.lease, outcome, down_for_ms)))
        except Released:
            patiently(partial(gates.note_answers, row.workspace_pk, names[:1]))
        except TaskConflict as conflict:
            logger.warning("A step of %s has gone on without this attempt: %s", row.goal_id, conflict)


@transaction.atomic
def _claim(held: HeldJob, row: Found) -> tuple[Turn, list[gates.Service]] | None:
    """Claims a step if its services have room. The kernel checks the conversation now, however long it has waited."""
    goal = reading.lock_goal(held.workspace_pk, held.goal_id)
    if goal is None or not any(due.kind == "effect" and due.number == held.job for due in agenda(goal.state)):
        return None
    if (known := gates.admit(held.workspace_pk, row.queue, row.at_ms)) is None:
        return None
    # The executor keeps to `timeout_ms` itself, and knows better than the kernel whether anything was sent.
    done = engine.apply(goal, c.ClaimJob(held.job, held.lease, LEASE_MS, LEASE_MS, has_heartbeat=True), ENGINE)
    return None if done.refusal else (done.view, [one for one in known.of(row.queue) if one.name != RETRIED])


@transaction.atomic
def lose(row: Found) -> None:
    """Gives up on the attempt of a worker whose heartbeat has stopped."""
    goal = reading.lock_goal(row.workspace_pk, row.goal_id)
    lapsed = Due.objects.filter(goal=row.goal_pk, kind="lease", number=row.number, leased_until_ms__lte=now_ms())
    found = lapsed.filter(at_ms__lte=now_ms()).select_for_update().first()
    if goal and found and not renewer.holds(Lease(row.goal_pk, found.lease)):
        engine.apply(goal, c.LoseJob(row.number), ENGINE)


def _tell_gates(workspace_pk: int, names: list[str], outcome: Result | Failed) -> None:
    if isinstance(outcome, Result):
        gates.note_answers(workspace_pk, names)
    elif names and outcome.is_outage:
        gates.note_outage(workspace_pk, outcome.service or names[0], outcome)
    elif outcome.http_status or outcome.usage != NO_USAGE or not outcome.did_nothing:
        gates.note_answers(workspace_pk, [outcome.service] if outcome.service else names[:1])


def try_connection(caller: Caller, name: str) -> Verdict:
    found = connections.get(caller, name)
    release_connection()
    verdict = probe(found)
    if verdict.ok:
        connections.note_tools(found, verdict.tools)
    return verdict


def _work(held: HeldJob, view: Turn) -> Work:
    found = OpenJob.find(view, held.job)
    assert found is not None
    assert found.step.job is not None
    effect_key, history = ids.of("effect", held.goal_id, held.job), reference.history_for(view, found.step.job)
    work = work_for(found, held.workspace_pk, effect_key, partial(_record, held), history)
    return replace(work, tracing=found.tracing)


def work_for(
    found: OpenJob, workspace_pk: int, effect_key: str, record: ProgressRecorder, history: History | None
) -> Work:
    view = found.view
    assert found.step.job is not None
    return Work(
        step=view.step(found.run, found.step_id),
        request=view.read(found.step.job.request),
        effect_key=effect_key,
        attempt=found.step.attempt,
        goal_objective=view.state.objective,
        connections=connections.for_steps(workspace_pk),
        journal=[view.read(entry) for entry in found.step.journal],
        record=record,
        needs_prices=view.state.policy.max_cost_nano_usd is not None and view.plan.needs_prices,
        history=history,
        articles=reference.StoredArticles(workspace_pk),
    )


def outcome_of(work: Work, model_for: agent.ModelFor = Model) -> Result | Failed:
    try:
        return _perform(work, model_for)
    except Failed as failure:
        return failure
    except (TaskConflict, Released):
        raise
    except Exception:
        logger.exception("The step with the effect key %s broke off", work.effect_key)
        return Failed("Outlast failed on this step. The server's log has the cause.", did_nothing=False)


def report_on(job: int, lease: str, outcome: Result | Failed, down_for_ms: int = 0) -> c.CompleteJob | c.FailJob:
    if isinstance(outcome, Result):
        return c.CompleteJob(job, lease, outcome.output, outcome.usage)
    return c.FailJob(
        job,
        lease,
        storable(outcome.error),
        retryable=outcome.retryable,
        did_nothing=outcome.did_nothing,
        retry_after_ms=outcome.retry_after_ms,
        usage=outcome.usage,
        postponed=outcome.postponed,
        http_status=outcome.http_status,
        outage_ms=down_for_ms if outcome.is_outage or isinstance(outcome, _AtItsLimit) else None,
    )


def _perform(work: Work, model_for: agent.ModelFor) -> Result:
    match action := work.step.action or AgentAction(kind="agent"):
        case HttpAction():
            return http.perform(work, action)
        case McpAction():
            return mcp.perform(work, action)
        case AgentAction():
            return agent.perform(work, action, model_for)
    raise AssertionError(f"A {action.kind} step is not an effect.")


def _record(held: HeldJob, entry: Json, usage: Usage = NO_USAGE) -> Json:
    def commit() -> tuple[str, Json]:
        done = held.execute(c.RecordProgress(held.job, held.lease, entry, usage))
        found = OpenJob.find(done.view, held.job) if entry["type"] == "tool_started" else None
        return done.outcome.word, done.view.read(found.step.journal[-1]) if found and found.step.journal else entry

    word, kept = patiently(commit)
    stop_if_told(word)
    return kept


def stop_if_told(word: str) -> None:
    """Raises if the kernel's answer to a journal's entry is that the worker must stop."""
    if word == journal.RELEASED:
        raise Released
    if cause := _STOPS.get(word):
        raise Failed(f"{cause} before the model had finished.", retryable=True, postponed=True)
