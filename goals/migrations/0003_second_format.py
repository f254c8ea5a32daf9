"""Brings goals, cases and due work to format 2. `goals.store.refreshing` fills what is derived from events."""

from typing import Any

import msgspec
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import goals.models.customers
import orchestrations.clock
from goals.kernel.case_state import Attachment, Message
from goals.store import rows, search
from orchestrations.columns import AddColumns

BATCH = 200

_ADD = "INSERT INTO goals_goalsearch (rowid, terms) VALUES (new.goal_id, new.terms);"
_REMOVE = "INSERT INTO goals_goalsearch (goals_goalsearch, rowid, terms) VALUES ('delete', old.goal_id, old.terms);"

GOAL_SEARCH = {
    "sqlite": [
        """
        CREATE VIRTUAL TABLE goals_goalsearch USING fts5(
            terms, content=goals_goalterms, content_rowid=goal_id,
            tokenize="ascii tokenchars '_'", detail=none, columnsize=0
        )
        """,
        f"CREATE TRIGGER goal_terms_added AFTER INSERT ON goals_goalterms BEGIN {_ADD} END",
        f"CREATE TRIGGER goal_terms_changed AFTER UPDATE ON goals_goalterms BEGIN {_REMOVE} {_ADD} END",
        f"CREATE TRIGGER goal_terms_removed AFTER DELETE ON goals_goalterms BEGIN {_REMOVE} END",
    ],
    "postgresql": [
        "CREATE INDEX goals_goalsearch ON goals_goalterms USING gin (array_to_tsvector(string_to_array(terms, ' ')))"
    ],
}


def create_goal_search(_apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Builds the full-text index over `GoalTerms`, each database in its own way. See `goals.store.goal_search`."""
    for statement in GOAL_SEARCH[editor.connection.vendor]:
        editor.execute(statement)


def index_again(apps: Any, _: Any) -> None:
    """Cuts the search terms again where they differ from format 1: for senders' names, and for letters such as ł."""
    cases, messages, texts = (apps.get_model("goals", name).objects for name in ("Case", "Message", "SearchText"))

    def store(row: rows.Columns) -> None:
        texts.filter(id=row["id"]).exclude(terms=row["terms"]).update(terms=row["terms"])

    for case_pk, workspace_pk, key, subject in cases.values_list("pk", "workspace", "key", "subject").iterator(BATCH):
        if not (key + subject).isascii():
            store(search.key_and_subject_row(workspace_pk, case_pk, key, subject))
    columns = ("case", "case__workspace", "seq", "author", "text", "payload", "attachments")
    for case_pk, workspace_pk, seq, author, text, payload, files in messages.values_list(*columns).iterator(BATCH):
        if '"mail"' in payload or "xn--" in (author or "") or not f"{author}{text}{files}".isascii():
            said = Message(seq, "", 0, author, text, msgspec.json.decode(payload or "null"), _attachments(files))
            store(search.message_row(workspace_pk, case_pk, said))


def _attachments(stored: str) -> tuple[Attachment, ...]:
    return msgspec.json.decode(stored or "[]", type=tuple[Attachment, ...])


class Migration(migrations.Migration):
    dependencies = [("goals", "0002_full_text_index"), ("orchestrations", "0002_second_format")]

    operations = [
        AddColumns(
            "goal",
            is_counted=models.BooleanField(db_default=False),
            run_at_ms=models.BigIntegerField(null=True),
            parent_id=models.CharField(max_length=32, null=True),
        ),
        migrations.AddIndex(
            "goal",
            models.Index(
                condition=models.Q(("standalone", False)), fields=["workspace", "status", "id"], name="goals_by_status"
            ),
        ),
        migrations.AddIndex(
            "goal",
            models.Index(
                condition=models.Q(attention_since_ms__isnull=False)
                & (~models.Q(needs="customer") | ~models.Q(fault="")),
                fields=["workspace", "attention_since_ms"],
                name="goals_maybe_stuck",
            ),
        ),
        migrations.AddIndex(
            "goal",
            models.Index(
                condition=models.Q(("standalone", False)),
                fields=["orchestration", "status", "id"],
                name="goals_of_an_orchestration",
            ),
        ),
        migrations.AddIndex(
            "goal",
            models.Index(
                condition=models.Q(("is_counted", False)), fields=["orchestration", "id"], name="goals_to_count"
            ),
        ),
        migrations.AddIndex(
            "goal",
            models.Index(
                condition=models.Q(("run_at_ms__isnull", False)),
                fields=["workspace", "automation_id", "run_at_ms", "id"],
                name="goals_at_a_workflow",
            ),
        ),
        migrations.AddIndex(
            "goal",
            models.Index(
                condition=models.Q(("parent_id__isnull", False)), fields=["parent_id"], name="goals_of_a_parent"
            ),
        ),
        migrations.AddField(
            "record",
            "workspace",
            models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=models.DO_NOTHING,
                related_name="+",
                to="tenancy.workspace",
            ),
        ),
        migrations.RemoveIndex("record", "runs_of_a_workflow"),
        migrations.AddIndex(
            "record",
            models.Index(
                condition=models.Q(("kind", "run")),
                fields=["workspace", "automation_id", "created_at_ms"],
                name="runs_of_a_workflow",
            ),
        ),
        AddColumns(
            "case",
            requester=models.TextField(blank=True, db_default=""),
            snoozed_until_ms=models.BigIntegerField(null=True),
            is_machine_mail=models.BooleanField(db_default=False),
            customer_address=models.TextField(blank=True, db_default=""),
            customer_name=models.TextField(blank=True, db_default=""),
            created_at_ms=models.BigIntegerField(db_default=0),
            imported_at_ms=models.BigIntegerField(db_default=0),
            merged_into=models.CharField(max_length=32, null=True),
            has_draft=models.BooleanField(db_default=False),
        ),
        migrations.AddIndex(
            "case",
            models.Index(
                condition=models.Q(("snoozed_until_ms__isnull", False)),
                fields=["workspace", "snoozed_until_ms", "id"],
                name="cases_snoozed",
            ),
        ),
        migrations.AddIndex(
            "case",
            models.Index(
                condition=models.Q(("is_machine_mail", True)),
                fields=["workspace", "updated_at_ms", "id"],
                name="cases_of_machines",
            ),
        ),
        migrations.AddIndex(
            "case",
            models.Index(fields=["workspace", "customer_address", "created_at_ms", "id"], name="cases_of_a_customer"),
        ),
        migrations.AddIndex(
            "case",
            models.Index(
                condition=models.Q(("merged_into__isnull", False)), fields=["merged_into"], name="cases_merged"
            ),
        ),
        migrations.AddIndex(
            "case",
            models.Index(
                condition=models.Q(("has_draft", True)), fields=["workspace", "due_at_ms", "id"], name="cases_drafted"
            ),
        ),
        AddColumns(
            "message",
            for_person=models.BooleanField(db_default=False),
            passed_dmarc=models.BooleanField(db_default=False),
            moved_to=models.CharField(max_length=32, null=True),
            origin_case=models.CharField(max_length=32, null=True),
            origin_seq=models.IntegerField(null=True),
            withheld=models.BooleanField(db_default=False),
        ),
        migrations.AddIndex(
            "message",
            models.Index(
                condition=models.Q(("origin_case__isnull", False)),
                fields=["origin_case", "origin_seq"],
                name="messages_carried",
            ),
        ),
        AddColumns(
            "notification",
            occasion=models.CharField(
                blank=True,
                choices=[("assignment", "Assignment"), ("mention", "Mention"), ("message", "Message")],
                db_default="",
                max_length=16,
            ),
        ),
        AddColumns(
            "due",
            lease=models.TextField(blank=True, db_default=""),
            leased_until_ms=models.BigIntegerField(db_default=0),
            lane=models.TextField(db_default=""),
        ),
        migrations.AlterField("due", "kind", models.CharField(max_length=32)),
        migrations.AlterField("due", "number", models.BigIntegerField()),
        migrations.AddIndex(
            "due",
            models.Index(
                condition=models.Q(("sweep_at_ms__isnull", False)), fields=["lane", "sweep_at_ms"], name="due_in_a_lane"
            ),
        ),
        migrations.CreateModel(
            name="RefreshedFormat", fields=[("number", models.IntegerField(primary_key=True, serialize=False))]
        ),
        migrations.CreateModel(
            name="Gate",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "workspace", "service", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=models.CASCADE,
                        related_name="+",
                        to="tenancy.workspace",
                    ),
                ),
                ("service", models.TextField()),
                ("next_at_ms", models.BigIntegerField(db_default=0)),
                ("failures", models.IntegerField(db_default=0)),
                ("failing_since_ms", models.BigIntegerField(null=True)),
                ("easing_since_ms", models.BigIntegerField(null=True)),
                ("error", models.TextField(db_default="")),
            ],
        ),
        migrations.CreateModel(
            name="Memory",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "case",
                        "after_seq",
                        "generation",
                        "cursor",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("after_seq", models.IntegerField()),
                ("generation", models.IntegerField()),
                ("cursor", models.BigIntegerField()),
                ("run", models.IntegerField()),
                ("job", models.IntegerField()),
                ("entry", models.TextField()),
                ("withdrawn", models.BooleanField()),
                (
                    "case",
                    models.ForeignKey(
                        db_constraint=False, db_index=False, on_delete=models.CASCADE, related_name="+", to="goals.case"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="CountedGoal",
            fields=[
                (
                    "goal",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=models.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="goals.goal",
                    ),
                ),
                ("cursor", models.BigIntegerField()),
                ("retained_from_cursor", models.BigIntegerField()),
                ("updated_at_ms", models.BigIntegerField()),
                (
                    "orchestration",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=models.DO_NOTHING,
                        related_name="+",
                        to="orchestrations.orchestration",
                    ),
                ),
                ("case_pk", models.BigIntegerField()),
                ("first_quarter", models.IntegerField()),
                ("last_quarter", models.IntegerField()),
                ("groups", models.TextField()),
                ("facts", models.TextField()),
                (
                    "workspace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=models.DO_NOTHING,
                        related_name="+",
                        to="tenancy.workspace",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["workspace", "updated_at_ms"], name="goals_counted_lately"),
                    models.Index(
                        fields=["orchestration", "case_pk", "goal", "first_quarter", "last_quarter"],
                        name="goals_in_a_report",
                    ),
                ]
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "orchestration",
                        "grouping",
                        "span_ms",
                        "start_ms",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "orchestration",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=models.CASCADE,
                        related_name="+",
                        to="orchestrations.orchestration",
                    ),
                ),
                ("grouping", models.CharField(blank=True, max_length=8)),
                ("span_ms", models.IntegerField()),
                ("start_ms", models.BigIntegerField()),
                ("figures", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="GoalTerms",
            fields=[
                (
                    "goal",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=models.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="goals.goal",
                    ),
                ),
                ("terms", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Customer",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("customer_id", models.CharField(default=goals.models.customers.new_customer_id, max_length=32)),
                ("address", models.TextField()),
                ("name", models.TextField(blank=True, db_default="")),
                ("fields", models.TextField(db_default="{}")),
                ("notes", models.TextField(blank=True, db_default="")),
                ("blocked_at_ms", models.BigIntegerField(null=True)),
                ("created_at_ms", models.BigIntegerField(default=orchestrations.clock.now_ms)),
                ("edited_at_ms", models.BigIntegerField(null=True)),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False, on_delete=models.CASCADE, related_name="+", to="tenancy.workspace"
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["workspace", "id"], name="customers_newest_first"),
                    models.Index(
                        condition=models.Q(("blocked_at_ms__isnull", False)),
                        fields=["workspace", "id"],
                        name="customers_blocked",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("customer_id",), name="one_customer_per_id"),
                    models.UniqueConstraint(fields=("workspace", "address"), name="one_customer_per_address"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Label",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "case", "kind", "value", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("kind", models.CharField(max_length=16)),
                ("value", models.TextField(blank=True)),
                ("open_place", models.BigIntegerField(null=True)),
                ("closed_place", models.BigIntegerField(null=True)),
                (
                    "case",
                    models.ForeignKey(
                        db_constraint=False, db_index=False, on_delete=models.CASCADE, related_name="+", to="goals.case"
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=models.DO_NOTHING,
                        related_name="+",
                        to="tenancy.workspace",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("open_place__isnull", False)),
                        fields=["workspace", "kind", "value", "open_place", "case"],
                        name="labels_open",
                    ),
                    models.Index(
                        condition=models.Q(("closed_place__isnull", False)),
                        fields=["workspace", "kind", "value", "closed_place", "case"],
                        name="labels_closed",
                    ),
                ]
            },
        ),
        migrations.CreateModel(
            name="SavedTab",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("query", models.TextField()),
                (
                    "owner",
                    models.ForeignKey(null=True, on_delete=models.CASCADE, related_name="+", to="tenancy.membership"),
                ),
                ("workspace", models.ForeignKey(on_delete=models.CASCADE, related_name="+", to="tenancy.workspace")),
            ],
        ),
        migrations.CreateModel(
            name="SavedReply",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("reply_id", models.CharField(max_length=32)),
                ("name", models.TextField()),
                ("text", models.TextField()),
                ("updates_json", models.TextField()),
                ("revision", models.IntegerField()),
                ("updated_at_ms", models.BigIntegerField()),
                ("updated_by", models.TextField()),
                ("workspace", models.ForeignKey(on_delete=models.CASCADE, related_name="+", to="tenancy.workspace")),
            ],
        ),
        migrations.RunPython(create_goal_search),
        # Rows change last: PostgreSQL alters no table whose changed rows still await their deferred checks.
        migrations.RunSQL("UPDATE goals_due SET lane = kind || ' ' || CAST(workspace_id AS text) || ' '"),
        migrations.RunPython(index_again),
    ]
