"""Tags and filters for the case page."""

from django import template
from django.utils.safestring import SafeString, mark_safe

from console.pages.customers.of_case import Whose
from goals.answering import markdown
from goals.queries.conversation import PAGE_MESSAGES
from orchestrations.spec.durations import HOUR_MS, MINUTE_MS, format_duration

register = template.Library()
register.filter("as_markdown", markdown.from_plain)


@register.filter
def reply_html(text: str) -> SafeString:
    return mark_safe(markdown.html_of(text))  # noqa: S308 - nh3 has cleaned it


@register.filter
def name_of(whose: Whose | None, author: str | None) -> str:
    """Gives the customer's name for a message from their address, and nothing for any other."""
    return whose.name if whose and author and author.lower() == whose.address else ""


@register.filter
def work_time(ms: int) -> str:
    """Words business time in hours and minutes. 40 such hours are a week, and "1 d 16 h" would hide that."""
    if abs(ms) < MINUTE_MS:
        return format_duration(ms // 1_000 * 1_000 or ms)
    hours, minutes = divmod(round(abs(ms) / MINUTE_MS), HOUR_MS // MINUTE_MS)
    parts = [f"{amount} {unit}" for amount, unit in ((hours, "h"), (minutes, "min")) if amount]
    return ("−" if ms < 0 else "") + " ".join(parts)


@register.simple_tag(takes_context=True)
def message_url(context: template.Context, seq: int) -> str:
    """Links to a message on this page of the conversation, or to the page that has it."""
    if context["first_seq"] <= seq <= context["through_seq"]:
        return f"#message-{seq}"
    query = context["request"].GET.copy()
    query["through"] = str(seq + PAGE_MESSAGES // 2)
    return f"?{query.urlencode()}#message-{seq}"
