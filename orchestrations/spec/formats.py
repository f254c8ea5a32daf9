"""The formats of stored data, and every upgrade from one to the next.

Stored JSON leaves out what has its default value, so a change of default needs an upgrade as much as a change of name
does. `tests/histories/test_shapes.py` fails until it has one. An upgrade changes plain JSON in place and calls no other
code of ours, since that code will move on.
"""

import json
from collections.abc import Callable
from typing import Any, TypeAlias

FORMAT = 2

Fields: TypeAlias = dict[str, Any]
Upgrade: TypeAlias = Callable[[Fields], None]

# By the format that they upgrade from, and then by type. A type is the name of the class that reads it today, wherever
# that stands in an event, a state, a snapshot or a published version. Or it is the name of a table in an export,
# whose row is left out if the upgrade empties it.
UPGRADES: dict[int, dict[str, Upgrade]] = {number: {} for number in range(1, FORMAT)}


class UnknownFormat(ValueError):
    def __init__(self, written_in: object) -> None:
        super().__init__(f"This was stored in format {written_in}, by a later release. This one reads {FORMAT}.")


def upgrade(type_name: str, fields: Fields, written_in: int) -> None:
    """Brings one object up to today's format, but not the objects inside it."""
    if written_in > FORMAT:
        raise UnknownFormat(written_in)
    for number in range(written_in, FORMAT):
        if step := UPGRADES[number].get(type_name):
            step(fields)


def _from(number: int, type_name: str) -> Callable[[Upgrade], Upgrade]:
    return lambda step: UPGRADES[number].setdefault(type_name, step)


@_from(1, "goals.due")
def _due_rows_are_derived(row: Fields) -> None:
    row.clear()


@_from(1, "mail.mailbox")
@_from(1, "data.retention")
def _times_and_leases_are_in_due_rows(row: Fields) -> None:
    row.pop("due_at_ms", None)
    row.pop("leased_until_ms", None)


@_from(1, "deliveries.delivery")
def _its_destination_holds_the_lease(row: Fields) -> None:
    row.pop("leased", None)


@_from(1, "tenancy.connection")
def _zeroes_stood_for_no_prices(row: Fields) -> None:
    prices = ("input_micro_usd_per_million", "output_micro_usd_per_million")
    if not any(row.get(name) for name in prices):
        row.update(dict.fromkeys(prices))


@_from(1, "changes.savedscript")
def _a_script_is_a_scenario_that_expects_nothing(row: Fields) -> None:
    script = json.loads(row.pop("body"))
    answers = {
        name: {"never": not old["choice"], **old, "choice": old["choice"] or None}
        for name, old in script.get("answers", {}).items()
    }
    scenario = {
        "start_at_ms": max(0, script["start_at_ms"]),
        "length_ms": script["length_ms"],
        "metadata": script.get("metadata") or None,
        "script": [{"after_ms": cue["after_ms"], **_as_entry(cue)} for cue in script["cues"]],
        "stand_ins": answers,
    }
    row.update(id=0, document=json.dumps(scenario, ensure_ascii=False))  # it had no number, and is given a new one


def _as_entry(cue: Fields) -> Fields:
    kind, text, values = cue["kind"], cue.get("text", ""), cue.get("values", {})
    if kind == "message":
        return {"event": {"author": "Customer", "text": text, "payload": values or None}}
    if kind == "event":
        return {"event": {"type": text, "payload": values or None}}
    if kind in ("priority", "fields"):
        return {"update": {"type": "set", kind: text or values}}
    needed = {"reply": "text", "note": "text", "assign": "assignee", "escalate": "to"}.get(kind)
    return {"update": {"type": kind, **({needed: text} if needed else {})}}


# Idempotency digests cannot be upgraded, so they go on being made as format 1 made them. It wrote out these defaults.
# A field that came later counts only where it is given.

UPDATES_IN_DIGESTS: dict[str, tuple[str, Fields]] = {
    "reply": ("Reply", {"seen_seq": 0, "attachments": []}),
    "note": ("Note", {"attachments": []}),
    "assign": ("Assign", {"assignee": None}),
    "escalate": ("Escalate", {}),
    "set": ("SetDetails", {"priority": None, "subject": None, "fields": None, "summary": None}),
    "take_over": ("TakeOver", {}),
    "hand_back": ("HandBack", {}),
    "dismiss": ("Dismiss", {"seen_seq": 0}),
    "close": ("Close", {"seen_seq": 0, "reason": None}),
}
DEFAULTS_IN_DIGESTS: Fields = {
    "note": "",
    "decisions": [],
    "quiet_window_ms": 4_000,
    "max_wait_ms": 60_000,
    "idle_end_ms": 7_776_000_000,
    "adopt": "pinned",
    "clocks": [],
    "timezone": "UTC",
    "hours": {},
    "dates": [],
    "clock_id": "",
    "starts": "open",
    "stops": "close",
    "target_ms": 0,
    "by_priority": {},
    "business_hours": False,
    "pause_for_customer": False,
    "ladder": [],
    "offset_ms": 0,
}


# From format 1


@_from(1, "StepOffered")
def _an_offer_counted_as_acting(event: Fields) -> None:
    event["commits"] = event["job"].get("acts", False)


@_from(1, "Replied")
def _an_answer_counted_as_acting(event: Fields) -> None:
    event["commits"] = event["answers"] == "batch"
