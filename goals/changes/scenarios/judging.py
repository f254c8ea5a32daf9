"""Holds what came of a scenario against what it expects, and says in plain words where they part."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from os.path import commonprefix

from goals.changes import rehearsal
from goals.changes.scenarios import playing, stand_ins
from goals.changes.scenarios.playing import Played, Stage
from goals.kernel import events as e
from goals.kernel.sandbox import Sandbox
from orchestrations.spec.case_policy import REPLY
from orchestrations.spec.documents import Json
from orchestrations.spec.durations import format_duration
from orchestrations.spec.scenario import Expectations, Saying, Scenario
from orchestrations.spec.workflow import Step

QUOTED_CHARS = 200
STOPS_SHOWN = 8


@dataclass(frozen=True)
class Outcome:
    path: list[str]
    replies: list[str]
    breaches: list[str]
    acted: set[str]
    status: str | None  # none for a case that never began

    def as_expected(self, stage: Stage) -> Expectations:
        """Expects all this again. Of steps, it names those that change the world."""
        acting = [name for name, step in steps_of(stage).items() if step.is_acting_job]
        expected: dict[str, Json] = {
            "path": self.path,
            "must_act": [name for name in acting if name in self.acted] or None,
            "must_not_act": [name for name in acting if name not in self.acted] or None,
            "status": self.status,
        }
        if stage.plan.graph.case:
            expected |= {"replies": [{"exactly": text} for text in self.replies], "breaches": self.breaches}
        return Expectations.read(expected)


@dataclass(frozen=True)
class Failure:
    field: tuple[str | int, ...]  # of the scenario
    sentence: str
    is_mistake: bool = False  # it names something that is not there


def steps_of(stage: Stage) -> dict[str, Step]:
    workflows = {name: workflow for plan in stage.plans for name, workflow in plan.workflows.items()}
    return {f"{name}.{step.node_id}": step for name, each in workflows.items() for step in each.flow.nodes}


def outcome_of(box: Sandbox) -> Outcome:
    events = [entry.event for generation in box.generations for entry in generation.entries]
    return Outcome(
        rehearsal.path_of(box),
        [message.text for message in box.conversation if message.type == REPLY],
        [event.clock_id for event in events if isinstance(event, e.ClockBreached)],
        _acted_in(box),
        box.state.status if box.generations else None,
    )


def _acted_in(box: Sandbox) -> set[str]:
    found = acted(entry.event for generation in box.generations for entry in generation.entries)
    return found.union(*map(_acted_in, box.children.values()))


def acted(events: Iterable[e.Event]) -> set[str]:
    """Names the steps that were done, tried, or left open to a worker. A draft counts only once it is sent."""
    workflows: dict[int, str] = {}
    done, offered, drafted = set[str](), set[str](), set[str]()
    for event in events:
        if isinstance(event, e.RunStarted):
            workflows[event.run] = event.automation_id
        elif isinstance(event, e.StepEvent):
            name = f"{workflows[event.run]}.{event.step_id}"
            match event:
                case e.StepOffered():
                    offered.add(name)
                case e.StepDrafted():
                    drafted.add(name)
                case e.StepCompleted(acted=False) if name in drafted:
                    drafted.remove(name)
                case e.StepCompleted() | e.StepFailed() | e.StepClaimed() | e.ChildCalled():
                    drafted.discard(name)
                    done.add(name)
                case e.StepHeld() | e.StepCancelled() | e.StepSkipped():
                    offered.discard(name)
    return {*done, *offered, *map(stand_ins.of_whole_step, done | offered)}


def failures_of(stage: Stage, scenario: Scenario, played: Played | None = None) -> list[Failure]:
    """Plays a scenario, unless that is done. One that expects nothing cannot fail."""
    if not scenario.expects_something:
        return []
    found, played = list(_unknown_names(stage, scenario)), played or playing.play(stage, scenario)
    if played.box is None:
        return [*found, Failure((), f"It could not be played. {played.refusal}")]
    for place, why in sorted(played.refused.items()):
        when = format_duration(scenario.script[place].after_ms)
        found.append(
            Failure(("script", place), f"Entry {place + 1} of the script, after {when}, was not played. {why}")
        )
    outcome, expect = outcome_of(played.box), scenario.expect
    for field, sentences in (
        ("path", _of_path(expect.path, outcome.path)),
        ("replies", _of_replies(expect.replies, outcome.replies)),
        ("breaches", _of_breaches(expect.breaches, outcome.breaches)),
    ):
        found += [Failure(("expect", field), sentence) for sentence in sentences]
    known = steps_of(stage)
    for place, name in enumerate(expect.must_act or ()):
        if name not in outcome.acted and stand_ins.of_whole_step(name) in known:
            found.append(Failure(("expect", "must_act", place), f"Expected `{name}` to act, but it did not."))
    for place, name in enumerate(expect.must_not_act or ()):
        if name in outcome.acted:
            found.append(Failure(("expect", "must_not_act", place), f"Expected `{name}` not to act, but it did."))
    if expect.status not in (None, outcome.status):
        was = f"it was {outcome.status}" if outcome.status else "it never began"
        found.append(Failure(("expect", "status"), f"Expected it to be {expect.status} at the end, but {was}."))
    return found


def _unknown_names(stage: Stage, scenario: Scenario) -> Iterator[Failure]:
    """Finds the names that would otherwise leave a scenario passing while it checks nothing."""
    steps = steps_of(stage)
    for field in ("must_act", "must_not_act"):
        for place, name in enumerate(getattr(scenario.expect, field) or ()):
            if stand_ins.of_whole_step(name) not in steps:
                yield Failure(("expect", field, place), f"There is no step `{name}`.{_hint(name, steps)}", True)
    for place, answers in enumerate([scenario.stand_ins, *(entry.stand_ins for entry in scenario.script)], -1):
        where = ("script", place) if place >= 0 else ()
        for name, answer in (answers or {}).items():
            if (stand_in := stage.stand_in(name)) is None:
                sentence = f"Nothing waits for the stand-in `{name}`.{_hint(name, stage.stand_ins)}"
                yield Failure((*where, "stand_ins", name), sentence, True)
            elif answer.choice not in (None, *stand_in.choices):
                sentence = f"The stand-in `{name}` cannot choose `{answer.choice}`, only {_listed(stand_in.choices)}."
                yield Failure((*where, "stand_ins", name, "choice"), sentence, True)


def _hint(name: str, known: Iterable[str]) -> str:
    alike = [each for each in known if each.endswith(f".{name.rpartition('.')[2]}")]
    return f" Did you mean `{alike[0]}`?" if alike else ""


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _of_path(expected: list[str] | None, path: list[str]) -> Iterator[str]:
    if expected is None or expected == path:
        return
    shared = next(place for place, (one, other) in enumerate(zip_longest(expected, path)) if one != other)
    after = f"After {'… → ' * (shared > 3)}{' → '.join(path[max(0, shared - 3) : shared])}, expected"
    wanted = f"to go to {_stops(expected[shared:])}" if expected[shared:] else "to go no further"
    went = f"it went to {_stops(path[shared:])}" if path[shared:] else "it went no further"
    yield f"{after if shared else 'Expected'} the path {wanted}, but {went}."


def _stops(path: Sequence[str]) -> str:
    return " → ".join(path[:STOPS_SHOWN]) + " → …" * (len(path) > STOPS_SHOWN)


def _of_replies(expected: list[Saying] | None, replies: list[str]) -> Iterator[str]:
    """Tells of the first that differs, since one more or less shifts all that follow. Spacing does not count."""
    for number, (saying, sent) in enumerate(zip_longest(expected, replies) if expected is not None else (), 1):
        said = None if sent is None else " ".join(sent.split())
        if saying is None:
            count = {1: "no reply", 2: "only 1 reply"}.get(number, f"only {number - 1} replies")
            yield f"Expected {count}, but this was sent{' too' * (number > 1)}: {_quoted(said or '')}"
            return
        wanted = " ".join((saying.exactly or saying.contains or "").split())
        verb = "say" if saying.contains is None else "contain"
        if said is None:
            yield f"Expected reply {number} to {verb} {_quoted(wanted)}, but it was never sent."
            return
        if not (said == wanted if saying.contains is None else wanted in said):
            skipped = max(0, len(commonprefix([wanted, said])) - QUOTED_CHARS // 2)  # noqa: RUF071 - texts, not paths
            yield f"Expected reply {number} to {verb} {_quoted(wanted, skipped)}, but it said {_quoted(said, skipped)}"
            return


def _quoted(text: str, skipped: int = 0) -> str:
    return (
        f"“{'…' * bool(skipped)}{text[skipped : skipped + QUOTED_CHARS]}{'…' * (len(text) > skipped + QUOTED_CHARS)}”"
    )


def _of_breaches(expected: list[str] | None, breaches: list[str]) -> Iterator[str]:
    wanted, found = Counter(breaches if expected is None else expected), Counter(breaches)
    for clock_id in wanted | found:
        if wanted[clock_id] != found[clock_id]:
            how = f"to be breached {_times(wanted[clock_id])}" if wanted[clock_id] else "not to be breached"
            was = f"it was breached {_times(found[clock_id])}" if found[clock_id] else "it never was"
            yield f"Expected the clock `{clock_id}` {how}, but {was}."


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")
