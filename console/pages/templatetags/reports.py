"""Tags and filters for the reports page."""

from datetime import date
from urllib.parse import urlencode

from django import template
from django.template.defaultfilters import floatformat
from django.utils.html import format_html

register = template.Library()


@register.simple_tag(takes_context=True)
def figure(
    context: template.Context, shown: int | str, of_what: str, of: str = "", name: str = "", day: date | None = None
) -> str:
    """Writes a count or a text as a link to its cases. Nought, and a dash for no text, have none."""
    text = f"{shown:,}" if isinstance(shown, int) else shown or "–"
    if not shown:
        return text
    url, days = context["behind_url"], f"first={day}&last={day}" if day else context["period_query"]
    part = f"&{urlencode({'of': of, 'name': name})}" if of else ""
    return format_html('<a href="{}">{}</a>', f"{url}&{days}&figure={of_what}{part}", text)


@register.filter
def share(percent: float | None) -> str:
    return "" if percent is None else f"{floatformat(percent)}%"
