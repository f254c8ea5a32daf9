"""Brings triggers to format 2. `Delivery` becomes `IncomingDelivery`, and its table stays as it is."""

from django.db import migrations, models

from orchestrations.columns import AddColumns


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0001_initial"), ("tenancy", "0002_second_format")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("delivery", "webhooks_delivery"),
                migrations.RenameModel("Delivery", "IncomingDelivery"),
            ]
        ),
        AddColumns("trigger", is_settled=models.BooleanField(db_default=False, default=False)),
    ]
