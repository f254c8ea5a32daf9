"""Keeps older code off a newer database, whose fields it would drop. The applied migrations say which is newer."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import cast

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from console.database import fence
from orchestrations.errors import Conflict

_STOPS_THE_FIRST_RELEASE = ("tenancy", "0002_second_format")


class NewerDatabase(Conflict):
    code = "newer_database"


def backend() -> fence.Backend:
    return cast(fence.Backend, connection)


def require_known(applied: Iterable[tuple[str, str]], subject: str) -> None:
    """Refuses a database or a backup that has a migration which this code does not."""
    ours = MigrationLoader(None).disk_migrations
    replaced = {(app, name) for migration in ours.values() for app, name in migration.replaces}
    if unknown := sorted(set(applied) - ours.keys() - replaced):
        raise NewerDatabase(
            f"{subject} was upgraded by a newer release of Outlast: this one lacks the migration "
            f"{'.'.join(unknown[0])}. Install that release or a later one, or restore a backup from before the upgrade."
        )


def last_applied() -> int:
    with connection.cursor() as cursor:
        cursor.execute(fence.LAST_MIGRATION)
        return int(cursor.fetchone()[0])


def require_current() -> None:
    """Raises `Fenced` if the database has been migrated since this process started."""
    last, started_at = last_applied(), backend().last_migration
    if started_at is not None and last > started_at:
        raise fence.Fenced(fence.OUTDATED)


@contextmanager
def upgrading() -> Iterator[None]:
    """Stops every other process from writing, from before the first migration on."""
    backend().write_only_at(None)
    applied = MigrationRecorder(connection).applied_migrations()
    require_known(applied, "This database")
    with backend().writers_held_off():
        fence_tables(of_first_release=bool(applied) and _STOPS_THE_FIRST_RELEASE not in applied)
        yield
        fence_tables()


def fence_tables(*, of_first_release: bool = False) -> None:
    tables = connection.introspection.django_table_names(only_existing=True)
    backend().fence_tables(tables, of_first_release=of_first_release)
