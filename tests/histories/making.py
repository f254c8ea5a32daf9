"""Writes a format's folder from an empty database."""

import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import time_machine
from django.conf import settings

from console.database import backups
from console.database.startup import prepare_database
from console.transfer import exporting
from goals.kernel import events
from goals.models import Event
from orchestrations.clock import now_ms
from orchestrations.spec import formats
from orchestrations.tenancy import access
from orchestrations.tenancy.actor import Role
from tests import histories
from tests.histories import case_states, checking, desk_states, family_states, goal_states, recording, shapes, states
from tests.support.programs import Postgres


def make(*, with_databases=False):
    """Databases hold the migrations as they are today, so they are for a release. An export holds none."""
    if formats.FORMAT in histories.RELEASED:
        sys.exit(f"Format {formats.FORMAT} is released, so its folder is never written again.")
    prepare_database()
    shapes.write(formats.FORMAT)
    draft = settings.DATA_DIR / "history"
    draft.mkdir()
    with time_machine.travel((histories.BEGAN_AT_MS + 0.5) / 1000, tick=False) as traveller:
        token, calls = _fill(lambda by_ms: checking.fire_timers(traveller, now_ms() + by_ms))
        held = set(Event.objects.values_list("name", flat=True))
        missing = {kind.__struct_config__.tag for kind in events.KINDS} - held
        assert not missing, f"Add states that have these events: {sorted(missing)}"
        expected = {"stopped_at_ms": now_ms(), "goals": checking.observed()}
        exporting.export(histories.WORKSPACE, draft / histories.EXPORT, lambda _: None)
        if with_databases:
            _store_on_sqlite(draft)
        api = recording.connect(token)
        answers = {"token": token, "calls": calls, "read": recording.read_all(api), "repeats": _repeats(api, calls)}
        expected["endings"] = checking.finish(traveller)
    if with_databases:
        _store_on_postgres(draft)
    (draft / histories.EXPECTED).write_text(json.dumps(expected, indent=1) + "\n")
    (draft / histories.ANSWERS).write_bytes(gzip.compress(json.dumps(answers).encode(), mtime=0))
    shutil.rmtree(folder := histories.folder_of(formats.FORMAT), ignore_errors=True)
    return shutil.copytree(draft, folder)


def _fill(pass_time):
    admin = access.ensure_member(histories.WORKSPACE, "ada", Role.ADMIN)
    token = access.issue_token(admin)
    api = recording.connect(token)
    recorder = recording.Recorder(api)
    states.fill_long_ago(api, pass_time)
    goal_states.fill_long_ago(api, pass_time)
    with checking.mail_server(api) as smtp:
        case_states.fill(api, pass_time, smtp)
    desk_states.fill(api)
    family_states.fill(api, pass_time)
    states.fill_lately(api, pass_time)
    goal_states.fill(api)
    return token, recorder.calls


def _repeats(api, calls):
    repeats = recording.ask_again(api, calls)
    for call, repeat in zip(calls, repeats, strict=True):
        awaited_approval = call["first"]["status"] == 202  # and may have been rejected since
        assert awaited_approval or "error" not in repeat["again"]["body"], (call["asked"], repeat)
        if other := repeat["other"]:
            assert other["status"] == 409 or "conflict" in other["body"].get("error", ""), (call["asked"], other)
        if call["asked"]["secret"]:
            repeat["again"]["body"].pop("delivery_id", None)  # each repeat is logged under a new one
    return repeats


def _store_on_sqlite(folder):
    copy = settings.DATA_DIR / "copy.sqlite3"
    backups.copy_sqlite(copy)
    with closing(sqlite3.connect(copy)) as database:
        database.execute("VACUUM")
    (folder / histories.DATABASE).write_bytes(gzip.compress(copy.read_bytes(), mtime=0))


def _store_on_postgres(folder):
    """Imports the export into PostgreSQL and backs that up, which keeps the same goals under this release's schema."""
    postgres = Postgres()
    postgres.start()
    try:
        env = os.environ | {"DATABASE_URL": postgres.url(postgres.new_database())}
        for command in (["import", folder / histories.EXPORT], ["backup", folder / histories.POSTGRES_BACKUP]):
            subprocess.run([sys.executable, "manage.py", *command], env=env, check=True, capture_output=True)
    finally:
        postgres.remove()
