"""What an executor is handed, and what it hands back."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from goals.kernel.case_state import Memory, Message
from goals.kernel.values import NO_USAGE, Usage
from orchestrations.spec.documents import Json
from orchestrations.spec.workflow import Step
from orchestrations.tenancy.models import Connection

# Waits until a connection's limit allows another call. It raises `Failed` if that takes longer than the time given.
Pacer: TypeAlias = Callable[[Connection, int], None]


@dataclass
class Failed(Exception):
    """An attempt that gave no output. The kernel decides from these facts whether there is another."""

    error: str
    retryable: bool = False
    did_nothing: bool = True
    retry_after_ms: int = 0
    usage: Usage = NO_USAGE
    postponed: bool = False
    http_status: int | None = None
    is_outage: bool = False  # the service is down or busy, and time alone may mend that
    service: str = ""  # that failed

    def __str__(self) -> str:
        return self.error


@dataclass(frozen=True)
class Result:
    output: Json
    usage: Usage = NO_USAGE


class Released(Exception):
    """The kernel has taken the step back, to wait for a person or because the model has handed over."""


class ProgressRecorder(Protocol):
    def __call__(self, entry: Json, usage: Usage = NO_USAGE) -> Json:
        """Commits an entry to the journal and returns it as the kernel has kept it. Raises if the step must stop."""


class Articles(Protocol):
    def search(self, words: str) -> list[Json]:
        """Gives the `id`, `title` and `excerpt` of the best matches."""

    def read(self, article_id: str) -> tuple[str, str] | None:
        """Gives an article's title and body."""


@dataclass(frozen=True)
class History:
    """What a model may be shown of a case, from where its summary ends."""

    messages: Sequence[Message]
    memories: Sequence[Memory]  # of other steps
    read_file: Callable[[str], bytes]
    summary: str = ""
    summarized_seq: int = 0
    results_dropped_seq: int = 0
    first_new_seq: int = 0  # from here on it is what the step is for, which no summary can stand in for


@dataclass(frozen=True)
class Allowance:
    """The time that all the requests of one attempt share."""

    length_ms: int
    pace: Pacer | None = None
    tracing: Mapping[str, str] = field(default_factory=dict)  # the attempt's `traceparent`, if traces are on
    _started_at_s: float = field(default_factory=time.monotonic)

    def take_turn(self, connection: Connection) -> None:
        """Waits until one more call is within its connection's limit."""
        if self.pace and connection.max_calls_per_minute:
            self.pace(connection, self.left_ms())

    def left_ms(self) -> int:
        left_ms = self.length_ms - int((time.monotonic() - self._started_at_s) * 1000)
        if left_ms <= 0:
            raise Failed("The attempt timed out.", retryable=True)
        return left_ms


@dataclass(frozen=True)
class Work:
    step: Step
    request: Json  # the action's templates, filled in when it was first offered
    effect_key: str
    attempt: int
    goal_objective: str
    connections: Sequence[Connection]
    journal: Sequence[Json]  # what earlier attempts recorded
    record: ProgressRecorder
    articles: Articles
    needs_prices: bool = False  # so that the goal's cost budget can be kept
    history: History | None = None
    pace: Pacer | None = None
    tracing: Mapping[str, str] = field(default_factory=dict)

    def allowance(self, default_ms: int) -> Allowance:
        return Allowance(self.step.timeout_ms or default_ms, self.pace, self.tracing)

    def connection(self, name: str, kind: Connection.Kind) -> Connection:
        found = next((connection for connection in self.connections if connection.name == name), None)
        if found is None:
            raise Failed(f"There is no connection `{name}`. An admin can add it under Settings, Connections.")
        if found.kind != kind:
            raise Failed(f"The connection `{name}` is of the kind `{found.kind}`, and this step needs `{kind}`.")
        return found
