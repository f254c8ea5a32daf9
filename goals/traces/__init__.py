"""OpenTelemetry traces: one for each goal, with a span for each command and each attempt at a step.

A goal outlives any process, so no span is held open. Ids are derived from the goal, and a span is sent once it is over.
The SDK is imported only if the environment asks for traces.
"""

import logging
import os
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from goals.traces.sending import Spans

_ASKING = ("OTEL_TRACES_EXPORTER", "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")

# The `traceparent` of the request that this thread is answering.
caller: ContextVar[str] = ContextVar("caller", default="")

logger = logging.getLogger(__name__)


@cache
def spans() -> "Spans | None":
    """Returns this process's maker of spans, if traces are on."""
    is_off = os.getenv("OTEL_SDK_DISABLED", "").lower() == "true" or os.getenv("OTEL_TRACES_EXPORTER") == "none"
    if is_off or not any(map(os.getenv, _ASKING)):
        return None
    try:
        from goals.traces.sending import Spans

        return Spans()
    except (ImportError, LookupError, ValueError) as error:
        logger.warning("No traces are sent: %s. They need the extra `outlast[traces]`.", error)
        return None
