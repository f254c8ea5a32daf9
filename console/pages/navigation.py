"""The links in the sidebar and in the settings. An entry shows to those whose role allows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from django.urls import reverse

from console.accounts.first_start import DEMO_SLUG
from console.pages.attention.bell import unread
from console.pages.attention.views import count as count_needs
from console.pages.phrases import capped
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role


@dataclass(frozen=True, slots=True)
class Entry:
    label: str
    url_name: str
    icon: str
    group: str = ""
    role: Role = Role.VIEWER
    # It runs for every page and after every change, so it is one indexed query that stops past COUNT_SHOWN.
    # In the sidebar it may go by the workspace and the role, but not by the person: viewers share it.
    counter: Callable[[Caller], int] | None = None
    workspace: str = ""  # the slug of the only one that shows it


SIDEBAR = [
    Entry("Queue", "queue", "inbox"),
    Entry("Needs attention", "attention", "hand", counter=count_needs),
    Entry("Customers", "customers", "users"),
    Entry("Goals", "goals", "target"),
    Entry("Reports", "reports", "chart-column"),
    Entry("Orchestrations", "orchestrations", "network", "Library"),
    Entry("Workflows", "workflows", "workflow", "Library"),
    Entry("Schedules", "schedules", "calendar", "Library"),
    Entry("Articles", "articles", "book-open", "Library"),
    Entry("Saved replies", "saved_replies", "message-square", "Library"),
    Entry("Write as a customer", "demo_customer", "message-square", "Demo", Role.OPERATOR, workspace=DEMO_SLUG),
]

BELL = Entry("Notifications", "notifications", "bell", counter=unread)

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
    Entry("Your signature", "settings_signature", "pencil", "You", Role.OPERATOR),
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
        url = reverse(entry.url_name)
        found.append(Link(entry, url, current=f"{path}/".startswith(f"{url.rstrip('/')}/")))
    return found


def counts(caller: Caller, among: Sequence[Entry]) -> dict[str, str]:
    """Works out what to show beside each entry that has a counter, by URL name."""
    entries = [link.entry for link in links(among, caller)]
    return {entry.url_name: capped(entry.counter(caller)) for entry in entries if entry.counter}
