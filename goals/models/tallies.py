"""What `goals.reports.keeping` derives from goals after their commands, so that no command pays for it."""

from django.db import models

from goals.models.goals import Goal
from orchestrations.models import Orchestration
from orchestrations.tenancy.models import Workspace


class Tally(models.Model):
    """What an orchestration's goals did in one span of time."""

    pk = models.CompositePrimaryKey("orchestration", "grouping", "span_ms", "start_ms")
    orchestration = models.ForeignKey(
        Orchestration, models.CASCADE, related_name="+", db_index=False, db_constraint=False
    )
    grouping = models.CharField(max_length=8, blank=True)  # by which it splits its cases, if it does
    span_ms = models.IntegerField()  # the row that has 0 is empty, and is the lock on the others
    start_ms = models.BigIntegerField()
    figures = models.TextField()  # JSON


class CountedGoal(models.Model):
    """A goal as it was last counted, with what it added to the tallies."""

    goal = models.OneToOneField(Goal, models.CASCADE, primary_key=True, related_name="+", db_constraint=False)
    workspace = models.ForeignKey(Workspace, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)
    cursor = models.BigIntegerField()
    retained_from_cursor = models.BigIntegerField()
    updated_at_ms = models.BigIntegerField()
    orchestration = models.ForeignKey(
        Orchestration, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False
    )
    case_pk = models.BigIntegerField()  # 0 if it has no case
    first_quarter = models.IntegerField()  # of its facts
    last_quarter = models.IntegerField()
    groups = models.TextField()  # JSON
    facts = models.TextField()  # JSON

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "updated_at_ms"], name="goals_counted_lately"),
            models.Index(
                fields=["orchestration", "case_pk", "goal", "first_quarter", "last_quarter"], name="goals_in_a_report"
            ),
        ]


class GoalTerms(models.Model):
    """The terms of a goal's title, key and subject. Deleting a row takes it out of the full-text index."""

    goal = models.OneToOneField(Goal, models.CASCADE, primary_key=True, related_name="+", db_constraint=False)
    terms = models.TextField(blank=True)
