"""A migration operation that adds columns to a table without copying its rows."""

from typing import Any

from django.db import models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState


class AddColumns(Operation):
    """Adds plain fields that are nullable or have a constant `db_default`, with `ALTER TABLE ADD COLUMN`.

    On SQLite, Django's `AddField` rebuilds the whole table for each field that is not nullable, and drops its triggers.
    """

    reversible = False

    def __init__(self, model_name: str, /, **fields: "models.Field[Any, Any]") -> None:
        self.model_name = model_name
        self.fields = fields

    def describe(self) -> str:
        return f"Add {', '.join(self.fields)} to {self.model_name}"

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        state.models[app_label, self.model_name].fields.update(self.fields)
        state.reload_model(app_label, self.model_name, delay=True)

    def database_forwards(
        self, app_label: str, schema_editor: BaseDatabaseSchemaEditor, from_state: ProjectState, to_state: ProjectState
    ) -> None:
        model = to_state.apps.get_model(app_label, self.model_name)
        for name in self.fields:
            BaseDatabaseSchemaEditor.add_field(schema_editor, model, model._meta.get_field(name))
