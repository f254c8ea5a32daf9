"""What a command sends out, stored in its own transaction: so it leaves if and only if the command commits."""

import secrets
from collections.abc import Iterator
from functools import partial

import msgspec
from django.db import transaction
from msgspec.structs import replace

from goals.deliveries import backlog, feed, notices
from goals.deliveries.models import Destination, Kind, Report
from goals.kernel import events as e
from goals.kernel.events import Entry
from goals.kernel.ledger import Ledger
from goals.kernel.state import State
from goals.mail import copies
from goals.queries.recipients import is_same_addressee, recipients
from goals.store import sql
from goals.store.rows import Columns, GoalKeys
from orchestrations.tenancy.models import Membership

# Asked in the statement that writes a goal's rows, so a workspace without subscriptions pays no statement for them.
IS_SUBSCRIBED = "SELECT EXISTS (SELECT 1 FROM deliveries_destination WHERE workspace_id = %s AND kind = 'subscription')"


def queue_deliveries(keys: GoalKeys, state: State, ledger: Ledger, *, subscribed: bool) -> None:
    wanted = [
        (entry, event_type)
        for entry in ledger.entries
        if entry.cursor not in ledger.history
        if (subscribed or isinstance(entry.event, e.Notified)) and (event_type := feed.type_of(entry.event))
    ]
    if not wanted:
        return
    statement = """
        SELECT id, kind, audience, CAST(events AS text) FROM deliveries_destination WHERE workspace_id = %s AND is_on
    """
    destinations = [
        Destination(pk=pk, kind=kind, audience=audience, events=msgspec.json.decode(events))
        for pk, kind, audience, events in sql.run(statement, [keys.workspace_pk])
    ]
    _queue(
        [
            _delivery(destination.pk, state, entry, event_type, address, body)
            for entry, event_type in wanted
            for destination in destinations
            for address, body in _bodies(destination, keys, state, ledger, entry, event_type)
        ]
    )


def queue_personal_mail(keys: GoalKeys, state: State, entry: Entry, news: e.Notified, people: list[Membership]) -> None:
    """Mails an assignment, a mention or a customer's message to those of the people who have chosen that."""
    statement = """
        SELECT membership_id, destination.id FROM deliveries_contact, deliveries_destination destination
        WHERE workspace_id = %s AND kind = 'mail' AND is_on AND wants_personal_mail AND membership_id IN {}
    """
    places, member_pks = sql.among([one.pk for one in people])
    if willing := dict[int, int](sql.run(statement.format(places), [keys.workspace_pk, *member_pks])):
        mails = _mails(notices.notice_of(state, news), [one for one in people if one.pk in willing])
        (destination_pk,) = set(willing.values())
        _queue([_delivery(destination_pk, state, entry, news.name, *mail) for mail in mails])


def _delivery(destination_pk: int, state: State, entry: Entry, event_type: str, address: str, body: str) -> Columns:
    # A case's generations share a lane, so that its close arrives before its reopening.
    lane = state.case.details.case_id if state.case else state.goal_id
    return {
        "destination_id": destination_pk,
        "lane": f"{lane} {address}".strip(),
        "event_id": f"{state.goal_id}_{entry.cursor}",
        "event_type": event_type,
        "goal_id": state.goal_id,
        "address": address,
        "body": body,
        "since_ms": entry.at_ms,
        "due_at_ms": entry.at_ms,
    }


def _queue(deliveries: list[Columns]) -> None:
    sql.insert("deliveries_delivery", deliveries)
    if deliveries:
        transaction.on_commit(partial(backlog.hint, {row["destination_id"] for row in deliveries}), robust=True)


def _bodies(
    destination: Destination, keys: GoalKeys, state: State, ledger: Ledger, entry: Entry, event_type: str
) -> Iterator[tuple[str, str]]:
    """Lists what one event sends to one destination, each with its mail address if it has one."""
    if destination.kind == Kind.SUBSCRIPTION:
        if feed.GROUP_OF[event_type] in destination.events:
            yield "", feed.body_of(event_type, state, entry, ledger.messages)
    elif isinstance(event := entry.event, e.Notified):
        notice = notices.notice_of(state, event)
        if destination.kind == Kind.MAIL:
            yield from _mails(notice, recipients(keys.workspace_pk, event.to))
        elif not destination.audience or is_same_addressee(keys.workspace_pk, destination.audience, event.to):
            yield "", msgspec.json.encode(notice).decode()


def _mails(notice: notices.Notice, members: list[Membership]) -> Iterator[tuple[str, str]]:
    for address in dict.fromkeys(notices.addresses_of(members).values()):
        yield address, msgspec.json.encode(replace(notice, token=secrets.token_hex(16))).decode()


def track_replies(keys: GoalKeys, requester: str, ledger: Ledger) -> None:
    """Keeps each mailed reply's row in step with its events."""
    for entry in ledger.entries:
        event = entry.event
        if isinstance(event, e.Dismissed) or (isinstance(event, e.Replied) and event.answers == "all"):
            statement = "UPDATE deliveries_mailedreply SET seen_to = %s WHERE case_id = %s AND state = 'failed'"
            sql.run(statement, [True, keys.case_pk])
        if isinstance(event, e.Replied) and event.by_mail:
            place = {"workspace_id": keys.workspace_pk, "case_id": keys.case_pk, "seq": event.seq}
            fresh = {"address": requester.lower(), "unattended": event.answers != "all"}
            fresh["copies"] = copies.encoded(map(copies.Copy, event.cc))
            sql.insert("deliveries_mailedreply", [place | fresh | _entering("sending", entry.at_ms)])
        elif isinstance(event, e.DetailsChanged) and "requester" in event.parts:
            statement = "UPDATE deliveries_mailedreply SET address = %s WHERE case_id = %s AND state = 'sending'"
            sql.run(statement, [requester.lower(), keys.case_pk])
        elif isinstance(event, e.DeliveryEvent) and (changes := _changes(event, entry.at_ms)):
            assignments = ", ".join(f"{column} = %s" for column in changes)
            statement = f"UPDATE deliveries_mailedreply SET {assignments} WHERE case_id = %s AND seq = %s"
            sql.run(statement, [*changes.values(), keys.case_pk, event.seq])


def _changes(event: e.DeliveryEvent, at_ms: int) -> Columns:
    match event:
        case e.ReplyDeferred(outbox=outbox) if outbox:
            return {"error": event.error, "retry_at_ms": outbox.due_at_ms}
        case e.ReplySent():
            return _entering("sent", at_ms)
        case e.ReplyFailed(span=span):
            answered = {"first_answered_seq": span[0], "last_answered_seq": span[1]} if span else {}
            report = Report.UNCONFIRMED.value if event.may_have_left else ""
            return _entering("failed", at_ms) | {"error": event.error, "report": report} | answered
        case e.ReplyResent():
            return _entering("sending", at_ms) | {"unattended": False, "report": ""}
    return {}


def _entering(state: str, at_ms: int) -> Columns:
    return {"state": state, "since_ms": at_ms, "error": "", "retry_at_ms": None, "seen_to": False}
