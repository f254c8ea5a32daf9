"""Cases that are merged at random, with mail racing each merge and workers that die or report late."""

import random
from collections import Counter

import pytest

from goals.kernel import commands as c
from goals.kernel import merging, parcels
from goals.kernel.case_state import Details
from goals.kernel.sandbox import Sandbox
from orchestrations.spec import updates as u
from orchestrations.tenancy.actor import ENGINE
from tests.simulation import invariants
from tests.simulation.callers import OPERATOR, STARTER, Callers
from tests.simulation.graphs import random_graph
from tests.simulation.test_simulation import SEEDS, START_MS, let_time_pass
from tests.support.definitions import plan_of

CUSTOMERS = ["ada", "ada", "ada", "bob"]
COMMANDS = 150


class Desk:
    def __init__(self, rng):
        self.rng, self.boxes, self.late, self.said, self.witnesses = rng, {}, [], [], {}
        plan = plan_of(random_graph(rng, in_case=True))
        self.whose = {f"case-{place:020}": name for place, name in enumerate(CUSTOMERS)}
        for case_id in self.whose:
            box = self.boxes[case_id] = Sandbox(plan, START_MS)
            box.neighbours = self.boxes
            box._begin(c.OpenCase(Details(case_id, case_id, START_MS), self.mail(case_id)), STARTER)
        self.callers = {case_id: Callers(rng, box) for case_id, box in self.boxes.items()}

    def mail(self, case_id):
        name = self.whose[case_id]
        self.said.append(text := f"{name} says {len(self.said)}")
        return c.Receive(text, text=text, requester=f"{name}@example.com")

    def tell(self, case_id, actor, command):
        box = self.boxes[case_id]
        before = list(box.conversation)
        decision = box.execute(actor, command)
        invariants.messages_are_answered_once(before, box.conversation, decision.ledger.failed_replies)
        return decision

    def move(self):
        rng, case_id = self.rng, self.rng.choice(list(self.boxes))
        let_time_pass(rng, self.boxes[case_id])
        for box in self.boxes.values():
            box.now_ms = self.boxes[case_id].now_ms
        match rng.choices(["mail", "merge", "carry", "report", "other"], [3, 1, 4, 2, 6])[0]:
            case "mail":
                assert self.tell(case_id, STARTER, self.mail(case_id)).refusal is None
            case "merge":
                update = u.Merge(into=rng.choice(list(self.boxes)), different_customers=True)
                self.tell(case_id, OPERATOR, c.Update(str(rng.random()), update))
            case "carry":
                self.carry(case_id)
            case "report" if self.late:
                self.report(*rng.choice(self.late[-4:]))
            case "other":
                actor, command = self.callers[case_id].next()
                if not (isinstance(command, c.Receive) and command.type == "message"):
                    self.tell(case_id, actor, command)

    def carry(self, case_id):
        """Does a worker's first transaction. Its others come later, several times or never."""
        duplicate = self.boxes[case_id].view()
        if not duplicate.case.has_to_carry:
            return False

        def give(actor, command):
            decision = self.tell(duplicate.case.merge.into, actor, command)
            assert decision.refusal is None
            return decision.outcome, decision.repeated

        survivor = merging.other_case(duplicate, duplicate.case.merge.into)
        self.late.append((case_id, parcels.hand_over(duplicate, survivor, give)))
        return True

    def report(self, case_id, handed):
        for onward in self.chain_from(case_id) if handed.answer else ():
            self.tell(onward, ENGINE, handed.answer)
        assert self.tell(case_id, ENGINE, handed.report).refusal is None

    def chain_from(self, case_id):
        chain = [case_id]
        while (merge := self.boxes[chain[-1]].state.case.merge) and merge.into not in chain:
            chain.append(merge.into)
        return chain[1:]

    def come_to_rest(self):
        for _ in range(20):
            for case_id in self.boxes:
                if self.carry(case_id):
                    self.report(*self.late[-1])
        assert not any(box.state.case.has_to_carry for box in self.boxes.values())

    def check_each_case(self):
        for case_id, box in self.boxes.items():
            witnesses = self.witnesses.setdefault(case_id, [])
            witnesses += [invariants.Witness(box, new) for new in box.generations[len(witnesses) :]]
            for witness in witnesses[-2:]:
                witness.catch_up()
            theirs = [one for one in box.conversation if one.type == "message"]
            invariants.no_customer_is_forgotten(box, len(theirs))
            invariants.running_clocks_add_up(box)
            assert box.state.case.tally.withheld == sum(one.withheld and one.is_unanswered for one in theirs)
            assert all(one.text.startswith(self.whose[case_id]) != one.withheld for one in theirs)
            assert not any(one.withheld and one.answered_by for one in theirs)

    def original(self, message):
        while message.origin:
            message = self.boxes[message.origin_case].conversation[message.origin_seq - 1]
        return message.text

    def check_every_message_has_one_fate(self):
        fates, answered_elsewhere = Counter(), set()
        for case_id, box in self.boxes.items():
            if chain := self.chain_from(case_id):
                assert self.boxes[chain[-1]].state.case.merge is None
                assert (box.state.ending is not None, box.state.case.tally.unanswered) == (True, 0)
            for one in (one for one in box.conversation if one.type == "message"):
                if one.moved_to is None:
                    fates[self.original(one)] += 1
                elif one.withheld and one.moved_to == one.origin_case:
                    later = self.boxes[one.origin_case].conversation[one.origin_seq :]
                    if any(copy.origin == one.origin for copy in later):
                        continue  # it was merged back into its own case
                    assert any(reply.type == "reply" for reply in later)
                    answered_elsewhere.add(self.original(one))
        assert fates + Counter(answered_elsewhere) == Counter(self.said)


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_every_message_is_answered_once_dismissed_or_visibly_waiting_across_merges(seed):
    desk = Desk(random.Random(seed))
    for _ in range(COMMANDS):
        desk.move()
        desk.check_each_case()
    desk.come_to_rest()
    desk.check_each_case()
    desk.check_every_message_has_one_fate()
