"""Brings incoming mail to format 2, where a mailbox's next poll is a due row."""

from django.db import migrations, models

import goals.mail.models
import orchestrations.clock
import orchestrations.tenancy.vault
from orchestrations.columns import AddColumns


class Migration(migrations.Migration):
    dependencies = [("mail", "0001_initial"), ("goals", "0003_second_format")]

    operations = [
        migrations.CreateModel(
            name="MailAccount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("account_id", models.CharField(default=goals.mail.models.new_account_id, max_length=32, unique=True)),
                ("kind", models.CharField(max_length=16)),
                ("tenant", models.TextField(blank=True)),
                ("client_id", models.TextField()),
                ("sealed_client_secret", orchestrations.tenancy.vault.SealedField()),
                ("username", models.TextField(blank=True)),
                ("sealed_refresh_token", orchestrations.tenancy.vault.SealedField(default="")),
                ("sealed_access_token", orchestrations.tenancy.vault.SealedField(default="")),
                ("refresh_at_ms", models.BigIntegerField(default=0)),
                ("answered_at_ms", models.BigIntegerField(default=0)),
                ("leased_until_ms", models.BigIntegerField(default=0)),
                ("version", models.BigIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                ("failing_since_ms", models.BigIntegerField(null=True)),
                ("workspace", models.ForeignKey(on_delete=models.CASCADE, related_name="+", to="tenancy.workspace")),
            ],
        ),
        migrations.CreateModel(
            name="RefusedDelivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64)),
                ("reason", models.TextField()),
                ("first_at_ms", models.BigIntegerField(default=orchestrations.clock.now_ms)),
                ("last_at_ms", models.BigIntegerField(default=orchestrations.clock.now_ms)),
                ("tries", models.IntegerField(default=0)),
                (
                    "mailbox",
                    models.ForeignKey(
                        db_index=False, on_delete=models.CASCADE, related_name="refused", to="mail.mailbox"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("mailbox", "digest"), name="one_refusal_per_delivery")]
            },
        ),
        migrations.CreateModel(
            name="BlockedMail",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("mail_id", models.CharField(default=goals.mail.models.new_mail_id, max_length=32, unique=True)),
                ("fingerprint", models.CharField(max_length=64)),
                ("received_at_ms", models.BigIntegerField(default=orchestrations.clock.now_ms)),
                ("passed_dmarc", models.BooleanField()),
                ("subject", models.TextField(blank=True)),
                ("preview", models.TextField(blank=True)),
                ("original", models.BinaryField()),
                ("customer", models.ForeignKey(on_delete=models.CASCADE, related_name="+", to="goals.customer")),
                (
                    "orchestration",
                    models.ForeignKey(
                        db_index=False, on_delete=models.CASCADE, related_name="+", to="orchestrations.orchestration"
                    ),
                ),
                ("workspace", models.ForeignKey(on_delete=models.CASCADE, related_name="+", to="tenancy.workspace")),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("fingerprint", "orchestration"), name="one_copy_of_a_blocked_mail")
                ]
            },
        ),
        migrations.CreateModel(
            name="ErasedMail",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64)),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False, on_delete=models.CASCADE, related_name="+", to="tenancy.workspace"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("workspace", "digest"), name="one_trace_of_an_erased_mail")
                ]
            },
        ),
        AddColumns(
            "mailbox",
            caught_up_at_ms=models.BigIntegerField(null=True),
            checks_dmarc=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            "mailbox",
            "account",
            models.ForeignKey(null=True, on_delete=models.RESTRICT, related_name="+", to="mail.mailaccount"),
        ),
        migrations.RunSQL(
            """
            INSERT INTO goals_due (goal_id, kind, number, workspace_id, at_ms, sweep_at_ms, queue, ready, failures, lane)
            SELECT 0, 'mailbox', id, workspace_id, due_at_ms, due_at_ms, '', TRUE, 0,
                'mailbox ' || CAST(workspace_id AS text) || ' '
            FROM mail_mailbox WHERE due_at_ms IS NOT NULL
            """
        ),
        migrations.RemoveField("mailbox", "due_at_ms"),
        migrations.RemoveField("mailbox", "leased_until_ms"),
    ]
