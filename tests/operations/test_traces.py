"""Traces, as a collector receives them."""

import sys

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from goals import traces
from tests.effects.helpers import call
from tests.support.definitions import one_run, task
from tests.support.driving import ok
from tests.support.outside import Answer, Service

CALLER = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


@pytest.fixture
def collected(transactional_db, monkeypatch):
    collector = Service(Answer())
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    monkeypatch.setenv("no_proxy", "*")
    traces.spans.cache_clear()

    def spans():
        traces.spans().provider.force_flush()
        sent = [
            part
            for asked in collector.asked
            for part in ExportTraceServiceRequest.FromString(asked.body).resource_spans
        ]
        assert not any(b"Secret" in asked.body for asked in collector.asked)
        return [span for part in sent for scope in part.scope_spans for span in scope.spans]

    yield spans
    if traces.spans():
        traces.spans().provider.shutdown()
    traces.spans.cache_clear()
    collector.stop()


def claim(api):
    return ok(api.post("/tasks/claim", queue="words"))["task"]


def test_a_goal_is_one_trace_and_its_attempts_are_the_parents_of_what_they_call(collected, api, service, run_effects):
    service.script = [Answer(503, b"Secret")]
    api.start(one_run(call(service.url), task("count", "words", after=["call"])), metadata={"said": "Secret"})
    run_effects()
    held = claim(api)
    api.client.headers["traceparent"] = CALLER
    ok(api.post(f"/tasks/{held['task_id']}/complete", lease=held["lease"], output="Secret"))

    spans = collected()
    (root,) = [span for span in spans if not span.parent_span_id]
    assert root.name.startswith("goal ")
    assert {(span.trace_id, span.parent_span_id) for span in spans if span != root} == {(root.trace_id, root.span_id)}
    steps = [span for span in spans if span.name.startswith("step ")]
    assert [(span.name, span.status.message) for span in steps] == [
        ("step call", "backoff"),
        ("step call", ""),
        ("step count", ""),
    ]
    passed_on = [*(asked.headers["traceparent"] for asked in service.asked), held["traceparent"]]
    assert passed_on == [f"00-{span.trace_id.hex()}-{span.span_id.hex()}-01" for span in steps]
    assert [(span.name, link.span_id.hex()) for span in spans for link in span.links] == [
        ("CompleteJob", CALLER[36:52])
    ]


def test_a_goal_that_the_sampler_drops_says_so_to_its_workers(collected, api, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER_ARG", "0")
    api.start(one_run(task("count", "words")))
    assert claim(api)["traceparent"].endswith("-00")
    assert collected() == []


def test_without_the_extra_work_goes_on_and_the_log_says_why(collected, api, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "goals.traces.sending", None)
    api.start(one_run(task("count", "words")))
    assert "traceparent" not in claim(api)
    assert "outlast[traces]" in caplog.text


def test_nothing_is_passed_on_by_default(api, service, run_effects):
    api.start(one_run(call(service.url)))
    run_effects()
    assert "traceparent" not in service.asked[0].headers
