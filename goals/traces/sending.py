"""Turns committed commands into spans, and names the span of an attempt that is under way."""

import hashlib
import os
import time
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from importlib.metadata import entry_points

from opentelemetry import trace
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider, sampling
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from goals.kernel import events as e
from goals.kernel.decide import Decision
from goals.kernel.run_state import StepState
from goals.kernel.state import State

NS_PER_MS = 1_000_000

_next_ids: ContextVar[tuple[int, int | None]] = ContextVar("next_ids")


class _ChosenIds(RandomIdGenerator):
    def generate_trace_id(self) -> int:
        return _next_ids.get()[0]

    def generate_span_id(self) -> int:
        return _next_ids.get()[1] or super().generate_span_id()


class Spans:
    """Spans hold ids and names, and never a value or the text of an error, which can be a customer's."""

    def __init__(self) -> None:
        resource = Resource.create({SERVICE_NAME: "outlast"}).merge(OTELResourceDetector().detect())
        self.provider = TracerProvider(resource=resource, id_generator=_ChosenIds())
        for exporter in _exporters():
            self.provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self.provider.get_tracer("outlast")

    def traceparent(self, goal_id: str, run: int, step_id: str, step: StepState) -> str:
        goal = self._goal_context(goal_id)
        return f"00-{goal.trace_id:032x}-{_attempt_id(goal_id, run, step_id, step):016x}-{goal.trace_flags:02x}"

    def committed(self, command: str, before: State | None, decision: Decision, caller: str) -> None:
        if decision.ledger.history:
            return
        state, entries = decision.state, decision.ledger.entries
        about = {"outlast.goal_id": state.goal_id, "outlast.orchestration_id": state.orchestration_id}
        began_ms = entries[0].at_ms if entries else time.time_ns() // NS_PER_MS
        span = self._start(state, command, began_ms, about, links=_links(caller))
        span.set_attribute("outlast.events", [entry.event.name for entry in entries])
        _end(span, time.time_ns(), decision.refusal.code if decision.refusal else None)
        for entry in entries:
            match event := entry.event:
                case e.StepCompleted(continued=False) | e.StepFailed() | e.StepCancelled() | e.StepParked():
                    self._attempt(state, before, entry.at_ms, event, about)
                case e.Ended(status):
                    whole = self._start(state, f"goal {state.orchestration_id}", state.created_at_ms, about, root=True)
                    _end(whole, entry.at_ms * NS_PER_MS, None if status == "completed" else status)

    def _attempt(
        self, state: State, before: State | None, at_ms: int, event: e.StepEvent, about: dict[str, str]
    ) -> None:
        run = before.runs.get(event.run) if before else None
        step = run.steps.get(event.step_id) if run else None
        began_ms = at_ms if step is None else step.failures[-1].at_ms if step.failures else step.started_at_ms
        span_id = _attempt_id(state.goal_id, event.run, event.step_id, step) if step and step.lease else None
        more = {"outlast.run": event.run, "outlast.attempt": max(step.attempt if step else 1, 1)}
        span = self._start(state, f"step {event.step_id}", began_ms, {**about, **more}, span_id=span_id)
        _end(span, at_ms * NS_PER_MS, event.then if isinstance(event, e.StepFailed) else None)

    def _start(
        self,
        state: State,
        name: str,
        began_ms: int,
        attributes: Mapping[str, str | int],
        *,
        root: bool = False,
        span_id: int | None = None,
        links: list[trace.Link] | None = None,
    ) -> trace.Span:
        goal = self._goal_context(state.goal_id)
        _next_ids.set((goal.trace_id, goal.span_id if root else span_id))
        parent = trace.set_span_in_context(trace.INVALID_SPAN if root else trace.NonRecordingSpan(goal))
        return self._tracer.start_span(
            name, parent, attributes=attributes, links=links, start_time=began_ms * NS_PER_MS
        )

    def _goal_context(self, goal_id: str) -> trace.SpanContext:
        """Derives the goal's own span. A sampler goes by the trace's id, so every process keeps the same goals."""
        trace_id = _number(16, goal_id)
        is_kept = (
            self.provider.sampler.should_sample(None, trace_id, "goal").decision is sampling.Decision.RECORD_AND_SAMPLE
        )
        return trace.SpanContext(trace_id, _number(8, goal_id, "goal"), False, trace.TraceFlags(is_kept))


def _end(span: trace.Span, at_ns: int, trouble: str | None) -> None:
    if trouble:
        span.set_status(trace.StatusCode.ERROR, trouble)
    span.end(at_ns)


def _links(traceparent: str) -> list[trace.Link]:
    found = trace.get_current_span(TraceContextTextMapPropagator().extract({"traceparent": traceparent}))
    return [trace.Link(found.get_span_context())] if found.get_span_context().is_valid else []


def _attempt_id(goal_id: str, run: int, step_id: str, step: StepState) -> int:
    return _number(8, goal_id, run, step_id, step.started_at_ms, step.attempt)


def _number(size_bytes: int, *parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:size_bytes])


def _exporters() -> Iterator[SpanExporter]:
    protocol = os.getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.getenv("OTEL_EXPORTER_OTLP_PROTOCOL")
    installed = entry_points(group="opentelemetry_traces_exporter")
    for asked in (os.getenv("OTEL_TRACES_EXPORTER") or "otlp").split(","):
        name = asked.strip()
        if name == "otlp":
            name = "otlp_proto_grpc" if protocol == "grpc" else "otlp_proto_http"
        if name not in installed.names:
            raise LookupError(f"the exporter `{name}` is not installed")
        yield installed[name].load()()
