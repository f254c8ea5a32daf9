import django.db.models.deletion
from django.db import migrations, models

import orchestrations.clock
import orchestrations.tenancy.vault


class Migration(migrations.Migration):
    dependencies = [
        ("tenancy", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Connection",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=256)),
                (
                    "kind",
                    models.CharField(choices=[("http", "HTTP"), ("model", "Model"), ("mcp", "MCP")], max_length=10),
                ),
                ("url", models.TextField()),
                ("sealed_secret", orchestrations.tenancy.vault.SealedField(default="")),
                ("auth", models.CharField(default="bearer", max_length=10)),
                ("header", models.CharField(default="", max_length=256)),
                ("model", models.CharField(default="", max_length=256)),
                ("is_default", models.BooleanField(default=False)),
                ("max_output_tokens", models.IntegerField(null=True)),
                ("input_micro_usd_per_million", models.BigIntegerField(default=0)),
                ("output_micro_usd_per_million", models.BigIntegerField(default=0)),
                ("updated_at_ms", models.BigIntegerField(default=orchestrations.clock.now_ms)),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="connections", to="tenancy.workspace"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("workspace", "name"), name="one_connection_for_a_name"),
                    models.UniqueConstraint(
                        condition=models.Q(("is_default", True)), fields=("workspace",), name="one_default_model"
                    ),
                ],
            },
        ),
    ]
