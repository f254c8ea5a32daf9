"""Moments in words, in the viewer's zone. static/js/time-words.js says the same in the browser, as time passes."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum

from django.utils import dateformat, timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from orchestrations import clock
from orchestrations.spec.durations import DAY_MS, HOUR_MS, MINUTE_MS, format_duration

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Style(StrEnum):
    RELATIVE = "relative"  # 5 min ago, in 2 h
    CALENDAR = "calendar"  # Tue 14:00, 26 Jan 14:00
    COUNTDOWN = "countdown"  # 1 h 30 min left, 12 min overdue
    EXACT = "exact"  # Tue 5 Jan 2027, 14:00:00 (Europe/Berlin)


def time_element(at_ms: int, style: Style, frozen_at_ms: int | None = None) -> SafeString:
    """It keeps up with the clock in the browser, unless it is told from `frozen_at_ms`."""
    return format_html(
        '<time datetime="{}" title="{}" data-time="{}"{}>{}</time>',
        (EPOCH + timedelta(milliseconds=at_ms)).isoformat(timespec="milliseconds"),
        _exact(at_ms),
        style,
        "" if frozen_at_ms is None else format_html(' data-frozen-at-ms="{}"', frozen_at_ms),
        in_words(at_ms, style, clock.now_ms() if frozen_at_ms is None else frozen_at_ms),
    )


def in_words(at_ms: int, style: Style, now_ms: int) -> str:
    match style:
        case Style.RELATIVE:
            return _relative(at_ms, now_ms)
        case Style.CALENDAR:
            return _calendar(at_ms, now_ms)
        case Style.COUNTDOWN:
            return _countdown(at_ms - now_ms)
        case Style.EXACT:
            return _exact(at_ms)


def local(at_ms: int) -> datetime:
    return timezone.localtime(EPOCH + timedelta(milliseconds=at_ms))


def _relative(at_ms: int, now_ms: int) -> str:
    distance_ms = abs(at_ms - now_ms)
    if distance_ms >= 30 * DAY_MS:
        return dateformat.format(local(at_ms), "j M Y")
    if -MINUTE_MS < at_ms - now_ms < 2_000:  # a browser's clock can be a moment behind the server's
        return "just now"
    span = format_duration(distance_ms, units=1 if distance_ms < HOUR_MS or at_ms < now_ms else 2)
    return f"in {span}" if at_ms > now_ms else f"{span} ago"


def _calendar(at_ms: int, now_ms: int) -> str:
    at, now = local(at_ms), local(now_ms)
    # A bare weekday is read as the next one, so of the past only yesterday gets one.
    if -1 <= (at.date() - now.date()).days <= 5:
        return dateformat.format(at, "D H:i")
    return dateformat.format(at, "j M H:i" if at.year == now.year else "j M Y H:i")


def _countdown(left_ms: int) -> str:
    distance_ms = abs(left_ms) // 1_000 * 1_000
    if not distance_ms:
        return "due now"
    span = format_duration(distance_ms, units=1 if distance_ms < HOUR_MS else 2)
    return f"{span} left" if left_ms > 0 else f"{span} overdue"


def _exact(at_ms: int) -> str:
    return f"{dateformat.format(local(at_ms), 'D j M Y, H:i:s')} ({timezone.get_current_timezone_name()})"
