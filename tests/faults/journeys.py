"""The kinds of goal that flow. Each makes its calls, and later holds the goal's log against what was acknowledged."""

import re
import time
import zlib
from collections import Counter

from goals.kernel import ids
from tests.support import definitions as d
from tests.support.driving import ok
from tests.support.waiting import wait_until

RETRIES = {"max_attempts": 50, "initial_delay_ms": 100}
WAITS_MS = {"short": 300, "long": 2_500}  # sent by the commit, and found only by a sweep
RUNGS = [{"offset_ms": -500, "notify": "admin"}, {"offset_ms": 0, "escalate_to": "admin"}]
CLOCK = {"clock_id": "resolve", "target_ms": 2_000, "ladder": RUNGS}
BEGAN_MS = time.time() * 1000


def publish_all(api, receiver_url):
    def call(name, method, **fields):
        action = {"kind": "http", "method": method, "url": f"{receiver_url}/{name}/{{{{ goal.goal_id }}}}"}
        return d.step(name, action=action, retry_policy=RETRIES, **fields)

    for name, delay_ms in WAITS_MS.items():
        nodes = [d.hold("sleep", d.timer(delay_ms)), d.work("after", d.compute("one", 1)), d.end()]
        edges = [d.link("sleep", "woken", "after"), d.link("after", "finished", "done", when="true")]
        api.publish(d.graph(nodes, edges), name)
    api.publish(d.one_run(d.step("wait", wait=d.signal(timeout=d.timeout(1_500)))), "expiring")
    api.publish(d.one_run(call("look", "GET"), call("pay", "POST", after=["look"])), "paying")
    api.publish(d.one_run(d.task("work", retry_policy=RETRIES)), "working")
    each = {"for_each": "{{ [0, 1, 2] }}", "max_parallel": 2}
    paying = {"kind": "http", "method": "POST", "url": f"{receiver_url}/pay/{{{{ goal.goal_id }}}}/{{{{ item }}}}"}
    api.publish(d.one_run(d.step("pay", action=paying, retry_policy=RETRIES, **each)), "items")
    api.publish(d.one_run(d.step("sleep", wait=d.timer(d.DAY))), "parked")
    api.publish(d.one_run(d.compute("one", 1)), "scheduled")

    def child(name, orchestration_id, detach=False, **fields):
        return d.step(name, action={"kind": "goal", "orchestration_id": orchestration_id, "detach": detach}, **fields)

    api.publish(d.one_run(child("call", "short", **each)), "parent")
    api.publish(d.one_run(child("call", "parked"), child("leave", "parked", detach=True)), "cancelled")
    api.publish(d.two_nodes(), "driven")
    api.publish(d.desk(quiet_window_ms=200, clocks=[CLOCK]), "desk")


class Log:
    def __init__(self, events):
        assert [entry["cursor"] for entry in events] == list(range(1, len(events) + 1))
        self._events = [entry["event"] for entry in events]
        # A process that went by a wrong clock would fire an hour early, and say that it was on time.
        assert all(BEGAN_MS < event["occurred_at_ms"] < time.time() * 1000 + 1000 for event in self._events)
        self.counts = Counter(event["event_type"].removeprefix("stateful_runtime.") for event in self._events)

    def of(self, name):
        return [event for event in self._events if event["event_type"] == f"stateful_runtime.{name}"]

    def expect(self, counts):
        assert {name: self.counts[name] for name in counts} == counts

    def late_ms(self, name, after_ms):
        """How long after its time a deadline fired, which was set when the goal started."""
        late_ms = self.of(name)[0]["occurred_at_ms"] - self._events[0]["occurred_at_ms"] - after_ms
        assert late_ms >= 0, "it fired early"
        return late_ms


class Journey:
    """`travel` makes the calls. `check` may be asked again while work is under way, and returns a lateness."""

    goals = 1

    def __init__(self, key, world):
        self.key, self.world, self.api = key, world, world.api

    def travel(self):
        body = {"orchestration_id": self.orchestration_id, "objective": self.key, "idempotency_key": self.key}
        self.goal_id = self.api.do("/goals", **body)["goal_id"]

    def log(self):
        return Log(self.api.get(f"/goals/{self.goal_id}/events", limit=1000)["events"])


class ShortTimer(Journey):
    orchestration_id = "short"

    def check(self):
        log = self.log()
        log.expect({"wait.timer_woken": 1, "goal.transitioned": 1, "step.completed": 1, "goal.terminal": 1})
        return log.late_ms("wait.timer_woken", WAITS_MS[self.orchestration_id])


class LongTimer(ShortTimer):
    orchestration_id = "long"


class Expiring(Journey):
    orchestration_id = "expiring"

    def check(self):
        log = self.log()
        log.expect({"wait.timeout_cancelled": 1, "goal.cancelled": 1})
        return log.late_ms("wait.timeout_cancelled", 1_500)


class Paying(Journey):
    """A look-up, which may be repeated under its key, and then a payment, which may not be."""

    orchestration_id = "paying"

    def check(self):
        log = self.log()
        if not log.counts["goal.terminal"]:
            self._decide_as_an_operator()
        log.expect({"step.completed": 2, "goal.terminal": 1})
        looks, payments = (self.world.received[f"/{name}/{self.goal_id}"] for name in ("look", "pay"))
        assert (len(set(looks)), len(payments)) == (1, 1)
        assert payments[0] not in looks

    def _has_paid(self, action):
        return self.world.received[f"/pay/{self.goal_id}"]

    def _decide_as_an_operator(self):
        """Who asks the receiver whether the payment came."""
        seen = self.api.get(f"/goals/{self.goal_id}/projection")
        for action in (action for action in seen["actions"] if action["kind"] == "effect"):
            decision = "it_happened" if self._has_paid(action) else "repeat"
            stamp = seen["goal"]["updated_at_ms"]
            body = {"expected_updated_at_ms": stamp, "idempotency_key": str(stamp), "reason": "Asked the receiver"}
            if self.api.post(f"/goals/{self.goal_id}/actions/{action['id']}", decision=decision, **body).is_success:
                self.world.callers.count(f"uncertain payments decided as {decision}")


class Items(Paying):
    """Three payments, two at a time."""

    orchestration_id = "items"

    def check(self):
        log = self.log()
        if not log.counts["goal.terminal"]:
            self._decide_as_an_operator()
        log.expect({"step.completed": 4, "goal.terminal": 1})
        keys = [self.world.received[f"/pay/{self.goal_id}/{index}"] for index in range(3)]
        assert ([len(each) for each in keys], len({each[0] for each in keys if each})) == ([1, 1, 1], 3)

    def _has_paid(self, action):
        (index,) = re.findall(r"item:(\d+):", action["id"])
        return self.world.received[f"/pay/{self.goal_id}/{index}"]


class Parent(Journey):
    orchestration_id, goals = "parent", 4

    def children(self, log):
        """Reads each child's record. One that is not there yet fails the check for now."""
        answers = [self.api.client.get(f"/goals/{ids.goal_of_job(self.goal_id, job)}") for job in range(1, self.goals)]
        log.expect({"step.child_called": self.goals - 1})
        assert all(answer.status_code == 200 for answer in answers)
        return [answer.json()["goal"] for answer in answers]

    def check(self):
        log = self.log()
        log.expect({"step.completed": 4, "goal.terminal": 1})
        assert [one["status"] for one in self.children(log)] == ["completed"] * 3


class CancelledParent(Parent):
    """It is cancelled before or after its children have started. Only the detached one goes on."""

    orchestration_id, goals = "cancelled", 3

    def travel(self):
        super().travel()
        time.sleep(zlib.crc32(self.key.encode()) % 2 / 10)
        self.api.do(f"/goals/{self.goal_id}/cancel")

    def check(self):
        log = self.log()
        log.expect({"goal.cancelled": 1, "step.cancelled": 1, "step.completed": 1})
        assert [one["status"] for one in self.children(log)] == ["cancelled", "waiting"]


class Scheduled:
    """A time each second. Only its last lines are kept, so they are gathered as the storm goes on."""

    def __init__(self, api):
        made = api.do("/schedules", name="Storm", orchestration_id="scheduled", every_ms=1_000, overlap="allow")
        self.api, self.path, self.lines = api, f"/schedules/{made['schedule']['schedule_id']}", {}
        self.first_ms = made["schedule"]["next_at_ms"]

    def gather(self):
        history = self.api.get(self.path)["history"]
        assert len({line["at_ms"] for line in history}) == len(history)
        self.lines |= {line["at_ms"]: line for line in history}
        return history

    def stop_and_check(self):
        """Returns how many goals it started. Each time is there once, as started or as missed."""
        wait_until(self.gather)
        self.api.do(f"{self.path}/pause")
        self.gather()
        next_ms = self.first_ms
        for at_ms, line in sorted(self.lines.items()):
            assert (at_ms, line["outcome"] in ("started", "missed")) == (next_ms, True)
            next_ms += line["count"] * 1_000
        started = [line["goal_id"] for line in self.lines.values() if line["outcome"] == "started"]
        assert {self.api.get(f"/goals/{goal_id}")["goal"]["status"] for goal_id in started} == {"completed"}
        return len(set(started))


class Working(Journey):
    orchestration_id = "working"

    def check(self):
        log = self.log()
        log.expect({"step.completed": 1, "goal.terminal": 1})
        assert [log.of("step.completed")[0]["payload"]["output"]] == self.world.outputs[self.goal_id]


class Driven(Journey):
    orchestration_id = "driven"
    path = ("on", "back", "on")

    def travel(self):
        super().travel()
        self.handoffs = []
        for place, key in enumerate(self.path):
            artifact = {"artifact_type": "note", "value": place}
            body = {"transition_key": key, "artifact": artifact, "idempotency_key": f"hop-{place}"}
            self.handoffs.append(self.api.do(f"/goals/{self.goal_id}/transitions", **body)["handoff"]["handoff_id"])
        self.api.do(f"/goals/{self.goal_id}/completion", transition_key="finish")

    def check(self):
        self.log().expect({"goal.transitioned": 3, "run.started": 4, "goal.terminal": 1})
        handoffs = self.api.get(f"/goals/{self.goal_id}/handoffs")["handoffs"]
        assert [handoff["handoff_id"] for handoff in handoffs] == self.handoffs


class Conversation(Journey):
    orchestration_id = "desk"
    texts = ("first", "second")

    def travel(self):
        for text in self.texts:
            case = self.api.do("/cases/events", orchestration_id="desk", key=self.key, event_id=text, text=text)["case"]
        self.goal_id, self.case_id = case["goal_id"], case["case_id"]

    def note(self, text):
        body = {"orchestration_id": "desk", "key": self.key, "idempotency_key": text, "type": "note", "text": text}
        ok(self.api.post("/cases/updates", **body))

    def messages(self, *kinds):
        found = []
        while page := self.api.get(f"/cases/{self.case_id}/messages", after=len(found), limit=1000)["messages"]:
            found += page
            if len(page) < 1000:
                break
        return [[message for message in found if message["type"] == kind] for kind in kinds]

    def check(self):
        said, replies = self.messages("message", "reply")
        assert tuple(message["text"] for message in said) == self.texts
        assert all(message["answered_by"] for message in said)
        quoted = [text for reply in replies for text in reply["text"].removeprefix("Re: ").split(" + ")]
        assert tuple(quoted) == self.texts
        log = self.log()
        assert [event["payload"]["rung"] for event in log.of("clock.rung_fired")] == [1, 2]
        log.expect({"clock.breached": 1, "case.replied": len(replies)})
        return log.late_ms("clock.breached", CLOCK["target_ms"])


MIX = {ShortTimer: 15, LongTimer: 20, Expiring: 10, Paying: 25, Working: 10, Driven: 8, Conversation: 12}
MIX |= {Items: 6, Parent: 4, CancelledParent: 5}
