"""Brings retention to format 2, where a workspace's next pass is a due row."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("data", "0001_initial"), ("goals", "0003_second_format")]

    operations = [
        migrations.RunSQL(
            """
            INSERT INTO goals_due (goal_id, kind, number, workspace_id, at_ms, sweep_at_ms, queue, ready, failures, lane)
            SELECT 0, 'retention', workspace_id, workspace_id, due_at_ms, due_at_ms, '', TRUE, 0,
                'retention ' || CAST(workspace_id AS text) || ' '
            FROM data_retention WHERE ended_for_ms IS NOT NULL OR events_for_ms IS NOT NULL
            """
        ),
        migrations.RemoveField("retention", "due_at_ms"),
    ]
