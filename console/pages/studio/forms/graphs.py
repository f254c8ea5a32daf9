"""The forms for an orchestration: its settings, a node and an edge."""

from collections.abc import Callable
from urllib.parse import urlencode

from django.urls import reverse

from console.pages.phrases import told_apart
from console.pages.studio import wording
from console.pages.studio.forms import cases, inputs, values, waits
from console.pages.studio.forms.offers import Offers
from console.pages.studio.forms.parts import Control, Group, NewWorkflow, Note, Part, Slot, row
from orchestrations.editing import names
from orchestrations.editing.graphs import OTHERWISE, GraphEditor
from orchestrations.editing.names import Document
from orchestrations.editing.waits import new_wait
from orchestrations.spec.case_policy import CLOSE, MESSAGE, REPLY
from orchestrations.spec.waits import TIMEOUT

_OUTCOMES = {"complete": "Completes", "fail": "Fails", "pause": "Pauses for a person"}
_ON_LIMIT = {"pause_for_review": "Pause it for a person", "fail": "Fail it"}
_INBOX_EVENTS = {
    MESSAGE: "The customer writes",
    REPLY: "A person replies",
    CLOSE: "A person closes the case",
    TIMEOUT: "The time limit runs out",
}
_TAKEN = {"always": "Always, or otherwise", "if": "If a condition holds", "asked": "When a caller asks"}


def connector(label: str, targets: dict[str, Document], connect: Callable[[Document], object]) -> Control:
    def apply(handle: str) -> object:
        if handle not in targets:
            raise ValueError("Choose where it leads.")
        return connect(targets[handle])

    choices = {handle: wording.title(node) for handle, node in targets.items()}
    return Control("$connect", label, "pick", apply, placeholder="Connect", choices={"": "Choose…"} | choices)


class GraphForms:
    def __init__(self, editor: GraphEditor, offers: Offers, orchestration_id: str) -> None:
        self.editor, self.offers, self.orchestration_id = editor, offers, orchestration_id

    def _node_choices(self) -> dict[str, str]:
        return {node["node_id"]: wording.title(node) for node in self.editor.nodes.values()}

    def settings(self) -> list[Part]:
        slot = Slot.root(self.editor.document)
        policy = slot["goal_policy"]
        limits: list[Part] = [
            inputs.number(policy["max_hops"], "Most hops", placeholder="100", help="It stops a runaway loop."),
            row(
                inputs.number(policy["max_total_tokens"], "Most tokens", placeholder="No limit"),
                inputs.number(policy["max_total_cost_usd"], "Most cost, in USD", placeholder="No limit"),
            ),
            inputs.choice(policy["on_limit"], "When a goal reaches a limit", _ON_LIMIT, "pause_for_review"),
            inputs.moment(policy["deadline_at_ms"], "Every goal expires at"),
        ]
        return [
            inputs.text(slot["name"], "Name"),
            inputs.prose(slot["description"], "Description"),
            inputs.choice(slot["root_node_id"], "Starts at", self._node_choices()),
            *cases.case(slot["case"], self.offers),
            Group("Limits", limits, name=policy.name),
            Group("More", [values.value(slot["metadata"], "Metadata")], "folded"),
        ]

    def node(self, node: Document) -> list[Part]:
        slot, root = Slot.root(node), Slot.root(self.editor.document)["root_node_id"]
        node_id = node["node_id"]
        rename = Control(
            "node_id", "Id", "text", lambda typed: self.editor.rename(node, typed.strip()), node_id, lazy=True
        )
        rename.help = "Edges follow a new id. Open goals that rest on the old one cannot be upgraded."
        more: list[Part] = [rename]
        parts: list[Part] = [inputs.text(slot["name"], "Name")]
        if node["kind"] == "workflow":
            parts += self._workflow(node)
            more += [
                inputs.words(slot["allowed_transition_keys"], "Allowed keys", help="Kept in step with its edges."),
                inputs.words(slot["accepts_artifact_types"], "Accepts artifact types", placeholder="Any"),
                inputs.words(slot["emits_artifact_types"], "Emits artifact types", placeholder="Any"),
            ]
        elif node["kind"] == "wait":
            kinds = {kind: wording.KINDS[kind].label for kind in wording.NODE_WAITS}
            kind = inputs.chooser(
                "wait.kind", "Kind", node["wait"]["kind"], kinds, lambda it: slot["wait"].set(new_wait(it))
            )
            parts += [
                kind,
                Group("", waits.wait(slot["wait"], self.offers, self._outputs_before(node)), "plain", "wait"),
            ]
        else:
            parts.append(inputs.choice(slot["outcome"], "The goal", _OUTCOMES, "complete"))
            parts.append(inputs.text(slot["final_artifact_type"], "Final artifact type", placeholder="Any"))
        if node["kind"] != "terminal":
            is_root = root.get() == node_id
            parts.append(
                inputs.switch("root_node_id", "Goals start here", is_root, lambda on: root.set(node_id if on else ""))
            )
            parts.append(self._leaving(node))
        return [*parts, Group("More", more, "folded")]

    def _workflow(self, node: Document) -> list[Part]:
        available = self.offers.workflows
        choices = told_apart({automation_id: workflow.name for automation_id, workflow in available.items()})
        current = node["automation_id"]
        pick = inputs.chooser(
            "automation_id", "Workflow", current, choices, lambda it: self.editor.pin(node, available[it])
        )
        if current not in available:
            return [pick, NewWorkflow(node["node_id"], current)]
        url = reverse("workflow_studio", kwargs={"automation_id": current})
        way_back = urlencode({"from": self.orchestration_id, "at": node["node_id"]})
        return [
            pick,
            row(
                Note("Edit its steps", url=f"{url}?{way_back}"), NewWorkflow(node["node_id"], current, choices[current])
            ),
        ]

    def _outputs_before(self, node: Document) -> list[str]:
        edges = self.editor.document["edges"]
        sources = [edge["from_node_id"] for edge in edges if edge["to_node_id"] == node["node_id"]]
        return [*sources, *(step for source in sources for step in self.steps_of(source))]

    def steps_of(self, node_id: str) -> dict[str, Document]:
        """Says what `steps` holds on the edges that leave a node."""
        node = self.editor.node(node_id)
        if workflow := self.offers.workflows.get(node.get("automation_id", "")):
            return {step.node_id: step.written() for step in workflow.flow.nodes}
        return {node_id: node} if "wait" in node else {}

    def _leaving(self, node: Document) -> Group:
        rows: list[Part] = []
        for handle, edge in self.editor.edges.items():
            if edge["from_node_id"] == node["node_id"]:
                target = wording.title(self.editor.node(edge["to_node_id"]) or {"node_id": edge["to_node_id"]})
                link = Note(f"{edge['transition_key']} → {target}", handle=handle)
                rows.append(row(link, self._sooner(edge, f"{handle}.$up", bare=True)) if rows else link)
        order = "The first that applies is taken." if len(rows) > 1 and node["kind"] == "workflow" else ""
        pick = connector("Connect to", self.editor.nodes, lambda target: self.editor.connect(node, target))
        return Group("Leaves by", [*rows, pick], help=order)

    def _sooner(self, edge: Document, name: str, *, bare: bool) -> Control:
        label = f"Try “{edge['transition_key']}” sooner"
        return inputs.button(name, label, lambda: self.editor.try_sooner(edge), "arrow-up", bare=bare)

    def edge(self, edge: Document) -> list[Part]:
        slot, source = Slot.root(edge), self.editor.node(edge["from_node_id"])

        def changer(field: str) -> Callable[[str], None]:
            return lambda typed: self.editor.change_edge(edge, field, typed.strip())

        def rename(typed: str) -> None:
            names.require_free(typed.strip(), [it["edge_id"] for it in self.editor.edges.values() if it is not edge])
            edge["edge_id"] = typed.strip()

        key = Control("transition_key", "Key", "text", changer("transition_key"), edge["transition_key"], lazy=True)
        if "wait" in source:
            key.suggestions, key.help = self.editor.keys_of(source), "The outcome of the wait that leads this way."
        ends = [
            inputs.chooser(field, label, edge[field], self._node_choices(), changer(field))
            for field, label in (("from_node_id", "From"), ("to_node_id", "To"))
        ]
        more: list[Part] = [Control("edge_id", "Id", "text", rename, edge["edge_id"], lazy=True)]
        carried = values.value(slot["artifact"], "It carries", "The wait's result" if "wait" in source else "Nothing")
        return [
            *([self._inbox_event(edge, source)] if wording.kind_of(source) == "inbox" else []),
            key,
            row(*ends),
            *(self._condition(edge) if "wait" not in source or "when" in edge else []),
            Group("Approval", self._approval(slot["approval"]), name="approval"),
            Group("Artifact", [carried, _contract(slot["artifact_contract"], edge["transition_key"])]),
            Group("More", [*more, values.value(slot["metadata"], "Metadata")], "folded"),
        ]

    def _inbox_event(self, edge: Document, inbox: Document) -> Control:
        offered = {key: _INBOX_EVENTS.get(key, f"A clock raises “{key}”") for key in self.editor.keys_of(inbox)}
        key = edge["transition_key"]

        def choose(chosen: str) -> None:
            taken = [other["transition_key"] for other in self.editor.leaving(inbox["node_id"])]
            self.editor.change_edge(edge, "transition_key", chosen or names.unused("event", taken))

        choices = offered | {"": "Another event comes, of the type below"}
        return inputs.chooser("$event", "Taken when", key if key in offered else "", choices, choose)

    def _condition(self, edge: Document) -> list[Part]:
        slot = Slot.root(edge)["when"]
        mode = {None: "asked", OTHERWISE: "always"}.get(slot.get(), "if")
        parts: list[Part] = [
            inputs.chooser(
                "$taken", "Taken", mode, _TAKEN, lambda it: slot.put({"always": OTHERWISE, "if": ""}.get(it))
            )
        ]
        if mode == "if":
            condition = inputs.expression(slot, "Condition", placeholder="steps.check.passed")
            condition.apply = slot.set  # emptied, it is still a condition to write
            parts.append(condition)
        siblings = self.editor.leaving(edge["from_node_id"])
        earlier = siblings[: next(place for place, other in enumerate(siblings) if other is edge)]
        if mode != "asked" and (first := next((it for it in earlier if it.get("when") == OTHERWISE), None)):
            parts.append(
                Note(f"It is never tried: “{first['transition_key']}” comes first and always applies.", "warning")
            )
            parts.append(self._sooner(edge, "$up", bare=False))
        return parts

    def _approval(self, slot: Slot) -> list[Part]:
        is_needed = bool(slot["required"].get())
        label = "A person must approve it"
        switch = inputs.switch(
            "approval.required", label, is_needed, lambda on: slot["required"].set(on) if on else slot.clear()
        )
        if slot.get() is None:
            return [switch]
        return [
            switch,
            inputs.choice(slot["approver_scope"], "Approvers", self.offers.approvers),
            inputs.duration(slot["expires_after_ms"], "Expires after", placeholder="Never"),
        ]


def _contract(slot: Slot, key: str) -> Group:
    parts: list[Part] = [inputs.toggle(slot, "Hold it to a contract", {"artifact_type": key, "required": True})]
    if slot.get() is not None:
        parts += [
            inputs.text(slot["artifact_type"], "Artifact type"),
            inputs.flag(slot["required"], "It must be there"),
            values.schema(slot["schema"], "It must be"),
        ]
    return Group("", parts, "plain", slot.name)
