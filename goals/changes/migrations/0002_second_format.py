"""Brings scenarios and backtests to format 2, where each saved script is a scenario."""

from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from orchestrations.spec import formats


def keep_scripts_as_scenarios(apps: Apps, _editor: BaseDatabaseSchemaEditor) -> None:
    scenarios = apps.get_model("changes", "StoredScenario").objects
    for row in apps.get_model("changes", "SavedScript").objects.values("orchestration_id", "user_id", "body"):
        formats.UPGRADES[1]["changes.savedscript"](row)
        scenarios.create(**row | {"id": None})


class Migration(migrations.Migration):
    dependencies = [
        ("changes", "0001_initial"),
        ("goals", "0003_second_format"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="LiveBacktest",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField()),
                ("limit_nano_usd", models.BigIntegerField()),
                ("spent_nano_usd", models.BigIntegerField(default=0)),
                ("set_aside_nano_usd", models.BigIntegerField(default=0)),
                ("tokens", models.BigIntegerField(default=0)),
                (
                    "orchestration",
                    models.ForeignKey(
                        db_index=False, on_delete=models.CASCADE, related_name="+", to="orchestrations.orchestration"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("orchestration", "key"), name="one_live_backtest_for_a_key")
                ]
            },
        ),
        migrations.CreateModel(
            name="StoredScenario",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("scenario_id", models.CharField(default="", max_length=256)),
                ("document", models.TextField()),
                ("applied_digest", models.TextField(default="")),
                (
                    "case",
                    models.ForeignKey(null=True, on_delete=models.CASCADE, related_name="scenarios", to="goals.case"),
                ),
                (
                    "orchestration",
                    models.ForeignKey(
                        db_index=False, on_delete=models.CASCADE, related_name="+", to="orchestrations.orchestration"
                    ),
                ),
                (
                    "untied_from",
                    models.ForeignKey(
                        null=True, on_delete=models.SET_NULL, related_name="untied_scenarios", to="goals.case"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True, on_delete=models.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("user", None)),
                        fields=("orchestration", "scenario_id"),
                        name="one_scenario_per_id",
                    ),
                    models.UniqueConstraint(fields=("orchestration", "user"), name="one_own_scenario_per_person"),
                ]
            },
        ),
        migrations.RunPython(keep_scripts_as_scenarios),
        migrations.DeleteModel("SavedScript"),
    ]
