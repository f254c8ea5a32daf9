"""A program written for Tandem, against a real server. The client rejects any answer that it does not expect."""

import asyncio
import inspect
from contextlib import aclosing

from tandem_client import TandemClient
from tandem_client.stream import is_run_terminal_event

from tests.support.definitions import compute, end, graph, lifted, link, signal, step, task, work
from tests.support.driving import Api
from tests.support.webhooks import signed

NOT_OFFERED = {"claim_backlog_task", "requeue_backlog_task"}
NOTE = {"artifact_type": "note", "value": {"n": 1}}


class Watched:
    """One of the client's namespaces, which knows the methods that have not been called. An alias is its method."""

    def __init__(self, namespace):
        self._namespace = namespace
        methods = inspect.getmembers(type(namespace), inspect.isfunction)
        self.uncalled = {method.__name__ for name, method in methods if not name.startswith("_")}

    def __getattr__(self, name):
        method = getattr(self._namespace, name)
        self.uncalled.discard(method.__name__)
        return method


async def events_until(stream, is_last):
    seen = []
    async with asyncio.timeout(60), aclosing(stream):
        async for event in stream:
            seen.append(event.type)
            if is_last(event):
                break
    return seen


async def author(orchestrations, automations):
    nodes = [work("plan", step("hold", wait=signal())), work("ship", compute("echo", "{{ input }}")), end()]
    edges = [link("plan", "planned", "ship", approval={"required": True}), link("ship", "shipped", "done")]
    document, workflows = lifted(graph(nodes, edges, orchestration_id="release"))
    for workflow in workflows:
        assert (await automations.create(workflow)).automation_id == workflow["automation_id"]

    made = await orchestrations.create(document)
    edited = await orchestrations.update(
        "release", {**document, "name": "Release"}, expected_updated_at_ms=made.updated_at_ms
    )
    assert {pin.state for pin in (await orchestrations.stale_references("release")).references} == {"unpinned"}
    assert not (await orchestrations.validate("release")).report.valid
    pinned = await orchestrations.refresh_references("release", expected_updated_at_ms=edited.updated_at_ms)
    assert pinned.refreshed_node_ids == ["plan", "ship"]
    assert (await orchestrations.dry_run("release", from_node_id="plan", transition_key="planned")).allowed
    assert (await orchestrations.publish("release")).version == 1
    assert (await orchestrations.get("release")).latest_published.name == "Release"
    assert (await orchestrations.get_version("release", 1)).orchestration.root_node_id == "plan"
    assert (await orchestrations.list_versions("release")).count == 1
    assert (await orchestrations.list(status="published")).count == 1


async def drive(runtime):
    goal = (await runtime.start_goal(orchestration_id="release", objective="Ship", idempotency_key="1")).goal.goal_id
    assert (await runtime.pause_goal(goal, reason="Lunch")).goal.status == "paused"
    assert (await runtime.resume_goal(goal)).goal.status == "waiting"
    (wait,) = (await runtime.list_goal_waits(goal)).waits
    assert (await runtime.get_goal_wait(goal, wait.wait_id)).wait.status == "waiting"
    assert (await runtime.resolve_goal_wait(goal, wait.wait_id, idempotency_key="k", payload=1)).wait.status == "woken"

    hop = {"transition_key": "planned", "artifact": NOTE, "idempotency_key": "hop"}
    handoff = (await runtime.emit_goal_handoff(goal, **hop)).handoff
    assert (await runtime.decide_goal_handoff(goal, handoff.handoff_id, approve=True)).handoff.status == "approved"
    assert (await runtime.emit_goal_handoff(goal, **hop)).outcome == "committed"
    assert (await runtime.get_goal_graph(goal)).current_node_id == "ship"
    settled = await runtime.settle_goal_completion(goal, transition_key="shipped", final_artifact=NOTE)
    assert (settled.outcome, (await runtime.get_goal(goal)).goal.status) == ("terminal", "completed")

    assert (await runtime.list_goal_runs(goal)).count == 2
    assert (await runtime.list_goal_handoffs(goal)).count == (await runtime.list_goal_artifacts(goal)).count == 1
    assert (await runtime.get_goal_budgets(goal)).budgets.consumed.hops == 1
    logged = [entry.event.event_type for entry in (await runtime.list_goal_events(goal)).events]
    assert await events_until(runtime.events(goal), lambda event: event.cursor == len(logged)) == logged

    other = (await runtime.start_goal(orchestration_id="release", objective="Ship", idempotency_key="2")).goal.goal_id
    assert (await runtime.cancel_goal(other, reason="Not now")).outcome == "Applied"
    assert [found.goal_id for found in (await runtime.list_goals(status="cancelled")).goals] == [other]


async def run_and_recover(automations, api):
    await automations.create({"automation_id": "job", "flow": {"nodes": [task("a"), task("b", after=["a"])]}})
    assert (await automations.update("job", {"name": "Job"})).name == (await automations.get("job")).name == "Job"
    assert [(await change("job")).status for change in (automations.pause, automations.resume)] == ["paused", "active"]
    assert (await automations.run_now("job", dry_run=True)).status == "completed"
    run = (await automations.run_now("job")).run_id

    def fail():
        (offered,) = api.get("/tasks")["tasks"]
        api.do(f"/tasks/{offered['task_id']}/fail", retryable=False)

    assert (await automations.pause_run(run)).status == "paused"
    assert (await automations.resume_run(run)).status == "running"
    fail()
    assert (await events_until(automations.events(run_id=run), is_run_terminal_event))[-1] == "run.failed"
    assert (await automations.recover_run(run)).status == "running"
    fail()
    assert (await automations.retry_task(run, "a"))["run"]["status"] == "running"
    fail()
    assert (await automations.continue_task(run, "a"))["run"]["checkpoint"]["completed_nodes"] == ["a"]
    assert (await automations.preview_task_reset(run, "a"))["preview"]["reset_nodes"] == ["a", "b"]
    assert (await automations.requeue_task(run, "a"))["run"]["checkpoint"]["completed_nodes"] == []
    fail()
    assert (await automations.repair_run(run, {"node_id": "a", "node": compute("a", 1)}))["ok"]
    assert (await automations.get_run(run)).checkpoint["node_outputs"] == {"a": 1}
    assert (await automations.cancel_run(run)).status == "cancelled"
    assert [found.run_id for found in (await automations.list_runs("job")).runs] == [run]
    assert (await automations.delete("job"))["deleted"]
    assert (await automations.list()).count == 2


async def receive(automations, sender):
    made = await automations.create_webhook_trigger("ship", {"provider": "shop", "providerEventKind": "order.paid"})
    named = "ship", made.trigger.trigger_id
    assert (await automations.update_webhook_trigger(*named, {"name": "Orders"})).trigger.name == "Orders"
    assert (await automations.get_webhook_trigger(*named)).trigger.provider_event_kind == "order.paid"
    secret = (await automations.rotate_webhook_secret(*named)).new_secret

    # The stream tells only what is new, and its client does not say when it has opened: so send until one is heard.
    listening = asyncio.create_task(events_until(automations.events(automation_id="ship"), is_run_terminal_event))
    sent = 0
    while not listening.done():
        headers = signed(secret, b"{}") | {"X-Tandem-Webhook-Event-ID": str(sent := sent + 1)}
        assert sender.post(made.trigger.callback_url, content=b"{}", headers=headers).status_code == 202
        await asyncio.wait([listening], timeout=0.5)
    assert listening.result() == ["run.started", "step.completed", "run.completed"]

    deliveries = (await automations.list_webhook_deliveries(*named)).deliveries
    assert (await automations.get_webhook_delivery(*named, deliveries[0].delivery_id)).delivery.status == "accepted"
    assert (await automations.list_webhook_triggers("ship")).triggers[0].delivery_counts.accepted == sent
    assert not (await automations.disable_webhook_trigger(*named)).trigger.enabled
    assert (await automations.delete_webhook_trigger(*named)).deleted


def test_every_method_works(each_server, workspace):
    api = Api(each_server.api("admin", workspace))

    async def program():
        async with TandemClient(f"{each_server.url}/api", each_server.token("admin", workspace), timeout=60) as client:
            watched = [
                Watched(part) for part in (client.orchestrations, client.stateful_runtime, client.automations_v2)
            ]
            orchestrations, runtime, automations = watched
            await author(orchestrations, automations)
            await drive(runtime)
            await run_and_recover(automations, api)
            await receive(automations, each_server.client())
            assert (await orchestrations.archive("release")).status == "archived"
            return [part.uncalled for part in watched]

    assert asyncio.run(program()) == [set(), set(), NOT_OFFERED]
