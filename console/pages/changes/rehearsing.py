"""The rehearsal page. The script is played afresh for each view of it, so the page always shows the draft as it is."""

import copy
from collections.abc import Mapping
from functools import reduce

from django.http import HttpResponse
from django.shortcuts import render

from console.accounts.guard import PageRequest, signed_in
from console.pages.changes import expecting, scripts
from console.pages.changes.scripts import KINDS, Opened
from console.pages.changes.shared import issue_links
from console.pages.goals import drawing, replay, timeline
from console.pages.goals.names import clock_title
from console.pages.phrases import plain
from console.pages.responses import unchanged
from goals.changes import publishing, rehearsal
from goals.changes.scenarios import judging, keeping, playing
from goals.changes.scenarios.playing import Stage
from goals.changes.scenarios.stand_ins import PLAYS, StandIn
from goals.kernel import drafts
from goals.kernel import events as e
from goals.kernel.fold import fold
from goals.kernel.sandbox import Sandbox
from goals.kernel.turn import Turn
from orchestrations import library
from orchestrations.spec.case_policy import MESSAGE
from orchestrations.spec.documents import digest
from orchestrations.spec.durations import format_duration
from orchestrations.spec.scenario import Answer

MESSAGES_SHOWN = 100


@signed_in()
def rehearse(request: PageRequest, orchestration_id: str, scenario_id: str | None = None) -> HttpResponse:
    opened = Opened(request, orchestration_id, scenario_id)
    row, scenario = opened.row, opened.scenario
    others = [(stored.scenario_id, stored.scenario.name or stored.scenario_id) for stored in keeping.all_of(row)]
    context: dict[str, object] = {"orchestration": row, "opened": opened, "script": scenario, "scenarios": others}
    context["tab"] = "rehearse"
    try:
        stage = publishing.stage_of(row)
    except library.OrchestrationInvalid as invalid:
        return render(request, "changes/rehearse.html", context | {"obstacles": issue_links(row, invalid.issues)})
    tied_to = opened.stored and opened.stored.case_id
    version = digest([stage.digest, scenario.written(), others, tied_to, request.GET.urlencode()])[:16]
    if response := unchanged(request, version):
        return response
    played, is_case = playing.play(stage, scenario), stage.plan.graph.case is not None
    if played.box and played.box.generations:
        context |= _outcome(played.box, request)
    cues = [
        (cue, plain(played.refused.get(place, "")), _answers(stage, scenario.script[place].stand_ins))
        for place, cue in enumerate(scripts.cues_of(scenario))
        if is_case or opened.id or cue.kind == "stand_ins"
    ]
    context |= {
        "version": version,
        "refusal": plain(played.refusal),
        "is_case": is_case,
        "cues": cues,
        "kinds": KINDS,
        "event_types": sorted(stage.plan.inbox_types - {MESSAGE}),
        "answers": _answers(stage, dict.fromkeys(stage.stand_ins) | scenario.stand_ins),
        "failures": [plain(failure.sentence) for failure in judging.failures_of(stage, scenario, played)],
        "expected": expecting.in_words(stage, scenario.expect),
    }
    return render(request, "changes/rehearse.html", context)


def _answers(stage: Stage, given: Mapping[str, Answer | None] | None) -> list[tuple[str, StandIn, str]]:
    """Words what each of these stand-ins does."""
    rows = []
    for name, written in (given or {}).items():
        if stand_in := stage.stand_in(name):
            answer = stand_in.filled(written)
            label = scripts.label_of(stand_in, "" if answer.never else answer.choice or "")
            if not (answer.never or (stand_in.kind, answer.choice) == ("child", PLAYS)):
                label += f" after {format_duration(answer.after_ms)}" if answer.after_ms else " at once"
            rows.append((name, stand_in, label if name == stand_in.name else f"For one item: {label}"))
    return rows


def _outcome(whole: Sandbox, request: PageRequest) -> dict[str, object]:
    """Gathers what the page shows of one generation, at its end or at the cursor."""
    numbers = range(1, len(whole.generations) + 1)
    generation = next((number for number in numbers if str(number) == request.GET.get("generation")), numbers[-1])
    box = copy.copy(whole)
    box.generations = whole.generations[:generation]
    line = timeline.in_memory(box.view(rehearsal.PERSON), box.entries, replay.cursor_in(request))
    view = line.view
    if line.cursor is not None:
        past = reduce(fold, box.entries[1 : line.cursor], fold(None, box.entries[0]))
        view = Turn(past, rehearsal.PERSON, past.at_ms, box)
    so_far = [entry for earlier in box.generations[:-1] for entry in earlier.entries] + box.entries[: view.state.cursor]
    clocks = view.state.case.clocks.values() if view.state.case else ()
    breaches = [entry.event.clock_id for entry in so_far if isinstance(entry.event, e.ClockBreached)]
    return {
        "view": view,
        "frozen_at_ms": view.now_ms,
        "timeline": line,
        "drawing": drawing.of_goal(view),
        "messages_so_far": box.conversation[: view.last_seq][-MESSAGES_SHOWN:],
        "drafts": [view.read(one.draft.text) for one in drafts.open_drafts(view.state)],
        "fields": view.read(view.case.details.fields) if view.state.case else None,
        "messages_left_out": max(0, view.last_seq - MESSAGES_SHOWN),
        "clocks": [(clock_title(clock.clock_id), clock, breaches.count(clock.clock_id)) for clock in clocks],
        "generation": generation,
        "generations": numbers if len(numbers) > 1 else (),
    }
