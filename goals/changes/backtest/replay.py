"""Feeds a recording to a plan. Steps take as long as they took; people and callers act when they did, or as soon
after as the plan gets there. Where it needs something that was never recorded, it stops and says so."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from goals.changes.backtest import work
from goals.changes.backtest.course import Course, Need
from goals.changes.backtest.inputs import MeetLimit, Unknown
from goals.changes.backtest.recording import Cue, Recording
from goals.changes.backtest.work import Attempt, Move, Work
from goals.kernel import codec, moves
from goals.kernel import commands as c
from goals.kernel.decide import Decision
from goals.kernel.run_state import Job, Run
from goals.kernel.sandbox import Sandbox
from goals.kernel.turn import Turn
from orchestrations import limits
from orchestrations.errors import Refusal
from orchestrations.spec.documents import Json
from orchestrations.spec.plan import Plan
from orchestrations.tenancy.actor import ENGINE, Actor, Role


@dataclass(frozen=True)
class Replayed:
    course: Course
    gap: str | None = None  # why it could not be played to the end
    stuck: str | None = None  # why it ends up waiting for a person to mend something
    can_ask_model: bool = False  # the gap is a model's answer to a request that has changed


class _Gap(Exception):
    pass


class _OtherPrompt(_Gap):
    pass


class _Next(NamedTuple):
    at_ms: float
    order: float
    do: Callable[[], None]


@dataclass
class _Following:
    """An open job of the replay, and the recorded attempt that stands in for its worker."""

    title: str
    attempt: Attempt
    moves: deque[Move]
    shift_ms: int


class _Box(Sandbox):
    """Every version is the plan under test, under the number that the real goal had at that time."""

    def __init__(self, plan: Plan, recording: Recording) -> None:
        super().__init__(plan, recording.started_at_ms)
        self._under_test, self._versions, self.plans = plan, recording.versions, {}
        self._recording = recording

    def plan(self, version: int) -> Plan:
        if version not in self.plans:
            plan = self._under_test
            self.plans[version] = Plan(
                plan.orchestration_id, version, plan.graph, plan.workflows, default_model=plan.default_model
            )
        return self.plans[version]

    def latest_version(self) -> int:
        return self._versions[bisect_right(self._versions, self.now_ms, key=lambda since: since[0]) - 1][1]

    def customer(self, address: str) -> dict[str, Json] | None:
        return self._recording.customer_at(address, self.now_ms)

    def begin(self, command: c.Start | c.OpenCase, actor: Actor) -> None:
        self._begin(command, actor)

    def apply_limit(self, reason: str) -> None:
        turn = Turn(codec.copy(self.state), ENGINE, self.now_ms, self)
        moves.apply_limit(turn, reason)
        self._keep(Decision(turn.state, turn.ledger), c.Tick(), ENGINE)
        self.execute(ENGINE, c.Tick())


def replay(recording: Recording, plan: Plan) -> Replayed:
    player = _Player(recording, plan)
    try:
        player.play()
    except _Gap as gap:
        return Replayed(player.course, gap=str(gap), can_ask_model=isinstance(gap, _OtherPrompt))
    return Replayed(player.course, stuck=why_stuck(player.box.view()))


def why_stuck(view: Turn) -> str | None:
    state = view.state
    if state.pause and state.pause.cause in ("limit", "edge"):
        return f"It would be paused. {state.pause.reason}"
    if state.run and state.ending is None:
        for step_id, step in state.run.steps_in("failed", "uncertain").items():
            return f"“{view.step(state.run, step_id).title}” would fail. {step.failures[-1].error}"
    return None


class _Player:
    def __init__(self, recording: Recording, plan: Plan) -> None:
        self.recording, self.box = recording, _Box(plan, recording)
        self.course = Course(self.box.conversation)
        self._cues = deque(recording.cues)
        self._held = {stay: list(cues) for stay, cues in recording.held_cues.items()}
        self._unused: dict[str, list[Work]] = {}
        for done in recording.work:
            self._unused.setdefault(done.step_id, []).append(done)
        self._attempts: dict[int, Iterator[Attempt]] = {}  # by job
        self._following: dict[tuple[int, int], _Following] = {}  # by job and attempt
        self._needed_since_ms: dict[Need, int] = {}
        self._generation = self._cursor = self._continued = 0  # how far the course has been read

    def play(self) -> None:
        try:
            self.box.begin(self.recording.first, Actor(self.recording.started_by, Role.ADMIN))
        except Refusal as refusal:
            raise _Gap(f"It could not start. {refusal.detail}") from None
        while True:
            self._catch_up()
            coming = min(self._coming(), key=lambda one: one[:2], default=None)
            tick_ms = self._tick_ms()
            if coming is None or tick_ms < coming.at_ms or (tick_ms == coming.at_ms and self._ticks_before(coming)):
                coming = _Next(tick_ms, 0, self._tick)
            if coming.at_ms > self.recording.until_ms:
                return
            self.box.now_ms = int(coming.at_ms)
            coming.do()

    # Time

    def _tick(self) -> None:
        self.box.execute(ENGINE, c.Tick())

    def _tick_ms(self) -> float:
        box, yields = self.box, self.recording.yields
        if box.state.yielded:
            same = self._continued < len(yields) and yields[self._continued][0] == box.state.at_ms
            return yields[self._continued][1] if same else box.now_ms
        due_ms = box.next_due_ms()
        return math.inf if due_ms is None else max(box.now_ms, self.recording.fired_at_ms(due_ms))

    def _ticks_before(self, coming: _Next) -> bool:
        if self.box.state.yielded:
            return coming.order == math.inf or self.recording.continuing.get(int(coming.order)) != self._continued
        return coming.order not in self.recording.at_the_end

    def _catch_up(self) -> None:
        box = self.box
        while True:
            for entry in box.generations[self._generation].entries[self._cursor :]:
                self.course.follow(entry, box)
                self._cursor = entry.cursor
                self._continued += entry.event.name == "goal.continued"
            if self._generation == len(box.generations) - 1:
                break
            self._generation, self._cursor, self._attempts, self._following = self._generation + 1, 0, {}, {}
        if box.event_count > 2 * limits.BACKTEST_EVENTS:
            raise _Gap(f"It would take more than the limit of {2 * limits.BACKTEST_EVENTS:,} events.")

    def _coming(self) -> Iterator[_Next]:
        now_ms, state = self.box.now_ms, self.box.state
        if self._cues:
            cue = self._cues[0]
            yield _Next(max(cue.at_ms, now_ms), cue.order, self._give_next_cue)
        if state.ending:
            return
        for stay in {self.course.stay, *(self.course.run_stays[run] for run in state.runs)}:
            held = self._held.get(stay, [])
            if ready := next((cue for cue in held if cue.input.make(self.box, self.course)), None):
                yield _Next(max(ready.at_ms, now_ms), ready.order, partial(self._give_held, held, ready))
        for run, step_id, step in state.open_jobs():
            assert step.job is not None
            if (key := (step.job.number, step.attempt)) not in self._following:
                self._following[key] = self._follow(run, step_id, step.job)
            yield from self._coming_for_job(step.job.number, self._following[key])
        for need, words in self.course.needs(state).items():
            yield from self._coming_for_need(need, words)

    def _give_up(self, at_ms: int, why: str) -> _Next:
        """Plans to stop the replay after all else of that millisecond, which may yet make that needless."""

        def stop() -> None:
            raise _Gap(why)

        return _Next(max(self.recording.fired_at_ms(at_ms), self.box.now_ms), math.inf, stop)

    # Senders, people and callers

    def _give_next_cue(self) -> None:
        """Gives the next timed input. A refusal, as of a reply to a closed case, shows as a difference."""
        self._give(self._cues.popleft())

    def _give_held(self, held: list[Cue], cue: Cue) -> None:
        held.remove(cue)
        if refusal := self._give(cue):
            raise _Gap(f"What {cue.actor or 'a sender'} did at {self._here()} would be refused. {refusal.detail}")

    def _give(self, cue: Cue) -> Refusal | None:
        command = cue.input.make(self.box, self.course)
        if isinstance(command, Unknown):
            raise _Gap(f"What {command.actor} did (`{command.event_name}`) cannot be replayed.")
        if isinstance(command, MeetLimit):
            self._meet_limit(command)
        elif command:
            refusal = self.box.execute(self._actor_of(cue), command).refusal
            return refusal if self.box.state.is_moving else None  # a limit refuses too, and has then been applied
        return None

    def _actor_of(self, cue: Cue) -> Actor:
        """Roles are not logged. They matter only at an edge with a new condition, which a service cannot overrule."""
        if cue.input.unless_guarded:
            key, recorded_when = cue.input.unless_guarded
            edge = self.box.view().plan.edge_named(self.box.state.visit.node_id, key)
            if edge and edge.when != recorded_when:
                return Actor(self.box.state.started_by, Role.SERVICE)
        return Actor(cue.actor, Role.ADMIN)

    def _meet_limit(self, command: MeetLimit) -> None:
        state = self.box.state
        spent = moves.spent_budget(state)
        if command.by_caller:
            if not spent and state.hops_left:
                raise _Gap(f"A limit refused a transition from {self._here()}, so which one it was is not recorded.")
            self.box.apply_limit(spent or moves.spent_hops(state) or "")
        elif spent and state.is_moving:
            unclaimed = (step.job for _, _, step in state.open_jobs() if step.lease is None)
            if any(job and job.kind == "agent" for job in unclaimed):
                self.box.apply_limit(spent)

    def _coming_for_need(self, need: Need, words: str) -> Iterator[_Next]:
        since_ms, span = self._needed_since_ms.setdefault(need, self.box.now_ms), self.recording.spans.get(need)
        if span is None:
            yield self._give_up(since_ms, f"At {self._here()} it needs {words}, and none was recorded.")
        elif span.closed_at_ms is not None and self.box.state.pause is None:
            known_until_ms = span.closed_at_ms + max(0, since_ms - span.opened_at_ms)
            yield self._give_up(known_until_ms, f"At {self._here()} it waits for {words} longer than was recorded.")

    def _here(self) -> str:
        return self.box.view().node.title

    # Workers

    def _follow(self, run: Run, step_id: str, job: Job) -> _Following:
        view = self.box.view()
        step = view.step(run, step_id)
        if job.number not in self._attempts:
            request = work.request_of(view, step, job, self.box.conversation)
            self._attempts[job.number] = iter(self._match(run, step_id, step.title, request, job))
        attempt = next(self._attempts[job.number], None)
        if attempt is None:
            raise _Gap(f"“{step.title}” would be tried once more than it was, so that result was never recorded.")
        if attempt.failed_under not in (None, work.failure_terms(step)):
            raise _Gap(f"“{step.title}” failed, and the log does not say whether it would under its new settings.")
        if attempt.cut_off_ms and (step.timeout_ms or math.inf) > attempt.cut_off_ms:
            raise _Gap(f"“{step.title}” timed out, so what it would have come to with more time was never recorded.")
        return _Following(step.title, attempt, deque(attempt.moves), self.box.now_ms - attempt.offered_at_ms)

    def _match(self, run: Run, step_id: str, title: str, request: str, job: Job) -> list[Attempt]:
        unused, stay = self._unused.get(step_id, []), self.course.run_stays[run.number]
        alike = [done for done in unused if done.request == request]
        found = next((done for done in alike if done.stay == stay), None)
        # The same question at another node will do, but never the answer given for other messages.
        found = found or next((done for done in alike if done.stay.batch == stay.batch), None)
        if found is None:
            if any(done.stay == stay for done in unused):
                why = f"“{title}” would send another request than it did, so its result was never recorded."
                raise _OtherPrompt(why) if job.kind == "agent" else _Gap(why)
            raise _Gap(f"It needs a result of “{title}” that was never recorded.")
        unused.remove(found)
        return found.attempts

    def _coming_for_job(self, job: int, following: _Following) -> Iterator[_Next]:
        if following.moves:
            move = following.moves[0]
            if not self._must_wait(job, move):
                at_ms = max(move.at_ms + following.shift_ms, self.box.now_ms)
                yield _Next(at_ms, move.order, partial(self._work, job, following))
        elif (over_at_ms := following.attempt.over_at_ms) is not None:
            why = f"“{following.title}” never finished, and would be waited for longer than it was."
            yield self._give_up(over_at_ms + max(0, following.shift_ms), why)

    def _must_wait(self, job: int, move: Move) -> bool:
        """Says whether a move is a claim of a job that is held, or whose goal is paused."""
        state = self.box.state
        is_held = any(step.is_held and step.job and step.job.number == job for _, _, step in state.open_jobs())
        return isinstance(move.command, c.ClaimJob) and (state.pause is not None or is_held)

    def _work(self, job: int, following: _Following) -> None:
        move = following.moves[0]
        refusal = self.box.execute(ENGINE, replace(move.command, job=job)).refusal
        if refusal is None or not self._must_wait(job, move):
            following.moves.popleft()
            following.shift_ms = self.box.now_ms - move.at_ms
