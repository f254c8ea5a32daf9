"""Mailboxes that cannot take mail, accounts that must be connected again and blocked mail, for Needs attention."""

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.urls import reverse

from console.pages.attention.items import Item, Source
from console.pages.customers import blocked
from goals.mail import mailboxes, refusals
from goals.mail.models import BlockedMail, MailAccount, Mailbox, RefusedDelivery
from goals.mail.oauth import accounts
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Workspace

KIND = "mailbox"


def _failing(caller: Caller) -> QuerySet[Mailbox]:
    """Lists the failing mailboxes, but for those whose account's own item says why."""
    has_refused = Exists(RefusedDelivery.objects.filter(mailbox=OuterRef("pk")))
    failing = mailboxes.all_of(caller.workspace).filter(Q(failing_since_ms__isnull=False) | has_refused, enabled=True)
    return failing.filter(account__failing_since_ms__isnull=True)


def _counts(caller: Caller, most: int) -> dict[str, int]:
    boxes, denied = (rows.order_by().values("pk") for rows in (_failing(caller), accounts.in_trouble(caller.workspace)))
    has_blocked_mail = Exists(BlockedMail.objects.filter(workspace=OuterRef("pk")))
    one_for_all = Workspace.objects.filter(has_blocked_mail, pk=caller.workspace.pk).order_by().values("pk")
    return {KIND: boxes.union(denied, one_for_all, all=True)[:most].count()}


def _items(caller: Caller, kind: str, most: int) -> list[Item]:
    if kind not in ("", KIND):
        return []
    is_admin = caller.actor.at_least(Role.ADMIN)
    items = [_mailbox(box, is_admin=is_admin) for box in _failing(caller).order_by("failing_since_ms")[:most]]
    items += [_account(account, is_admin=is_admin) for account in accounts.in_trouble(caller.workspace)]
    items += blocked.items(caller, KIND)
    return sorted(items, key=lambda item: item.since_ms)[:most]


def _mailbox(box: Mailbox, *, is_admin: bool) -> Item:
    refused = None if box.error else refusals.of(box).last()
    error = refused.reason if refused else box.error
    return Item(
        id=box.mailbox_id,
        kind=KIND,
        since_ms=refused.first_at_ms if refused else box.failing_since_ms or 0,
        title=f"Some mail has not come in from {box.name}" if refused else f"No mail is coming in from {box.name}",
        url=reverse("mailbox", args=[box.mailbox_id]) if is_admin else reverse("attention"),
        about=box.orchestration.name,
        detail=error if is_admin else f"{error} An admin can change its settings.",
        retry=box.mailbox_id if box.is_imap else "",
    )


def _account(account: MailAccount, *, is_admin: bool) -> Item:
    return Item(
        id=account.account_id,
        kind=KIND,
        since_ms=account.failing_since_ms or 0,
        title=f"Mail is waiting until {account.provider.label} is connected again",
        url=reverse("mail_account", args=[account.account_id]) if is_admin else reverse("attention"),
        about=account.username,
        detail=account.error if is_admin else f"An admin can do that under Settings, Mailboxes. {account.error}",
        template="mail/reconnect.html" if is_admin else "",
    )


SOURCE = Source(_counts, _items, mailboxes.poll_soon)
