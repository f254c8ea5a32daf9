"""What the Studio calls things."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from console.pages.phrases import plain, words
from orchestrations.editing.clashes import Path
from orchestrations.editing.names import Document, step_reference
from orchestrations.spec.actions import ACTIONS
from orchestrations.spec.documents import Json
from orchestrations.spec.durations import format_duration


class Kind(NamedTuple):
    label: str
    icon: str
    tone: str
    about: str


KINDS = {
    "workflow": Kind("Workflow", "workflow", "accent", "Runs the steps of a workflow"),
    "inbox": Kind("Inbox", "inbox", "info", "Waits for the customer, or another event"),
    "timer": Kind("Timer", "timer", "warning", "Waits for a time"),
    "approval": Kind("Approval", "user-check", "violet", "Waits for a person to decide"),
    "external_condition": Kind("Signal", "zap", "warning", "Waits for a call to the API"),
    "webhook": Kind("Webhook", "webhook", "warning", "Waits for a delivery to a trigger"),
    "terminal": Kind("End", "flag", "success", "Ends the goal"),
    **{
        kind: Kind(action.label, action.icon, "info" if action.only_in_a_case else "accent", action.about)
        for kind, action in ACTIONS.items()
    },
    "gate": Kind("Approval gate", "user-check", "violet", "Waits for a person to decide"),
    "plain": Kind("Agent or task", "bot", "accent", "Asks the default model, or else is a task"),
}
NODE_WAITS = ("inbox", "timer", "approval", "external_condition", "webhook")
NODE_KINDS = ("workflow", *NODE_WAITS, "terminal")
STEP_KINDS = (*ACTIONS, *NODE_WAITS[1:])

_OUTPUTS = {
    **{kind: tuple(action.outputs) for kind, action in ACTIONS.items()},
    "timer": ("woken_at_ms",),
    "approval": ("decision", "reason", "actor"),
    "gate": ("decision", "reason", "actor"),
    "external_condition": ("payload",),
    "webhook": ("payload",),
    "inbox": ("type", "seqs"),
}
_ITEMS = {"clocks": "Clock “{}”", "ladder": "Rung {}", "headers": "Header “{}”", "properties": "Field “{}”"}
_GOAL_FIELDS = ("goal_id", "objective", "metadata", "hop_count")
_CASE_FIELDS = (
    *("batch", "recent", "key", "subject", "priority", "assignee", "fields", "summary", "unanswered", "clocks"),
    *("taken_over", "escalated_to", "generation", "case_id", "created_at_ms"),
    *("transcript", "requester", "cc", "draft", "snoozed_until_ms", "tags", "team", "rating"),
)


def kind_of(node: Document) -> str:
    found: str = (node.get("wait") or node.get("action") or node).get("kind") or ("gate" if "gate" in node else "plain")
    return found


def title(node: Document) -> str:
    found: str = (node.get("name") or node.get("objective", "")).strip().split("\n")[0][:120] or node["node_id"]
    return found or "Unnamed"


def decisions_of(step: Document) -> list[str]:
    if "gate" in step:
        return list(step["gate"].get("decisions") or ["approve", "deny"])
    return list(step.get("wait", {}).get("decisions", []))


def summary(node: Document) -> str:
    """Describes a node by its kind, and the one setting that tells it from others of that kind."""
    kind, action = kind_of(node), node.get("action", {})
    delay_ms = node.get("wait", {}).get("delay_ms")
    details = {
        "inbox": "waits for events",
        "timer": format_duration(delay_ms) if delay_ms else "",
        "terminal": node.get("outcome", ""),
        "task": action.get("queue", ""),
        "http": action.get("method", "GET"),
        "mcp": action.get("tool", ""),
        "goal": action.get("orchestration_id", ""),
        "reply": "reviewed" if action.get("review") else "interim" if action.get("interim") else "",
        "update": str(action.get("update", {}).get("type", "")).replace("_", " "),
    }
    label = f"{KINDS[kind].label} for each" if "for_each" in node else KINDS[kind].label
    return " · ".join(filter(None, [label, details.get(kind), "conditional" if "when" in node else ""]))


def names_in_scope(steps: Mapping[str, Document], *, in_case: bool) -> list[str]:
    found = []
    for step_id, step in steps.items():
        schema, value = step.get("output_schema"), step.get("action", {}).get("value")
        shape = schema.get("properties") if isinstance(schema, dict) else value
        fields = list(shape) if isinstance(shape, dict) else list(_OUTPUTS.get(kind_of(step), ()))
        if step.get("action", {}).get("review"):
            fields = [*fields, "edited"]
        if step.get("on_failure") == "continue":
            fields = list(dict.fromkeys([*fields, "error", "status"]))
        name = step_reference(step_id)
        found += [name, *(f"{name}.{field}" for field in fields if field.isidentifier())]
    found += ["input", *(f"case.{field}" for field in _CASE_FIELDS if in_case)]
    found += [f"customer.{field}" for field in ("name", "address", "fields", "notes") if in_case]
    return [*found, *(f"goal.{field}" for field in _GOAL_FIELDS), "now_ms"]


def fault(message: str) -> str:
    """Takes the path out of a refusal, which stands beside its field."""
    return plain(re.sub(r"^`[^`]*` is not valid: (input|string)", "It", message))


def place(path: Path, *documents: Document) -> str:
    """Words a path in the document, such as `Triage › Wait › Delay`."""
    parts = list(path[1:] if path[0] == "flow" else path)
    lead = []
    if parts[0] == "nodes" and len(parts) > 1:
        nodes = [node for it in documents for node in it.get("flow", it)["nodes"] if node["node_id"] == parts[1]]
        lead, parts = [title(nodes[0]) if nodes else parts[1]], parts[2:]
    elif parts[0] == "edges" and len(parts) > 1:
        keys = [edge["transition_key"] for it in documents for edge in it["edges"] if edge["edge_id"] == parts[1]]
        lead, parts = [f"Edge “{keys[0] if keys else parts[1]}”"], parts[2:]
    while parts:
        part = parts.pop(0)
        if part in _ITEMS and parts:
            lead.append(_ITEMS[part].format(parts.pop(0)))
        else:
            lead.append(f"Item {part}" if part.isdecimal() else words(part.removesuffix("_ms")))
    return " › ".join(lead)


def shown(path: Path, value: Json) -> Json:
    is_duration = (path[-1].endswith("_ms") and not path[-1].endswith("_at_ms")) or "by_priority" in path[-2:-1]
    return format_duration(value) if is_duration and type(value) is int else value
