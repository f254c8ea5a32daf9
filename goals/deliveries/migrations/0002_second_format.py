"""Brings deliveries and outgoing mail to format 2."""

from django.db import migrations, models

import goals.deliveries.models
import orchestrations.tenancy.vault
from orchestrations.columns import AddColumns


class Migration(migrations.Migration):
    dependencies = [("deliveries", "0001_initial"), ("mail", "0002_second_format")]

    operations = [
        migrations.AddField("destination", "is_on", models.BooleanField(default=True)),
        migrations.AddField(
            "mailserver",
            "account",
            models.ForeignKey(null=True, on_delete=models.RESTRICT, related_name="+", to="mail.mailaccount"),
        ),
        AddColumns(
            "mailedreply",
            copies=models.TextField(blank=True, db_default=""),
            report=models.CharField(
                blank=True,
                choices=[
                    ("unconfirmed", "Unconfirmed"),
                    ("delayed", "Delayed"),
                    ("delivered", "Delivered"),
                    ("complained", "Complained"),
                ],
                db_default="",
                max_length=16,
            ),
        ),
        AddColumns("contact", wants_personal_mail=models.BooleanField(db_default=False)),
        migrations.AlterField("contact", "address", models.TextField(blank=True, null=True)),
        migrations.RemoveIndex("delivery", "deliveries_leased"),
        migrations.RemoveField("delivery", "leased"),
        migrations.CreateModel(
            name="ReportHook",
            fields=[
                (
                    "workspace",
                    models.OneToOneField(
                        on_delete=models.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="tenancy.workspace",
                    ),
                ),
                ("hook_id", models.CharField(default=goals.deliveries.models.new_hook_id, max_length=32, unique=True)),
                ("password", orchestrations.tenancy.vault.SealedField()),
                ("heard_at_ms", models.BigIntegerField(null=True)),
            ],
        ),
    ]
