"""Brings workspaces, their people and their connections to format 2."""

from typing import Any

from django.db import migrations, models

from orchestrations.columns import AddColumns

PRICES = ("input_micro_usd_per_million", "output_micro_usd_per_million")


def unstate_prices(apps: Any, _: Any) -> None:
    """Empties the prices of a model that has two zeroes, which stood for no prices in format 1."""
    apps.get_model("tenancy", "Connection").objects.filter(**dict.fromkeys(PRICES, 0)).update(**dict.fromkeys(PRICES))


class Migration(migrations.Migration):
    dependencies = [("tenancy", "0001_initial")]

    operations = [
        # The first release reads this column as it starts, so the new name keeps it off the database.
        # Every later release refuses a newer database by itself.
        migrations.AlterField("keyfingerprint", "fingerprint", models.CharField(db_column="digest", max_length=64)),
        AddColumns("workspace", held_since_ms=models.BigIntegerField(blank=True, null=True)),
        migrations.AddField(
            "workspace",
            "sign_in_rule",
            models.CharField(
                choices=[
                    ("any", "Any way of signing in"),
                    ("two-factor", "Two-factor"),
                    ("single-sign-on", "Single sign-on"),
                ],
                default="any",
                max_length=20,
            ),
        ),
        migrations.AddField("team", "former_names", models.JSONField(default=list)),
        AddColumns("membership", signature=models.TextField(blank=True, db_default="", default="")),
        AddColumns(
            "connection",
            dialect=models.CharField(db_default="", default="", max_length=20),
            extra_body=models.TextField(db_default="{}", default="{}"),
            known_tools=models.TextField(db_default="[]", default="[]"),
            cached_input_micro_usd_per_million=models.BigIntegerField(null=True),
            context_tokens=models.IntegerField(db_default=32000, default=32000),
            sees_images=models.BooleanField(db_default=False, default=False),
            max_calls_at_once=models.IntegerField(null=True),
            max_calls_per_minute=models.IntegerField(null=True),
        ),
        migrations.AlterField("connection", "input_micro_usd_per_million", models.BigIntegerField(null=True)),
        migrations.AlterField("connection", "output_micro_usd_per_million", models.BigIntegerField(null=True)),
        migrations.RunPython(unstate_prices),
    ]
