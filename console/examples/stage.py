"""Plays stories through the real engine under an earlier clock, so that the demo has a past."""

import heapq
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from goals import engine
from goals.kernel import commands as c
from goals.kernel import drafts
from goals.kernel.state import State
from goals.models import Due
from goals.queries import goal_queries
from goals.store.uploads import uploads_of
from orchestrations import clock
from orchestrations.spec import updates as u
from orchestrations.spec.durations import parse_duration
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import ENGINE
from orchestrations.tenancy.models import Workspace

# It yields how long ago its first part happens, such as "3 d", and after that how long until each next part.
Story: TypeAlias = Iterator[str]


def play(workspace: Workspace, stories: Iterable[Story]) -> None:
    """Plays the stories together in the order of time, with every timer firing when it would have."""
    now_ms = clock.now_ms()
    parts = [(now_ms - parse_duration(next(story)), number, story) for number, story in enumerate(stories)]
    heapq.heapify(parts)
    while parts:
        at_ms, number, story = heapq.heappop(parts)
        assert at_ms <= now_ms, "A story runs into the future."
        _fire_timers(workspace, at_ms)
        with clock.set_to(at_ms):
            if gap := next(story, None):
                heapq.heappush(parts, (at_ms + parse_duration(gap), number, story))
    _fire_timers(workspace, now_ms)


def _fire_timers(workspace: Workspace, until_ms: int) -> None:
    timers = Due.objects.of(workspace).filter(kind="timer", at_ms__lte=until_ms).order_by("at_ms")
    while due := timers.values_list("at_ms", "goal__goal_id").first():
        with clock.set_to(due[0]):
            engine.execute_as(ENGINE, workspace.pk, due[1], c.Tick())


@dataclass
class Goal:
    goal_id: str = ""

    def state(self, caller: Caller) -> State:
        return goal_queries.goal(caller, self.goal_id).state

    def decide(self, caller: Caller, decision: str, reason: str | None = None) -> None:
        (wait,) = self.state(caller).waits.values()
        engine.execute(caller, self.goal_id, c.DecideApproval(wait.number, decision, reason))

    def work(self, caller: Caller, command: type[c.JobCommand], *arguments: Any, lease: str | None = None) -> None:
        """Gives the command to the latest task."""
        engine.execute(caller, self.goal_id, command(self.state(caller).job_count, lease, *arguments))


class Ticket(Goal):
    def __init__(self, service: Caller, key: str, name: str, address: str, subject: str) -> None:
        self.service, self.key, self.name, self.address, self.subject = service, key, name, address, subject

    def says(self, text: str, *files: tuple[str, str, bytes], amount_eur: int | None = None) -> None:
        uploads = uploads_of(files)
        attachments = tuple(upload.attachment for upload in uploads)
        event = c.Receive(
            secrets.token_hex(8),
            author=self.address,
            name=self.name,
            text=text,
            subject=self.subject,
            attachments=attachments,
            payload={"amount_eur": amount_eur} if amount_eur else None,
        )
        self.goal_id = engine.execute_on_case(self.service, "support", self.key, event, uploads).view.state.goal_id

    def snooze(self, caller: Caller, length: str) -> None:
        self.update(caller, u.Snooze(until_ms=clock.now_ms() + parse_duration(length)))

    def send_draft(self, caller: Caller, addition: str) -> None:
        view = goal_queries.goal(caller, self.goal_id)
        draft = drafts.require(view.state, None)
        self.update(caller, u.Reply(text=f"{view.read(draft.draft.text)} {addition}", draft_id=draft.draft_id))

    def update(self, caller: Caller, change: u.Update) -> None:
        """Updates the case as someone who has seen everything."""
        command = c.Update(secrets.token_hex(8), change.having_seen(goal_queries.goal(caller, self.goal_id).last_seq))
        engine.execute_on_case(caller, "support", self.key, command)
