"""Publishing that an orchestration's scenarios guard. They are played while no lock is held."""

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from django.db import transaction

from goals.changes.scenarios import judging, keeping
from goals.changes.scenarios.judging import Failure
from goals.changes.scenarios.playing import Stage
from orchestrations import library, limits, plans
from orchestrations.errors import DraftConflict, Unprocessable
from orchestrations.models import Orchestration, Version
from orchestrations.spec.documents import digest
from orchestrations.spec.scenario import Scenario
from orchestrations.tenancy.access import Caller

T = TypeVar("T")

TRIES = 3


@dataclass(frozen=True)
class Verdict:
    scenario_id: str
    scenario: Scenario
    failures: list[Failure]

    @property
    def title(self) -> str:
        return self.scenario.name or self.scenario_id


@dataclass(frozen=True)
class Suite:
    stage: Stage
    scenarios: dict[str, Scenario]

    @property
    def digest(self) -> str:
        return digest([self.stage.digest, {name: scenario.written() for name, scenario in self.scenarios.items()}])

    def play(self) -> list[Verdict]:
        stop_at_cpu_s, verdicts = time.thread_time() + limits.REHEARSAL_CPU_S, []
        unplayed = Failure(
            (), f"It was not played: those before it took the limit of {limits.REHEARSAL_CPU_S} seconds."
        )
        for name, scenario in self.scenarios.items():
            is_late = time.thread_time() > stop_at_cpu_s
            verdicts.append(
                Verdict(name, scenario, [unplayed] if is_late else judging.failures_of(self.stage, scenario))
            )
        return verdicts


def stage_of(row: Orchestration, along_with: Collection[Orchestration] = ()) -> Stage:
    """Sets up the draft, with each child as it would start: on its live version, or a draft published along with it."""
    plan, drafts = plans.of_draft(row), {other.slug: other for other in along_with}
    live = plans.for_children(row.workspace, plan)
    return Stage.of(plan, lambda name: plans.of_draft(drafts[name]) if name in drafts else live(name))


def suite_of(row: Orchestration, along_with: Collection[Orchestration] = ()) -> Suite | None:
    scenarios = {stored.scenario_id: stored.scenario for stored in keeping.all_of(row)}
    guarding = {name: scenario for name, scenario in scenarios.items() if scenario.expects_something}
    return Suite(stage_of(row, along_with), guarding) if guarding else None


class ScenariosFailed(Unprocessable):
    code = "scenarios_failed"

    def __init__(self, failed: list[Verdict]) -> None:
        told = [f"The scenario `{one.title}` fails. {one.failures[0].sentence}" for one in failed[:3]]
        more = [f"{len(failed) - 3} more fail too."] * (len(failed) > 3)
        super().__init__(" ".join([*told, *more, "To publish anyway, give an `override_reason`."]))


class _Unplayed(Exception):
    """Takes a transaction back, so that its suites can be played outside it."""


@dataclass
class Guard:
    """Knows the verdicts on the suites that have been played so far."""

    _verdicts: dict[str, list[Verdict]] = field(default_factory=dict)

    def failed(self, *suites: Suite | None) -> list[list[Verdict]]:
        if unplayed := [suite for suite in suites if suite and suite.digest not in self._verdicts]:
            raise _Unplayed(*unplayed)
        return [[one for one in self._verdicts[suite.digest] if one.failures] if suite else [] for suite in suites]

    def play(self, suites: Iterable[Suite]) -> None:
        self._verdicts |= {suite.digest: suite.play() for suite in suites}

    def publish(
        self, caller: Caller, orchestration_id: str, expected_ms: int | None, note: str, override_reason: str | None
    ) -> Version:
        """Publishes, inside `guarded`. A reason is recorded only if a scenario fails."""
        row, _ = library.publishable(caller, orchestration_id, expected_ms)
        (failed,) = self.failed(suite_of(row))
        if failed and not (override_reason or "").strip():
            raise ScenariosFailed(failed)
        return library.publish(caller, orchestration_id, expected_ms, note, override_of(failed, override_reason))


def guarded(work: Callable[[Guard], T]) -> T:
    """Does the work in a transaction, and begins it again once the suites that it asks about have been played."""
    guard = Guard()
    for _ in range(TRIES):
        try:
            with transaction.atomic():
                return work(guard)
        except _Unplayed as asked:
            guard.play(asked.args)
    raise DraftConflict("The draft or its scenarios kept changing while they were played. Try again.")


def override_of(failed: list[Verdict], reason: str | None) -> library.Override | None:
    return library.Override([one.scenario_id for one in failed], (reason or "").strip()) if failed else None
