"""Making customers, and keeping each case with its own."""

from collections.abc import Collection

from django.db import connection
from django.db.models import Exists, OuterRef

from goals.kernel import customers
from goals.kernel import events as e
from goals.kernel.ledger import Ledger, Who
from goals.kernel.state import State
from goals.mail.addresses import key_of
from goals.models import Case, Customer
from goals.models.customers import new_customer_id
from goals.store import sql
from goals.store.reading import StoredGoal
from goals.store.rows import Columns, GoalKeys
from goals.store.sql import Writes
from orchestrations.clock import now_ms


def find_or_make(workspace_pk: int, address: str, name: str = "") -> Customer:
    """Finds the customer at an address, or makes one. The name is given only to a customer who has none."""
    writes = Writes()
    case_columns(writes, workspace_pk, Who(address, customers.one_line(name)))
    writes.send()
    found: Customer = Customer.objects.get(workspace=workspace_pk, address=key_of(address))
    return found


def case_columns(writes: Writes, workspace_pk: int, who: Who) -> Columns:
    """Adds the writes that make or name a customer, and returns the columns that make a case theirs.

    The shared lock keeps an erasure from missing this case, and makes no other case of theirs wait.
    """
    if not who.address:
        return {"customer_address": "", "customer_name": who.name}
    address, share = key_of(who.address), " FOR KEY SHARE" if connection.vendor == "postgresql" else ""
    theirs = "workspace_id = %s AND address = %s"
    making = f"""
        INSERT INTO goals_customer (customer_id, workspace_id, address, name, created_at_ms) SELECT %s, %s, %s, %s, %s
        WHERE NOT EXISTS (SELECT 1 FROM goals_customer WHERE {theirs}{share}) ON CONFLICT DO NOTHING
    """
    writes.add(making, [new_customer_id(), workspace_pk, address, who.name, now_ms(), workspace_pk, address])
    if who.name:  # anyone can forge a sender, so a later mail renames nobody
        naming = f"UPDATE goals_customer SET name = %s WHERE {theirs} AND name = ''"
        writes.add(naming, [who.name, workspace_pk, address])
    return {"customer_address": address, "customer_name": ""}


def changed_columns(writes: Writes, keys: GoalKeys, state: State, ledger: Ledger) -> Columns:
    """Returns the case's columns if this command may have changed its customer. Any other costs no statement."""
    if ledger.introduction is None and not any(_may_change(entry.event) for entry in ledger.entries):
        return {}
    turn = StoredGoal(keys, state).view()
    turn.ledger = ledger
    who = ledger.introduction or customers.who(turn)
    if not isinstance(ledger.entries[0].event, e.Started):
        _leave(keys, key_of(who.address))
    return case_columns(writes, keys.workspace_pk, who)


def _may_change(event: e.Event) -> bool:
    if isinstance(event, e.Started):
        return event.case is not None and event.case.details.generation == 1
    return isinstance(event, e.DetailsChanged) and "requester" in (event.change, *event.parts)


def _leave(keys: GoalKeys, new_address: str) -> None:
    ((old_address,),) = sql.run("SELECT customer_address FROM goals_case WHERE id = %s", [keys.case_pk])
    if old_address not in ("", new_address):
        forget_unless_needed(keys.workspace_pk, [old_address], [keys.case_pk or 0])


def forget_unless_needed(workspace_pk: int, of_addresses: Collection[str], leaving_pks: Collection[int]) -> None:
    """Deletes those of these customers whom nobody has edited, and who have no case but the ones that are leaving.

    One who is locked is getting a new case.
    """
    unedited = Customer.objects.filter(workspace=workspace_pk, address__in=of_addresses, edited_at_ms=None)
    locked = list(unedited.select_for_update(skip_locked=True).values_list("pk", flat=True))
    cases = Case.objects.filter(workspace=workspace_pk, customer_address=OuterRef("address"))
    Customer.objects.filter(~Exists(cases.exclude(pk__in=leaving_pks)), pk__in=locked).delete()


def fill_in(keys: GoalKeys, state: State) -> None:
    """Gives a case from an earlier format its customer."""
    if Case.objects.filter(pk=keys.case_pk or 0, customer_address="", customer_name="").exists():
        turn, writes = StoredGoal(keys, state).view(), Writes()
        who = customers.who(turn)
        if not who.name and (first := turn.messages([1])):
            who = Who(who.address, customers.introduced_by(first[0], who.address).name)
        writes.update("goals_case", keys.case_pk or 0, case_columns(writes, keys.workspace_pk, who))
        writes.send()
