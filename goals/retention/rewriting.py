"""Applies a redaction's mask to each table that can hold a case's words. The caller holds the locks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
from django.db.models import QuerySet
from msgspec.structs import replace

from goals import models
from goals.deliveries.models import Delivery, Destination, MailedReply
from goals.kernel import codec
from goals.kernel.case_state import REDACTED, Message
from goals.kernel.state import State
from goals.kernel.values import digest_of
from goals.live import topics, wakes
from goals.mail import copies
from goals.mail.models import Mail
from goals.mail.reading.parse import read_mail
from goals.queries import case_queries
from goals.retention.masking import Mask
from goals.store import refreshing, rows, search
from goals.store.rows import GoalKeys
from goals.webhooks.models import IncomingDelivery
from orchestrations.spec.documents import Json

ROWS_PER_READ = 200
# What stands in for the original of a mail that held the text.
NO_ORIGINAL = f"Subject: {REDACTED}\r\n\r\nThis original was deleted, since it held something redacted.\r\n".encode()


@dataclass(frozen=True)
class Target:
    places: set[tuple[int, int]]  # the message, by its case's row and its `seq`
    file_ids: set[str]
    is_whole: bool  # or only those files go


def headers_of(message: Message) -> dict[str, Json]:
    """Returns the payload that Outlast itself gives a mail, or nothing for any other message."""
    match message.payload:
        case {"mail": {"allows_automatic_reply": bool()} as headers, **rest} if not rest:
            return dict(headers)
    return {}


def emptied(message: Message) -> Message:
    """Leaves of a message who wrote it and when, and of a mail whom it was sent to."""
    return replace(message, text=REDACTED, payload=message.payload if headers_of(message) else None, attachments=())


def rewrite_case(case: models.Case, target: Target, mask: Mask) -> list[int]:
    """Rewrites a conversation with its mails, files and search terms, and lists the messages that have changed."""
    messages, changed = models.Message.objects.filter(case=case), []
    for message in case_queries.messages_in(messages.order_by("seq")):
        is_target = (case.pk, message.seq) in target.places
        masked = _masked(emptied(message) if is_target and target.is_whole else message, target, mask)
        if masked != message:
            columns = rows.message_columns(masked)
            said = {name: columns[name] for name in ("text", "payload", "attachments", "size_bytes")}
            messages.filter(seq=message.seq).update(**said)
            _index(search.message_row(case.workspace_id, case.pk, masked))
            changed.append(message.seq)
    models.Attachment.objects.filter(case=case, attachment_id__in=target.file_ids).delete()
    _rewrite(models.Attachment.objects.filter(case=case), name=mask.name)
    _rewrite(models.Memory.objects.filter(case=case), entry=mask.json_text)
    _rewrite(MailedReply.objects.filter(case=case), error=mask.text, copies=partial(_errors_in, mask))
    mails = Mail.objects.filter(case=case)
    _rewrite(mails, history=mask.text)
    for seq, original in mails.values_list("seq", "original").iterator(chunk_size=1):
        if (case.pk, seq) in target.places and target.is_whole:
            mails.filter(seq=seq).update(history="", has_history=False)
        if seq in changed or _quotes(bytes(original), mask):
            mails.filter(seq=seq).update(original=NO_ORIGINAL, has_html=False)
    return changed


def _masked(message: Message, target: Target, mask: Mask) -> Message:
    kept = [replace(file, name=mask.name(file.name)) for file in message.attachments if file.id not in target.file_ids]
    if headers := headers_of(message):
        payload = {"mail": headers | {"subject": mask.json(headers.get("subject"))}}
    else:
        payload = mask.json(message.payload)
    return replace(message, text=mask.text(message.text), payload=payload, attachments=tuple(kept))


def _errors_in(mask: Mask, stored: str) -> str:
    found = msgspec.json.decode(stored or "[]", type=list[copies.Copy])
    return copies.encoded(replace(one, error=mask.text(one.error)) for one in found)


def _quotes(original: bytes, mask: Mask) -> bool:
    mail = read_mail(original)
    return any(mask.text(text) != text for text in (mail.subject, mail.whole_text, mail.appendix, *mail.pages))


def _index(row: rows.Columns) -> None:
    models.SearchText.objects.filter(pk=row["id"]).update(terms=row["terms"])


def rewrite_goal(keys: GoalKeys, mask: Mask) -> None:
    """Rewrites a goal's log and all that was folded or sent from it."""
    mine, goal = {"goal": keys.goal_pk}, models.Goal.objects.filter(pk=keys.goal_pk)
    while _rewrite_values(keys.goal_pk, mask):  # one of them may list the digests of others
        pass

    def masked(decode: Callable[[str], object], text: str) -> str:
        stored = decode(text)
        return text if (after := mask.stored(stored)) == stored else codec.encode(after)

    of_a_state = partial(masked, partial(codec.decode, kind=State))
    _rewrite(goal, state=of_a_state, title=mask.text, fault=mask.text)
    _rewrite(models.Snapshot.objects.filter(**mine), state=of_a_state)
    _rewrite(models.Event.objects.filter(**mine), body=partial(masked, codec.decode_event))
    for kind, name in rows.RECORD_KINDS.items():
        _rewrite(
            models.Record.objects.filter(**mine, kind=name), body=partial(masked, partial(codec.decode, kind=kind))
        )
    _rewrite(models.Notification.objects.filter(**mine), text=mask.text)

    goal_id = goal.values_list("goal_id", flat=True).get()
    outgoing = Delivery.objects.filter(destination__workspace=keys.workspace_pk, goal_id=goal_id)
    # A receiver's refusal may quote what it was sent.
    _rewrite(Destination.objects.filter(pk__in=outgoing.values("destination")), error=mask.text)
    _rewrite(outgoing, body=mask.json_text, error=mask.text)
    incoming = IncomingDelivery.objects.filter(trigger__workspace=keys.workspace_pk, goal_id=goal_id)
    _rewrite(incoming, preview=mask.json_text)
    wakes.wake_on_commit(topics.goal(goal_id))


def _rewrite_values(goal_pk: int, mask: Mask) -> bool:
    """Stores each large value that changes under its new digest, and says whether there was one."""
    values, has_changed = models.Value.objects.filter(goal=goal_pk), False
    for digest in list(values.values_list("digest", flat=True)):
        value = msgspec.json.decode(values.values_list("json", flat=True).get(digest=digest))
        if (masked := mask.json(value)) != value:
            encoded, has_changed = msgspec.json.encode(masked), True
            new = digest_of(encoded)
            mask.new_digests = {old: new if was == digest else was for old, was in mask.new_digests.items()}
            mask.new_digests[digest] = new
            values.filter(digest=digest).delete()
            values.get_or_create(goal_id=goal_pk, digest=new, defaults={"json": encoded.decode()})
    return has_changed


def _rewrite(found: QuerySet[Any], **masks: Callable[[str], str]) -> None:
    for pk, *cells in found.values_list("pk", *masks).iterator(chunk_size=ROWS_PER_READ):
        if (after := [masked(cell) for masked, cell in zip(masks.values(), cells, strict=True)]) != cells:
            found.model._default_manager.filter(pk=pk).update(**dict(zip(masks, after, strict=True)))


def delete_scenarios(cases: list[models.Case], mask: Mask) -> list[str]:
    """Deletes the scenarios that were made from these cases and hold the text, which a mask would make fail."""
    made = [one for case in cases for one in (*case.scenarios.all(), *case.untied_scenarios.all())]
    quoting = [one for one in made if mask.json_text(one.document) != one.document]
    for scenario in quoting:
        scenario.delete()
    return [scenario.scenario_id for scenario in quoting]


def derive_again(cases: list[models.Case], goals: list[GoalKeys]) -> None:
    """Brings the index columns and the terms that searches go by into line with the masked states."""
    goal_pks = [keys.goal_pk for keys in goals]
    refreshing.refresh(models.Goal.objects.filter(pk__in=goal_pks))
    models.GoalTerms.objects.filter(goal__in=goal_pks).delete()
    for case in models.Case.objects.filter(pk__in=[case.pk for case in cases]):
        _index(search.key_and_subject_row(case.workspace_id, case.pk, case.key, case.subject))
