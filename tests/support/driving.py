"""Calls to the API: `Api(server.api(...))` against a running server, or the `api` fixture in this process."""

import secrets

import httpx
import pytest
import time_machine
from django.core import signals
from django.core.handlers.wsgi import WSGIHandler
from django.db import close_old_connections

from goals import tasks
from goals.models import Due, Goal
from goals.store import verify
from orchestrations.clock import now_ms
from orchestrations.tenancy import access
from orchestrations.tenancy.actor import Role
from tests.support.answers import require_as_described
from tests.support.definitions import lifted
from tests.support.waiting import wait_until


def unique(prefix="key"):
    """Makes a name that holds no word or number. Pages show it, and in hex it could match a search for "Add"."""
    return f"{prefix}-{''.join(secrets.choice('gjkqvwxz') for _ in range(10))}"


def ok(response):
    assert response.is_success, f"{response.request.url}: {response.status_code} {response.text[:1000]}"
    return response.json()


def refusal(response):
    """Its status and code."""
    assert response.json()["detail"], response.text
    return response.status_code, response.json()["error"]


class Api:
    """`get` and `do` insist on success. `post` returns whatever came."""

    def __init__(self, client):
        self.client = client

    def get(self, path, **params):
        return ok(self.client.get(path, params=params))

    def post(self, path, **body):
        return self.client.post(path, json=body)

    def do(self, path, **body):
        return ok(self.post(path, **body))

    def draft(self, spec, orchestration_id=None):
        """Saves and pins a graph from `tests.support.definitions`, with its workflows, and returns its id."""
        name = orchestration_id or unique("flow")
        document, workflows = lifted(spec, f"{name}-")
        for workflow in workflows:
            if self.post("/automations/v2", **workflow).status_code == 409:
                ok(self.client.patch(f"/automations/v2/{workflow['automation_id']}", json=workflow))
        if (created := self.post("/orchestrations", orchestration_id=name, **document)).status_code == 409:
            stamp = self.get(f"/orchestrations/{name}")["draft"]["updated_at_ms"]
            created = self.client.put(f"/orchestrations/{name}", json={**document, "expected_updated_at_ms": stamp})
        ok(created)
        self.do(f"/orchestrations/{name}/refresh-references")
        return name

    def publish(self, spec, orchestration_id=None):
        name = self.draft(spec, orchestration_id)
        self.do(f"/orchestrations/{name}/publish")
        return name

    def start(self, spec_or_id, objective="Get it done", **fields):
        name = spec_or_id if isinstance(spec_or_id, str) else self.publish(spec_or_id)
        started = self.do("/goals", orchestration_id=name, objective=objective, idempotency_key=unique(), **fields)
        return GoalAt(self, started["goal_id"])

    def case(self, spec_or_id, key=None):
        name = spec_or_id if isinstance(spec_or_id, str) else self.publish(spec_or_id)
        return CaseAt(self, name, key or unique("ticket"))


class GoalAt:
    def __init__(self, api, goal_id):
        self.api, self.id, self.path = api, goal_id, f"/goals/{goal_id}"

    def get(self, suffix="", **params):
        return self.api.get(self.path + suffix, **params)

    def post(self, suffix, **body):
        return self.api.post(self.path + suffix, **body)

    def status(self):
        return self.get()["status"]

    def await_status(self, status):
        wait_until(lambda: self.status() == status)

    def projection(self, **params):
        return self.get("/projection", **params)

    def tasks(self):
        return self.api.get("/tasks", goal_id=self.id)["tasks"]

    def finish_task(self, output=None, **fields):
        task = wait_until(self.tasks)[0]
        return self.api.do(f"/tasks/{task['task_id']}/complete", output=output, **fields)

    def event_types(self):
        return [
            entry["event"]["event_type"].removeprefix("stateful_runtime.")
            for entry in self.get("/events", limit=1000)["events"]
        ]

    def transition(self, key, value=None, idempotency_key=None, **artifact):
        artifact = {"artifact_type": "note", "value": value, **artifact}
        return self.post(
            "/transitions", transition_key=key, artifact=artifact, idempotency_key=idempotency_key or unique()
        )

    def act(self, kind, **fields):
        """Dispatches the first action of a kind, enabled or not."""
        seen = self.projection()
        action = next(action for action in seen["actions"] if action["kind"] == kind)
        body = {
            "expected_updated_at_ms": seen["goal"]["updated_at_ms"],
            "idempotency_key": unique(),
            "reason": "Looked",
        }
        return self.post(f"/actions/{action['id']}", **(body | fields))


class CaseAt:
    def __init__(self, api, orchestration_id, key):
        self.api, self.address = api, {"orchestration_id": orchestration_id, "key": key}

    def say(self, text, **fields):
        return self.api.do("/cases/events", **self.address, **{"event_id": unique("event"), "text": text, **fields})

    def update(self, type, **fields):
        return self.api.post("/cases/updates", **self.address, **{"idempotency_key": unique(), "type": type, **fields})

    def record(self):
        (found,) = self.api.get("/cases", **self.address)["cases"]
        return found

    def goal(self):
        return GoalAt(self.api, self.record()["goal_id"])

    def messages(self):
        return self.api.get(f"/cases/{self.record()['case_id']}/messages", limit=1000)["messages"]

    def replies(self):
        return [message["text"] for message in self.messages() if message["type"] == "reply"]


@pytest.fixture
def api_as(db):
    """Callers in this process, where no worker runs: `pass_time` fires timers. Every goal is verified afterwards."""

    def connect(role="admin", workspace="acme", user=None):
        token = access.issue_token(access.ensure_member(workspace, user or role, Role(role)))
        transport, headers = httpx.WSGITransport(WSGIHandler()), {"Authorization": f"Bearer {token}"}
        hooks = {"request": [keep_connection], "response": [require_as_described]}
        return Api(
            httpx.Client(transport=transport, base_url="http://localhost/api", headers=headers, event_hooks=hooks)
        )

    def keep_connection(_request=None):
        """It holds the test's transaction. Django's own test client undoes this after each of its requests."""
        for signal in (signals.request_started, signals.request_finished):
            signal.disconnect(close_old_connections)

    keep_connection()
    yield connect
    for signal in (signals.request_started, signals.request_finished):
        signal.connect(close_old_connections)
    for workspace_pk, goal_id in Goal.objects.values_list("workspace", "goal_id"):
        assert verify.differences(workspace_pk, goal_id) == []


@pytest.fixture
def api(api_as):
    return api_as()


@pytest.fixture
def pass_time(db):
    """Stops the clock. Each call moves it on, and does what a worker would for every timer on the way."""
    with time_machine.travel(now_ms() // 1000 + 0.0005, tick=False) as traveller:

        def move(by_ms):
            until_ms = now_ms() + by_ms
            times = Due.objects.filter(kind__in=("timer", "lease"), failures=0, sweep_at_ms__lte=until_ms)
            while due := times.order_by("sweep_at_ms").first():
                traveller.move_to((max(due.sweep_at_ms, now_ms()) + 0.5) / 1000)
                tasks.KINDS[due.kind](due.goal_pk, due.number)
            traveller.move_to((until_ms + 0.5) / 1000)

        yield move
