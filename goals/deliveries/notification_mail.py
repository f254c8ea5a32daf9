"""Switches notifications by mail on and off, for a workspace and for one person."""

from dataclasses import dataclass

from goals.deliveries import notices
from goals.deliveries.models import Contact, Delivery, Destination, Kind
from orchestrations.tenancy.models import Membership, Workspace

SWITCHED_OFF = "Notification mail was switched off before this was sent."


def switch(workspace: Workspace, *, on: bool) -> None:
    """Switches it, in the caller's transaction. What waited becomes dead letters, for an admin to decide on."""
    if on:
        Destination.objects.update_or_create(workspace=workspace, kind=Kind.MAIL, defaults={"is_on": True})
        return
    destination = Destination.objects.of(workspace).filter(kind=Kind.MAIL)
    destination.update(is_on=False)
    waiting = Delivery.objects.filter(destination__in=destination, due_at_ms__isnull=False)
    waiting.update(due_at_ms=None, error=SWITCHED_OFF)


@dataclass(frozen=True)
class Personal:
    """Says whether a member is mailed their assignments, their mentions and their customers' messages."""

    is_wanted: bool
    is_on_in_workspace: bool
    address: str | None


def personal(member: Membership) -> Personal:
    return Personal(
        Contact.objects.filter(membership=member, wants_personal_mail=True).exists(),
        Destination.objects.of(member.workspace).filter(kind=Kind.MAIL, is_on=True).exists(),
        notices.addresses_of([member]).get(member.pk),
    )


def choose_personal(member: Membership, *, wanted: bool) -> None:
    Contact.objects.update_or_create(membership=member, defaults={"wants_personal_mail": wanted})
