"""A sandbox that begins where a real goal once stood, and knows only what was known then."""

from collections.abc import Mapping
from functools import partial

from django.db.models import Count, Sum
from msgspec.structs import replace

from goals.kernel import codec
from goals.kernel import commands as c
from goals.kernel.case_state import Memory, Message, Pending
from goals.kernel.ledger import R
from goals.kernel.refusals import InvalidRequest
from goals.kernel.run_state import SETTLED, Job, StepState
from goals.kernel.sandbox import Generation, Sandbox
from goals.kernel.state import State
from goals.queries import case_queries
from goals.queries.goal_queries import GoalView
from goals.steps.work import History
from goals.store import memories
from goals.workers import reference
from orchestrations import limits
from orchestrations.spec.actions import SetAction
from orchestrations.spec.case_policy import MESSAGE, REPLY
from orchestrations.spec.documents import Json
from orchestrations.spec.plan import Plan
from orchestrations.spec.workflow import Step, item_in
from orchestrations.tenancy.actor import ENGINE


class Moment(Sandbox):
    def __init__(self, plan: Plan, real: GoalView) -> None:
        """Takes the conversation of a goal at a past cursor. The plan stands in for every version."""
        super().__init__(plan, real.now_ms)
        self.real, self._plan = real, plan
        self.began_with: State | None = None  # the state before its first event, where it goes on with a real run
        self._spoken_seqs: set[int] = set()
        if case_pk := real.stored.keys.case_pk:
            self._add_messages(_conversation_of(real))
            self.memories += _memories_of(real, case_pk)
            self._spoken_seqs = {one.seq for one in memories.spoken_between(case_pk, 0, real.last_seq)}

    def answer_afresh(self) -> None:
        """Opens the case at the plan's root, with nobody holding it, and has it take the messages that wait."""
        real, burst = self.real, self.waiting_messages()
        details = replace(real.case.details, taken_over=False, snoozed_until_ms=None)
        opening = c.OpenCase(
            details,
            metadata=real.read(real.state.metadata),
            fields=real.read(details.fields),
            summary=real.read(details.summary),
            tally=replace(real.case.tally, outbox=None),
            pending=Pending(burst[0].seq, self.now_ms, self.now_ms),
        )
        self._begin(opening, ENGINE)
        quiet_at_ms = self.now_ms + self.view().case.windows.quiet_ms
        while self.view().case.batch is None and self.tick_by(quiet_at_ms):
            pass

    def waiting_messages(self) -> list[Message]:
        """Lists the customer's last messages that had no answer, as many as a batch holds."""
        burst: list[Message] = []
        for message in reversed([one for one in self.conversation if one.type == MESSAGE][-limits.BATCH_EVENTS :]):
            if message.for_person or message.answered_by or message.dismissed_at_ms:
                break
            burst.insert(0, message)
        return burst

    def go_on(self) -> None:
        """Goes on with the real run under the plan, which works out its values again and keeps its other results."""
        state = codec.copy(self.real.state)
        run = state.run
        assert run is not None
        steps = self._plan.workflows[run.automation_id].steps
        run.steps = {step_id: step for step_id, step in run.steps.items() if _still_holds(step_id, step, steps)}
        run.note_change()
        run.repairs, state.runs = {}, {run.number: run}
        if state.case:
            state.case.clocks = {}  # the plan may have others, and no time passes here
        self.began_with = codec.copy(state)
        self.generations.append(Generation(state))
        self.execute(ENGINE, c.Tick())

    def history_for(self, job: Job) -> History | None:
        """Gives what a model is shown of the case."""
        if job.shown is None:
            return None
        view, last_seq = self.view(), job.shown[1]
        after_seq, case_pk = view.case.tally.summarized_seq, self.real.stored.keys.case_pk
        assert case_pk is not None
        own = {one.seq for one in self.conversation[self.real.last_seq :] if one.type == REPLY}
        spoken = [
            one for one in self.conversation[after_seq:last_seq] if one.seq in own or one.seq in self._spoken_seqs
        ]
        called = [one for one in self.memories if after_seq < one.after_seq <= last_seq]
        return reference.history_of(view, job, spoken, called, partial(reference.file_content, case_pk))

    # The lookup

    def plan(self, version: int) -> Plan:
        return self._plan

    def customer(self, address: str) -> dict[str, Json] | None:
        read: dict[str, Json] | None = self.real.read(self.real.case.customer)
        return read if read and read["address"] == address else self.real.lookup.customer(address)

    def value(self, digest: str) -> Json:
        return super().value(digest) if digest in self._values else self.real.lookup.value(digest)

    def record(self, kind: type[R], number: int) -> R | None:
        return super().record(kind, number) or (self.real.lookup.record(kind, number) if self.began_with else None)


def _still_holds(step_id: str, step: StepState, steps: Mapping[str, Step]) -> bool:
    """Says whether a real step's progress is taken over by a workflow with these steps."""
    item = item_in(step_id)
    if (defined := steps.get(item[0] if item else step_id)) is None:
        return False
    if item or step.status == "each":
        return defined.for_each is not None
    return not (step.status in SETTLED and isinstance(defined.action, SetAction))


def _conversation_of(real: GoalView) -> list[Message]:
    rows = case_queries.conversation(real).filter(seq__lte=real.last_seq)
    found = rows.aggregate(count=Count("seq"), size=Sum("size_bytes", default=0))
    if found["count"] > limits.BACKTEST_EVENTS or found["size"] > limits.BACKTEST_BYTES:
        most = f"{limits.BACKTEST_EVENTS:,} messages or {limits.BACKTEST_BYTES // limits.MIB} MiB"
        raise InvalidRequest(f"Up to there, this case holds more than the limit of {most}.")
    if found["count"] < real.last_seq:
        raise InvalidRequest("Part of this case's history is no longer kept.")
    return [_as_it_was(message, real) for message in case_queries.messages_in(rows)]


def _as_it_was(message: Message, real: GoalView) -> Message:
    oldest, had_answer = real.case.tally.oldest_unanswered, 0 < (message.answered_by or 0) <= real.last_seq
    was_waiting = oldest is not None and message.seq >= oldest.seq and not had_answer
    return replace(message, answered_by=None, dismissed_at_ms=None, moved_to=None) if was_waiting else message


def _memories_of(real: GoalView, case_pk: int) -> list[Memory]:
    """Loads what models had called by then. Their jobs' numbers are negated, since the sandbox's may be the same."""
    then = real.case.details.generation, real.state.cursor
    found = memories.between(case_pk, 0, real.last_seq)
    return [replace(one, job=-one.job) for one in found if (one.generation, one.cursor) <= then]
