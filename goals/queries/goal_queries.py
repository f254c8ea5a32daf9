"""Reading goals. Every way in starts from the caller's workspace."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet

from goals import models, traces
from goals.kernel import ids
from goals.kernel.commands import IdempotencyKey
from goals.kernel.events import Entry
from goals.kernel.ledger import R
from goals.kernel.projection import RECORDS_SHOWN, Projection
from goals.kernel.refusals import CursorNotRetained, GoalNotFound, InvalidRequest, RunNotFound
from goals.kernel.run_state import Item, Run, StepState
from goals.kernel.state import Handoff, Hook, Record, State, Wait
from goals.kernel.turn import Turn
from goals.kernel.values import Value
from goals.store import reading
from goals.store.reading import GOAL_COLUMNS, StoredGoal, StoredLookup
from goals.webhooks.models import Trigger
from orchestrations.clock import now_ms
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.models import Workspace

TIMELINE_EVENTS = 100


class GoalView(Turn):
    """Shows a stored goal as one caller sees it, now or at a past cursor."""

    def __init__(self, caller: Caller, stored: StoredGoal, past: State | None = None) -> None:
        self._caller, self.stored, self._lookup = caller, stored, StoredLookup(stored.keys)
        super().__init__(past or stored.state, caller.actor, past.at_ms if past else now_ms(), self._lookup)

    def at(self, cursor: int) -> "GoalView":
        stored = self.stored
        if cursor < stored.retained_from_cursor:
            raise CursorNotRetained(f"This goal can be replayed from cursor {stored.retained_from_cursor} on.")
        if cursor > stored.state.cursor:
            raise InvalidRequest(f"`cursor` is past this goal's last event, which is {stored.state.cursor}.")
        return GoalView(self._caller, stored, reading.state_at(stored.keys.goal_pk, cursor))

    def entries(self, after: int, limit: int) -> list[Entry]:
        after = max(after, self.stored.retained_from_cursor - 1)
        return reading.entries(self.stored.keys.goal_pk, after, min(after + limit, self.state.cursor))

    def finished(self, kind: type[R], limit: int | None = None) -> list[R]:
        """Loads the runs, waits or handoffs that have left the state, oldest first. A limit keeps the latest."""
        return reading.records(self.stored.keys.goal_pk, kind, self.state, limit)

    def all_of(self, kind: type[R]) -> list[R]:
        """Loads the open and the finished records of a kind, with their large values."""
        found: list[R] = self.finished(kind)
        for record in self.state.open_records():
            if isinstance(record, kind):
                found.append(record)  # noqa: PERF401 - mypy cannot narrow to R inside a comprehension
        self.prefetch(found)
        return sorted(found, key=lambda record: record.number)

    def numbered(self, kind: type[R], numbers: set[int]) -> dict[int, R]:
        """Loads some of the goal's runs, waits or handoffs, open or finished, in one query."""
        found: dict[int, R] = {}
        for record in self.state.open_records():
            if isinstance(record, kind):
                found[record.number] = record
        finished = reading.numbered(self.stored.keys.goal_pk, kind, sorted(numbers - found.keys()))
        return found | {record.number: record for record in finished}

    def has_receipt(self, route: str, key: str) -> bool:
        return reading.receipt(self.state.goal_id, IdempotencyKey(route, key, "")) is not None

    def trigger_of(self, hook: Hook) -> Trigger | None:
        """Loads the trigger that a webhook wait listens to, unless it has been deleted."""
        found: Trigger | None = Trigger.objects.of(self._caller.workspace).filter(trigger_id=hook.trigger_id).first()
        return found

    def parent_title(self) -> str | None:
        return title_of(self._caller.workspace, self.state.parent.goal_id) if self.state.parent else None

    def count_children(self) -> int:
        """Counts the children that are still kept. In a replay, those that had started by then."""
        if not self.state.job_count:
            return 0
        children = models.Goal.objects.of(self._caller.workspace).filter(parent_id=self.state.goal_id)
        count: int = children.filter(created_at_ms__lte=self.now_ms).count()
        return count

    def prefetch(self, records: Iterable[Record]) -> None:
        self._lookup.prefetch(value for record in records for value in _values_in(record))


def _values_in(record: Record) -> list[Value]:
    if isinstance(record, Run):
        steps = record.steps.values()
        requests = [step.job.request for step in steps if step.job]
        return [record.input, *requests, *(value for step in steps for value in (step.output, *step.journal))]
    if isinstance(record, Item):
        return [record.output]
    return [record.artifact.value] if isinstance(record, Handoff) else [record.key, record.result]


def goal(caller: Caller, goal_id: str) -> GoalView:
    stored = reading.goal(caller.workspace.pk, goal_id)
    if stored is None:
        raise GoalNotFound(f"There is no goal `{goal_id}`.")
    return GoalView(caller, stored)


def title_of(workspace: Workspace, goal_id: str) -> str | None:
    """Finds a goal's title, unless it has been deleted."""
    found: str | None = (
        models.Goal.objects.of(workspace).filter(goal_id=goal_id).values_list("title", flat=True).first()
    )
    return found


def listed(workspace: Workspace) -> QuerySet[models.Goal]:
    """Lists goals, newest first. It leaves out workflows that were run alone, though they are goals too."""
    rows: QuerySet[models.Goal] = models.Goal.objects.of(workspace)
    return rows.filter(standalone=False).order_by("-pk")


def views(caller: Caller, rows: QuerySet[models.Goal]) -> list[GoalView]:
    return [GoalView(caller, StoredGoal.from_row(row)) for row in rows.values_list(*GOAL_COLUMNS)]


def projection(caller: Caller, goal_id: str, cursor: int | None = None, limit: int = TIMELINE_EVENTS) -> Projection:
    """Loads a goal's projection. One cursor bounds every row that it reads, so it is consistent without a lock."""
    view = goal(caller, goal_id)
    stored, live_cursor = view.stored, view.state.cursor
    if cursor is not None:
        view = view.at(cursor)
    waits, handoffs = view.finished(Wait, RECORDS_SHOWN), view.finished(Handoff, RECORDS_SHOWN)
    view.prefetch([*waits, *handoffs, *view.state.runs.values()])
    return Projection(
        view=view,
        is_replay=cursor is not None,
        live_cursor=live_cursor,
        retained_from_cursor=stored.retained_from_cursor,
        finished_runs=reading.run_outlines(stored.keys.goal_pk, view.state, RECORDS_SHOWN),
        finished_waits=waits,
        finished_handoffs=handoffs,
        timeline=view.entries(view.state.cursor - limit, limit),
        timeline_limit=limit,
    )


def run(caller: Caller, run_id: str) -> tuple[GoalView, Run]:
    goal_id, number = ids.parse("run", run_id) or ("", 0)
    if stored := reading.goal(caller.workspace.pk, goal_id):
        view = GoalView(caller, stored)
        if found := view.record(Run, number):
            return view, found
    raise RunNotFound(f"There is no run `{run_id}`.")


@dataclass(frozen=True)
class OpenJob:
    view: Turn
    run: Run
    step_id: str
    step: StepState

    @property
    def tracing(self) -> dict[str, str]:
        """Gives the `traceparent` of the attempt, if traces are on."""
        spans, goal_id = traces.spans(), self.view.state.goal_id
        return {"traceparent": spans.traceparent(goal_id, self.run.number, self.step_id, self.step)} if spans else {}

    @staticmethod
    def find(view: Turn, number: int) -> "OpenJob | None":
        jobs = (OpenJob(view, *job) for job in view.state.open_jobs())
        return next((job for job in jobs if job.step.job and job.step.job.number == number), None)


def open_tasks(caller: Caller, limit: int, *, goal_id: str | None = None, queue: str | None = None) -> list[OpenJob]:
    """Lists the open tasks, oldest first, held or not."""
    rows = models.Due.objects.of(caller.workspace).filter(kind="task").exclude(queue="")
    if goal_id is not None:
        rows = rows.filter(goal__goal_id=goal_id)
    if queue is not None:
        rows = rows.filter(queue=queue)
    due = list(rows.order_by("at_ms", "goal", "number").values_list("goal__pk", "number")[:limit])
    owners = models.Goal.objects.of(caller.workspace).filter(pk__in={goal_pk for goal_pk, _ in due})
    by_pk = {view.stored.keys.goal_pk: view for view in views(caller, owners)}
    return list(filter(None, (OpenJob.find(by_pk[goal_pk], number) for goal_pk, number in due if goal_pk in by_pk)))
