import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True
    dependencies = [("orchestrations", "0001_initial"), ("tenancy", "0001_initial")]
    operations = [
        migrations.CreateModel(
            name="Case",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("case_id", models.CharField(max_length=32)),
                ("key", models.TextField()),
                ("status", models.CharField(db_default="open", max_length=8)),
                ("subject", models.TextField(blank=True, db_default="")),
                ("priority", models.CharField(db_default="normal", max_length=8)),
                ("assignee", models.TextField(blank=True, db_default="")),
                ("escalated_to", models.TextField(blank=True, db_default="")),
                ("unanswered", models.IntegerField(db_default=0)),
                ("last_seq", models.IntegerField(db_default=0)),
                ("is_escalated", models.BooleanField(db_default=False)),
                ("due_at_ms", models.BigIntegerField(db_default=2**62)),
                ("at_risk_at_ms", models.BigIntegerField(null=True)),
                ("updated_at_ms", models.BigIntegerField(db_default=0)),
                (
                    "orchestration",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="orchestrations.orchestration"
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="tenancy.workspace"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Goal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("goal_id", models.CharField(max_length=32)),
                ("standalone", models.BooleanField(default=False)),
                ("start_key", models.TextField(null=True)),
                ("start_digest", models.CharField(blank=True, max_length=64)),
                ("retained_from_cursor", models.BigIntegerField(default=1)),
                ("fault", models.TextField(blank=True)),
                ("state", models.TextField()),
                ("cursor", models.BigIntegerField()),
                ("version", models.IntegerField()),
                ("status", models.CharField(max_length=16)),
                ("title", models.TextField()),
                ("node_id", models.TextField()),
                ("automation_id", models.TextField(blank=True)),
                ("created_at_ms", models.BigIntegerField()),
                ("updated_at_ms", models.BigIntegerField()),
                ("attention_since_ms", models.BigIntegerField(null=True)),
                ("needs", models.TextField(blank=True, db_default="")),
                (
                    "case",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="generations",
                        to="goals.case",
                    ),
                ),
                (
                    "orchestration",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="orchestrations.orchestration"
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="tenancy.workspace"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "owner", "route", "key", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("owner", models.CharField(max_length=32)),
                ("route", models.CharField(max_length=40)),
                ("key", models.TextField()),
                ("body", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "case", "attachment_id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("attachment_id", models.CharField(max_length=32)),
                ("name", models.TextField()),
                ("content_type", models.TextField()),
                ("content", models.BinaryField()),
                (
                    "case",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attachments",
                        to="goals.case",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "goal", "cursor", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("cursor", models.BigIntegerField()),
                ("at_ms", models.BigIntegerField()),
                ("actor", models.TextField(blank=True)),
                ("name", models.CharField(max_length=40)),
                ("body", models.TextField()),
                (
                    "goal",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="goals.goal",
                    ),
                ),
            ],
            options={"abstract": False},
        ),
        migrations.CreateModel(
            name="Due",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "goal", "kind", "number", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("kind", models.CharField(max_length=8)),
                ("number", models.IntegerField()),
                ("at_ms", models.BigIntegerField()),
                ("queue", models.TextField(blank=True)),
                ("ready", models.BooleanField()),
                ("sweep_at_ms", models.BigIntegerField(null=True)),
                ("failures", models.IntegerField(default=0)),
                (
                    "workspace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tenancy.workspace",
                    ),
                ),
                (
                    "goal",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="goals.goal",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "case", "seq", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("seq", models.IntegerField()),
                ("type", models.TextField()),
                ("created_at_ms", models.BigIntegerField()),
                ("author", models.TextField(null=True)),
                ("text", models.TextField(blank=True)),
                ("payload", models.TextField(blank=True)),
                ("attachments", models.TextField(blank=True)),
                ("sent_at_ms", models.BigIntegerField(null=True)),
                ("automatic", models.BooleanField()),
                ("size_bytes", models.IntegerField()),
                ("answered_by", models.IntegerField(null=True)),
                ("dismissed_at_ms", models.BigIntegerField(null=True)),
                ("goal_pk", models.BigIntegerField()),
                ("cursor", models.BigIntegerField()),
                (
                    "case",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="goals.case",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Notification",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("cursor", models.BigIntegerField()),
                ("to", models.TextField(blank=True)),
                ("text", models.TextField()),
                ("escalation", models.BooleanField()),
                ("created_at_ms", models.BigIntegerField()),
                (
                    "goal",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="goals.goal",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="tenancy.workspace"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Record",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "goal", "kind", "number", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("kind", models.CharField(max_length=8)),
                ("number", models.IntegerField()),
                ("cursor", models.BigIntegerField()),
                ("automation_id", models.TextField(blank=True)),
                ("created_at_ms", models.BigIntegerField()),
                ("body", models.TextField()),
                (
                    "goal",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="goals.goal",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Snapshot",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "goal", "cursor", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("cursor", models.BigIntegerField()),
                ("state", models.TextField()),
                (
                    "goal",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="goals.goal",
                    ),
                ),
            ],
            options={"abstract": False},
        ),
        migrations.CreateModel(
            name="Value",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "goal", "digest", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("digest", models.CharField(max_length=32)),
                ("json", models.TextField()),
                (
                    "goal",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="goals.goal",
                    ),
                ),
            ],
            options={"abstract": False},
        ),
        migrations.AddField(
            model_name="case",
            name="goal",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="goals.goal",
            ),
        ),
        migrations.AddIndex(
            model_name="goal", index=models.Index(fields=["workspace", "id"], name="goals_newest_first")
        ),
        migrations.AddIndex(
            model_name="goal",
            index=models.Index(condition=models.Q(("case__isnull", False)), fields=["case"], name="goals_of_a_case"),
        ),
        migrations.AddIndex(
            model_name="goal",
            index=models.Index(
                condition=models.Q(("attention_since_ms__isnull", False)),
                fields=["workspace", "attention_since_ms"],
                name="goals_needing_attention",
            ),
        ),
        migrations.AddConstraint(
            model_name="goal", constraint=models.UniqueConstraint(fields=("goal_id",), name="one_goal_per_id")
        ),
        migrations.AddConstraint(
            model_name="goal",
            constraint=models.UniqueConstraint(fields=("orchestration", "start_key"), name="one_goal_per_start_key"),
        ),
        migrations.AddIndex(
            model_name="due",
            index=models.Index(
                condition=models.Q(("sweep_at_ms__isnull", False)), fields=["sweep_at_ms"], name="due_for_the_sweep"
            ),
        ),
        migrations.AddIndex(
            model_name="due",
            index=models.Index(
                condition=models.Q(("queue", ""), _negated=True),
                fields=["workspace", "queue", "ready", "at_ms"],
                name="due_in_a_queue",
            ),
        ),
        migrations.AddIndex(
            model_name="case", index=models.Index(fields=["workspace", "id"], name="cases_newest_first")
        ),
        migrations.AddConstraint(
            model_name="case", constraint=models.UniqueConstraint(fields=("case_id",), name="one_case_per_id")
        ),
        migrations.AddConstraint(
            model_name="case",
            constraint=models.UniqueConstraint(fields=("orchestration", "key"), name="one_case_per_key"),
        ),
        migrations.AddIndex(
            model_name="message", index=models.Index(fields=["case", "type", "seq"], name="messages_of_a_type")
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("answered_by__isnull", False)),
                fields=["case", "answered_by"],
                name="messages_answered",
            ),
        ),
        migrations.AddIndex(
            model_name="notification", index=models.Index(fields=["workspace", "id"], name="notifications_newest_first")
        ),
        migrations.AddConstraint(
            model_name="notification",
            constraint=models.UniqueConstraint(fields=("goal", "cursor"), name="one_notification_per_event"),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(
                condition=models.Q(("kind", "run")),
                fields=["automation_id", "created_at_ms"],
                name="runs_of_a_workflow",
            ),
        ),
        migrations.CreateModel(
            name="BellItem",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "membership", "notification", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("is_read", models.BooleanField()),
                (
                    "membership",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tenancy.membership",
                    ),
                ),
                (
                    "notification",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="goals.notification",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SearchText",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("terms", models.TextField(blank=True)),
            ],
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("status", "open")), fields=["workspace", "due_at_ms", "id"], name="cases_open"
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("status", "open")),
                fields=["workspace", "assignee", "due_at_ms", "id"],
                name="cases_of_someone",
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("unanswered__gt", 0)),
                fields=["workspace", "due_at_ms", "id"],
                name="cases_unanswered",
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("is_escalated", True)),
                fields=["workspace", "due_at_ms", "id"],
                name="cases_escalated",
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("at_risk_at_ms__isnull", False)),
                fields=["workspace", "at_risk_at_ms"],
                name="cases_at_risk",
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("status", "closed")),
                fields=["workspace", "updated_at_ms", "id"],
                name="cases_closed",
            ),
        ),
        migrations.AddField(
            model_name="searchtext",
            name="case",
            field=models.ForeignKey(
                db_constraint=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="goals.case"
            ),
        ),
        migrations.AddIndex(
            model_name="bellitem",
            index=models.Index(condition=models.Q(("is_read", False)), fields=["membership"], name="bell_items_unread"),
        ),
    ]
