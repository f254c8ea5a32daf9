"""Goals that people have steered and repaired, definitions of every style, and a keyed call on every route."""

from functools import partial

from goals import tasks
from goals.models import Due
from orchestrations import limits
from tests.histories import recording
from tests.support import definitions as d
from tests.support.definitions import DAY, HOUR, MINUTE
from tests.support.driving import GoalAt, ok
from tests.support.outside import Answer, Service, Tools, calls
from tests.support.webhooks import Hook, save_workflow

ONCE = {"max_attempts": 1}
VALUE = {"z": "Grüße", "whole": 2, "fraction": 2.0}


def fill(api):
    """Lets no time pass, so that what was stopped before stays as it is."""
    _steered(api)
    _recovered(api)
    _agent(api)
    _styles(api)
    _at_limits(api)
    _webhooks(api)
    _tools(api)


def _start(api, objective, spec, **fields):
    return api.start(api.publish(spec, objective.replace(" ", "-")), objective, **fields)


def _reviewed():
    return d.two_nodes({"approval": {"required": True, "expires_after_ms": HOUR}})


def fill_long_ago(api, pass_time):
    """Makes the goals that time itself has moved."""
    ok(_start(api, "its handoff expired", _reviewed()).transition("on"))
    _start(api, "timed out and cancelled", d.one_run(d.step("wait", wait=d.signal(timeout=d.timeout(MINUTE)))))
    going_on = d.step("wait", wait=d.signal(timeout=d.timeout(MINUTE, "resume")))
    _start(api, "timed out and went on", d.one_run(going_on, d.task("next", after=["wait"])))
    spin = d.graph([d.work("spin", d.compute("count")), d.end()], [], goal_policy={"max_hops": 80})
    spin["edges"] = [d.link("spin", "again", "spin", when="goal.hop_count < 55"), d.link("spin", "out", "done")]
    spin["nodes"][0]["allowed_transition_keys"] = ["again", "out"]
    _start(api, "went on after a long chain", spin)
    _report(api, _start(api, "offered again", d.one_run(d.task("job", "offered again"))))
    pass_time(2 * HOUR)


def _steered(api):
    for decision in ("approve", "reject"):
        goal = _start(api, f"its handoff met {decision}", _reviewed())
        ok(goal.transition("on", VALUE))
        ok(goal.act("handoff", decision=decision))
    moved = _start(api, "moved by callers", d.two_nodes(goal_policy={"max_hops": 1}), orchestration_version=1)
    ok(moved.transition("on", VALUE, content_path="notes/1.md", content_digest="sha256:00"))
    moved.transition("back")
    ok(moved.act("extend_budget", payload={"max_hops": 9}))
    ok(moved.transition("back"))
    ok(moved.act("transition", payload=VALUE))
    ok(moved.act("pause", reason=None))
    ok(moved.act("resume"))
    api.publish(d.two_nodes(description="The second version"), "moved-by-callers")
    ok(moved.post("/upgrade", orchestration_version=2, idempotency_key="up"))
    _start(api, "its edge failed", d.two_nodes({"when": "input.missing.field"}), metadata={})

    waits = [d.step(name, wait=d.signal()) for name in ("first", "second", "third")]
    woken = _start(api, "woken by callers", d.one_run(*waits), metadata=VALUE)
    ok(woken.post(f"/waits/{woken.get('/waits')['waits'][0]['wait_id']}/resolve", idempotency_key="go", payload=VALUE))
    ok(woken.act("wait", payload=VALUE))
    api.do(f"/automations/v2/{save_workflow(api, d.task('job'))}/run_now", input=VALUE, idempotency_key="alone")


def _report(api, goal, route="fail", **body):
    """Claims the goal's task and reports on it. Returns the path of its run."""
    task = api.do("/tasks/claim", queue=goal.tasks()[0]["queue"])["task"]
    api.do(f"/tasks/{task['task_id']}/{route}", lease=task["lease"], **body or {"error": "It broke"})
    return f"/automations/v2/runs/{task['run_id']}"


def _recovered(api):
    report = partial(_report, api)

    def failing(objective, *before, **fields):
        job = d.task("job", objective, after=[step["node_id"] for step in before], retry_policy=ONCE, **fields)
        return _start(api, objective, d.one_run(*before, job))

    report(retried := failing("retried by a person"))
    ok(retried.act("retry"))
    api.do(f"{report(failing('repaired'))}/repair", node_id="job", node=d.task("job", "mended"), reason="Wrong queue")
    api.do(f"{report(failing('passed'))}/tasks/job/continue", output=VALUE)
    api.do(f"{report(failing('requeued', d.compute('first', 1)))}/tasks/first/requeue", reason="Stale")
    report(failing("spent tokens"), "complete", output=VALUE, usage={"total_tokens": 7, "cost_usd": 0.25})
    for decision in ("it_happened", "repeat"):
        doubted = failing(f"its effect met {decision}", acts=True, output_schema={"type": "object"})
        report(doubted, "complete", output="not an object")
        ok(doubted.act("effect", decision=decision, payload={} if decision == "it_happened" else None))
    job, after = d.task("job", "corrected", retry_policy=ONCE), d.task("next", after=["job"])
    passing = f"{report(_start(api, 'corrected', d.one_run(job, after)))}/tasks/job/continue"
    for output in ("wrong", "right"):
        api.do(passing, output=output)
    report(cleared := failing("its effect was ruled out", acts=True, idempotent=True))
    ok(cleared.act("effect", decision="did_not_happen"))
    for objective in ("being undone", "undone"):
        charge = d.task("charge", acts=True, undo={"kind": "task", "queue": "undo", "input": "{{ steps.charge }}"})
        undone = failing(objective, charge)
        undone.finish_task({"id": 7})
        report(undone)
        ok(undone.act("cancel"))
        ok(undone.act("compensate"))
    undone.finish_task({})


def _agent(api):
    """Stops an agent after its tool call, with a journal for the next attempt."""
    model, tools = Service(Answer(503)), Tools()
    model.script = [calls(("refund", {"order": 7}))]
    api.do("/connections", name="tiny", kind="model", url=f"{model.url}/v1", model="tiny", is_default=False)
    api.do("/connections", name="till", kind="mcp", url=tools.url)
    action = {"kind": "agent", "connection": "tiny", "prompt": "Refund it", "tools": ["till/refund"]}
    goal = _start(api, "with an agent half done", d.one_run(d.step("ask", action=action, max_tool_calls=3)))
    due = Due.objects.get(kind="effect", goal__goal_id=goal.id)
    tasks.run_job(due.goal_pk, due.number)
    model.stop()
    tools.stop()
    assert tools.called == [("refund", {"order": 7})]


def _styles(api):
    expiry = {"expires_after_ms": DAY, "on_expiry": "escalate", "escalate_to": "reviewers"}
    gate = {"decisions": ["approve", "rework"], "rework_targets": ["draft"], "instructions": "Read it"}
    inert = {name: {"kept": [2.0]} for name in ("knowledge", "input_refs", "tool_policy", "mcp_policy", "metadata")}
    draft = d.compute("draft", "{{ input }}", agent_id="writer", stage_kind="workstream", **inert)
    camel = {"nodeId": "nap", "dependsOn": ["review"], "wait": {"kind": "timer", "delayMs": HOUR}}
    review = d.step("review", ["draft"], gate=gate | {"expiry_policy": expiry})
    contract = d.task("last", after=["nap"], join="any", output_contract={"kind": "json", "schema": {"type": "object"}})
    about = {name: {"kept": True} for name in ("knowledge", "metadata", "scope_policy", "handoff_config")}
    about |= {"schedule": {"type": "cron", "cron_expression": "0 9 * * MON", "timezone": "UTC"}}
    about |= {"agents": [{"agent_id": "writer"}], "execution": {"max_parallel_agents": 1}, "creator_id": "tandem"}
    about |= {"workspace_root": "/srv", "output_targets": ["out.md"], "watch_conditions": []}
    node = {"node_id": "work", "kind": "workflow", "allowed_transition_keys": ["finished"]}
    node["automation_id"] = save_workflow(api, draft, review, camel, contract, **about)
    spec = {**d.one_run(), "metadata": VALUE}
    spec["nodes"][0] = node
    _start(api, "at a gate", spec)
    ok(api.start("at-a-gate", "sent back by a gate").act("approval", decision="rework"))

    bare = [{"node_id": "job"}, {"node_id": "gate", "gate": {}}, {"node_id": "then", "depends_on": ["job", "gate"]}]
    spec = d.one_run(*bare, {"node_id": "queued", "action": {"kind": "task"}}, d.compute("never", when="false"))
    spec["nodes"][1] = {"node_id": "done", "kind": "terminal"}
    _start(api, "relying on defaults", spec)
    api.case(api.publish(d.desk(), "default-desk"), "relying on defaults").say("Hello")


def _at_limits(api):
    """Publishes definitions that a lower limit would refuse. Their goals take a short way through them."""
    longest = "'" + "x" * (limits.EXPRESSION_CHARS - 8) + "' != ''"
    policy = {"max_attempts": 1_000, "initial_delay_ms": limits.DURATION_MS}
    first = d.task("j" * limits.KEY_CHARS, when=longest, retry_policy=policy, timeout_ms=limits.DURATION_MS)
    naps = [d.hold(f"n{number}", d.timer(limits.DURATION_MS)) for number in range(limits.NODES - 3)]
    wide = d.work("wide", *(d.compute(f"s{number}") for number in range(limits.NODES)))
    edges = [d.link("work", "finished", "done", when="true"), d.link("work", "aside", "wide")]
    edges += [d.link(nap["node_id"], "woken", "done") for nap in naps]
    edges += [d.link("wide", f"k{n}", naps[n % len(naps)]["node_id"]) for n in range(limits.EDGES - len(edges))]
    _start(api, "at the limits", d.graph([d.work("work", first), wide, *naps, d.end()], edges))

    ladder = [{"offset_ms": rung * MINUTE, "notify": "assignee"} for rung in range(limits.RUNGS)]
    clock = {"starts": "open", "stops": "close", "target_ms": DAY, "ladder": ladder}
    clocks = [{"clock_id": f"c{number}", **clock} for number in range(limits.CLOCKS)]
    clocks = [clocks[0], *({**each, "target_ms": limits.DURATION_MS} for each in clocks[1:])]
    case = api.case(api.publish(d.desk(clocks=clocks), "limit-desk"), "k" * limits.KEY_CHARS)
    case.say("Hello", event_id="e" * limits.KEY_CHARS, subject="s" * limits.LINE_CHARS)


def _webhooks(api):
    starting, waking = Hook(api), Hook(api)
    ok(starting.send(VALUE, "by its event id"))
    ok(starting.send({"n": 1}, headers={"Idempotency-Key": "by its key"}))
    _start(api, "woken by a webhook", d.one_run(d.step("wait", wait=waking.wait())), metadata={"id": "awaited"})
    ok(waking.send(VALUE, "awaited"))
    ok(waking.send(VALUE, "not awaited yet"))


def _tools(api):
    def call(tool, **arguments):
        result = ok(api.client.post("/mcp", **recording.tool_call(tool, {"idempotency_key": tool, **arguments})))
        assert not result["result"]["isError"], result
        return result["result"]["structuredContent"]

    spec = _reviewed()
    spec["nodes"][1]["steps"] = [d.step("wait", wait=d.signal())]
    document, workflows = d.lifted(spec, "by-tools-")
    for workflow in workflows:
        api.do("/automations/v2", **workflow)
    call("orchestration_create_draft", orchestration_id="by-tools", **document)
    call("orchestration_publish", orchestration_id="by-tools")
    goal = GoalAt(api, call("goal_start", orchestration_id="by-tools", objective="driven by tools")["goal"]["goal_id"])
    emission = {"goal_id": goal.id, "transition_key": "on", "artifact": {"artifact_type": "note", "value": VALUE}}
    handoff_id = call("handoff_emit", **emission)["handoff"]["handoff_id"]
    call("handoff_approve", goal_id=goal.id, handoff_id=handoff_id, decision="approve", reason="Fine")
    call("handoff_emit", **emission)
    call("wait_resolve", goal_id=goal.id, wait_id=goal.get("/waits")["waits"][0]["wait_id"], resolution=VALUE)
    call("goal_cancel", goal_id=goal.id, reason="Enough")
    call("case_event", orchestration_id="default-desk", key="by tools", text="Hello")
    call("case_event", orchestration_id="default-desk", key="by tools", text="Again", event_id=2, idempotency_key="2nd")
