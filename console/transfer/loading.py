"""Inserting an export's rows under new keys. A row that cannot go in is set aside, and so is each that needs it."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import msgspec
from django.db import DataError, IntegrityError, models, transaction

from console.transfer import archive, cells
from console.transfer.cells import Malformed
from console.transfer.outcome import CannotTransfer, SetAside, Shelf
from console.transfer.tables import BY_LABEL, CASE, EXPORTED, GOAL, RECEIPT, USER, WORKSPACE, Table
from goals.store import workspace_keys
from orchestrations.spec import formats
from orchestrations.tenancy.access import find_user
from orchestrations.tenancy.models import User, Workspace

BATCH_ROWS = 500
BATCH_BYTES = 8 * 2**20

# Without one of these rows, a goal or a case would look whole and not be.
_PARTS = {f"goals.{name}" for name in ("goal", "event", "snapshot", "record", "value", "message", "attachment")}
# Even a line that is torn may still say whose part it was.
_BEGINNING = re.compile(rb'\{"table":"([\w.]+)","row":\{"(\w+)":(\d{1,18}),')


@dataclass(frozen=True)
class _Pending:
    number: int
    text: bytes
    old_pk: object
    instance: models.Model


class Loader:
    def __init__(self, workspace: Workspace, written_in: int, source_key: str, shelf: Shelf) -> None:
        self._written_in = written_in
        self.workspace, self._source_key, self._shelf = workspace, source_key, shelf
        self.damaged: dict[str, set[object]] = {GOAL: set(), CASE: set()}  # their new keys
        self.known_people: dict[int, str] = {}  # those whose accounts were here already
        self._keys: dict[str, dict[object, object]] = {
            label: {} for table in EXPORTED for label in table.references.values()
        }
        self._public_ids: set[str] = set()
        self._pending: defaultdict[str, list[_Pending]] = defaultdict(list)
        self._pending_bytes = 0

    def take(self, number: int, text: bytes) -> None:
        try:
            line = msgspec.json.decode(text, type=archive.Row)
            formats.upgrade(line.table, line.row, self._written_in)
            if not line.row and self._written_in < formats.FORMAT:  # its upgrade has emptied it
                return
            if line.table not in BY_LABEL:
                raise Malformed(f"There is no table `{line.table}`.")
            waiting = self._pending.get(line.table)
            if not waiting or len(waiting) >= BATCH_ROWS or self._pending_bytes >= BATCH_BYTES:
                self.flush()
            self._add(BY_LABEL[line.table], line.row, number, text)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            if (begun := _BEGINNING.match(text)) and (table := BY_LABEL.get(begun[1].decode())):
                self._note_damage(table, {begun[2].decode(): int(begun[3])})
            self._set_aside(number, text, f"It is not a row: {error}.")
        except Malformed as error:
            self._set_aside(number, text, str(error))

    def flush(self) -> None:
        for label, batch in self._pending.items():
            if self._insert(BY_LABEL[label], batch):  # then one by one, to find which
                for pending in batch:
                    if error := self._insert(BY_LABEL[label], [pending]):
                        self._refuse_a_second_copy(BY_LABEL[label], pending.instance)
                        self._set_aside(pending.number, pending.text, f"The database refused it: {error}")
        self._pending.clear()
        self._pending_bytes = 0

    def _add(self, table: Table, row: dict[str, Any], number: int, text: bytes) -> None:
        try:
            values = cells.read(table, row, self._source_key)
            old_pk = values.pop("id", None)
            self._follow_references(table, values)
        except Malformed:
            self._note_damage(table, row)
            raise
        if table.label == WORKSPACE:
            self._keys[WORKSPACE][old_pk] = self.workspace.pk
            Workspace.objects.filter(pk=self.workspace.pk).update(**values | {"slug": self.workspace.slug})
        elif table.label == USER and (known := self._account_of(values)):
            self._keys[USER][old_pk] = known.pk
            self.known_people[known.pk] = known.username
        elif not (table.way.startswith("user__") and values["user_id"] in self.known_people):
            self._pending[table.label].append(_Pending(number, text, old_pk, table.model(**values)))
            self._pending_bytes += len(text)

    def _follow_references(self, table: Table, values: dict[str, Any]) -> None:
        for name, label in table.references.items():
            if (old_pk := values.get(name)) is not None:
                if old_pk not in self._keys[label]:
                    raise Malformed(f"It needs row {old_pk} of `{label}`, which was not imported.")
                values[name] = self._keys[label][old_pk]
        if table.label == RECEIPT:
            if workspace_keys.is_owner(values["owner"]):
                values["owner"] = workspace_keys.owner_of(self.workspace.pk)
            elif values["owner"] not in self._public_ids:
                raise Malformed(f"It needs `{values['owner']}`, which was not imported.")

    def _account_of(self, values: dict[str, Any]) -> User | None:
        """Finds or makes the account of an exported user.

        An account that is here already is never changed, and a stranger of the same name gets no membership.
        """
        known = find_user(values["username"])
        if known and (known.home_id or values.get("home_id")):
            raise Malformed(
                f"There is already an account `{known.username}` here, and a service account is not shared."
            )
        if known and known.email.lower() != values.get("email", "").lower():
            raise Malformed(f"There is already an account `{known.username}` here, with another mail address.")
        return known

    def _insert(self, table: Table, batch: list[_Pending]) -> Exception | None:
        try:
            with transaction.atomic():
                table.model._base_manager.bulk_create([pending.instance for pending in batch])
        except (IntegrityError, DataError) as error:
            for pending in batch:
                if isinstance(table.model._meta.pk, models.AutoField):
                    pending.instance.pk = None
            return error
        if table.label in self._keys:
            self._keys[table.label].update((pending.old_pk, pending.instance.pk) for pending in batch)
        if name := {GOAL: "goal_id", CASE: "case_id"}.get(table.label):
            self._public_ids.update(getattr(pending.instance, name) for pending in batch)
        return None

    def _refuse_a_second_copy(self, table: Table, instance: models.Model) -> None:
        """Stops an import whose tokens or goals another workspace has. Their ids are unique, and callers hold them."""
        meta = table.model._meta
        constraints = [each for each in meta.total_unique_constraints if len(each.fields) == 1]
        unique = [each.name for each in meta.concrete_fields if each.unique] + [each.fields[0] for each in constraints]
        for name in unique:
            if (value := getattr(instance, name)) and isinstance(value, str) and table.label != USER:
                twins = table.model._base_manager.filter(**{name: value}).exclude(**{table.way: self.workspace.pk})
                if twins.exists() and not table.way.startswith("user__"):
                    raise CannotTransfer(
                        f"Another workspace here has the same rows of `{table.label}`. "
                        "An installation can hold only one copy of a workspace. Nothing was imported."
                    )

    def _note_damage(self, table: Table, row: dict[str, Any]) -> None:
        for name, label in table.references.items():
            new_pk = self._keys[label].get(row[name]) if isinstance(row.get(name), int) else None
            if table.label in _PARTS and label in self.damaged and new_pk is not None:
                self.damaged[label].add(new_pk)

    def _set_aside(self, number: int, text: bytes, reason: str) -> None:
        self._shelf(SetAside(f"line {number}", reason, text.decode(errors="replace")))
