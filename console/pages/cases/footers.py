"""What other parts of the product show under a message, such as how a reply's delivery stands."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from django.utils.module_loading import import_string
from django.utils.safestring import SafeString

from goals.kernel.case_state import Message
from goals.queries import GoalView

# Given a page of one case's messages, it returns markup by `seq`, in a fixed number of queries.
# In a replay, `view.now_ms` is the moment shown and `view.state.cursor` is behind `view.stored.state.cursor`.
Footer: TypeAlias = Callable[[GoalView, Sequence[Message]], Mapping[int, SafeString]]

# The dotted path of each.
FOOTERS: list[str] = ["console.pages.deliveries.replies.footers", "console.intake.mail.pages.messages.footers"]


def footers_of(view: GoalView, messages: Sequence[Message]) -> dict[int, list[SafeString]]:
    found: dict[int, list[SafeString]] = {}
    for path in FOOTERS:
        footer: Footer = import_string(path)
        for seq, markup in footer(view, messages).items():
            found.setdefault(seq, []).append(markup)
    return found
