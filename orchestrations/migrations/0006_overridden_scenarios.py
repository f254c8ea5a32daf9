from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("orchestrations", "0005_applied_from_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="version",
            name="failed_scenarios",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="version",
            name="override_reason",
            field=models.TextField(db_default="", default=""),
        ),
    ]
