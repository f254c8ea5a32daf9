import django.db.models.deletion
from django.db import migrations, models

import orchestrations.models


class Migration(migrations.Migration):
    initial = True
    dependencies = [("tenancy", "0001_initial")]
    operations = [
        migrations.CreateModel(
            name="Orchestration",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=orchestrations.models._new_key, max_length=16, primary_key=True, serialize=False
                    ),
                ),
                ("slug", models.CharField(max_length=300)),
                ("name", models.CharField(max_length=256)),
                ("document", models.TextField()),
                ("archived", models.BooleanField(default=False)),
                ("standalone", models.BooleanField(default=False)),
                ("latest_version", models.IntegerField(default=0)),
                ("created_at_ms", models.BigIntegerField()),
                ("updated_at_ms", models.BigIntegerField()),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="tenancy.workspace"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StoredWorkflow",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("automation_id", models.CharField(max_length=256)),
                ("document", models.TextField()),
                ("created_at_ms", models.BigIntegerField()),
                ("updated_at_ms", models.BigIntegerField()),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="tenancy.workspace"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.IntegerField()),
                ("document", models.TextField()),
                ("workflows", models.TextField()),
                ("note", models.TextField(blank=True)),
                ("published_by", models.TextField()),
                ("published_at_ms", models.BigIntegerField()),
                (
                    "orchestration",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="orchestrations.orchestration",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="orchestration",
            constraint=models.UniqueConstraint(fields=("workspace", "slug"), name="one_orchestration_per_id"),
        ),
        migrations.AddConstraint(
            model_name="storedworkflow",
            constraint=models.UniqueConstraint(fields=("workspace", "automation_id"), name="one_workflow_per_id"),
        ),
        migrations.AddConstraint(
            model_name="version",
            constraint=models.UniqueConstraint(fields=("orchestration", "number"), name="one_version_per_number"),
        ),
        migrations.CreateModel(
            name="WorkflowDraft",
            fields=[
                (
                    "workflow",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="draft",
                        serialize=False,
                        to="orchestrations.storedworkflow",
                    ),
                ),
                ("document", models.TextField()),
                ("base", models.TextField()),
                ("updated_at_ms", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="PastWorkflow",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("definition_hash", models.CharField(max_length=80)),
                ("document", models.TextField()),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="tenancy.workspace"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("workspace", "definition_hash"), name="one_workflow_per_hash")
                ]
            },
        ),
    ]
