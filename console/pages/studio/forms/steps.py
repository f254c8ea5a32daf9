"""The forms for a workflow: its settings, a step and a dependency."""

from functools import partial

from django.urls import reverse

from console.pages.phrases import words
from console.pages.studio import wording
from console.pages.studio.forms import calls, inputs, updates, values, waits
from console.pages.studio.forms.graphs import connector
from console.pages.studio.forms.offers import Offers
from console.pages.studio.forms.parts import Control, Group, Note, Part, Slot, row
from orchestrations.editing.names import Document
from orchestrations.editing.steps import StepEditor, set_kind
from orchestrations.spec.actions import ACTIONS, UNDO_KINDS, BaseJob
from orchestrations.spec.tandem import INERT_STEP_FIELDS
from orchestrations.spec.workflow import RetryPolicy

_STATUSES = {"active": "Active", "paused": "Paused", "draft": "Draft"}
_JOINS = {"all": "Skip it if any was skipped", "any": "Skip it only if all were"}
_ACTS = {"": "Judge by its kind", "yes": "It changes something", "no": "It only looks something up"}
_ON_FAILURE = {"stop": "The run fails", "continue": "The run goes on"}
_SHOWN_ABOVE = ("automation_id", "name", "description", "status", "flow", "metadata")


def _kept(slot: Slot, fields: list[str]) -> list[Part]:
    """Edits the fields that come with an import, and have no form of their own."""
    return [values.value(slot[name], words(name)) for name in fields if slot[name].get() is not None]


def _on_failure(step: Document) -> Control:
    slot = Slot.root(step)["on_failure"]
    control = inputs.choice(slot, "If it fails for good", _ON_FAILURE, "stop")
    if slot.get() == "continue":
        control.help = "Later steps can read its error and status. Where its effect is uncertain, a person decides."
    return control


def _for_each(slot: Slot) -> list[Part]:
    switch = inputs.toggle(slot["for_each"], "Once for each item of a list", "{{  }}")
    if slot["for_each"].get() is None:
        return [switch]
    items = inputs.condition(slot["for_each"], "The list", "input.lines")
    items.help, items.problem = "The step can read item and index.", items.problem.replace("condition", "list")
    return [switch, items, inputs.number(slot["max_parallel"], "Most at once", placeholder="10")]


class StepForms:
    def __init__(self, editor: StepEditor, offers: Offers) -> None:
        self.editor, self.offers = editor, offers

    def settings(self) -> list[Part]:
        slot = Slot.root(self.editor.document)
        others = _kept(slot, [name for name in self.editor.document if name not in _SHOWN_ABOVE])
        return [
            inputs.text(slot["name"], "Name"),
            inputs.prose(slot["description"], "Description"),
            inputs.choice(slot["status"], "Status", _STATUSES, "active"),
            Group("More", [values.value(slot["metadata"], "Metadata"), *others], "folded"),
        ]

    def edge(self, edge: Document) -> list[Part]:
        first, then = (self._link(edge[end]) for end in ("from_node_id", "to_node_id"))
        return [Group("First", [first], "plain"), Group("Then", [then], "plain")]

    def _link(self, step_id: str) -> Note:
        return Note(wording.title(self.editor.node(step_id) or {"node_id": step_id}), handle=f"node:{step_id}")

    def node(self, step: Document) -> list[Part]:
        slot, kind = Slot.root(step), wording.kind_of(step)
        kinds = {name: wording.KINDS[name].label for name in wording.STEP_KINDS}
        if kind not in kinds:
            kinds[kind] = wording.KINDS[kind].label
        rename = Control(
            "node_id", "Id", "text", lambda it: self.editor.rename(step, it.strip()), step["node_id"], lazy=True
        )
        parts: list[Part] = [
            inputs.prose(slot["objective"], "Objective"),
            row(rename, inputs.chooser("$kind", "Kind", kind, kinds, lambda it: set_kind(step, it))),
        ]
        if "action" in step:
            parts.append(
                Group("", self._action(slot["action"], of_items=step.get("for_each") is not None), "plain", "action")
            )
        if kind == "agent":
            page = reverse("try_step", args=[self.editor.document["automation_id"]], query={"step": step["node_id"]})
            parts.append(Note("Try it on a real case", url=page, icon="sparkles"))
        if step.keys() & {"action", "for_each"}:
            parts += _for_each(slot)
        if "wait" in step:
            earlier = sorted(self.editor.before(step))
            parts.append(Group("", waits.wait(slot["wait"], self.offers, earlier), "plain", "wait"))
        if "gate" in step:
            parts += waits.gate(slot["gate"], self.offers)
        if not step.keys() & {"wait", "gate"} or "on_failure" in step:
            parts.append(_on_failure(step))
        parts.append(Group("Runs after", self._order(step), name="depends_on"))
        output = (
            slot["output_contract"]["schema"]
            if "output_contract" in step and "output_schema" not in step
            else slot["output_schema"]
        )
        parts.append(Group("Output", [values.schema(output, "Its output must be")], "folded", "output_schema"))
        if kind == "plain" or issubclass(ACTIONS.get(kind, object), BaseJob):
            parts.append(Group("Retries and effects", self._effects(slot), "folded"))
        if "undo" in step or kind in ACTIONS:
            parts.append(Group("Undo", self._undo(slot["undo"]), "folded", "undo"))
        more: list[Part] = [values.value(slot["metadata"], "Metadata")]
        more += _kept(slot, sorted([*INERT_STEP_FIELDS, "output_contract"]))
        return [*parts, Group("More", more, "folded")]

    def _action(self, slot: Slot, *, of_items: bool = False) -> list[Part]:
        match slot["kind"].get():
            case "set":
                return [values.value(slot["value"], "Value")]
            case "task":
                queue = inputs.text(
                    slot["queue"], "Queue", placeholder="default", help="A worker or a person takes it."
                )
                return [
                    queue,
                    values.value(slot["input"], "They are given", "The item" if of_items else "This node's input"),
                ]
            case "http":
                return calls.http(slot, self.offers)
            case "agent":
                return calls.agent(slot, self.offers)
            case "mcp":
                return [
                    row(calls.connection(slot, self.offers, "mcp", "Choose…"), inputs.text(slot["tool"], "Tool")),
                    values.value(slot["arguments"], "Arguments", "None", only=("null", "object", "string")),
                ]
            case "goal":
                return [
                    inputs.choice(slot["orchestration_id"], "Orchestration", self.offers.orchestrations),
                    inputs.template(slot["objective"], "Its objective", placeholder="This step's"),
                    values.value(slot["input"], "It is given", "The item" if of_items else "Nothing"),
                    inputs.flag(slot["detach"], "Detach", help="The run goes on at once, and never cancels the child."),
                ]
            case "update":
                return updates.update(slot["update"], self.offers)
        return updates.reply(slot)

    def _order(self, step: Document) -> list[Part]:
        slot, parts = Slot.root(step), list[Part]()
        for other in step["depends_on"]:
            link, handle = self._link(other), f"edge:{other}:{step['node_id']}"
            detach = partial(self.editor.remove, [handle])
            parts.append(
                row(link, inputs.button(f"{handle}.$remove", f"Do not wait for {link.text}", detach, "x", bare=True))
            )
        others = {
            handle: other
            for handle, other in self.editor.nodes.items()
            if other is not step and other["node_id"] not in step["depends_on"]
        }
        if others:
            parts.append(connector("Wait for a step", others, lambda other: self.editor.connect(other, step)))
        if len(step["depends_on"]) > 1 or "join" in step:
            parts.append(inputs.choice(slot["join"], "When those are skipped", _JOINS, "all"))
        approvals = [self.editor.node(other) for other in step["depends_on"]]
        offered = [word for it in approvals for word in wording.decisions_of(it)]
        if offered or "on_decision" in step:
            help_text = f"On offer: {', '.join(dict.fromkeys(offered)) or 'none'}."
            parts.append(
                inputs.words(slot["on_decision"], "Runs if the decision is", placeholder="approve", help=help_text)
            )
        return [*parts, inputs.expression(slot["when"], "Runs only if", placeholder="Always")]

    def _effects(self, slot: Slot) -> list[Part]:
        retry, usual = slot.optional("retry_policy"), RetryPolicy()
        acts = {True: "yes", False: "no"}.get(slot["acts"].get(), "")
        parts: list[Part] = [
            row(
                inputs.number(retry["max_attempts"], "Most attempts", placeholder=str(usual.max_attempts)),
                inputs.duration(retry["initial_delay_ms"], "First delay", usual.initial_delay_ms),
            ),
            inputs.duration(slot["timeout_ms"], "Time limit for an attempt"),
            inputs.chooser(
                "acts", "Effect", acts, _ACTS, lambda it: slot["acts"].put({"yes": True, "no": False}.get(it))
            ),
            inputs.flag(
                slot["idempotent"], "Safe to repeat", help="Otherwise a person decides when its effect is uncertain."
            ),
        ]
        if slot["action"]["kind"].get() == "agent" or slot["max_tool_calls"].get() is not None:
            parts.append(inputs.number(slot["max_tool_calls"], "Most tool calls"))
        return parts

    def _undo(self, slot: Slot) -> list[Part]:
        kinds = {"": "Nothing"} | {kind: wording.KINDS[kind].label for kind in UNDO_KINDS}
        kind = inputs.chooser(
            "undo.kind", "Undone by", slot["kind"].get(""), kinds, lambda it: slot.put({"kind": it} if it else None)
        )
        kind.help = "It runs only when an operator compensates."
        return [kind, *(self._action(slot) if slot.get() else [])]
