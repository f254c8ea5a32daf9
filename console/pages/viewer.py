"""What the browser says of its owner in cookies: a time zone and a theme."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone

from orchestrations.spec.calendar import zone_names

ZONE_COOKIE = "outlast_zone"
THEME_COOKIE = "outlast_theme"

_View = Callable[[HttpRequest], HttpResponseBase]


def zone_middleware(get_response: _View) -> _View:
    """Makes the viewer's zone Django's current one, for times shown and times typed."""

    def in_zone(request: HttpRequest) -> HttpResponseBase:
        name = request.COOKIES.get(ZONE_COOKIE)
        with timezone.override(name if name and name in zone_names() else None):
            return get_response(request)

    return in_zone


def theme_of(request: HttpRequest | None) -> str:
    chosen = request.COOKIES.get(THEME_COOKIE, "") if request else ""
    return chosen if chosen in ("light", "dark") else "system"
