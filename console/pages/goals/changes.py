"""What one event changed: the goal before it beside the goal after it, as facts that a person can read."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.utils.text import Truncator

from console.pages import times
from console.pages.goals.names import clock_title, node_title
from console.pages.goals.runs import RunRow
from console.pages.goals.why_short import short
from console.pages.phrases import exact_usd, words
from goals.kernel import drafts
from goals.kernel.case_state import CaseState
from goals.kernel.turn import Turn
from orchestrations.spec.documents import Json, as_text

_VALUE_CHARS = 300


@dataclass(frozen=True)
class Change:
    label: str
    before: str
    after: str


def between(before: Turn | None, after: Turn) -> list[Change]:
    old = dict(_facts(before)) if before else {}
    new = dict(_facts(after))
    changed = (key for key in {**new, **old} if old.get(key) != new.get(key))
    # The steps of a run that has only now begun or been left have not changed themselves.
    return [
        Change(key[0], old.get(key, ""), new.get(key, ""))
        for key in changed
        if not key[1].startswith("step") or (key in old and key in new)
    ]


def _facts(view: Turn) -> Iterator[tuple[tuple[str, str], str]]:
    """Lists a goal's facts, each under its label and whatever else tells two of the same label apart."""
    state, policy = view.state, view.state.policy
    plain = {
        "Status": words(state.status),
        "At": node_title(view, state.node_id),
        "Waiting for": "" if state.ending or short(state) == "Working" else short(state),
        "Version": str(state.version),
        "Hops": f"{policy.max_hops - state.hops_left:,} of {policy.max_hops:,}",
        "Tokens": f"{state.usage.tokens:,}" if state.usage.tokens else "",
        "Token limit": "" if policy.max_tokens is None else f"{policy.max_tokens:,}",
        "Cost": exact_usd(state.usage.cost_nano_usd) if state.usage.cost_nano_usd else "",
        "Cost limit": "" if policy.max_cost_nano_usd is None else exact_usd(policy.max_cost_nano_usd),
        "Deadline": _moment(policy.deadline_at_ms),
        **(_of_case(view, state.case) if state.case else {}),
    }
    yield from (((label, ""), text) for label, text in plain.items() if text)
    for run in state.runs.values():
        row = RunRow(view, run)
        if run is state.run:
            yield (f"Run of {row.title}", f"run {run.number}"), row.badge[1]
        for step in row.steps:
            text = ", ".join(filter(None, [step.badge[1], step.attempts]))
            yield (step.definition.title, f"step {run.number} {step.step_id}"), text
    for wait in state.waits.values():
        if not wait.run or wait.status == "escalated":
            yield (wait.title, f"wait {wait.number}"), words(wait.status)


def _of_case(view: Turn, case: CaseState) -> dict[str, str]:
    details, draft = case.details, drafts.current(view.state)
    facts = {
        "Subject": details.subject or "",
        "Summary": _brief(view.read(details.summary)),
        "Requester": details.requester or "",
        "Customer, as read": _brief(view.read(case.customer)),
        "Messages and notes": f"{case.tally.last_seq:,}",
        "Unanswered messages": str(case.tally.unanswered),
        "Priority": words(details.priority),
        "Assignee": details.assignee or "",
        "Team": details.team or "",
        "Tags": ", ".join(details.tags),
        "Rating": words(details.rating.score) if details.rating else "",
        "Rating's comment": _brief(details.rating.comment) if details.rating else "",
        "Escalated to": details.escalated_to or "",
        "In copy": ", ".join(details.cc),
        "Snoozed until": _moment(details.snoozed_until_ms),
        "Draft": _brief(view.read(draft.draft.text)) if draft else "",
        "Automatic replies": "Off" if details.taken_over else "On",
    }
    facts |= {f"Field: {words(name)}": _brief(value) for name, value in (view.read(details.fields) or {}).items()}
    for clock in case.clocks.values():
        due = f", due {_moment(clock.deadline_at_ms)}" if clock.state == "running" else ""
        facts[clock_title(clock.clock_id)] = f"{words(clock.state)}{due}{', breached' if clock.breached else ''}"
    return facts


def _brief(value: Json) -> str:
    return Truncator(as_text(value)).chars(_VALUE_CHARS)


def _moment(at_ms: int | None) -> str:
    return "" if at_ms is None else times.plain_date(at_ms)
