"""The scenario that the rehearsal page shows, and its entries as its dialogs edit them."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal
from urllib.parse import urlencode

from console.accounts.guard import PageRequest
from console.pages import times
from console.pages.phrases import words
from goals.changes.models import StoredScenario
from goals.changes.scenarios import keeping
from goals.changes.scenarios.stand_ins import FAILS, PLAYS, UNCERTAIN, StandIn
from orchestrations import library
from orchestrations.clock import now_ms
from orchestrations.spec import updates
from orchestrations.spec.calendar import ms_of
from orchestrations.spec.case_policy import MESSAGE
from orchestrations.spec.documents import Json, digest
from orchestrations.spec.durations import DAY_MS, HOUR_MS, format_duration, parse_duration
from orchestrations.spec.scenario import Entry, Scenario
from orchestrations.spec.tags import tags_in
from orchestrations.tenancy.actor import Role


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


_LOOKS = KINDS | {
    "details": Kind("Its details change", "pencil", values_label="Details"),
    "stand_ins": Kind("A stand-in changes", "rotate-ccw"),
}
SENDER = ("author", "subject", "requester")


@dataclass(frozen=True)
class Cue:
    """An entry as a dialog has it: one text and some values."""

    kind: str
    after_ms: int = 0
    text: str = ""
    values: Json = None
    key: str = ""  # follows from its content, so an edit never lands on an entry that has changed meanwhile
    entry: Entry | None = None

    @property
    def looks(self) -> Kind:
        return _LOOKS[self.kind]

    def written(self, given: dict[str, Any]) -> Json:
        """Makes the entry that a dialog's fields describe. What they do not show stays as it was."""
        old, text, values = self.entry.written() if self.entry else {}, given.get("text", ""), given.get("values")
        entry: dict[str, Json] = {"after_ms": given["after_ms"]}
        if self.kind in (MESSAGE, "event"):
            shown = {"text" if self.kind == MESSAGE else "type": text, "payload": values or None}
            shown |= {name: given[name] or None for name in SENDER if name in given}
            if not isinstance(self.values, dict | None):
                del shown["payload"]
            return entry | {"event": old.get("event", {}) | shown}
        if self.kind == "details":
            return entry | {"update": {**(values or {}), "type": old["update"]["type"]}}
        if self.kind in ("priority", "fields"):
            return entry | {"update": {"type": "set", self.kind: text or values or {}}}
        if self.kind in ("tag", "untag"):
            return entry | {"update": {"type": "tag", "add" if self.kind == "tag" else "remove": tags_in(text)}}
        if self.looks.text_is == "duration":
            return entry | {"update": {"type": self.kind}, "for_ms": parse_duration(text)}
        needed = _needed_by(updates.UPDATES[self.kind])
        return entry | {"update": old.get("update", {}) | {"type": self.kind} | ({needed: text} if needed else {})}


def cues_of(scenario: Scenario) -> list[Cue]:
    cues, seen = [], list[str]()
    for entry in scenario.script:
        seen.append(digest(entry.written())[:12])
        kind, text, values = _read(entry)
        cues.append(Cue(kind, entry.after_ms, text, values, f"{seen[-1]}-{seen.count(seen[-1])}", entry))
    return cues


def _read(entry: Entry) -> tuple[str, str, Json]:
    if event := entry.event:
        return (MESSAGE, event.text, event.payload) if event.type == MESSAGE else ("event", event.type, event.payload)
    if entry.update is None:
        return "stand_ins", "", None
    rest = {name: value for name, value in entry.update.items() if name != "type"}
    match entry.update["type"], list(rest):
        case "set", ["priority"]:
            return "priority", rest["priority"], None
        case "set", ["fields"]:
            return "fields", "", rest["fields"]
        case "tag", ["add" | "remove" as way]:
            return "tag" if way == "add" else "untag", ", ".join(rest[way] or ()), None
        case "set" | "tag", _:
            return "details", "", rest
        case "snooze", _:
            return "snooze", "" if entry.for_ms is None else format_duration(entry.for_ms), None
    return entry.update["type"], rest.get(_needed_by(updates.UPDATES[entry.update["type"]]) or "") or "", None


def label_of(stand_in: StandIn, choice: str) -> str:
    if not choice:
        return {"decision": "Nobody decides", "caller": "Nobody calls"}.get(stand_in.kind, "Nothing comes")
    usual = {PLAYS: "The child is played", FAILS: "Fails", UNCERTAIN: "Fails, and may have acted"}.get(
        choice, "Answers"
    )
    return {"decision": words(choice), "caller": f"Takes “{choice}”"}.get(stand_in.kind, usual)


def default() -> Scenario:
    """Scripts a burst, a silence in which clocks run out, a person stepping in, and the customer coming back."""
    today = times.local(now_ms()).replace(hour=10, minute=0, second=0, microsecond=0)
    monday = today - timedelta(days=today.weekday())  # so that business hours play alike, whatever day it is

    def says(after_ms: int, text: str) -> Json:
        return {"after_ms": after_ms, "event": {"author": "Customer", "text": text}}

    script = [
        says(0, "Hello, I need help with my order."),
        says(2_000, "It is order 1042."),
        says(2 * DAY_MS, "Is there any news?"),
        {
            "after_ms": 2 * DAY_MS + HOUR_MS,
            "update": {"type": "reply", "text": "Sorry for the wait. It is on its way."},
        },
        says(9 * DAY_MS, "It came broken, and I would like a refund."),
    ]
    return Scenario.read({"start_at_ms": ms_of(monday), "length_ms": 21 * DAY_MS, "script": script})


class Opened:
    """The scenario that a request names, or else its person's own."""

    def __init__(self, request: PageRequest, orchestration_id: str, scenario_id: str | None = None) -> None:
        self._request, self.row = request, library.get(request.caller.workspace, orchestration_id)
        self.id = scenario_id or request.GET.get("scenario", "")
        self.stored: StoredScenario | None = (
            keeping.get(self.row, self.id) if self.id else keeping.own(self.row, request.user.pk or 0).first()
        )
        self.scenario = self.stored.scenario if self.stored else default()

    @property
    def query(self) -> str:
        return urlencode({"scenario": self.id})

    @property
    def can_edit(self) -> bool:
        return not self.id or (self._request.caller.actor.at_least(Role.ADMIN) and not self.row.archived)

    def change(self, edit: Callable[[Scenario], Scenario]) -> None:
        if self.id:
            keeping.change(self._request.caller, self.row, self.id, edit)
        else:
            keeping.change_own(self.row, self._request.user.pk or 0, default(), edit)
