"""Reading a goal: its state now or at a cursor, and the rows that the kernel looks up."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec

from goals.kernel import codec
from goals.kernel.case_state import Envelope, Message
from goals.kernel.commands import IdempotencyKey, Receipt
from goals.kernel.events import Entry
from goals.kernel.fold import fold
from goals.kernel.ledger import Delivered, Ledger, R
from goals.kernel.refusals import CursorNotRetained
from goals.kernel.run_state import Item, RunOutline
from goals.kernel.state import State, Wait
from goals.kernel.turn import Turn
from goals.kernel.values import Value
from goals.mail import addresses
from goals.store import due, rows, sql
from goals.store.rows import GoalKeys
from goals.webhooks import pending_deliveries
from orchestrations import plans
from orchestrations.spec.case_policy import MESSAGE, REPLY
from orchestrations.spec.documents import Json
from orchestrations.spec.plan import Plan
from orchestrations.tenancy.actor import ENGINE

GOAL_COLUMNS = ("workspace_id", "orchestration_id", "case_id", "id", "state", "retained_from_cursor", "fault")

_GOAL = f"SELECT {', '.join(GOAL_COLUMNS)} FROM goals_goal"
_ORCHESTRATION = "orchestrations_orchestration WHERE workspace_id = %s AND slug = %s AND NOT standalone"
_MESSAGES = f"SELECT {', '.join(rows.MESSAGE_COLUMNS)} FROM goals_message"
_DIGESTS_PER_QUERY = 500
_OFFERS_LOOKED_AT = 16
_SKIP = "SKIP LOCKED"
_NOTHING = Ledger()
# Well short of the silence after which PostgreSQL takes a process for frozen, and of a lease.
LONGEST_CHAIN_S = 3.0
# SQLite has one lock for all goals, so a chain gives way once it has computed for this long while others wait.
CONTENDED_CHAIN_S, _BRIEF_S = 0.035, 0.005


@dataclass(frozen=True)
class StoredGoal:
    keys: GoalKeys
    state: State
    retained_from_cursor: int = 1
    fault: str = ""

    @staticmethod
    def from_row(row: sql.Row) -> "StoredGoal":
        """Reads a row of `GOAL_COLUMNS`."""
        *keys, state, retained_from_cursor, fault = row
        return StoredGoal(GoalKeys(*keys), codec.decode(state, State), retained_from_cursor, fault)

    def view(self) -> Turn:
        """Shows the goal as the engine sees it, at the time of its last event."""
        return Turn(self.state, ENGINE, self.state.at_ms, StoredLookup(self.keys))


class GoalRow(NamedTuple):
    """A goal that is locked and not yet decoded, so that one which cannot be read can be set aside."""

    goal_pk: int
    goal_id: str
    columns: sql.Row


def goal(workspace_pk: int, goal_id: str) -> StoredGoal | None:
    found = sql.run(f"{_GOAL} WHERE goal_id = %s AND workspace_id = %s", [goal_id, workspace_pk])
    return StoredGoal.from_row(found[0]) if found else None


def lock_goal(workspace_pk: int, goal_id: str) -> StoredGoal | None:
    statement = f"{_GOAL} WHERE goal_id = %s AND workspace_id = %s AND {_case_first()}{sql.locking()}"
    found = sql.run(statement, [goal_id, workspace_pk])
    return StoredGoal.from_row(found[0]) if found else None


def lock_free_goals(workspace_pk: int, column: Literal["id", "goal_id"], wanted: Sequence[object]) -> list[GoalRow]:
    """Locks those of these goals that nobody holds. It never waits, so it cannot deadlock."""
    among, values = sql.among(wanted)
    statement = f"""
        SELECT goal_id, {", ".join(GOAL_COLUMNS)} FROM goals_goal
        WHERE {column} IN {among} AND workspace_id + 0 = %s AND {_case_first(_SKIP)}{sql.locking(_SKIP)}
    """
    return [GoalRow(row[4], row[0], row[1:]) for row in sql.run(statement, [*values, workspace_pk])]


def lock_free_cases(workspace_pk: int, orchestration_id: str, keys: Sequence[str]) -> dict[str, GoalRow]:
    """Locks the newest generations of those of these cases that nobody holds, and returns them by key."""
    among, values = sql.among(keys)
    statement = f"""
        SELECT owner.key, goal.goal_id, {", ".join(f"goal.{column}" for column in GOAL_COLUMNS)}
        FROM goals_case owner JOIN goals_goal goal ON goal.id = owner.goal_id
        WHERE owner.orchestration_id = (SELECT id FROM {_ORCHESTRATION}) AND owner.key IN {among}{sql.locking(_SKIP)}
    """
    found = sql.run(statement, [workspace_pk, orchestration_id, *values])
    return {row[0]: GoalRow(row[5], row[1], row[2:]) for row in found}


def lock_offers(workspace_pk: int, queue: str, count: int, *, wait: bool) -> list[tuple[GoalRow, int]]:
    """Locks the goals of a queue's oldest tasks: the first that are free or, with `wait`, the very oldest alone."""
    skip, count, among = ("", 1, 1) if wait else (_SKIP, count, _OFFERS_LOOKED_AT + 3 * (count - 1))
    statement = f"""
        SELECT number, goal_id, {", ".join(GOAL_COLUMNS)} FROM {due.ON_OFFER} WHERE {_case_first(skip)}
        ORDER BY offered_at_ms LIMIT %s{sql.locking(f"OF goals_goal {skip}")}
    """
    found = sql.run(statement, [workspace_pk, queue, True, among, count])
    return [(GoalRow(row[5], row[1], row[2:]), row[0]) for row in found]


def _case_first(clause: str = "") -> str:
    """Writes the condition that locks a goal's case.

    A case's row is locked before any of its goals, since a row is locked only once it has met this condition.
    """
    owner = f"SELECT id FROM goals_case WHERE id = goals_goal.case_id{sql.locking(clause)}"
    return f"(case_id IS NULL OR case_id = ({owner}))"


def lock_case(workspace_pk: int, orchestration_id: str, key: str) -> StoredGoal | None:
    """Locks the case's newest generation."""
    owner = f"SELECT id FROM {_ORCHESTRATION}"
    newest = f"SELECT goal_id FROM goals_case WHERE orchestration_id = ({owner}) AND key = %s{sql.locking()}"
    case = [workspace_pk, orchestration_id, key]
    found = sql.run(f"{_GOAL} WHERE id = ({newest}){sql.locking()}", case)
    if not found and (made_meanwhile := sql.run(newest, case)):  # a statement sees no row that is younger than it
        found = sql.run(f"{_GOAL} WHERE id = %s{sql.locking()}", made_meanwhile[0])
    return StoredGoal.from_row(found[0]) if found else None


def started_under(orchestration_pk: str, start_key: str) -> tuple[StoredGoal, str] | None:
    """Finds the goal that holds a start key, and the digest of what was asked under it."""
    statement = (
        f"SELECT start_digest, {', '.join(GOAL_COLUMNS)} FROM goals_goal WHERE orchestration_id = %s AND start_key = %s"
    )
    found = sql.run(statement, [orchestration_pk, start_key])
    return (StoredGoal.from_row(found[0][1:]), found[0][0]) if found else None


def orchestration(workspace_pk: int, slug: str) -> tuple[str, int, bool] | None:
    """Reads its key, its latest version and whether it is archived."""
    found = sql.run(f"SELECT id, latest_version, archived FROM {_ORCHESTRATION}", [workspace_pk, slug])
    return (found[0][0], found[0][1], bool(found[0][2])) if found else None


def receipt(owner: str, idempotency: IdempotencyKey) -> Receipt | None:
    statement = "SELECT body FROM goals_receipt WHERE owner = %s AND route = %s AND key = %s"
    found = sql.run(statement, [owner, idempotency.route, idempotency.key])
    return codec.decode(found[0][0], Receipt) if found else None


def entries(goal_pk: int, after: int, through: int) -> list[Entry]:
    statement = "SELECT cursor, at_ms, actor, body FROM goals_event WHERE goal_id = %s AND cursor > %s AND cursor <= %s"
    return [rows.entry_from(row) for row in sql.run(f"{statement} ORDER BY cursor", [goal_pk, after, through])]


def state_at(goal_pk: int, cursor: int) -> State:
    statement = "SELECT state FROM goals_snapshot WHERE goal_id = %s AND cursor <= %s ORDER BY cursor DESC LIMIT 1"
    found = sql.run(statement, [goal_pk, cursor])
    state = codec.decode(found[0][0], State) if found else None
    after = state.cursor if state else 0
    since = entries(goal_pk, after, cursor)
    if len(since) != cursor - after:  # retention has passed since the caller read the goal's row
        raise CursorNotRetained(f"The events up to cursor {cursor} are no longer all kept.")
    for entry in since:
        state = fold(state, entry)
    assert state is not None
    return state


def records(goal_pk: int, kind: type[R], state: State, limit: int | None = None) -> list[R]:
    """Loads the records that were final in this state, oldest first. With a limit, it loads the latest."""
    return codec.decode_all(_bodies(goal_pk, rows.RECORD_KINDS[kind], state, limit), kind)


def run_outlines(goal_pk: int, state: State, limit: int) -> list[RunOutline]:
    return codec.decode_all(_bodies(goal_pk, "run", state, limit), RunOutline)


def _bodies(goal_pk: int, kind: str, state: State, limit: int | None) -> list[str]:
    count = {"run": state.run_count, "wait": state.wait_count, "handoff": state.handoff_count}[kind]
    statement = """
        SELECT body FROM goals_record WHERE goal_id = %s AND kind = %s AND number <= %s AND cursor <= %s
        ORDER BY number DESC LIMIT %s
    """
    found = sql.run(statement, [goal_pk, kind, count, state.cursor, limit or count]) if count else []
    return [body for (body,) in reversed(found)]


def numbered(goal_pk: int, kind: type[R], numbers: Sequence[int]) -> list[R]:
    among = sql.placeholders(len(numbers))
    statement = f"SELECT body FROM goals_record WHERE goal_id = %s AND kind = %s AND number IN ({among})"
    found = sql.run(statement, [goal_pk, rows.RECORD_KINDS[kind], *numbers]) if numbers else []
    return [codec.decode(body, kind) for (body,) in found]


class StoredLookup:
    """The kernel's `Lookup`, on the database."""

    def __init__(self, keys: GoalKeys, longest_chain_s: float | None = None) -> None:
        self.keys, self._longest_chain_s = keys, longest_chain_s or LONGEST_CHAIN_S
        self._values: dict[str, Json] = {}
        self._written = _NOTHING
        self._made_at_s, self._cpu_when_contended_s = time.monotonic(), 0.0

    def knowing(self, written: Ledger) -> "StoredLookup":
        """Answers from a ledger for the values and records that a command has just written, and so reads none back."""
        self._written = written
        return self

    def plan(self, version: int) -> Plan:
        return plans.published(self.keys.orchestration_pk, version)

    def latest_version(self) -> int:
        statement = "SELECT latest_version FROM orchestrations_orchestration WHERE id = %s"
        return int(sql.run(statement, [self.keys.orchestration_pk])[0][0])

    def is_out_of_time(self) -> bool:
        taken_s = time.monotonic() - self._made_at_s
        if taken_s > _BRIEF_S and sql.others_wait_to_write():
            self._cpu_when_contended_s = self._cpu_when_contended_s or time.thread_time()
            if time.thread_time() - self._cpu_when_contended_s > CONTENDED_CHAIN_S:
                return True
        return taken_s > self._longest_chain_s

    @staticmethod
    def prefetch_for_each(wanted: Sequence[tuple["StoredLookup", Value]]) -> None:
        """Loads one value for each of several goals in one query."""
        if missing := [(lookup, value.digest) for lookup, value in wanted if value.digest]:
            among, goal_pks = sql.among([lookup.keys.goal_pk for lookup, _ in missing])
            _, digests = sql.among([digest for _, digest in missing])
            statement = f"SELECT goal_id, digest, json FROM goals_value WHERE goal_id IN {among} AND digest IN {among}"
            texts = {(goal_pk, digest): text for goal_pk, digest, text in sql.run(statement, [*goal_pks, *digests])}
            for lookup, digest in missing:
                if text := texts.get((lookup.keys.goal_pk, digest)):
                    lookup._values[digest] = msgspec.json.decode(text)

    def prefetch(self, values: Iterable[Value]) -> None:
        """Loads many values in few queries."""
        missing = sorted({value.digest for value in values if value.digest and value.digest not in self._values})
        for start in range(0, len(missing), _DIGESTS_PER_QUERY):
            some = missing[start : start + _DIGESTS_PER_QUERY]
            statement = (
                f"SELECT digest, json FROM goals_value WHERE goal_id = %s AND digest IN ({sql.placeholders(len(some))})"
            )
            self._values |= {
                digest: msgspec.json.decode(text) for digest, text in sql.run(statement, [self.keys.goal_pk, *some])
            }

    def value(self, digest: str) -> Json:
        if text := self._written.values.get(digest):
            return msgspec.json.decode(text)
        self.prefetch([Value(digest=digest)])
        return self._values[digest]

    def record(self, kind: type[R], number: int) -> R | None:
        for _, final in self._written.records:
            if isinstance(final, kind) and final.number == number:
                return final
        statement = "SELECT body FROM goals_record WHERE goal_id = %s AND kind = %s AND number = %s"
        found = sql.run(statement, [self.keys.goal_pk, rows.RECORD_KINDS[kind], number])
        return codec.decode(found[0][0], kind) if found else None

    def items(self, first: int, count: int) -> list[Item]:
        statement = "SELECT body FROM goals_record WHERE goal_id = %s AND kind = 'item' AND number BETWEEN %s AND %s"
        found = sql.run(statement, [self.keys.goal_pk, first, first + count - 1])
        items = codec.decode_all((body for (body,) in found), Item)
        self.prefetch(item.output for item in items)
        return items

    def delivered(self, wait: Wait, by_ms: int, taken: set[str]) -> Delivered | None:
        return pending_deliveries.oldest_for(self.keys.workspace_pk, wait, by_ms, taken)

    def customer(self, address: str) -> dict[str, Json] | None:
        statement = "SELECT name, fields, notes FROM goals_customer WHERE workspace_id = %s AND address = %s"
        for name, fields, notes in sql.run(statement, [self.keys.workspace_pk, addresses.key_of(address)]):
            return {"name": name, "fields": msgspec.json.decode(fields), "notes": notes}
        return None

    def envelopes(self, of_type: str, from_seq: int, limit: int) -> list[Envelope]:
        statement = """
            SELECT seq, created_at_ms, size_bytes, for_person OR (automatic AND type = 'reply') FROM goals_message
            WHERE case_id = %s AND type = %s AND seq >= %s ORDER BY seq LIMIT %s
        """
        found = sql.run(statement, [self.keys.case_pk, of_type, from_seq, limit])
        return [
            Envelope(seq, at_ms, size_bytes, not is_passed_over) for seq, at_ms, size_bytes, is_passed_over in found
        ]

    def messages(self, seqs: Sequence[int]) -> list[Message]:
        statement = f"{_MESSAGES} WHERE case_id = %s AND seq IN ({sql.placeholders(len(seqs))}) ORDER BY seq"
        return [rows.message_from(row) for row in sql.run(statement, [self.keys.case_pk, *seqs])]

    def recent(self, limit: int) -> list[Message]:
        # One walk of the index for each type, so that any number of other events between them cost nothing.
        latest = "SELECT seq FROM goals_message WHERE case_id = %s AND type = %s ORDER BY seq DESC LIMIT %s"
        statement = f"SELECT seq FROM ({latest}) theirs UNION ALL SELECT seq FROM ({latest}) ours ORDER BY seq"
        found = sql.run(statement, [self.keys.case_pk, MESSAGE, limit, self.keys.case_pk, REPLY, limit])
        return self.messages([seq for (seq,) in found[-limit:]]) if found else []

    def answered_by(self, reply_seq: int) -> list[Envelope]:
        statement = "SELECT seq, created_at_ms FROM goals_message WHERE case_id = %s AND answered_by = %s ORDER BY seq"
        return [Envelope(*row) for row in sql.run(statement, [self.keys.case_pk, reply_seq])]

    def unanswered(self, from_seq: int, limit: int) -> list[Envelope]:
        statement = """
            SELECT seq, created_at_ms FROM goals_message
            WHERE case_id = %s AND type = %s AND seq >= %s AND answered_by IS NULL AND dismissed_at_ms IS NULL
            ORDER BY seq LIMIT %s
        """
        return [Envelope(*row) for row in sql.run(statement, [self.keys.case_pk, MESSAGE, from_seq, limit])]

    def other_case(self, name: str) -> "tuple[State, StoredLookup] | None":
        for scope, column, owner in (
            ("workspace_id", "case_id", self.keys.workspace_pk),
            ("orchestration_id", "key", self.keys.orchestration_pk),
        ):
            newest = f"SELECT goal_id FROM goals_case WHERE {scope} = %s AND {column} = %s"
            if found := sql.run(f"{_GOAL} WHERE id = ({newest})", [owner, name]):
                other = StoredGoal.from_row(found[0])
                return other.state, StoredLookup(other.keys)
        return None

    def knows_other_cases(self) -> bool:
        return True
