"""Marks moments up for the browser, where static/js/time-words.js puts them into words as time passes."""

from datetime import datetime
from enum import StrEnum

from django.utils import dateformat, timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from orchestrations.spec.calendar import moment_at


class Style(StrEnum):
    RELATIVE = "relative"  # 5 min ago, in 2 h
    CALENDAR = "calendar"  # Tue 14:00, 26 Jan 14:00
    COUNTDOWN = "countdown"  # 1 h 30 min left, 12 min overdue
    EXACT = "exact"  # Tue 5 Jan 2027, 14:00:00 (Europe/Berlin)


def time_element(at_ms: int, style: Style, frozen_at_ms: int | None = None) -> SafeString:
    """Writes a `<time>` that holds a plain date until the browser words it, from now or from `frozen_at_ms`."""
    return format_html(
        '<time datetime="{}" data-time="{}"{}>{}</time>',
        moment_at(at_ms).isoformat(timespec="milliseconds"),
        style,
        "" if frozen_at_ms is None else format_html(' data-frozen-at-ms="{}"', frozen_at_ms),
        plain_date(at_ms),
    )


def plain_date(at_ms: int) -> str:
    return dateformat.format(local(at_ms), "j M Y H:i")


def local(at_ms: int) -> datetime:
    return timezone.localtime(moment_at(at_ms))
