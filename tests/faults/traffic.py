"""Keeps a fixed number of journeys flowing, with the task workers, streams and receiver that they need."""

import random
import threading
import time
import zlib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from tests.faults import journeys
from tests.faults.callers import Callers
from tests.support.driving import Api
from tests.support.outside import Answer, Service
from tests.support.waiting import wait_until

TRAVELLERS = 6
TASK_WORKERS = 2
WATCHED_CASES = 3
NOTE_EVERY = 10  # journeys
LONGEST_RUN_S = 3_600
SETTLE_S = 90


class Traffic:
    def __init__(self, cluster, seed):
        self.callers = Callers([web.port for web in cluster.webs], cluster.server.token())
        self.api = Api(self.callers)
        self.received, self.outputs = defaultdict(list), defaultdict(list)
        self.journeys = []  # those whose every call was acknowledged
        self._cluster, self._random = cluster, random.Random(seed)
        self._receiver = Service(self._receive)
        self._threads = ThreadPoolExecutor(TASK_WORKERS + WATCHED_CASES + 1)
        self._travellers = ThreadPoolExecutor(TRAVELLERS)
        self._background, self._travels = [], []
        self._watched = [journeys.Conversation(f"watched-{number}", self) for number in range(WATCHED_CASES)]
        self._heard, self._notes = defaultdict(list), defaultdict(list)
        self._pace_lock, self._next_at_s = threading.Lock(), 0.0

    def start(self, goals, goals_per_s):
        journeys.publish_all(self.api, self._receiver.url)
        self.schedule, self.scheduled_goals = journeys.Scheduled(self.api), 0
        for case in self._watched:
            case.travel()
            self._background.append(self._threads.submit(self.callers.follow, case.goal_id, self._heard[case]))
        self._background += [self._threads.submit(self._do_tasks) for _ in range(TASK_WORKERS)]
        self._background.append(self._threads.submit(self._follow_schedule))
        drawn = self._random.choices(list(journeys.MIX), journeys.MIX.values(), k=goals - len(journeys.MIX))
        kinds = self._random.sample([*journeys.MIX, *drawn], goals)  # so that a short storm has each kind too
        self._travels = [self._travellers.submit(self._travel, *each, goals_per_s) for each in enumerate(kinds)]

    def close(self):
        self.callers.stopping.set()
        self._travellers.shutdown(cancel_futures=True)
        self._threads.shutdown()
        self._receiver.stop()
        self.callers.close()

    def await_goals(self, count):
        def reached():
            for future in (*self._background, *self._travels[len(self.journeys) :][: 2 * TRAVELLERS]):
                if future.done():
                    future.result()
            return len(self.journeys) >= count

        wait_until(reached, 300)

    def finish(self):
        for travel in self._travels:
            travel.result()
        self.scheduled_goals = self.schedule.stop_and_check()

    def make(self, kind, key):
        journey = kind(key, self)
        journey.travel()
        self.journeys.append(journey)
        return journey

    def _travel(self, number, kind, goals_per_s):
        with self._pace_lock:  # an outage is not made up for, so the faults after it meet traffic too
            self._next_at_s = at_s = max(self._next_at_s + 1 / goals_per_s, time.monotonic())
        time.sleep(max(at_s - time.monotonic(), 0))
        self.make(kind, f"journey-{number}")
        if number % NOTE_EVERY == 0:
            case = self._watched[number % WATCHED_CASES]
            case.note(f"note-{number}")
            self._notes[case].append(f"note-{number}")

    def _follow_schedule(self):
        while not self.callers.stopping.wait(20):
            self.schedule.gather()

    def _receive(self, asked):
        """It acts first and answers later, so that a kill can fall between the two."""
        self.received[asked.path].append(asked.headers["Idempotency-Key"])
        time.sleep(zlib.crc32(asked.path.encode()) % 400 / 1000)
        return Answer(body={"done": True})

    def _do_tasks(self):
        stop_at_s = time.monotonic() + LONGEST_RUN_S
        while not self.callers.stopping.is_set() and time.monotonic() < stop_at_s:
            if task := self.api.do("/tasks/claim", lease_ms=3_000, wait_ms=1_000)["task"]:
                output = {"attempt": task["attempt"]}
                answer = self.api.post(f"/tasks/{task['task_id']}/complete", lease=task["lease"], output=output)
                assert answer.status_code in (200, 409), answer.text
                self.outputs[task["goal_id"]] += [output] if answer.status_code == 200 else []
            self._do_some_together()

    def _do_some_together(self):
        tasks = self.api.do("/tasks/batch", claim={"lease_ms": 3_000, "wait_ms": 300, "count": 5})["tasks"]
        completed = [
            {"task_id": one["task_id"], "lease": one["lease"], "output": {"attempt": one["attempt"]}} for one in tasks
        ]
        results = self.api.do("/tasks/batch", completed=completed)["results"] if tasks else []
        for task, sent, result in zip(tasks, completed, results, strict=True):
            assert result.get("status") in (None, 409), result
            self.outputs[task["goal_id"]] += [] if "status" in result else [sent["output"]]

    def check(self, some):
        """Returns how late each deadline fired. What is still under way gets time to finish."""
        lateness_ms, give_up_at_s = [], None

        def trial(journey):
            try:
                lateness_ms.append(journey.check())
            except AssertionError as error:
                return journey, error
            return None

        while unmet := list(filter(None, self._travellers.map(trial, some))):
            give_up_at_s = give_up_at_s or time.monotonic() + SETTLE_S
            shown = [f"{type(journey).__name__} {journey.goal_id}: {error}" for journey, error in unmet[:5]]
            assert time.monotonic() < give_up_at_s, f"{len(unmet)} goals are wrong:\n" + "\n".join(shown)
            some = [journey for journey, _ in unmet]
            time.sleep(0.2)
        return sorted(late_ms for late_ms in lateness_ms if late_ms is not None)

    def check_streams(self):
        """Returns how many events were heard."""
        for case in self._watched:
            (notes,) = case.messages("note")
            assert sorted(note["text"] for note in notes) == sorted(self._notes[case])
            path, logged = f"/goals/{case.goal_id}/events", []
            while page := self.api.get(path, cursor=len(logged), limit=1000)["events"]:
                logged += page
            wait_until(lambda heard=self._heard[case], last=logged[-1]: last in heard[-50:])
            assert self._heard[case][: len(logged)] == logged
        return sum(map(len, self._heard.values()))

    def goal_count(self):
        return sum(journey.goals for journey in self.journeys) + len(self._watched) + self.scheduled_goals
