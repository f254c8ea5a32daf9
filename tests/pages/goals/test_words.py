"""The sentence on why a goal waits, and the wording of its events."""

import random
import re
from html import unescape

import pytest
from django.template import Context, Template
from django.utils.html import strip_tags
from msgspec import inspect

from console.pages.goals import changes, controls, timeline, wording
from console.pages.goals.names import Names
from console.pages.goals.runs import RunRow
from console.pages.goals.why import why
from console.pages.goals.why_short import short
from goals.kernel import agenda, attention, codec, events
from goals.kernel import commands as c
from goals.kernel.decide import decide
from goals.kernel.fold import fold
from goals.kernel.refusals import InvalidRequest, StaleAction
from goals.kernel.sandbox import Sandbox
from goals.kernel.turn import Turn
from goals.kernel.values import Value
from orchestrations.spec import updates as u
from tests.simulation.callers import ADMIN, STARTER, Callers
from tests.simulation.graphs import random_graph
from tests.support.definitions import (
    DAY,
    HOUR,
    SECOND,
    approval,
    compute,
    desk,
    one_run,
    plan_of,
    reply,
    signal,
    step,
    task,
    timeout,
    timer,
    two_nodes,
)
from tests.support.long import first

ESCALATING = approval(timeout=timeout(DAY + 5 * HOUR, "escalate", escalate_to="tier-2"))
REPLY_CLOCK = {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": 4 * HOUR}


def sentence(box):
    said = why(box.view(), box.now_ms)
    return unescape(strip_tags(f"{said.now} {said.next}"))


def news(box):
    return [line.text for line in wording.tell(box.view(), box.entries) if line.significant]


@pytest.mark.parametrize(
    ("spec", "long", "brief"),
    [
        (
            one_run(step("refund", wait=ESCALATING)),
            "Waiting for approval of Refund. Escalates to tier-2 on 2 Feb 2027 14:00.",
            "Approval: Refund",
        ),
        (
            one_run(step("cool", wait=timer(21 * DAY))),
            "Waiting for the timer Cool. Goes on by itself on 22 Feb 2027 09:00.",
            "Timer: Cool",
        ),
        (
            one_run(step("payment", wait=signal())),
            (
                "Waiting for word from another system on Payment. "
                "With no answer by 2 Feb 2027 09:00, the goal is cancelled."
            ),
            "Outside event: Payment",
        ),
        (
            one_run(task("pack", "depot")),
            "Waiting for the task Pack, in the depot queue. It goes on once a worker or a person has done it.",
            "Task: Pack",
        ),
        (
            two_nodes(),
            "First has finished, and no transition applies by itself. It waits until somebody chooses the way on.",
            "A choice of next step",
        ),
        (
            two_nodes({"when": "true", "approval": {"required": True, "expires_after_ms": HOUR}}),
            "Waiting for approval to go on to Second. The request lapses on 1 Feb 2027 10:00.",
            "Approval to move on",
        ),
        (one_run(compute("sum")), "Completed at Done on 1 Feb 2027 09:00. Nothing more will happen.", "Completed"),
    ],
)
def test_the_sentence_says_why_and_what_next(play, spec, long, brief):
    box = play(spec)
    assert (sentence(box), short(box.state)) == (long, brief)


def test_the_sentence_follows_a_step_through_failure_and_a_pause(play):
    box = play(one_run(task("pack", retry_policy={"max_attempts": 2, "initial_delay_ms": SECOND})))
    box.fail("pack")
    assert sentence(box) == "Pack failed on attempt 1: It broke. Tries again on 1 Feb 2027 09:00."
    box.wait(HOUR)
    box.fail("pack")
    assert sentence(box) == "Pack failed after 2 attempts: It broke. It waits until somebody retries it."
    box.do(c.Pause("Ask `ops` first"))
    assert sentence(box) == "Paused by admin: Ask `ops` first. Nothing new starts until it is resumed."


def test_a_case_names_its_nearest_clock_and_the_deadline_of_what_it_waits_for(play):
    clock = {**REPLY_CLOCK, "ladder": [{"offset_ms": 0, "escalate_to": "leads"}]}
    box = play(desk(step("refund", wait=ESCALATING), reply("Done", after=["refund"]), clocks=[clock]))
    box.say()
    box.wait(HOUR)
    assert sentence(box) == (
        "Waiting for approval of Refund. The Reply clock runs out on 1 Feb 2027 13:00, and escalates to leads. "
        "Escalates to tier-2 on 2 Feb 2027 14:00."
    )
    box.wait(4 * HOUR)
    assert sentence(box).endswith(
        "Refund. The Reply clock ran out on 1 Feb 2027 13:00. Escalates to tier-2 on 2 Feb 2027 14:00."
    )


def test_a_burst_and_a_held_back_draft_are_told_without_the_bookkeeping(play):
    box = play(desk(task("draft"), reply("On it", after=["draft"]), clocks=[REPLY_CLOCK]))
    box.say(author="Ana")
    box.say()
    assert sentence(box).startswith("Waiting a moment for the customer to finish writing.")
    box.wait(5 * SECOND)
    box.say()
    box.finish("draft")
    box.wait(5 * SECOND)
    box.finish("draft")
    drafting = ["Task “Draft” went into the default queue", "admin completed “Draft”"]
    assert news(box) == [
        "Case opened",
        "Ana wrote",
        "The customer wrote",
        drafting[0],
        "The customer wrote",
        drafting[1],
        "The workflow’s answer was set aside: the customer wrote again",
        *drafting,
        "3 messages answered together",
    ]
    assert (
        sentence(box) == "Waiting for the customer to write. Closes by itself on 2 May 2027 09:00 if nothing happens."
    )


def badges(box):
    return [row.badge[1] for row in RunRow(box.view(), box.state.run).steps]


def test_a_draft_a_waived_approval_and_a_continued_step_are_told_as_what_they_are(play):
    answer = reply("Hello", after=["ask", "look"])
    answer["action"]["review"] = True
    steps = step("ask", wait=approval(needed_when="false")), compute("look", "{{ input.x }}", on_failure="continue")
    box = play(desk(*steps, answer))
    box.say()
    box.wait(HOUR)
    assert (sentence(box), short(box.state)) == (
        "A draft waits for review. Nothing is sent until somebody sends it.",
        "A draft to review",
    )
    assert badges(box) == ["Not needed", "Failed, and went on", "Draft to review"]


def test_a_snooze_and_a_take_over_say_that_the_inboxs_timeout_stands_still(play):
    spec = desk()
    spec["nodes"][0]["wait"]["timeout"] = timeout(DAY, "cancel")
    box = play(spec)
    box.say()
    box.wait(HOUR)
    box.do(c.Update("1", u.Snooze(until_ms=box.now_ms + 3 * DAY)))
    assert sentence(box) == (
        "Snoozed. The customer’s silence is not counted meanwhile. "
        "The snooze ends on 4 Feb 2027 10:00, or when the customer writes."
    )
    box.wait(3 * DAY)
    assert "With no answer by 5 Feb 2027 10:00, the case is cancelled." in sentence(box)
    box.do(c.Update("2", u.TakeOver()))
    assert "The customer’s silence is not counted meanwhile." in sentence(box)


def samples(kind):
    """One of the type, and one more for each other word that a field of its own can hold."""
    match kind:
        case inspect.StructType() if kind.cls is Value:
            return [Value()]
        case inspect.StructType():
            options = {field.name: samples(field.type) for field in kind.fields}
            first = {name: values[0] for name, values in options.items()}
            return [kind.cls(**first | {name: value}) for name, values in options.items() for value in values] or [
                kind.cls()
            ]
        case inspect.UnionType():
            return [samples(member)[0] for member in reversed(kind.types)]
        case inspect.LiteralType():
            return list(kind.values)
        case inspect.VarTupleType():
            return [(samples(kind.item_type)[0],)]
        case inspect.TupleType():
            return [tuple(samples(item)[0] for item in kind.item_types)]
    return {inspect.StrType: ["word"], inspect.IntType: [7], inspect.BoolType: [False, True]}.get(type(kind), [None])


@pytest.mark.parametrize("kind", events.KINDS, ids=lambda kind: kind.__name__)
def test_every_kind_of_event_has_its_wording(play, kind):
    box = play(two_nodes())
    box.plans[7] = box.plans[1]
    for event in samples(inspect.type_info(kind)):
        entry = events.Entry(1, 0, "", event)
        assert wording.words_for(Names(box.view(), [entry]), entry), f"Add {event} to console/pages/goals/wording.py"


def assert_it_changes_something_if_enabled(control):
    view, action = control.view, control.action
    if control.disabled_reason or (action.payload_schema is not None and action.kind != "transition"):
        return
    for decision in action.decisions or [None]:
        act = (c.Act if control.is_advertised else c.Intervene)(
            action.id, view.state.updated_at_ms, "k", "Why", decision
        )
        decided = decide(view.state, act, ADMIN, view.state.at_ms, view.lookup)
        is_about_its_input = isinstance(decided.refusal, InvalidRequest | StaleAction)
        assert is_about_its_input or (decided.ledger.entries and not decided.refusal), (action.id, decided.refusal)


@pytest.mark.parametrize("in_case", [False, True])
@pytest.mark.parametrize("seed", first(8, range(25)))
def test_every_state_of_a_random_goal_can_be_told_and_acted_on(seed, in_case):
    rng = random.Random(seed)
    box = Sandbox(plan_of(random_graph(rng, in_case=in_case)), 1_800_000_000_000)
    box.open_case(STARTER, "ticket", c.Receive("first")) if in_case else box.start(STARTER, "Objective", {"n": 0})
    box.plans[2] = plan_of(random_graph(rng, in_case=in_case), version=2)
    callers = Callers(rng, box)
    for _ in range(50):
        box.tick_by(box.now_ms + rng.choice([0, 5 * SECOND, DAY]))
        box.execute(*callers.next())
        view = box.view(ADMIN)
        for need in attention.needs(box.state):
            assert need.kind in ("customer", "draft") or controls.for_need(view, need), need
        for control in controls.of(view):
            assert_it_changes_something_if_enabled(control)
        rows = Template("{% load goal_ui %}{% for it in all %}{% action_row it %}{% endfor %}")
        assert "None" not in re.findall(r'row-title">([^<]*)', rows.render(Context({"all": controls.decisions(view)})))

    before, state = None, None
    for entry in box.entries:
        state = fold(codec.copy(state) if state else None, entry)
        view = Turn(state, ADMIN, entry.at_ms, box)
        said = why(view, entry.at_ms)
        assert short(state)
        assert "None" not in said.now + said.next
        if state.is_moving and agenda.next_deadline(state):
            assert "<time" in said.next
        assert all(change.before != change.after for change in changes.between(before, view))
        before = view
    for line in timeline.in_memory(box.view(), box.entries).lines:
        assert not re.search(r"None|\b(Run|Wait) \d|[0-9a-f]{20}", line.text)
