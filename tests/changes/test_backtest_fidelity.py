"""Real histories, made at random through the engine with late timers, are replayed exactly by an unchanged draft."""

import contextlib
import os
import random
from collections import Counter
from types import SimpleNamespace

import pytest

from goals import engine, models
from goals.changes.backtest import pages
from goals.changes.backtest.compare import compare
from goals.changes.backtest.replay import replay
from goals.kernel import agenda, drafts
from goals.kernel import commands as c
from goals.kernel.sandbox import Sandbox
from goals.kernel.values import Usage
from goals.queries import goal_queries
from orchestrations import clock, library, plans
from orchestrations.errors import Refusal
from orchestrations.spec import updates as u
from orchestrations.tenancy import access
from orchestrations.tenancy.actor import ENGINE, Role
from tests.support.definitions import (
    DAY,
    HOUR,
    INBOX,
    MINUTE,
    SECOND,
    approval,
    compute,
    desk,
    end,
    graph,
    hold,
    link,
    reply,
    signal,
    step,
    task,
    timeout,
    timer,
    work,
)

HISTORIES = int(os.environ.get("BACKTEST_HISTORIES", "12"))
RETRIES = {"max_attempts": 2, "initial_delay_ms": 2 * SECOND}
NUMBERED = {"type": "object", "required": ["n"]}
ASKED = "{{ case.batch.map(m, m.text).join('+') }} at {{ now_ms }}"


def support():
    ladder = [{"offset_ms": -MINUTE, "notify": "assignee"}, {"offset_ms": 0, "raise": "overdue"}]
    clocks = [
        {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": 3 * MINUTE, "ladder": ladder},
        {"clock_id": "resolve", "target_ms": HOUR, "by_priority": {"urgent": MINUTE}, "pause_for_customer": True},
    ]
    look_up = {"kind": "http", "url": "https://shop.example/{{ case.key }}", "json": ASKED}
    nodes = [
        hold("inbox", INBOX),
        work(
            "answer",
            step("look", action=look_up, retry_policy=RETRIES, timeout_ms=20 * SECOND, output_schema=NUMBERED),
            reply(f"{{{{ steps.look.n }}}} for {ASKED}, {{{{ case.subject }}}}", after=["look"]),
        ),
        work(
            "refund",
            step("check", wait=approval(timeout=timeout(HOUR, "remind"))),
            task("pay", after=["check"], acts=True, retry_policy=RETRIES),
            reply("Paid by {{ steps.check.actor }} {{ case.fields }}", after=["pay"]),
        ),
        work("chase", reply("Sorry, {{ case.priority }}", interim=True)),
        end(),
    ]
    edges = [
        link("inbox", "message", "answer"),
        link("inbox", "overdue", "chase"),
        link("inbox", "solved", "done"),
        link("answer", "refund", "refund", when="steps.look.n == 1"),
        link("answer", "bye", "done", when="steps.look.n == 2"),
        link("answer", "answered", "inbox", when="true"),
        link("refund", "paid", "inbox", when="true"),
        link("chase", "chased", "inbox", when="true"),
    ]
    return graph(nodes, edges, case={"idle_end_ms": 2 * HOUR, "adopt": "at_rest", "clocks": clocks})


def shared():
    """A desk on which people review, approve, go ahead and drop."""
    triage = {"type": "set", "priority": "{{ steps.look.status == 404 ? 'low' : 'high' }}"}
    look = step("look", action={"kind": "http", "url": "https://shop.example"}, on_failure="continue")
    nodes = [
        hold("inbox", INBOX | {"timeout": timeout(10 * MINUTE, "resume")}),
        work(
            "answer",
            look | {"retry_policy": {"max_attempts": 1}},
            step("rank", ["look"], action={"kind": "update", "update": triage}, when="has(steps.look.error)"),
            step("check", ["look"], wait=approval(needed_when="size(case.batch) < 2")),
            task("pay", after=["check"], acts=True, retry_policy=RETRIES),
            reply(f"Paid for {ASKED} to {{{{ case.requester }}}}", after=["pay"], review="{{ now_ms % 3 > 0 }}"),
        ),
        work("nudge", reply("Still there, {{ case.snoozed_until_ms }}?")),
        work("noted", step("note", action={"kind": "update", "update": {"type": "note", "text": "Answered"}})),
        work("bye", reply("Goodbye")),
        end(),
    ]
    leaving = {"message": "answer", "timeout": "nudge", "reply": "noted", "close": "bye"}
    edges = [link("inbox", key, target) for key, target in leaving.items()]
    edges += [link(name, "on", "done" if name == "bye" else "inbox", when="true") for name in leaving.values()]
    return graph(nodes, edges, case={})


def delivery():
    undone = {"kind": "task", "queue": "undo"}
    nodes = [
        work(
            "build",
            task("left", retry_policy=RETRIES, undo=undone),
            step(
                "think",
                action={"kind": "agent", "prompt": "{{ input }} {{ now_ms }}", "tools": ["crm/find"]},
                retry_policy=RETRIES,
            ),
            step("nap", wait=timer(5 * SECOND)),
            compute("sum", "{{ steps.left.n + 1 }}", after=["left", "think", "nap"]),
        ),
        hold("gate", signal(timeout=timeout(10 * MINUTE, "resume"))),
        work("spin", compute("again", "{{ goal.hop_count }}")),
        work("review", compute("echo", "{{ input }}")),
        end("parked", "pause"),
        end(),
    ]
    edges = [
        link("build", "spin", "spin", when="steps.sum == 1"),
        link("build", "built", "gate", when="true"),
        link("gate", "woken", "review"),
        link("gate", "timeout", "build"),
        link("spin", "again", "spin", when="steps.again % 70 != 0"),
        link("spin", "spun", "review", when="true"),
        link("review", "redo", "build", approval={"required": True, "expires_after_ms": HOUR}),
        link("review", "look", "review"),
        link("review", "park", "parked"),
        link("review", "ship", "done"),
    ]
    return graph(nodes, edges, goal_policy={"max_hops": 72, "max_total_tokens": 60})


@pytest.fixture(autouse=True)
def seeded_ids(monkeypatch):
    """Makes goals' ids repeat, since the jitter of their retries comes from them."""
    ids = random.Random(0)
    monkeypatch.setattr(engine, "secrets", SimpleNamespace(token_hex=lambda size: ids.randbytes(size).hex()))


class World:
    """Senders, people, callers and workers, none of them punctual."""

    def __init__(self, api, spec, seed):
        self.api, self.spec, self.random = api, spec, random.Random(seed)
        self.caller = access.caller_for(access.ensure_member("acme", "admin", Role.ADMIN))
        self.name, self.keys = api.publish(spec), iter(range(10**9))
        self.now_ms = (
            clock.now_ms() // DAY - 400
        ) * DAY  # a round number, since the graphs take remainders of the time
        self.row = library.get(self.caller.workspace, self.name)

    def live(self, moves):
        self.case_key = f"ticket-{next(self.keys)}"
        with clock.set_to(self.now_ms):
            if "case" in self.spec:
                self.done = self.tell(c.Receive(self.key(), text="Help", subject=self.random.choice([None, "First"])))
            else:
                self.done = engine.start(self.caller, self.name, "Ship", self.key(), {"big": "x" * 600})
        keys = self.done.keys
        rows = models.Goal.objects.filter(**{"case": keys.case_pk} if keys.case_pk else {"pk": keys.goal_pk})
        for _ in range(moves):
            self.move(goal_queries.views(self.caller, rows.order_by("-pk")[:1])[0].state)
        return goal_queries.views(self.caller, rows.order_by("pk"))

    def key(self):
        return f"key-{next(self.keys)}"

    def tell(self, command, actor=None):
        actor, workspace_pk = actor or self.caller.actor, self.caller.workspace.pk
        if "case" in self.spec:
            return engine.execute_on_case_as(actor, workspace_pk, self.name, self.case_key, command)
        return engine.execute_as(actor, workspace_pk, self.done.view.state.goal_id, command)

    def move(self, state):
        pick = self.random.choice
        due_ms = next((due.at_ms for due in agenda.agenda(state) if due.kind == "timer"), None)
        if due_ms is not None and self.random.random() < (0.7 if due_ms - self.now_ms < 10 * SECOND else 0.1):
            self.now_ms = max(self.now_ms, due_ms) + pick([0, 0, 3, 40, 900, 5 * MINUTE])
            command = c.Tick()
        else:
            self.now_ms += pick([0, 0, 1, 200, 200, 3 * SECOND, 3 * SECOND, 30 * SECOND, 4 * MINUTE])
            apt = [*self.work(state), *self.decisions(state)]
            command = pick(apt if apt and self.random.random() < 0.75 else self.any_time(state))
        if isinstance(command, c.Upgrade):
            command = c.Upgrade(self.api.do(f"/orchestrations/{self.name}/publish")["version"], command.key)
        with clock.set_to(self.now_ms), contextlib.suppress(Refusal):
            self.tell(command, ENGINE if isinstance(command, c.JobCommand | c.Tick | c.FailReply) else None)

    def work(self, state):
        pick = self.random.choice
        for _, _, open_step in state.open_jobs():
            job = open_step.job.number
            lease = f"{job}/{open_step.attempt}"
            if open_step.lease is None:
                yield from [c.ClaimJob(job, lease, pick([10 * SECOND, HOUR]), pick([0, 15 * SECOND]))] * 6
            held = lease if open_step.lease else None
            for _ in range(6 if held else 2):
                yield c.CompleteJob(job, held, pick([*({"n": n % 4} for n in range(9)), {}]), Usage(pick([0, 0, 25])))
            yield c.FailJob(job, held, "No", pick([True, True, False]), pick([True, False]), pick([0, 9 * SECOND]))
            if self.random.random() < 0.5:
                waited_ms = pick([0, 0, HOUR - SECOND, HOUR])
                yield c.FailJob(job, held, "Down", retry_after_ms=pick([0, 9 * SECOND]), outage_ms=waited_ms)
            yield pick([c.RenewLease(job, held), c.RecordProgress(job, held, {"type": self.key()}, Usage(20))])
            if self.random.random() < 0.3:
                yield c.FailJob(job, held, "Spent", postponed=True)

    def decisions(self, state):
        pick = self.random.choice
        if state.pause:
            yield from (c.Resume(), c.ExtendBudget({"max_total_tokens": state.usage.tokens + 60}))
            yield c.ExtendBudget({"max_hops": state.hop_count + 2})
        for wait in state.waits.values():
            if wait.kind == "approval":
                yield c.DecideApproval(wait.number, pick(["approve", "approve", "deny"]), "Looked")
            elif wait.kind == "external_condition":
                yield c.ResolveWait(wait.number, {"payload": 1}, self.key())
        if draft := drafts.current(state):
            sent = u.Reply(text="Edited", draft_id=draft.draft_id, seen_seq=state.case.tally.last_seq)
            yield c.Update(self.key(), pick([sent, sent, u.DiscardDraft()]))
        if state.case and state.run and (state.run.held_steps or self.random.random() < 0.1):
            yield from [c.GoAhead(state.run.number), c.Drop(state.run.number)] * 2
        for run in state.runs.values():
            for step_id in run.steps_in("failed"):
                yield from (c.RetrySteps(run.number), c.PassStep(run.number, step_id, {"n": 3}))
                fixed = {"action": {"kind": "set", "value": {"n": 3}}}
                yield pick([c.RepairStep(run.number, step_id, fixed), c.RequeueStep(run.number, step_id)])
                if self.random.random() < 0.2:
                    yield c.Compensate(run.number)
            for step_id in run.steps_in("uncertain"):
                yield c.DecideEffect(run.number, step_id, pick(["it_happened", "repeat"]), {"n": 0})
                job = run.steps[step_id].job.number
                yield c.CompleteJob(job, f"{job}/{run.steps[step_id].attempt}", {"n": 3})
        if (handoff := state.handoff) and handoff.status == "approved":
            yield c.Transition("redo", c.Offering("note", 1), handoff.idempotency_key or "")
        elif handoff:
            yield c.DecideHandoff(handoff.number, pick([True, True, False]))
        elif state.visit.awaiting_since_ms is not None and state.case is None:
            yield from (c.Transition(key, c.Offering("note", 1), self.key()) for key in ("redo", "redo", "look"))
            yield from (c.TakeEdge("review.redo"), c.TakeEdge("review.park"), c.Complete(pick(["park", "ship"])))

    def any_time(self, state):
        pick, key = self.random.choice, self.key()
        rare = [c.Pause(), c.Upgrade(0, key), pick([c.Cancel("Enough"), *[c.Tick()] * 5])]
        if state.case is None:
            return [*rare, c.Tick(), c.RequeueStep(state.run_count, pick(["left", "sum", "echo"]))]
        seen, replied = state.case.tally.last_seq, state.case.tally.last_reply_seq
        outbox = state.case.tally.outbox  # only what has left it can bounce
        people = [
            c.Update(key, u.Reply(text=pick(["Hello", "Done"]), seen_seq=seen)),
            c.Update(key, u.Note(text="Odd")),
            c.Update(key, u.Assign(assignee="ann")),
            c.Update(key, u.Escalate(to="tier-2")),
            c.Update(key, u.SetDetails(priority=pick(["urgent", "low", None]), fields={pick("ab"): pick([1, None])})),
            pick([c.Update(key, u.TakeOver()), c.Update(key, u.HandBack()), c.Update(key, u.HandBack())]),
            c.Update(key, u.Dismiss(seen_seq=seen)),
            c.Update(key, u.Close(seen_seq=seen)),
            c.Update(key, u.Snooze(until_ms=self.now_ms + MINUTE)),
            c.Update(key, pick([u.Reopen(), u.Reply(text="Again", seen_seq=seen, reopen=True)])),
            c.Update(key, u.SetDetails(requester=f"{key}@example.com")),
            c.Receive(key, pick(["solved", "ping", "automatic"]), author="ida@example.com"),
            c.Update(key, u.FromPerson()),
            *([c.FailReply(replied, "Bounced")] if replied and not (outbox and outbox.next_seq) else []),
        ]
        return [*rare, *people, *[c.Receive(key, text=pick("abc"), subject=pick([None, key]))] * 9]


def times_of(course):
    return [stop.at_ms for stop in course.path], [breach.deadline_at_ms for breach in course.breaches]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (support, "case.overtaken case.reopened goal.upgraded step.retried clock.breached case.reply_failed"),
        (delivery, "goal.continued goal.handoff_decided goal.budget_extended step.retried step.progressed"),
        (shared, "step.held step.released step.drafted case.closing case.inbox_left wait.restarted"),
    ],
    ids=["cases", "goals", "shared cases"],
)
def test_an_unchanged_draft_repeats_every_history_to_the_millisecond(api, all_pages, spec, expected):
    world = World(api, spec(), seed=int(os.environ.get("BACKTEST_SEED", "7")))
    for _ in range(HISTORIES):
        generations = world.live(moves=60)
        recording = pages.recording_of(generations, clock.now_ms())
        replayed = replay(recording, plans.of_draft(world.row))
        assert replayed.gap is None
        assert not compare(recording.course, replayed.course)
        assert times_of(replayed.course) == times_of(recording.course)
    results = all_pages(world.name, "backtest", count=HISTORIES)
    assert Counter(result["verdict"] for result in results) == {"same": HISTORIES}
    assert set(expected.split()) <= set(models.Event.objects.values_list("name", flat=True))


SAMPLES = {"text": "Words", "assignee": "ann", "to": "tier-2", "until_ms": 10**14}
SAMPLES |= {"into": "other", "different_customers": True, "team": "tier-2", "score": "bad", "add": ["vip"]}


# `from_person` adds a message, and is replayed as that.
@pytest.mark.parametrize(
    "kind", [kind for kind in u.UPDATES.values() if kind is not u.FromPerson], ids=lambda k: k.name
)
def test_every_update_is_made_again_in_a_replay(api, kind):
    world = World(api, desk(reply("Draft", review=True), quiet_window_ms=0), seed=0)
    world.live(moves=0)
    if kind is u.Merge:
        api.case(world.name, "other").say("Also")
    needed = {
        name: SAMPLES[name]
        for name, field in kind.model_fields.items()
        if field.is_required() or name in ("add", "different_customers")
    }
    for change in [*[u.Close()] * (kind is u.Reopen), kind(**needed)]:
        world.tell(c.Update(world.key(), change.having_seen(1)))
    generations = goal_queries.views(world.caller, models.Goal.objects.exclude(case__key="other").order_by("pk"))
    box = Sandbox(plans.of_draft(world.row), clock.now_ms())
    box.open_case(world.caller.actor, "ticket", c.Receive("first"))

    cues = pages.recording_of(generations, clock.now_ms()).cues

    assert type(cues[-1].input.make(box, None).change) is kind
