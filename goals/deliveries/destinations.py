"""Lets an admin manage subscriptions, chat rooms and notification mail."""

import base64
import secrets
from collections.abc import Mapping, Sequence
from typing import Annotated

import httpx
import msgspec
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from pydantic import Field

from goals.deliveries import backlog, feed, notification_mail, senders
from goals.deliveries.failures import DeliveryNotFound, InvalidSetting, Undelivered, require_admin, require_reachable
from goals.deliveries.models import Contact, Delivery, Destination, Kind
from goals.deliveries.notices import Notice
from goals.kernel.refusals import StateConflict
from goals.live import wakes
from goals.mail import servers
from goals.mail.replies import PATIENCE_MS
from orchestrations.clock import now_ms
from orchestrations.spec.shapes import Shape, Word
from orchestrations.tenancy import audit, vault
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.models import Membership, Workspace

MOST_OF_A_KIND = 20


class SubscriptionSettings(Shape):
    url: servers.Long
    events: Annotated[list[Word], Field(max_length=100)]  # names from `feed.GROUPS`
    name: Word = ""


def all_of(caller: Caller, kind: Kind) -> list[Destination]:
    require_admin(caller)
    return list(Destination.objects.of(caller.workspace).filter(kind=kind).order_by("pk"))


def find(caller: Caller, public_id: str, kind: Kind | None = None) -> Destination:
    require_admin(caller)
    found: Destination | None = Destination.objects.of(caller.workspace).filter(public_id=public_id).first()
    if found is None or kind not in (None, found.kind):
        raise DeliveryNotFound(f"There is no {kind or 'destination'} `{public_id}`.")
    return found


@transaction.atomic
def subscribe(caller: Caller, given: SubscriptionSettings) -> tuple[Destination, str]:
    """Makes a subscription, and returns it with its signing secret, which cannot be read again."""
    subscription, secret = _new(caller, Kind.SUBSCRIPTION), _new_secret()
    subscription.secret = vault.seal(secret)
    _describe(subscription, given)
    subscription.save()
    _record(caller, "Added", subscription)
    return subscription, secret


@transaction.atomic
def change(caller: Caller, subscription: Destination, given: SubscriptionSettings) -> None:
    """Changes a subscription. What is waiting goes to the new URL, at once."""
    rows = Destination.objects.filter(pk=subscription.pk)
    _describe(subscription, given)
    if rows.exclude(url=subscription.url).update(delivered_at_ms=None):  # nothing is known of the new receiver yet
        backlog.start_afresh(subscription, hurry=True)
    rows.update(name=subscription.name, url=subscription.url, events=subscription.events)
    _record(caller, "Changed", subscription)
    try_now(subscription)


@transaction.atomic
def replace_secret(caller: Caller, subscription: Destination) -> str:
    secret = _new_secret()
    Destination.objects.filter(pk=subscription.pk).update(secret=vault.seal(secret))
    _record(caller, "Replaced the secret of", subscription)
    return secret


@transaction.atomic
def add_chat(caller: Caller, name: str, url: str, audience: str) -> Destination:
    """Adds a chat room. Whoever has its URL can post to it, so all of the URL but the host is a secret."""
    chat = _new(caller, Kind.CHAT)
    require_reachable("url", url)
    chat.url, chat.secret, chat.audience = httpx.URL(url).host, vault.seal(url), audience
    chat.name = name or chat.url
    chat.save()
    _record(caller, "Added", chat)
    return chat


@transaction.atomic
def set_notification_mail(caller: Caller, addresses: Mapping[Membership, str], *, on: bool) -> None:
    """Sets who gets notifications by mail. A blank address leaves its member with the bell alone."""
    require_admin(caller)
    for member, address in addresses.items():
        checked = address and servers.checked_address(f"member_{member.pk}", address)
        Contact.objects.update_or_create(membership=member, defaults={"address": checked})
    audit.record(caller.workspace, caller.actor.name, "Changed who gets notifications by mail")
    notification_mail.switch(caller.workspace, on=on and bool(servers.server_of(caller.workspace.pk)))


def send_test(caller: Caller, destination: Destination, address: str = "") -> None:
    """Sends at once, past whatever waits, or raises `Undelivered`. If it gets through, what waits is tried too."""
    token = secrets.token_hex(16)
    if destination.kind == Kind.SUBSCRIPTION:
        body = feed.envelope("test", now_ms(), {"actor": caller.actor.name})
    else:
        text = f"{caller.actor.name} sent this to check that notifications arrive."
        body = msgspec.json.encode(Notice("", "A test from Outlast", text, "/", token=token)).decode()
    if destination.kind == Kind.MAIL:
        address = servers.checked_address("to", address)  # a slip of the hand says nothing of the mail server
    rows = Destination.objects.filter(pk=destination.pk)
    test = Delivery(event_id=f"test_{token}", body=body, address=address)
    try:
        senders.send(destination, test, servers.server_of(destination.workspace_id))
    except Undelivered as failure:
        rows.update(error=str(failure), failing_since_ms=Coalesce("failing_since_ms", now_ms()))
        wakes.wake_pages(destination.workspace_id)
        raise
    rows.update(delivered_at_ms=now_ms())
    backlog.start_afresh(destination, hurry=False)
    try_now(destination)


@transaction.atomic
def try_now(destination: Destination) -> None:
    """Tries what waits at once. With nothing to try, a destination that failed still shows as failing."""
    _lock(destination)
    if backlog.waiting(destination.pk).exists():
        backlog.start_afresh(destination, hurry=True)
        transaction.on_commit(lambda: backlog.hint([destination.pk]), robust=True)


def dead_letters(destination: Destination) -> QuerySet[Delivery]:
    rows: QuerySet[Delivery] = Delivery.objects.filter(destination=destination, due_at_ms=None)
    return rows.order_by("pk")


@transaction.atomic
def send_again(destination: Destination, event_ids: Sequence[str] | None = None) -> int:
    """Gives those dead letters, or all, another day. They keep their ids, and their order among themselves."""
    _lock(destination)
    count = _chosen(destination, event_ids).update(due_at_ms=now_ms(), since_ms=now_ms(), attempts=0, error="")
    try_now(destination)
    return count


@transaction.atomic
def discard(destination: Destination, event_ids: Sequence[str] | None = None) -> int:
    _lock(destination)
    wakes.wake_pages(destination.workspace_id)
    return _chosen(destination, event_ids).delete()[0]


@transaction.atomic
def discard_seen(destination: Destination, newest: int, count: int) -> int:
    """Discards the `count` dead letters that a page showed, up to the row `newest`, and none that has died since."""
    _lock(destination)
    seen = dead_letters(destination).filter(pk__lte=newest)
    if seen.count() > count:
        raise StateConflict("There are more dead letters now, so nothing was discarded.")
    wakes.wake_pages(destination.workspace_id)
    return seen.delete()[0]


@transaction.atomic
def remove(caller: Caller, destination: Destination) -> None:
    _lock(destination)
    _record(caller, "Removed", destination)
    wakes.wake_pages(destination.workspace_id)
    Destination.objects.filter(pk=destination.pk).delete()


def in_trouble(workspace: Workspace) -> QuerySet[Destination]:
    """Returns the destinations that have dead letters, or have long failed to take what waits for them."""
    theirs = Delivery.objects.filter(destination=OuterRef("pk"))
    stuck = Q(Exists(theirs.filter(due_at_ms__isnull=False)), failing_since_ms__lt=now_ms() - PATIENCE_MS)
    rows: QuerySet[Destination] = Destination.objects.of(workspace)
    return rows.filter(Exists(theirs.filter(due_at_ms=None)) | stuck).order_by("pk")


def _record(caller: Caller, did: str, destination: Destination) -> None:
    """Writes an audit line. Of an address it gives only the host, since the rest may be a secret."""
    if destination.kind == Kind.SUBSCRIPTION:
        what = f"the subscription “{destination.name}”, which goes to {httpx.URL(destination.url).host}"
    else:
        what = f"the chat room “{destination.name}”" if destination.kind == Kind.CHAT else "notifications by mail"
    audit.record(caller.workspace, caller.actor.name, f"{did} {what}")


def _chosen(destination: Destination, event_ids: Sequence[str] | None) -> QuerySet[Delivery]:
    return dead_letters(destination).filter(Q() if event_ids is None else Q(event_id__in=event_ids))


def _lock(destination: Destination) -> None:
    Destination.objects.select_for_update(no_key=True).filter(pk=destination.pk).first()


def _new(caller: Caller, kind: Kind) -> Destination:
    if len(all_of(caller, kind)) >= MOST_OF_A_KIND:
        raise InvalidSetting("url", f"A workspace can have {MOST_OF_A_KIND} of these. Remove one first.")
    return Destination(workspace=caller.workspace, kind=kind)


def _new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def _describe(subscription: Destination, given: SubscriptionSettings) -> None:
    url = given.url.strip()
    require_reachable("url", url)
    if unknown := set(given.events) - feed.GROUPS.keys():
        raise InvalidSetting("events", f"There is no `{min(unknown)}`. Choose from {', '.join(feed.GROUPS)}.")
    if not given.events:
        raise InvalidSetting("events", "Choose at least one.")
    subscription.url, subscription.name = url, given.name.strip() or httpx.URL(url).host
    subscription.events = [name for name in feed.GROUPS if name in given.events]
