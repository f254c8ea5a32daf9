"""Deletes goals and cases whole. The caller holds their locks, in a transaction."""

from collections.abc import Collection

from django.db.models import Q, QuerySet

from goals.deliveries.models import Delivery, Destination
from goals.live import topics, wakes
from goals.mail import erased
from goals.models import Case, Goal, Receipt
from goals.reports import keeping
from goals.store import customers
from goals.webhooks.models import IncomingDelivery
from orchestrations.tenancy import audit
from orchestrations.tenancy.models import Workspace


def remove_cases(workspace_pk: int, case_pks: Collection[int]) -> None:
    cases = Case.objects.filter(pk__in=case_pks)
    _tell_of_scenarios(workspace_pk, cases)
    erased.remember(workspace_pk, case_pks)
    goals = Goal.objects.filter(case__in=case_pks)
    while ids := dict(goals.order_by("pk").select_for_update().values_list("pk", "goal_id")):
        remove_goals(workspace_pk, ids.keys())
        # Their children had input from the case. They are looked for only now, since one may have been starting.
        goals = Goal.objects.filter(parent_id__in=ids.values())
    Receipt.objects.filter(owner__in=cases.values("case_id")).delete()
    customers.forget_unless_needed(workspace_pk, set(cases.values_list("customer_address", flat=True)), case_pks)
    cases.only("pk").delete()


def scenarios_of(cases: QuerySet[Case], *, untied: bool) -> list[tuple[str, str]]:
    """Lists the scenarios that were made from these cases, each after its orchestration's name."""
    way = "untied_scenarios" if untied else "scenarios"
    return list(cases.filter(**{f"{way}__isnull": False}).values_list("orchestration__name", f"{way}__scenario_id"))


def _tell_of_scenarios(workspace_pk: int, cases: QuerySet[Case]) -> None:
    """Records each scenario that goes with its case, and so guards nothing any more, and each that outlives it."""
    lines = {
        False: "Deleted the scenario {1} of “{0}” with its case",
        True: "Kept the untied scenario {1} of “{0}”, whose case is gone",
    }
    for untied, line in lines.items():
        for names in scenarios_of(cases, untied=untied):
            audit.record(Workspace(pk=workspace_pk), audit.OUTLAST, line.format(*names))


def remove_goals(workspace_pk: int, goal_pks: Collection[int]) -> None:
    """Deletes goals. Most of their rows go by cascade. Those named here know a goal only by its public id."""
    goals = Goal.objects.filter(pk__in=goal_pks)
    ids = goals.values("goal_id")
    woken = [topics.workspace(workspace_pk), *map(topics.goal, goals.values_list("goal_id", flat=True))]
    Receipt.objects.filter(owner__in=ids).delete()

    outgoing = Delivery.objects.filter(destination__workspace=workspace_pk, goal_id__in=ids)
    # A receiver's refusal may quote what it was sent.
    quoting = Destination.objects.filter(workspace=workspace_pk, error__in=outgoing.exclude(error="").values("error"))
    quoting.update(error="The last delivery failed.")
    outgoing.delete()

    incoming = IncomingDelivery.objects.filter(trigger__workspace=workspace_pk)
    taken = incoming.filter(goal_id__in=ids)
    incoming.filter(Q(goal_id__in=ids) | Q(duplicate_of__in=taken.values("delivery_id"))).only("pk").delete()

    keeping.forget(goal_pks)
    goals.only("pk").delete()
    wakes.wake_on_commit(*woken)
