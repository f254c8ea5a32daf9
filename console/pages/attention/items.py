"""What a source of items for Needs attention gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from orchestrations.tenancy.access import Caller


@dataclass(frozen=True)
class Kind:
    label: str
    icon: str
    tone: str


KINDS = {
    "approval": Kind("Approvals", "hand", "warning"),
    "held": Kind("Held steps", "circle-pause", "warning"),
    "draft": Kind("Drafts", "pencil", "info"),
    "customer": Kind("Customers", "message-square", "accent"),
    "task": Kind("Tasks", "list-checks", "info"),
    "failed": Kind("Failed steps", "circle-x", "danger"),
    "uncertain": Kind("Uncertain effects", "circle-question-mark", "warning"),
    "outage": Kind("Services down", "plug", "warning"),
    "delivery": Kind("Failed deliveries", "send", "danger"),
    "budget": Kind("Spent budgets", "gauge", "warning"),
    "stuck": Kind("Stuck", "route", "violet"),
    "mailbox": Kind("Mailboxes", "mail", "danger"),
    "schedule": Kind("Schedules", "calendar", "danger"),
}


@dataclass(frozen=True)
class Item:
    id: str  # for its row: the same at every refresh, and unlike any other item's
    kind: str  # one of KINDS
    since_ms: int
    title: str
    url: str  # where to look closer
    about: str = ""  # the case or goal, in words
    detail: str = ""  # such as the error
    retry: str = ""  # what its source's `retry` takes. With it, the row has a Retry button and can be retried in bulk.
    template: str = ""  # for anything more in the row. It sees `item`.
    context: Mapping[str, object] = field(default_factory=dict)
    has_buttons: bool = False  # its template draws them, Retry included


@dataclass(frozen=True)
class Source:
    # How many items of each kind it has. It runs for every page and after every change, so it is one indexed query,
    # and may stop counting at the number given.
    counts: Callable[[Caller, int], Mapping[str, int]]
    # Its oldest items, up to the number given, of one kind or ("") of all.
    items: Callable[[Caller, str, int], list[Item]]
    # Tries one again, or raises a `Refusal`. The text has been through a browser: check the workspace and the role.
    # If the item stopped again at once, it says how, such as "failed again".
    retry: Callable[[Caller, str], str | None] | None = None
