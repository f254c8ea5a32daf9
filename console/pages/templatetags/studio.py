"""The tabs of an orchestration's pages."""

from django import template
from django.urls import NoReverseMatch, reverse

from orchestrations.models import Orchestration
from orchestrations.tenancy.actor import Role

register = template.Library()

_TABS = (
    ("Design", "studio", Role.VIEWER),
    ("Rehearse", "rehearse", Role.VIEWER),
    ("Backtest", "backtest", Role.VIEWER),
    ("Versions", "versions", Role.VIEWER),
    ("Upgrade", "upgrade", Role.OPERATOR),
)


def _url(name: str, orchestration: Orchestration) -> str:
    try:
        return reverse(name, kwargs={"orchestration_id": orchestration.slug})
    except NoReverseMatch:
        return ""


@register.inclusion_tag("studio/header.html", takes_context=True)
def studio_header(context: template.Context, orchestration: Orchestration) -> dict[str, object]:
    """The current tab is the one that the context names as `tab`, or else the view's own URL name."""
    actor = context["caller"].actor
    current = context.get("tab") or context["request"].resolver_match.url_name
    tabs = [(label, _url(name, orchestration), name == current) for label, name, role in _TABS if actor.at_least(role)]
    can_publish = actor.at_least(Role.ADMIN) and not orchestration.archived and current != "publish"
    can_start = actor.at_least(Role.SERVICE) and orchestration.latest_version and current != "start_goal"
    return {
        "orchestration": orchestration,
        "tabs": [tab for tab in tabs if tab[1]],
        "publish_url": can_publish and _url("publish", orchestration),
        "start_url": can_start and _url("start_goal", orchestration),
    }
