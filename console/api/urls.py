from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path, re_path
from ninja import NinjaAPI
from ninja import errors as ninja_errors
from ninja.openapi.schema import OpenAPISchema

from console.api import (
    articles,
    cases,
    changes,
    connections,
    customers,
    definitions,
    deliveries,
    goal_controls,
    goals,
    holds,
    http,
    orchestrations,
    rehearsals,
    reports,
    runs,
    saved_replies,
    schedules,
    tasks,
    webhooks,
    workflows,
)
from console.api.answers import operations
from console.database import releases
from console.mcp import routes as mcp


class _Api(NinjaAPI):
    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        description = super().get_openapi_schema(**options)
        operations.describe(description)
        return description


api = _Api(
    title="Outlast",
    version="1",
    description="Times are milliseconds since 1970 UTC. An error is `{error, detail}`. A 2xx on a write is committed.",
    auth=http.Bearer(),
    parser=http.StrictJson(),
    urls_namespace="api",
)
for raised in (Exception, ninja_errors.HttpError, ninja_errors.ValidationError, ninja_errors.AuthenticationError):
    api.exception_handler(raised)(http.answer_exception)

# Paths are tried in turn, so the busiest come first.
api.add_router("/goals", goals.router, tags=["goals"])
api.add_router("/goals", goal_controls.router, tags=["goals"])
api.add_router("/tasks", tasks.router, tags=["tasks"])
api.add_router("/cases", "console.api.mail.router", tags=["cases"])  # first, or `mail` would be a case's id
api.add_router("/cases", cases.router, tags=["cases"])
api.add_router("/automations/v2", runs.router, tags=["runs"])
api.add_router("/automations/v2", workflows.router, tags=["workflows"])
api.add_router("/automations/v2", webhooks.router, tags=["webhooks"])
api.add_router("/webhooks", webhooks.callbacks, tags=["webhooks"])
api.add_router("/orchestrations", orchestrations.router, tags=["orchestrations"])
api.add_router("/orchestrations", rehearsals.router, tags=["orchestrations"])
api.add_router("/orchestrations", changes.router, tags=["orchestrations"])
api.add_router("/schedules", schedules.router, tags=["schedules"])
api.add_router("/definitions", definitions.router, tags=["orchestrations"])
api.add_router("/connections", connections.router, tags=["connections"])
api.add_router("", customers.router, tags=["customers"])
api.add_router("/articles", articles.router, tags=["articles"])
api.add_router("/saved-replies", saved_replies.router, tags=["saved replies"])
api.add_router("/reports", reports.router, tags=["reports"])
api.add_router("/hold", holds.router, tags=["system"])
api.add_router("", deliveries.router, tags=["deliveries"])
api.add_router("", mcp.router, tags=["mcp"])


@api.get("/global/health", auth=None, tags=["system"])
def health(request: HttpRequest) -> HttpResponse:
    """Answers `{"ready": true}` when the database does, and no newer release has upgraded it."""
    releases.require_current()
    return http.answer({"ready": True})


urlpatterns = [
    re_path(r"^api/?$", http.not_found),
    path("api/", api.urls),
    re_path(r"^api/", http.not_found),
]
