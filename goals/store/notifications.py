"""Rings the bell for a command's events, in its transaction.

A rule's notification is an event. An assignment, a mention and a customer's message ring without one of their own,
so nothing rings in a rehearsal or a backtest. Their text quotes neither the customer nor the note.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import structs

from goals.kernel import events as e
from goals.kernel.case_state import CaseState, Details
from goals.kernel.events import Entry
from goals.kernel.ledger import Ledger
from goals.kernel.state import State
from goals.models import Occasion
from goals.queries import mentions
from goals.queries.recipients import named, recipients
from goals.store import outgoing, sql
from goals.store.rows import GoalKeys
from orchestrations.spec.case_policy import MESSAGE
from orchestrations.spec.durations import MINUTE_MS
from orchestrations.tenancy.actor import name_key
from orchestrations.tenancy.models import Membership

BURST_MS = 15 * MINUTE_MS

_LAST_FOR_A_MESSAGE = """
    SELECT "to", created_at_ms, EXISTS (SELECT 1 FROM goals_bellitem WHERE notification_id = rung.id AND NOT is_read)
    FROM goals_notification rung WHERE goal_id = %s AND occasion = 'message' ORDER BY cursor DESC LIMIT 1
"""
_MARK_READ = """
    UPDATE goals_bellitem SET is_read = %s WHERE NOT is_read
      AND notification_id IN (SELECT id FROM goals_notification WHERE goal_id = %s AND occasion = %s)
"""


def ring(keys: GoalKeys, before: State | None, state: State, ledger: Ledger) -> None:
    """Stores a command's notifications. A customer's message on a case that nobody has costs no query."""
    bell, details = _Bell(keys, state), before.case.details if before and before.case else None
    assigned = handed_to_team = written = None
    is_waking = False
    for entry in ledger.entries:
        if entry.cursor in ledger.history:
            continue
        match event := entry.event:
            case e.Started(case=opening) if opening:
                details = opening.details
            case e.Notified():
                # The rule that ends a snooze says itself that the customer has written.
                bell.add(entry, event, Occasion.MESSAGE if is_waking else "", recipients(keys.workspace_pk, event.to))
                is_waking = False
            case e.Noted(seq):
                bell.mention(entry, next(note.text for note in ledger.messages if note.seq == seq))
            case e.MessageReceived() if event.type == MESSAGE and details and details.assignee:
                written = None if event.mistaken_seq and _is_same(entry.actor, details.assignee) else entry
            case e.DetailsChanged() if details:
                assigned = assigned if _is_same(event.details.assignee, details.assignee) else entry
                handed_to_team = handed_to_team if _is_same(event.details.team, details.team) else entry
                details, is_waking = event.details, written is not None and event.change == "snooze"
    if case := state.case:
        if entry_of_change := assigned or (None if case.details.assignee else handed_to_team):
            bell.assignment(entry_of_change, case.details)
        elif written and not case.merge:  # the survivor rings for it
            bell.message(written, case)


def _is_same(one: str | None, other: str | None) -> bool:
    return one == other or name_key(one or "") == name_key(other or "")


@dataclass(frozen=True)
class _Bell:
    keys: GoalKeys
    state: State

    def add(self, entry: Entry, news: e.Notified, occasion: str, members: Sequence[Membership]) -> None:
        place = {"goal_id": self.keys.goal_pk, "workspace_id": self.keys.workspace_pk, "cursor": entry.cursor}
        row = {**place, "created_at_ms": entry.at_ms, "occasion": str(occasion), **structs.asdict(news)}
        ((notification_pk,),) = sql.insert("goals_notification", [row], "RETURNING id")
        unread = {"notification_id": notification_pk, "is_read": False}
        sql.insert("goals_bellitem", [{"membership_id": member.pk, **unread} for member in members])

    def assignment(self, entry: Entry, details: Details) -> None:
        """Tells the assignee, or the team while nobody has the case. Whoever was told earlier need no longer look."""
        self._withdraw(Occasion.ASSIGNMENT)
        if details.assignee:
            news = e.Notified(details.assignee, f"{_who(entry)} assigned this case to you")
        elif details.team:
            news = e.Notified(details.team, f"{_who(entry)} left this case for your team to pick up")
        else:
            return
        self._tell(entry, news, Occasion.ASSIGNMENT, _others(entry, named(self.keys.workspace_pk, news.to)))

    def mention(self, entry: Entry, note: str) -> None:
        people = _others(entry, mentions.in_note(self.keys.workspace_pk, note).people)
        self._tell(entry, e.Notified("", f"{_who(entry)} mentioned you in a note"), Occasion.MENTION, people)

    def message(self, entry: Entry, case: CaseState) -> None:
        """Rings once for a burst. If that was read, more of it rings again, but is mailed only after an answer."""
        assignee, is_burst = case.details.assignee or "", False
        for to, at_ms, is_unread in sql.run(_LAST_FOR_A_MESSAGE, [self.keys.goal_pk]):
            is_burst = _is_same(to, assignee) and entry.at_ms - at_ms < BURST_MS
            if is_burst and is_unread:
                return
            if is_unread:
                self._withdraw(Occasion.MESSAGE)
        news, people = e.Notified(assignee, "The customer wrote on your case"), named(self.keys.workspace_pk, assignee)
        self._tell(entry, news, Occasion.MESSAGE, people, by_mail=not (is_burst and case.tally.unanswered > 1))

    def _tell(
        self, entry: Entry, news: e.Notified, occasion: Occasion, members: list[Membership], *, by_mail: bool = True
    ) -> None:
        if not (people := list(filter(mentions.can_open_cases, members))):
            return
        self.add(entry, news, occasion, people)
        # An out-of-office answer to such a mail opens a case, which a workflow may assign, and so on for ever.
        if by_mail and not (self.state.case and self.state.case.tally.is_only_machine_mail):
            outgoing.queue_personal_mail(self.keys, self.state, entry, news, people)

    def _withdraw(self, occasion: Occasion) -> None:
        sql.run(_MARK_READ, [True, self.keys.goal_pk, occasion.value])


def _workflow_of(entry: Entry) -> str | None:
    return entry.event.by_workflow if isinstance(entry.event, e.Noted | e.DetailsChanged) else None


def _who(entry: Entry) -> str:
    return f"The workflow “{workflow}”" if (workflow := _workflow_of(entry)) else entry.actor or "Outlast"


def _others(entry: Entry, members: list[Membership]) -> list[Membership]:
    """Leaves out the person who did it. What a workflow does is news even to whoever set it going."""
    return [one for one in members if _workflow_of(entry) or one.user.username != entry.actor]
