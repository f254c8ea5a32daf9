"""The parts of a goal that any page can show. docs/pages.md lists them."""

from django import template
from django.template.loader import render_to_string
from django.templatetags.static import static
from django.utils.html import format_html
from django.utils.safestring import SafeString

from console.pages import badges
from console.pages.goals import why as sentence
from console.pages.goals.controls import Control
from console.pages.goals.drawing import Drawing
from console.pages.goals.timeline import Timeline
from goals.kernel.turn import Turn

register = template.Library()


def _part(name: str, outer: template.Context, /, **context: object) -> SafeString:
    return render_to_string(f"goals/{name}.html", {"frozen_at_ms": outer.get("frozen_at_ms"), **context})


@register.simple_tag
def goal_assets() -> SafeString:
    return format_html(
        '<link rel="stylesheet" href="{}"><script src="{}" type="module"></script>',
        static("css/goals.css"),
        static("js/timeline.js"),
    )


@register.simple_tag(takes_context=True)
def why(context: template.Context, view: Turn) -> SafeString:
    return _part("why", context, why=sentence.why(view, context.get("frozen_at_ms")))


@register.simple_tag(takes_context=True)
def action_buttons(context: template.Context, control: Control, size: str = "") -> SafeString:
    return _part("action_buttons", context, control=control, offered=[control, *control.companions], size=size)


@register.simple_tag(takes_context=True)
def action_row(context: template.Context, control: Control, brief: bool = False) -> SafeString:
    return _part("action_row", context, control=control, brief=brief, shows_many_items=context.get("shows_many_items"))


@register.simple_tag(takes_context=True)
def graph(context: template.Context, drawing: Drawing) -> SafeString:
    return _part("graph", context, drawing=drawing, sprite=static(badges.SPRITE))


def _address(context: template.Context) -> str:
    """Returns the page's query without its cursor, ready to have one added."""
    request = context.get("request")
    query = request.GET.copy() if request else None
    if query is not None:
        query.pop("cursor", None)
    return f"?{query.urlencode()}&" if query else "?"


@register.simple_tag(takes_context=True)
def timeline(context: template.Context, shown: Timeline) -> SafeString:
    return _part("timeline", context, t=shown, address=_address(context), sprite=static(badges.SPRITE))


@register.simple_tag(takes_context=True)
def history(context: template.Context, shown: Timeline) -> SafeString:
    return _part("history", context, t=shown, address=_address(context))
