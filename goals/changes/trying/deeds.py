"""What steps did, read from their events: the same reading for a real log and for a sandbox."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from goals.changes.trying.moment import Moment
from goals.kernel import codec, journal
from goals.kernel import events as e
from goals.kernel.events import Entry
from goals.kernel.fold import fold
from goals.kernel.ledger import Lookup
from goals.kernel.state import State
from goals.kernel.turn import Turn
from goals.kernel.values import NO_USAGE, Usage
from orchestrations.spec.actions import GoalAction, HttpAction, McpAction
from orchestrations.spec.case_policy import MESSAGE
from orchestrations.spec.documents import Json, as_text
from orchestrations.spec.workflow import Step
from orchestrations.tenancy.actor import ENGINE

Kind: TypeAlias = Literal[
    "call", "step", "answer", "reply", "draft", "hand_over", "note", "update", "approval", "wait", "failure", "stop"
]  # fmt: skip
Source: TypeAlias = Literal["made", "recorded", "not_made"]


@dataclass(frozen=True)
class Deed:
    kind: Kind
    title: str = ""  # a call in words, the title of a step or a wait, or who wrote a reply
    text: str = ""  # what was said, or what came back
    # Of a model's `call`, or a `step` that reaches outside:
    source: Source | None = None
    tool: str | None = None
    arguments: Json = None
    acts: bool = False
    needs_approval: bool = False
    is_error: bool = False
    article: Json = None  # the id and title of one that was read


@dataclass(frozen=True)
class Account:
    deeds: list[Deed]
    usage: Usage = NO_USAGE


def of_sandbox(box: Moment, *, is_whole: bool = True) -> Account:
    """Reads what a sandbox did, up to where it would take other messages."""
    first, start = box.generations[0], box.began_with
    reader = Reader(start, box, skips_a_batch=start is None)
    reader.read(first.entries)
    deeds = reader.deeds
    if first.state.pause:
        deeds.append(Deed("stop", text=f"It would be paused. {first.state.pause.reason}"))
    elif first.state.visit.awaiting_since_ms is not None:
        deeds.append(Deed("stop", text="No edge applies, so it would wait for a caller or a person."))
    elif not is_whole:
        deeds.append(Deed("stop", text="It would go on for longer than a try does."))
    before = start.usage if start else NO_USAGE
    return Account(deeds, first.state.usage + Usage(-before.tokens, -before.cost_nano_usd))


class Reader:
    def __init__(self, start: State | None, lookup: Lookup, *, skips_a_batch: bool = False) -> None:
        self._state, self._lookup, self._skips_a_batch = start and codec.copy(start), lookup, skips_a_batch
        self._deeds: dict[object, Deed] = {}  # a later event about the same call or step replaces the earlier
        self._was_approved = False

    @property
    def deeds(self) -> list[Deed]:
        return list(self._deeds.values())

    def read(self, entries: Iterable[Entry], only: tuple[int, str] | None = None) -> None:
        """Reads until the next turn begins. With `only` a run and a step, it keeps their deeds and the replies."""
        for entry in entries:
            event = entry.event
            if isinstance(event, e.BatchTaken | e.InboxLeft):
                if not self._skips_a_batch:
                    return
                self._skips_a_batch = False
                self._deeds.clear()
            if isinstance(event, e.MessageReceived) and event.type == MESSAGE and self._has("reply"):
                return
            if self._state:
                view = Turn(self._state, ENGINE, entry.at_ms, self._lookup)
                if isinstance(event, e.StepEvent):
                    if only in (None, (event.run, event.step_id)):
                        self._note_step(entry.cursor, event, view)
                elif isinstance(event, e.WaitOpened) and event.wait.for_call:
                    self._note_approval(view.read(event.wait.key), (event.wait.run, event.wait.step_id))
                elif (only is None or isinstance(event, e.Replied)) and (deed := self._on_the_case(event, view)):
                    self._deeds[entry.cursor] = deed
            self._state = fold(self._state, entry)

    def _on_the_case(self, event: e.Event, view: Turn) -> Deed | None:
        match event:
            case e.Replied(seq):
                (message,) = view.messages([seq])
                return Deed("reply", message.author or "", message.text)
            case e.Noted(seq) if not self._has("hand_over"):
                return Deed("note", text=view.messages([seq])[0].text)
            case e.DetailsChanged(change, by_workflow=str()) if not self._has("hand_over"):
                return Deed("update", ", ".join(event.parts) or change.replace("_", " "))
            case e.WaitOpened(wait) if wait.kind != "inbox" and not wait.waived:
                self._was_approved |= wait.kind == "approval"
                return Deed("approval" if wait.kind == "approval" else "wait", wait.title)
            case e.HandoffProposed(handoff) if handoff.status == "pending_approval":
                return Deed("wait", f"A decision on {handoff.transition_key}")
            case e.Overtaken() if event.by != "handover":
                return Deed("stop", text="The conversation had moved on, so the run would be overtaken.")
            case e.Ended():
                return Deed("stop", text=f"It would end as {event.status}. {event.reason or ''}".strip())
        return None

    def _has(self, kind: Kind) -> bool:
        return any(deed.kind == kind for deed in self._deeds.values())

    def _note_step(self, cursor: int, event: e.StepEvent, view: Turn) -> None:
        run, key = view.state.runs[event.run], (event.run, event.step_id)
        step, known = view.step(run, event.step_id), run.steps.get(event.step_id)
        is_agent = bool(known and known.job and known.job.kind == "agent")
        match event:
            case e.StepOffered(job=job) | e.ChildCalled(job=job):
                asked = None if job.kind == "agent" else view.read(job.request)
                deed = Deed("step", step.title, "", "not_made", _addressee(step), asked, job.acts_at_once)
                self._deeds[key] = replace(deed, needs_approval=deed.acts and self._was_approved)
            case e.StepClaimed() if is_agent:
                self._deeds.pop(key, None)
            case e.StepProgressed():
                self._note_entry(key, view.read(event.entry))
            case e.StepParked():
                self._note_call(key, view.read(event.call))
            case e.StepHeld():
                self._deeds[cursor] = Deed("wait", "A go-ahead, since something is new on the case")
            case e.StepDrafted():
                self._deeds[cursor] = Deed("draft", text=view.read(event.draft.text))
            case e.StepFailed():
                self._deeds.pop(key, None)
                again = " A real run tries again." if event.then == "backoff" else ""
                self._deeds[cursor] = Deed("failure", step.title, event.error + again)
            case e.StepCompleted(continued=False) if is_agent and not self._has("hand_over"):
                output = view.read(event.output)
                is_text = isinstance(output, dict) and output.keys() == {"text"}
                self._deeds[cursor] = Deed("answer", step.title, as_text(output["text"] if is_text else output))
            case e.StepCompleted() if key in self._deeds:
                self._deeds[key] = replace(self._deeds[key], source="made", text=as_text(view.read(event.output)))

    def _note_entry(self, key: object, entry: Json) -> None:
        match entry["type"]:
            case "tool_started":
                self._note_call(key, entry)
            case "tool_finished":
                source = "recorded" if entry.get("reused") else "made" if "acts" in entry else "not_made"
                result = {"text": entry["result"], "is_error": entry["is_error"], "article": entry.get("article")}
                self._note_call(key, entry, source=source, **result)
            case "handed_over":
                self._deeds[key, "handed over"] = Deed("hand_over", text=entry["reason"])

    def _note_call(self, key: object, call: Json, **fields: Json) -> None:
        asked = {"tool": call["tool"], "arguments": call["arguments"] or {}}
        fresh = Deed("call", journal.in_words(asked), source="not_made", acts=call.get("acts", False), **asked)
        self._deeds[key, call["index"]] = replace(self._deeds.get((key, call["index"]), fresh), **fields)

    def _note_approval(self, call: Json, key: object) -> None:
        if (key, call["index"]) in self._deeds:
            self._note_call(key, call, needs_approval=True)


def _addressee(step: Step) -> str | None:
    match step.action:
        case HttpAction(method=method, connection=connection):
            return f"{method} {connection or ''}".strip()
        case McpAction(connection=connection, tool=tool):
            return f"{connection}/{tool}"
        case GoalAction(orchestration_id=orchestration_id):
            return f"a child goal of {orchestration_id}"
    return None
