"""Tells a person on a case about their colleagues: who else is there, and whom a note has not reached."""

import re
from typing import Any

from django.http import HttpResponse
from django.template.defaultfilters import truncatechars
from django.utils.html import format_html_join
from django.utils.text import get_text_list
from django.views.decorators.http import require_GET

from console.accounts.guard import PageRequest, signed_in
from console.pages import live
from console.pages.responses import refused
from goals.live import presence
from goals.queries import mentions
from orchestrations.tenancy.access import Caller

NAMES_SHOWN = 4

_SIGN = re.compile(rf"([\w-]{{1,32}}) (\w{{1,32}}) (\d{{1,9}}) ({'|'.join(presence.DOINGS)})", re.ASCII)
_WORDS = {
    "reply": ("is typing a reply", "are typing a reply"),
    "note": ("is typing a note", "are typing a note"),
    "open": ("also has this case open", "also have this case open"),
}


@require_GET
@signed_in()
def present(request: PageRequest) -> HttpResponse:
    """Takes a tab's sign of life. That comes in a header, so all cases have one address and share their rounds."""
    if (given := _SIGN.fullmatch(request.headers.get("Presence", ""))) is None:
        return refused("The header `Presence` needs a case, a tab, a number and what the tab is doing.", 400)
    doing: Any = given[4]
    sign = presence.Sign(
        request.caller.workspace.pk, given[1], request.caller.actor.name, given[2], int(given[3]), doing
    )

    def draw() -> str:
        others = presence.exchange(sign)
        groups = {doing: [name for name in others if others[name] == doing] for doing in _WORDS}
        lines = (
            (doing, f"{_listed(names)} {_WORDS[doing][len(names) > 1]}") for doing, names in groups.items() if names
        )
        return format_html_join("", '<span class="is-{}">{}</span>', lines)

    return live.redrawable(request, draw)


def unreached_by(caller: Caller, note: str) -> str:
    """Says which of a note's mentions told nobody, or nothing if all did."""
    found = mentions.in_note(caller.workspace.pk, note)
    unknown, unable = ([f"@{name}" for name in names] for names in (found.unknown, found.unable))
    said = [f"Nobody in this workspace is called {_listed(unknown, 'or')}."] if unknown else []
    said += [f"{_listed(unable)} cannot open this case."] if unable else []
    return " ".join(["The note is added, but not everyone was told.", *said]) if said else ""


def _listed(names: list[str], last_word: str = "and") -> str:
    shown = names if len(names) <= NAMES_SHOWN else [*names[: NAMES_SHOWN - 1], f"{len(names) - NAMES_SHOWN + 1} more"]
    return str(get_text_list([truncatechars(name, 60) for name in shown], last_word))
