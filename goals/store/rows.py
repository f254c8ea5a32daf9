"""The kernel's values as rows, and back."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import msgspec

from goals.kernel import attention, codec, drafts
from goals.kernel.case_state import Attachment, CaseState, Message
from goals.kernel.events import Entry
from goals.kernel.ledger import envelope_of
from goals.kernel.run_state import Item, Run
from goals.kernel.state import Handoff, Record, State, Wait
from goals.models.cases import NEVER_MS
from goals.store.sql import Row
from orchestrations.tenancy.actor import name_key

Columns: TypeAlias = dict[str, Any]

TITLE_CHARS = 300
SEVERAL_WORKFLOWS = "/"  # which no id can hold
RECORD_KINDS: dict[type[Record], str] = {Run: "run", Wait: "wait", Handoff: "handoff", Item: "item"}
ENTRY_COLUMNS = ("cursor", "at_ms", "actor", "body")
MESSAGE_COLUMNS = Message.__struct_fields__


@dataclass(frozen=True)
class GoalKeys:
    """The rows that a goal belongs to."""

    workspace_pk: int
    orchestration_pk: str
    case_pk: int | None = None
    goal_pk: int = 0  # none yet


def goal_columns(state: State) -> Columns:
    needs = attention.needs(state)
    return {
        "cursor": state.cursor,
        "version": state.version,
        "status": state.status,
        "node_id": state.node_id,
        "automation_id": _workflow_at_hand(state),
        "run_at_ms": max((run.created_at_ms for run in state.runs.values()), default=None),
        "updated_at_ms": state.updated_at_ms,
        "attention_since_ms": min((need.since_ms for need in needs), default=None),
        "needs": " ".join(sorted(need.kind for need in needs)),
    }


def _workflow_at_hand(state: State) -> str:
    """Names the workflow that the goal is at.

    A run that the goal has left stays in its state, beside the current one, while an effect of it is out.
    """
    workflows = {run.automation_id for run in state.runs.values()}
    return SEVERAL_WORKFLOWS if len(workflows) > 1 else next(iter(workflows), "")


def case_columns(state: State, case: CaseState) -> Columns:
    details = case.details
    clock = case.next_clock
    return {
        "status": "closed" if state.ending else "open",
        "subject": details.subject or "",
        "requester": (details.requester or "").lower(),
        "priority": details.priority,
        "assignee": name_key(details.assignee or ""),
        "escalated_to": details.escalated_to or "",
        "is_escalated": bool(details.escalated_to) and state.ending is None,
        "has_draft": drafts.current(state) is not None,
        "is_machine_mail": case.tally.is_only_machine_mail and state.ending is None,
        "snoozed_until_ms": None if state.ending else details.snoozed_until_ms,
        "merged_into": case.merge and case.merge.into,
        "unanswered": case.tally.unanswered,
        "last_seq": case.tally.last_seq,
        "due_at_ms": clock.deadline_at_ms if clock else NEVER_MS,
        "at_risk_at_ms": case.at_risk_at_ms,
        "created_at_ms": details.created_at_ms,
        "imported_at_ms": details.imported.at_ms if details.imported else 0,
        "updated_at_ms": state.updated_at_ms,
    }


def entry_columns(entry: Entry) -> Columns:
    event = entry.event
    return {
        "cursor": entry.cursor,
        "at_ms": entry.at_ms,
        "actor": entry.actor,
        "name": event.name,
        "body": codec.encode(event),
    }


def entry_from(row: Row) -> Entry:
    cursor, at_ms, actor, body = row
    return Entry(cursor, at_ms, actor, codec.decode_event(body))


def record_columns(cursor: int, record: Record) -> Columns:
    return {
        "kind": RECORD_KINDS[type(record)],
        "number": record.number,
        "cursor": cursor,
        "automation_id": record.automation_id if isinstance(record, Run) else "",
        "created_at_ms": 0 if isinstance(record, Item) else record.created_at_ms,
        "body": codec.encode(record),
    }


def message_columns(message: Message) -> Columns:
    return {
        **msgspec.structs.asdict(message),
        "payload": "" if message.payload is None else msgspec.json.encode(message.payload).decode(),
        "attachments": msgspec.json.encode(message.attachments).decode() if message.attachments else "",
        "size_bytes": envelope_of(message).size_bytes,
    }


def message_from(row: Row) -> Message:
    """Reads a row of `MESSAGE_COLUMNS`."""
    columns = dict(zip(MESSAGE_COLUMNS, row, strict=True))
    columns["payload"] = msgspec.json.decode(columns["payload"] or "null")
    columns["attachments"] = msgspec.json.decode(columns["attachments"] or "[]", type=tuple[Attachment, ...])
    columns |= {flag: bool(columns[flag]) for flag in ("automatic", "for_person", "passed_dmarc", "withheld")}
    return Message(**columns)
