"""What a case's page reads of the cases that it is merged with. Only staff are shown any of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Exists, F, OuterRef, Q
from msgspec.structs import replace

from goals import models
from goals.kernel.case_state import Message
from goals.queries import case_queries
from goals.queries.conversation import PAGE_MESSAGES
from goals.queries.goal_queries import GoalView
from goals.store import rows as stored_rows
from orchestrations.tenancy.access import Caller

MOST_DUPLICATES = 50
CANDIDATES = 8
DELETED = "Another customer wrote this, in a case that has been deleted."


@dataclass(frozen=True)
class Duplicate:
    view: GoalView
    is_apart: bool  # from the case at the end of its chain


def duplicates_of(caller: Caller, view: GoalView) -> list[Duplicate]:
    """Lists the cases that had been merged into this one by the view's time, also by way of another."""
    found: list[Duplicate] = []
    ends = {view.case.details.case_id: False} if view.case.tally.duplicates else {}
    while ends and len(found) < MOST_DUPLICATES:
        rows = case_queries.all_of(caller.workspace).filter(merged_into__in=ends)
        joined = [
            Duplicate(one, merge.is_apart or ends[merge.into])
            for one in case_queries.views(caller, rows[: MOST_DUPLICATES - len(found)])
            if (merge := one.case.merge) and merge.is_joined and merge.at_ms <= view.now_ms
        ]
        found, ends = found + joined, {one.view.case.details.case_id: one.is_apart for one in joined}
    return found


def said_in(
    view: GoalView, duplicates: Sequence[Duplicate], first_seq: int, last_seq: int
) -> list[tuple[Duplicate, Message]]:
    """Loads the last of what duplicates said during a page of this conversation, without what has moved on."""
    if not (by_pk := {one.view.stored.keys.case_pk: one for one in duplicates}):
        return []
    bounds = case_queries.conversation(view).filter(seq__in=(first_seq, last_seq + 1), seq__range=(2, view.last_seq))
    times_ms = dict(bounds.values_list("seq", "created_at_ms"))
    here = Q(case=view.stored.keys.case_pk, seq__lte=view.last_seq) | Q(case__in=by_pk)
    copies = models.Message.objects.filter(here, origin_case=OuterRef("case__case_id"), origin_seq=OuterRef("seq"))
    rows = models.Message.objects.filter(
        ~Exists(copies),
        case__in=by_pk,
        created_at_ms__gte=times_ms.get(first_seq, 0),
        created_at_ms__lt=times_ms.get(last_seq + 1, view.now_ms + 1),
    ).exclude(withheld=True, moved_to=F("case__merged_into"))
    latest = rows.order_by("-created_at_ms", "-seq").values_list("case", *stored_rows.MESSAGE_COLUMNS)
    return [(by_pk[row[0]], stored_rows.message_from(row[1:])) for row in latest[:PAGE_MESSAGES]][::-1]


def as_written(caller: Caller, messages: Sequence[Message]) -> list[Message]:
    """Gives carried messages their own times, and withheld ones their words. The files of those stay in the origin."""
    wanted = [Q(case__case_id=one.origin_case, seq=one.origin_seq) for one in messages if one.origin]
    if not wanted:
        return list(messages)
    rows = models.Message.objects.filter(Q(*wanted, _connector=Q.OR), case__workspace=caller.workspace)
    read = rows.values_list("case__case_id", *stored_rows.MESSAGE_COLUMNS)
    originals = {(row[0], row[1]): stored_rows.message_from(row[1:]) for row in read}

    def filled(message: Message) -> Message:
        if (said := message.origin and originals.get(message.origin)) is None:
            return replace(message, text=DELETED) if message.withheld else message
        words = {"author": said.author, "text": said.text, "attachments": said.attachments}
        return replace(message, created_at_ms=said.created_at_ms, **(words if message.withheld else {}))

    return [filled(message) for message in messages]


def keys_of(caller: Caller, case_ids: set[str]) -> dict[str, str]:
    rows = case_queries.all_of(caller.workspace).filter(case_id__in=case_ids)
    return dict(rows.values_list("case_id", "key"))


def candidates(caller: Caller, view: GoalView, q: str) -> list[GoalView]:
    """Finds cases to merge this one into: by a search, or else the newest of its customer's."""
    own_id, cases = view.case.details.case_id, case_queries.all_of(caller.workspace)
    if q:
        found = case_queries.views(caller, cases.filter(case_id=q)) or case_queries.cases(caller, 2 * CANDIDATES, q=q)
    else:
        address = cases.filter(case_id=own_id).exclude(customer_address="").values("customer_address")
        found = case_queries.views(caller, cases.filter(customer_address__in=address)[: 2 * CANDIDATES])
    others = [one for one in found if one.case.details.case_id != own_id and one.case.merge is None]
    return sorted(others, key=lambda one: (one.case.details.key != q, one.state.ending is not None))[:CANDIDATES]
