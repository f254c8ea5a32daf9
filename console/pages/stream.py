"""The stream that tells a browser when to look again. It carries no data: each page re-reads what it shows."""

from django.contrib.auth import get_user
from django.http import HttpRequest
from django.views.decorators.http import require_GET

from console.accounts.guard import PageRequest, session_caller, signed_in
from console.server.responses import EndOfStream, EventStream, Pace, ServerEvent

PACE = Pace(gap_s=1 / 3, floor_s=15)


@require_GET
@signed_in()
def changes(request: PageRequest) -> EventStream:
    viewer = _viewer(request)

    def poll() -> list[ServerEvent]:
        if not viewer or _viewer(_read_anew(request)) != viewer:
            raise EndOfStream
        return [ServerEvent("changed", viewer)]

    return EventStream([f"workspace:{request.caller.workspace.pk}"], poll, pace=PACE)


def _viewer(request: HttpRequest) -> str | None:
    """The same as the page's `data-viewer`."""
    caller = session_caller(request)
    return f"{caller.workspace.pk}:{request.user.pk}" if caller else None


def _read_anew(request: HttpRequest) -> HttpRequest:
    """A request with the same cookie, since the first one remembers its session and user."""
    fresh = HttpRequest()
    fresh.session = type(request.session)(request.session.session_key)
    fresh.user = get_user(fresh)
    return fresh
