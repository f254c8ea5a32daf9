import django.db.models.deletion
from django.db import migrations, models

import orchestrations.clock


class Migration(migrations.Migration):
    dependencies = [
        ("tenancy", "0002_connection"),
    ]

    operations = [
        migrations.CreateModel(
            name="AuditLine",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at_ms", models.BigIntegerField(default=orchestrations.clock.now_ms)),
                ("who", models.CharField(max_length=300)),
                ("text", models.TextField()),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="audit_lines",
                        to="tenancy.workspace",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["workspace", "id"], name="audit_log_in_order")],
            },
        ),
    ]
