"""Each limit, at its edge and past it, on a server that the system kills if it takes too much memory or CPU time."""

import json
import resource
from itertools import pairwise

import psutil
import pytest

from orchestrations.limits import DURATION_MS, KIB, MIB
from tests.support import definitions as d
from tests.support.driving import Api, ok, unique
from tests.support.long import first
from tests.support.waiting import wait_until

MEMORY_BYTES = 1024 * MIB  # thread stacks count towards it
CPU_S = 5  # for all the requests of one test; unlike the time on the wall, other tests do not add to it


@pytest.fixture(scope="module")
def capped(installer):
    server = installer.install("sqlite")
    yield server.start()
    server.close()


@pytest.fixture
def api(capped, workspace, request):
    if not hasattr(resource, "prlimit"):
        pytest.skip("Only Linux can cap another process.")
    if capped.process.poll() is not None:
        capped.start()
    api, process = Api(capped.api(workspace=workspace)), psutil.Process(capped.process.pid)
    api.client.timeout = 600
    used_s, marker = sum(process.cpu_times()[:2]), request.node.get_closest_marker("cpu_s")
    process.rlimit(psutil.RLIMIT_CORE, (0, 0))
    process.rlimit(psutil.RLIMIT_DATA, (MEMORY_BYTES, psutil.RLIM_INFINITY))
    process.rlimit(psutil.RLIMIT_CPU, (round(used_s) + (marker.args[0] if marker else CPU_S), psutil.RLIM_INFINITY))
    errors = capped.logged_errors()
    yield api
    print(f"{sum(process.cpu_times()[:2]) - used_s:.1f} s of CPU, {process.memory_info().rss // MIB} MiB")
    assert api.get("/global/health") == {"ready": True}
    assert capped.logged_errors() == errors


def refuses(response, naming, status=400):
    assert (response.status_code, naming in response.text) == (status, True), response.text[:500]


def nested(depth, value=1):
    return value if depth == 0 else [nested(depth - 1, value)]


def workflow(api, *steps):
    return api.post("/automations/v2", automation_id=unique(), name="Large", flow={"nodes": list(steps)})


def draft(api, **fields):
    return api.post("/orchestrations", orchestration_id=unique(), name="Large", **fields)


def event(api, **fields):
    return api.post("/cases/events", orchestration_id=api.publish(d.desk()), **{"key": "k", "event_id": "e", **fields})


def update(api, kind, **fields):
    case = api.case(d.desk())
    case.say("Hello")
    return case.update(kind, **fields)


def start(api, **fields):
    body = {"orchestration_id": api.publish(d.two_nodes()), "objective": "o", "idempotency_key": "k"}
    return api.post("/goals", **body | fields)


def complete(api, output, **step):
    task = api.start(d.one_run(d.task("work", **step))).tasks()[0]
    return api.post(f"/tasks/{task['task_id']}/complete", output=output)


def resolve(api, payload, **wait):
    goal = api.start(d.one_run(d.step("wait", wait=d.signal(**wait))))
    return goal.post(
        f"/waits/{goal.get('/waits')['waits'][0]['wait_id']}/resolve", idempotency_key="k", payload=payload
    )


def transition(api, **artifact):
    return api.start(d.two_nodes()).transition("on", **artifact)


def expression(api, source):
    return workflow(api, d.compute("value", f"{{{{{source}}}}}"))


def rungs(count):
    return {"clocks": [{"clock_id": "c", "target_ms": 1, "ladder": [{"notify": "admin"}] * count}]}


# The limit, how a refusal names it, and a request of a given size.
EDGES = {
    "nesting": (64, "64", lambda api, n: start(api, metadata=nested(n - 1))),
    "artifact": (256 * KIB, "256 KiB", lambda api, n: transition(api, value="x" * n)),
    "output": (256 * KIB, "256 KiB", lambda api, n: complete(api, "x" * n)),
    "event payload": (256 * KIB, "256 KiB", lambda api, n: event(api, payload="x" * n)),
    "wait payload": (256 * KIB, "256 KiB", lambda api, n: resolve(api, "x" * n)),
    "case fields": (256 * KIB, "256 KiB", lambda api, n: update(api, "set", fields={"f": "x" * (n - 8)})),
    "summary": (16 * KIB, "16 KiB", lambda api, n: update(api, "set", summary="x" * n)),
    "idempotency key": (256, "256", lambda api, n: start(api, idempotency_key="你" * n)),
    "case key": (256, "256", lambda api, n: event(api, key="你" * n)),
    "event id": (256, "256", lambda api, n: event(api, event_id="你" * n)),
    "step id": (256, "256", lambda api, n: workflow(api, d.compute("x" * n))),
    "subject": (2_000, "2000", lambda api, n: event(api, subject="x" * n)),
    "author": (2_000, "2000", lambda api, n: event(api, author="x" * n)),
    "path": (4_096, "4096", lambda api, n: transition(api, content_path="x" * n)),
    "reason": (10_000, "10000", lambda api, n: api.start(d.two_nodes()).post("/cancel", reason="x" * n)),
    "steps": (500, "500", lambda api, n: workflow(api, *(d.compute(f"s{at}") for at in range(n)))),
    "nodes": (500, "500", lambda api, n: draft(api, nodes=[d.end(f"n{at}") for at in range(n)])),
    "edges": (2_000, "2,000", lambda api, n: draft(api, edges=[d.link("a", f"k{at}", "b") for at in range(n)])),
    "clocks": (20, "20", lambda api, n: draft(api, case={"clocks": [{"clock_id": f"c{at}"} for at in range(n)]})),
    "rungs": (20, "20", lambda api, n: draft(api, case=rungs(n))),
    "expression": (2_000, "2,000", lambda api, n: expression(api, repr("x" * (n - 2)))),
    "operators": (32, "32", lambda api, n: expression(api, "1" + "+1" * n)),
    "loops": (4, "4 loops", lambda api, n: expression(api, "[1].map(x, " * n + "x" + ")" * n)),
    "duration": (DURATION_MS, str(DURATION_MS), lambda api, n: workflow(api, d.step("wait", wait=d.timer(n)))),
}


@pytest.mark.parametrize("name", EDGES)
def test_the_edge_is_taken_and_one_more_is_refused(api, name):
    limit, naming, send = EDGES[name]
    ok(send(api, limit))
    refuses(send(api, limit + 1), naming)


def test_a_body_with_or_without_a_stated_length(api):
    body = json.dumps({"queue": "empty"}).encode()
    ok(api.client.post("/tasks/claim", content=body.ljust(MIB)))
    refuses(api.client.post("/tasks/claim", content=body.ljust(MIB + 1)), "1 MiB", 413)
    refuses(api.client.post("/tasks/claim", content=(b" " * MIB for _ in range(50))), "1 MiB", 413)


def test_attachments(api):
    address = {"orchestration_id": api.publish(d.desk(quiet_window_ms=d.DAY, max_wait_ms=d.DAY)), "key": "k"}

    def send(size_bytes):
        files = [("files", ("a", b"x")), ("files", ("b", b"x" * (size_bytes - 1)))]
        return api.client.post(
            "/cases/events", data={"event": json.dumps(address | {"event_id": unique()})}, files=files
        )

    ok(send(25 * MIB))
    refuses(send(25 * MIB + 1), "25 MiB")
    refuses(send(27 * MIB), "25 MiB", 413)
    assert api.get("/cases")["cases"][0]["unanswered"] == 1


def test_a_clock_in_business_hours(api):
    def report(target_ms):
        calendar = {"timezone": "Europe/Berlin", "hours": {"mon": [["00:00", "24:00"]]}}
        clock = {"clock_id": "c", "target_ms": target_ms, "business_hours": True}
        return api.post(f"/orchestrations/{api.draft(d.desk(calendar=calendar, clocks=[clock]))}/publish")

    ok(api.post("/cases/events", orchestration_id=ok(report(300 * d.DAY))["orchestration_id"], key="k", event_id="e"))
    refuses(report(320 * d.DAY), "6 years", 422)


@pytest.mark.cpu_s(10)
@pytest.mark.parametrize("shape", first(2, ["in a row", "side by side", "each after the 100 before"]))
def test_a_workflow_of_500_steps_runs(api, shape):
    names, width = [f"s{at}" for at in range(500)], {"in a row": 1, "side by side": 0}.get(shape, 100)
    steps = [
        d.compute(name, "{{ size(steps) }}", after=names[max(at - width, 0) : at]) for at, name in enumerate(names)
    ]
    goal = api.start(d.one_run(*steps))

    wait_until(lambda: goal.get("/events", cursor=503)["count"], 120)
    goal.await_status("completed")
    assert len(goal.get("/runs")["runs"][0]["run"]["checkpoint"]["completed_nodes"]) == 500


@pytest.mark.cpu_s(10)
def test_500_nodes_with_2000_edges_are_published_and_walked(api):
    api.do("/automations/v2", automation_id="one", name="One", flow={"nodes": [d.compute("one", 1)]})
    names = [f"n{at}" for at in range(499)]
    nodes = [{"node_id": name, "name": name, "kind": "workflow", "automation_id": "one"} for name in names]
    edges = [d.link(source, "on", target, when="true") for source, target in pairwise([*names, "done"])]
    edges += [d.link(names[at % 499], f"k{at}", names[at * 7 % 499]) for at in range(2_000 - len(edges))]

    goal = api.start(d.graph([*nodes, d.end()], edges, goal_policy={"max_hops": 500}))

    wait_until(lambda: goal.get("/events", cursor=1_990)["count"], 120)
    goal.await_status("completed")
    assert len(goal.projection()["graph"]["edges"]) == 2_000


@pytest.mark.cpu_s(20)
def test_a_rehearsal_whose_events_are_large(api):
    nodes = [d.hold("sleep", d.timer(1)), d.work("work", d.compute("big", "{{ now_ms }}" + "x" * 200_000)), d.end()]
    edges = [d.link("sleep", "woken", "work"), d.link("work", "again", "sleep", when="true")]
    name = api.draft(d.graph(nodes, [*edges, d.link("work", "stop", "done")], goal_policy={"max_hops": 10**9}))
    refuses(api.post(f"/orchestrations/{name}/rehearse", start_at_ms=0, until_ms=d.DAY), "64 MiB")


def test_a_backtest(api):
    name = api.publish(d.two_nodes())
    ok(api.post(f"/orchestrations/{name}/backtest", count=10_000))
    refuses(api.post(f"/orchestrations/{name}/backtest", count=10_001), "10000")


def test_lists_are_clamped_to_their_caps(api):
    goal = api.start(d.one_run(*(d.task(f"t{at}") for at in range(500))))
    api.start(d.one_run(d.task("one more")))
    wait_until(lambda: goal.get("/events", cursor=500)["count"])

    assert [api.get("/tasks", **query)["count"] for query in ({}, {"limit": 10**30})] == [100, 500]
    assert [goal.projection(**query)["timeline"]["count"] for query in ({}, {"limit": 251})] == [100, 250]
    assert goal.get("/events")["count"] == 250


@pytest.mark.parametrize(
    ("source", "naming"),
    [
        ("input.list.all(a, a == 1)", "10,000 turns"),
        ("input.list.map(a, a)", "128 MiB"),
        ("input.list.all(a, " + "size(input.text) > 0 && " * 30 + "true)", "128 MiB"),
        ("input.list.map(a, input.list.map(b, input.list))", "128 MiB"),
        ("input.text.replace('x', input.text)", "128 MiB"),
        ("[input.text]" + ".map(t, t + t + t + t)" * 12, "128 MiB"),
        ("input.text + input.text + input.text", "256 KiB"),
    ],
)
def test_a_runaway_expression_fails_its_step(api, source, naming):
    metadata = {"text": "x" * 100_000, "list": [1] * 10_001}
    goal = api.start(d.one_run(d.compute("value", f"{{{{ {source} }}}}")), metadata=metadata)
    assert naming in goal.projection()["recovery"]["failed_steps"][0]["error"]


def test_a_loop_that_builds_2500_items_is_within_the_bound(api):
    goal = api.start(d.one_run(d.compute("value", "{{ input.map(a, a + 1) }}")), metadata=[1] * 2_500)
    goal.await_status("completed")


def doubling(keyword, last):
    levels = {f"d{at}": {keyword: [{"$ref": f"#/$defs/d{at + 1}"}] * 2} for at in range(40)}
    return {"$defs": {**levels, "d40": last}, "$ref": "#/$defs/d0"}


def unevaluated(depth):
    return {"allOf": [unevaluated(depth - 1)], "unevaluatedProperties": False} if depth else {"properties": {"a": {}}}


UNUSABLE_SCHEMAS = {
    "itself": {"$ref": "#"},
    "its own opposite": {"not": {"$ref": "#"}},
    "a circle through an anchor": {"$defs": {"a": {"$anchor": "a", "allOf": [{"$ref": "#a"}] * 2}}, "$ref": "#a"},
    "2^40 conditions": doubling("allOf", {"type": "null"}),
    "2^40 alternatives": doubling("anyOf", {"type": "string"}),
    "2^26 evaluations": unevaluated(26),
    "large patterns": {"allOf": [{"pattern": rf"\p{{L}}{{100}}{at}"} for at in range(2_000)]},
}
TREE = {"type": "array", "items": {"$ref": "#"}}
# Harmless on a small value, and not on the large one.
COSTLY_CHECKS = {
    "alternatives that recurse": ({"anyOf": [TREE, TREE | {"minItems": 1}]}, [[]], nested(50)),
    "many alternatives": ({"anyOf": [{"type": "string"}] * 5_000}, "a", [1] * 100_000),
    "a long enum": ({"items": {"enum": [[at] for at in range(20_000)]}}, [[1]], [[19_999]] * 30_000),
    "long repeats": ({"pattern": "[a-z]{1,5000}[0-9]{20}a.{3000}$"}, 1, "a" * 250_000),
    "backtracking": ({"items": {"pattern": r"^(?:(a|aa)+\1(?=b)|a*)$"}}, ["aa"], ["a" * 22] * 10_000),
}


@pytest.mark.parametrize("name", UNUSABLE_SCHEMAS)
def test_an_explosive_schema_is_refused_when_it_is_saved(api, name):
    refuses(workflow(api, d.task("work", output_schema=UNUSABLE_SCHEMAS[name])), "limit")


@pytest.mark.parametrize("name", COSTLY_CHECKS)
def test_a_check_that_could_run_away_is_refused(api, name):
    schema, small, large = COSTLY_CHECKS[name]
    ok(resolve(api, small, payload_schema=schema))
    refuses(resolve(api, large, payload_schema=schema), "limit")


def test_ordinary_schemas_take_values_of_the_full_size(api):
    text = {"anyOf": [{"type": "string", "pattern": "^[a-z]{1,64}$"}, {"type": "null"}]}
    row = {"properties": {"name": text, "kids": {"items": {"$ref": "#/$defs/row"}}}, "required": ["name"]}
    rows = {"$defs": {"row": row | {"additionalProperties": False}}, "items": {"$ref": "#/$defs/row"}}

    ok(resolve(api, [{"name": "parent", "kids": [{"name": None}]}] * 6_000, payload_schema=rows))
    ok(resolve(api, [1] * 130_000, payload_schema={"items": {"anyOf": [{"type": "integer"}, {"type": "null"}]}}))
    ok(resolve(api, nested(60, []), payload_schema=TREE))
