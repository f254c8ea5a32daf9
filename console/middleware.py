"""Keeps the cost of sessions, CSRF and page headers away from the API."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.urls import resolve


class ApiShortcut:
    """Sends an API request straight to its view. It has no session, so a cookie can never authorise it."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.through_page_middleware = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        path = request.path_info
        if path == "/api/docs" or not (path == "/api" or path.startswith("/api/")):
            return self.through_page_middleware(request)
        match = request.resolver_match = resolve(path)
        response: HttpResponseBase = match.func(request, *match.args, **match.kwargs)
        return response
