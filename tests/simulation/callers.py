"""Random commands: mostly sensible, and also repeated, late, out of order and from the wrong people."""

from goals.kernel import actions, drafts, interventions
from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel.values import Usage
from orchestrations.spec import updates as u
from orchestrations.tenancy.actor import ENGINE, Actor, Role

ADMIN = Actor("admin", Role.ADMIN)
OPERATOR = Actor("operator", Role.OPERATOR)
REVIEWER = Actor("reviewer", Role.OPERATOR, frozenset({"reviewers"}))
STARTER = Actor("starter", Role.SERVICE)
EVERYONE = [ADMIN, OPERATOR, REVIEWER, STARTER, Actor("other", Role.SERVICE), Actor("viewer", Role.VIEWER)]


def well_formed(action, box, key, decision):
    payload = (
        {"max_hops": box.state.policy.max_hops + 5, "max_total_tokens": None} if action.kind == "extend_budget" else {}
    )
    return c.Act(action.id, box.state.updated_at_ms, key, "Because", decision, payload)


class Callers:
    def __init__(self, rng, box):
        self.rng, self.box, self.sent, self.leases = rng, box, [], {}

    def next(self):
        rng = self.rng
        if self.sent and rng.random() < 0.15:
            return rng.choice(self.sent)
        makers = [self.worker] * 5 + [self.console] * 3 + [self.driver] * 2 + [self.repairer] * 2
        if self.box.state.case:
            makers += [self.sender] * 4 + [self.engineer] * 2 + [self.reviewer]
            makers += [self.mailer] * 3 * bool(self.box.state.case.details.requester)
        self.sent.append(rng.choice(makers)())
        return self.sent[-1]

    def key(self):
        return f"key-{len(self.sent) if self.rng.random() < 0.95 else 0}"

    def near(self, count):
        return self.rng.choice([count] * 4 + [self.rng.randint(0, count + 1)])

    def worker(self):
        rng, jobs = self.rng, self.box.state.open_jobs()
        step = rng.choice(jobs)[2] if jobs else None
        job = step.job.number if step else self.near(self.box.state.job_count)
        actor = ENGINE if step and step.job.kind != "task" else STARTER
        if step and not step.lease and (actor is ENGINE or rng.random() < 0.5):
            self.leases[job] = self.key()
            return actor, c.ClaimJob(job, self.leases[job], rng.choice([1_000, 60_000, 10**8]))
        lease = self.leases.get(job) if step and step.lease else None
        done = c.CompleteJob(job, lease, rng.choice([{}, {"n": len(self.sent)}, "x" * 700]), Usage(100, 5))
        failed = c.FailJob(job, lease, "No", rng.random() < 0.8, did_nothing=rng.random() < 0.6)
        return actor, rng.choice([done, done, done, failed, c.RenewLease(job, lease)])

    def console(self):
        rng, offered = self.rng, actions.advertised(self.box.view())
        weights = [
            {"cancel": 0.03, "drop": 0.4, "pause": 0.2, "extend_budget": 0.4}.get(action.kind, 2) for action in offered
        ]
        (action,) = rng.choices(offered, weights)
        return rng.choice(EVERYONE[:4]), well_formed(
            action, self.box, self.key(), rng.choice(action.decisions or [None])
        )

    def driver(self):
        rng, state = self.rng, self.box.state
        key, artifact = rng.choice(["on", "aside", "woken"]), c.Offering("note", {"n": rng.randint(0, 1)})
        commands = [
            c.Transition(key, artifact, self.key()),
            c.Transition(key, artifact, self.key()),
            c.Complete(rng.choice([key, None])),
            c.DecideHandoff(self.near(state.handoff_count), rng.random() < 0.7),
            c.ResolveWait(self.near(state.wait_count), {}, self.key()),
            c.Resume(),
            c.Upgrade(rng.choice(list(self.box.plans)), self.key()),
        ]
        return rng.choice(EVERYONE), rng.choice(commands)

    def repairer(self):
        run, step_id = self.near(self.box.state.run_count), f"s{self.rng.randint(0, 3)}"
        same = self.box.state.run and self.box.view().workflow(self.box.state.run).steps.get(step_id)
        repaired = self.rng.choice([same, None])
        repaired = repaired.written() | {"timeout_ms": 9_000} if repaired else {"action": {"kind": "set", "value": {}}}
        commands = [c.RetrySteps(run), c.PassStep(run, step_id, {}), c.RequeueStep(run, step_id)]
        return ADMIN, self.rng.choice([*commands, c.RepairStep(run, step_id, repaired)])

    def sender(self):
        kind = self.rng.choice(["message"] * 6 + ["nudge", "unheard_of"])
        text, for_person = "x" * self.rng.choice([5, 5, 5, 150_000]), self.rng.random() < 0.1
        return STARTER, c.Receive(self.key(), kind, text=text, for_person=for_person)

    def reviewer(self):
        rng, key, box = self.rng, self.key(), self.box
        seen, draft = self.near(len(box.conversation)), drafts.current(box.state)
        changes = [u.Snooze(until_ms=box.now_ms + rng.choice([1, 60_000])), u.Reopen()]
        changes += [u.Tag(add=["vip"]), u.Rate(score="bad")]
        changes += [u.Reply(text="Back again", seen_seq=seen, reopen=True)]
        if draft:
            changes = [u.Reply(text="Edited", seen_seq=seen, draft_id=draft.draft_id)] * 3 + [u.DiscardDraft()]
        tasks = [action for action in interventions.offered(box.view()) if action.kind == "complete_task"]
        by_hand = [c.Intervene(action.id, box.state.updated_at_ms, key, payload={}) for action in tasks]
        return OPERATOR, rng.choice([c.Update(key, change) for change in changes] + by_hand)

    def engineer(self):
        rng, key, seen = self.rng, self.key(), self.near(len(self.box.conversation))
        outbox = self.box.state.case.tally.outbox
        left = self.box.conversation[: outbox.next_seq - 1] if outbox and outbox.next_seq else self.box.conversation
        replies = [message.seq for message in left if message.type == "reply"]  # only what has left can bounce
        commands = [
            c.Update(key, u.Reply(text="By hand", seen_seq=seen)),
            c.Update(key, u.Note(text="For staff")),
            c.Update(key, u.SetDetails(priority=rng.choice(["normal", "urgent"]))),
            c.Update(key, u.TakeOver()),
            c.Update(key, u.HandBack()),
            c.Update(key, u.HandBack()),
            c.Update(key, u.Dismiss(seen_seq=seen)),
            c.Update(key, u.Close(seen_seq=seen))
            if rng.random() < 0.4
            else c.Update(key, u.Assign(assignee="reviewer")),
        ]
        return OPERATOR, rng.choice(commands + [c.FailReply(seq, "Bounced") for seq in replies[-1:]])

    def mailer(self):
        rng, outbox = self.rng, self.box.state.case.tally.outbox
        log = [entry.event for generation in self.box.generations for entry in generation.entries]
        failures = [event for event in log if isinstance(event, e.ReplyFailed)]
        if failures and rng.random() < 0.3:
            failure = rng.choice(failures)
            return OPERATOR, c.ResendReply(failure.seq, failure.span)
        if outbox is None or outbox.attempt == 0:
            return ENGINE, c.ClaimReply()
        seq, attempt = outbox.seq, self.near(outbox.attempt)
        reports = [c.ConfirmReply(seq), c.DeferReply(seq, "Busy", attempt), c.FailReply(seq, "No", attempt)]
        return ENGINE, rng.choice([*reports, c.ClaimReply()])
