"""Creates schedules and their history."""

import json
from dataclasses import asdict
from typing import Any

from django.db import migrations, models

import goals.schedules.models
from orchestrations.spec import recurrence


def add_paused_schedules(apps: Any, _: object) -> None:
    """Gives a paused schedule to each workflow whose `schedule` was stored in format 1, where it had no effect."""
    rows = apps.get_model("orchestrations", "StoredWorkflow").objects.filter(document__contains='"schedule"')
    for row in rows:
        document = json.loads(row.document)
        if isinstance(rule := recurrence.of_tandem(document.get("schedule")), recurrence.Recurrence):
            apps.get_model("schedules", "Schedule").objects.create(
                workspace_id=row.workspace_id,
                workflow=row,
                name=document.get("name") or row.automation_id,
                **asdict(rule),
                **dict.fromkeys(("since_ms", "created_at_ms", "updated_at_ms"), row.updated_at_ms),
            )


class Migration(migrations.Migration):
    initial = True

    dependencies = [("orchestrations", "0002_second_format")]

    operations = [
        migrations.CreateModel(
            name="Schedule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "schedule_id",
                    models.CharField(default=goals.schedules.models.new_schedule_id, max_length=32, unique=True),
                ),
                ("name", models.CharField(max_length=256)),
                ("objective", models.TextField(blank=True)),
                ("metadata", models.TextField(default="null")),
                ("cron", models.CharField(blank=True, max_length=256)),
                ("every_ms", models.BigIntegerField(null=True)),
                ("timezone", models.CharField(default="UTC", max_length=256)),
                ("overlap", models.CharField(default="skip", max_length=8)),
                ("since_ms", models.BigIntegerField()),
                ("next_at_ms", models.BigIntegerField(null=True)),
                ("created_at_ms", models.BigIntegerField()),
                ("updated_at_ms", models.BigIntegerField()),
                (
                    "orchestration",
                    models.ForeignKey(
                        null=True, on_delete=models.CASCADE, related_name="+", to="orchestrations.orchestration"
                    ),
                ),
                (
                    "workflow",
                    models.OneToOneField(
                        null=True, on_delete=models.CASCADE, related_name="+", to="orchestrations.storedworkflow"
                    ),
                ),
                ("workspace", models.ForeignKey(on_delete=models.CASCADE, to="tenancy.workspace")),
            ],
        ),
        migrations.CreateModel(
            name="Occurrence",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at_ms", models.BigIntegerField()),
                ("count", models.BigIntegerField(default=1, null=True)),
                ("outcome", models.CharField(max_length=8)),
                ("reason", models.TextField(blank=True)),
                ("goal_id", models.CharField(blank=True, max_length=32)),
                ("run_by", models.TextField(blank=True)),
                (
                    "schedule",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="history", to="schedules.schedule"),
                ),
            ],
        ),
        migrations.RunPython(add_paused_schedules),
    ]
