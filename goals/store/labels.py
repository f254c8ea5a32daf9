"""The labels by which the queue's filters find a case. A row is written only when it changes."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import msgspec

from goals.kernel import events as e
from goals.kernel.case_state import CaseState
from goals.kernel.ledger import Ledger
from goals.kernel.state import State
from goals.models.cases import NEVER_MS
from goals.store import sql
from goals.store.reading import StoredLookup
from goals.store.rows import GoalKeys
from orchestrations import limits
from orchestrations.spec.documents import Json, as_text, digest
from orchestrations.spec.tags import tag_of
from orchestrations.tenancy.actor import name_key

FIELD = "field."  # and then its name
TAGS_OFFERED = 200
MOST_FIELDS = 100  # of one case, since each is a row that moves with its deadline
_MOVE_DEADLINES = (e.ClockEvent, e.ClockStopped, e.Closing)
_CHANGE_NO_LABEL = ("subject", "requester", "summary", "snooze", "escalate", "take_over", "hand_back")

Section: TypeAlias = Literal["open_place", "closed_place"]
SECTIONS: tuple[Section, ...] = ("open_place", "closed_place")


class Label(NamedTuple):
    kind: str
    value: str


class Places(NamedTuple):
    open_place: int | None
    closed_place: int | None


def label(name: str, value: str) -> Label:
    """Spells a label as it is stored. A field's is a digest, so it is short and holds nobody's words."""
    if name.startswith(FIELD):
        return Label("field", digest([name_key(name.removeprefix(FIELD)), name_key(value)])[:32])
    if name in ("assignee", "team"):
        return Label(name, name_key(value)[: limits.KEY_CHARS])
    return Label(name, tag_of(value) if name == "tag" else value)


def of_case(keys: GoalKeys, state: State, case: CaseState, ledger: Ledger | None = None) -> set[Label]:
    details = case.details
    named = [("orchestration", state.orchestration_id), ("priority", details.priority)]
    named += [("assignee", details.assignee or ""), *(("tag", tag) for tag in details.tags)]
    named += [("team", details.team)] if details.team else []
    named += [("rating", details.rating.score)] if details.rating else []
    fields = _fields(keys, case, ledger) or {}
    plain = [(FIELD + name, as_text(value)) for name, value in fields.items() if not isinstance(value, list | dict)]
    named += plain[:MOST_FIELDS]
    return {label(*pair) for pair in named}


def _fields(keys: GoalKeys, case: CaseState, ledger: Ledger | None) -> Json:
    if (kept_under := case.details.fields.digest) is None:
        return case.details.fields.inline
    fresh = ledger.values.get(kept_under) if ledger else None
    return StoredLookup(keys).value(kept_under) if fresh is None else msgspec.json.decode(fresh)


def places_of(state: State, case: CaseState) -> Places:
    clock = case.next_clock
    due_at_ms = clock.deadline_at_ms if clock else NEVER_MS
    if state.ending is None:
        return Places(due_at_ms, None)
    return Places(due_at_ms if case.tally.unanswered else None, state.updated_at_ms)


def save(writes: sql.Writes, keys: GoalKeys, state: State, case: CaseState, ledger: Ledger) -> None:
    """Brings the labels of a case up to date with a command that its newest goal has taken."""
    if isinstance(ledger.entries[0].event, e.Started) and case.details.generation == 1:
        _add(writes, keys, of_case(keys, state, case, ledger), places_of(state, case))
    elif any(_may_change_labels(entry.event) for entry in ledger.entries):
        rebuild(writes, keys, state, case, ledger)
    elif state.ending or any(isinstance(entry.event, _MOVE_DEADLINES) for entry in ledger.entries):
        _move(writes, keys, places_of(state, case))


def _may_change_labels(event: e.Event) -> bool:
    return isinstance(event, e.Started) or (
        isinstance(event, e.DetailsChanged) and event.change not in _CHANGE_NO_LABEL
    )


def stored(keys: GoalKeys) -> dict[Label, Places]:
    statement = "SELECT kind, value, open_place, closed_place FROM goals_label WHERE case_id = %s"
    return {Label(*row[:2]): Places(*row[2:]) for row in sql.run(statement, [keys.case_pk])}


def rebuild(writes: sql.Writes, keys: GoalKeys, state: State, case: CaseState, ledger: Ledger | None = None) -> None:
    wanted, present, places = of_case(keys, state, case, ledger), stored(keys), places_of(state, case)
    for gone in present.keys() - wanted:
        writes.delete("goals_label", {"case_id": keys.case_pk, **gone._asdict()})
    moved = "open_place = excluded.open_place, closed_place = excluded.closed_place"
    differing = {one for one in wanted if present.get(one) != places}
    _add(writes, keys, differing, places, f"ON CONFLICT (case_id, kind, value) DO UPDATE SET {moved}")


def _add(writes: sql.Writes, keys: GoalKeys, labels: set[Label], places: Places, then: str = "") -> None:
    mine = {"case_id": keys.case_pk, "workspace_id": keys.workspace_pk, **places._asdict()}
    writes.insert("goals_label", [mine | one._asdict() for one in labels], then)


def _move(writes: sql.Writes, keys: GoalKeys, places: Places) -> None:
    statement = """
        UPDATE goals_label SET open_place = %s, closed_place = %s
        WHERE case_id = %s AND (COALESCE(open_place, -1) <> %s OR COALESCE(closed_place, -1) <> %s)
    """
    writes.add(statement, [*places, keys.case_pk, *(-1 if place is None else place for place in places)])


def counts(workspace_pk: int, labels: Sequence[Label], sections: Sequence[Section], up_to: int) -> list[int]:
    """Counts the cases that have each label, in one query. It stops at `up_to` in each section."""
    having = "SELECT 1 FROM goals_label WHERE workspace_id = %s AND kind = %s AND value = %s"
    in_sections = " + ".join(
        f"(SELECT COUNT(*) FROM ({having} AND {section} IS NOT NULL ORDER BY {section} LIMIT {up_to:d}) AS counted)"
        for section in sections
    )
    parameters = [part for one in labels for _ in sections for part in (workspace_pk, *one)]
    return list(sql.run(f"SELECT {', '.join([in_sections] * len(labels))}", parameters)[0])


def tags_in_use(workspace_pk: int) -> list[str]:
    """Lists the first `TAGS_OFFERED` tags of open cases and of closed ones, at one step of an index for each."""
    tags = "SELECT value FROM goals_label WHERE workspace_id = %s AND kind = 'tag' AND {0} IS NOT NULL AND value >"
    statement = f"""
        WITH RECURSIVE used(tag) AS (
            SELECT CAST('' AS text)
            UNION ALL SELECT ({tags} tag ORDER BY value LIMIT 1) FROM used WHERE tag IS NOT NULL
        )
        SELECT tag FROM used WHERE tag <> '' LIMIT {TAGS_OFFERED}
    """
    return sorted({tag for section in SECTIONS for (tag,) in sql.run(statement.format(section), [workspace_pk])})
