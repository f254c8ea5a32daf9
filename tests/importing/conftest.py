import json

import pytest
from django.core.management import CommandError

from tests.data.conftest import outlast  # noqa: F401
from tests.support.definitions import HOUR, desk
from tests.support.mails import Door


@pytest.fixture
def door(api):
    sla = {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": HOUR}
    return Door(api, api.publish(desk(quiet_window_ms=1_000, clocks=[sla])))


@pytest.fixture
def load(door, outlast, tmp_path):  # noqa: F811
    def write_and_import(content, *options):
        (tmp_path / "source").write_bytes(content)
        return outlast("import", "--workspace", "acme", *options, tmp_path / "source")

    return write_and_import


@pytest.fixture
def set_aside(load, tmp_path):
    """Imports something of which a part is bad, and returns what was set aside."""

    def load_and_read(content, *options):
        with pytest.raises(CommandError, match="The rest is imported") as stop:
            load(content, *options)
        assert stop.value.returncode == 3
        (shelf,) = tmp_path.glob("source.set-aside-*")
        return [json.loads(line) for line in shelf.read_bytes().splitlines()]

    return load_and_read
