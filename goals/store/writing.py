"""Writing what a command decided, inside its transaction and under its lock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

from msgspec import structs

from goals.kernel import codec
from goals.kernel import events as e
from goals.kernel.case_state import Attachment, Details
from goals.kernel.commands import IdempotencyKey, Receipt
from goals.kernel.decide import Decision
from goals.kernel.ledger import Ledger
from goals.kernel.state import State, Wait
from goals.store import customers, labels, memories, notifications, outgoing, rows, search, sql
from goals.store.rows import GoalKeys
from goals.store.sql import Writes
from goals.webhooks import pending_deliveries
from orchestrations.spec.case_policy import MESSAGE

SNAPSHOT_EVERY = 100


@dataclass(frozen=True)
class Upload:
    attachment: Attachment
    content: bytes


def add_case(keys: GoalKeys, case_id: str, key: str) -> GoalKeys | None:
    """Adds a case's row, or returns None if another transaction has made it.

    That has committed, so the case can be locked.
    """
    case = {
        "case_id": case_id,
        "workspace_id": keys.workspace_pk,
        "orchestration_id": keys.orchestration_pk,
        "key": key,
    }
    made = sql.insert("goals_case", [case], "ON CONFLICT DO NOTHING RETURNING id")
    return replace(keys, case_pk=made[0][0]) if made else None


def add_goal(
    keys: GoalKeys, decision: Decision, start: IdempotencyKey | None = None, *, standalone: bool = False
) -> GoalKeys | None:
    """Adds the goal's own row, or returns None if its start key is taken. `save` writes the rest."""
    goal = _goal_row(keys, decision.state, start, standalone)
    made = sql.insert("goals_goal", [goal], "ON CONFLICT DO NOTHING RETURNING id")
    return replace(keys, goal_pk=made[0][0]) if made else None


def add_goals(keys: GoalKeys, started: Sequence[tuple[Decision, IdempotencyKey]]) -> list[GoalKeys | None]:
    """Adds several goals' rows in the order of their keys, so that two such inserts cannot wait for each other."""
    goals = [_goal_row(keys, decision.state, start, False) for decision, start in started]
    in_order = sorted(goals, key=itemgetter("start_key"))
    made = dict[str, int](sql.insert("goals_goal", in_order, "ON CONFLICT DO NOTHING RETURNING goal_id, id"))
    return [replace(keys, goal_pk=made[goal["goal_id"]]) if goal["goal_id"] in made else None for goal in goals]


def _goal_row(keys: GoalKeys, state: State, start: IdempotencyKey | None, standalone: bool) -> rows.Columns:
    return {
        "goal_id": state.goal_id,
        "workspace_id": keys.workspace_pk,
        "orchestration_id": keys.orchestration_pk,
        "case_id": keys.case_pk,
        "standalone": standalone,
        "parent_id": state.parent and state.parent.goal_id,
        "start_key": start and start.key,
        "start_digest": start.content if start else "",
        "retained_from_cursor": 1,
        "fault": "",
        "title": state.objective[: rows.TITLE_CHARS],
        "created_at_ms": state.created_at_ms,
        "state": codec.encode(state),
        **rows.goal_columns(state),
    }


def save(writes: Writes, keys: GoalKeys, decision: Decision, before: State | None) -> None:
    """Adds a decision's rows to the writes. `send` does the rest."""
    state, ledger = decision.state, decision.ledger
    if ledger.entries:
        _append(writes, keys, state, ledger)
        notifications.ring(keys, before, state, ledger)
    if before is not None:
        columns = {"state": codec.encode(state), "fault": "", **rows.goal_columns(state)}
        if ledger.entries:
            columns["is_counted"] = False
        writes.update("goals_goal", keys.goal_pk, columns)


def send(writes: Writes, saved: Sequence[tuple[GoalKeys, Decision]]) -> None:
    """Sends the writes for some goals of one workspace, and then whatever has to read those."""
    if not saved:
        writes.send()
        return
    ((subscribed,),) = writes.send((outgoing.IS_SUBSCRIBED, [saved[0][0].workspace_pk]))
    for keys, decision in saved:
        if keys.case_pk is not None:
            _settle_messages(keys.case_pk, decision.ledger)
        outgoing.queue_deliveries(keys, decision.state, decision.ledger, subscribed=subscribed)


def add_receipt(writes: Writes, owner: str, idempotency: IdempotencyKey, receipt: Receipt) -> None:
    writes.insert(
        "goals_receipt",
        [{"owner": owner, "route": idempotency.route, "key": idempotency.key, "body": codec.encode(receipt)}],
    )


def add_uploads(keys: GoalKeys, uploads: Sequence[Upload]) -> None:
    for upload in uploads:
        file = upload.attachment
        row = {
            "attachment_id": file.id,
            "name": file.name,
            "content_type": file.content_type,
            "content": upload.content,
        }
        sql.insert("goals_attachment", [{"case_id": keys.case_pk, **row}], "ON CONFLICT DO NOTHING")


def woken_by_webhooks(ledger: Ledger) -> list[Wait]:
    """Lists the waits that have taken a delivery. Until that is written, another goal could take it too."""
    return [final for _, final in ledger.records if isinstance(final, Wait) and final.hook and final.wake_key]


def _append(writes: Writes, keys: GoalKeys, state: State, ledger: Ledger) -> None:
    mine = {"goal_id": keys.goal_pk}
    writes.insert("goals_event", [mine | rows.entry_columns(entry) for entry in ledger.entries])
    placed = mine | {"workspace_id": keys.workspace_pk}
    writes.insert("goals_record", [placed | rows.record_columns(*final) for final in ledger.records])
    for wait in woken_by_webhooks(ledger):
        pending_deliveries.mark_taken(state.goal_id, wait)
    values = [mine | {"digest": digest, "json": text.decode()} for digest, text in ledger.values.items()]
    writes.insert("goals_value", values, "ON CONFLICT DO NOTHING")
    if state.cursor // SNAPSHOT_EVERY > (ledger.entries[0].cursor - 1) // SNAPSHOT_EVERY:
        folded = codec.encode(structs.replace(state, renewals={}))
        writes.insert("goals_snapshot", [mine | {"cursor": state.cursor, "state": folded}])
    if state.case and keys.case_pk is not None:
        _converse(writes, keys.case_pk, keys.goal_pk, ledger)
        memories.save(writes, keys.case_pk, state.case, ledger)
        _index(writes, keys.workspace_pk, keys.case_pk, state.case.details, ledger)
        outgoing.track_replies(keys, state.case.details.requester or "", ledger)
        if not state.case.superseded:
            whose = customers.changed_columns(writes, keys, state, ledger)
            writes.update("goals_case", keys.case_pk, mine | whose | rows.case_columns(state, state.case))
            labels.save(writes, keys, state, state.case, ledger)


def _index(writes: Writes, workspace_pk: int, case_pk: int, details: Details, ledger: Ledger) -> None:
    texts = [search.message_row(workspace_pk, case_pk, new) for new in ledger.messages]
    if any(_may_change_heading(entry.event) for entry in ledger.entries):
        texts.append(search.heading_row(workspace_pk, case_pk, details))
    if_changed = "ON CONFLICT (id) DO UPDATE SET terms = excluded.terms WHERE goals_searchtext.terms <> excluded.terms"
    writes.insert("goals_searchtext", texts, if_changed)


def _may_change_heading(event: e.Event) -> bool:
    return isinstance(event, e.Started) or (isinstance(event, e.DetailsChanged) and event.change in ("set", "subject"))


def _converse(writes: Writes, case_pk: int, goal_pk: int, ledger: Ledger) -> None:
    adding = (e.MessageReceived, e.Replied, e.Noted)
    cursors = {entry.event.seq: entry.cursor for entry in ledger.entries if isinstance(entry.event, adding)}
    place = {"case_id": case_pk, "goal_pk": goal_pk}
    added = [{**place, "cursor": cursors[new.seq], **rows.message_columns(new)} for new in ledger.messages]
    writes.insert("goals_message", added)


def _settle_messages(case_pk: int, ledger: Ledger) -> None:
    for settled in ledger.settlements:
        statement = f"""
            UPDATE goals_message SET answered_by = %s, dismissed_at_ms = %s, moved_to = %s
            WHERE case_id = %s AND type = %s AND seq BETWEEN %s AND %s
              AND answered_by IS NULL AND dismissed_at_ms IS NULL{" AND NOT withheld" if settled.answered_by else ""}
        """
        fate = [settled.answered_by, settled.dismissed_at_ms, settled.moved_to]
        sql.run(statement, [*fate, case_pk, MESSAGE, settled.first_seq, settled.last_seq])
    for seq in ledger.returned:
        statement = "UPDATE goals_message SET dismissed_at_ms = NULL, moved_to = NULL WHERE case_id = %s AND seq = %s"
        sql.run(statement, [case_pk, seq])
    for seq in ledger.failed_replies:
        sql.run("UPDATE goals_message SET answered_by = NULL WHERE case_id = %s AND answered_by = %s", [case_pk, seq])
