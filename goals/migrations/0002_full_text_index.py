"""The full-text index over `SearchText`, which each database builds its own way. See `goals.store.search`."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

_ADD = "INSERT INTO goals_search (rowid, terms) VALUES (new.id, new.terms);"
_REMOVE = "INSERT INTO goals_search (goals_search, rowid, terms) VALUES ('delete', old.id, old.terms);"

STATEMENTS = {
    "sqlite": [
        """
        CREATE VIRTUAL TABLE goals_search USING fts5(
            terms, content=goals_searchtext, content_rowid=id, tokenize="ascii tokenchars '_'", detail=none, columnsize=0
        )
        """,
        f"CREATE TRIGGER search_text_added AFTER INSERT ON goals_searchtext BEGIN {_ADD} END",
        f"CREATE TRIGGER search_text_changed AFTER UPDATE ON goals_searchtext BEGIN {_REMOVE} {_ADD} END",
        f"CREATE TRIGGER search_text_removed AFTER DELETE ON goals_searchtext BEGIN {_REMOVE} END",
    ],
    "postgresql": [
        "CREATE INDEX goals_search ON goals_searchtext USING gin (array_to_tsvector(string_to_array(terms, ' ')))"
    ],
}


def create(_apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in STATEMENTS[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("goals", "0001_initial")]
    operations = [migrations.RunPython(create)]
