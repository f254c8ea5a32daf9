"""Writing what a command decided, inside its transaction and under its lock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from goals.kernel import codec
from goals.kernel import events as e
from goals.kernel.case_state import Attachment, Details
from goals.kernel.commands import Once, Receipt
from goals.kernel.decide import Decision
from goals.kernel.ledger import Ledger
from goals.kernel.state import State, Wait
from goals.recipients import recipients
from goals.store import outgoing, rows, search, sql
from goals.store.rows import Home
from goals.store.sql import Batch
from goals.webhooks import kept
from orchestrations.spec.case_policy import MESSAGE

SNAPSHOT_EVERY = 100


@dataclass(frozen=True)
class Upload:
    attachment: Attachment
    content: bytes


def add_case(home: Home, case_id: str, key: str) -> Home | None:
    """None if another transaction has made this case. It has then committed, so the case can be locked."""
    case = {
        "case_id": case_id,
        "workspace_id": home.workspace_pk,
        "orchestration_id": home.orchestration_pk,
        "key": key,
    }
    made = sql.insert("goals_case", [case], "ON CONFLICT DO NOTHING RETURNING id")
    return replace(home, case_pk=made[0][0]) if made else None


def add_goal(home: Home, decision: Decision, start: Once | None = None, *, standalone: bool = False) -> Home | None:
    """Only the goal's own row: `save` writes the rest. None if its start key is taken."""
    state = decision.state
    goal = {
        "goal_id": state.goal_id,
        "workspace_id": home.workspace_pk,
        "orchestration_id": home.orchestration_pk,
        "case_id": home.case_pk,
        "standalone": standalone,
        "start_key": start and start.key,
        "start_digest": start.content if start else "",
        "retained_from_cursor": 1,
        "fault": "",
        "title": state.objective[: rows.TITLE_CHARS],
        "created_at_ms": state.created_at_ms,
        "state": codec.encode(state),
        **rows.goal_columns(state),
    }
    made = sql.insert("goals_goal", [goal], "ON CONFLICT (orchestration_id, start_key) DO NOTHING RETURNING id")
    return replace(home, goal_pk=made[0][0]) if made else None


def save(batch: Batch, home: Home, decision: Decision, *, is_new: bool) -> None:
    """Sends the batch with the decision's rows in it, then whatever has to read those."""
    state, ledger = decision.state, decision.ledger
    if ledger.entries:
        _append(batch, home, state, ledger)
    if is_new:
        batch.add(f"SELECT {outgoing.IS_SUBSCRIBED} FROM goals_goal WHERE id = %s", [home.goal_pk])
    else:
        columns = {"state": codec.encode(state), "fault": "", **rows.goal_columns(state)}
        batch.update("goals_goal", home.goal_pk, columns, f"RETURNING {outgoing.IS_SUBSCRIBED}")
    ((subscribed,),) = batch.send()
    if home.case_pk is not None:
        _settle_messages(home.case_pk, ledger)
    outgoing.queue_deliveries(home, state, ledger, subscribed=subscribed)


def add_receipt(batch: Batch, owner: str, once: Once, receipt: Receipt) -> None:
    batch.insert(
        "goals_receipt", [{"owner": owner, "route": once.route, "key": once.key, "body": codec.encode(receipt)}]
    )


def add_uploads(home: Home, uploads: Sequence[Upload]) -> None:
    for upload in uploads:
        file = upload.attachment
        row = {
            "attachment_id": file.id,
            "name": file.name,
            "content_type": file.content_type,
            "content": upload.content,
        }
        sql.insert("goals_attachment", [{"case_id": home.case_pk, **row}], "ON CONFLICT DO NOTHING")


def _append(batch: Batch, home: Home, state: State, ledger: Ledger) -> None:
    mine = {"goal_id": home.goal_pk}
    batch.insert("goals_event", [mine | rows.entry_columns(entry) for entry in ledger.entries])
    batch.insert("goals_record", [mine | rows.record_columns(*final) for final in ledger.records])
    for _, final in ledger.records:
        if isinstance(final, Wait) and final.hook and final.status == "woken":
            kept.mark_taken(state.goal_id, final)
    values = [mine | {"digest": digest, "json": text.decode()} for digest, text in ledger.values.items()]
    batch.insert("goals_value", values, "ON CONFLICT DO NOTHING")
    if state.cursor // SNAPSHOT_EVERY > (ledger.entries[0].cursor - 1) // SNAPSHOT_EVERY:
        folded = codec.encode(structs.replace(state, renewals={}))
        batch.insert("goals_snapshot", [mine | {"cursor": state.cursor, "state": folded}])
    for entry in ledger.entries:
        if isinstance(entry.event, e.Notified):
            _notify(home, entry, entry.event)
    if state.case and home.case_pk is not None:
        _converse(batch, home.case_pk, home.goal_pk, ledger)
        _index(batch, home.workspace_pk, home.case_pk, state.case.details, ledger)
        if state.case.details.requester:
            outgoing.track_replies(home, state.case.details.requester, ledger)
        if not state.case.superseded:
            batch.update("goals_case", home.case_pk, mine | rows.case_columns(state, state.case))


def _notify(home: Home, entry: e.Entry, event: e.Notified) -> None:
    place = {"goal_id": home.goal_pk, "workspace_id": home.workspace_pk, "cursor": entry.cursor}
    notice = {**place, "created_at_ms": entry.at_ms, **structs.asdict(event)}
    ((notification_pk,),) = sql.insert("goals_notification", [notice], "RETURNING id")
    unread = {"notification_id": notification_pk, "is_read": False}
    members = recipients(home.workspace_pk, event.to)
    sql.insert("goals_bellitem", [{"membership_id": member.pk, **unread} for member in members])


def _index(batch: Batch, workspace_pk: int, case_pk: int, details: Details, ledger: Ledger) -> None:
    texts = [search.message_row(workspace_pk, case_pk, new) for new in ledger.messages]
    if any(_may_change_heading(entry.event) for entry in ledger.entries):
        texts.append(search.heading_row(workspace_pk, case_pk, details))
    if_changed = "ON CONFLICT (id) DO UPDATE SET terms = excluded.terms WHERE goals_searchtext.terms <> excluded.terms"
    batch.insert("goals_searchtext", texts, if_changed)


def _may_change_heading(event: e.Event) -> bool:
    return isinstance(event, e.Started) or (isinstance(event, e.DetailsChanged) and event.change in ("set", "subject"))


def _converse(batch: Batch, case_pk: int, goal_pk: int, ledger: Ledger) -> None:
    adding = (e.MessageReceived, e.Replied, e.Noted)
    cursors = {entry.event.seq: entry.cursor for entry in ledger.entries if isinstance(entry.event, adding)}
    place = {"case_id": case_pk, "goal_pk": goal_pk}
    added = [{**place, "cursor": cursors[new.seq], **rows.message_columns(new)} for new in ledger.messages]
    batch.insert("goals_message", added)


def _settle_messages(case_pk: int, ledger: Ledger) -> None:
    for settled in ledger.settlements:
        statement = """
            UPDATE goals_message SET answered_by = %s, dismissed_at_ms = %s
            WHERE case_id = %s AND type = %s AND seq BETWEEN %s AND %s
              AND answered_by IS NULL AND dismissed_at_ms IS NULL
        """
        sql.run(
            statement,
            [settled.answered_by, settled.dismissed_at_ms, case_pk, MESSAGE, settled.first_seq, settled.last_seq],
        )
    for seq in ledger.failed_replies:
        sql.run("UPDATE goals_message SET answered_by = NULL WHERE case_id = %s AND answered_by = %s", [case_pk, seq])
