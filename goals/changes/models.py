import json

from django.conf import settings
from django.db import models

from orchestrations.models import Orchestration
from orchestrations.spec.scenario import Scenario


class StoredScenario(models.Model):
    """A scenario with an id, or else one person's own, which expects nothing."""

    orchestration = models.ForeignKey(Orchestration, models.CASCADE, db_index=False, related_name="+")
    scenario_id = models.CharField(max_length=256, default="")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    document = models.TextField()
    applied_digest = models.TextField(default="")  # of what a file last made of it
    # The case whose words it holds, and with which it is erased. An admin may untie it.
    case = models.ForeignKey("goals.Case", models.CASCADE, null=True, related_name="scenarios")
    untied_from = models.ForeignKey("goals.Case", models.SET_NULL, null=True, related_name="untied_scenarios")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["orchestration", "scenario_id"], condition=models.Q(user=None), name="one_scenario_per_id"
            ),
            models.UniqueConstraint(fields=["orchestration", "user"], name="one_own_scenario_per_person"),
        ]

    @property
    def scenario(self) -> Scenario:
        return Scenario.stored(json.loads(self.document))


class LiveBacktest(models.Model):
    """Counts what a backtest that asks the model has cost. It holds nothing of any case."""

    orchestration = models.ForeignKey(Orchestration, models.CASCADE, db_index=False, related_name="+")
    key = models.TextField()
    limit_nano_usd = models.BigIntegerField()
    spent_nano_usd = models.BigIntegerField(default=0)
    set_aside_nano_usd = models.BigIntegerField(default=0)  # for requests that are under way, or were cut off
    tokens = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            # A second press must draw on the limit of the first.
            models.UniqueConstraint(fields=["orchestration", "key"], name="one_live_backtest_for_a_key")
        ]
