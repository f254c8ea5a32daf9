"""A person's rehearsal script for one orchestration. It names parts of the draft, and outlives edits to them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

import msgspec
from django.db import transaction

from console.accounts.guard import PageRequest
from console.pages import times
from goals.changes.models import SavedScript
from goals.kernel import commands as c
from goals.kernel.refusals import InvalidRequest
from orchestrations import limits
from orchestrations.clock import now_ms
from orchestrations.models import Orchestration
from orchestrations.spec import updates
from orchestrations.spec.case_policy import MESSAGE
from orchestrations.spec.documents import oversize
from orchestrations.spec.durations import DAY_MS, HOUR_MS, parse_duration
from orchestrations.spec.tags import tags_in

MAX_CUES = 100


@dataclass(frozen=True)
class Kind:
    """Something that a script can make happen."""

    words: str
    icon: str
    text_label: str = ""  # of the one thing that it needs, if it needs one
    text_is: Literal["prose", "name", "priority", "score", "duration"] = "name"
    values_label: str = ""


def _needed_by(update: type[updates.Update]) -> str | None:
    return next((name for name, field in update.model_fields.items() if field.is_required()), None)


def _kind_of(update: type[updates.Update]) -> Kind:
    needed = _needed_by(update)
    label = update.model_fields[needed].title or "" if needed else ""
    if needed == "until_ms":
        return Kind(update.label, update.icon, "For", "duration")
    return Kind(
        update.label, update.icon, label, "prose" if needed == "text" else "score" if needed == "score" else "name"
    )


KINDS = {
    MESSAGE: Kind("The customer writes", "message-square", "Message", "prose", "Data sent with it"),
    "event": Kind("Another event arrives", "zap", "Type of event", values_label="Data sent with it"),
    **{name: _kind_of(update) for name, update in updates.UPDATES.items() if update is not updates.SetDetails},
    "tag": Kind("It is tagged", "tag", "Tags"),
    "untag": Kind("Tags are removed", "tag", "Tags"),
    "priority": Kind("The priority changes", "flag", "Priority", "priority"),
    "fields": Kind("Fields are set", "tag", values_label="Fields"),
}


class Cue(msgspec.Struct):
    number: int
    after_ms: int  # from the start
    kind: str
    text: str = ""
    values: dict[str, Any] = {}

    @property
    def looks(self) -> Kind:
        return KINDS[self.kind]

    def command(self, start_at_ms: int) -> c.Receive | c.Update:
        key, text, payload = f"cue {self.number}", self.text, self.values or None
        if self.kind == MESSAGE:
            return c.Receive(key, MESSAGE, "Customer", text, payload=payload)
        if self.kind == "event":
            return c.Receive(key, text, payload=payload)
        if self.kind in ("priority", "fields"):
            return c.Update(key, updates.read({"type": "set", self.kind: text or self.values}))
        if self.kind in ("tag", "untag"):
            return c.Update(
                key, updates.read({"type": "tag", "add" if self.kind == "tag" else "remove": tags_in(text)})
            )
        needed = _needed_by(updates.UPDATES[self.kind])
        value = start_at_ms + self.after_ms + parse_duration(text) if self.looks.text_is == "duration" else text
        return c.Update(key, updates.read({"type": self.kind, **({needed: value} if needed else {})}))


class Answer(msgspec.Struct):
    choice: str  # empty where nothing comes
    after_ms: int = 0
    value: Any = None


class Script(msgspec.Struct):
    start_at_ms: int
    length_ms: int
    cues: list[Cue]
    answers: dict[str, Answer] = {}  # by the name of the stand-in
    metadata: dict[str, Any] = {}
    last_number: int = 0


def default() -> Script:
    """Scripts a burst, a silence in which clocks run out, a person stepping in, and the customer coming back."""
    today = times.local(now_ms()).replace(hour=10, minute=0, second=0, microsecond=0)
    cues = [
        Cue(1, 0, MESSAGE, "Hello, I need help with my order."),
        Cue(2, 2_000, MESSAGE, "It is order 1042."),
        Cue(3, 2 * DAY_MS, MESSAGE, "Is there any news?"),
        Cue(4, 2 * DAY_MS + HOUR_MS, "reply", "Sorry for the wait. It is on its way."),
        Cue(5, 9 * DAY_MS, MESSAGE, "It came broken, and I would like a refund."),
    ]
    return Script((today - times.EPOCH) // timedelta(milliseconds=1), 21 * DAY_MS, cues, last_number=len(cues))


def load(request: PageRequest, row: Orchestration) -> Script:
    saved = SavedScript.objects.filter(orchestration=row, user=request.user.pk or 0).first()
    return msgspec.json.decode(saved.body, type=Script) if saved else default()


@contextmanager
def editing(request: PageRequest, row: Orchestration) -> Iterator[Script]:
    """Saves the script as the block leaves it."""
    with transaction.atomic():
        saved, _ = SavedScript.objects.select_for_update().get_or_create(
            orchestration=row, user_id=request.user.pk, defaults={"body": msgspec.json.encode(default()).decode()}
        )
        script = msgspec.json.decode(saved.body, type=Script)
        yield script
        script.cues.sort(key=lambda cue: cue.after_ms)
        saved.body = msgspec.json.encode(script).decode()
        if len(script.cues) > MAX_CUES:
            raise InvalidRequest(f"A script holds at most {MAX_CUES} entries.")
        if problem := oversize("The script", saved.body, limits.BODY_BYTES):
            raise InvalidRequest(problem)
        saved.save(update_fields=["body"])


def forget(request: PageRequest, row: Orchestration) -> None:
    SavedScript.objects.filter(orchestration=row, user=request.user.pk or 0).delete()
