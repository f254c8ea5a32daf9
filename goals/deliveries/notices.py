"""Puts a notification into words, for a mail or a chat room."""

import html
import re

from django.conf import settings
from msgspec import Struct

from goals.deliveries.models import Contact, MailServer
from goals.kernel.events import Notified
from goals.kernel.state import State
from goals.mail.letters import Letter, plain_address
from orchestrations.tenancy.models import Membership

TITLE_CHARS = 150
CHAT_CHARS = 1_500
HEADINGS = ("Notification", "Escalation")

# Where a chat program would see a mention, a channel, a Markdown link, a URL or a bare domain.
_LIVE = re.compile(r"(?<=[@#~\]])|(?<=:)(?=\S)|(?<=\w\.)(?=\w)")
_ZERO_WIDTH_SPACE = "\u200b"


class Notice(Struct, frozen=True):
    to: str
    title: str  # the case's subject or the goal's objective, which anyone may have written
    text: str
    path: str
    escalation: bool = False
    token: str = ""  # for a mail's Message-ID, which is the same at each attempt

    @property
    def link(self) -> str:
        return f"{settings.PUBLIC_URL}{self.path}" if settings.PUBLIC_URL else ""

    @property
    def heading(self) -> str:
        return HEADINGS[self.escalation]


def title_of(subject: str) -> str:
    return " ".join(subject.split())[:TITLE_CHARS]


def notice_of(state: State, event: Notified) -> Notice:
    title, path = state.objective, f"/goals/{state.goal_id}"
    if state.case:
        details = state.case.details
        title, path = details.subject or details.key, f"/cases/{details.case_id}"
    return Notice(event.to, title_of(title), event.text, path, event.escalation)


def for_chat(notice: Notice) -> dict[str, object]:
    audience = f" for {_inert(notice.to)}" if notice.to else ""
    lines = [f"*{notice.heading}{audience}:* {_inert(notice.title)}", _inert(notice.text[:CHAT_CHARS])]
    if notice.link:
        lines.append(f"<{notice.link}|Open in Outlast>")
    return {"text": "\n".join(lines), "unfurl_links": False, "unfurl_media": False}


def _inert(text: str) -> str:
    """Keeps text from becoming a mention or a link. Escaping stops only the first, since chats link what they spot."""
    return html.escape(_LIVE.sub(_ZERO_WIDTH_SPACE, text), quote=False)


def for_mail(notice: Notice, address: str, server: MailServer) -> Letter:
    """Writes the mail. Its Message-ID names its case or goal, by which an erasure finds what has come back of it."""
    own_id = ".".join(filter(None, [notice.token, notice.path.rpartition("/")[2]]))
    return Letter(
        to=address,
        subject=f"{notice.heading}: {notice.title}",
        text="\n\n".join(filter(None, [notice.text, notice.title, notice.link])),
        message_id=f"{own_id}@{server.from_address.rpartition('@')[2]}",
        from_address=server.from_address,
        from_name=server.from_name,
        auto_submitted="auto-generated",
    )


def addresses_of(members: list[Membership]) -> dict[int, str]:
    """Returns each member's address for this workspace, or else the account's. Those with neither are left out."""
    contacts = Contact.objects.filter(membership__in=members, address__isnull=False)
    chosen = dict(contacts.values_list("membership", "address"))
    found = {one.pk: chosen.get(one.pk, plain_address(one.user.email or one.user.username)) for one in members}
    return {pk: address for pk, address in found.items() if address}
