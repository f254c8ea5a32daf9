"""A sandbox and all the children that it starts, on one clock. It does in memory what `workers/family.py` does."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from goals.kernel import children
from goals.kernel import commands as c
from goals.kernel.agenda import Due, agenda
from goals.kernel.sandbox import Sandbox
from orchestrations.errors import Refusal
from orchestrations.spec.plan import Plan
from orchestrations.tenancy.actor import ENGINE, Actor, Role

# Gives the plan that a child of this orchestration would run, or raises the refusal that it would meet.
PlanFor: TypeAlias = Callable[[str], Plan]


class Family:
    def __init__(self, root: Sandbox, plan_for: PlanFor) -> None:
        self.root, self._plan_for = root, plan_for
        self._live: dict[str, tuple[Sandbox, Sandbox]] = {}  # each child that is not at rest, and its parent
        self._events_at_rest = self._bytes_at_rest = 0

    @property
    def boxes(self) -> list[Sandbox]:
        """Lists the root, and the children that may still do something."""
        return [self.root, *(child for child, _ in self._live.values())]

    @property
    def event_count(self) -> int:
        return self._events_at_rest + sum(box.event_count for box in self.boxes)

    @property
    def stored_bytes(self) -> int:
        return self._bytes_at_rest + sum(box.stored_bytes for box in self.boxes)

    def move_clock(self, now_ms: int) -> None:
        for box in self.boxes:
            box.now_ms = now_ms

    def tick_by(self, until_ms: int) -> bool:
        """Moves the clock to the next deadline of any of them and fires it, if one is due by then."""
        due = [(at_ms, box) for box in self.boxes if (at_ms := box.next_due_ms()) is not None and at_ms <= until_ms]
        if not due:
            return False
        at_ms, box = min(due, key=lambda entry: entry[0])
        self.move_clock(max(self.root.now_ms, at_ms))
        return box.tick_by(until_ms)

    def words(self) -> Iterator[tuple[Sandbox, Due]]:
        """Lists what parents and children have yet to tell each other."""
        for box in self.boxes:
            yield from ((box, due) for due in agenda(box.state) if due.kind in ("child", "parent"))

    def carry(self, box: Sandbox, due: Due, *, to_the_end: bool = True) -> None:
        """Tells the other goal, and then notes that it was told. A worker that is killed does only the first."""
        done = self._reach_child(box, due.number) if due.kind == "child" else self._tell_parent(box)
        if to_the_end:
            box.execute(ENGINE, done)
            if box.state.ending and not agenda(box.state) and self._live.pop(box.state.goal_id, None):
                self._events_at_rest += box.event_count
                self._bytes_at_rest += box.stored_bytes

    def _reach_child(self, parent: Sandbox, job: int) -> c.Command:
        found = children.waiting_for(parent.state, job)
        assert found
        assert found[2].job
        child = found[3]
        if child.goal_id not in parent.children:
            orchestration_id, start = children.start_of(parent.view(), found[2].job, child)
            try:
                box = Sandbox(self._plan_for(orchestration_id), parent.now_ms)
                box.start_child(Actor(parent.state.started_by, Role.ADMIN), start)
            except Refusal as refusal:
                return children.could_not_start(job, refusal.detail)
            parent.children[child.goal_id], self._live[child.goal_id] = box, (box, parent)
        if child.stage == "stopping":
            parent.children[child.goal_id].execute(ENGINE, c.Cancel(children.PARENT_CANCELLED))
        return c.ChildReached(job, child.stage)

    def _tell_parent(self, child: Sandbox) -> c.Command:
        _, parent = self._live[child.state.goal_id]
        assert child.state.parent
        if parent.state.goal_id == child.state.parent.goal_id:  # or the case has gone on to another generation
            parent.execute(ENGINE, children.report_of(child.view()))
        return c.ParentTold()
