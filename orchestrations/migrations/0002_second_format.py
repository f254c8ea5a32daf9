"""Brings orchestrations, their versions and stored workflows to format 2."""

from typing import Any

from django.db import migrations, models

from orchestrations.columns import AddColumns


def settle_bare_steps(apps: Any, _: Any) -> None:
    """Keeps a published step with only an objective what it was at the moment of the upgrade."""
    with_a_model = apps.get_model("tenancy", "Connection").objects.filter(is_default=True).values("workspace_id")
    versions = apps.get_model("orchestrations", "Version").objects
    versions.filter(orchestration__workspace_id__in=with_a_model).update(default_model=True)


class Migration(migrations.Migration):
    dependencies = [("orchestrations", "0001_initial"), ("tenancy", "0002_second_format")]

    operations = [
        AddColumns("orchestration", applied_digest=models.TextField(db_default="", default="")),
        AddColumns("storedworkflow", applied_digest=models.TextField(db_default="", default="")),
        AddColumns(
            "version",
            format=models.IntegerField(db_default=1),
            default_model=models.BooleanField(db_default=False),
            failed_scenarios=models.TextField(db_default="", default=""),
            override_reason=models.TextField(db_default="", default=""),
        ),
        migrations.CreateModel(
            name="StudioRecord",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("document", models.TextField()),
                ("edit_ids", models.JSONField(default=list)),
                (
                    "orchestration",
                    models.OneToOneField(
                        null=True, on_delete=models.CASCADE, related_name="+", to="orchestrations.orchestration"
                    ),
                ),
                (
                    "workflow",
                    models.OneToOneField(
                        null=True, on_delete=models.CASCADE, related_name="+", to="orchestrations.storedworkflow"
                    ),
                ),
            ],
        ),
        migrations.RunPython(settle_bare_steps),
    ]
