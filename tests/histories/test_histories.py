import gzip
import json

import pytest

from goals.kernel import events
from orchestrations.clock import now_ms
from orchestrations.spec import formats
from tests import histories
from tests.histories import making, recording
from tests.support.definitions import DAY
from tests.support.long import long

WAYS = [
    ("sqlite", histories.DATABASE, "as it stopped"),
    ("sqlite", histories.EXPORT, "in ten years"),
    ("postgres", histories.EXPORT, "as it stopped"),
    ("postgres", histories.POSTGRES_BACKUP, "as it stopped"),
]


def is_long(folder, backend, name):
    """`make test` opens each database that needs migrating, and each earlier export, once."""
    if folder in histories.folders(formats.FORMAT):
        return name != histories.DATABASE
    return (backend, name) == ("postgres", histories.EXPORT)


@pytest.mark.parametrize(
    ("path", "backend", "when"),
    [
        (long if is_long(folder, backend, name) else pytest.param)(
            folder / name, backend, when, id=f"{folder.name}-{name}-{backend}"
        )
        for folder in histories.folders()
        for backend, name, when in WAYS
        if (folder / name).exists()
    ],
)
def test_a_stored_history_opens_verifies_replays_answers_repeats_and_ends(request, make_server, path, backend, when):
    env = {"OUTLAST_SECRET_KEY": histories.SECRET_KEY, "OUTLAST_ALLOWED_PRIVATE_HOSTS": "127.0.0.1"}
    is_export = path.name == histories.EXPORT  # which needs no migration, so it goes into a database that has had them
    if backend == "postgres":
        postgres, installer = map(request.getfixturevalue, ("postgres", "installer"))
        name = postgres.new_database(installer.postgres_template) if is_export else postgres.new_database()
        env["DATABASE_URL"] = postgres.url(name)
    server = make_server("sqlite" if is_export and backend == "sqlite" else "empty", env)
    at_ms = now_ms() + 3650 * DAY if when == "in ten years" else 0

    result = server.python("-m", "tests.histories", "check", path.parent, path.name, at_ms)

    assert result.returncode == 0, result.stderr[-5000:]


def exported(number, table):
    for folder in histories.folders(number):
        with gzip.open(folder / histories.EXPORT) as lines:
            yield from (line["row"] for line in map(json.loads, lines) if line.get("table") == table)


@pytest.mark.parametrize("number", range(1, formats.FORMAT + 1))
def test_the_histories_of_a_format_hold_every_kind_of_its_events(number):
    held = {row["name"] for row in exported(number, "goals.event")}

    if number in histories.RELEASED:
        assert len(held) == histories.RELEASED[number]
    if number == formats.FORMAT:
        assert held == {kind.__struct_config__.tag for kind in events.KINDS}, "Add a state, and run `make histories`."


@pytest.mark.parametrize("number", histories.RELEASED)
def test_a_released_format_keeps_a_database_of_each_kind(number):
    files = {file.name for folder in histories.folders(number) for file in folder.iterdir()}

    assert {histories.DATABASE, histories.POSTGRES_BACKUP} <= files


def test_every_earlier_format_is_a_released_one():
    assert set(range(1, formats.FORMAT)) <= histories.RELEASED.keys()


def test_a_released_format_is_not_written_again(monkeypatch):
    monkeypatch.setitem(histories.RELEASED, formats.FORMAT, 0)

    with pytest.raises(SystemExit, match="never written again"):
        making.make()


@pytest.mark.parametrize(
    ("new", "differs"),
    [
        ({"a": [{"n": 2, "more": 1}], "b": 1}, False),
        ({"a": [{"n": 2.0}]}, True),
        ({"a": [{}]}, True),
        ({"a": []}, True),
    ],
)
def test_a_later_answer_may_add_fields_and_nothing_else(new, differs):
    assert bool(list(recording.differences({"a": [{"n": 2}]}, new))) == differs
