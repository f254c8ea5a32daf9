"""Folds a goal's log again, and holds the result against everything that was derived from it."""

from collections.abc import Iterator

from django.db import transaction
from msgspec.structs import replace

from goals import models
from goals.deliveries.models import MailedReply, ReplyState
from goals.kernel import codec
from goals.kernel.agenda import Due, agenda
from goals.kernel.case_state import CaseState, Outbox
from goals.kernel.fold import fold
from goals.kernel.state import Record, State
from goals.store import labels, reading, rows, search
from goals.store.reading import StoredGoal
from orchestrations.spec.case_policy import MESSAGE, REPLY

_EVENTS_PER_READ = 5_000


@transaction.atomic
def differences(workspace_pk: int, goal_id: str) -> list[str]:
    """Lists where a goal's stored rows differ from what its log folds to.

    It holds the goal's lock, so it can run beside a live server.
    """
    try:
        stored = reading.lock_goal(workspace_pk, goal_id)
        return [] if stored is None else [*_against_the_log(stored), *_against_the_state(stored)]
    except Exception as error:  # noqa: BLE001 - whatever is wrong with one goal, the others are still checked
        return [f"it cannot be read: {type(error).__name__}: {error}"]


def _against_the_log(stored: StoredGoal) -> Iterator[str]:
    goal_pk, first = stored.keys.goal_pk, stored.retained_from_cursor
    state = reading.state_at(goal_pk, first) if first > 1 else None
    begins_after = state.cursor if state else 0
    last = models.Event.objects.filter(goal=goal_pk).order_by("-cursor").values_list("cursor", flat=True).first() or 0
    for after in range(begins_after, last, _EVENTS_PER_READ):
        span = {"goal": goal_pk, "cursor__gt": after, "cursor__lte": after + _EVENTS_PER_READ}
        snapshots = dict(models.Snapshot.objects.filter(**span).values_list("cursor", "state"))
        expected = set()
        for entry in reading.entries(goal_pk, after, after + _EVENTS_PER_READ):
            retired: list[Record] = []
            state = fold(state, entry, retired.append)
            expected |= {(entry.cursor, codec.encode(record)) for record in retired}
            if entry.cursor in snapshots and _bytes(codec.decode(snapshots[entry.cursor], State)) != _bytes(state):
                yield f"the snapshot at cursor {entry.cursor} differs from the log"
        kinds = {name: kind for kind, name in rows.RECORD_KINDS.items()}
        kept = models.Record.objects.filter(**span).values_list("cursor", "kind", "body")
        if expected != {(cursor, codec.encode(codec.decode(body, kinds[kind]))) for cursor, kind, body in kept}:
            yield f"the finished runs, waits or handoffs after cursor {after} differ from the log"
    if state is None or _bytes(state) != _bytes(stored.state):
        yield "the stored state differs from the log"


def _bytes(state: State) -> str:
    return codec.encode(replace(state, renewals={}))


def _against_the_state(stored: StoredGoal) -> Iterator[str]:
    state, keys = stored.state, stored.keys
    expected = rows.goal_columns(state)
    if stored.fault:
        del expected["attention_since_ms"]
    yield from _column_differences("goal", expected, models.Goal.objects.values(*expected).get(pk=keys.goal_pk))
    due = models.Due.objects.filter(goal=keys.goal_pk)
    if {Due(*row) for row in due.values_list(*Due.__struct_fields__)} != set(agenda(state)):
        yield "its due rows differ from its agenda"
    if due.filter(kind__in=("timer", "effect", "lease", "reply"), sweep_at_ms=None).exists():
        yield "a due row would never be swept"
    if state.case and not state.case.superseded and keys.case_pk is not None:
        expected = {"goal": keys.goal_pk, **rows.case_columns(state, state.case)}
        yield from _column_differences("case", expected, models.Case.objects.values(*expected).get(pk=keys.case_pk))
        yield from _conversation_differences(keys.case_pk, state.case)
        places = labels.places_of(state, state.case)
        if labels.stored(keys) != dict.fromkeys(labels.of_case(keys, state, state.case), places):
            yield "what the queue's filters find it by differs from its state"
        if state.case.details.requester:
            yield from _outbox_differences(keys.case_pk, state.case.tally.outbox)
        heading, texts = (
            search.heading_row(keys.workspace_pk, keys.case_pk, state.case.details),
            models.SearchText.objects,
        )
        if (
            not texts.filter(**heading).exists()
            or texts.filter(case=keys.case_pk).count() != state.case.tally.last_seq + 1
        ):
            yield "what a search finds of it differs from its key, subject and messages"


def _column_differences(table: str, expected: rows.Columns, found: rows.Columns) -> Iterator[str]:
    for column, value in expected.items():
        if found[column] != value:
            yield f"the {table}'s `{column}` is {found[column]!r}, and its state says {value!r}"


def _conversation_differences(case_pk: int, case: CaseState) -> Iterator[str]:
    messages = models.Message.objects.filter(case=case_pk)
    if (count := messages.count()) != case.tally.last_seq:
        yield f"the case has {count} messages, and its state says {case.tally.last_seq}"
    unanswered = messages.filter(type=MESSAGE, answered_by=None, dismissed_at_ms=None).count()
    if unanswered != case.tally.unanswered:
        yield f"the case has {unanswered} unanswered messages, and its state says {case.tally.unanswered}"


def _outbox_differences(case_pk: int, outbox: Outbox | None) -> Iterator[str]:
    queued = {outbox.seq, *outbox.again} if outbox else set()
    if outbox and outbox.next_seq:
        later = models.Message.objects.filter(case=case_pk, type=REPLY, seq__gte=outbox.next_seq)
        queued.update(later.values_list("seq", flat=True))
    if queued != set(MailedReply.objects.filter(case=case_pk, state=ReplyState.SENDING).values_list("seq", flat=True)):
        yield "the replies shown as sending differ from those in its outbox"
