"""Creates articles and their search index."""

from importlib import import_module

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def create_search(_apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Builds the full-text index over `Terms` as the one over cases is built."""
    for statement in import_module("goals.migrations.0002_full_text_index").STATEMENTS[editor.connection.vendor]:
        named = statement.replace("goals_searchtext", "articles_terms").replace("goals_search", "articles_search")
        editor.execute(named.replace("search_text_", "article_terms_"))


class Migration(migrations.Migration):
    initial = True

    dependencies = [("tenancy", "0002_second_format")]

    operations = [
        migrations.CreateModel(
            name="Article",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("article_id", models.CharField(max_length=32)),
                ("title", models.CharField(max_length=200)),
                ("body", models.TextField(blank=True)),
                ("revision", models.IntegerField(default=1)),
                ("source", models.CharField(blank=True, max_length=500)),
                ("source_digest", models.CharField(blank=True, max_length=64)),
                ("updated_at_ms", models.BigIntegerField()),
                ("updated_by", models.TextField()),
                ("workspace", models.ForeignKey(db_index=False, on_delete=models.CASCADE, to="tenancy.workspace")),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("workspace", "article_id"), name="one_article_per_id"),
                    models.UniqueConstraint(
                        condition=models.Q(("source", ""), _negated=True),
                        fields=("workspace", "source"),
                        name="one_article_per_file",
                    ),
                ]
            },
        ),
        migrations.CreateModel(
            name="Terms",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("weight", models.FloatField()),
                ("terms", models.TextField(blank=True)),
                ("article", models.ForeignKey(on_delete=models.CASCADE, related_name="+", to="articles.article")),
            ],
        ),
        migrations.RunPython(create_search),
    ]
