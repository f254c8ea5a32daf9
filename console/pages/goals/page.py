"""All that the goal page shows, live or at a cursor."""

from dataclasses import dataclass
from functools import cached_property

from console.pages.goals import changes, controls, drawing, items, timeline
from console.pages.goals.changes import Change
from console.pages.goals.controls import Control
from console.pages.goals.drawing import Drawing
from console.pages.goals.runs import HandoffRow, RunRow, WaitRow
from console.pages.goals.timeline import Timeline
from console.pages.phrases import exact_usd
from goals.kernel.run_state import Run
from goals.kernel.state import Handoff, Wait
from goals.kernel.values import Artifact
from goals.queries.goal_queries import GoalView
from orchestrations.spec.documents import Json

RECORDS_LISTED = 10


@dataclass(frozen=True)
class Budget:
    label: str
    used: int
    limit: int | None
    text: str = ""


@dataclass(frozen=True)
class GoalPage:
    live: GoalView
    view: GoalView  # as of the cursor
    cursor: int | None
    # Of runs, waits and handoffs, the number that each list ends at, where a person has paged back.
    until: dict[str, int]
    shows_many_items: bool = False  # of each step, among the decisions

    @property
    def title(self) -> str:
        state = self.view.state
        return (state.case and state.case.details.subject) or state.objective

    @cached_property
    def timeline(self) -> Timeline:
        return timeline.stored(self.live, self.cursor)

    @cached_property
    def drawing(self) -> Drawing:
        return drawing.of_goal(self.view)

    @cached_property
    def changes(self) -> list[Change]:
        assert self.cursor is not None
        has_before = self.cursor > self.live.stored.retained_from_cursor
        return changes.between(self.live.at(self.cursor - 1) if has_before else None, self.view)

    @cached_property
    def _controls(self) -> list[Control]:
        return controls.of(self.view, self.cursor is not None)

    @cached_property
    def decisions(self) -> list[Control]:
        pause = self.view.state.pause
        budget = self._of_kinds("extend_budget") if pause and pause.cause == "limit" else []
        most_items = items.MANY if self.shows_many_items else items.FEW
        return [*budget, *controls.decisions(self.view, self.cursor is not None, most_items)]

    @property
    def pause_or_resume(self) -> list[Control]:
        state = self.view.state
        return [] if state.ending else self._of_kinds("resume" if state.pause else "pause")

    @property
    def more_controls(self) -> list[Control]:
        return [] if self.view.state.ending else self._of_kinds("extend_budget", "upgrade", "cancel")

    def _of_kinds(self, *kinds: str) -> list[Control]:
        return [control for kind in kinds for control in self._controls if control.action.kind == kind]

    @cached_property
    def open_runs(self) -> list[RunRow]:
        """Lists the current run, then any earlier one whose effects are still out."""
        runs = sorted(self.view.state.runs.values(), key=lambda run: -run.number)
        self.view.prefetch(runs)
        return [RunRow(self.view, run, self._controls) for run in runs]

    @cached_property
    def runs(self) -> list[RunRow]:
        found = self.view.numbered(Run, self._numbers("runs", self.view.state.run_count))
        return [RunRow(self.view, run) for _, run in sorted(found.items(), reverse=True)]

    @cached_property
    def waits(self) -> list[WaitRow]:
        state = self.view.state
        found = self.view.numbered(Wait, self._numbers("waits", state.wait_count) | state.waits.keys())
        self.view.prefetch(found.values())
        return [WaitRow(self.view, wait) for _, wait in sorted(found.items(), reverse=True)]

    @cached_property
    def handoffs(self) -> list[HandoffRow]:
        found = self.view.numbered(Handoff, self._numbers("handoffs", self.view.state.handoff_count))
        self.view.prefetch(found.values())
        return [HandoffRow(self.view, handoff) for _, handoff in sorted(found.items(), reverse=True)]

    def _numbers(self, kind: str, count: int) -> set[int]:
        last = min(count, self.until.get(kind, count))
        return set(range(max(1, last - RECORDS_LISTED + 1), last + 1))

    @property
    def earlier(self) -> dict[str, int]:
        """Says where each list would end a page further back, or 0 if there is no such page."""
        state = self.view.state
        counts = {"runs": state.run_count, "waits": state.wait_count, "handoffs": state.handoff_count}
        return {kind: min(self._numbers(kind, count), default=1) - 1 for kind, count in counts.items()}

    @property
    def final_artifact(self) -> tuple[Artifact, Json] | None:
        reached = self.view.state.exit
        return (reached.artifact, self.view.read(reached.artifact.value)) if reached and reached.artifact else None

    @cached_property
    def parent_title(self) -> str | None:
        return self.live.parent_title()

    @cached_property
    def child_count(self) -> int:
        return self.view.count_children()

    @property
    def metadata(self) -> Json:
        return self.view.read(self.view.state.metadata)

    @property
    def budgets(self) -> list[Budget]:
        state = self.view.state
        policy, usage = state.policy, state.usage
        hops = "Hops since the last message" if state.case else "Hops"
        costs = [exact_usd(cost) for cost in (usage.cost_nano_usd, policy.max_cost_nano_usd) if cost is not None]
        return [
            Budget(hops, state.hop_count - state.hops_forgiven, policy.max_hops),
            Budget("Tokens", usage.tokens, policy.max_tokens),
            Budget("Cost", usage.cost_nano_usd, policy.max_cost_nano_usd, " of ".join(costs)),
        ]
