import secrets

from django.db import models
from django.db.models import Q

from orchestrations.clock import now_ms
from orchestrations.tenancy.models import Workspace, WorkspaceQuerySet


def new_customer_id() -> str:
    return f"customer-{secrets.token_hex(10)}"


class Customer(models.Model):
    """Someone who has cases. Each of those holds this address in `customer_address`."""

    customer_id = models.CharField(max_length=32, default=new_customer_id)
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+", db_index=False)
    address = models.TextField()  # as `goals.mail.addresses.key_of` writes it
    name = models.TextField(blank=True, db_default="")
    fields = models.TextField(db_default="{}")  # JSON
    notes = models.TextField(blank=True, db_default="")
    blocked_at_ms = models.BigIntegerField(null=True)
    created_at_ms = models.BigIntegerField(default=now_ms)
    edited_at_ms = models.BigIntegerField(null=True)  # one whom nobody has edited goes with their last case

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["customer_id"], name="one_customer_per_id"),
            # However many first cases race, they make one customer.
            models.UniqueConstraint(fields=["workspace", "address"], name="one_customer_per_address"),
        ]
        indexes = [
            models.Index(fields=["workspace", "id"], name="customers_newest_first"),
            models.Index(
                fields=["workspace", "id"], condition=Q(blocked_at_ms__isnull=False), name="customers_blocked"
            ),
        ]

    def __str__(self) -> str:
        return self.name or self.address
