"""Erases a customer, with all their cases."""

from django.db import transaction

from goals.desk import customers
from goals.kernel.refusals import GoalForbidden
from goals.live import wakes
from goals.mail import blocked
from goals.retention import erasure, scrubbing
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role


def erase_customer(caller: Caller, customer_id: str) -> tuple[int, bool]:
    """Erases a customer, counts their cases, and says whether that is all or SQLite's files are still to be scrubbed.

    Each case takes a transaction, and the customer goes last, so an erasure that is cut short can be asked for again.
    """
    if not caller.actor.at_least(Role.ADMIN):
        raise GoalForbidden("Only an admin can erase a customer.")
    customer = customers.get(caller.workspace, customer_id)
    theirs = customers.cases_of(caller.workspace, customer)
    row, count = customers.all_of(caller.workspace).filter(pk=customer.pk), theirs.count()
    while True:
        while case := theirs.first():
            erasure.erase(caller, case)
        with transaction.atomic():
            list(row.select_for_update())  # which waits for a case that is being opened
            if not theirs.exists():
                blocked.forget(blocked.all_of(caller.workspace).filter(customer=customer))
                row.delete()
                audit.record(caller.workspace, caller.actor.name, f"Erased the customer {customer_id}")
                wakes.wake_pages(caller.workspace.pk)
                scrubbing.call_for()
                break
    return count, scrubbing.scrub_if_quick()
