"""Switches notifications by mail on and off."""

from goals.deliveries.models import Delivery, Destination, Kind
from orchestrations.tenancy.models import Workspace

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
