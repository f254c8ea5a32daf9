"""The components, as tags. docs/pages.md lists them, and templates/components/ has their markup."""

from django import template
from django.core.paginator import Page
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from console.pages import badges, times, values
from console.pages.phrases import words
from orchestrations.spec.durations import format_duration
from orchestrations.tenancy import members

register = template.Library()

register.simple_tag(badges.icon, name="icon")
register.simple_tag(badges.badge)
register.simple_tag(badges.status)
register.simple_tag(badges.priority)
register.simple_tag(badges.avatar)
register.filter(words)


def _component(name: str, /, **context: object) -> SafeString:
    return render_to_string(f"components/{name}.html", context)


def _number(value: object) -> int | None:
    """Returns an integer, or else None: a variable that a template cannot find arrives as an empty string."""
    return value if isinstance(value, int) else None


@register.simple_tag(takes_context=True)
def person(context: template.Context, name: str | None, nobody: str = "Unassigned") -> SafeString:
    """Shows a person, and marks a name that is nobody's in the workspace, such as that of someone who was removed."""
    request, badge = context.get("request"), badges.person(name, nobody)
    if not name or request is None or not hasattr(request, "caller"):
        return badge
    if not hasattr(request, "known_names"):
        request.known_names = members.known_names(request.caller.workspace)
    return (
        badge if name in request.known_names else format_html("{} {}", badge, badges.badge("Not a member", "warning"))
    )


@register.filter
def duration(ms: int | None, units: int = 5) -> str:
    return format_duration(ms, units=units) if isinstance(ms, int) else ""


@register.simple_tag(takes_context=True)
def when(context: template.Context, at_ms: int | None, style: str = "relative", frozen_at_ms: int | None = None) -> str:
    """Shows a time. With `frozen_at_ms` in the context, as in a replay, it is told from that moment."""
    if not isinstance(at_ms, int):
        return ""
    frozen = frozen_at_ms if isinstance(frozen_at_ms, int) else _number(context.get("frozen_at_ms"))
    return times.time_element(at_ms, times.Style(style), frozen)


@register.simple_tag(takes_context=True)
def show_value(context: template.Context, value: object) -> SafeString:
    fields = values.fields(value, _number(context.get("frozen_at_ms")))
    is_whole_text = isinstance(value, str) and len(value) <= values.TEXT_CHARS
    is_plain = is_whole_text or not value or isinstance(value, int | float)
    raw, whole = ("", True) if is_plain else values.raw_json(value)
    return _component("value", fields=fields, raw=raw, whole=whole)


@register.simple_tag
def meter(label: str, used: float, limit: float | None, text: str = "") -> SafeString:
    """Shows how much of a limit is used, or the amount alone if there is no limit."""
    has_limit = isinstance(limit, int | float)
    share = min(1.0, max(0.0, used / limit)) if limit else float(has_limit)
    tone = "danger" if share >= 1 else "warning" if share >= 0.8 else "accent"
    text = text or (f"{used:,} of {limit:,}" if has_limit else f"{used:,}")
    return _component("meter", label=label, text=text, tone=tone, has_limit=has_limit, percent=f"{share * 100:.1f}")


@register.simple_tag
def tab(label: str, url: str, current: object = False, count: int | str | None = None) -> SafeString:
    return format_html(
        '<a href="{}"{}>{}{}</a>',
        url,
        SafeString(' aria-current="page"' if current else ""),
        label,
        tab_count(count),
    )


def tab_count(count: int | str | None) -> str:
    return format_html(' <span class="count">{}</span>', count) if count else ""


@register.simple_tag
def copyable(id: str, name: str, text: str) -> SafeString:
    return _component("copyable", id=id, name=name, text=text)


@register.simple_tag
def search_box(label: str, value: str = "") -> SafeString:
    return _component("search_box", label=label, value=value)


@register.simple_tag(takes_context=True)
def pagination(
    context: template.Context,
    page: Page[object] | None = None,
    previous_url: str = "",
    next_url: str = "",
) -> SafeString:
    """Links to the neighbouring pages, given a page from Django's paginator or the URLs of a list with cursors."""
    summary = ""
    if isinstance(page, Page) and page.has_other_pages():
        query = context["request"].GET.copy()

        def url_of(number: int) -> str:
            query["page"] = str(number)
            return f"?{query.urlencode()}"

        previous_url = url_of(page.number - 1) if page.has_previous() else ""
        next_url = url_of(page.number + 1) if page.has_next() else ""
        summary = f"{page.start_index():,}–{page.end_index():,} of {page.paginator.count:,}"
    return _component("pagination", previous_url=previous_url, next_url=next_url, summary=summary)


@register.simple_block_tag
def page_header(content: str, title: str, subtitle: str = "", back_url: str = "", back_label: str = "Back") -> str:
    return _component(
        "page_header", content=content, title=title, subtitle=subtitle, back_url=back_url, back_label=back_label
    )


@register.simple_block_tag
def card(content: str, title: str = "", id: str = "") -> str:
    return _component("card", content=content, title=title, id=id)


@register.simple_block_tag
def callout(content: str, tone: str = "info", title: str = "", icon: str = "", alert: bool = False) -> str:
    icon = icon or badges.TONE_ICONS[tone]
    return _component("callout", content=content, tone=tone, title=title, icon_name=icon, alert=alert)


@register.simple_block_tag
def empty_state(content: str, title: str, icon: str = "inbox") -> str:
    return _component("empty_state", content=content, title=title, icon_name=icon)


@register.simple_block_tag
def menu(content: str, id: str, label: str, icon: str = "", icon_only: bool = False) -> str:
    return _component("menu", content=content, id=id, label=label, icon_name=icon, icon_only=icon_only)


@register.simple_block_tag
def dialog(content: str, id: str, title: str, wide: bool = False, opened: bool = False) -> str:
    return _component("dialog", content=content, id=id, title=title, wide=wide, opened=opened)


@register.simple_block_tag
def confirm(content: str, id: str, title: str, verb: str, url_name: str, *ids: str) -> str:
    """Shows a dialog that asks before a post which cannot be taken back."""
    return _component("confirm", content=content, id=id, title=title, verb=verb, url=reverse(url_name, args=ids))


@register.simple_block_tag(takes_context=True)
def bubble(
    context: template.Context, content: str, kind: str, author: str, at_ms: int, id: str = "", name: str = ""
) -> str:
    """Shows one message. `kind` is its type: `message`, `reply`, `note`, or the sender's own word."""
    author = author or ("Customer" if kind == "message" else "Outlast")
    return _component("bubble", content=content, kind=kind, author=author, name=name, time=when(context, at_ms), id=id)


@register.simple_block_tag(takes_context=True)
def engine_line(
    context: template.Context,
    content: str,
    at_ms: int | None = None,
    icon: str = "zap",
    tone: str = "neutral",
    id: str = "",
) -> str:
    return _component("engine_line", content=content, time=when(context, at_ms), icon_name=icon, tone=tone, id=id)
