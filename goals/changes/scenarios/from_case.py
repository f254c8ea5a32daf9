"""Makes a scenario of a real case: what came from outside is its script, and what came of it is expected."""

from collections.abc import Iterator, Sequence

from django.db import transaction

from goals import models
from goals.changes import publishing
from goals.changes.backtest import pages as backtest
from goals.changes.backtest.recording import Recording
from goals.changes.models import StoredScenario
from goals.changes.rehearsal import HELD, caller_at
from goals.changes.scenarios import judging, keeping
from goals.changes.scenarios.playing import Stage
from goals.changes.scenarios.stand_ins import FAILS, UNCERTAIN
from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel import updates
from goals.kernel.case_state import Message
from goals.kernel.fold import fold
from goals.kernel.ledger import Lookup
from goals.kernel.refusals import CaseNotFound, InvalidRequest
from goals.kernel.turn import Turn
from goals.queries import case_queries
from orchestrations.authoring import require_author
from orchestrations.clock import now_ms
from orchestrations.spec.case_policy import REPLY
from orchestrations.spec.documents import Json
from orchestrations.spec.durations import SECOND_MS
from orchestrations.spec.scenario import MAX_ENTRIES, Event, Scenario
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import ENGINE

_NEVER: Json = {"never": True}


def make(caller: Caller, case_id: str) -> StoredScenario:
    """Adds a scenario that is tied to the case, and goes when that does. A second press finds the first's."""
    require_author(caller)
    cases = case_queries.all_of(caller.workspace).filter(case_id=case_id)
    if (case := cases.first()) is None:
        raise CaseNotFound(f"There is no case `{case_id}`.")
    scenario = _scenario_of(caller, case)
    with transaction.atomic():
        if cases.select_for_update(no_key=True).first() is None:
            raise CaseNotFound(f"There is no case `{case_id}`.")
        row = keeping.locked(caller, case.orchestration)
        for stored in keeping.all_of(row).filter(case=case):
            if (stored.scenario.script, stored.scenario.expect) == (scenario.script, scenario.expect):
                return stored
        stored = keeping.add(caller, row, case_id, scenario, case=case)
        audit.record(caller.workspace, caller.actor.name, f"Made the scenario {stored.scenario_id} from its case")
        return stored


def _scenario_of(caller: Caller, case: models.Case) -> Scenario:
    stage, views = publishing.stage_of(case.orchestration), backtest.generations_of(caller, case.pk, is_case=True)
    if not views:
        raise CaseNotFound(f"There is no case `{case.case_id}`.")
    try:
        logs, conversation = backtest.history_of(views)
    except backtest.Unreadable as why:
        raise InvalidRequest(f"This case cannot become a scenario. {why}") from None
    recording, story = Recording(logs, conversation, now_ms()), _Story(stage, conversation, logs[0][0][0].at_ms)
    for entries, lookup in logs:
        story.read(entries, lookup)
    if len(story.script) > MAX_ENTRIES:
        raise InvalidRequest(f"This case cannot become a scenario: it needs more than {MAX_ENTRIES} entries.")
    outcome = judging.Outcome(
        [stop.node_id for stop in recording.course.path if stop.node_id],
        [message.text for message in conversation if message.type == REPLY],
        [breach.clock_id for breach in recording.course.breaches],
        judging.acted(entry.event for entries, _ in logs for entry in entries),
        views[-1].state.status,
    )
    until_ms = logs[-1][0][-1].at_ms + SECOND_MS if views[-1].state.ending else recording.until_ms
    return Scenario.read(
        {
            "name": f"Case {case.key}"[:256],
            "start_at_ms": story.start_at_ms,
            "length_ms": until_ms - story.start_at_ms,
            "metadata": getattr(recording.first, "metadata", None),
            "script": sorted(story.script, key=lambda entry: entry["after_ms"]),
            "stand_ins": story.stand_ins(),
            "expect": outcome.as_expected(stage).written(),
        }
    )


class _Story:
    """Reads a case's events. A stand-in that answered more than once changes as the script goes on."""

    def __init__(self, stage: Stage, conversation: Sequence[Message], start_at_ms: int) -> None:
        self._stage, self._conversation, self.start_at_ms = stage, conversation, start_at_ms
        self.script: list[Json] = []
        self._first: dict[str, Json] = {}
        self._latest: dict[str, tuple[Json, int]] = {}  # each stand-in's last answer, and when that was over
        self._asked_ms: dict[str, int] = {}

    def stand_ins(self) -> dict[str, Json]:
        """People's reviews are in the script, so no stand-in sends a draft."""
        reviews = [name for name, one in self._stage.stand_ins.items() if one.choices == ("send", "discard")]
        return dict.fromkeys(reviews, _NEVER) | self._first

    def read(self, entries: Sequence[e.Entry], lookup: Lookup) -> None:
        state = fold(None, entries[0])
        for place, entry in enumerate(entries[1:], 1):
            before = Turn(state, ENGINE, entry.at_ms, lookup)
            self._note_input(entries, place, before)
            for name, answer in _answers_in(entry, before):
                self._answered(name, answer, entry.at_ms)
            state = fold(state, entry)
            asked = set(_asked_in(Turn(state, ENGINE, entry.at_ms, lookup)))
            for name in self._asked_ms.keys() - asked:
                self._answered(name, _NEVER, entry.at_ms)
            self._asked_ms = {name: self._asked_ms.get(name, entry.at_ms) for name in sorted(asked)}
        for name in list(self._asked_ms):
            self._answered(name, _NEVER, entries[-1].at_ms)

    def _answered(self, name: str, answer: Json, at_ms: int) -> None:
        if (asked_ms := self._asked_ms.pop(name, None)) is None or self._stage.stand_in(name) is None:
            return
        answer = answer if answer is _NEVER else answer | {"after_ms": at_ms - asked_ms}
        if name not in self._latest:
            self._first[name] = answer
        elif answer != self._latest[name][0]:
            self.script.append({"after_ms": self._latest[name][1] - self.start_at_ms, "stand_ins": {name: answer}})
        self._latest[name] = answer, at_ms

    def _note_input(self, entries: Sequence[e.Entry], place: int, before: Turn) -> None:
        entry, event = entries[place], entries[place].event
        after = {"after_ms": entry.at_ms - self.start_at_ms}
        if isinstance(event, e.MessageReceived):
            if not (message := self._conversation[event.seq - 1]).automatic:
                said = dict(Event()) | {name: getattr(message, name) for name in _OF_A_MESSAGE}
                if event.seq == 1:
                    details = before.case.details
                    said |= {"subject": details.subject, "requester": details.requester, "cc": list(details.cc)}
                self.script.append(
                    after | {"event": {name: it for name, it in said.items() if (name, it) not in Event()}}
                )
        elif entry.actor and (made := updates.behind(event, before, lambda seq: self._conversation[seq - 1], "")):
            self.script.append(after | _as_entry(made, entry.at_ms))


_OF_A_MESSAGE = ("type", "author", "text", "payload", "passed_dmarc", "for_person")


def _as_entry(made: c.Update, at_ms: int) -> Json:
    fields = {name: value for name, value in made.change if value is not None and name != "seen_seq"}
    if made.change.name == "assign":
        fields.setdefault("assignee", None)
    until_ms = fields.pop("until_ms", None)
    return {"update": {"type": made.change.name, **fields}, "for_ms": until_ms and until_ms - at_ms}


def _step_name(view: Turn, run: int, step_id: str | None) -> str:
    return f"{view.state.runs[run].automation_id}.{step_id}"


def _wait_name(view: Turn, number: int) -> str:
    wait = view.state.waits[number]
    return _step_name(view, wait.run, wait.step_id) if wait.run else f".{wait.node_id}"


def _asked_in(view: Turn) -> Iterator[str]:
    state = view.state
    for run in state.runs.values():
        for step_id, step in run.steps.items():
            if step.is_held:
                yield HELD
            elif step.status == "open" or step.status == "backoff" or step.has_child_out:
                yield _step_name(view, run.number, step_id)
    yield from (_wait_name(view, number) for number, wait in state.waits.items() if not wait.waived)
    if state.handoff and state.handoff.status == "pending_approval":
        yield state.handoff.edge_id
    if state.visit.awaiting_since_ms is not None:
        yield caller_at(state.visit.node_id)


def _answers_in(entry: e.Entry, before: Turn) -> Iterator[tuple[str, Json]]:
    match event := entry.event:
        case e.StepCompleted(run, step_id, output):
            step, value = before.state.runs[run].steps.get(step_id), before.read(output)
            if step and (step.job or step.child) and not step.draft:
                is_child = step.child and isinstance(value, dict)
                yield _step_name(before, run, step_id), {"value": value.get("value") if is_child else value}
        case e.StepFailed(run, step_id) if event.then != "backoff":
            choice, told = UNCERTAIN if event.then == "uncertain" else FAILS, {"error": event.error}
            status = {} if event.http_status is None else {"status": event.http_status}
            yield _step_name(before, run, step_id), {"choice": choice, "value": told | status}
        case e.WaitWoken(number, "approval"):
            yield _wait_name(before, number), {"choice": event.outcome}
        case e.WaitWoken(number, "external_condition" | "webhook"):
            yield _wait_name(before, number), {"value": (before.read(event.result) or {}).get("payload")}
        case e.HandoffDecided() if before.state.handoff:
            yield before.state.handoff.edge_id, {"choice": "approve" if event.approved else "reject"}
        case e.Decided("go_ahead"):
            yield HELD, {"choice": "go_ahead"}
        case e.Overtaken("drop"):
            yield HELD, {"choice": "drop"}
        case e.Transitioned(handoff) | e.HandoffProposed(handoff):
            value = before.read(handoff.artifact.value)
            yield caller_at(handoff.source_node_id), {"choice": handoff.transition_key, "value": value}
        case e.TerminalReached(edge_id, reached) if edge_id is not None:
            edge, value = before.plan.edges[edge_id], reached.artifact and before.read(reached.artifact.value)
            yield caller_at(edge.from_node_id), {"choice": edge.transition_key, "value": value}
