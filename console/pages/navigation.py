"""The links in the sidebar and in the settings. An entry shows once its URL name exists, to those whose role allows."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.urls import NoReverseMatch, reverse
from django.utils.module_loading import import_string

from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role

COUNT_SHOWN = 99


@dataclass(frozen=True, slots=True)
class Entry:
    label: str
    url_name: str
    icon: str
    group: str = ""
    role: Role = Role.VIEWER
    # The dotted path of a function from a Caller to an int. It runs for every page and after every change,
    # so it should be one indexed query that stops counting past COUNT_SHOWN.
    counter: str = ""
    workspace: str = ""  # the slug of the only one that shows it


SIDEBAR = [
    Entry("Queue", "queue", "inbox"),
    Entry("Needs attention", "attention", "hand", counter="console.pages.attention.views.count"),
    Entry("Goals", "goals", "target"),
    Entry("Reports", "reports", "chart-column"),
    Entry("Orchestrations", "orchestrations", "network", "Library"),
    Entry("Workflows", "workflows", "workflow", "Library"),
    Entry("Write as a customer", "demo_customer", "message-square", "Demo", Role.OPERATOR, workspace="demo"),
]

BELL = Entry("Notifications", "notifications", "bell", counter="console.pages.attention.bell.unread")

SETTINGS = [
    Entry("Members", "settings_members", "user", "Workspace", Role.ADMIN),
    Entry("Teams", "settings_teams", "users", "Workspace", Role.ADMIN),
    Entry("API tokens", "settings_tokens", "key-round", "Workspace"),
    Entry("Audit log", "settings_audit", "scroll-text", "Workspace", Role.ADMIN),
    Entry("Connections", "settings_connections", "plug", "Workspace", Role.ADMIN),
    Entry("Retention", "settings_retention", "archive", "Workspace", Role.ADMIN),
    Entry("Webhook triggers", "settings_webhooks", "zap", "Channels", Role.ADMIN),
    Entry("Mailboxes", "settings_mailboxes", "mail", "Channels", Role.ADMIN),
    Entry("Outgoing mail", "settings_mail_out", "send", "Channels", Role.ADMIN),
    Entry("Notifications", "settings_notifications", "bell", "Channels", Role.ADMIN),
    Entry("Subscriptions", "settings_subscriptions", "webhook", "Channels", Role.ADMIN),
    Entry("System health", "settings_health", "heart-pulse", "Installation", Role.ADMIN),
    Entry("Your account", "settings_account", "shield-check", "You"),
]


@dataclass(frozen=True, slots=True)
class Link:
    entry: Entry
    url: str
    current: bool


def links(entries: Sequence[Entry], caller: Caller, path: str = "") -> list[Link]:
    found = []
    for entry in entries:
        if not caller.actor.at_least(entry.role) or entry.workspace not in ("", caller.workspace.slug):
            continue
        try:
            url = reverse(entry.url_name)
        except NoReverseMatch:
            continue
        found.append(Link(entry, url, current=f"{path}/".startswith(f"{url.rstrip('/')}/")))
    return found


def counts(caller: Caller) -> dict[str, str]:
    """What to show beside each entry that has a counter, by URL name."""
    shown = {}
    for link in links([*SIDEBAR, BELL], caller):
        if link.entry.counter:
            count = import_string(link.entry.counter)(caller)
            shown[link.entry.url_name] = f"{COUNT_SHOWN}+" if count > COUNT_SHOWN else str(count or "")
    return shown
