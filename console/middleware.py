"""What happens to a request before Django's own middleware sees it."""

from collections.abc import Callable
from functools import lru_cache

from django.http import HttpRequest, HttpResponseBase
from django.urls import resolve

from console.api.http import method_not_allowed
from orchestrations.spec.documents import storable

# A monitor calls these by whatever address the process has, which no list of hosts could hold.
FOR_MACHINES = ("/api", "/metrics", "/healthz")

_resolve = lru_cache(maxsize=64)(resolve)  # the busiest routes have no id in them


class ApiShortcut:
    """Sends an API request straight to its view, with no session, so a cookie can never authorise it."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.through_page_middleware = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        path = request.path_info
        if path == "/api/docs" or not (path in FOR_MACHINES or path.startswith("/api/")):
            return self.through_page_middleware(request)
        match = request.resolver_match = _resolve(path)
        response: HttpResponseBase = match.func(request, *match.args, **match.kwargs)
        return method_not_allowed(request, response["Allow"]) if response.status_code == 405 else response


class StorableUrls:
    """Reads U+0000 in a path or a query as U+FFFD, as in a body, since PostgreSQL would refuse it."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        request.path_info = storable(request.path_info)
        request.META["QUERY_STRING"] = request.META.get("QUERY_STRING", "").replace("%00", "%EF%BF%BD")
        return self.get_response(request)
