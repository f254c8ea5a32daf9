"""Edits to a workflow's steps. A step is `node:<id>`, and that `b` depends on `a` is `edge:a:b`."""

from collections.abc import Collection
from copy import deepcopy

from orchestrations.editing import names
from orchestrations.editing.names import Document
from orchestrations.editing.waits import new_wait
from orchestrations.errors import InvalidDefinition
from orchestrations.spec.actions import ACTIONS
from orchestrations.spec.durations import DAY_MS
from orchestrations.spec.updates import snooze_for


def new_update(kind: str) -> Document:
    fields: dict[str, Document] = {
        "assign": {"assignee": None},
        "assign_team": {"team": None},
        "snooze": {"until_ms": snooze_for(DAY_MS)},
    }
    return {"type": kind, **fields.get(kind, {})}


def set_kind(step: Document, kind: str) -> None:
    for field in ("action", "wait", "gate"):
        step.pop(field, None)
    fields: dict[str, Document] = {"reply": {"review": True}, "update": {"update": new_update("note")}}
    step |= {"action": {"kind": kind, **fields.get(kind, {})}} if kind in ACTIONS else {"wait": new_wait(kind)}


class StepEditor:
    def __init__(self, document: Document) -> None:
        self.document = document

    @property
    def steps(self) -> list[Document]:
        found: list[Document] = self.document["flow"]["nodes"]
        return found

    @property
    def nodes(self) -> dict[str, Document]:
        return names.by_handle(self.steps, "node_id", "node:")

    @property
    def edges(self) -> dict[str, Document]:
        return {
            f"edge:{other}:{step['node_id']}": {"from_node_id": other, "to_node_id": step["node_id"]}
            for step in self.steps
            for other in step["depends_on"]
        }

    def node(self, node_id: str) -> Document:
        return next((step for step in self.steps if step["node_id"] == node_id), {})

    def before(self, step: Document) -> set[str]:
        """Lists the steps that have finished when this one starts."""
        needs = {other["node_id"]: other["depends_on"] for other in self.steps}
        found, frontier = set(), list(step["depends_on"])
        while frontier:
            if (step_id := frontier.pop()) not in found:
                found.add(step_id)
                frontier += needs.get(step_id, [])
        return found

    def _unused_id(self, wanted: str) -> str:
        return names.unused(wanted, {step["node_id"] for step in self.steps})

    def add(self, kind: str, name: str, position: Document) -> str:
        step_id = self._unused_id(names.slug(name, "step"))
        self.steps.append({"node_id": step_id, "objective": name, "depends_on": [], "position": position})
        set_kind(self.steps[-1], kind)
        return f"node:{step_id}"

    def connect(self, source: Document, target: Document) -> str:
        if source is target or target["node_id"] in self.before(source):
            raise InvalidDefinition("Steps cannot form a loop. To repeat work, loop between nodes of an orchestration.")
        if source["node_id"] not in target["depends_on"]:
            target["depends_on"].append(source["node_id"])
        return f"node:{target['node_id']}"

    def rename(self, step: Document, new: str) -> None:
        old = step["node_id"]
        if new == old:
            return
        names.require_free(new, {other["node_id"] for other in self.steps})
        step["node_id"] = new
        for other in [] if self.node(old) else self.steps:
            _follow(other, old, new)

    def remove(self, handles: Collection[str]) -> None:
        self.steps[:] = [step for handle, step in self.nodes.items() if handle not in handles]
        for step in self.steps:
            step["depends_on"] = [
                other
                for other in step["depends_on"]
                if f"edge:{other}:{step['node_id']}" not in handles
                and (f"node:{other}" not in handles or self.node(other))
            ]

    def duplicate(self, handles: Collection[str]) -> list[str]:
        """Copies steps. The copies depend on, and read, each other where their originals did."""
        copies = {}
        for step in [step for handle, step in self.nodes.items() if handle in handles]:
            fresh = {"node_id": self._unused_id(step["node_id"]), "position": names.shifted(step.get("position"))}
            copies[step["node_id"]] = deepcopy(step) | fresh
            self.steps.append(copies[step["node_id"]])
        for old, renamed in copies.items():
            for copy in copies.values():
                _follow(copy, old, renamed["node_id"])
        return [f"node:{copy['node_id']}" for copy in copies.values()]


def _follow(step: Document, old: str, new: str) -> None:
    step["depends_on"] = [new if other == old else other for other in step["depends_on"]]
    names.follow_step(step, old, new)
