"""Where the heartbeat and the logs learn what this process does: around each request, each task and each worker."""

import logging
import re
import time
from collections.abc import Callable
from typing import Any

from celery import Task, signals
from django.http import HttpRequest, HttpResponseBase

from console.health.heartbeat import heartbeat
from console.logs import current_path
from goals import traces
from goals.store.logs import current_goal

_GOAL_IN_PATH = re.compile(r"/goals/(goal-[\w-]{1,32})(?:/|$)", re.ASCII)

logger = logging.getLogger("console.requests")


class Requests:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        started_ns = time.perf_counter_ns()
        named = _GOAL_IN_PATH.search(request.path_info)
        current_goal.set(named[1] if named else "")
        current_path.set(request.path_info)
        traces.caller.set(request.META.get("HTTP_TRACEPARENT", ""))
        response = self.get_response(request)
        took_us, status = (time.perf_counter_ns() - started_ns) // 1000, response.status_code
        heartbeat.count("requests", f"{status // 100}xx")
        heartbeat.count("request_us", by=took_us)
        if logger.isEnabledFor(logging.INFO) and request.resolver_match:
            # The pattern and not the path, which can hold a secret or a customer's words.
            route = f"/{request.resolver_match.route}"
            fields = {"method": request.method, "route": route, "status": status, "duration_ms": took_us // 1000}
            logger.info("Answered a request", extra=fields)
        return response


@signals.task_prerun.connect
def forget_the_last_goal(**_: object) -> None:
    current_goal.set("")


@signals.task_postrun.connect
def count_task(task: "Task[Any, Any]", state: str | None, **_: object) -> None:
    if state == "IGNORED":  # it had expired
        return
    heartbeat.count("tasks", task.name)
    if state != "SUCCESS":
        heartbeat.count("task_failures", task.name)
    elif task.name == "goals.sweep":
        heartbeat.swept()
