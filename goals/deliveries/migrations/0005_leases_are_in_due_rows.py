from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("deliveries", "0004_copies_and_reports"),
    ]

    operations = [
        migrations.RemoveIndex("delivery", "deliveries_leased"),
        migrations.RemoveField("delivery", "leased"),
    ]
