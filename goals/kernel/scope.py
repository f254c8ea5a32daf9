"""What expressions see. Nothing is loaded that an expression does not read."""

from collections.abc import Callable

from goals.kernel import customers, drafts, fans
from goals.kernel.case_state import Clock, Message
from goals.kernel.ledger import envelope_of
from goals.kernel.run_state import Run
from goals.kernel.turn import Turn
from goals.kernel.values import Value
from orchestrations import limits
from orchestrations.spec.case_policy import MESSAGE, REPLY
from orchestrations.spec.documents import Json
from orchestrations.spec.expressions import Scope
from orchestrations.spec.workflow import UNDO_PREFIX, item_in


def _is_readable(run: Run, step_id: str) -> bool:
    """Says whether a step has an output to read. An undo also reads that of a step whose items stopped midway."""
    is_partial = bool(run.undo_order) and step_id in run.steps and run.steps[step_id].fan is not None
    return (run.is_settled(step_id) or is_partial) and not step_id.startswith(UNDO_PREFIX)


def outputs_of(run: Run) -> dict[str, Value]:
    return {step_id: step.output for step_id, step in run.steps.items() if _is_readable(run, step_id)}


def in_run(turn: Turn, run: Run, step_id: str = "") -> Scope:
    """Gives a run's scope, with `item` and `index` if the step is an item."""

    def outputs(wanted: frozenset[str] | None) -> dict[str, Value]:
        if wanted is None:
            return outputs_of(run)
        return {other: run.steps[other].output for other in sorted(wanted) if _is_readable(run, other)}

    usual, place = _scope(turn, run.input, outputs), item_in(step_id)
    if place is None:
        return usual

    def with_the_item(name: str, fields: frozenset[str] | None) -> Json:
        if name == "item":
            return fans.item_at(turn, run, *place)
        return place[1] if name == "index" else usual(name, fields)

    return with_the_item


def on_edge(turn: Turn) -> Scope:
    """Gives an edge the scope of the run that it leaves, or the result of the wait that it leaves."""
    visit, run = turn.state.visit, turn.state.run
    return in_run(turn, run) if run else scope(turn, visit.result, {visit.node_id: visit.result})


def scope(turn: Turn, given: Value, outputs: dict[str, Value]) -> Scope:
    return _scope(turn, given, lambda _: outputs)


def _scope(turn: Turn, given: Value, outputs: Callable[[frozenset[str] | None], dict[str, Value]]) -> Scope:
    def look_up(name: str, fields: frozenset[str] | None) -> Json:
        def wanted(field: str) -> bool:
            return fields is None or field in fields

        state = turn.state
        match name:
            case "input":
                return turn.read(given)
            case "steps":
                return {step_id: turn.read(output) for step_id, output in outputs(fields).items() if wanted(step_id)}
            case "goal":
                metadata = turn.read(state.metadata) if wanted("metadata") else None
                return {
                    "goal_id": state.goal_id,
                    "objective": state.objective,
                    "metadata": {} if metadata is None else metadata,
                    "hop_count": state.hop_count,
                }
            case "customer" if state.case:
                return customers.in_expressions(turn)
            case "case" if state.case:
                batch = state.case.batch.seqs if state.case.batch and wanted("batch") else ()
                recent = _recent(turn) if wanted("recent") or wanted("transcript") else []
                return {
                    **case_record(turn),
                    "batch": [_in_expressions(message) for message in turn.messages(batch)] if batch else [],
                    "recent": [_in_expressions(message) for message in recent] if wanted("recent") else [],
                    "transcript": "\n\n".join(map(_in_transcript, recent)) if wanted("transcript") else "",
                }
        return turn.now_ms if name == "now_ms" else None

    return look_up


def _recent(turn: Turn) -> list[Message]:
    """Loads as many of the last messages and replies as fit. It gives no note, so that a model cannot quote one."""
    recent = [message for message in turn.recent(limits.RECENT_MESSAGES) if not message.withheld]
    sizes = [envelope_of(message).size_bytes for message in recent]
    return [message for place, message in enumerate(recent) if sum(sizes[place:]) <= limits.BATCH_BYTES]


def _side(message: Message) -> str:
    return {MESSAGE: "Customer", REPLY: "Support"}.get(message.type, "System")


def _in_expressions(message: Message) -> dict[str, Json]:
    return message_record(message) | {"author": message.author or _side(message)}


def _in_transcript(message: Message) -> str:
    """Indents all lines but the first, so that nobody's words can pass for the other side's."""
    name = " ".join((message.author or "").split())
    lines = [*message.text.strip().splitlines(), *(f"[attached: {file.name}]" for file in message.attachments)]
    speaker = f"{_side(message)} ({name})" if name and name != _side(message) else _side(message)
    return f"{speaker}: " + "\n  ".join("\n".join(lines).splitlines())


def case_record(turn: Turn) -> dict[str, Json]:
    """Writes the case as expressions, the API and subscribers all see it."""
    state, case = turn.state, turn.case
    details, ending, rating = case.details, state.ending, case.details.rating
    return {
        "case_id": details.case_id,
        "orchestration_id": state.orchestration_id,
        "orchestration_version": state.version,
        "key": details.key,
        "goal_id": state.goal_id,
        "generation": details.generation,
        "status": "closed" if ending else "open",
        "close_reason": close_reason(turn),
        "merged_into": case.merge and case.merge.into,
        "subject": details.subject,
        "requester": details.requester,
        "cc": list(details.cc),
        "priority": details.priority,
        "assignee": details.assignee,
        "team": details.team,
        "tags": list(details.tags),
        "rating": rating and {"score": rating.score, "comment": rating.comment, "at_ms": rating.at_ms},
        "taken_over": details.taken_over,
        "escalated_to": details.escalated_to,
        "fields": turn.read(details.fields) or {},
        "summary": turn.read(details.summary) or "",
        "draft": _draft_record(turn),
        "snoozed_until_ms": None if ending else details.snoozed_until_ms,
        "last_seq": case.tally.last_seq,
        "unanswered": case.tally.unanswered,
        "clocks": [_clock_record(clock) for clock in case.clocks.values()],
        "created_at_ms": details.created_at_ms,
        "opened_at_ms": state.created_at_ms,
        "updated_at_ms": state.updated_at_ms,
        "closed_at_ms": ending.at_ms if ending else None,
    }


def _draft_record(turn: Turn) -> Json:
    if (found := drafts.current(turn.state)) is None:
        return None
    flag = {"outdated": True} if found.is_outdated else {}
    return {"draft_id": found.draft_id, "text": turn.read(found.draft.text), **flag}


def close_reason(turn: Turn) -> str | None:
    if (ending := turn.state.ending) is None:
        return None
    if ending.cause == "merged":
        return ending.cause
    if (closing := turn.case.closing) and ending.status == "completed":
        return closing.reason or "closed"
    if ending.cause == "closed":
        return ending.reason or "closed"
    return ending.cause if ending.cause in ("idle", "limit", "imported") else ending.status


def _clock_record(clock: Clock) -> dict[str, Json]:
    """Writes a clock. A clock that stands still has no deadline until it runs again."""
    deadline_at_ms = None if clock.state == "paused" and not clock.breached else clock.deadline_at_ms
    return {
        "clock_id": clock.clock_id,
        "state": clock.state,
        "deadline_at_ms": deadline_at_ms,
        "breached": clock.breached,
    }


def message_record(message: Message) -> dict[str, Json]:
    record = {
        "seq": message.seq,
        "type": message.type,
        "author": message.author,
        "text": message.text,
        "payload": message.payload,
        "attachments": [
            {"id": file.id, "name": file.name, "content_type": file.content_type, "size": file.size}
            for file in message.attachments
        ],
        "sent_at_ms": message.sent_at_ms,
        "created_at_ms": message.created_at_ms,
    }
    if message.type == MESSAGE:
        is_dismissed = message.dismissed_at_ms is not None and not message.moved_to
        record |= {"answered_by": message.answered_by, "dismissed": is_dismissed}
        record["passed_dmarc"] = message.passed_dmarc
    if message.moved_to:
        record["moved_to"] = message.moved_to
    if message.origin_case:
        record["origin"] = {"case_id": message.origin_case, "seq": message.origin_seq, "withheld": message.withheld}
    return record
