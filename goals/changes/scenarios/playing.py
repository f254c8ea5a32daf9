"""Turns a scenario into a rehearsal, and plays it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from goals.changes import rehearsal
from goals.changes.scenarios import stand_ins
from goals.changes.scenarios.stand_ins import StandIn
from goals.kernel import commands as c
from goals.kernel.family import PlanFor
from goals.kernel.refusals import InvalidRequest
from goals.kernel.sandbox import Sandbox
from orchestrations import limits
from orchestrations.errors import OrchestrationNotFound
from orchestrations.spec import updates
from orchestrations.spec.documents import Json, digest
from orchestrations.spec.plan import Plan
from orchestrations.spec.scenario import Answer, Entry, Scenario

MAX_EVENTS = 10_000


@dataclass(frozen=True)
class Stage:
    """What scenarios are played on: a plan, and then those of its children that can be had."""

    plans: tuple[Plan, ...]

    @classmethod
    def of(cls, plan: Plan, plan_for: PlanFor) -> "Stage":
        return cls((plan, *rehearsal.plans_under(plan, plan_for)))

    @property
    def plan(self) -> Plan:
        return self.plans[0]

    @cached_property
    def stand_ins(self) -> dict[str, StandIn]:
        return stand_ins.of(self.plans)

    @cached_property
    def digest(self) -> str:
        """Covers the workflows too, through the graphs' pins."""
        return digest([[plan.orchestration_id, plan.graph.written(), plan.default_model] for plan in self.plans])

    def stand_in(self, name: str) -> StandIn | None:
        return self.stand_ins.get(stand_ins.of_whole_step(name))

    def plan_for(self, orchestration_id: str) -> Plan:
        for plan in self.plans:
            if plan.orchestration_id == orchestration_id:
                return plan
        raise OrchestrationNotFound(f"There is no orchestration `{orchestration_id}` to play.")


@dataclass
class Played:
    box: Sandbox | None = None  # none where it could not be played
    refusal: str = ""
    refused: dict[int, str] = field(default_factory=dict)  # why an entry was not played, by its place in the script


def play(stage: Stage, scenario: Scenario) -> Played:
    played, cues, places = Played(), [], []
    for place, entry in enumerate(scenario.script):
        if entry.after_ms > scenario.length_ms:
            played.refused[place] = "It is after the end."
        elif entry.stand_ins is None and stage.plan.graph.case is None:
            played.refused[place] = "Only a case takes events and updates."
        else:
            cues.append(rehearsal.Cue(scenario.start_at_ms + entry.after_ms, _command(stage, scenario, place)))
            places.append(place)
    first, refused = _answers(stage, dict.fromkeys(stage.stand_ins) | scenario.stand_ins), dict[int, str]()
    start_at_ms, until_ms = scenario.start_at_ms, scenario.start_at_ms + scenario.length_ms
    asked = rehearsal.Scenario(
        start_at_ms, until_ms, cues, first.outputs, scenario.metadata, first.delays_ms, MAX_EVENTS
    )
    try:
        played.box = rehearsal.rehearse(stage.plan, asked, refused=refused, plan_for=stage.plan_for)
    except InvalidRequest as refusal:
        played.refusal = refusal.detail
        for name, stand_in in stage.stand_ins.items():
            played.refusal = played.refusal.replace(f"`outputs` for `{name}`", f"The stand-in for `{stand_in.title}`")
    played.refused |= {places[number]: why for number, why in refused.items()}
    return played


def _command(stage: Stage, scenario: Scenario, place: int) -> c.Receive | c.Update | rehearsal.Recast:
    entry, key = scenario.script[place], f"cue {place}"
    if event := entry.event:
        return c.Receive(key, **dict(event) | {"cc": tuple(event.cc)})
    if entry.update:
        return c.Update(key, updates.read(_update(entry, scenario.start_at_ms)))
    earlier = sorted(enumerate(scenario.script), key=lambda pair: pair[1].after_ms)
    given: dict[str, Answer | None] = dict.fromkeys(stage.stand_ins) | scenario.stand_ins
    for _, each in earlier[: earlier.index((place, entry)) + 1]:
        given |= each.stand_ins or {}
    return _answers(stage, given)


def _update(entry: Entry, start_at_ms: int) -> dict[str, Json]:
    update = entry.update or {}
    if update["type"] != "snooze":
        return update
    until_ms = None if entry.for_ms is None else min(start_at_ms + entry.after_ms + entry.for_ms, limits.TIME_MS)
    return {"until_ms": until_ms} | update


def _answers(stage: Stage, given: Mapping[str, Answer | None]) -> rehearsal.Recast:
    outputs, delays_ms = {}, {}
    for name, written in given.items():
        if (stand_in := stage.stand_in(name)) is None:
            continue
        answer = stand_in.filled(written)
        if answer.never or answer.choice != stand_ins.PLAYS or stand_in.kind != "child":
            outputs[name] = stand_in.output(answer)
            # To leave it out would have a child played, and an item take its step's answer.
            delays_ms[name] = limits.TIME_MS * 2 if answer.never else answer.after_ms or 0
    return rehearsal.Recast(outputs, delays_ms)
