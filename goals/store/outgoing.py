"""What a command sends out, stored in its own transaction: so it leaves if and only if the command commits."""

from goals.kernel import events as e
from goals.kernel.ledger import Ledger
from goals.store import sql
from goals.store.rows import Columns, Home


def track_replies(home: Home, requester: str, ledger: Ledger) -> None:
    """Keeps each mailed reply's row in step with its events."""
    for entry in ledger.entries:
        event = entry.event
        if isinstance(event, e.Dismissed) or (isinstance(event, e.Replied) and event.answers == "all"):
            statement = "UPDATE deliveries_mailedreply SET seen_to = %s WHERE case_id = %s AND state = 'failed'"
            sql.run(statement, [True, home.case_pk])
        if isinstance(event, e.Replied) and event.by_mail:
            place = {"workspace_id": home.workspace_pk, "case_id": home.case_pk, "seq": event.seq}
            fresh = {"address": requester.lower(), "unattended": event.answers != "all"}
            sql.insert("deliveries_mailedreply", [place | fresh | _entering("sending", entry.at_ms)])
        elif isinstance(event, e.DeliveryEvent) and (changes := _changes(event, entry.at_ms)):
            assignments = ", ".join(f"{column} = %s" for column in changes)
            statement = f"UPDATE deliveries_mailedreply SET {assignments} WHERE case_id = %s AND seq = %s"
            sql.run(statement, [*changes.values(), home.case_pk, event.seq])


def _changes(event: e.DeliveryEvent, at_ms: int) -> Columns:
    match event:
        case e.ReplyDeferred(outbox=outbox) if outbox:
            return {"error": event.error, "retry_at_ms": outbox.due_at_ms}
        case e.ReplySent():
            return _entering("sent", at_ms)
        case e.ReplyFailed(span=span):
            answered = {"first_answered_seq": span[0], "last_answered_seq": span[1]} if span else {}
            return _entering("failed", at_ms) | {"error": event.error} | answered
        case e.ReplyResent():
            return _entering("sending", at_ms) | {"unattended": False}
    return {}


def _entering(state: str, at_ms: int) -> Columns:
    return {"state": state, "since_ms": at_ms, "error": "", "retry_at_ms": None, "seen_to": False}
