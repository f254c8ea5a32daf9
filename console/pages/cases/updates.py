"""What a person does to a case from a page. Each form makes one update, and the kernel judges it."""

import secrets
from typing import Any

import msgspec
from django import forms
from django.contrib import messages
from django.http import Http404, HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from console.accounts.guard import PageRequest, signed_in
from console.pages.cases.colleagues import unreached_by
from console.pages.cases.recipients import AddressesField
from console.pages.cases.writing import signature_in
from console.pages.forms import MomentField, TextField
from console.pages.goals.controls import READ_ONLY
from console.pages.phrases import plain
from console.pages.responses import done, refused, refused_form
from goals import engine
from goals.kernel import commands as c
from goals.kernel.case_state import Attachment
from goals.kernel.decide import refusal_of
from goals.kernel.refusals import DraftGone, StateConflict, UnseenMessages
from goals.queries import case_queries, conversation, merges
from goals.queries.goal_queries import GoalView
from goals.store.uploads import uploads_of
from goals.store.writing import Upload
from orchestrations import limits
from orchestrations.clock import now_ms
from orchestrations.spec import updates as u
from orchestrations.spec.case_policy import MESSAGE, PRIORITIES, REPLY
from orchestrations.spec.documents import NotJson, cleaned, digest, oversize
from orchestrations.spec.tags import checked_tag, tags_in

ALREADY_DONE = "That had already gone through."
STILL_OPEN = "That reply had already gone through. The case is open."
DRAFT_GONE = "Not sent: that draft has been withdrawn, sent or discarded. Whatever you typed is kept."
OTHER_REQUESTER = "Not sent: someone has just changed whom replies go to. Check that, then send it again."

_STOPPED = {"reply": "Not sent", "close": "Not closed", "dismiss": "Not dismissed", "snooze": "Not snoozed"}
# What stands in for a person's input, to ask the kernel whether it would take an update of this kind at all.
_TRIALS: dict[str, dict[str, Any]] = {
    "reply": {"text": "…", "reopen": True},
    "note": {"text": "…"},
    "assign": {"assignee": None},
    "assign_team": {"team": None},
    "rate": {"score": "good"},
    "escalate": {"to": "…"},
    "snooze": {"until_ms": None},
}


class MessageField(TextField):
    default_error_messages = {"required": "Write something first."}

    def validate(self, value: str) -> None:
        super().validate(value)
        if too_large := oversize("The text", value, limits.BODY_BYTES):
            raise forms.ValidationError(too_large)


class TagsField(forms.Field):
    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)

    def to_python(self, value: str | None) -> list[str]:
        try:
            return [checked_tag(tag) for tag in tags_in(value or "")]
        except ValueError as error:
            raise forms.ValidationError(f"{str(error).capitalize()}.") from None


class UpdateForm(forms.Form):
    seen_seq = forms.IntegerField(min_value=0, max_value=limits.COUNT, required=False)
    text = MessageField()
    draft_id = forms.CharField(max_length=limits.KEY_CHARS, required=False, empty_value=None)
    cc = AddressesField("In copy")
    reopen = forms.BooleanField(required=False)
    markdown = forms.BooleanField(required=False)
    ask_rating = forms.BooleanField(required=False)
    assignee = forms.CharField(max_length=limits.KEY_CHARS, required=False, empty_value=None)
    team = forms.CharField(max_length=limits.KEY_CHARS, required=False, empty_value=None)
    add = TagsField()
    remove = TagsField()
    to = forms.CharField(max_length=limits.KEY_CHARS, error_messages={"required": "Choose a team or a person."})
    priority = forms.ChoiceField(choices=[(level, level) for level in PRIORITIES])
    reason = TextField(max_length=limits.REASON_CHARS, required=False, empty_value=None)
    until_ms = forms.CharField(required=False)  # one of the times offered, "other", or nothing to end a snooze

    def __init__(self, kind: type[u.Update], data: QueryDict) -> None:
        super().__init__(data)
        asked = kind.model_fields.keys() - (set() if "cc" in data else {"cc"})
        self.fields = {name: field for name, field in self.fields.items() if name in asked}

    def clean_seen_seq(self) -> int | None:
        is_waking = "until_ms" in self.fields and not self.data.get("until_ms")  # which hides nothing
        return None if is_waking else self.cleaned_data["seen_seq"] or 0

    def clean_until_ms(self) -> int | None:
        if not (chosen := self.cleaned_data["until_ms"]):
            return None
        if chosen == "other":
            until_ms = MomentField(error_messages={"required": "Choose a date and time."}).clean(self.data.get("until"))
        else:
            until_ms = forms.IntegerField(max_value=limits.TIME_MS).clean(chosen)
        if until_ms <= now_ms():
            raise forms.ValidationError("That time has passed. Choose a later one.")
        return int(until_ms)


def obstacles(view: GoalView, *, is_replay: bool) -> dict[str, str]:
    """Says for each kind of update why this caller cannot make it now, or nothing if they can."""
    if is_replay:
        return dict.fromkeys(u.UPDATES, READ_ONLY)
    trials = {
        name: kind(**_TRIALS.get(name, {})).having_seen(view.last_seq)
        for name, kind in u.UPDATES.items()
        if kind is not u.Merge
    }
    return {name: plain(str(refusal_of(view, c.Update("", trial)) or "")) for name, trial in trials.items()}


@require_POST
@signed_in()
def update(request: PageRequest, case_id: str, kind: str) -> HttpResponse:
    view = case_queries.case(request.caller, case_id)
    if kind not in u.UPDATES or kind == u.Merge.name:  # which has a dialog of its own
        raise Http404
    form = UpdateForm(u.UPDATES[kind], request.POST)
    if not form.is_valid():
        return refused_form(form)
    uploads = _uploads(request) if "text" in form.fields else []
    signed = {"signature": signature_in(request)} if kind == REPLY else {}
    files, change = tuple(file.attachment for file in uploads), u.read({"type": kind, **form.cleaned_data, **signed})
    key = _key(request, view, change, files)
    then = _following(request) if kind == REPLY else ()
    closes = any(isinstance(one, u.Close) for one in then)
    if earlier := conversation.outcome_under(view, key):
        return _done(request, view, change, earlier, STILL_OPEN if closes and not view.state.ending else ALREADY_DONE)
    requester = view.case.details.requester or ""
    if request.POST.get("requester_shown", requester) != requester:
        return refused(OTHER_REQUESTER)
    try:
        address, command = (view.state.orchestration_id, view.case.details.key), c.Update(key, change, files, then)
        after = engine.execute_on_case(request.caller, *address, command, uploads)
    except (UnseenMessages, DraftGone) as refusal:
        if kind not in _STOPPED:
            raise
        return _stopped(request, case_id, kind, form.cleaned_data["seen_seq"], isinstance(refusal, DraftGone))
    except StateConflict as refusal:
        if not then:
            raise
        return refused(f"Not sent, and not changed. {plain(refusal.detail)}")
    if closes:
        return _done(request, view, change, after.outcome, "Reply added, and case closed")
    is_waking = isinstance(change, u.Snooze) and change.until_ms is None
    return _done(request, view, change, after.outcome, "No longer snoozed" if is_waking else change.done)


def _done(request: PageRequest, view: GoalView, change: u.Update, outcome: c.Outcome, message: str) -> HttpResponse:
    if isinstance(change, u.Note) and (warning := unreached_by(request.caller, change.text)):
        return done(warning, "warning")
    if "leaving" in request.POST:  # for the next case, whose page shows the message
        messages.success(request, f"{(view.case.details.subject or view.case.details.key)[:80]}: {message}")
        return done()
    response = done(message)
    return trigger_client_event(response, "case:seen", {"seq": outcome.number}) if change.name == REPLY else response


def _following(request: PageRequest) -> tuple[u.Update, ...]:
    """Reads what the composer showed as going with the reply, and whether it was sent with Send and close."""
    try:
        bodies = msgspec.json.decode(request.POST.get("then") or "[]", type=list[dict[str, Any]])
        bodies = cleaned(bodies) + [{"type": u.Close.name}] * ("closing" in request.POST)
    except (msgspec.DecodeError, NotJson, RecursionError):
        raise u.InvalidUpdate("`then` must be a JSON list of updates.") from None
    return u.following(u.closing_last(bodies))


def _uploads(request: PageRequest) -> list[Upload]:
    files = request.FILES.getlist("files")
    return uploads_of((file.name or "", file.content_type or "", file.read()) for file in files)


def _key(request: PageRequest, view: GoalView, change: u.Update, files: tuple[Attachment, ...]) -> str:
    """Makes the key under which the same words act once, however the page has changed between two presses.

    A page keeps `once` until it hears of success. A reload loses the files, so only a file that is new counts.
    """
    if not (once := request.POST.get("once")):
        return secrets.token_hex(16)
    meant = change.model_dump(exclude={"seen_seq", "draft_id", "cc", "reopen", "ask_rating", "signature"})
    key = digest([request.caller.actor.name, once, change.name, meant])
    earlier = conversation.outcome_under(view, key) if files else None
    if earlier and not set(files) <= set(conversation.files_of(view, earlier.number)):
        return digest([key, files])
    return key


def _stopped(request: PageRequest, case_id: str, kind: str, seen_seq: int, is_draft_gone: bool) -> HttpResponse:
    """Shows all that this person has not seen. They then have, so sending again goes through."""
    view = case_queries.case(request.caller, case_id)
    said = case_queries.conversation(view).filter(seq__gt=seen_seq, seq__lte=view.last_seq, type__in=(MESSAGE, REPLY))
    has_room = (request.htmx.target or "").endswith("-seen")
    if not has_room or not (new := case_queries.messages_in(said.reverse()[: limits.BATCH_EVENTS])[::-1]):
        return refused(DRAFT_GONE if is_draft_gone else "Someone has written meanwhile. Read that first.")
    new = merges.as_written(request.caller, new)
    context = {"kind": kind, "stopped": _STOPPED[kind], "new": new, "earlier": said.count() - len(new)}
    response = render(request, "cases/unseen.html", context, status=409)
    return trigger_client_event(response, "case:seen", {"seq": view.last_seq})
