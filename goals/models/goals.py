from django.db import models
from django.db.models import Q

from orchestrations.models import Orchestration
from orchestrations.tenancy.models import Membership, Workspace, WorkspaceQuerySet

NO_GOAL = 0  # stands for null, which a primary key cannot hold

_LISTED = Q(standalone=False)
# Most goals that need attention are cases with a customer to answer, and none of those is stuck.
NEEDS_MORE_THAN_A_REPLY = Q(attention_since_ms__isnull=False) & (~Q(needs="customer") | ~Q(fault=""))


class Goal(models.Model):
    goal_id = models.CharField(max_length=32)
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    orchestration = models.ForeignKey(Orchestration, models.CASCADE, db_index=False)
    case = models.ForeignKey("goals.Case", models.CASCADE, null=True, related_name="generations", db_index=False)
    standalone = models.BooleanField(default=False)  # one workflow, run alone
    parent_id = models.CharField(max_length=32, null=True)  # noqa: DJ001 - the goal that started it, if one did
    start_key = models.TextField(null=True)  # noqa: DJ001 - null keeps it out of the unique index
    start_digest = models.CharField(max_length=64, blank=True)
    retained_from_cursor = models.BigIntegerField(default=1)
    fault = models.TextField(blank=True)  # why the engine keeps failing on this goal, if it does
    state = models.TextField()
    is_counted = models.BooleanField(db_default=False)  # as it stands, by `goals.reports.keeping`

    # Copied from the state, for lists.
    cursor = models.BigIntegerField()
    version = models.IntegerField()
    status = models.CharField(max_length=16)
    title = models.TextField()
    node_id = models.TextField()
    automation_id = models.TextField(blank=True)  # of the runs in the state
    run_at_ms = models.BigIntegerField(null=True)  # when the newest of them began
    created_at_ms = models.BigIntegerField()
    updated_at_ms = models.BigIntegerField()
    attention_since_ms = models.BigIntegerField(null=True)
    needs = models.TextField(blank=True, db_default="")  # the kind of each, with spaces between

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["goal_id"], name="one_goal_per_id"),
            # However many starts race under one key, they make one goal.
            models.UniqueConstraint(fields=["orchestration", "start_key"], name="one_goal_per_start_key"),
        ]
        indexes = [
            models.Index(fields=["workspace", "id"], name="goals_newest_first"),
            # None holds a column that every command changes, which would make PostgreSQL write to them all each time.
            models.Index(fields=["workspace", "status", "id"], condition=_LISTED, name="goals_by_status"),
            models.Index(fields=["orchestration", "status", "id"], condition=_LISTED, name="goals_of_an_orchestration"),
            models.Index(fields=["orchestration", "id"], condition=Q(is_counted=False), name="goals_to_count"),
            models.Index(
                fields=["workspace", "automation_id", "run_at_ms", "id"],
                condition=Q(run_at_ms__isnull=False),
                name="goals_at_a_workflow",
            ),
            models.Index(fields=["case"], condition=Q(case__isnull=False), name="goals_of_a_case"),
            models.Index(fields=["parent_id"], condition=Q(parent_id__isnull=False), name="goals_of_a_parent"),
            models.Index(
                fields=["workspace", "attention_since_ms"],
                condition=Q(attention_since_ms__isnull=False),
                name="goals_needing_attention",
            ),
            models.Index(
                fields=["workspace", "attention_since_ms"], condition=NEEDS_MORE_THAN_A_REPLY, name="goals_maybe_stuck"
            ),
        ]


class OfGoal(models.Model):
    goal = models.ForeignKey(Goal, models.CASCADE, db_index=False, db_constraint=False)

    class Meta:
        abstract = True

    @property
    def goal_pk(self) -> int:
        """Gives the goal's row number. Django stores it as `goal_id`, which everywhere else is the goal's public id."""
        return self.goal_id


class Event(OfGoal):
    pk = models.CompositePrimaryKey("goal", "cursor")
    cursor = models.BigIntegerField()
    at_ms = models.BigIntegerField()
    actor = models.TextField(blank=True)
    name = models.CharField(max_length=40)
    body = models.TextField()


class Snapshot(OfGoal):
    """The state at a cursor, so that a replay folds only the events since."""

    pk = models.CompositePrimaryKey("goal", "cursor")
    cursor = models.BigIntegerField()
    state = models.TextField()


class Record(OfGoal):
    """A finished run, wait or handoff."""

    pk = models.CompositePrimaryKey("goal", "kind", "number")
    kind = models.CharField(max_length=8)
    number = models.IntegerField()
    cursor = models.BigIntegerField()  # at which it became final
    # Null only until a goal from an earlier format or an import has been refreshed.
    workspace = models.ForeignKey(
        Workspace, models.DO_NOTHING, null=True, db_index=False, db_constraint=False, related_name="+"
    )
    automation_id = models.TextField(blank=True)  # of a run
    created_at_ms = models.BigIntegerField()
    body = models.TextField()

    class Meta:
        indexes = [
            models.Index(
                fields=["workspace", "automation_id", "created_at_ms"],
                condition=Q(kind="run"),
                name="runs_of_a_workflow",
            )
        ]


class Value(OfGoal):
    """JSON too large for the state. However often a goal passes it on, it is stored once."""

    pk = models.CompositePrimaryKey("goal", "digest")
    digest = models.CharField(max_length=32)
    json = models.TextField()


class Receipt(models.Model):
    """An idempotency key that has been used."""

    pk = models.CompositePrimaryKey("owner", "route", "key")
    owner = models.CharField(max_length=32)  # the id of a goal, or of a case
    route = models.CharField(max_length=40)
    key = models.TextField()
    body = models.TextField()


class Due(OfGoal):
    """Something to be done at a time: an entry of a goal's agenda or, under `NO_GOAL`, the next run of a routine."""

    pk = models.CompositePrimaryKey("goal", "kind", "number")
    kind = models.CharField(max_length=32)
    number = models.BigIntegerField()
    workspace = models.ForeignKey(Workspace, models.DO_NOTHING, db_index=False, db_constraint=False, related_name="+")
    at_ms = models.BigIntegerField()
    queue = models.TextField(blank=True)
    ready = models.BooleanField()
    sweep_at_ms = models.BigIntegerField(null=True)  # when a worker may take it; a task only if put off
    lane = models.TextField(db_default="")  # its kind and workspace and, for some kinds, its queue
    failures = models.IntegerField(default=0)  # in a row
    lease = models.TextField(blank=True, db_default="")  # of a routine or a running step
    leased_until_ms = models.BigIntegerField(db_default=0)

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["sweep_at_ms"], condition=Q(sweep_at_ms__isnull=False), name="due_for_the_sweep"),
            models.Index(fields=["lane", "sweep_at_ms"], condition=Q(sweep_at_ms__isnull=False), name="due_in_a_lane"),
            models.Index(
                fields=["workspace", "queue", "ready", "at_ms"], condition=~Q(queue=""), name="due_in_a_queue"
            ),
        ]


class Gate(models.Model):
    """Says when a service that has a limit, or has failed, may next be called."""

    pk = models.CompositePrimaryKey("workspace", "service")
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, db_constraint=False, related_name="+")
    service = models.TextField()  # a connection's name, or a host
    next_at_ms = models.BigIntegerField(db_default=0)
    failures = models.IntegerField(db_default=0)  # in a row
    failing_since_ms = models.BigIntegerField(null=True)
    easing_since_ms = models.BigIntegerField(null=True)
    error = models.TextField(db_default="")

    objects = WorkspaceQuerySet.as_manager()


class Occasion(models.TextChoices):
    """Why a notification is personal. Opening its case marks such a one as read."""

    ASSIGNMENT = "assignment"
    MENTION = "mention"
    MESSAGE = "message"


class Notification(OfGoal):
    id = models.BigAutoField(primary_key=True)
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    cursor = models.BigIntegerField()
    to = models.TextField(blank=True)  # a user or a team. One that matches nobody is for the workspace's admins.
    text = models.TextField()
    escalation = models.BooleanField()
    occasion = models.CharField(max_length=16, choices=Occasion, blank=True, db_default="")
    created_at_ms = models.BigIntegerField()

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["goal", "cursor"], name="one_notification_per_event")]
        indexes = [models.Index(fields=["workspace", "id"], name="notifications_newest_first")]


class BellItem(models.Model):
    """A notification as one of its recipients has it."""

    pk = models.CompositePrimaryKey("membership", "notification")
    membership = models.ForeignKey(Membership, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    notification = models.ForeignKey(Notification, models.CASCADE, related_name="+", db_constraint=False)
    is_read = models.BooleanField()

    class Meta:
        indexes = [models.Index(fields=["membership"], condition=Q(is_read=False), name="bell_items_unread")]


class RefreshedFormat(models.Model):
    """A data format for which all that is derived from the goals' states has been made again."""

    number = models.IntegerField(primary_key=True)
